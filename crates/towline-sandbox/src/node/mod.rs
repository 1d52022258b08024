//! The simulated node: a kubelet, a volume provisioner and a load balancer that only report.

mod container;
mod events;
mod kubelet;
mod load_balancer;
mod logs;
mod pod;
mod references;
mod registration;
mod script;
mod status;
mod volumes;

use std::time::Duration;

use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::api::Api;
use crate::credentials::Credentials;
use crate::error::{Context, Result};
use crate::mirror::{self, Detail, Mirror};

pub(crate) async fn start(
    api: &Api,
    credentials: &Credentials,
    version: &str,
    linger: Duration,
    tasks: &mut JoinSet<()>,
) -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await.cannot("open the node's port")?;
    let port = listener.local_addr().cannot("open the node's port")?.port();
    api.ensure("/api/v1/nodes", &registration::node(version, port)).await.cannot("register the node")?;

    let kubelet = kubelet::Kubelet::new(api.clone(), linger);
    tasks.spawn(logs::serve(listener, credentials.server_tls()?, kubelet.clone()));
    tasks.spawn(kubelet.run());

    let provisioner = volumes::Provisioner::start(api, tasks).await.cannot("create the storage classes")?;
    tasks.spawn(mirror::run(provisioner));
    let services = Mirror::start(api, "/api/v1/services", Detail::Whole, tasks);
    tasks.spawn(mirror::run(load_balancer::LoadBalancer { api: api.clone(), services }));
    Ok(())
}
