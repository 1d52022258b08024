//! Values outside Secrets that must stay out of the description all the same.
//!
//! Elsewhere a value is secret by where it comes from or goes. Here that is not always known, and a file that gets
//! committed cannot be taken back, so its name counts too.

use serde_json::Value;

use super::compose::credentials::by_context;
use super::{Import, Tree};

const WORDS: [&str; 11] = [
    "password",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "apikey",
    "accesskey",
    "privatekey",
    "secretkey",
    "encryptionkey",
    "credentials",
];

/// Whether a setting's name says that its value is a credential, or the text around a part of the value does, as in a URL.
pub(super) fn is_credential(name: &str, value: &str) -> bool {
    let letters = name.to_lowercase().replace(|c: char| !c.is_ascii_alphabetic(), "");
    let last_word = name.rsplit(['_', '-', '.']).next().unwrap_or_default().to_lowercase();
    let names_an_object = letters.starts_with("existing") || letters.ends_with("pullsecret");
    let is_named = WORDS.iter().any(|word| letters.ends_with(word)) || ["pass", "pwd"].contains(&last_word.as_str());
    let is_value = !["", "true", "false"].contains(&value) && !value.starts_with("$(");
    !by_context(value).is_empty() || (is_named && !names_an_object && is_value)
}

/// Secret inputs, whose defaults are in a private file that the description includes.
#[derive(Default)]
pub(super) struct SecretInputs(Vec<(String, Value)>);

impl SecretInputs {
    /// The reference that stands for the value.
    pub fn refer(&mut self, wanted: &str, value: &Value) -> Tree {
        // The prefix keeps it apart from `app`, `namespace` and the other references.
        let stem = format!("secret_{}", wanted.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
        let (mut name, mut number) = (stem.clone(), 1);
        while self.0.iter().any(|(known, other)| *known == name && other != value) {
            number += 1;
            name = format!("{stem}_{number}");
        }
        let reference = Tree::References(format!("${{{name}}}"));
        if self.0.iter().all(|(known, _)| *known != name) {
            self.0.push((name, value.clone()));
        }
        reference
    }

    pub fn add_to(self, import: &mut Import) {
        let mut defaults = Tree::default();
        for (name, value) in &self.0 {
            let number = value.is_number().then_some(if value.is_f64() { "number" } else { "integer" });
            import.description.at("inputs").set(name, Tree::default().with("secret", true).with("type", number));
            defaults.at("inputs").at(name).set("default", value);
        }
        if !defaults.is_empty() {
            let path = import.add_private_file("inputs.yaml", super::write::description(&defaults));
            import.description.set("include", path);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_is_told_from_a_setting_about_one() {
        for (name, value) in [("MYSQL_ROOT_PASSWORD", "x"), ("apiKey", "x"), ("DB_PASS", "x"), ("URL", "pg://a:b@db/c")]
        {
            assert!(is_credential(name, value), "{name}");
        }
        for (name, value) in [
            ("PASSWORD_FILE", "/run/x"),
            ("existingSecret", "db"),
            ("ALLOW_EMPTY_PASSWORD", "true"),
            ("BYPASS", "x"),
            ("URL", "pg://a:$(PASSWORD)@db:5432/c"),
        ] {
            assert!(!is_credential(name, value), "{name}");
        }
    }
}
