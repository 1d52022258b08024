//! Merging and comparing objects locally, for the cases in which the server cannot be asked.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use serde_json::{Map, Value};
use towline_render::internal::Quantity;

use super::owners::{FieldSet, owners};
use super::path::{FieldPath, Segment};
use crate::object::meta::Meta;

/// How the lists and maps of one object merge.
#[derive(Default)]
pub(crate) struct ListKeys {
    /// By the field names that lead to a list. No keys means a set of plain values.
    learned: BTreeMap<Vec<String>, Vec<String>>,
    /// Fields that their owners hold as a whole.
    atomic: FieldSet,
}

impl ListKeys {
    /// `managedFields` spells out the keys of every list that has an owner, for custom kinds too.
    pub fn learn(live: &Value) -> Self {
        let all: FieldSet = owners(live).flat_map(|owner| owner.fields()).collect();
        let mut keys = Self::default();
        let mut ordered = all.iter().peekable();
        while let Some(path) = ordered.next() {
            if !ordered.peek().is_some_and(|next| next.is_within(path)) {
                keys.atomic.insert(path.clone());
            }
            for (index, segment) in path.0.iter().enumerate() {
                let names = match segment {
                    Segment::Field(_) => continue,
                    Segment::Member(_) => Vec::new(),
                    Segment::Item(item) => item.iter().map(|(key, _)| key.clone()).collect(),
                };
                keys.learned.insert(field_names(&path.0[..index]), names);
            }
        }
        keys
    }

    /// The fields that their owners hold as a whole, plain values among them.
    pub fn atomic(&self) -> impl Iterator<Item = &FieldPath> {
        self.atomic.iter()
    }

    /// The segments that name the items of a list, unless it merges as a whole.
    fn segments(&self, path: &FieldPath, list: &[Value]) -> Option<Vec<Segment>> {
        let names = field_names(&path.0);
        let keys = match self.learned.get(&names) {
            Some(keys) => keys.clone(),
            None if self.atomic.contains(path) => return None,
            None => well_known_keys(names.last()?, list.first()?)?.iter().map(|key| (*key).into()).collect(),
        };
        let segment =
            |item: &Value| if keys.is_empty() { Segment::Member(item.to_string()) } else { Segment::item(item, &keys) };
        Some(list.iter().map(segment).collect())
    }
}

fn field_names(segments: &[Segment]) -> Vec<String> {
    segments
        .iter()
        .filter_map(|segment| if let Segment::Field(name) = segment { Some(name.clone()) } else { None })
        .collect()
}

fn well_known_keys(list: &str, item: &Value) -> Option<&'static [&'static str]> {
    let keys: &[&str] = match list {
        "containers" | "initContainers" | "env" | "volumes" | "imagePullSecrets" | "webhooks" | "listeners" => {
            &["name"]
        }
        "ports" if item.get("containerPort").is_some() => &["containerPort", "protocol"],
        "ports" if item.get("name").is_some() || item.get("targetPort").is_some() => &["port", "protocol"],
        "volumeMounts" => &["mountPath"],
        "hostAliases" => &["ip"],
        "topologySpreadConstraints" => &["topologyKey", "whenUnsatisfiable"],
        _ => return None,
    };
    item.get(keys[0]).map(|_| keys)
}

/// Merges a payload into an object as an apply would, without removing anything.
pub(crate) fn overlay(object: &mut Value, payload: &Value, keys: &ListKeys) {
    overlay_at(object, payload, &FieldPath::default(), keys);
}

fn overlay_at(target: &mut Value, payload: &Value, path: &FieldPath, keys: &ListKeys) {
    if is_equivalent(path, target, payload) {
        return;
    }
    match (target, payload) {
        (Value::Object(map), Value::Object(declared)) if declared.is_empty() || !keys.atomic.contains(path) => {
            for (name, value) in declared {
                let slot = map.entry(name).or_insert(Value::Null);
                overlay_at(slot, value, &path.join(Segment::Field(name.clone())), keys);
            }
        }
        (target @ Value::Array(_), Value::Array(declared)) => {
            let Some(segments) = keys.segments(path, declared) else { return target.clone_from(payload) };
            let mut merged = Vec::new();
            for (segment, item) in segments.into_iter().zip(declared) {
                let present = segment.position(target).zip(target.as_array_mut());
                let mut slot = present.map(|(index, items)| items.remove(index)).unwrap_or_default();
                overlay_at(&mut slot, item, &path.join(segment), keys);
                merged.push(slot);
            }
            merged.extend_from_slice(target.items());
            *target = Value::Array(merged);
        }
        (target, _) => target.clone_from(payload),
    }
}

/// Whether the server would store `declared` as `live`: it spells quantities its own way and drops empty values.
fn is_equivalent(path: &FieldPath, live: &Value, declared: &Value) -> bool {
    let quantity =
        |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into).parse::<Quantity>().ok();
    let holds_quantity = match &path.0[..] {
        [.., Segment::Field(parent), _] if ["limits", "requests", "hard", "capacity"].contains(&&**parent) => true,
        _ => path.ends_with("sizeLimit") || path.ends_with("averageValue"),
    };
    live == declared
        || (live.is_null() && declared.as_array().is_some_and(Vec::is_empty))
        || (holds_quantity && quantity(live).is_some_and(|live| Some(live) == quantity(declared)))
}

/// Removes what an apply removes: fields that were ours, that the payload lacks, and that nobody else has a part in.
pub(crate) fn drop_fields(object: &mut Value, ours: &FieldSet, others: &FieldSet, payload: &Value) {
    for path in ours.iter().filter(|path| path.get(payload).is_none() && !path.is_item_key()) {
        let is_shared =
            |path: &FieldPath| others.range(path.clone()..).next().is_some_and(|other| other.is_within(path));
        // A map goes as a whole, with the defaults in it, once the payload no longer has it.
        match path.first_missing(payload).filter(|missing| !is_shared(missing)) {
            Some(missing) => missing.remove(object),
            None if !is_shared(path) => path.remove(object),
            None => {}
        }
    }
}

/// The fields that only `full` has, and those to which `part` gives another value.
pub(crate) fn differences(full: &Value, part: &Value) -> (Vec<FieldPath>, Vec<FieldPath>) {
    let (mut only, mut differing) = (Vec::new(), Vec::new());
    let mut pending = vec![(FieldPath::default(), full)];
    while let Some((path, value)) = pending.pop() {
        let other = path.get(part);
        let segments = value.as_array().and_then(|list| ListKeys::default().segments(&path, list));
        match (value, segments) {
            _ if other == Some(value) => {}
            // An item that only `full` has stays whole, since its keys alone are no valid item.
            _ if other.is_none() && path.is_item() => only.push(path),
            (Value::Object(map), _) => {
                pending.extend(map.iter().map(|(name, child)| (path.join(Segment::Field(name.clone())), child)));
            }
            (Value::Array(list), Some(segments)) => {
                pending.extend(segments.into_iter().zip(list).map(|(segment, item)| (path.join(segment), item)));
            }
            _ if other.is_none() => only.push(path),
            _ => differing.push(path),
        }
    }
    only.sort();
    (only, differing)
}

/// The fields of a payload that are empty text and that can have an owner of their own.
pub(crate) fn empty_texts(payload: &Value, keys: impl FnOnce() -> ListKeys) -> Vec<FieldPath> {
    fn has_any(value: &Value) -> bool {
        value == "" || value.items().iter().any(has_any) || value.entries().any(|(_, child)| has_any(child))
    }
    let (keys, mut found, mut pending) = (LazyCell::new(keys), Vec::new(), vec![(FieldPath::default(), payload)]);
    while let Some((path, value)) = pending.pop() {
        match value {
            _ if !has_any(value) => {}
            Value::Object(map) if !keys.atomic.contains(&path) => {
                pending.extend(map.iter().map(|(name, child)| (path.field(name), child)));
            }
            Value::Array(list) => {
                let items = keys.segments(&path, list).into_iter().flatten().zip(list);
                pending.extend(items.filter(|(_, item)| item.is_object()).map(|(key, item)| (path.join(key), item)));
            }
            Value::String(_) if !path.is_item_key() => found.push(path),
            _ => {}
        }
    }
    found.sort();
    found
}

/// The JSON merge patch that turns one object into another.
pub(crate) fn merge_patch(from: &Value, to: &Value) -> Value {
    let (Some(old), Some(new)) = (from.as_object(), to.as_object()) else { return to.clone() };
    let removed = old.keys().filter(|key| !new.contains_key(*key)).map(|key| (key.clone(), Value::Null));
    let changed = new.iter().filter(|(key, value)| old.get(*key) != Some(value));
    Value::Object(Map::from_iter(
        removed.chain(changed.map(|(key, value)| (key.clone(), merge_patch(&from[key], value)))),
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_overlay_merges_items_by_key_and_keeps_equal_quantities() {
        let mut live = json!({"containers": [
            {"name": "proxy", "image": "p"},
            {"name": "web", "image": "1", "resources": {"limits": {"memory": "1Gi"}}, "args": ["a", "b"]},
        ]});
        let payload = json!({"containers": [
            {"name": "web", "image": "2", "resources": {"limits": {"memory": "1024Mi"}}, "args": ["c"]},
        ]});
        overlay(&mut live, &payload, &ListKeys::default());
        let web = json!({"name": "web", "image": "2", "resources": {"limits": {"memory": "1Gi"}}, "args": ["c"]});
        assert_eq!(live, json!({"containers": [web, {"name": "proxy", "image": "p"}]}));
    }

    #[test]
    fn differences_name_seeded_and_contradicting_fields() {
        let full = json!({"replicas": 2, "paused": true, "containers": [
            {"name": "web", "image": "1", "resources": {"limits": {"cpu": 1}}, "env": [{"name": "A", "value": "1"}]},
        ]});
        let (only, differing) = differences(&full, &json!({"paused": false, "containers": [{"name": "web"}]}));
        let text = |paths: Vec<FieldPath>| paths.iter().map(ToString::to_string).collect::<Vec<_>>();
        let web = "containers[name=web]";
        let expected = [
            &format!("{web}.env[name=A]"),
            &format!("{web}.image"),
            &format!("{web}.resources.limits.cpu"),
            "replicas",
        ];
        assert_eq!(text(only), expected);
        assert_eq!(text(differing), ["paused"]);
    }

    #[test]
    fn dropping_spares_what_others_share() {
        let path = |fields: &[&str]| FieldPath::of(fields);
        let mut live = json!({"labels": {"old": "1", "theirs": "2"}, "probe": {"path": "/", "default": 1}, "kept": 1});
        let ours = [path(&["labels", "old"]), path(&["probe", "path"]), path(&["kept"])].into();
        drop_fields(&mut live, &ours, &[path(&["labels", "theirs"])].into(), &json!({"kept": 1}));
        assert_eq!(live, json!({"labels": {"theirs": "2"}, "kept": 1}));
    }
}
