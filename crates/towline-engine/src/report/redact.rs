//! Keeps secret values out of text that others wrote: the server's errors, logs and events.

use std::collections::BTreeSet;
use std::sync::Arc;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use parking_lot::RwLock;
use serde_json::Value;
use towline_render::Bundle;

use crate::object::{Meta, kinds};

pub(crate) const HIDDEN: &str = "(hidden)";

/// Hiding `1` or `true` wherever it occurs would garble messages, and show by the gaps what the value is.
const SHORTEST: usize = 5;

#[derive(Clone, Default)]
pub(crate) struct Redactor(Arc<RwLock<BTreeSet<String>>>);

/// Public values such as `Pod` carry a redactor, whose secrets must not show in their debug output.
impl std::fmt::Debug for Redactor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(HIDDEN)
    }
}

impl PartialEq for Redactor {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Redactor {}

impl Redactor {
    /// Learns a value in the forms in which it may be quoted: as it is, line by line, escaped and in base64.
    pub fn learn(&self, value: &[u8]) {
        let mut forms = Vec::new();
        if value.len() >= SHORTEST {
            forms.push(STANDARD.encode(value));
        }
        if let Ok(text) = str::from_utf8(value) {
            let escaped = Value::from(text).to_string();
            forms.extend([text, escaped.trim_matches('"')].map(String::from));
            forms.extend(text.lines().map(|line| line.trim().to_owned()).filter(|line| line.len() >= 2 * SHORTEST));
            forms.push(text.trim().to_owned());
        }
        let mut known = self.0.write();
        known.extend(forms.into_iter().filter(|form| form.len() >= SHORTEST));
    }

    /// Learns every value of a Secret.
    pub fn learn_secret(&self, secret: &Value) {
        for (_, value) in secret["data"].entries() {
            let text = value.text();
            self.learn(&STANDARD.decode(text).unwrap_or_else(|_| text.into()));
        }
        for (_, value) in secret["stringData"].entries() {
            self.learn(value.text().as_bytes());
        }
    }

    /// Learns every secret of an app. `earlier` are those that its record still knows.
    pub fn learn_app(&self, bundle: &Bundle, earlier: &BTreeSet<String>) {
        bundle.sensitive.iter().chain(earlier).for_each(|text| self.learn(text.as_bytes()));
        let objects = bundle.entries.iter().flat_map(|entry| entry.creation.iter().chain([&entry.object]));
        objects.filter(|one| (one.group(), one.kind()) == kinds::SECRET).for_each(|one| self.learn_secret(one.json()));
    }

    pub fn scrub(&self, text: &str) -> String {
        let known = self.0.read();
        let mut present: Vec<&String> = known.iter().filter(|secret| text.contains(secret.as_str())).collect();
        // Longest first, so that a value which contains another is hidden whole.
        present.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        present.into_iter().fold(text.to_owned(), |text, secret| text.replace(secret.as_str(), HIDDEN))
    }

    pub fn finds(&self, text: &str) -> bool {
        self.0.read().iter().any(|secret| text.contains(secret.as_str()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn hides_a_value_plain_escaped_and_encoded() {
        let redactor = Redactor::default();
        redactor.learn_secret(&json!({"data": {"a": STANDARD.encode("hun\"ter2\n"), "b": STANDARD.encode("1")}}));
        let text = format!("got hun\"ter2, \"hun\\\"ter2\\n\" and {} on try 1", STANDARD.encode("hun\"ter2\n"));
        assert_eq!(redactor.scrub(&text), "got (hidden), \"(hidden)\" and (hidden) on try 1");
    }
}
