//! Fields that the server fills in from ours when they are absent, and then never updates.

use serde_json::Value;
use towline_render::Role;

use super::adapt::Holders;
use crate::object::{FieldPath, Meta, Selector, kinds};
use crate::plan::read::Desired;

/// Those that no longer fit `result`. Without them, the server derives them anew.
pub(super) fn outdated(holders: &Holders<'_>, result: &Value) -> Vec<FieldPath> {
    let (desired, live) = (holders.planner.desired, holders.live);
    if desired.policy.role != Role::Own || !kinds::is_built_in(&desired.id.group) {
        return Vec::new();
    }
    let (mut derived, mut copy) = (Vec::new(), None);
    if let Some(keys) = kinds::template_keys(&desired.id) {
        let pod = FieldPath::of(keys).field("spec");
        copy = account_copy(desired, &pod, live, result);
        // A Pod takes a new image in place, and no new policy.
        if desired.id.group_kind() != kinds::POD {
            derived.extend(pull_policies(&pod, live, result));
        }
        derived.extend(default_volumes(desired, &pod));
    }
    let spec = &result["spec"];
    match desired.id.group_kind() {
        ("networking.k8s.io", "NetworkPolicy")
            if spec["policyTypes"].items().contains(&"Egress".into()) == spec["egress"].items().is_empty() =>
        {
            derived.push(FieldPath::of(&["spec", "policyTypes"]));
        }
        kinds::REPLICATION_CONTROLLER
            if !Selector::of_labels(&spec["selector"]).matches(&spec["template"]["metadata"]["labels"]) =>
        {
            derived.push(FieldPath::of(&["spec", "selector"]));
        }
        _ => {}
    }
    // Classic kubectl comes to own the defaults of what it applies.
    let is_chosen = |path: &FieldPath| {
        holders.of(path).any(|owner| !holders.is_ours(owner) && owner.manager() != "kubectl-client-side-apply")
    };
    derived.retain(|path| !is_chosen(path));
    derived.extend(copy);
    derived.retain(|path| path.get(result).is_some() && path.get(desired.creation()).is_none());
    derived
}

/// The account has two fields, of which the server keeps each a copy of the other. The newer one wins.
fn account_copy(desired: &Desired, pod: &FieldPath, live: &Value, result: &Value) -> Option<FieldPath> {
    let (name, alias) = (pod.field("serviceAccountName"), pod.field("serviceAccount"));
    let text = |path: &FieldPath, object: &Value| path.get(object).map(Meta::text).unwrap_or_default().to_owned();
    // A Pod that names no account is given the default one.
    let is_default = text(&name, live) == "default" && ["", "default"].contains(&&*text(&alias, result));
    if desired.id.group_kind() == kinds::POD && is_default {
        return None;
    }
    if text(&name, result).is_empty() {
        return (!text(&name, live).is_empty()).then_some(alias);
    }
    (text(&alias, result) != text(&name, result)).then_some(name)
}

/// Only with a new image, for which the pods restart anyway.
fn pull_policies(pod: &FieldPath, live: &Value, result: &Value) -> Vec<FieldPath> {
    let mut policies = Vec::new();
    for list in ["initContainers", "containers", "volumes"] {
        for item in pod.field(list).get(result).map_or(&[][..], Meta::items) {
            let item = pod.field(list).named(item["name"].text());
            let (image, policy) = match list {
                "volumes" => (item.field("image").field("reference"), item.field("image").field("pullPolicy")),
                _ => (item.field("image"), item.field("imagePullPolicy")),
            };
            let new = image.get(result).filter(|new| image.get(live) != Some(new));
            if new.is_some_and(|new| policy.get(result).is_some_and(|policy| policy != default_policy(new.text()))) {
                policies.push(policy);
            }
        }
    }
    policies
}

fn default_policy(image: &str) -> &'static str {
    let (name, digest) = image.split_once('@').map_or((image, None), |(name, digest)| (name, Some(digest)));
    match (name.rsplit('/').next().and_then(|last| last.split_once(':')), digest) {
        (Some((_, "latest")), _) | (None, None) => "Always",
        _ => "IfNotPresent",
    }
}

/// A volume without a source gets an empty folder, beside which the server refuses any other.
fn default_volumes(desired: &Desired, pod: &FieldPath) -> Vec<FieldPath> {
    let volumes = pod.field("volumes");
    let declared = volumes.get(&desired.payload).map_or(&[][..], Meta::items);
    let with_source = declared.iter().filter(|volume| volume.entries().count() > 1);
    with_source.map(|volume| volumes.named(volume["name"].text()).field("emptyDir")).collect()
}

/// A field that the server would take, though the object then cannot be what is declared, or strands its pods.
pub(super) fn needs_replacement(desired: &Desired, live: &Value, predicted: &mut Value) -> Option<String> {
    let declared = &desired.creation()["spec"];
    match desired.id.group_kind() {
        _ if desired.policy.role != Role::Own => None,
        // The server keeps `clusterIP: None` without a word when a payload stops declaring it.
        kinds::SERVICE
            if live["spec"]["clusterIP"] == "None"
                && declared["type"] != "ExternalName"
                && declared["clusterIP"].is_null()
                && declared["clusterIPs"].is_null() =>
        {
            predicted.pluck(&["spec", "clusterIP"]);
            Some("spec.clusterIP".into())
        }
        kinds::REPLICATION_CONTROLLER
            if declared["selector"].is_null() && live["spec"]["selector"] != predicted["spec"]["selector"] =>
        {
            Some("spec.selector".into())
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_latest_tag_or_none_is_always_pulled() {
        for image in ["web", "web:latest", "example.com:5000/web", "web:latest@sha256:00"] {
            assert_eq!(default_policy(image), "Always", "{image}");
        }
        for image in ["web:1", "example.com:5000/web:1", "web@sha256:00"] {
            assert_eq!(default_policy(image), "IfNotPresent", "{image}");
        }
    }
}
