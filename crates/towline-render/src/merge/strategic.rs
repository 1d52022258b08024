//! The strategic merge patch, with its `$` directives.

use serde_json::{Map, Value};

use super::keys::{Field, Key, arrange};
use crate::Diagnostic;
use crate::budget::{self, Cost};

/// Patches `base` as `kubectl patch` does, and a custom kind as `kubectl patch --type merge` does.
///
/// On an error, `base` is unchanged.
pub fn strategic(base: &mut Value, patch: &Value) -> Result<(), Diagnostic> {
    if !patch.is_object() {
        return Err(Diagnostic::new("a patch must be a map").hint("write the fields to change, as in a manifest"));
    }
    let field = Field::root(base);
    if field.is_built_in() {
        *base = merge(base.clone(), patch, &field)?;
    } else {
        json_patch::merge(base, patch);
    }
    Ok(())
}

pub(super) fn merge(base: Value, patch: &Value, field: &Field) -> Result<Value, Diagnostic> {
    match (base, patch) {
        (Value::Object(base), Value::Object(patch)) if !field.is_atomic() => map(base, patch, field),
        (_, Value::Object(patch)) => map(Map::new(), patch, field),
        (base, Value::Array(patch)) => match (base, field.key()) {
            (Value::Array(base), Some(key)) => list(base, patch, key, field),
            (_, Some(key)) => list(Vec::new(), patch, key, field),
            (_, None) => Ok(patch.iter().filter(|item| item["$patch"] != "replace").cloned().collect()),
        },
        _ => Ok(patch.clone()),
    }
}

fn map(mut base: Map<String, Value>, patch: &Map<String, Value>, field: &Field) -> Result<Value, Diagnostic> {
    match patch.get("$patch").map(Value::as_str) {
        None => {}
        Some(Some("replace")) => base.clear(),
        Some(Some("delete")) => return Ok(Map::new().into()),
        Some(_) => return Err(refusal(field, "`$patch` is neither `replace` nor `delete`", "use one of the two")),
    }
    if let Some(kept) = patch.get("$retainKeys").and_then(Value::as_array) {
        base.retain(|key, _| budget::search(kept, |kept| kept == key).is_some());
    }
    let mut orders = Vec::new();
    for (key, value) in patch {
        match (key.split_once('/'), value) {
            _ if key == "$patch" || key == "$retainKeys" => {}
            (Some(("$setElementOrder", name)), Value::Array(order)) => orders.push((name, order)),
            (Some(("$deleteFromPrimitiveList", name)), Value::Array(unwanted)) => {
                if let Some(Value::Array(items)) = base.get_mut(name) {
                    items.retain(|item| budget::search(unwanted, |other| other == item).is_none());
                }
            }
            (_, Value::Null) => _ = base.remove(key),
            _ => {
                let old = base.remove(key).unwrap_or_default();
                base.insert(key.clone(), merge(old, value, &field.child(key))?);
            }
        }
    }
    for (name, order) in orders {
        if let (Some(Value::Array(items)), Some(key)) = (base.get_mut(name), field.child(name).key()) {
            *items = arrange(items.clone(), order, items, key);
        }
    }
    Ok(base.into())
}

fn list(mut base: Vec<Value>, patch: &[Value], key: Key, field: &Field) -> Result<Value, Diagnostic> {
    let mut wanted = Vec::new();
    for item in patch {
        match (item["$patch"].as_str(), key) {
            (Some("replace"), _) => return Ok(patch.iter().filter(|item| item["$patch"].is_null()).cloned().collect()),
            (_, Key::Field(name)) if item[name].is_null() => {
                return Err(refusal(
                    field,
                    &format!("an entry has no `{name}`"),
                    "entries of this list are matched by it",
                ));
            }
            (Some("delete"), _) => {
                budget::spend_unplaced(Cost::values(base.len()).visited())?;
                base.retain(|other| key.of(other) != key.of(item));
            }
            _ => wanted.push(item.clone()),
        }
    }
    let mut merged = base.clone();
    for item in &wanted {
        match key.position(&merged, item) {
            Some(index) => merged[index] = merge(merged[index].take(), item, field)?,
            None => merged.push(merge(Value::Null, item, field)?),
        }
    }
    Ok(arrange(merged, &wanted, &base, key).into())
}

fn refusal(field: &Field, cause: &str, hint: &str) -> Diagnostic {
    let path = field.path.trim_start_matches('/').replace('/', ".");
    Diagnostic::new(format!("cannot patch `{path}`: {cause}")).hint(hint)
}
