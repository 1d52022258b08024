//! Keeps secret values out of text that others wrote: the server's errors, logs, events and the output of programs.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::RwLock;
use serde_json::Value;
use towline_render::internal::{SecretFields, SecretSearch, SecretTexts, is_secret_object, secret_data};
use towline_render::{Bundle, Object};

use crate::object::kinds;

pub(crate) const HIDDEN: &str = "(hidden)";

#[derive(Clone, Debug, Default)]
pub(crate) struct Redactor(Arc<RwLock<SecretSearch>>);

impl PartialEq for Redactor {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Redactor {}

impl Redactor {
    pub fn learn<'a>(&self, texts: impl IntoIterator<Item = &'a String>) {
        let mut search = self.0.write();
        texts.into_iter().for_each(|text| search.learn(text));
    }

    /// Learns what an object holds: the data of a Secret, and the values of these fields.
    pub fn learn_object(&self, object: &Value, fields: &SecretFields) {
        let mut search = self.0.write();
        secret_data(object).for_each(|(_, text)| search.learn(&text));
        texts_in(object, fields).iter().for_each(|text| search.learn_field(text));
    }

    /// Learns every secret of an app, and the names that it publishes.
    pub fn learn_app(&self, bundle: &Bundle) {
        self.learn(bundle.secrets.expose());
        for entry in &bundle.entries {
            let fields = &entry.origin.secret_fields;
            for object in entry.creation.iter().chain([&entry.object]) {
                self.learn_object(object.json(), fields);
            }
            if entry.object.id().group_kind() != kinds::CRD {
                let hidden = (!fields.is_empty()).then(|| with_hidden(entry.object.json().clone(), fields));
                self.publish(hidden.as_ref().unwrap_or(entry.object.json()), &["name", "namespace", "image", "host"]);
            }
        }
    }

    /// Spares the values of these keys, wherever the object has them.
    pub fn publish(&self, object: &Value, keys: &[&str]) {
        fn walk(value: &Value, keys: &[&str], search: &mut SecretSearch) {
            value.as_array().into_iter().flatten().for_each(|item| walk(item, keys, search));
            for (key, child) in value.as_object().into_iter().flatten() {
                match child.as_str() {
                    Some(name) if keys.contains(&key.as_str()) => search.publish(name),
                    _ => walk(child, keys, search),
                }
            }
        }
        let is_secret = is_secret_object(object);
        walk(if is_secret { &object["metadata"] } else { object }, keys, &mut self.0.write());
    }

    pub fn scrub(&self, text: &str) -> String {
        self.0.read().replace(text, HIDDEN)
    }

    pub fn finds(&self, text: &str) -> bool {
        self.0.read().finds(text)
    }
}

pub(super) fn with_hidden(mut object: Value, fields: &SecretFields) -> Value {
    fields.each(&mut object, &mut |value| *value = HIDDEN.into());
    object
}

/// The values of those of these fields that are one line of text. A file with a secret in it is mostly public.
pub(crate) fn texts_in(object: &Value, fields: &SecretFields) -> Vec<String> {
    let mut texts = Vec::new();
    if !fields.is_empty() {
        fields.each(&mut object.clone(), &mut |value| {
            texts.extend(value.as_str().filter(|text| !text.trim().contains('\n')).map(String::from));
        });
    }
    texts
}

/// The secret values of an app as text.
pub(crate) fn secret_texts(bundle: &Bundle) -> SecretTexts {
    let objects = bundle.entries.iter().flat_map(|entry| entry.creation.iter().chain([&entry.object]));
    let data = objects.map(Object::json).flat_map(secret_data).map(|(_, text)| text);
    SecretTexts::new(data.chain(bundle.secrets.expose().iter().cloned()).collect::<BTreeSet<_>>())
}

#[cfg(test)]
mod tests {
    use base64::Engine as _;
    use base64::engine::general_purpose::STANDARD;
    use serde_json::json;

    use super::*;

    #[test]
    fn hides_a_value_plain_escaped_and_encoded() {
        let redactor = Redactor::default();
        let data = json!({"a": STANDARD.encode("hun\"ter2\n"), "b": STANDARD.encode("1")});
        redactor.learn_object(&json!({"kind": "Secret", "data": data}), &SecretFields::default());
        let text = format!("got hun\"ter2, \"hun\\\"ter2\\n\" and {} on try 1", STANDARD.encode("hun\"ter2\n"));
        assert_eq!(redactor.scrub(&text), "got (hidden), \"(hidden)\" and (hidden) on try 1");
    }
}
