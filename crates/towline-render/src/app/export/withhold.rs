//! Keeps decrypted values out of the chart. Whoever installs it gives them as values.

use serde_json::{Value, json};

use super::model::Model;
use super::trial::Trials;
use super::variable::{Source, Variable, fresh_word};
use crate::manifest::child_pointer;
use crate::problems::Problems;
use crate::{Diagnostic, Entry, kinds};

/// Turns the data of decrypted objects into variables. Returns the entries that may be written, with their indexes.
pub(super) fn decrypted_values<'a>(
    trials: &'a Trials,
    model: &mut Model,
    problems: &mut Problems,
) -> Vec<(usize, &'a Entry)> {
    let mut entries = Vec::new();
    for (index, entry) in trials.entries().enumerate() {
        let (id, kind) = (entry.object.id(), kinds::built_in(entry.object.json()));
        let report = |message: String| Diagnostic::new(message).at(entry.origin.place.clone());
        let (group, sections) = match kind {
            _ if !entry.origin.decrypted => {
                if entry.object.json()["data"].is_object() && kind == Some("Secret") && has_literal_data(model, index) {
                    let warning = report(format!("values of {id} are in the chart as plain text"));
                    problems
                        .warn(warning.hint("to keep them out, take them from secret inputs or from encrypted files"));
                }
                entries.push((index, entry));
                continue;
            }
            Some("Secret") if !has_decrypted_metadata(entry) => ("secrets", ["stringData", "data"]),
            Some("ConfigMap") if !has_decrypted_metadata(entry) => ("configs", ["data", "binaryData"]),
            _ => {
                let warning = report(format!("{id} is left out of the chart, since it holds decrypted values"));
                problems
                    .warn(warning.hint("encrypt only the data of Secrets and ConfigMaps, or deliver it another way"));
                continue;
            }
        };
        let name = [id.name.clone()].into_iter().chain(id.namespace.clone()).collect::<Vec<_>>().join("_");
        for (section, about) in sections.into_iter().zip(["As text", "In base64"]) {
            let holder = format!("/objects/{index}/{section}");
            for (key, value) in model.tree.pointer(&holder).and_then(Value::as_object).cloned().into_iter().flatten() {
                let pointer = child_pointer(&holder, &key);
                if model.substitution(&value, &pointer).is_none() {
                    let (path, about) = (vec![group.into(), name.clone(), key], Some(about.into()));
                    withhold(
                        model,
                        &pointer,
                        Variable { path, about, source: Source::Secret, base: "".into(), ..Variable::default() },
                    );
                }
            }
        }
        let warning = report(format!("the data of {id} is left out of the chart, since it was encrypted"));
        problems.warn(warning.hint(format!("give it to Helm as the values under `{group}.{name}`")));
        entries.push((index, entry));
    }
    entries
}

fn withhold(model: &mut Model, pointer: &str, variable: Variable) {
    let marker = Value::from(fresh_word(&model.taken()));
    model.tree.pointer_mut(pointer).into_iter().for_each(|value| *value = marker.clone());
    model.markers.insert(model.variables.len(), marker);
    model.variables.push(variable);
}

fn has_literal_data(model: &Model, index: usize) -> bool {
    ["stringData", "data"].into_iter().any(|section| {
        let holder = format!("/objects/{index}/{section}");
        let mut values = model.tree.pointer(&holder).and_then(Value::as_object).into_iter().flatten();
        values.any(|(key, value)| model.substitution(value, &child_pointer(&holder, key)).is_none())
    })
}

fn has_decrypted_metadata(entry: &Entry) -> bool {
    let (mut metadata, mut is_found) = (json!({"metadata": entry.object.json()["metadata"]}), false);
    entry.origin.secret_fields.each(&mut metadata, &mut |_| is_found = true);
    !entry.origin.generated && is_found
}
