//! The stand-ins for the Gateway API and cert-manager.

use serde_json::{Value, json};

use crate::harness::Scene;

/// Waits until the conditions at `pointer` give `reason` for `kind`, about the object's present generation.
#[track_caller]
fn reach(app: &Scene, target: &str, pointer: &str, kind: &str, reason: &str) {
    app.wait_until(&format!("{target} has {kind}: {reason}"), || {
        let object = app.get(target);
        let conditions = object.pointer(&format!("/status{pointer}/conditions")).and_then(Value::as_array);
        conditions.into_iter().flatten().any(|condition| {
            condition["type"] == kind
                && condition["reason"] == reason
                && condition["status"] == if kind == reason { "True" } else { "False" }
                && condition["observedGeneration"] == object["metadata"]["generation"]
        })
    });
}

#[test]
fn a_gateway_is_programmed_once_its_certificate_is_issued() {
    let app = Scene::new("tls");
    app.create(
        "
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge}
spec:
  gatewayClassName: sandbox
  listeners: [{name: https-443, port: 443, protocol: HTTPS, tls: {certificateRefs: [{name: shop-tls}]}}]
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: shop}
spec: {secretName: shop-tls, dnsNames: [shop.example.com], issuerRef: {name: sandbox}}
",
    );
    reach(&app, "Certificate/shop", "", "Ready", "IssuerNotFound");
    reach(&app, "Gateway/edge", "/listeners/0", "ResolvedRefs", "InvalidCertificateRef");
    reach(&app, "Gateway/edge", "", "Programmed", "Invalid");

    app.edit("Certificate/shop", "test", json!({"spec": {"issuerRef": {"kind": "ClusterIssuer"}}}));
    reach(&app, "Certificate/shop", "", "Ready", "Ready");
    let first = app.get("Secret/shop-tls");
    assert_eq!(first["type"], "kubernetes.io/tls");
    reach(&app, "Gateway/edge", "", "Programmed", "Programmed");
    assert!(app.get("Gateway/edge")["status"]["addresses"][0]["value"].as_str().unwrap().starts_with("127."));

    app.edit("Certificate/shop", "test", json!({"spec": {"dnsNames": ["store.example.com"]}}));
    reach(&app, "Certificate/shop", "", "Ready", "Ready");
    assert_ne!(app.get("Secret/shop-tls")["data"]["tls.crt"], first["data"]["tls.crt"]);
}

#[test]
fn a_route_reports_each_thing_that_its_backend_and_parent_lack() {
    let (app, other) = (Scene::new("route"), Scene::new("backend"));
    app.create(&format!(
        "
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {{name: edge}}
spec: {{gatewayClassName: sandbox, listeners: [{{name: tcp-5432, port: 5432, protocol: TCP}}]}}
---
apiVersion: gateway.networking.k8s.io/v1alpha2
kind: TCPRoute
metadata: {{name: db}}
spec:
  parentRefs: [{{name: edge, sectionName: other}}]
  rules: [{{backendRefs: [{{name: db, namespace: {}, port: 5432}}]}}]
",
        other.namespace
    ));
    let route_reaches = |kind, reason| reach(&app, "TCPRoute/db", "/parents/0", kind, reason);
    route_reaches("Accepted", "NoMatchingParent");
    app.edit("TCPRoute/db", "test", json!({"spec": {"parentRefs": [{"name": "edge"}]}}));
    route_reaches("Accepted", "Accepted");
    app.wait_until("the route is counted", || app.get("Gateway/edge")["status"]["listeners"][0]["attachedRoutes"] == 1);

    route_reaches("ResolvedRefs", "RefNotPermitted");
    other.create(&format!(
        "{{apiVersion: gateway.networking.k8s.io/v1beta1, kind: ReferenceGrant, metadata: {{name: db}}, spec: {{
           from: [{{group: gateway.networking.k8s.io, kind: TCPRoute, namespace: {}}}], to: [{{group: '', kind: Service}}]}}}}",
        app.namespace
    ));
    route_reaches("ResolvedRefs", "BackendNotFound");
    other.create("{apiVersion: v1, kind: Service, metadata: {name: db}, spec: {ports: [{port: 5432}]}}");
    route_reaches("ResolvedRefs", "ResolvedRefs");
}
