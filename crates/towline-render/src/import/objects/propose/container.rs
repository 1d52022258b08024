//! The keys that every container has.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{copied, mounts, probes};
use crate::import::Tree;
use crate::import::json::{entries, items, text};

/// All but its ports and its security, which depend on what is around it.
pub(super) fn container(container: &Value, pod: &Value, storage: &Tree, is_main: bool) -> Tree {
    let plain = [
        ("image", "/image"),
        ("pullPolicy", "/imagePullPolicy"),
        ("command", "/command"),
        ("args", "/args"),
        ("workingDir", "/workingDir"),
    ];
    copied(container, &plain)
        .with("env", items(&container["env"]).iter().map(variable).collect::<Tree>())
        .with("envFrom", Tree::list(items(&container["envFrom"]).iter().map(whole_source)))
        .with("probe", probes::probe(container, is_main))
        .with("resources", resources(&container["resources"]))
        .with("mounts", mounts::mounts(container, pod, storage))
}

fn variable(variable: &Value) -> (&str, Tree) {
    let (name, from) = (text(&variable["name"]), &variable["valueFrom"]);
    if from.is_null() {
        return (name, text(&variable["value"]).into());
    }
    let sources = [
        ("secret", "/secretKeyRef/name"),
        ("config", "/configMapKeyRef/name"),
        ("field", "/fieldRef/fieldPath"),
        ("resource", "/resourceFieldRef/resource"),
        ("divisor", "/resourceFieldRef/divisor"),
    ];
    let keyed = from.get("secretKeyRef").unwrap_or(&from["configMapKeyRef"]);
    (
        name,
        copied(from, &sources)
            .with("key", Some(&keyed["key"]).filter(|key| *key != name))
            .with("optional", &keyed["optional"]),
    )
}

fn whole_source(source: &Value) -> Tree {
    let pairs = [
        ("secret", "/secretRef/name"),
        ("config", "/configMapRef/name"),
        ("prefix", "/prefix"),
        ("optional", "/secretRef/optional"),
        ("optional", "/configMapRef/optional"),
    ];
    copied(source, &pairs)
}

fn resources(resources: &Value) -> Tree {
    let mut keys = Tree::default();
    let (requests, limits) = (&resources["requests"], &resources["limits"]);
    for name in entries(requests).chain(entries(limits)).map(|(name, _)| name.as_str()).collect::<BTreeSet<_>>() {
        let (request, limit) = (&requests[name], &limits[name]);
        let amount = if request == limit { request.into() } else { Tree::list([request, limit]) };
        match name {
            "cpu" | "memory" => keys.set(name, amount),
            "ephemeral-storage" => keys.set("ephemeralStorage", amount),
            _ => keys.at("extended").set(name, amount),
        }
    }
    keys
}

/// `identity` is the context that says who runs: the pod's for a workload, and a further container's own.
pub(super) fn security(identity: &Value, context: &Value) -> Tree {
    let who = [("user", "/runAsUser"), ("group", "/runAsGroup"), ("fsGroup", "/fsGroup"), ("nonRoot", "/runAsNonRoot")];
    let mut keys = copied(identity, &who)
        .with("readOnlyRoot", &context["readOnlyRootFilesystem"])
        .with("privileged", &context["privileged"])
        .with("escalation", &context["allowPrivilegeEscalation"])
        .with("add", &context["capabilities"]["add"])
        .with("drop", &context["capabilities"]["drop"]);
    let is_restricted = identity["runAsNonRoot"] == true
        && identity["seccompProfile"] == json!({"type": "RuntimeDefault"})
        && context["allowPrivilegeEscalation"] == false
        && context["capabilities"]["drop"] == json!(["ALL"])
        && items(&context["capabilities"]["add"]).iter().all(|added| added == "NET_BIND_SERVICE");
    if is_restricted {
        ["nonRoot", "escalation", "drop"].iter().for_each(|key| _ = keys.remove(key));
        keys.set("restricted", true);
    }
    keys
}
