//! `values.yaml`, and the schema that refuses what the templates would get wrong or ignore.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::dependencies::Dependency;
use super::model::Model;
use super::templates::Uses;
use super::variable::{Source, Variable, place_at};
use crate::{Diagnostic, yaml};

pub(super) fn write(
    model: &Model,
    uses: &Uses,
    dependencies: &[Dependency],
    files: &mut BTreeMap<String, Vec<u8>>,
) -> Result<(), Diagnostic> {
    let mut values = json!({});
    let mut schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#", "type": "object", "additionalProperties": false, "properties": {},
    });
    let taken = |key: &str| {
        Diagnostic::new(format!("the chart needs the value `{key}` for two things"))
            .hint("rename the input of that name")
    };
    for (index, variable) in model.variables.iter().enumerate().filter(|(_, variable)| !variable.is_namespace()) {
        let Some((key, parents)) = variable.path.split_last() else { continue };
        if model.variables.iter().any(|other| other.path == parents) {
            return Err(taken(&variable.path[0]));
        }
        let has_default = variable.source == Source::Default;
        *place_at(&mut values, &variable.path) = if has_default { variable.base.clone() } else { Value::Null };
        let parent = parents.iter().try_fold(&mut schema, |parent, key| {
            let child = &mut parent["properties"][key];
            if child.is_null() {
                *child = json!({"type": "object", "additionalProperties": false, "properties": {}});
            }
            child.get("properties").is_some().then_some(child)
        });
        let parent = parent.ok_or_else(|| taken(&variable.path[0]))?;
        parent["properties"][key] = rule(variable, index, uses);
        if has_default && !variable.base.is_null() {
            let earlier = parent["required"].as_array().into_iter().flatten().cloned();
            parent["required"] = earlier.chain([json!(key)]).collect();
        }
    }
    for Dependency { key, values: own, .. } in dependencies {
        if values.get(key).is_some() {
            return Err(taken(key));
        }
        (values[key], schema["properties"][key]) = (own.clone(), json!({"type": "object"}));
    }
    // Helm adds this key wherever a chart has a parent or dependencies.
    match values.get("global") {
        None => schema["properties"]["global"] = json!({"type": "object"}),
        Some(_) if !dependencies.is_empty() => return Err(taken("global")),
        Some(_) => {}
    }
    files.insert("values.yaml".into(), yaml::to_string(&values).into());
    files.insert("values.schema.json".into(), format!("{schema:#}\n").into());
    Ok(())
}

fn rule(variable: &Variable, index: usize, uses: &Uses) -> Value {
    let Variable { base, source, .. } = variable;
    let mut types = match base {
        // `--set tag=7` gives a number, and no template can tell how a fraction was spelled.
        Value::String(_) => vec!["string", "integer", "boolean"],
        Value::Number(number) if number.is_f64() || variable.takes_fractions => vec!["number"],
        Value::Number(_) => vec!["integer"],
        Value::Bool(_) => vec!["boolean"],
        Value::Array(_) => vec!["array"],
        Value::Object(_) => vec!["object"],
        Value::Null => vec!["null"],
    };
    let mut allowed = match source {
        Source::Derived if variable.is_fixed => Some(Vec::new()),
        _ if variable.is_fixed => Some(spellings(std::slice::from_ref(base))),
        _ if *source != Source::Secret && !variable.choices.is_empty() => Some(spellings(&variable.choices)),
        _ => uses.as_boolean.contains(&index).then(|| spellings(&[json!("true"), json!("false")])),
    };
    if *source != Source::Default && !base.is_null() {
        types.push("null");
        allowed.iter_mut().for_each(|allowed| allowed.push(Value::Null));
    }
    let is_texts = base.as_array().is_some_and(|items| !items.is_empty() && items.iter().all(Value::is_string));
    let is_integer = uses.as_integer.contains(&index);
    let mut rule = json!({
        "type": types,
        "description": variable.about,
        "enum": allowed,
        "not": (!variable.excluded.is_empty()).then(|| json!({"enum": spellings(&variable.excluded)})),
        "items": is_texts.then(|| json!({"type": "string"})),
        "pattern": is_integer.then_some("^(0|[1-9][0-9]*)$"),
        "minimum": is_integer.then_some(0),
    });
    rule.as_object_mut().into_iter().for_each(|rule| rule.retain(|_, value| !value.is_null()));
    rule
}

/// The values, and what `--set` makes of those that are text.
fn spellings(values: &[Value]) -> Vec<Value> {
    let typed =
        |value: &Value| value.as_str()?.parse().ok().filter(|typed: &Value| typed.is_boolean() || typed.is_i64());
    values.iter().flat_map(|value| [Some(value.clone()), typed(value)]).flatten().collect()
}
