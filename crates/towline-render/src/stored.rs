//! A bundle as JSON with its secrets in the clear, which has to be asked for by name.

use serde::{Deserialize, Deserializer, Serialize};

use crate::Bundle;
use crate::secrecy::{SecretFields, SecretSearch, Suspects};

/// For a revision of the release record, which is kept in Secrets.
#[derive(Serialize)]
#[serde(transparent)]
pub struct ExposedBundle<'a>(#[serde(with = "Bundle")] pub &'a Bundle);

/// A bundle as it is read back.
pub struct StoredBundle(pub Bundle);

impl<'de> Deserialize<'de> for StoredBundle {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut bundle = Bundle::deserialize(deserializer)?;
        if !std::mem::replace(&mut bundle.is_traced, true) {
            find_inputs_by_text(&mut bundle);
            find_fields_by_text(&mut bundle);
        }
        Ok(Self(bundle))
    }
}

/// Format 1 marked only the inputs that were declared secret.
fn find_inputs_by_text(Bundle { entries, inputs, secrets, .. }: &mut Bundle) {
    let public = inputs.iter().filter(|(_, input)| !input.secret);
    let (suspects, _) = Suspects::among(public.map(|(name, input)| (name, input.value.expose())));
    let found = suspects.by_text_alone(entries.iter().map(|entry| entry.object.json()));
    for (_, input) in inputs.iter_mut().filter(|(name, _)| found.contains(*name)) {
        input.secret = true;
        secrets.extend(input.value.expose().as_str().map(String::from));
    }
}

/// Format 1 stored only the text of secrets, and a revision cannot be rendered again.
fn find_fields_by_text(Bundle { entries, secrets, .. }: &mut Bundle) {
    let search = SecretSearch::of(secrets.expose());
    for entry in entries.iter_mut().filter(|_| !secrets.is_empty()) {
        let is_secret = |text: &str| entry.origin.decrypted || secrets.expose().contains(text) || search.finds(text);
        let objects = entry.creation.iter().chain([&entry.object]);
        let found: Vec<_> = objects.map(|object| SecretFields::matching(object.json(), &is_secret)).collect();
        found.iter().for_each(|fields| entry.origin.secret_fields.add(fields));
    }
}

pub(crate) mod inputs {
    use std::collections::BTreeMap;

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::Input;

    #[derive(Serialize, Deserialize)]
    #[serde(transparent)]
    struct Exposed(#[serde(with = "Input")] Input);

    pub fn serialize<S: Serializer>(inputs: &BTreeMap<String, Input>, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(inputs.iter().map(|(name, input)| (name, Exposed(input.clone()))))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<String, Input>, D::Error> {
        let inputs = BTreeMap::<String, Exposed>::deserialize(deserializer)?;
        Ok(inputs.into_iter().map(|(name, Exposed(input))| (name, input)).collect())
    }
}
