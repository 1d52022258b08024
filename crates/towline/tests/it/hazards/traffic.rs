//! Services, Ingresses and routes that lose their way.

use serde_json::{Value, json};

use super::{front, ready_endpoints, web};
use crate::harness::Scene;
use crate::manifests::{With as _, deployment, object, service, widget, widget_definition, yaml};

fn serving(name: &str) -> Scene {
    let app = Scene::new(name);
    app.apply(&yaml(&[&web("web:1"), &front()])).succeeds();
    app.wait_until("it serves", || app.endpoints_of("web") == 1);
    app
}

#[test]
fn a_service_is_left_without_pods() {
    let app = serving("no-pods");
    // The pod's program has given it a label that no template has.
    let pod = format!("Pod/{}", app.names("Pod")[0]);
    app.edit(&pod, "program", json!({"metadata": {"labels": {"role": "leader"}}}));
    app.is_quiet(&[&web("web:2"), &front().with("spec/selector/role", "leader")]);
    let (definition, resource) = (widget_definition(&app.namespace, &[]), widget(&app.namespace, json!({})));
    app.is_quiet(&[&web("web:1"), &front(), &service("of-operator"), &definition, &resource]);
    assert_eq!(app.hazards(&[&web("web:1"), &front(), &service("wbe")]), ["no-pods likely"]);
    assert_eq!(app.hazards(&[&front()]), ["no-pods likely"]);
    app.force(&[&deployment("renamed", "web:1"), &front()], "no-pods certain");
    app.wait_until("it leads nowhere", || app.endpoints_of("web") == 0);
}

#[test]
fn a_service_leads_to_a_port_that_its_pods_lack() {
    let app = serving("no-port");
    let with_port =
        |name, number: u16| web("web:1").container("ports", json!([{"name": name, "containerPort": number}]));
    app.is_quiet(&[&with_port("http", 9090), &front()]);
    app.is_quiet(&[&web("web:1"), &front().with("spec/ports/0/targetPort", 8080)]);
    assert_eq!(app.hazards(&[&web("web:1"), &front().with("spec/ports/0/targetPort", 8008)]), ["no-port likely"]);
    app.force(&[&with_port("web", 8080), &front()], "no-port certain");
    app.wait_until("it leads nowhere", || app.endpoints_of("web") == 0);
}

#[test]
fn a_selector_changes_before_a_ready_pod_matches_it() {
    let app = serving("gap");
    let next = |name| {
        web("web:2")
            .with("metadata/name", name)
            .with("spec/selector/matchLabels/app", name)
            .with("spec/template/metadata/labels/app", name)
    };
    let switched = |name| front().with("spec/selector/app", name);
    let slices = app.watch("EndpointSlice");
    let waiting = switched("blue").annotated("towline/needs", "Deployment/blue");
    app.is_quiet(&[&next("blue"), &waiting]);
    app.apply(&yaml(&[&next("blue").pods("start-after", "1s"), &waiting])).succeeds();
    assert!(slices.stop().iter().all(|slice| ready_endpoints(slice) > 0));

    app.force(&[&next("green").pods("start-after", "1h"), &switched("green")], "traffic-gap certain");
    app.wait_until("it leads nowhere", || app.endpoints_of("web") == 0);
}

#[test]
fn a_service_also_selects_somebody_elses_pods() {
    let app = Scene::new("foreign");
    let in_tier = |workload: Value| workload.with("spec/template/metadata/labels/tier", "front");
    app.create(&yaml(&[&in_tier(deployment("theirs", "web"))]));
    app.wait_until("they run", || app.get("Deployment/theirs")["status"]["readyReplicas"] == 1);
    app.is_quiet(&[&in_tier(web("web")), &service("web"), &service("theirs")]);
    app.force(
        &[&in_tier(web("web")), &service("web").with("spec/selector", json!({"tier": "front"}))],
        "foreign-pods likely",
    );
    app.wait_until("both get traffic", || app.endpoints_of("web") == 2);
}

fn route(name: &str, host: &str, port: u16) -> Value {
    let rules = json!([{"backendRefs": [{"name": "web", "port": port}]}]);
    let spec = json!({"parentRefs": [{"name": "edge"}], "hostnames": [host], "rules": rules});
    object("gateway.networking.k8s.io/v1", "HTTPRoute", name).with("spec", spec)
}

fn ingress(name: &str, host: &str, port: &str) -> Value {
    let path =
        json!({"path": "/", "pathType": "Prefix", "backend": {"service": {"name": "web", "port": {"name": port}}}});
    object("networking.k8s.io/v1", "Ingress", name)
        .with("spec/rules", json!([{"host": host, "http": {"paths": [path]}}]))
}

const GATEWAY: &str = "{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: edge},
  spec: {gatewayClassName: sandbox, listeners: [{name: http, port: 80, protocol: HTTP}]}}";

fn condition(app: &Scene, route: &str, kind: &str) -> Value {
    let route = app.get(&format!("HTTPRoute/{route}"));
    let mut conditions = route["status"]["parents"][0]["conditions"].as_array().into_iter().flatten();
    conditions.find(|one| one["type"] == kind).map(|one| one["status"].clone()).unwrap_or_default()
}

#[test]
fn a_route_loses_its_service_or_its_port() {
    let app = serving("backend");
    app.create(GATEWAY);
    app.create(&yaml(&[&route("theirs", "a.test", 80)]));
    app.wait_until("it resolves", || condition(&app, "theirs", "ResolvedRefs") == "True");
    let host = format!("{}.test", app.namespace);
    app.is_quiet(&[&web("web:1"), &front().with("spec/ports/0/name", "main"), &ingress("own", &host, "main")]);
    assert_eq!(app.hazards(&[&web("web:1"), &front(), &ingress("own", &host, "main")]), ["no-backend likely"]);
    assert_eq!(app.hazards(&[&web("web:1"), &front().with("spec/ports/0/port", 81)]), ["no-backend certain"]);
    app.on_app(&["delete", "-y"]).exits(1).says("HTTPRoute/theirs will lead nowhere");
    app.force(&[&web("web:1"), &front().with("metadata/name", "shop")], "no-backend certain");
    app.wait_until("it leads nowhere", || condition(&app, "theirs", "ResolvedRefs") == "False");
}

#[test]
fn a_route_claims_the_host_and_path_of_somebody_elses() {
    let (app, other) = (serving("collision"), Scene::new("neighbour"));
    let host = format!("{}.test", app.namespace);
    app.create(GATEWAY);
    app.create(&yaml(&[&route("theirs", &host, 80)]));
    other.create(&yaml(&[&ingress("theirs", &host, "http")]));
    let with = |route: &Value| app.hazards(&[&web("web:1"), &front(), route]);
    assert_eq!(with(&ingress("own", &host, "http")), ["route-collision likely"]);
    assert!(with(&ingress("own", &host, "http").with("spec/rules/0/http/paths/0/path", "/api")).is_empty());
    assert!(with(&route("own", &host, 80).with("spec/rules/0/matches", json!([{"method": "POST"}]))).is_empty());
    app.force(&[&web("web:1"), &front(), &route("own", &host, 80)], "route-collision likely");
    app.wait_until("nothing has refused either", || {
        ["own", "theirs"].iter().all(|one| condition(&app, one, "Accepted") == "True")
    });
}

#[test]
fn a_route_is_switched_to_a_service_whose_pods_are_not_ready() {
    let app = serving("switched");
    let to = |name: &str| {
        ingress("own", &format!("{}.test", app.namespace), "http")
            .with("spec/rules/0/http/paths/0/backend/service/name", name)
    };
    app.apply(&yaml(&[&web("web:1"), &front(), &to("web")])).succeeds();
    let (next, its_service) = (deployment("next", "web:2").pods("start-after", "1h"), service("next"));
    app.is_quiet(&[&next, &its_service, &to("next").annotated("towline/needs", "Deployment/next")]);
    app.force(&[&next, &its_service, &to("next")], "traffic-gap certain");
    assert_eq!(app.get("Ingress/own")["spec"]["rules"][0]["http"]["paths"][0]["backend"]["service"]["name"], "next");
    assert_eq!(app.endpoints_of("next"), 0);
}

#[test]
fn a_descriptions_services_keep_a_ready_pod_while_their_components_move() {
    let app = Scene::new("moving");
    let pods = "replicas: 1, podAnnotations: {sandbox.towline/start-after: 1s}";
    let apply = |rest: &str| {
        let components = "components: {orders: {port: 8001}, billing: {port: 8002}}";
        app.write("towline.yaml", &format!("app: test\n{components}\n{rest}"));
        app.towline(&["apply", "-y"]).succeeds().never_says("traffic-gap");
    };
    let backend =
        |components| format!("backend: {{image: x, replicas: 1, components: {components}, ports: {{admin: 9000}}}}");
    apply(&format!("workloads: {{{}}}", backend("[orders, billing]")));
    app.wait_until("they serve", || ["orders", "billing", "backend"].iter().all(|name| app.endpoints_of(name) > 0));
    let slices = app.watch("EndpointSlice");
    let apart = format!("workloads: {{{}, bills: {{image: x, components: [billing], {pods}}}}}", backend("[orders]"));
    apply(&apart);
    apply(&format!("{apart}\nmono: {{image: x, {pods}}}"));
    let slices = slices.stop();
    assert!(slices.iter().all(|slice| ready_endpoints(slice) > 0), "{slices:#?}");
}
