//! The last check of a chart: the text of a secret input must be in none of its files.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::trial::Trials;
use super::variable::{Source, Variable, fresh_word, scalar_pointers};
use crate::description::references::collect_texts;
use crate::problems::Problems;
use crate::{Diagnostic, secrecy};

pub(super) fn check(trials: &Trials, files: &BTreeMap<String, Vec<u8>>, problems: &mut Problems) {
    // Dependencies are copied as they came.
    let ours = files.iter().filter(|(name, _)| !name.starts_with("charts/"));
    let ours: Vec<_> = ours.map(|(name, content)| (name, String::from_utf8_lossy(content))).collect();
    let is_secret = |one: &Variable| one.source == Source::Secret && !trials.export.missing.contains(&one.path[0]);
    for (index, variable) in trials.variables.iter().enumerate().filter(|(_, variable)| is_secret(variable)) {
        let mut secrets = BTreeSet::new();
        collect_texts(&variable.base, &mut secrets);
        let leak = secrets.iter().filter(|secret| secret.len() >= secrecy::SHORTEST).find_map(|secret| {
            let json = Value::from(secret.as_str()).to_string();
            let spellings = [secret.clone(), json[1..json.len() - 1].into(), BASE64_STANDARD.encode(secret)];
            let (file, _) = ours.iter().find(|(_, text)| spellings.iter().any(|spelling| text.contains(spelling)))?;
            (!is_unrelated_word(trials, index, secret)).then_some(file)
        });
        if let Some(file) = leak {
            let input = &variable.path[0];
            let error =
                Diagnostic::new(format!("the value of the secret input `{input}` would be in the chart's {file}"));
            let place = trials.export.app.files.inputs.get(input).map(|slot| slot.mark.place());
            problems.error(error.at(place).hint(format!(
                "remove other copies of it; if it is there by chance, export with `--set {input}=ANOTHER`"
            )));
        }
    }
}

/// Whether the secret is a plain word, such as `postgres`, that is in the objects whatever the input's value.
fn is_unrelated_word(trials: &Trials, index: usize, secret: &str) -> bool {
    if !secret.chars().all(|c| c.is_ascii_lowercase()) {
        return false;
    }
    let (mut other, mut pointers) = (trials.variables[index].base.clone(), Vec::new());
    scalar_pointers(&other, "", &mut pointers);
    for pointer in pointers {
        if let Some(Value::String(text)) = other.pointer_mut(&pointer) {
            *text = fresh_word(secret);
        }
    }
    let objects = trials.render(&[(index, other)].into()).unwrap_or_default().to_string();
    let names = trials.variables.iter().flat_map(|variable| variable.path.iter().chain(&variable.about));
    let of_charts: Vec<_> = trials.charts.iter().map(|(request, _)| request.values.expose().to_string()).collect();
    names.chain(&of_charts).chain([&objects]).any(|text| text.contains(secret))
}
