//! The parts of a live object that count: for a diff, and for knowing that nobody has changed it.

use serde_json::{Map, Value};

use crate::object::{Digest, FieldPath, Key, Meta, kinds};
use crate::plan::read::Desired;

/// Metadata that changes without anybody having changed the object.
const BOOKKEEPING: [&str; 5] = ["resourceVersion", "generation", "managedFields", "creationTimestamp", "selfLink"];

fn without_bookkeeping(object: &Value) -> Value {
    let copy = |value: &Value, left_out: &[&str]| -> Map<_, _> {
        value
            .entries()
            .filter(|(key, _)| !left_out.contains(&key.as_str()))
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect()
    };
    let mut view = copy(object, &["status", "metadata"]);
    view.insert("metadata".into(), copy(&object["metadata"], &BOOKKEEPING).into());
    view.into()
}

pub(super) fn stored_digest(key: &Key, object: &Value) -> Digest {
    key.digest([&without_bookkeeping(object)])
}

/// Where controllers write after us. A field that the app declares is never among them.
pub(super) fn written_by_controllers(desired: &Desired, live: &Value) -> Vec<FieldPath> {
    let annotation = |name: &str| FieldPath::of(&["metadata", "annotations", name]);
    let annotations_under = |prefixes: &[&str]| -> Vec<_> {
        let names = live["metadata"]["annotations"].entries().map(|(name, _)| name);
        names
            .filter(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)))
            .map(|name| annotation(name))
            .collect()
    };
    let mut paths = match desired.id.group_kind() {
        kinds::DEPLOYMENT => vec![annotation("deployment.kubernetes.io/revision")],
        kinds::DAEMON_SET => vec![annotation("deprecated.daemonset.template.generation")],
        kinds::CLAIM => {
            let mut paths =
                annotations_under(&["pv.kubernetes.io/", "volume.kubernetes.io/", "volume.beta.kubernetes.io/"]);
            paths.push(FieldPath::of(&["spec", "volumeName"]));
            paths
        }
        kinds::VOLUME => {
            [annotations_under(&["pv.kubernetes.io/"]), vec![FieldPath::of(&["spec", "claimRef"])]].concat()
        }
        kinds::SERVICE_ACCOUNT => vec![FieldPath::of(&["secrets"])],
        (kinds::RBAC, "ClusterRole") if live["aggregationRule"].is_object() => vec![FieldPath::of(&["rules"])],
        _ => Vec::new(),
    };
    paths.push(FieldPath::of(&["metadata", "finalizers"]));
    paths.retain(|path| path.get(&desired.payload).is_none());
    paths
}

/// An object as a diff shows it.
pub(super) fn visible(desired: &Desired, object: &Value) -> Value {
    let mut view = without_bookkeeping(object);
    view.pluck(&["metadata", "uid"]);
    // Copies of the whole object, secrets and all.
    let copies =
        [kinds::LAST_APPLIED, "kapp.k14s.io/original"].map(|name| FieldPath::of(&["metadata", "annotations", name]));
    for path in written_by_controllers(desired, object).iter().chain(&copies) {
        path.remove_with_empty_parents(&mut view);
    }
    view
}

/// While this stays the same, nothing that the app declares has been changed, added to or replaced.
pub(crate) fn content_digest(key: &Key, desired: &Desired, live: &Value) -> Digest {
    let mut view = without_bookkeeping(live);
    for path in written_by_controllers(desired, live).iter().chain(&desired.ceded) {
        path.remove_with_empty_parents(&mut view);
    }
    key.digest([&view])
}
