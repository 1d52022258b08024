//! The Node object that stands for the simulated node.

use serde_json::{Value, json};

use crate::api::stamp;

pub(super) const NODE: &str = "sandbox";

pub(super) fn node(version: &str, port: u16) -> Value {
    let room = json!({"cpu": "10000", "memory": "100Ti", "ephemeral-storage": "100Ti", "pods": "100000"});
    let arch = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
    let now = stamp(jiff::Timestamp::now());
    json!({
        "metadata": {
            "name": NODE,
            "labels": {
                "kubernetes.io/hostname": NODE,
                "kubernetes.io/os": "linux",
                "kubernetes.io/arch": arch,
                "topology.kubernetes.io/region": NODE,
                "topology.kubernetes.io/zone": "sandbox-a",
            },
        },
        "status": {
            "capacity": room,
            "allocatable": room,
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}, {"type": "Hostname", "address": NODE}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
            "nodeInfo": {
                "kubeletVersion": version,
                "operatingSystem": "linux",
                "architecture": arch,
                "osImage": "Simulated (runs no containers)",
                "containerRuntimeVersion": "simulated://0",
            },
            "conditions": [{
                "type": "Ready",
                "status": "True",
                "reason": "Simulated",
                "message": "this node is simulated and runs no containers",
                "lastHeartbeatTime": now,
                "lastTransitionTime": now,
            }],
        },
    })
}
