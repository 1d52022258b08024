//! Gives each LoadBalancer Service an address on loopback. Nothing listens there.

use std::net::Ipv4Addr;

use serde_json::{Value, json};

use crate::api::{self, Api, Reply, items, text};
use crate::mirror::{Controller, Mirror};

pub(super) struct LoadBalancer {
    pub api: Api,
    pub services: Mirror,
}

impl Controller for LoadBalancer {
    fn sources(&self) -> Vec<Mirror> {
        vec![self.services.clone()]
    }

    async fn reconcile(&self) -> Vec<Reply<()>> {
        let services = self.services.all();
        futures::future::join_all(services.iter().map(|service| self.assign(service))).await
    }
}

impl LoadBalancer {
    async fn assign(&self, service: &Value) -> Reply<()> {
        // Before Kubernetes 1.31, a watch cannot select Services by their type.
        let is_ours = service["spec"]["type"] == "LoadBalancer"
            && service["spec"]["loadBalancerClass"].is_null()
            && service["metadata"]["annotations"]["sandbox.towline/load-balancer"] != "never";
        if !is_ours || !items(&service["status"]["loadBalancer"]["ingress"]).is_empty() {
            return Ok(());
        }
        // The cluster address is unique already, so one derived from it needs no bookkeeping.
        let Ok([.., high, low]) = text(&service["spec"]["clusterIP"]).parse().map(|ip: Ipv4Addr| ip.octets()) else {
            return Ok(());
        };
        let patch = json!({
            "metadata": {"resourceVersion": service["metadata"]["resourceVersion"]},
            "status": {"loadBalancer": {"ingress": [{"ip": Ipv4Addr::new(127, 97, high, low)}]}},
        });
        self.api.merge(&format!("{}/status", api::path_of("/api/v1", "services", service)), &patch).await
    }
}
