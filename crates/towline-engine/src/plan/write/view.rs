//! The parts of a live object that count: for a diff, and for knowing that nobody has changed it.

use serde_json::Value;

use crate::object::{Digest, FieldPath, Key, Meta, kinds, parts_without_bookkeeping, without_bookkeeping};
use crate::plan::read::Desired;

pub(super) fn stored_digest(key: &Key, object: &Value) -> Digest {
    digest_without(key, object, &[])
}

/// That of the object without bookkeeping and these fields. A part that loses nothing, such as a CRD's schema, is not copied.
fn digest_without(key: &Key, object: &Value, paths: &[FieldPath]) -> Digest {
    let is_copied = |name: &str| name == "metadata" || paths.iter().any(|path| path.names().next() == Some(name));
    let mut copied = parts_without_bookkeeping(object, is_copied);
    paths.iter().for_each(|path| path.remove_with_empty_parents(&mut copied));
    let others = object.entries().filter(|(name, _)| *name != "status" && !is_copied(name));
    key.digest_of_map(copied.entries().chain(others))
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

/// An object as a diff shows it.
pub(crate) fn visible(desired: &Desired, object: &Value) -> Value {
    // These annotations are copies of the whole object, secrets and all.
    let hidden =
        [FieldPath::of(&["metadata", "uid"]), annotation(kinds::LAST_APPLIED), annotation("kapp.k14s.io/original")];
    let mut view = without_bookkeeping(object);
    for path in written_by_controllers(desired, object).iter().chain(&hidden) {
        path.remove_with_empty_parents(&mut view);
    }
    view
}

/// While this stays the same, nothing that the app declares has been changed, added to or replaced.
pub(crate) fn content_digest(key: &Key, desired: &Desired, live: &Value) -> Digest {
    digest_without(key, live, &[&written_by_controllers(desired, live)[..], &desired.ceded].concat())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_digest_is_that_of_the_whole_copy_which_records_hold() {
        let metadata = json!({"name": "a", "generation": 2, "annotations": {"b": "c"}});
        let object =
            json!({"kind": "A", "metadata": metadata, "spec": {"replicas": 1}, "status": {"d": 1}, "data": {}});
        let all = [FieldPath::replicas(), annotation("b"), FieldPath::of(&["status", "d"]), FieldPath::of(&["none"])];
        for (key, paths) in (0..=all.len()).map(|count| (Key::from("key"), &all[..count])) {
            let mut copy = without_bookkeeping(&object);
            paths.iter().for_each(|path| path.remove_with_empty_parents(&mut copy));
            assert_eq!(digest_without(&key, &object, paths), key.digest([&copy]));
        }
    }
}
