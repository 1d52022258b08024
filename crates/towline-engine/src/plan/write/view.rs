//! The parts of a live object that count: for a diff, and for knowing that nobody has changed it.

use serde_json::Value;

use crate::object::{Digest, FieldPath, Key, Meta, kinds, without_bookkeeping};
use crate::plan::read::Desired;

pub(super) fn stored_digest(key: &Key, object: &Value) -> Digest {
    key.digest([&without_bookkeeping(object)])
}

fn annotation(name: &str) -> FieldPath {
    FieldPath::of(&["metadata", "annotations", name])
}

/// Where controllers write after us. A field that the app declares is never among them.
pub(super) fn written_by_controllers(desired: &Desired, live: &Value) -> Vec<FieldPath> {
    let volume_binding = |prefixes: &[&str], spec_field: &str| {
        let names = live["metadata"]["annotations"].entries().map(|(name, _)| name.as_str());
        let names = names.filter(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)));
        names.map(annotation).chain([FieldPath::of(&["spec", spec_field])]).collect()
    };
    let mut paths = match desired.id.group_kind() {
        kinds::DEPLOYMENT => vec![annotation("deployment.kubernetes.io/revision")],
        kinds::DAEMON_SET => vec![annotation("deprecated.daemonset.template.generation")],
        kinds::CLAIM => {
            volume_binding(&["pv.kubernetes.io/", "volume.kubernetes.io/", "volume.beta.kubernetes.io/"], "volumeName")
        }
        kinds::VOLUME => volume_binding(&["pv.kubernetes.io/"], "claimRef"),
        kinds::SERVICE_ACCOUNT => vec![FieldPath::of(&["secrets"])],
        (kinds::RBAC, "ClusterRole") if live["aggregationRule"].is_object() => vec![FieldPath::of(&["rules"])],
        _ => Vec::new(),
    };
    paths.push(FieldPath::of(&["metadata", "finalizers"]));
    paths.retain(|path| path.get(&desired.payload).is_none());
    paths
}

/// Leaves out bookkeeping, what controllers write, and `more`.
fn stripped(desired: &Desired, object: &Value, more: &[FieldPath]) -> Value {
    let mut view = without_bookkeeping(object);
    for path in written_by_controllers(desired, object).iter().chain(more) {
        path.remove_with_empty_parents(&mut view);
    }
    view
}

/// An object as a diff shows it.
pub(crate) fn visible(desired: &Desired, object: &Value) -> Value {
    // These annotations are copies of the whole object, secrets and all.
    let hidden =
        [FieldPath::of(&["metadata", "uid"]), annotation(kinds::LAST_APPLIED), annotation("kapp.k14s.io/original")];
    stripped(desired, object, &hidden)
}

/// While this stays the same, nothing that the app declares has been changed, added to or replaced.
pub(crate) fn content_digest(key: &Key, desired: &Desired, live: &Value) -> Digest {
    key.digest([&stripped(desired, live, &desired.ceded)])
}
