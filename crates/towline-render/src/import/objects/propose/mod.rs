//! Guesses the keys that an object could have come from. A wrong or missing guess costs a longer patch, and no more.

mod access;
mod container;
mod data;
mod mounts;
mod ports;
mod probes;
mod rollout;
mod routes;
mod scaling;
mod services;
mod workload;

use std::collections::BTreeSet;

use serde_json::Value;

use super::defaults::is_route;
use super::fit::Proposal;
use crate::import::Tree;
use crate::import::json::{entries as fields, items, name};
use crate::kinds;

/// An object with its index in the input.
type Indexed<'a> = (usize, &'a Value);

pub(super) struct Input<'a> {
    pub objects: &'a [Value],
    pub home: Option<&'a str>,
    /// The objects that no further entry may stand for.
    pub taken: BTreeSet<usize>,
}

impl<'a> Input<'a> {
    /// Those of a built-in kind in the home namespace.
    fn of_kind(&self, kind: &'a str) -> impl Iterator<Item = Indexed<'a>> + use<'a> {
        let all = self.objects.iter().enumerate();
        all.filter(move |(_, object)| kinds::built_in(object) == Some(kind) && is_at_home(object))
    }

    fn named(&self, kind: &'a str, wanted: &Value) -> Option<Indexed<'a>> {
        self.of_kind(kind).find(|(_, object)| wanted == name(object))
    }

    fn free(&self, kind: &'a str, suits: impl Fn(&Value) -> bool) -> Option<Indexed<'a>> {
        self.of_kind(kind).find(|(index, object)| !self.taken.contains(index) && suits(object))
    }
}

fn is_at_home(object: &Value) -> bool {
    object["metadata"]["namespace"].is_null()
}

/// The order to propose in: what an entry reads comes before it, and a workload before what it may take along.
pub(super) fn order(objects: &[Value]) -> Vec<usize> {
    let rank = |index: &usize| match kinds::built_in(&objects[*index]) {
        Some("ServiceAccount" | "PersistentVolumeClaim") => 0,
        Some(kind) if kinds::pod_template(kind).is_some() => 1,
        Some("Role" | "ClusterRole" | "Service") => 2,
        _ => 3,
    };
    let mut indices = Vec::from_iter(0..objects.len());
    indices.sort_by_key(rank);
    indices
}

/// Entries that could stand for this object, the best first.
pub(super) fn entries(index: usize, input: &Input) -> Vec<Proposal> {
    let object = &input.objects[index];
    let this = (index, object);
    match kinds::built_in(object).unwrap_or_default() {
        "ConfigMap" | "Secret" => vec![data::data(this)],
        "ServiceAccount" => vec![access::account(this)],
        "Role" | "ClusterRole" => access::roles(this, input),
        "RoleBinding" | "ClusterRoleBinding" => vec![access::binding(this, input)],
        "StorageClass" => vec![data::storage_class(this)],
        _ if !is_at_home(object) => Vec::new(),
        "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet" | "Pod" | "Job" | "CronJob" => {
            workload::workloads(this, input)
        }
        "Service" => services::further(this, input),
        "PersistentVolumeClaim" => vec![data::claim(this)],
        _ if is_route(object) => Vec::from_iter(routes::route(this, input)),
        _ => Vec::new(),
    }
}

/// Keys that take a field as it is, as pairs of key and JSON pointer.
fn copied(from: &Value, pairs: &[(&str, &str)]) -> Tree {
    pairs.iter().fold(Tree::default(), |keys, (key, pointer)| keys.with(key, from.pointer(pointer)))
}

fn with_metadata(keys: Tree, object: &Value) -> Tree {
    keys.with("labels", &object["metadata"]["labels"]).with("annotations", &object["metadata"]["annotations"])
}

/// For a key that takes one or more.
fn one_or_more(list: &Value) -> Tree {
    if let [one] = items(list) { one.into() } else { list.into() }
}

fn names(references: &Value) -> Tree {
    Tree::list(items(references).iter().map(|reference| &reference["name"]))
}

fn duration(seconds: impl Into<Option<u64>>) -> Option<String> {
    seconds.into().map(|seconds| match seconds {
        1.. if seconds % 3600 == 0 => format!("{}h", seconds / 3600),
        1.. if seconds % 60 == 0 => format!("{}m", seconds / 60),
        _ => format!("{seconds}s"),
    })
}

/// The labels that `known` does not have.
fn labels_beyond(labels: &Value, known: &Value) -> Tree {
    fields(labels).filter(|(key, value)| known[key] != **value).collect()
}
