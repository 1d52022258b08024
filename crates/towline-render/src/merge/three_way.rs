//! The merge of classic `kubectl apply`.

use serde_json::{Map, Value};

use super::keys::{Field, Key, arrange};

/// The live object once `declared` is applied to it: what was last applied and is no longer declared goes, and what
/// others added stays. `last_applied` is null where nothing was.
pub fn three_way(last_applied: &Value, declared: &Value, live: &Value) -> Value {
    merge(last_applied, declared, live, &Field::root(declared))
}

fn merge(last: &Value, declared: &Value, live: &Value, field: &Field) -> Value {
    match (declared, live) {
        (Value::Object(declared), Value::Object(live)) if !field.is_atomic() => {
            map(last, declared, live.clone(), field)
        }
        (Value::Object(declared), _) => map(&Value::Null, declared, Map::new(), field),
        (Value::Array(items), Value::Array(live)) => match field.key() {
            Some(key) => list(last.as_array().map_or(&[], Vec::as_slice), items, live, key, field).into(),
            None => declared.clone(),
        },
        _ => declared.clone(),
    }
}

fn map(last: &Value, declared: &Map<String, Value>, mut live: Map<String, Value>, field: &Field) -> Value {
    let clears_others = field.retains_keys() && !declared.is_empty();
    live.retain(|key, _| declared.contains_key(key) || (!clears_others && last.get(key).is_none()));
    for (key, value) in declared {
        let old = live.remove(key).unwrap_or_default();
        if !value.is_null() {
            live.insert(key.clone(), merge(&last[key], value, &old, &field.child(key)));
        }
    }
    live.into()
}

fn list(last: &[Value], declared: &[Value], live: &[Value], key: Key, field: &Field) -> Vec<Value> {
    // One port number may appear for TCP and for UDP. kubectl confuses the two; here they stay apart.
    let same = |a: &Value, b: &Value| {
        let twins = |list: &[Value]| list.iter().filter(|item| key.of(item) == key.of(a)).count() > 1;
        let protocol = |item: &Value| item["protocol"].as_str().unwrap_or("TCP").to_owned();
        key.of(a) == key.of(b) && (protocol(a) == protocol(b) || !(twins(declared) || twins(live)))
    };
    let find = |list: &'_ [Value], item: &Value| list.iter().find(|other| same(other, item)).cloned();
    let mut merged: Vec<_> = declared
        .iter()
        .map(|item| merge(&find(last, item).unwrap_or_default(), item, &find(live, item).unwrap_or_default(), field))
        .collect();
    merged.extend(live.iter().filter(|item| find(declared, item).is_none() && find(last, item).is_none()).cloned());
    // kubectl orders by the live list after editing it in place, where new entries fill the room of deleted ones.
    let kept = live.iter().filter(|item| find(declared, item).is_some() || find(last, item).is_none());
    let added = declared.iter().filter(|item| find(live, item).is_none());
    let before: Vec<_> = kept.chain(added).take(live.len()).cloned().collect();
    arrange(merged, declared, &before, key)
}
