//! How the canary gets its traffic, and how it gives it back.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;
use crate::harness::WebServer;

#[test]
fn without_a_route_the_share_is_that_of_the_pods_and_sized_from_the_live_count() {
    let description = Description {
        route: "",
        web: "autoscale: {max: 9, cpu: 80}, resources: {cpu: 10m}, budget: true",
        steps: "10%, 70%, approve",
        ..USUAL
    };
    let app = description.installed("replicas");
    app.scale("Deployment/web", "kube-controller-manager", 3);
    app.wait_until("it has grown", || app.get("Deployment/web")["status"]["readyReplicas"] == 3);
    let run = apply(&app, "2", &[]).exits(4);
    run.says("25% of web on 1 pod, the nearest to 10%").says("50% of web on 3 pods, the nearest to 70%");
    run.says("HorizontalPodAutoscaler/web scales stable alone")
        .says("PodDisruptionBudget/web counts the canary's pods");
    assert_eq!(served_by(&app, "web"), ["web:1", "web:1", "web:1", "web:2", "web:2", "web:2"]);
    assert_eq!(app.names("HorizontalPodAutoscaler"), ["web"]);
    app.towline(&["canary", "continue"]).succeeds();
    assert_only(&app, "2");
}

#[test]
fn weights_follow_ready_endpoints_and_the_pods_go_after_the_weights() {
    let app = Description { steps: "10%", ..USUAL }.installed("order");
    let objects = app.objects();
    let proxy = app.proxy(move |seen| {
        let has_caught_up = || {
            let route = objects.get("HTTPRoute/web");
            route["status"]["parents"][0]["conditions"][0]["observedGeneration"] == route["metadata"]["generation"]
        };
        if seen.is_write()
            && seen.path.ends_with("httproutes/web")
            && String::from_utf8_lossy(&seen.body).contains("web-canary")
        {
            let slices = objects.list("EndpointSlice", "kubernetes.io/service-name=web-canary");
            assert_eq!(slices[0]["endpoints"][0]["conditions"]["ready"], true);
            assert!(has_caught_up());
        } else if seen.method == "DELETE" && seen.path.ends_with("deployments/web-canary") {
            assert!(has_caught_up() && !objects.get("HTTPRoute/web")["spec"].to_string().contains("web-canary"));
            assert_eq!(objects.get("Deployment/web")["status"]["updatedReplicas"], 2);
        }
        Fault::Pass
    });
    apply(&app, "2", &["--kubeconfig", proxy.kubeconfig()]).succeeds();
    let order = [
        first(&proxy, "PUT", "secrets/towline.test", |_| true),
        first(&proxy, "PATCH", "configmaps/settings-canary", |_| true),
        first(&proxy, "PATCH", "services/web", |body| body.contains("towline/track")),
        first(&proxy, "PATCH", "deployments/web-canary", |_| true),
        first(&proxy, "PATCH", "httproutes/web", |body| body.contains("\"weight\":0")),
        first(&proxy, "PATCH", "httproutes/web", |body| body.contains("\"weight\":90")),
        first(&proxy, "PATCH", "configmaps/settings", |_| true),
        first(&proxy, "PATCH", "deployments/web", |_| true),
        first(&proxy, "PATCH", "httproutes/web", |body| !body.contains("web-canary")),
        first(&proxy, "DELETE", "deployments/web-canary", |_| true),
        first(&proxy, "PATCH", "services/web", |body| !body.contains("towline/track")),
        first(&proxy, "DELETE", "configmaps/settings-canary", |_| true),
    ];
    assert!(order.is_sorted(), "{order:?}");
    assert_only(&app, "2");
}

#[test]
fn a_first_canary_restarts_nothing_to_tell_the_pods_apart() {
    let app = Scene::new("first");
    USUAL.write(&app);
    let text = std::fs::read_to_string(app.dir().join("towline.yaml")).unwrap();
    app.write("towline.yaml", &text.replace("canary: {", "canary: {enabled: false, "));
    apply(&app, "1", &[]).succeeds();
    USUAL.write(&app);
    app.towline(&["plan", "--check", "--thorough"]).succeeds();

    apply(&app, "2", &[]).exits(4).says("Nobody must restart it");
    assert_eq!(served_by(&app, "web"), ["web:1", "web:1"]);
    app.towline(&["restart", "web"]).exits(1).says("cannot be restarted during this canary");
    app.towline(&["canary", "continue"]).succeeds();
    assert_only(&app, "2");

    apply(&app, "3", &[]).exits(4).never_says("Nobody must restart it");
    app.towline(&["restart", "web"]).succeeds();
    assert_eq!(served_by(&app, "web"), ["web:2", "web:2"]);
}

#[test]
fn a_route_that_changes_with_the_release_gets_its_change_at_the_promotion() {
    let route = ROUTE.replace("{to: [web]}", "{to: [web], timeouts: {request: '${tag}s'}}");
    let app = Description { route: &route, ..USUAL }.installed("new-route");
    let timeout = || app.get("HTTPRoute/web")["spec"]["rules"][0]["timeouts"]["request"].clone();
    apply(&app, "2", &[]).exits(4);
    assert_eq!((backends(&app), timeout()), (json!([["web", 90], ["web-canary", 10]]), json!("1s")));
    app.towline(&["canary", "continue"]).succeeds().never_says("warning");
    assert_only(&app, "2");
    assert_eq!(timeout(), "2s");
    app.towline(&["plan", "--set", "tag=2", "--check", "--thorough"]).succeeds();
}

#[test]
fn a_check_of_the_public_address_sends_enough_requests_to_meet_the_canary() {
    let requests = Arc::new(AtomicUsize::new(0));
    let counter = requests.clone();
    let gateway = WebServer::replying(move |_| match counter.fetch_add(1, Ordering::SeqCst) {
        20 => ("500 Oops".into(), Vec::new()),
        _ => ("200 OK".into(), Vec::new()),
    });
    let rest = format!("checks: {{home: {{http: {{url: 'http://{}'}}}}}}", gateway.address);
    let app = Description { steps: "10%, {check: home}", rest: &rest, ..USUAL }.installed("public");
    apply(&app, "2", &[]).exits(1).says("answered 500");
    assert_only(&app, "1");
    apply(&app, "2", &[]).succeeds().says("answered 66 requests as expected");
}
