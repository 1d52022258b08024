//! Traefik and Prometheus, each looking at one test's namespace.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Once;
use std::sync::atomic::{AtomicU16, Ordering};

use serde_json::json;

use crate::harness::{Running, Scene};

pub struct Program {
    pub address: SocketAddr,
    pub process: Running,
}

/// Anywhere else, requests to the pods' addresses would leave the machine.
pub fn require_own_network() {
    let routes = std::fs::read_to_string("/proc/net/route").unwrap_or_default();
    let has_way_out = routes.lines().skip(1).any(|route| !route.starts_with("lo\t"));
    assert!(
        !has_way_out && TcpListener::bind("198.18.0.1:0").is_ok(),
        "this test needs a network namespace with 198.18.0.0/15 on loopback; run `.ci/run gateway`"
    );
}

/// Serves the Gateway `edge`.
pub fn traefik(scene: &Scene) -> Program {
    static DEFINED: Once = Once::new();
    DEFINED.call_once(|| define_gateway_api(scene));

    let address = next_address();
    // A class for each test, so that no two of them write the same status.
    scene.create(&format!(
        "
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {{name: $NS, labels: {{test: $NS}}}}
spec: {{controllerName: traefik.io/gateway-controller}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {{name: edge}}
spec: {{gatewayClassName: $NS, listeners: [{{name: http, protocol: HTTP, port: {}}}]}}",
        address.port()
    ));
    let flags = [
        "--global.checkNewVersion=false",
        "--global.sendAnonymousUsage=false",
        "--log.noColor",
        &format!("--entryPoints.http.address={address}"),
        "--providers.kubernetesGateway.namespaces=$NS",
        "--providers.kubernetesGateway.labelSelector=test=$NS",
        "--providers.kubernetesGateway.statusAddress.ip=127.0.0.1",
        // Traefik reports a route as accepted up to this long before it acts on it, so `settle` must be longer.
        "--providers.providersThrottleDuration=1s",
    ];
    Program { address, process: scene.start(&mut scene.program("traefik", &flags)) }
}

fn define_gateway_api(scene: &Scene) {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/data/crds");
    for plural in ["gatewayclasses", "gateways", "httproutes", "referencegrants"] {
        scene.kubectl(&["create", "-f", &format!("{folder}/gateway-{plural}.yaml")]).succeeds();
    }
    // Traefik does not start until it can list these too. There are never any, so they need no schema.
    for (kind, plural) in
        [("GRPCRoute", "grpcroutes"), ("TLSRoute", "tlsroutes"), ("BackendTLSPolicy", "backendtlspolicies")]
    {
        scene.create(&format!(
            "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {plural}.gateway.networking.k8s.io
  annotations: {{api-approved.kubernetes.io: 'unapproved, a stand-in'}}
spec:
  group: gateway.networking.k8s.io
  scope: Namespaced
  names: {{kind: {kind}, plural: {plural}}}
  versions: [{{name: v1, served: true, storage: true, schema: {{openAPIV3Schema: {{type: object}}}}}}]"
        ));
    }
    scene.wait_until("the Gateway API is served", || {
        let kinds = scene.request("GET", "/apis/gateway.networking.k8s.io/v1").unwrap_or_default();
        let resources = kinds["resources"].as_array().into_iter().flatten();
        resources.filter(|resource| !resource["name"].as_str().unwrap().contains('/')).count() == 7
    });
}

/// Finds the pods through the API server and scrapes each, as it would in a cluster.
pub fn prometheus(scene: &Scene) -> Program {
    let discovery = json!({"role": "pod", "kubeconfig_file": scene.kubeconfig(), "namespaces": {"names": ["$NS"]}});
    let config = json!({
        "global": {"scrape_interval": "1s"},
        "scrape_configs": [{
            "job_name": "pods",
            "kubernetes_sd_configs": [discovery],
            "relabel_configs": [{"source_labels": ["__meta_kubernetes_pod_name"], "target_label": "pod"}],
        }],
    });
    scene.write("prometheus/config.yaml", &config.to_string());
    let address = next_address();
    let mut command =
        scene.program("prometheus", &["--config.file=config.yaml", &format!("--web.listen-address={address}")]);
    let mut process = scene.start(command.current_dir(scene.dir().join("prometheus")));
    process.wait_for_output("ready to receive");
    Program { address, process }
}

/// The network is ours alone, and these ports are below those that the system hands out.
fn next_address() -> SocketAddr {
    static PORT: AtomicU16 = AtomicU16::new(9000);
    (Ipv4Addr::LOCALHOST, PORT.fetch_add(1, Ordering::Relaxed)).into()
}
