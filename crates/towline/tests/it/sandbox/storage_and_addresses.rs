//! The simulated volume provisioner and load balancer.

use serde_json::json;

use crate::harness::Scene;

fn claim(name: &str, class: &str) -> String {
    format!(
        "{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: {name}}},
           spec: {{storageClassName: {class}, accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1Gi}}}}}}}}"
    )
}

#[test]
fn a_claim_binds_grows_and_takes_its_volume_with_it() {
    const CLAIM: &str = "PersistentVolumeClaim/data";
    let app = Scene::new("claim");
    app.create(&claim("data", "null"));
    app.wait_until("the claim is bound", || app.get(CLAIM)["status"]["phase"] == "Bound");
    let volume = format!("PersistentVolume/{}", app.get(CLAIM)["spec"]["volumeName"].as_str().unwrap());

    app.edit(CLAIM, "test", json!({"spec": {"resources": {"requests": {"storage": "2Gi"}}}}));
    app.wait_until("the claim has grown", || app.get(CLAIM)["status"]["capacity"]["storage"] == "2Gi");
    assert_eq!(app.get(&volume)["spec"]["capacity"]["storage"], "2Gi");

    app.delete(CLAIM);
    app.wait_until("the volume is gone", || app.find(&volume).is_none());
}

#[test]
fn a_first_consumer_claim_waits_for_a_pod() {
    let app = Scene::new("consumer");
    app.create(&claim("late", "first-consumer"));
    app.create(&claim("prompt", "standard"));
    app.wait_until("the later claim is bound", || {
        app.get("PersistentVolumeClaim/prompt")["status"]["phase"] == "Bound"
    });
    assert_eq!(app.get("PersistentVolumeClaim/late")["status"]["phase"], "Pending");

    app.create(
        "{apiVersion: v1, kind: Pod, metadata: {name: db}, spec: {containers: [{name: db, image: db}],
          volumes: [{name: data, persistentVolumeClaim: {claimName: late}}]}}",
    );
    app.wait_until("the pod runs", || app.get("Pod/db")["status"]["phase"] == "Running");
    assert_eq!(app.get("PersistentVolumeClaim/late")["status"]["phase"], "Bound");
}

#[test]
fn a_load_balancer_gets_a_loopback_address_unless_it_opts_out() {
    let app = Scene::new("balancer");
    for (metadata, spec) in [
        ("name: classed", "loadBalancerClass: example.com/other"),
        ("name: never, annotations: {sandbox.towline/load-balancer: never}", ""),
        ("name: plain", ""),
    ] {
        app.create(&format!(
            "{{apiVersion: v1, kind: Service, metadata: {{{metadata}}}, spec: {{type: LoadBalancer, ports: [{{port: 80}}], {spec}}}}}"
        ));
    }
    let address = |name: &str| {
        let service = app.get(&format!("Service/{name}"));
        service["status"]["loadBalancer"]["ingress"][0]["ip"].as_str().map(|ip| ip.parse::<std::net::IpAddr>().unwrap())
    };
    app.wait_until("the plain Service has an address", || address("plain").is_some());

    assert!(address("plain").unwrap().is_loopback());
    assert_eq!([address("classed"), address("never")], [None, None]);
}
