//! Masks the secret values in an object.

use std::collections::HashMap;

use serde_json::Value;
use towline_render::internal::{SecretFields, is_secret_object};
use towline_render::{Bundle, Object};

use super::redact::{HIDDEN, Redactor, with_hidden};
use crate::object::{Meta, each_scalar};

/// An object with nothing secret left in it.
pub(crate) fn masked(mut object: Value, fields: &SecretFields) -> Value {
    if is_secret_object(&object) {
        mask_secret(None, &mut object);
    }
    with_hidden(object, fields)
}

/// Objects of a bundle as they may be shown. The placeholder is not base64, so a server refuses a masked Secret.
pub fn without_secrets<'a>(bundle: &Bundle, objects: impl IntoIterator<Item = &'a Object>) -> Vec<Value> {
    // The caller may have given an object another namespace since.
    let name = |object: &Object| (object.kind().to_owned(), object.name().to_owned());
    let mut fields = HashMap::<_, SecretFields>::new();
    for entry in &bundle.entries {
        fields.entry(name(&entry.object)).or_default().add(&entry.origin.secret_fields);
    }
    objects.into_iter().map(|object| masked(object.json().clone(), fields.entry(name(object)).or_default())).collect()
}

/// Hides all of a Secret but its metadata and type. Where both sides are given, it shows which keys change.
pub(crate) fn mask_secret(before: Option<&mut Value>, after: &mut Value) {
    let (own_values, old, new) = (Redactor::default(), before.as_deref().cloned().unwrap_or_default(), after.clone());
    [&old, &new].into_iter().for_each(|side| own_values.learn_object(side, &SecretFields::default()));
    let before = before.map(|before| (before, &new, "(hidden, old value)"));
    for (side, other, when_changed) in before.into_iter().chain([(after, &old, "(hidden, new value)")]) {
        for (section, values) in side.as_object_mut().into_iter().flatten() {
            match (section.as_str(), values) {
                ("apiVersion" | "kind" | "type", _) | ("immutable", Value::Bool(_)) => {}
                ("metadata", metadata) => metadata.get_mut("annotations").into_iter().for_each(|annotations| {
                    mask_copies(annotations, &own_values);
                }),
                (_, Value::Object(values)) => values.iter_mut().for_each(|(key, value)| {
                    let is_changed = other[section].get(key).is_some_and(|other| other != value);
                    *value = if is_changed { when_changed } else { HIDDEN }.into();
                }),
                (_, other) => *other = HIDDEN.into(),
            }
        }
    }
}

/// Tools copy a Secret into its own annotations, and an exported manifest brings those along.
fn mask_copies(annotations: &mut Value, own_values: &Redactor) {
    each_scalar(annotations, &mut |value| {
        let text = value.text();
        if own_values.finds(text) || text.contains("\"data\"") || text.contains("\"stringData\"") {
            *value = HIDDEN.into();
        }
    });
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_shows_which_keys_change_and_no_value() {
        let copy = json!({"annotations": {"backup": "was aHVudGVyMg==", "owner": "ops"}});
        let mut before = json!({"kind": "Secret", "metadata": copy, "data": {"same": "YQ==", "changed": "aHVudGVyMg==", "dropped": "Yw=="}});
        let mut after = json!({"kind": "Secret", "data": {"same": "YQ==", "changed": "ZA==", "added": "ZQ=="}});
        mask_secret(Some(&mut before), &mut after);
        assert_eq!(before["data"], json!({"same": HIDDEN, "changed": "(hidden, old value)", "dropped": HIDDEN}));
        assert_eq!(after["data"], json!({"same": HIDDEN, "changed": "(hidden, new value)", "added": HIDDEN}));
        assert_eq!(before["metadata"]["annotations"], json!({"backup": HIDDEN, "owner": "ops"}));
    }
}
