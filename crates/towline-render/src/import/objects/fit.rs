//! Makes a proposed entry exact: renders it, and turns what still differs into patches.

use serde_json::Value;

use super::shorten::shorten;
use super::trial::{Rendered, Trial};
use crate::import::Tree;
use crate::import::json::{name, text};
use crate::{kinds, merge};

/// No entry that has one of these renders without it.
const REQUIRED: [&str; 5] = ["kind", "image", "schedule", "size", "provisioner"];

/// An entry of the description, and the objects that it is to stand for.
#[derive(Clone)]
pub(super) struct Proposal {
    /// Such as `["access", "roles"]`.
    pub section: &'static [&'static str],
    pub name: String,
    pub keys: Tree,
    /// By their index in the input. No two have the same kind.
    pub objects: Vec<(usize, Remainder)>,
    /// Other objects of the input that what it generates depends on.
    pub reads: Vec<usize>,
}

/// Where the fields go that the keys cannot say.
#[derive(Clone, Copy)]
pub(super) enum Remainder {
    /// The entry's `patch`, and for a workload its `podPatch`.
    Patch,
    /// The `patch` below this key of the entry.
    PatchOf(&'static str),
    /// One of the workload's `transforms`, for an object that has no `patch`.
    Transform,
    /// Nowhere: the keys must be exact.
    Nothing,
}

/// What surrounds a proposal while it is tried.
pub(super) struct Surroundings<'a> {
    pub trial: Trial<'a>,
    pub description: Tree,
    pub manifests: Vec<&'a Value>,
}

impl Proposal {
    pub fn new(section: &'static [&'static str], (index, object): (usize, &Value), keys: Tree) -> Self {
        Self { section, name: name(object).into(), keys, objects: vec![(index, Remainder::Patch)], reads: Vec::new() }
    }

    pub fn add_to(&self, description: &mut Tree) {
        self.section.iter().fold(description, |tree, key| tree.at(key)).set(&self.name, self.keys.clone());
    }

    pub fn render(&self, around: &Surroundings) -> Option<Vec<Rendered>> {
        let mut description = around.description.clone();
        self.add_to(&mut description);
        around.trial.render(&description, &around.manifests).ok()
    }

    /// `None` if no patch makes it exact, or if one would overrule most of the keys.
    pub fn fit(self, input: &[Value], around: &Surroundings) -> Option<Self> {
        let whole = self.render(around).map(|rendered| (self.clone(), rendered));
        let (mut fitted, mut rendered) = whole.or_else(|| self.accepted_part(around))?;
        let mut is_patched = false;
        for &(index, remainder) in &self.objects {
            let wanted = &input[index];
            if let Some(patch) = merge::difference(self.counterpart(wanted, &rendered)?, wanted) {
                fitted.add_patch(patch, wanted, remainder)?;
                is_patched = true;
            }
        }
        if is_patched {
            rendered = fitted.render(around)?;
        }
        let is_exact = self.objects.iter().all(|(index, _)| rendered.iter().any(|one| one.declared == input[*index]));
        is_exact.then(|| shorten(fitted, &rendered, around))
    }

    /// The description may refuse a value that the server takes. Without that key, a patch supplies it.
    fn accepted_part(&self, around: &Surroundings) -> Option<(Self, Vec<Rendered>)> {
        let with = |known: &[&str]| {
            let keys = self.keys.entries().filter(|(key, _)| known.contains(&key.as_str()));
            let part = Self { keys: keys.map(|(key, value)| (key, value.clone())).collect(), ..self.clone() };
            part.render(around).map(|rendered| (part, rendered))
        };
        let mut known = REQUIRED.to_vec();
        // A key may need one that comes after it, so each gets a second chance.
        for (key, _) in self.keys.entries().chain(self.keys.entries()) {
            if !known.contains(&key.as_str()) && with(&[&known[..], &[key]].concat()).is_some() {
                known.push(key);
            }
        }
        with(&known)
    }

    fn counterpart<'r>(&self, wanted: &Value, rendered: &'r [Rendered]) -> Option<&'r Value> {
        let mut objects = rendered.iter().rev().map(|one| &one.declared);
        objects.find(|object| object["kind"] == wanted["kind"] && name(object) == self.name)
    }

    fn add_patch(&mut self, mut patch: Value, wanted: &Value, remainder: Remainder) -> Option<()> {
        // With the rules of a route or an Ingress replaced, editing the keys that made them would do nothing.
        if patch.pointer("/spec/rules").is_some() {
            return None;
        }
        match remainder {
            Remainder::Patch => {
                let template = kinds::built_in(wanted).and_then(kinds::pod_template).filter(|at| !at.is_empty());
                if let Some(mut pod) = template.and_then(|pointer| take(&mut patch, pointer)) {
                    let mut fields = take(&mut pod, "/spec").map(|spec| readable(&spec)).unwrap_or_default();
                    pod.get("metadata").into_iter().for_each(|metadata| fields.set("metadata", metadata));
                    self.keys.add("podPatch", fields);
                }
                self.keys.add("patch", readable(&patch));
            }
            Remainder::PatchOf(key) => self.keys.at(key).set("patch", readable(&patch)),
            Remainder::Transform => {
                self.transform(text(&wanted["kind"]), Tree::default().with("merge", readable(&patch)))
            }
            Remainder::Nothing => return None,
        }
        Some(())
    }

    /// Adds a step for the workload's object of this kind.
    pub fn transform(&mut self, kind: &str, step: Tree) {
        let transform = Tree::default().with("match", Tree::default().with("kind", kind)).with("steps", vec![step]);
        match self.keys.at("transforms") {
            Tree::List(transforms) => transforms.push(transform),
            none => *none = vec![transform].into(),
        }
    }
}

fn readable(patch: &Value) -> Tree {
    let mut tree = patch.into();
    crate::import::order::manifest(&mut tree);
    tree
}

/// Removes a field, and the maps that held nothing else.
fn take(value: &mut Value, pointer: &str) -> Option<Value> {
    let (map, path) = (value.as_object_mut()?, pointer.strip_prefix('/')?);
    let Some(at) = path.find('/') else { return map.remove(path) };
    let (key, rest) = path.split_at(at);
    let taken = take(map.get_mut(key)?, rest)?;
    if map[key].as_object().is_some_and(serde_json::Map::is_empty) {
        map.remove(key);
    }
    Some(taken)
}
