//! The patch that turns one object into another.

use serde_json::{Map, Value, json};

use super::keys::{Field, Key};
use super::strategic::merge;

/// A patch with which [`super::strategic`] makes `wanted` of `base`, the order of lists included. `None` if they are
/// equal. No patch can set a null, so a caller that may meet one checks the result.
pub fn difference(base: &Value, wanted: &Value) -> Option<Value> {
    between(base, wanted, &Field::root(wanted))
}

fn between(base: &Value, wanted: &Value, field: &Field) -> Option<Value> {
    Some(match (base, wanted, field.key()) {
        _ if base == wanted => return None,
        (Value::Object(base), Value::Object(wanted), _) if !field.is_atomic() => {
            let removed = base.keys().filter(|key| !wanted.contains_key(*key)).map(|key| (key.clone(), Value::Null));
            let changed = wanted.iter().filter_map(|(key, value)| {
                Some((key.clone(), between(base.get(key).unwrap_or(&Value::Null), value, &field.child(key))?))
            });
            removed.chain(changed).collect::<Map<_, _>>().into()
        }
        (_, Value::Array(items), Some(key)) => list(base, items, key, field),
        _ => wanted.clone(),
    })
}

/// The first of these that has the wanted result: the entries that differ; all entries, to set their order; a new list.
fn list(base: &Value, wanted: &[Value], key: Key, field: &Field) -> Value {
    let replacement = || [json!({"$patch": "replace"})].into_iter().chain(wanted.iter().cloned()).collect();
    let Key::Field(name) = key else { return if base.is_null() { wanted.into() } else { replacement() } };
    let before = base.as_array().map_or(&[][..], Vec::as_slice);
    let entries = |with_unchanged: bool| {
        let gone = before.iter().filter(|old| wanted.iter().all(|new| new[name] != old[name]));
        let changed = wanted.iter().filter_map(|new| {
            let old = before.iter().find(|old| old[name] == new[name]).unwrap_or(&Value::Null);
            let mut patch = between(old, new, field).or_else(|| with_unchanged.then(|| json!({})))?;
            patch.as_object_mut()?.insert(name.into(), new[name].clone());
            Some(patch)
        });
        changed.chain(gone.map(|old| json!({name: old[name], "$patch": "delete"}))).collect::<Value>()
    };
    let works = |patch: &Value| {
        merge(base.clone(), patch, field).is_ok_and(|result| result.as_array().is_some_and(|items| items == wanted))
    };
    [false, true].into_iter().map(entries).find(works).unwrap_or_else(replacement)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::yaml;

    #[test]
    fn a_patch_names_what_differs_and_keeps_the_order() {
        for (base, wanted, expected) in [
            ("[{port: 1, name: a}, {port: 2}]", "[{port: 1}, {port: 2}]", "[{port: 1, name: null}]"),
            ("[{port: 1}]", "[{port: 1}, {port: 2}]", "[{port: 1}, {port: 2}]"),
            ("[{port: 1}, {port: 2}]", "[{port: 2}]", "[{port: 1, $patch: delete}]"),
            (
                "[{port: 1}]",
                "[{port: 1}, {port: 1, protocol: UDP}]",
                "[{$patch: replace}, {port: 1}, {port: 1, protocol: UDP}]",
            ),
        ] {
            let service = |ports| yaml(&format!("{{apiVersion: v1, kind: Service, spec: {{ports: {ports}}}}}"));
            let (mut base, wanted) = (service(base), service(wanted));
            let patch = difference(&base, &wanted).unwrap();
            assert_eq!(patch, json!({"spec": {"ports": yaml(expected)}}));
            crate::merge::strategic(&mut base, &patch).unwrap();
            assert_eq!((difference(&base, &wanted), base), (None, wanted));
        }
    }
}
