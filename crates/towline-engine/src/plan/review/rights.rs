//! The rights that a role, a binding or a pod has after a change, and did not have before.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use towline_render::ObjectId;

use crate::object::{Meta, Selector, kinds};

pub(super) fn gained_rights(id: &ObjectId, before: &Value, after: &Value) -> Vec<String> {
    match id.group_kind() {
        (kinds::RBAC, "Role" | "ClusterRole") => {
            let selectors = |role: &'_ Value| role["aggregationRule"]["clusterRoleSelectors"].items().to_vec();
            let added = selectors(after).into_iter().filter(|one| !selectors(before).contains(one));
            let aggregated =
                added.map(|one| format!("the rules of all ClusterRoles that match `{}`", Selector::parse(&one)));
            of_role(before, after).into_iter().chain(aggregated).collect()
        }
        (kinds::RBAC, _) => Vec::from_iter(&of_binding(after) - &of_binding(before)),
        _ => {
            let [old, new] =
                [before, after].map(|object| kinds::pod_template(id, object).map(of_pods).unwrap_or_default());
            let is_switched = |(old, new): &(&Value, &Value)| !old.is_null() && account(old) != account(new);
            let accounts = kinds::pod_template(id, before).zip(kinds::pod_template(id, after)).filter(is_switched);
            let account = accounts.map(|(_, new)| format!("runs as ServiceAccount/{}", account(new)));
            (&new - &old).into_iter().chain(account).collect()
        }
    }
}

fn texts(list: &Value) -> impl Iterator<Item = &str> {
    list.items().iter().map(Meta::text)
}

/// A line for each set of verbs.
fn of_role(before: &Value, after: &Value) -> Vec<String> {
    let mut verbs: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
    for rule in after["rules"].items() {
        let resources =
            texts(&rule["apiGroups"]).flat_map(|group| texts(&rule["resources"]).map(move |one| (group, one)));
        for (group, resource) in resources.chain(texts(&rule["nonResourceURLs"]).map(|url| ("", url))) {
            let was_granted =
                |verb: &str| before["rules"].items().iter().any(|old| grants(old, rule, group, resource, verb));
            let mut name = if group.is_empty() { resource.into() } else { in_group(resource, group) };
            if !rule["resourceNames"].items().is_empty() {
                name += &format!(" ({})", Vec::from_iter(texts(&rule["resourceNames"])).join(", "));
            }
            verbs.entry(name).or_default().extend(texts(&rule["verbs"]).filter(|verb| !was_granted(verb)));
        }
    }
    let mut resources: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (resource, verbs) in verbs.into_iter().filter(|(_, verbs)| !verbs.is_empty()) {
        resources.entry(Vec::from_iter(verbs)).or_default().push(resource);
    }
    resources
        .into_iter()
        .map(|(verbs, resources)| format!("{} on {}", verbs.join(", "), resources.join(", ")))
        .collect()
}

/// As kubectl spells it, such as `deployments.apps/scale`.
fn in_group(resource: &str, group: &str) -> String {
    let (plural, subresource) = resource.split_at(resource.find('/').unwrap_or(resource.len()));
    format!("{plural}.{group}{subresource}")
}

/// Whether `old` grants the verb on all the names that `new` is for.
fn grants(old: &Value, new: &Value, group: &str, resource: &str, verb: &str) -> bool {
    let lists = |key: &str, word: &str| texts(&old[key]).any(|one| one == word || one == "*");
    let (old_names, new_names) = (old["resourceNames"].items(), new["resourceNames"].items());
    let has_names =
        old_names.is_empty() || (!new_names.is_empty() && new_names.iter().all(|name| old_names.contains(name)));
    let has_resource = match new["nonResourceURLs"].items() {
        [] => lists("apiGroups", group) && lists("resources", resource),
        _ => lists("nonResourceURLs", resource),
    };
    has_resource && has_names && lists("verbs", verb)
}

fn of_binding(binding: &Value) -> BTreeSet<String> {
    let name = |one: &Value| format!("{}/{}", one["kind"].text(), one["name"].text());
    let line = |subject: &Value| {
        let namespace = subject["namespace"].as_str().filter(|one| *one != binding.meta("namespace"));
        let place = namespace.map(|namespace| format!(" in {namespace}")).unwrap_or_default();
        format!("{}{place} gets {}", name(subject), name(&binding["roleRef"]))
    };
    binding["subjects"].items().iter().map(line).collect()
}

fn account(template: &Value) -> &str {
    template["spec"]["serviceAccountName"].as_str().unwrap_or("default")
}

fn of_pods(template: &Value) -> BTreeSet<String> {
    let spec = &template["spec"];
    let shared = ["hostNetwork", "hostPID", "hostIPC"].into_iter().filter(|key| spec[key] == true).map(String::from);
    let paths = spec["volumes"].items().iter().filter_map(|volume| volume["hostPath"]["path"].as_str());
    let mut rights = BTreeSet::from_iter(shared.chain(paths.map(|path| format!("hostPath {path}"))));
    for context in kinds::containers(template).map(|container| &container["securityContext"]) {
        rights.extend((context["privileged"] == true).then(|| "privileged".into()));
        rights.extend(texts(&context["capabilities"]["add"]).map(|name| format!("capability {name}")));
    }
    rights
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_role_gains_only_what_no_earlier_rule_has_granted() {
        let role = |resources: Value, verbs: Value, names: Value| json!({"rules": [{"apiGroups": [""], "resources": resources, "verbs": verbs, "resourceNames": names}]});
        let one_secret = role(json!(["secrets"]), json!(["get"]), json!(["db"]));
        let wider = role(json!(["pods", "secrets"]), json!(["get", "list"]), json!([]));
        assert_eq!(of_role(&one_secret, &wider), ["get, list on pods, secrets"]);
        assert_eq!(of_role(&Value::Null, &one_secret), ["get on secrets (db)"]);
        assert!(of_role(&wider, &one_secret).is_empty());
        assert!(of_role(&role(json!(["*"]), json!(["*"]), json!([])), &wider).is_empty());
    }
}
