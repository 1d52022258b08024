//! The declared fields of an object as the server admitted them, kept small enough to hold for a whole run.

use std::hash::{DefaultHasher, Hash as _, Hasher as _};

use serde_json::Value;

use super::additions::{covers, is_closed_field, is_closed_kind};
use crate::object::meta::Meta;

/// Defaults and webhooks rewrite what is declared, so a later state is held against the admitted one.
#[derive(Clone)]
pub(crate) struct Fingerprint(Vec<u64>);

impl Fingerprint {
    pub fn new(declared: &Value, admitted: &Value) -> Self {
        let mut hashes = Vec::new();
        each_field((declared, admitted), !is_closed_kind(declared), &mut Vec::new(), &mut |_, value| {
            hashes.push(hash(value))
        });
        Self(hashes)
    }

    /// The first declared field that has another value in `live`. What others have added does not count.
    pub fn changed_field(&self, declared: &Value, live: &Value) -> Option<String> {
        let (mut admitted, mut changed) = (self.0.iter(), None);
        each_field((declared, live), !is_closed_kind(declared), &mut Vec::new(), &mut |path, value| {
            if admitted.next() != Some(&hash(value)) {
                changed.get_or_insert_with(|| path.join("."));
            }
        });
        changed
    }
}

fn hash(value: &Value) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Visits what `live` has at each declared field, in an order that depends on the declaration alone.
/// `may_grow` if others may add entries to its lists.
fn each_field<'a>(
    (declared, live): (&'a Value, &Value),
    may_grow: bool,
    path: &mut Vec<&'a str>,
    visit: &mut impl FnMut(&[&str], &Value),
) {
    let is_named = |items: &[Value]| items.iter().all(|item| item["name"].is_string());
    match (declared, &path[..]) {
        // A blank is there to be filled in by somebody else.
        (Value::Null, _) | (_, ["status"]) => {}
        (Value::String(text), _) if text.is_empty() => {}
        (_, ["metadata", key]) if !["labels", "annotations"].contains(key) => {}
        // A claim or a volume can only grow.
        (_, ["spec", "resources", "requests", "storage"] | ["spec", "capacity", "storage"]) => {}
        (Value::Object(map), _) => {
            for (key, value) in map {
                path.push(key);
                each_field((value, &live[key]), may_grow && !is_closed_field(key), path, visit);
                path.pop();
            }
        }
        (Value::Array(items), _) if is_named(items) => {
            for item in items {
                let found = live.items().iter().find(|other| other["name"] == item["name"]);
                path.push(item["name"].text());
                each_field((item, found.unwrap_or(&Value::Null)), may_grow, path, visit);
                path.pop();
            }
        }
        (Value::Array(items), _) if may_grow => {
            let mut next = 0;
            for item in items {
                next += live.items().iter().skip(next).position(|other| covers(other, item)).unwrap_or_default();
                each_field((item, &live[next]), may_grow, path, visit);
                next += 1;
            }
        }
        (Value::Array(items), _) if items.iter().all(Value::is_object) => {
            items.iter().enumerate().for_each(|(index, item)| each_field((item, &live[index]), may_grow, path, visit));
        }
        _ => visit(path, live),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_change_of_a_declared_field_counts() {
        let object = |containers: Value, bundle: &str| json!({"bundle": bundle, "containers": containers});
        let declared = object(json!([{"name": "web", "cpu": 0.5, "args": ["a"]}]), "");
        let web = json!({"name": "web", "cpu": "500m", "args": ["a"], "default": 1});
        let fingerprint = Fingerprint::new(&declared, &object(json!([web]), ""));
        let changed = |containers| fingerprint.changed_field(&declared, &object(containers, "filled"));
        assert_eq!(changed(json!([{"name": "sidecar"}, web])), None);
        assert_eq!(
            changed(json!([{"name": "web", "cpu": "500m", "args": ["a", "b"]}])).unwrap(),
            "containers.web.args"
        );
        assert!(changed(json!([])).is_some());
    }

    #[test]
    fn entries_that_others_add_to_a_list_count_only_where_they_grant_access() {
        let changes = |kind: &str, hosts: Value, rules: Value| {
            let declared = json!({"kind": kind, "hosts": ["a"], "rules": [{"to": "a"}, {"to": "b"}]});
            Fingerprint::new(&declared, &declared)
                .changed_field(&declared, &json!({"kind": kind, "hosts": hosts, "rules": rules}))
        };
        let added = json!([{"to": "x"}, {"to": "a"}, {"to": "y"}, {"to": "b"}]);
        assert_eq!(changes("Route", json!(["x", "a"]), added.clone()), None);
        assert_eq!(changes("Route", json!(["x"]), added.clone()).unwrap(), "hosts");
        assert_eq!(changes("Route", json!(["a"]), json!([{"to": "b"}, {"to": "a"}])).unwrap(), "rules.to");
        assert_eq!(changes("NetworkPolicy", json!(["a", "x"]), added).unwrap(), "hosts");
    }
}
