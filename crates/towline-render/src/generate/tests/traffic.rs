use crate::testing::*;
use crate::{App, Bundle, Error, Facts, Need, Role};

const BASE: &str = "
gateway: {class: traefik}
certificates: {site: {issuer: ca, dnsNames: [a.example.com]}}
workloads:
  web: {image: w, ports: {dns: 53/udp, http: {port: 80, target: 8080}, admin: 9000}}
";

fn with(more: &str) -> Bundle {
    describe(&format!("{BASE}{more}")).unwrap()
}

fn refused(more: &str, parts: &[&str]) {
    assert_refused(&format!("{BASE}{more}"), parts);
}

/// Answers each need from a list of live objects, as the engine would.
fn against(text: &str, live: &[&str]) -> Result<Bundle, Error> {
    let app = App::load(&Project::new(&[("towline.yaml", &format!("namespace: home\n{text}"))]).load())?;
    let served = ["example.com/v1alpha1/Queue", "example.com/v1/Queue"].map(String::from).into();
    let mut facts = Facts { minor_version: Some(34), served: Some(served), ..Facts::default() };
    while let Some(Need::Object(wanted)) = app.needs(&facts)?.pop() {
        let found = live.iter().map(|text| yaml(text)).find(|object| object["metadata"]["name"] == *wanted.name);
        facts.objects.insert(wanted, found);
    }
    app.render(&facts)
}

const RABBIT: &str = "{apiVersion: v1, kind: Service, metadata: {name: rabbit, namespace: infra},
    spec: {clusterIP: 10.0.0.9, selector: {app: rabbit}, ports: [{port: 5672, targetPort: amqp}]}}";

#[test]
fn a_service_is_published_only_as_far_as_was_asked() {
    let bundle = with(
        "cluster: {external: LoadBalancer, externalIps: [203.0.113.7]}
services:
  a: {workload: web, external: true, ports: {http: 443}}
  b: {workload: web, external: true, type: NodePort, externalIps: true}
  c: {externalName: db.example.com}
  d: {selector: {app: x}, headless: true}",
    );
    assert_fields(
        &bundle,
        "Service/web",
        &[
            ("spec.type", "ClusterIP"),
            ("spec.externalIPs", "null"),
            ("spec.ports[0]", "{name: dns, port: 53, targetPort: 53, protocol: UDP}"),
        ],
    );
    assert_fields(
        &bundle,
        "Service/a",
        &[("spec.type", "LoadBalancer"), ("spec.ports", "[{name: http, port: 443, targetPort: 8080}]")],
    );
    assert_fields(&bundle, "Service/b", &[("spec.type", "NodePort"), ("spec.externalIPs", "[203.0.113.7]")]);
    assert_fields(&bundle, "Service/c", &[("spec", "{type: ExternalName, externalName: db.example.com}")]);
    assert_fields(&bundle, "Service/d", &[("spec.clusterIP", "None")]);
    assert_fields(&with("services: {a: {workload: web, external: true}}"), "Service/a", &[("spec.type", "NodePort")]);
    refused("services: {a: {workload: wbe}}", &["did you mean `web`"]);
}

#[test]
fn an_http_route_gets_a_gateway_that_admits_every_host() {
    let bundle = with(
        "routes:
  plain: {hosts: a.example.com, rules: [{to: web}]}
  safe:
    hosts: [a.example.com, b.example.com]
    certificate: site
    rules:
    - {name: api, paths: [/a, /b], timeouts: {request: 1m}, to: [{workload: web, port: 8080, weight: 9}, {workload: web, port: admin, weight: 0}]}",
    );
    assert_fields(
        &bundle,
        "Gateway/plain",
        &[(
            "spec",
            "{gatewayClassName: traefik, listeners: [{name: http-80, protocol: HTTP, port: 80, hostname: a.example.com}]}",
        )],
    );
    let rules = "[{matches: [{path: {type: PathPrefix, value: /}}], backendRefs: [{name: web, port: 80}]}]";
    assert_fields(
        &bundle,
        "HTTPRoute/plain",
        &[("spec.rules", rules), ("spec.parentRefs", "[{name: plain, sectionName: http-80}]")],
    );
    let listener =
        "[{name: https-443, protocol: HTTPS, port: 443, tls: {mode: Terminate, certificateRefs: [{name: site-tls}]}}]";
    assert_fields(&bundle, "Gateway/safe", &[("spec.listeners", listener)]);
    assert_fields(
        &bundle,
        "HTTPRoute/safe",
        &[
            ("spec.hostnames", "[a.example.com, b.example.com]"),
            ("spec.rules[api].timeouts", "{request: 60s}"),
            ("spec.rules[api].backendRefs", "[{name: web, port: 80, weight: 9}, {name: web, port: 9000, weight: 0}]"),
        ],
    );
}

#[test]
fn a_transport_route_pools_every_backend_and_uses_the_served_version() {
    let text = format!(
        "{BASE}routes: {{r: {{rules: [{{type: udp, to: web}}, {{type: udp, to: {{service: x, port: 5353, weight: 2}}}}]}}}}"
    );
    let bundle = describe(&text).unwrap();
    assert_fields(&bundle, "Gateway/r", &[("spec.listeners", "[{name: udp-53, protocol: UDP, port: 53}]")]);
    assert_fields(
        &bundle,
        "UDPRoute/r",
        &[("spec.rules", "[{backendRefs: [{name: web, port: 53}, {name: x, port: 5353, weight: 2}]}]")],
    );
    let serving = |kinds: &[&str]| {
        describe_with(
            &text,
            |_| {},
            &Facts { served: Some(kinds.iter().map(|&kind| kind.into()).collect()), ..Facts::default() },
        )
    };
    let older = serving(&[
        "gateway.networking.k8s.io/v1alpha2/UDPRoute",
        "gateway.networking.k8s.io/v1/Gateway",
        "cert-manager.io/v1/Certificate",
    ]);
    assert_fields(&older.unwrap(), "UDPRoute/r", &[("apiVersion", "gateway.networking.k8s.io/v1alpha2")]);
    assert_mentions(
        serving(&[]).unwrap_err(),
        &["does not serve UDPRoute", "install the Gateway API", "install cert-manager"],
    );
}

#[test]
fn routes_that_cannot_work_are_refused() {
    refused("routes: {r: {}}", &["`rules` is missing"]);
    refused("routes: {r: {rules: [{to: web}, {type: tcp, to: web}]}}", &["one type"]);
    refused("routes: {r: {rules: [{type: tcp}]}}", &["the route `r` has no backend"]);
    refused("routes: {r: {port: 0, rules: [{to: web}]}}", &["not a port"]);
    refused(
        "routes: {r: {rules: [{to: {workload: web, port: dns}}]}}",
        &["route `r`: Service/web has no TCP port `dns`"],
    );
    refused("routes: {r: {rules: [{to: {endpoints: ['a.b:1', '192.0.2.1:1']}}]}}", &["needs a backend of its own"]);
    refused("routes: {r: {certificate: sight, rules: [{to: web}]}}", &["no certificate `sight`"]);
}

#[test]
fn outside_endpoints_get_a_service() {
    let bundle = with(
        "routes: {a.b: {rules: [{to: [{endpoints: 'old.example.com:81'}, {endpoints: ['192.0.2.1:80', '192.0.2.2:80', '[2001:db8::1]:90']}]}]}}",
    );
    assert_fields(
        &bundle,
        "Service/a-b-0-0",
        &[("spec.externalName", "old.example.com"), ("spec.ports[0].port", "81")],
    );
    assert_fields(
        &bundle,
        "Service/a-b-0-1",
        &[("spec", "{type: ClusterIP, ports: [{name: tcp, port: 80, protocol: TCP}]}")],
    );
    assert_fields(&bundle, "EndpointSlice/a-b-0-1-ipv4-80", &[("endpoints[1].addresses", "[192.0.2.2]")]);
    assert_fields(&bundle, "EndpointSlice/a-b-0-1-ipv6-90", &[("addressType", "IPv6"), ("ports[0].port", "90")]);
}

#[test]
fn a_route_in_another_namespace_takes_its_certificate_along_and_is_granted_its_backends() {
    let bundle = with("routes: {r: {namespace: edge, certificate: site, rules: [{to: web}]}}");
    let spec = "{secretName: site-tls, dnsNames: [a.example.com], issuerRef: {name: ca, kind: ClusterIssuer, group: cert-manager.io}}";
    assert_fields(&bundle, "Certificate/site", &[("metadata.namespace", "edge"), ("spec", spec)]);
    assert!(entry(&bundle, "Certificate/site").policy.ready.is_some());
    assert_fields(&bundle, "HTTPRoute/r", &[("spec.rules[0].backendRefs[0].namespace", "home")]);
    let grant = "{from: [{group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: edge}], to: [{group: '', kind: Service, name: web}]}";
    assert_fields(&bundle, "ReferenceGrant/r.edge", &[("spec", grant), ("metadata.namespace", "null")]);
}

#[test]
fn a_route_can_share_a_gateway_and_an_ingress_or_mount_can_use_a_certificate() {
    let bundle = with(
        "  api: {image: a, ports: [80], mounts: {/tls: {certificate: site}}, ingress: {hosts: a.example.com, certificate: site}}
routes: {r: {gateway: {name: shared, namespace: edge, listener: web}, rules: [{to: api}]}}",
    );
    assert!(!ids(&bundle).contains(&"Gateway/r".into()));
    assert_fields(
        &bundle,
        "HTTPRoute/r",
        &[("spec.parentRefs", "[{name: shared, namespace: edge, sectionName: web}]")],
    );
    assert_fields(&bundle, "Ingress/api", &[("spec.tls", "[{hosts: [a.example.com], secretName: site-tls}]")]);
    assert_fields(&bundle, "Deployment/api", &[("pod.volumes[0].secret.secretName", "site-tls")]);
}

#[test]
fn a_network_policy_opens_only_what_it_names() {
    let bundle = with(
        "  api:
    image: a
    network:
      about: The API
      from: [web, web, {namespace: [a, b], pods: {k: v}, ports: 8000-8100}]
      to: [web, dns, {endpoint: '[2001:db8::1]:53/udp'}, 10.0.0.0/8, {name: anywhere, ports: 443}]
network: {isolate: true, from: [namespace]}",
    );
    let web = "[{podSelector: {matchLabels: {app.kubernetes.io/name: web}}}]";
    assert_fields(
        &bundle,
        "NetworkPolicy/api",
        &[
            ("metadata.annotations", "{kubernetes.io/description: The API}"),
            ("spec.ingress[0]", &format!("{{from: {web}}}")),
            (
                "spec.ingress[1].from[1]",
                "{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: b}}, podSelector: {matchLabels: {k: v}}}",
            ),
            ("spec.ingress[1].ports", "[{protocol: TCP, port: 8000, endPort: 8100}]"),
            (
                "spec.egress[0].ports",
                "[{protocol: UDP, port: 53}, {protocol: TCP, port: 8080}, {protocol: TCP, port: 9000}]",
            ),
            ("spec.egress[1].ports", "[{protocol: UDP, port: 53}, {protocol: TCP, port: 53}]"),
            ("spec.egress[2].to", "[{ipBlock: {cidr: '2001:db8::1/128'}}]"),
            ("spec.egress[3]", "{to: [{ipBlock: {cidr: 10.0.0.0/8}}]}"),
            ("spec.egress[4]", "{ports: [{protocol: TCP, port: 443}]}"),
        ],
    );
    let whole = "{podSelector: {}, policyTypes: [Ingress, Egress], ingress: [{from: [{podSelector: {}}]}]}";
    assert_fields(&bundle, "NetworkPolicy/shop-namespace", &[("spec", whole)]);
    refused("network: {from: [{ports: 80}]}", &["a key is missing"]);
}

#[test]
fn a_host_name_needs_cilium_or_an_opt_in_with_ports() {
    refused("network: {to: [{host: api.example.com, ports: 443}]}", &["cannot name the host"]);
    refused("network: {to: [{host: api.example.com, anyPublicAddress: true}]}", &["cannot name the host"]);
    let opted = with("network: {to: [{host: api.example.com, ports: 443, anyPublicAddress: true}]}");
    assert_fields(
        &opted,
        "NetworkPolicy/shop-namespace",
        &[("spec.egress[0].to[0].ipBlock.cidr", "0.0.0.0/0"), ("spec.egress[0].ports[0].port", "443")],
    );
    let cilium = with("cluster: {networkPolicy: cilium}\nnetwork: {to: [{host: api.example.com, ports: 443}]}");
    assert_fields(&cilium, "NetworkPolicy/shop-namespace", &[("spec", "{podSelector: {}, policyTypes: [Egress]}")]);
    let rule = "{toFQDNs: [{matchName: api.example.com}], toPorts: [{ports: [{port: '443', protocol: TCP}]}]}";
    assert_fields(&cilium, "CiliumNetworkPolicy/shop-namespace", &[("spec.egress[1]", rule)]);
}

#[test]
fn existing_objects_are_read_by_references_and_policies() {
    let text = "existing: {queue: {object: Service/rabbit, namespace: infra}}
configs: {c: {values: {a: '${existing.queue.address}', b: '${existing.queue.spec.clusterIP}'}}}
network: {to: [queue, apiServer]}";
    let api = "{metadata: {name: kubernetes}, endpoints: [{addresses: [192.0.2.1]}], ports: [{port: 6443}]}";
    let bundle = against(text, &[RABBIT, api]).unwrap();
    assert_fields(&bundle, "ConfigMap/c", &[("data", "{a: 'rabbit.infra.svc:5672', b: 10.0.0.9}")]);
    assert_fields(
        &bundle,
        "NetworkPolicy/shop-namespace",
        &[
            ("spec.egress[0].to[0].podSelector", "{matchLabels: {app: rabbit}}"),
            ("spec.egress[0].ports", "[{protocol: TCP, port: amqp}]"),
            ("spec.egress[1]", "{to: [{ipBlock: {cidr: 192.0.2.1/32}}], ports: [{protocol: TCP, port: 6443}]}"),
        ],
    );
    assert_mentions(against(text, &[api]).unwrap_err(), &["Service/rabbit does not exist", "infra"]);
    assert_refused(text, &["without a cluster"]);
}

#[test]
fn objects_of_others_are_provided_or_amended_with_nothing_added() {
    let text = "existing: {q: {object: Queue/jobs, create: {spec: {size: 1}}}}
amend: [{object: Service/rabbit, namespace: infra, set: {metadata: {labels: {a: '${existing.q.spec.size}x'}}}}]
transforms: [{steps: {setLabel: {b: c}}}]";
    let bundle = against(text, &[RABBIT]).unwrap();
    let (provided, amended) = (entry(&bundle, "Queue/jobs"), entry(&bundle, "Service/rabbit"));
    assert_eq!((provided.policy.role, provided.object.api_version()), (Role::Provide, "example.com/v1"));
    assert_eq!(amended.policy.role, Role::Amend);
    assert_eq!(
        amended.object.json(),
        &yaml("{apiVersion: v1, kind: Service, metadata: {name: rabbit, namespace: infra, labels: {a: 1x}}}")
    );
    assert_mentions(against(text, &[]).unwrap_err(), &["Service/rabbit does not exist"]);
}

#[test]
fn workloads_from_manifests_can_be_named_like_generated_ones() {
    let manifest = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: old},
        spec: {selector: {matchLabels: {app: old}}, template: {spec: {containers: [{name: c, ports: [{containerPort: 81}]}]}}}}";
    let text =
        "manifests: old.yaml\nservices: {s: {workload: old}}\nroutes: {r: {gateway: {class: c}, rules: [{to: old}]}}";
    let bundle = Project::new(&[("towline.yaml", text), ("old.yaml", manifest)]).render().unwrap();
    assert_fields(&bundle, "Service/s", &[("spec.selector", "{app: old}")]);
    assert_fields(&bundle, "HTTPRoute/r", &[("spec.rules[0].backendRefs", "[{name: s, port: 81}]")]);
}

#[test]
fn a_port_of_a_service_goes_where_the_pods_listen() {
    let text = |keys| {
        format!(
            "components: {{c: {{port: 8001, service: {{ports: {{http: 80}}}}}}}}\nworkloads: {{w: {{image: w, {keys}}}}}"
        )
    };
    for (keys, target) in [
        ("ports: [8080], service: {ports: [80]}", "8080"),
        ("ports: [8080, 53/udp, {port: 9100, expose: false}], service: {ports: [80]}", "8080"),
        ("ports: {a: 8080, b: 9000}, service: {ports: [9000]}", "9000"),
        ("ports: [8080], components: c, service: {ports: [8001]}", "8001"),
        ("service: {ports: [80]}", "80"),
    ] {
        assert_fields(&describe(&text(keys)).unwrap(), "Service/w", &[("spec.ports[0].targetPort", target)]);
    }
    assert_fields(&describe(&text("components: c")).unwrap(), "Service/c", &[("spec.ports[0].targetPort", "8001")]);
    assert_refused(&text("ports: {a: 8080, b: 9000}, service: {ports: [80]}"), &["give it `target`", "a, b"]);
    assert_refused(&text("ports: {a: 80}, service: {ports: {a: 80, metrics: 9090}}"), &["give it `target`"]);
}

#[test]
fn settings_for_traffic_from_outside_need_a_service_that_gets_it() {
    let service = |keys| format!("services: {{a: {{workload: web, {keys}}}}}");
    refused(&service("type: NodePort, sourceRanges: 10.0.0.0/8"), &["needs a LoadBalancer"]);
    refused(&service("trafficPolicy: Local"), &["this Service gets none"]);
    let external = service("external: true, sourceRanges: 10.0.0.0/8");
    refused(&external, &["is a NodePort here", "`cluster.external: LoadBalancer`"]);
    let cloud = with(&format!("{external}\ncluster: {{external: LoadBalancer}}"));
    assert_fields(&cloud, "Service/a", &[("spec.loadBalancerSourceRanges", "[10.0.0.0/8]")]);
    let addressed = with(&service("externalIps: [203.0.113.7], trafficPolicy: Local"));
    assert_fields(&addressed, "Service/a", &[("spec.externalTrafficPolicy", "Local")]);
}

#[test]
fn an_empty_list_never_means_everything() {
    for more in [
        "network: {to: [{name: anywhere, ports: []}]}",
        "network: {from: [{pods: {a: b}, namespace: []}]}",
        "transforms: [{match: {name: []}, steps: pruneEmpty}]",
        "delivery: [{match: {kind: []}, keep: true}]",
        "access: {roles: {r: {rules: [{resources: secrets, resourceNames: [], verbs: get}]}}}",
        "services: {a: {workload: web, type: LoadBalancer, sourceRanges: []}}",
        "routes: {r: {hosts: [], rules: [{to: web}]}}",
        "routes: {r: {rules: [{paths: [], to: web}]}}",
        "manifests: [{path: k8s, pick: []}]",
    ] {
        refused(more, &["an empty list here would set no limit"]);
    }
}
