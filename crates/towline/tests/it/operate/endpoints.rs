use serde_json::{Value, json};

use crate::harness::Scene;
use crate::manifests::uid;

fn listed(app: &Scene, arguments: &[&str]) -> Vec<Value> {
    let run = app.towline(&[&["endpoints", "-o", "json"], arguments].concat()).succeeds();
    run.json()["endpoints"].as_array().unwrap().clone()
}

fn column(endpoints: &[Value], keys: &[&str]) -> Vec<Value> {
    endpoints.iter().map(|endpoint| keys.iter().map(|key| endpoint[key].clone()).collect()).collect()
}

#[test]
fn a_load_balancer_lists_every_host_with_every_port_and_its_facts() {
    let app = Scene::new("balancer");
    let applied = app.apply_description(
        "cluster: {domain: corp.internal}\nworkloads:\n  web:\n    image: web:1\n    replicas: 1\n    \
         ports: {http: {port: 80, target: 8080}, dns: 53/udp}\n    \
         service: {type: LoadBalancer, externalIps: ['192.0.2.7']}",
    );
    let service = app.get("Service/web");
    let (inside, balancer) = (&service["spec"]["clusterIP"], &service["status"]["loadBalancer"]["ingress"][0]["ip"]);
    let node_port = |index: usize| &service["spec"]["ports"][index]["nodePort"];
    let (name, node) = (format!("web.{}.svc.corp.internal", app.namespace), app.list("Node", "").remove(0));
    let node = node["status"]["addresses"].as_array().unwrap().iter().find(|one| one["type"] == "InternalIP").unwrap();

    let endpoints = listed(&app, &[]);
    let expected = json!([
        [inside, 80, "TCP", true],
        [inside, 53, "UDP", true],
        [name, 80, "TCP", true],
        [name, 53, "UDP", true],
        ["192.0.2.7", 80, "TCP", false],
        ["192.0.2.7", 53, "UDP", false],
        [balancer, 80, "TCP", false],
        [balancer, 53, "UDP", false],
        [node["address"], node_port(0), "TCP", false],
        [node["address"], node_port(1), "UDP", false],
    ]);
    assert_eq!(json!(column(&endpoints, &["host", "port", "protocol", "internal"])), expected);
    let best: Vec<_> = endpoints.iter().filter(|endpoint| endpoint["best"] == true).collect();
    let facts = json!({
        "object": {"group": "", "kind": "Service", "namespace": app.namespace, "name": "web"},
        "host": "192.0.2.7", "port": 80, "protocol": "TCP", "url": null, "via": "externalIp", "internal": false,
        "best": true, "portName": "http", "targetPort": 8080, "selector": service["spec"]["selector"],
        "clusterId": uid(&app.get("Namespace/kube-system")), "clusterName": "test",
    });
    assert_eq!(best, [&facts]);
    assert_eq!(endpoints[1]["targetPort"], 53);

    applied.succeeds().says("Endpoints:").says("192.0.2.7:80");
    app.towline(&["status"]).succeeds().says("192.0.2.7:80");
    let table = app.towline(&["endpoints", "web"]).succeeds().says(&format!("{name}:53/udp"));
    table.says("*  192.0.2.7:80");
}

#[test]
fn ingresses_and_routes_are_urls_and_a_headless_service_is_only_its_name() {
    let app = Scene::new("urls");
    app.put_description(
        "workloads:\n  web: {image: 'web:1', replicas: 1, ports: [80], ingress: {hosts: [old.example.com]}}\n  \
         db: {kind: StatefulSet, image: 'db:1', ports: [5432]}\n\
         certificates: {shop: {issuer: sandbox, dnsNames: [shop.example.com]}}\n\
         routes: {shop: {gateway: {class: sandbox}, hosts: [shop.example.com], certificate: shop, \
         rules: [{paths: [/cart], to: [web]}]}}",
    );
    let outcome = app.towline(&["apply", "-y", "-o", "json"]).succeeds().json_lines().pop().unwrap();
    let endpoints = listed(&app, &[]);
    assert_eq!(outcome["endpoints"], json!(endpoints));
    let urls: Vec<_> = endpoints.iter().filter_map(|endpoint| endpoint["url"].as_str()).collect();
    assert!(urls.contains(&"http://old.example.com/") && urls.contains(&"https://shop.example.com/cart"), "{urls:?}");
    let name = format!("db.{}.svc.cluster.local", app.namespace);
    assert_eq!(column(&listed(&app, &["db"]), &["host", "port", "best"]), [json!([name, 5432, true])]);

    // An apply that has nothing to write ends with them too.
    app.towline(&["apply", "-y"]).succeeds().says("Nothing to write").says("https://shop.example.com/cart");
    app.towline(&["endpoints", "wbe"]).exits(2).says("web");
}

#[test]
fn without_the_right_to_read_nodes_only_the_node_ports_are_left_out() {
    let app = Scene::new("no-nodes");
    app.apply_description("services: {web: {selector: {app: web}, ports: [80], type: NodePort}}").succeeds();
    app.kubectl(&["create", "role", "read", "--verb", "get,list", "--resource", "secrets,services"]).succeeds();
    app.kubectl(&["create", "rolebinding", "read", "--role", "read", "--user", "reader"]).succeeds();
    assert_eq!(json!(column(&listed(&app, &[]), &["via"])), json!([["clusterIp"], ["clusterDns"], ["nodePort"]]));
    let seen = column(&listed(&app, &["--as", "reader"]), &["via", "clusterId"]);
    assert_eq!(json!(seen), json!([["clusterIp", null], ["clusterDns", null]]));
}
