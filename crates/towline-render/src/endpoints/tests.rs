use super::*;
use crate::testing::yaml;

fn printed(object: &str, surroundings: &Surroundings) -> Vec<String> {
    let print = |endpoint: &Endpoint| format!("{endpoint}{}", if endpoint.best { " *" } else { "" });
    of(&yaml(object), surroundings).iter().map(print).collect()
}

const SERVICE: &str = "{apiVersion: v1, kind: Service, metadata: {name: s, namespace: ns},
    spec: {type: LoadBalancer, clusterIP: 10.0.0.1, clusterIPs: [10.0.0.1, 'fd00::1'], selector: {a: b}, externalIPs: [192.168.0.1],
           ports: [{port: 80, targetPort: http, nodePort: 30080}, {port: 53, protocol: UDP, nodePort: 30053}]},
    status: {loadBalancer: {ingress: [{ip: 192.168.0.1}, {hostname: lb.example.com}]}}}";

#[test]
fn a_service_pairs_each_host_with_the_port_that_works_there() {
    let nodes =
        vec![yaml("status: {addresses: [{type: Hostname, address: h}, {type: InternalIP, address: 10.1.0.1}]}")];
    let surroundings = Surroundings { nodes, cluster_domain: Some("k.test".into()), ..Surroundings::default() };
    let expected = "10.0.0.1:80, 10.0.0.1:53/udp, [fd00::1]:80, [fd00::1]:53/udp, s.ns.svc.k.test:80, s.ns.svc.k.test:53/udp, \
        192.168.0.1:80, 192.168.0.1:53/udp, lb.example.com:80 *, lb.example.com:53/udp, 10.1.0.1:30080, 10.1.0.1:30053/udp";
    assert_eq!(printed(SERVICE, &surroundings).join(", "), expected);
}

#[test]
fn each_port_keeps_its_own_target_and_the_best_endpoint_depends_on_who_asks() {
    let endpoints = of(&yaml(SERVICE), &Surroundings { cluster_id: Some("one".into()), ..Surroundings::default() });
    assert_eq!([&endpoints[0].target_port, &endpoints[1].target_port], [&Some("http".into()), &Some(53.into())]);
    assert_eq!(endpoints[0].selector["a"], "b");
    assert_eq!(best(&endpoints, Some("one")).unwrap().host, "10.0.0.1");
    assert_eq!(best(&endpoints, Some("other")).unwrap().host, "lb.example.com");
    assert_eq!(best(&[], None), None);
}

#[test]
fn a_headless_service_has_only_its_name() {
    let service = "{apiVersion: v1, kind: Service, metadata: {name: s, namespace: ns}, spec: {clusterIP: None, ports: [{port: 1}]}}";
    assert_eq!(printed(service, &Surroundings::default()), ["s.ns.svc.cluster.local:1 *"]);
}

#[test]
fn an_ingress_gives_urls() {
    let ingress = "{apiVersion: networking.k8s.io/v1, kind: Ingress, status: {loadBalancer: {ingress: [{ip: 'fd00::2'}]}},
        spec: {tls: [{hosts: ['*.example.com']}], rules: [{host: a.example.com, http: {paths: [{path: /api}, {path: /}]}}, {}]}}";
    assert_eq!(
        printed(ingress, &Surroundings::default()),
        ["https://a.example.com/ *", "https://a.example.com/api", "http://[fd00::2]/"]
    );
}

#[test]
fn a_route_is_reached_through_the_listeners_that_it_attaches_to() {
    let gateway = "{metadata: {name: g, namespace: edge}, status: {addresses: [{value: 10.0.0.7}]},
        spec: {listeners: [{name: a, protocol: HTTPS, port: 8443, hostname: '*.example.com'}, {name: b, protocol: HTTP, port: 80},
                           {name: c, protocol: UDP, port: 53}]}}";
    let surroundings = Surroundings { gateways: vec![yaml(gateway)], ..Surroundings::default() };
    let route = |kind, spec| {
        format!(
            "{{apiVersion: gateway.networking.k8s.io/v1, kind: {kind}, metadata: {{namespace: edge}}, spec: {spec}}}"
        )
    };
    let http = route("HTTPRoute", "{parentRefs: [{name: g, sectionName: a}], hostnames: [a.example.com, other.test]}");
    assert_eq!(printed(&http, &surroundings), ["https://a.example.com:8443/ *"]);
    assert_eq!(printed(&route("UDPRoute", "{parentRefs: [{name: g}]}"), &surroundings), ["10.0.0.7:53/udp *"]);
    assert_eq!(gateways_of(&yaml(&http)), [ObjectId::new(GATEWAY_GROUP, "Gateway", Some("edge"), "g")]);
}
