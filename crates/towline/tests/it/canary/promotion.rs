//! The way from the last step to stable alone.

use super::*;

#[test]
fn stable_gets_its_pods_back_before_its_traffic() {
    let web = "autoscale: {min: 1, max: 9, cpu: 80}, resources: {cpu: 10m}";
    let app = Description { web, steps: "100%, approve", ..USUAL }.installed("capacity");
    app.scale("Deployment/web", "kube-controller-manager", 3);
    app.wait_until("it has grown", || app.get("Deployment/web")["status"]["readyReplicas"] == 3);
    for (ending, tag) in [("abort", "1"), ("continue", "2")] {
        apply(&app, "2", &[]).exits(4);
        app.scale("Deployment/web", "kube-controller-manager", 1);
        let objects = app.objects();
        let proxy = app.proxy(move |seen| {
            if seen.is_write() && seen.path.ends_with("httproutes/web") {
                assert_eq!(objects.get("Deployment/web")["status"]["availableReplicas"], 3);
            }
            Fault::Pass
        });
        app.towline(&["canary", ending, "--kubeconfig", proxy.kubeconfig()]).succeeds();
        first(&proxy, "PATCH", "httproutes/web", |_| true);
        app.wait_until("the surplus pods are gone", || app.names("Pod").len() == 3);
        assert_only(&app, tag);
    }
    app.towline(&["plan", "--set", "tag=2", "--check", "--thorough"]).succeeds();
}

#[test]
fn the_canary_stays_until_stable_serves() {
    let app = Description { web: "rollout: {strategy: Recreate}", ..USUAL }.installed("stays");
    apply(&app, "2", &[]).exits(4);
    app.create("{apiVersion: v1, kind: ResourceQuota, metadata: {name: full}, spec: {hard: {pods: '1'}}}");
    app.wait_until("the quota counts", || app.get("ResourceQuota/full")["status"]["used"].is_object());
    let flags = ["--allow-hazard"];
    apply(&app, "2", &flags).exits(4);
    app.towline(&["canary", "continue"]).exits(1).says("the canary is still there");
    assert_eq!(served_by(&app, "web"), ["web:2"]);

    app.delete("ResourceQuota/full");
    let objects = app.objects();
    let proxy = app.proxy(move |seen| {
        if seen.method == "DELETE" && seen.path.ends_with("deployments/web-canary") {
            assert_eq!(objects.get("Deployment/web")["status"]["readyReplicas"], 2);
        }
        Fault::Pass
    });
    app.towline(&["canary", "abort", "--kubeconfig", proxy.kubeconfig()]).succeeds();
    assert_only(&app, "1");
}

#[test]
fn deployments_of_plain_manifests_move_together() {
    use crate::manifests::{deployment, service, yaml};
    let app = Scene::new("together");
    let canary = "canary: {workloads: [Deployment/web, api], steps: [50%, approve], settle: 0s}";
    app.write("towline.yaml", &format!("app: test\nmanifests: [k8s.yaml]\n{canary}"));
    let release = |web: &str, api: &str| {
        app.write(
            "k8s.yaml",
            &yaml(&[&deployment("web", web), &service("web"), &deployment("api", api), &deployment("other", web)]),
        );
        app.towline(&["apply", "-y"])
    };
    release("web:1", "api:1").succeeds();
    release("web:2", "api:2").exits(4).says("of api on").says("of web on");
    let images = || Vec::from_iter(app.list("Deployment", "").iter().map(|one| image(one).clone()));
    assert_eq!(images(), ["api:1", "api:2", "web:1", "web:1", "web:2"]);
    app.towline(&["canary", "continue"]).succeeds();
    assert_eq!(images(), ["api:2", "web:2", "web:2"]);
    release("web:3", "api:crash").exits(1);
    assert_eq!(images(), ["api:2", "web:2", "web:2"]);
}

#[test]
fn a_quota_must_have_room_for_the_rollout_beside_the_canary() {
    let app = USUAL.installed("room");
    app.create("{apiVersion: v1, kind: ResourceQuota, metadata: {name: few}, spec: {hard: {pods: '3'}}}");
    apply(&app, "2", &[]).exits(1).says("no room for one more pod beside the canary");
    app.towline(&["plan", "--set", "tag=2", "--no-canary"]).succeeds();
}

#[test]
fn what_happens_during_the_pause_counts() {
    let app = USUAL.installed("meanwhile");
    let steer = |track: &str, annotations: Value| {
        for pod in app.list("Pod", &format!("towline/track={track}")) {
            let name = format!("Pod/{}", pod["metadata"]["name"].as_str().unwrap());
            app.edit(&name, "test", json!({"metadata": {"annotations": annotations}}));
        }
    };
    apply(&app, "2", &[]).exits(4);
    app.delete("Deployment/web-canary");
    app.towline(&["canary", "continue"]).exits(1).says("Deployment/web-canary has been deleted");

    apply(&app, "2", &[]).exits(4);
    steer("canary", json!({"sandbox.towline/crash": "1", "sandbox.towline/crash-times": "1"}));
    let has_restarted = |pod: &Value| pod["status"]["containerStatuses"][0]["restartCount"] == 1;
    app.wait_until("it has restarted", || app.list("Pod", "towline/track=canary").iter().any(has_restarted));
    app.towline(&["restart", "web"]).succeeds();
    app.towline(&["canary", "continue"]).exits(1).says("has restarted");
    assert_only(&app, "1");

    apply(&app, "2", &[]).exits(4);
    steer("stable", json!({"sandbox.towline/probe": "fail"}));
    app.wait_until("no stable pod is ready", || app.get("Deployment/web")["status"]["readyReplicas"].is_null());
    app.towline(&["canary", "abort"]).exits(1).says("its canary is all that serves");
}
