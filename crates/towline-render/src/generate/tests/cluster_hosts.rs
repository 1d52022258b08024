use serde_json::Value;

use crate::testing::*;
use crate::{Bundle, Error, Facts, ObjectRef};

const DNS: &str = "{ports: [{protocol: UDP, port: 53}, {protocol: TCP, port: 53}],
    to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}, podSelector: {matchLabels: {k8s-app: kube-dns}}}]}";

/// `db` is in the cluster's namespace `infra`, `gone` is not, and `web` is the app's own.
fn render(peer: &str, cluster: &str) -> Result<Bundle, Error> {
    let service = |name: &str| ObjectRef {
        api_version: "v1".into(),
        kind: "Service".into(),
        namespace: "infra".into(),
        name: name.into(),
    };
    let db = yaml(
        "{kind: Service, metadata: {name: db, namespace: infra}, spec: {selector: {app: db}, ports: [{port: 5432, targetPort: sql}, {port: 9187}]}}",
    );
    let facts = Facts { objects: [(service("db"), Some(db)), (service("gone"), None)].into(), ..Facts::default() };
    let text = format!(
        "workloads: {{web: {{image: w, ports: [{{port: 80, target: 8080}}]}}}}\nnetwork: {{to: [{peer}]}}\ncluster: {{{cluster}}}"
    );
    describe_with(&text, |_| {}, &facts)
}

#[track_caller]
fn egress(peer: &str, cluster: &str) -> Value {
    let bundle = render(peer, cluster).unwrap();
    assert_eq!(bundle.entries.len(), 3);
    field(&bundle, "NetworkPolicy/shop-namespace", "spec.egress")
}

#[test]
fn a_host_inside_the_cluster_means_the_pods_of_its_service() {
    let db = |ports: &str| {
        let pods = "{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: infra}}, podSelector: {matchLabels: {app: db}}}";
        yaml(&format!("[{{to: [{pods}], ports: [{ports}]}}, {DNS}]"))
    };
    for (peer, cluster) in [
        ("{host: db.infra.svc.cluster.local, ports: 5432}", ""),
        ("{host: db.infra.svc.cluster.local, ports: 5432, anyPublicAddress: true}", ""),
        ("{endpoint: 'db.infra.svc:5432'}", "networkPolicy: cilium"),
        ("{endpoint: 'db-0.db.infra.svc.corp:5432'}", "domain: corp"),
    ] {
        assert_eq!(egress(peer, cluster), db("{protocol: TCP, port: sql}"), "{peer}");
    }
    assert_eq!(egress("db.infra.svc.cluster.local", ""), db("{protocol: TCP, port: sql}, {protocol: TCP, port: 9187}"));
    for peer in ["{endpoint: 'web.home.svc.cluster.local:80'}", "{host: web}"] {
        let own =
            "{to: [{podSelector: {matchLabels: {app.kubernetes.io/name: web}}}], ports: [{protocol: TCP, port: 8080}]}";
        assert_eq!(egress(peer, ""), yaml(&format!("[{own}, {DNS}]")));
    }
    let api_server = egress("{host: kubernetes.default.svc}", "apiServer: ['192.0.2.1:6443']");
    assert_eq!(api_server[0]["to"], yaml("[{ipBlock: {cidr: 192.0.2.1/32}}]"));
}

#[test]
fn a_host_inside_the_cluster_never_opens_public_addresses() {
    for (host, error) in [
        ("gone.infra.svc.cluster.local", "a Service, which does not exist"),
        ("other.infra.svc", "cannot be known without a cluster"),
        ("db.infra.svc", "out of 5432, 9187"),
        ("'*.infra.svc.cluster.local'", "names no single Service"),
        ("10-0-0-1.infra.pod.cluster.local", "names no single Service"),
    ] {
        assert_mentions(
            render(&format!("{{host: {host}, ports: 443, anyPublicAddress: true}}"), "").unwrap_err(),
            &[error],
        );
    }
}
