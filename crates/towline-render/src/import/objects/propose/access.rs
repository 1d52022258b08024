//! Accounts, roles and bindings.

use serde_json::{Value, json};

use super::{Indexed, Input, Proposal, copied, names, with_metadata};
use crate::import::Tree;
use crate::import::json::{entries, items, name, text};
use crate::import::objects::fit::Remainder;

fn start(object: &Value) -> Tree {
    with_metadata(copied(object, &[("namespace", "/metadata/namespace")]), object)
}

pub(super) fn account(this @ (_, object): Indexed) -> Proposal {
    let keys = start(object)
        .with("token", &object["automountServiceAccountToken"])
        .with("pullSecrets", names(&object["imagePullSecrets"]))
        .with("secrets", names(&object["secrets"]));
    Proposal::new(&["access", "serviceAccounts"], this, keys)
}

/// With the binding of its name, if that has nothing but subjects, and without.
pub(super) fn roles(this @ (_, role): Indexed, input: &Input) -> Vec<Proposal> {
    let rule = |rule: &Value| {
        let groups = Some(&rule["apiGroups"]).filter(|groups| **groups != json!([""]));
        let rest = [
            ("resources", "resources"),
            ("resourceNames", "resourceNames"),
            ("urls", "nonResourceURLs"),
            ("verbs", "verbs"),
        ];
        rest.iter().fold(Tree::default().with("apiGroups", groups), |keys, (key, field)| keys.with(key, &rule[field]))
    };
    let section: &[_] = if role["kind"] == "Role" { &["access", "roles"] } else { &["access", "clusterRoles"] };
    let alone =
        Proposal::new(section, this, start(role).with("rules", Tree::list(items(&role["rules"]).iter().map(rule))));
    let is_its = |(index, other): &Indexed| {
        other["kind"] == format!("{}Binding", text(&role["kind"]))
            && !input.taken.contains(index)
            && (&other["roleRef"]["kind"], text(&other["roleRef"]["name"]), name(other))
                == (&role["kind"], name(role), name(role))
            && other["metadata"]["namespace"] == role["metadata"]["namespace"]
            && entries(&other["metadata"]).all(|(key, _)| key == "name" || key == "namespace")
    };
    let bound = input.objects.iter().enumerate().find(is_its).map(|(index, binding)| {
        let mut bound = alone.clone();
        bound.keys.add("bindTo", subjects(binding, input));
        bound.objects.push((index, Remainder::Nothing));
        bound
    });
    bound.into_iter().chain([alone]).collect()
}

pub(super) fn binding(this @ (_, object): Indexed, input: &Input) -> Proposal {
    let (role, is_local) = (&object["roleRef"], object["kind"] == "RoleBinding");
    let is_implied = role["name"] == name(object) && (role["kind"] == "Role" || !is_local);
    let key = if role["kind"] == "Role" { "role" } else { "clusterRole" };
    let keys =
        start(object).with(key, (!is_implied).then_some(&role["name"])).with("subjects", subjects(object, input));
    Proposal::new(if is_local { &["access", "bindings"] } else { &["access", "clusterBindings"] }, this, keys)
}

fn subjects(binding: &Value, input: &Input) -> Tree {
    let usual = binding["metadata"]["namespace"].as_str().or(input.home);
    Tree::list(items(&binding["subjects"]).iter().map(|subject| {
        let key = match text(&subject["kind"]) {
            "User" => "user",
            "Group" => "group",
            _ => "serviceAccount",
        };
        let namespace = subject["namespace"].as_str().filter(|namespace| Some(*namespace) != usual);
        Tree::default().with(key, &subject["name"]).with("namespace", namespace)
    }))
}
