//! Masks the secret values in an object.

use std::collections::BTreeSet;

use serde_json::Value;
use towline_render::{Bundle, Object, ObjectId};

use super::redact::{HIDDEN, Redactor};
use crate::object::{Meta, each_scalar, kinds};

/// The values that may not be shown, beyond the data of Secrets.
pub(crate) struct Secrets {
    /// Finds a value inside other text, unless it is so short that it would match by chance.
    substrings: Redactor,
    exact: BTreeSet<String>,
    /// Kinds and names of objects from encrypted files. Even their flags and numbers may be secret.
    decrypted: BTreeSet<(String, String)>,
}

impl Secrets {
    pub fn new(bundle: &Bundle, earlier: &BTreeSet<String>) -> Self {
        let exact: BTreeSet<_> = bundle.sensitive.iter().chain(earlier).cloned().collect();
        let substrings = Redactor::default();
        exact.iter().for_each(|text| substrings.learn(text.as_bytes()));
        let ids = bundle.entries.iter().filter(|entry| entry.origin.decrypted).map(|entry| entry.object.id());
        let decrypted = ids.filter(|id| id.group_kind() != kinds::SECRET).map(|id| (id.kind, id.name)).collect();
        Self { substrings, exact, decrypted }
    }

    pub fn covers(&self, id: &ObjectId) -> bool {
        self.decrypted.iter().any(|(kind, name)| *kind == id.kind && *name == id.name)
    }

    /// Whether the value's JSON text contains a secret, other than a very short one.
    pub fn is_quoted_in(&self, value: &Value) -> bool {
        self.substrings.finds(&value.to_string())
    }

    /// A short number is too common to hide: every count and port of that value would go.
    pub fn finds_in(&self, value: &Value) -> bool {
        match value {
            Value::String(text) => self.exact.contains(text) || self.substrings.finds(text),
            Value::Number(number) => self.substrings.finds(&number.to_string()),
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

/// An object with nothing secret left in it.
pub(crate) fn masked(sensitive: &Secrets, id: &ObjectId, mut object: Value) -> Value {
    if id.group_kind() == kinds::SECRET {
        mask_secret(None, &mut object);
    }
    sensitive.mask(id, &mut object, &|_| HIDDEN.into());
    object
}

/// Objects of a bundle as they may be shown. The placeholder is not base64, so a server refuses a masked Secret.
pub fn without_secrets<'a>(bundle: &Bundle, objects: impl IntoIterator<Item = &'a Object>) -> Vec<Value> {
    let sensitive = Secrets::new(bundle, &Default::default());
    objects.into_iter().map(|object| masked(&sensitive, &object.id(), object.json().clone())).collect()
}

/// Where both sides are given, it shows which keys change.
pub(crate) fn mask_secret(mut before: Option<&mut Value>, after: &mut Value) {
    // Tools copy values into annotations and labels.
    let own_values = Redactor::default();
    own_values.learn_secret(after);
    before.iter().for_each(|before| own_values.learn_secret(before));
    for section in ["data", "stringData"] {
        let old = before.as_deref().map(|before| before[section].clone()).unwrap_or_default();
        let is_changed = |(key, value): &(&String, &Value)| after[section].get(key).is_some_and(|new| new != *value);
        let changed: Vec<_> = old.entries().filter(is_changed).map(|(key, _)| key).collect();
        let sides = before.as_deref_mut().map(|before| (before, "(hidden, old value)"));
        for (side, when_changed) in sides.into_iter().chain([(&mut *after, "(hidden, new value)")]) {
            match side.get_mut(section) {
                Some(Value::Object(values)) => values.iter_mut().for_each(|(key, value)| {
                    *value = if changed.contains(&key) { when_changed } else { HIDDEN }.into();
                }),
                Some(other) => *other = HIDDEN.into(),
                None => {}
            }
        }
    }
    for annotations in before.into_iter().chain([after]).filter_map(|side| side.pointer_mut("/metadata/annotations")) {
        let is_copy =
            |text: &str| own_values.finds(text) || text.contains("\"data\"") || text.contains("\"stringData\"");
        each_scalar(annotations, &mut |value| {
            if is_copy(value.text()) {
                *value = HIDDEN.into();
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_shows_which_keys_change_and_no_value() {
        let copy = json!({"annotations": {"backup": "was aHVudGVyMg==", "owner": "ops"}});
        let mut before =
            json!({"metadata": copy, "data": {"same": "YQ==", "changed": "aHVudGVyMg==", "dropped": "Yw=="}});
        let mut after = json!({"data": {"same": "YQ==", "changed": "ZA==", "added": "ZQ=="}});
        mask_secret(Some(&mut before), &mut after);
        assert_eq!(before["data"], json!({"same": HIDDEN, "changed": "(hidden, old value)", "dropped": HIDDEN}));
        assert_eq!(after["data"], json!({"same": HIDDEN, "changed": "(hidden, new value)", "added": HIDDEN}));
        assert_eq!(before["metadata"]["annotations"], json!({"backup": HIDDEN, "owner": "ops"}));
    }
}
