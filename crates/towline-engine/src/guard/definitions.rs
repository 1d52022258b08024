//! What stored objects would lose by a change of their CRD. The server drops whatever its schema no longer has.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;
use towline_render::Diagnostic;

use crate::cluster::{Api, Filter, Resource};
use crate::object::{APP_LABEL, AppId, FieldPath, Meta, owners};

const MOST_LISTED: usize = 5;

/// Why `live` must not become `wanted`, if there is a reason.
pub(crate) async fn lost_by_narrowing(api: &Api, app: &AppId, live: &Value, wanted: &Value) -> Option<Diagnostic> {
    let versions = live["spec"]["versions"].items();
    let wanted_version = |old: &Value| wanted["spec"]["versions"].items().iter().find(|new| new["name"] == old["name"]);
    let gone: Vec<_> =
        versions.iter().filter(|old| wanted_version(old).is_none()).map(|old| old["name"].text()).collect();
    // Other versions may be converted by a webhook, and their schemas then say nothing about what is stored.
    let stored = versions.iter().find(|version| version["storage"] == true)?;
    let schema = |version: &'_ Value| version["schema"]["openAPIV3Schema"].clone();
    let (old, new) = (schema(stored), schema(wanted_version(stored).unwrap_or(stored)));
    if gone.is_empty() && !is_narrower(&old, &new) {
        return None;
    }
    let mut served: Vec<_> = Resource::defined_by(live).collect();
    served.sort_by_key(|resource| stored["name"] != *resource.version);
    let everywhere = Arc::new(served.into_iter().next()?).within(None);
    let problem = |what: &str| Diagnostic::new(format!("CustomResourceDefinition/{} loses {what}", live.name()));
    let Some(objects) = api.list_if_possible(&everywhere, &Filter::default()).await else {
        return Some(problem("fields or versions, and its objects cannot be listed"));
    };
    let mut losses = BTreeSet::new();
    for object in &objects {
        let name = [object.meta("namespace"), object.name()].join("/");
        let name = name.trim_start_matches('/');
        // What only the app has written, the app has stopped declaring or is refused for.
        let label = FieldPath::of(&["metadata", "labels", APP_LABEL]);
        let others: Vec<_> =
            owners(object).filter(|owner| !app.owns(object) || !owner.fields().contains(&label)).collect();
        let written_in = others.iter().map(|owner| owner.api_version().rsplit('/').next().unwrap_or_default());
        losses.extend(
            written_in
                .filter(|version| gone.contains(version))
                .map(|version| format!("{name} is written as {version}")),
        );
        let is_foreign = |field: &str| {
            !app.owns(object) || others.iter().any(|owner| owner.fields().iter().any(|path| path.ends_with(field)))
        };
        each_lost(object, (&old, &new), &mut Vec::new(), &mut |path| {
            if path.last().is_some_and(|field| is_foreign(field)) {
                losses.insert(format!("{name} has {}", path.join(".")));
            }
        });
    }
    let mut diagnostic = problem("what stored objects use");
    diagnostic.details = losses.iter().take(MOST_LISTED).cloned().collect();
    diagnostic.details.extend((losses.len() > MOST_LISTED).then(|| format!("and {} more", losses.len() - MOST_LISTED)));
    (!losses.is_empty()).then_some(diagnostic)
}

fn keeps_unknown(schema: &Value) -> bool {
    schema["x-kubernetes-preserve-unknown-fields"] == true || schema["additionalProperties"] == true
}

fn field_of<'a>(schema: &'a Value, name: &str) -> Option<&'a Value> {
    schema["properties"].get(name).or(schema.get("additionalProperties")).filter(|field| field.is_object())
}

/// Whether some object could lose a field.
fn is_narrower(old: &Value, new: &Value) -> bool {
    let loses = |old: &Value, new: Option<&Value>, parent: &Value| {
        new.map_or(!keeps_unknown(parent), |new| is_narrower(old, new))
    };
    old != new
        && ((keeps_unknown(old) && !keeps_unknown(new))
            || old["properties"].entries().any(|(name, field)| loses(field, field_of(new, name), new))
            || ["items", "additionalProperties"]
                .iter()
                .any(|key| old[key].is_object() && loses(&old[key], new.get(key), new)))
}

/// A status is written anew by its controller, and a default was nobody's choice.
fn each_lost<'a>(
    value: &'a Value,
    (old, new): (&Value, &Value),
    path: &mut Vec<&'a str>,
    visit: &mut impl FnMut(&[&str]),
) {
    if let Some(schema) = new.get("items") {
        value.items().iter().for_each(|item| each_lost(item, (&old["items"], schema), path, visit));
    }
    let is_resource = path.is_empty() || new["x-kubernetes-embedded-resource"] == true;
    for (name, field) in value.entries() {
        let is_built_in = is_resource && ["apiVersion", "kind", "metadata"].contains(&name.as_str());
        let before = field_of(old, name).unwrap_or(&Value::Null);
        if is_built_in || (path.is_empty() && name == "status") || before.get("default") == Some(field) {
            continue;
        }
        path.push(name);
        match field_of(new, name) {
            Some(schema) => each_lost(field, (before, schema), path, visit),
            None if keeps_unknown(new) => {}
            None => visit(path),
        }
        path.pop();
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_field_is_lost_where_no_schema_covers_it_any_more() {
        let schema = |rule: Value| json!({"properties": {"spec": {"properties": {"rules": {"items": rule}}}}});
        let old = schema(json!({"properties": {"host": {}, "port": {}, "mode": {"default": "on"}}}));
        let object = json!({"kind": "W", "status": {"x": 1}, "spec": {"rules": [{"host": "a", "mode": "on"}]}});
        let lost = |rule| {
            let (new, mut paths) = (schema(rule), Vec::new());
            each_lost(&object, (&old, &new), &mut Vec::new(), &mut |path| paths.push(path.join(".")));
            (is_narrower(&old, &new), paths)
        };
        assert_eq!(lost(json!({"properties": {"port": {}}})), (true, vec!["spec.rules.host".into()]));
        assert_eq!(lost(json!({"properties": {"host": {}}})), (true, vec![]));
        assert_eq!(lost(json!({"x-kubernetes-preserve-unknown-fields": true})), (false, vec![]));
        assert_eq!(lost(json!({"additionalProperties": {}})), (false, vec![]));
    }
}
