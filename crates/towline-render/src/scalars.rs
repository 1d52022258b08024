//! The texts, numbers and flags in a tree of JSON.

use serde_json::Value;

/// Text as it is, and any other value as JSON writes it.
pub fn spelling(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

/// Visits every scalar but null.
pub fn each_scalar(value: &mut Value, visit: &mut impl FnMut(&mut Value)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| each_scalar(item, visit)),
        Value::Object(map) => map.values_mut().for_each(|item| each_scalar(item, visit)),
        Value::Null => {}
        scalar => visit(scalar),
    }
}
