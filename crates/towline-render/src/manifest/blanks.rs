//! A blank in a manifest means what it means to kubectl, except where that would lift a restriction or erase a secret.

use crate::problems::Problems;
use crate::yaml::Node;

/// Without one of these, an object of any kind covers more than it did. Custom kinds borrow the names.
const RESTRICTIONS: &[&str] = &[
    "loadBalancerSourceRanges",
    "matchExpressions",
    "matchLabels",
    "namespaceSelector",
    "objectSelector",
    "podSelector",
    "resourceNames",
];

/// The same, for names that mean something else in other kinds.
fn restrictions_of(kind: &str) -> &'static [&'static str] {
    match kind {
        "NetworkPolicy" => &["spec", "from", "to", "ports", "port", "except", "egress", "policyTypes"],
        "HTTPRoute" | "GRPCRoute" | "TLSRoute" => &["hostnames", "matches"],
        "Ingress" => &["host", "tls"],
        _ => &[],
    }
}

pub(super) fn refuse(object: &Node, kind: &str, problems: &mut Problems) {
    // Its schema has such names as properties.
    if kind == "CustomResourceDefinition" {
        return;
    }
    // With its direction listed, a policy without rules closes it.
    let closes_egress = || {
        let types = object.get("spec").and_then(|spec| spec.get("policyTypes"));
        types.is_some_and(|types| types.items().iter().any(|name| name.as_str() == Some("Egress")))
    };
    for (keys, blank) in object.blanks() {
        let (key, instead) = match keys[..] {
            ["data" | "stringData", key] if kind == "Secret" => (key, "write `\"\"` for empty text"),
            ["spec", "egress"] if kind == "NetworkPolicy" && closes_egress() => continue,
            ["spec", "ingress" | "egress", ""] if kind == "NetworkPolicy" => ("", "write `{}` to allow everything"),
            ["status", ..] => continue,
            [.., key] if RESTRICTIONS.contains(&key) || restrictions_of(kind).contains(&key) => {
                (key, "write `null` or `{}` if it is meant to set no limit")
            }
            _ => continue,
        };
        problems.error(blank.blank_error(key, instead));
    }
}
