//! Whether the nodes have room for a workload's pods beside others that bind the same host port.

use serde_json::Value;
use towline_render::ObjectId;

use super::things::{Thing, host_ports};
use crate::object::kinds;

pub(super) type Workload<'a> = (&'a ObjectId, &'a Value);

/// Whether both bind the port on the same address.
pub(super) fn share_address(port: &Thing, one: Workload<'_>, other: Workload<'_>) -> bool {
    let bindings = |workload| host_ports(template(workload)).filter(|(thing, _)| thing == port).map(|(_, bound)| bound);
    bindings(one).any(|one| bindings(other).any(|other| one.collides_with(other)))
}

/// Takes the holders' pods to be on the nodes where they are most in the way.
pub(super) fn is_short(nodes: &[Value], successor: Workload<'_>, holders: &[Workload<'_>]) -> bool {
    let open: Vec<_> = nodes.iter().filter(|node| may_run(template(successor), node)).collect();
    let pods = |workload: Workload<'_>| {
        let fitting = open.iter().filter(|node| may_run(template(workload), node)).count();
        let replicas = workload.1["spec"]["replicas"].as_u64().unwrap_or(1);
        match workload.0.group_kind() {
            kinds::DAEMON_SET => fitting,
            _ => fitting.min(usize::try_from(replicas).unwrap_or(usize::MAX)),
        }
    };
    holders.iter().copied().chain([successor]).map(pods).sum::<usize>() > open.len()
}

fn template<'a>((id, object): Workload<'a>) -> &'a Value {
    kinds::pod_template(id, object).unwrap_or(&Value::Null)
}

fn may_run(template: &Value, node: &Value) -> bool {
    kinds::may_run_on(template, node, |_| true)
}
