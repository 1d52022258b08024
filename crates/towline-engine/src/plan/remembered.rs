//! The inputs that the record remembers after a run.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use towline_render::{Bundle, Diagnostic, Entry};

use super::read::Input;
use crate::object::each_scalar;

#[derive(Clone)]
pub(crate) struct Remembered {
    pub values: BTreeMap<String, Value>,
    /// The names of those that are secret.
    pub secrets: BTreeSet<String>,
    pub warnings: Vec<Diagnostic>,
}

impl Remembered {
    pub(super) fn after_run(input: &Input<'_>) -> Self {
        let values =
            if input.rules.declares_app { remembered_in(&input.bundle) } else { input.base.remembered.clone() };
        let earlier = input.base.secret_inputs();
        let is_secret = |name: &&String| {
            input.bundle.inputs.get(*name).is_some_and(|input| input.secret)
                || (!input.rules.declares_app && earlier.contains(*name))
        };
        Self { secrets: values.keys().filter(is_secret).cloned().collect(), values, warnings: Vec::new() }
    }

    /// An input goes back with the targets that use it, or the next apply would undo the rollback.
    ///
    /// A stored revision cannot be rendered again, so the use shows only in the values that go back.
    pub(super) fn after_partial_rollback(input: &Input<'_>, current: &Bundle) -> Self {
        let returning = |is_target: bool| {
            let texts = |bundle| texts_of(bundle, |entry| input.scope.writes(&entry.object.id()) == is_target);
            &texts(&input.bundle) - &texts(current)
        };
        let (in_targets, in_others, mut remembered) = (returning(true), returning(false), Self::after_run(input));
        for (name, value) in remembered_in(&input.bundle) {
            if in_targets.is_empty() || remembered.values.get(&name) == Some(&value) {
                continue;
            }
            let shows_in = |texts: &BTreeSet<String>| texts.iter().any(|text| text.contains(&text_of(&value)));
            let warning = match (shows_in(&in_targets) || in_others.is_empty(), shows_in(&in_others)) {
                (true, false) => None,
                (true, true) => Some(
                    Diagnostic::new(format!("input `{name}` goes back too, and other objects use it"))
                        .hint("the next apply takes those back as well, unless it is given the newer value"),
                ),
                (false, true) => continue,
                (false, false) => {
                    let problem = Diagnostic::new(format!(
                        "input `{name}` is not rolled back, since the targets do not show its value"
                    ));
                    remembered.warnings.push(problem.hint("if they use it, give the earlier value to the next apply"));
                    continue;
                }
            };
            remembered.warnings.extend(warning);
            remembered.values.insert(name, value);
        }
        remembered
    }
}

fn remembered_in(bundle: &Bundle) -> BTreeMap<String, Value> {
    let inputs = bundle.inputs.iter().filter(|(_, input)| input.remember);
    inputs.map(|(name, input)| (name.clone(), input.value.expose().clone())).collect()
}

fn texts_of(bundle: &Bundle, is_wanted: impl Fn(&Entry) -> bool) -> BTreeSet<String> {
    let mut texts = BTreeSet::new();
    for entry in bundle.entries.iter().filter(|entry| is_wanted(entry)) {
        each_scalar(&mut entry.object.json().clone(), &mut |value| _ = texts.insert(text_of(value)));
    }
    texts
}

fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}
