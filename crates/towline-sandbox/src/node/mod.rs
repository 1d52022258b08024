//! The simulated node: a kubelet, a volume provisioner and a load balancer that only report.

mod container;
mod events;
mod kubelet;
mod load_balancer;
mod logs;
mod pod;
mod references;
mod script;
mod status;
mod volumes;

use std::time::Duration;

use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::api::{Api, stamp};
use crate::credentials::Credentials;
use crate::error::{Context, Result};
use crate::mirror::{self, Detail, Mirror};

const NODE: &str = "sandbox";

pub(crate) async fn start(
    api: &Api,
    credentials: &Credentials,
    version: &str,
    linger: Duration,
    tasks: &mut JoinSet<()>,
) -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await.cannot("open the node's port")?;
    let port = listener.local_addr().cannot("open the node's port")?.port();
    api.ensure("/api/v1/nodes", &node(version, port)).await.cannot("register the node")?;

    let kubelet = kubelet::Kubelet::new(api.clone(), linger);
    tasks.spawn(logs::serve(listener, credentials.server_tls()?, kubelet.clone()));
    tasks.spawn(kubelet.run());

    let provisioner = volumes::Provisioner::start(api, tasks).await.cannot("create the storage classes")?;
    tasks.spawn(mirror::run(provisioner));
    let services = Mirror::start(api, "/api/v1/services", Detail::Whole, tasks);
    tasks.spawn(mirror::run(load_balancer::LoadBalancer { api: api.clone(), services }));
    Ok(())
}

fn node(version: &str, port: u16) -> Value {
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
