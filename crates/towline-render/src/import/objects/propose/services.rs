//! Services.

use serde_json::Value;

use super::{Indexed, Input, Proposal, copied, is_at_home, ports, with_metadata};
use crate::import::Tree;
use crate::import::json::{items, name, pod};

/// All keys but the ports, the labels and what it selects.
pub(super) fn settings(service: &Value) -> Tree {
    let pairs = [
        ("type", "/type"),
        ("trafficPolicy", "/externalTrafficPolicy"),
        ("sourceRanges", "/loadBalancerSourceRanges"),
        ("externalIps", "/externalIPs"),
    ];
    copied(&service["spec"], &pairs).with("headless", (service["spec"]["clusterIP"] == "None").then_some(true))
}

pub(super) fn pod_ports(workload: &Value) -> Vec<Value> {
    items(&pod(workload)["spec"]["containers"])
        .iter()
        .flat_map(|container| items(&container["ports"]))
        .cloned()
        .collect()
}

/// A Service that is no workload's own: by its workload's name if it selects just that, and by its selector.
pub(super) fn further(this @ (_, service): Indexed, input: &Input) -> Vec<Proposal> {
    let selector = &service["spec"]["selector"];
    let propose = |mut keys: Tree, own: &[Value]| {
        settings(service).entries().for_each(|(key, value)| keys.set(key, value.clone()));
        Proposal::new(&["services"], this, with_metadata(keys.with("ports", ports::of_service(service, own)), service))
    };
    let is_selected = |(_, other): &Indexed| {
        selector.is_object()
            && pod(other).is_object()
            && is_at_home(other)
            && other["spec"]["selector"]["matchLabels"] == *selector
    };
    let by_name = input.objects.iter().enumerate().find(is_selected).map(|(index, workload)| Proposal {
        reads: vec![index],
        ..propose(Tree::default().with("workload", name(workload)), &pod_ports(workload))
    });
    let plain = copied(&service["spec"], &[("selector", "/selector"), ("externalName", "/externalName")]);
    by_name.into_iter().chain([propose(plain, &[])]).collect()
}
