//! The values of ConfigMaps and Secrets that go into files. Trials read no files, and so see a stand-in for each.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::import::credentials::is_credential;
use crate::import::json::{entries, name, text};
use crate::import::{Import, Tree};
use crate::kinds;

pub(super) const STAND_IN: &str = "x";
/// A longer value would not fit on a line beside its key.
const LONGEST_INLINE: usize = 80;

fn decoded(value: &Value) -> Vec<u8> {
    BASE64_STANDARD.decode(text(value)).unwrap_or_default()
}

/// The keys of an object that are kept in files, with their content.
fn in_files(object: &Value) -> Vec<(&String, Vec<u8>)> {
    match kinds::built_in(object) {
        Some("Secret") => entries(&object["data"]).map(|(key, value)| (key, decoded(value))).collect(),
        Some("ConfigMap") => {
            let is_long = |value: &str| value.len() > LONGEST_INLINE || value.contains('\n');
            let texts =
                entries(&object["data"]).filter(|(_, value)| is_long(text(value)) && !text(value).contains('\0'));
            let binary = entries(&object["binaryData"]).map(|(key, value)| (key, decoded(value)));
            // A file of text would come back under `data`.
            let binary = binary.filter(|(_, bytes)| str::from_utf8(bytes).is_err() || bytes.contains(&0));
            texts.map(|(key, value)| (key, text(value).into())).chain(binary).collect()
        }
        _ => Vec::new(),
    }
}

pub(super) fn with_stand_ins(object: &Value) -> Value {
    let mut shown = object.clone();
    let stand_in = if object["kind"] == "Secret" { BASE64_STANDARD.encode(STAND_IN) } else { STAND_IN.into() };
    for (key, _) in in_files(object) {
        json_patch::merge(&mut shown, &serde_json::json!({"data": {key: stand_in}}));
        shown.get_mut("binaryData").and_then(Value::as_object_mut).map(|binary| binary.remove(key));
    }
    crate::import::json::remove(&mut shown, "", |key, value| key == "binaryData" && entries(value).next().is_none());
    shown
}

/// Replaces the stand-ins in the entry of this object by files.
pub(super) fn write(object: &Value, keys: &mut Tree, import: &mut Import) {
    let (is_secret, mut texts) = (object["kind"] == "Secret", Tree::default());
    for (key, content) in in_files(object) {
        keys.at("values").remove(key);
        let path = format!("{}/{key}", name(object));
        match str::from_utf8(&content) {
            // A file with this key would be taken for an encrypted one.
            Ok(value) if is_secret && key != "sops" => texts.set(key, value),
            Ok("") => keys.at("values").set(key, ""),
            Ok(value) if !is_secret && !is_credential(key, value) => {
                keys.at("files").set(key, import.add_file(&format!("config/{path}"), content))
            }
            Err(_) if !is_secret => keys.at("files").set(key, import.add_file(&format!("config/{path}"), content)),
            _ => keys.at("files").set(key, import.add_private_file(&format!("files/{path}"), content)),
        }
    }
    let files = Vec::from_iter(keys.get("files").into_iter().flat_map(Tree::entries));
    let is_named_as =
        |key: &str, path: &Tree| matches!(path, Tree::Scalar(path) if text(path).ends_with(&format!("/{key}")));
    if files.iter().all(|(key, path)| is_named_as(key, path)) {
        keys.add("files", Tree::list(files.into_iter().map(|(_, path)| path.clone())));
    }
    if !texts.is_empty() {
        keys.set("from", import.add_private_file(&format!("{}.yaml", name(object)), texts.to_plain_yaml()));
    }
    if keys.get("values").is_some_and(Tree::is_empty) {
        keys.remove("values");
    }
}

/// Some tools keep a copy of a whole object in one of its annotations, perhaps compressed, so any long one counts.
pub(super) fn repeats_its_data(secret: &Value) -> bool {
    let is_copied = |note: &str, value: &Value| {
        let plain = String::from_utf8(decoded(value)).unwrap_or_default();
        [text(value), &plain].iter().any(|form| form.len() >= crate::secrecy::SHORTEST && note.contains(form))
    };
    let mut notes = entries(&secret["metadata"]["annotations"]).map(|(_, note)| text(note));
    notes.any(|note| note.len() > LONGEST_INLINE || entries(&secret["data"]).any(|(_, value)| is_copied(note, value)))
}
