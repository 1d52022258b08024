//! A change of a CRD's schemas, as counts and the names of the fields that go.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::object::Meta;

/// Takes the schemas out of both definitions, and returns a line for each version whose schema differs.
pub(super) fn take_schemas(before: &mut Value, after: &mut Value) -> Vec<String> {
    let (old, new) = (take(before), take(after));
    let differing = new.iter().filter(|(version, schema)| old.get(*version).is_some_and(|old| old != *schema));
    differing
        .filter_map(|(version, schema)| Some(format!("schema of {version}: {}", compare(old.get(version)?, schema))))
        .collect()
}

fn take(definition: &mut Value) -> BTreeMap<String, Value> {
    let versions = definition.pointer_mut("/spec/versions").and_then(Value::as_array_mut).into_iter().flatten();
    versions
        .map(|one| (one["name"].text().into(), one.pluck(&["schema", "openAPIV3Schema"]).unwrap_or_default()))
        .collect()
}

#[derive(Default)]
struct Tally {
    added: usize,
    changed: usize,
    redescribed: usize,
    removed: Vec<String>,
}

fn compare(old: &Value, new: &Value) -> String {
    let mut tally = Tally::default();
    tally.walk(old, new, "");
    let Tally { added, changed, redescribed, removed } = tally;
    let counts = [(added, "added"), (changed, "changed"), (redescribed, "described anew"), (removed.len(), "removed")];
    let counts = counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}"));
    let names = if removed.is_empty() { String::new() } else { format!(": {}", removed.join(", ")) };
    format!("of its fields, {}{names}", Vec::from_iter(counts).join(", "))
}

impl Tally {
    /// A field that comes or goes counts once, with all beneath it.
    fn walk(&mut self, old: &Value, new: &Value, path: &str) {
        const NESTED: [&str; 2] = ["items", "additionalProperties"];
        let is_nested = |key: &str| NESTED.contains(&key) && old[key].is_object() && new[key].is_object();
        let mut keys = old.entries().chain(new.entries()).map(|(key, _)| key.as_str());
        if keys.any(|key| !["properties", "description"].contains(&key) && !is_nested(key) && old[key] != new[key]) {
            self.changed += 1;
        } else if old["description"] != new["description"] {
            self.redescribed += 1;
        }
        NESTED.into_iter().filter(|key| is_nested(key)).for_each(|key| self.walk(&old[key], &new[key], path));
        self.added += new["properties"].entries().filter(|(name, _)| old["properties"].get(name).is_none()).count();
        for (name, field) in old["properties"].entries() {
            let path = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
            match new["properties"].get(name) {
                Some(other) if other == field => {}
                Some(other) => self.walk(field, other, &path),
                None => self.removed.push(path),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn removed_fields_are_named_and_the_others_counted() {
        let schema =
            |fields: Value| json!({"properties": {"ports": {"type": "array", "items": {"properties": fields}}}});
        let old = schema(json!({"a": {"type": "string"}, "b": {"description": "x"}, "c": {"properties": {"d": {}}}}));
        let new = schema(json!({"a": {"type": "integer"}, "b": {"description": "y"}, "e": {"properties": {"f": {}}}}));
        assert_eq!(compare(&old, &new), "of its fields, 1 added, 1 changed, 1 described anew, 1 removed: ports.c");
    }
}
