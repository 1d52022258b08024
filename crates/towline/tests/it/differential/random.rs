//! What Helm itself renders differently each time, and so cannot be expected to be the same in two clusters.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::Value;

use super::compare::differing_fields;
use super::side::{Side, State};

/// What a random field is replaced with, by whether the step has changed it.
pub const NEW: &str = "(random, and new)";
pub const KEPT: &str = "(random, and as before)";

/// By kind and name. A random name has `*` in the places of its ending.
#[derive(Default)]
pub struct Randomness(BTreeMap<(String, String), BTreeSet<String>>);

impl Randomness {
    pub fn of(helm: &Side) -> Self {
        let render = || [false, true].map(|is_changed| documents(&helm.render(is_changed))).concat();
        let first = render();
        // For templates that print the time.
        std::thread::sleep(Duration::from_secs(1));
        let mut randomness = Self::default();
        for (one, other) in first.iter().zip(&render()).filter(|(one, other)| one != other) {
            let (kind, mut name) = identity(one);
            if name != identity(other).1 {
                let ending = name.len() - name.rfind('-').map_or(0, |dash| dash + 1);
                name.replace_range(name.len() - ending.., &"*".repeat(ending));
            }
            let fields = differing_fields(one, other).into_iter();
            let fields = fields.map(|(pointer, ..)| pointer.replacen("/stringData/", "/data/", 1));
            randomness.0.entry((kind, name)).or_default().extend(fields);
        }
        randomness
    }

    pub fn blur(&self, now: &State, before: &State) -> State {
        let mut renamed = BTreeMap::new();
        let mut blur_all = |objects: &BTreeMap<String, Value>| {
            let mut blurred = BTreeMap::new();
            for (path, object) in objects {
                let (mut object, mut key, (kind, name)) = (object.clone(), path.clone(), identity(object));
                let fits =
                    |pattern: &str| pattern.len() == name.len() && name.starts_with(pattern.trim_end_matches('*'));
                if let Some(((_, pattern), fields)) =
                    self.0.iter().find(|((of, pattern), _)| *of == kind && fits(pattern))
                {
                    for pointer in fields {
                        let earlier = before.objects.get(path).and_then(|object| object.pointer(pointer));
                        let Some(value) = object.pointer_mut(pointer) else { continue };
                        *value = if earlier == Some(value) { KEPT } else { NEW }.into();
                    }
                    key = format!("{}{pattern}", path.strip_suffix(&name).unwrap_or(path));
                }
                renamed.insert(path.clone(), key.clone());
                blurred.insert(key, object);
            }
            blurred
        };
        let (objects, hooks) = (blur_all(&now.objects), blur_all(&now.hooks));
        let order = now.order.iter().map(|path| path.as_ref().map(|path| renamed[path].clone())).collect();
        State { objects, hooks, order }
    }
}

fn identity(object: &Value) -> (String, String) {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    (text(&object["kind"]), text(&object["metadata"]["name"]))
}

/// A document that cannot be read has no random fields, and so hides no difference.
fn documents(text: &str) -> Vec<Value> {
    let parsed = text.split("\n---\n").flat_map(|one| towline_render::yaml::parse(one, "a render").unwrap_or_default());
    parsed.flat_map(|one| one["items"].as_array().cloned().unwrap_or(vec![one])).collect()
}
