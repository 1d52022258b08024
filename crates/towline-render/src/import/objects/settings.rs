//! Credentials that an object holds in the open, as a variable, an argument or a value of a ConfigMap.

use serde_json::Value;

use crate::import::Tree;
use crate::import::compose::credentials::by_context;
use crate::import::credentials::{SecretInputs, is_credential};
use crate::import::json::{entries, items};

const ARGUMENT: &str = "argument";

/// Their names and values, wherever in the object they are.
pub(super) fn open_credentials(object: &Value) -> Vec<(&str, &str)> {
    fn variables<'a>(value: &'a Value, found: &mut Vec<(&'a str, &'a str)>) {
        found.extend(items(&value["env"]).iter().filter_map(|one| one["name"].as_str().zip(one["value"].as_str())));
        entries(value).map(|(_, child)| child).chain(items(value)).for_each(|child| variables(child, found));
    }
    let mut found = Vec::new();
    variables(object, &mut found);
    if object["kind"] == "ConfigMap" {
        found.extend(entries(&object["data"]).filter_map(|(key, value)| Some((key.as_str(), value.as_str()?))));
    }
    found.retain(|(name, value)| is_credential(name, value));
    arguments(object, &mut found);
    found
}

/// A flag and its value may be two arguments, so they are read as one line.
fn arguments<'a>(value: &'a Value, found: &mut Vec<(&'a str, &'a str)>) {
    let words = Vec::from_iter(["command", "args"].iter().flat_map(|key| items(&value[key])).filter_map(Value::as_str));
    let (secrets, mut start) = (by_context(&words.join(" ")), 0);
    for word in words {
        let end = start + word.len();
        found.extend(secrets.iter().any(|secret| secret.start < end && start < secret.end).then_some((ARGUMENT, word)));
        start = end + 1;
    }
    entries(value).map(|(_, child)| child).chain(items(value)).for_each(|child| arguments(child, found));
}

/// Replaces each by a reference, both in the form `NAME: value` of a key and in that of a patch.
pub(super) fn hide(tree: &mut Tree, credentials: &[(&str, &str)], inputs: &mut SecretInputs) {
    let beside = match tree.get("name") {
        Some(Tree::Scalar(Value::String(name))) => name.clone(),
        _ => String::new(),
    };
    match tree {
        Tree::List(items) => items.iter_mut().for_each(|item| hide(item, credentials, inputs)),
        Tree::Scalar(value) if value.as_str().is_some_and(|value| credentials.contains(&(ARGUMENT, value))) => {
            *tree = inputs.refer(ARGUMENT, value);
        }
        Tree::Map(map) => {
            for (key, child) in map {
                let name = if key == "value" && !beside.is_empty() { &beside } else { key };
                match child {
                    Tree::Scalar(value) if value.as_str().is_some_and(|value| credentials.contains(&(name, value))) => {
                        *child = inputs.refer(name, value);
                    }
                    Tree::Scalar(_) => {}
                    _ => hide(child, credentials, inputs),
                }
            }
        }
        _ => {}
    }
}
