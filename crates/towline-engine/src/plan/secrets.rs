//! Which text a run must hide.

use std::collections::BTreeSet;

use serde_json::Value;
use towline_render::{Bundle, ObjectId};

use super::Desired;
use crate::cluster::Api;
use crate::kinds;
use crate::record::Record;
use crate::redact::Redactor;

/// Teaches the run's redactor every secret, and returns those that may be outside Secrets.
pub(crate) fn learn(api: &Api, bundle: &Bundle, base: &Record) -> Secrets {
    let sensitive = Secrets::new(bundle, &base.sensitive);
    sensitive.wholes.iter().for_each(|text| api.events.redactor.learn(text.as_bytes()));
    let objects = bundle.entries.iter().flat_map(|entry| entry.creation.iter().chain([&entry.object]));
    objects
        .filter(|object| (object.group(), object.kind()) == kinds::SECRET)
        .for_each(|secret| api.events.redactor.learn_secret(secret.json()));
    sensitive
}

/// The secret text that objects other than Secrets hold now, or will after this run.
///
/// `objects` are the declared ones, each with its live state. A run on targets has only some, and so forgets nothing.
pub(super) fn exposed<'a>(
    bundle: &Bundle,
    base: &Record,
    objects: impl Iterator<Item = (&'a Desired, Option<Value>)>,
    is_partial: bool,
) -> BTreeSet<String> {
    if bundle.sensitive.is_empty() && base.sensitive.is_empty() {
        return BTreeSet::new();
    }
    let mut texts = Vec::new();
    for (desired, live) in objects.filter(|(desired, _)| desired.id.group_kind() != kinds::SECRET) {
        texts.extend(live.iter().chain([&*desired.payload, &**desired.creation()]).map(Value::to_string));
    }
    let is_exposed = |secret: &&String| {
        let redactor = Redactor::default();
        redactor.learn(secret.as_bytes());
        let whole = Value::from(secret.as_str()).to_string();
        texts.iter().any(|text| redactor.finds(text) || text.contains(&whole))
    };
    let unseen = base.sensitive.iter().filter(|_| is_partial);
    bundle.sensitive.iter().chain(&base.sensitive).filter(is_exposed).chain(unseen).cloned().collect()
}

/// The values that may not be shown, beyond the data of Secrets.
pub(crate) struct Secrets {
    /// Finds a value inside other text, if it is long enough to tell.
    parts: Redactor,
    wholes: BTreeSet<String>,
    /// Kinds and names of objects from encrypted files. Even their flags and numbers may be secret.
    decrypted: BTreeSet<(String, String)>,
}

impl Secrets {
    pub fn new(bundle: &Bundle, earlier: &BTreeSet<String>) -> Self {
        let wholes: BTreeSet<_> = bundle.sensitive.iter().chain(earlier).cloned().collect();
        let parts = Redactor::default();
        wholes.iter().for_each(|text| parts.learn(text.as_bytes()));
        let ids = bundle.entries.iter().filter(|entry| entry.origin.decrypted).map(|entry| entry.object.id());
        let decrypted = ids.filter(|id| id.group_kind() != kinds::SECRET).map(|id| (id.kind, id.name)).collect();
        Self { parts, wholes, decrypted }
    }

    pub fn covers(&self, id: &ObjectId) -> bool {
        self.decrypted.iter().any(|(kind, name)| *kind == id.kind && *name == id.name)
    }

    /// Whether a secret that is long enough to tell is in the value.
    pub fn is_quoted_in(&self, value: &Value) -> bool {
        self.parts.finds(&value.to_string())
    }

    /// A short number is too common to hide: every count and port of that value would go.
    pub fn finds_in(&self, value: &Value) -> bool {
        match value {
            Value::String(text) => self.wholes.contains(text) || self.parts.finds(text),
            Value::Number(number) => self.parts.finds(&number.to_string()),
            Value::Array(items) => items.iter().any(|item| self.finds_in(item)),
            Value::Object(map) => map.values().any(|item| self.finds_in(item)),
            Value::Null | Value::Bool(_) => false,
        }
    }

    /// Replaces each value that may not be shown. What names the object stays, since every message has it.
    pub fn mask(&self, id: &ObjectId, object: &mut Value, placeholder: &impl Fn(&Value) -> String) {
        let names = ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"];
        let names = names.map(|pointer| (pointer, object.pointer(pointer).cloned()));
        let is_covered = self.covers(id);
        each_scalar(object, &mut |value| {
            if is_covered || self.finds_in(value) {
                *value = placeholder(value).into();
            }
        });
        for (pointer, name) in names {
            object.pointer_mut(pointer).into_iter().zip(name).for_each(|(masked, name)| *masked = name);
        }
    }
}

pub(super) fn each_scalar(value: &mut Value, visit: &mut impl FnMut(&mut Value)) {
    match value {
        Value::Null => {}
        Value::Array(items) => items.iter_mut().for_each(|item| each_scalar(item, visit)),
        Value::Object(map) => map.values_mut().for_each(|item| each_scalar(item, visit)),
        _ => visit(value),
    }
}
