//! The JSON Schema of `towline.yaml`, for editors.

use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use super::keys::File;

/// The JSON Schema of `towline.yaml`.
///
/// Any file may be one layer of a description, so no key is required, and each may be null or a reference.
pub fn schema() -> Value {
    let mut schema = exact();
    loosen(&mut schema);
    let open = json!({"anyOf": [{"type": "null"}, {"type": "string", "pattern": "\\$\\{"}]});
    json_patch::merge(&mut schema, &json!({"title": "towline.yaml", "definitions": {"Open": open}}));
    schema
}

/// The schema of the Rust types as they are.
pub(crate) fn exact() -> Value {
    SchemaSettings::draft07().into_generator().into_root_schema_for::<File>().to_value()
}

fn loosen(schema: &mut Value) {
    let Some(map) = schema.as_object_mut() else { return };
    map.retain(|key, value| !matches!(key.as_str(), "required" | "format") && value != "");
    // Text may be written as a bare number or boolean.
    if map.get("type").is_some_and(|name| name == "string" || *name == json!(["string", "null"]))
        && !map.contains_key("enum")
        && !map.contains_key("const")
    {
        map.insert("type".into(), json!(["string", "number", "boolean"]));
    }
    for (key, child) in map.iter_mut() {
        match (key.as_str(), child) {
            ("definitions" | "properties", Value::Object(children)) => children.values_mut().for_each(loosen),
            ("anyOf" | "allOf" | "oneOf", Value::Array(children)) => children.iter_mut().for_each(loosen),
            ("items" | "additionalProperties", child @ Value::Object(_)) => {
                loosen(child);
                open(child);
            }
            _ => {}
        }
    }
    if let Some(Value::Object(properties)) = map.get_mut("properties") {
        properties.values_mut().for_each(open);
        map.insert("patternProperties".into(), json!({"\\+$": {"type": "array"}}));
        map.insert("additionalProperties".into(), false.into());
    }
}

fn open(schema: &mut Value) {
    let Some(map) = schema.as_object_mut() else { return };
    let mut outer: Map<_, _> = map.remove_entry("description").into_iter().collect();
    let mut choices = match map.remove("anyOf") {
        Some(Value::Array(choices)) => choices,
        _ => vec![schema.take()],
    };
    choices.retain(|choice| choice["type"] != "null");
    choices.push(json!({"$ref": "#/definitions/Open"}));
    outer.insert("anyOf".into(), choices.into());
    *schema = outer.into();
}
