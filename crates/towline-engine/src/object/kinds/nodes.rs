//! What pods ask of their nodes.

use serde_json::Value;

use super::{Selector, lasting_containers, protocol};
use crate::object::meta::Meta;

/// A port that a pod binds on its node.
#[derive(Clone, Copy)]
pub(crate) struct HostPort<'a> {
    pub port: u64,
    pub protocol: &'a str,
    /// `None` for all of the node's addresses.
    pub address: Option<&'a str>,
}

impl HostPort<'_> {
    pub fn collides_with(self, other: Self) -> bool {
        (self.port, self.protocol) == (other.port, other.protocol)
            && self.address.zip(other.address).is_none_or(|(one, other)| one == other)
    }
}

pub(crate) fn host_ports(template: &Value) -> impl Iterator<Item = HostPort<'_>> {
    let key = if template["spec"]["hostNetwork"] == true { "containerPort" } else { "hostPort" };
    let ports = lasting_containers(template).flat_map(|container| container["ports"].items());
    ports.filter(move |port| port[key].count() != 0).map(move |port| HostPort {
        port: port[key].count(),
        protocol: protocol(port),
        address: port["hostIP"].as_str().filter(|address| !["", "0.0.0.0"].contains(address)),
    })
}

/// By the node's name, its labels and those of its taints that `counts`.
pub(crate) fn may_run_on(template: &Value, node: &Value, counts: impl Fn(&Value) -> bool) -> bool {
    let (spec, labels) = (&template["spec"], &node["metadata"]["labels"]);
    let affinity = &spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    let terms = affinity["nodeSelectorTerms"].items();
    let compares_numbers = |one: &Value| matches!(one["operator"].text(), "Gt" | "Lt");
    let may_match = |term: &Value| {
        term["matchExpressions"].items().iter().any(compares_numbers) || Selector::parse(term).matches(labels)
    };
    let is_tolerated = |taint: &Value| {
        let fits = |toleration: &Value, key: &str| toleration[key].text().is_empty() || toleration[key] == taint[key];
        let tolerates = |toleration: &Value| {
            let has_value = toleration["operator"] == "Exists" || toleration["value"].text() == taint["value"].text();
            fits(toleration, "key") && fits(toleration, "effect") && has_value
        };
        // A pod that names its node bypasses the scheduler.
        let is_binding =
            taint["effect"] == "NoExecute" || (taint["effect"] == "NoSchedule" && spec["nodeName"].is_null());
        !is_binding || spec["tolerations"].items().iter().any(tolerates)
    };
    ["", node.name()].contains(&spec["nodeName"].text())
        && Selector::of_labels(&spec["nodeSelector"]).matches(labels)
        && (terms.is_empty() || terms.iter().any(may_match))
        && node["spec"]["taints"].items().iter().filter(|taint| counts(taint)).all(is_tolerated)
}
