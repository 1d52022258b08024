//! Leaving an app to another tool.

use serde_json::{Value, json};

use crate::harness::Scene;
use crate::manifests::*;

fn objects(image: &str, is_full: bool) -> [Value; 3] {
    let mut web = deployment("web", image).container("envFrom", json!([{"secretRef": {"name": "db"}}]));
    let mut data = json!({"password": "aHVudGVyMmh1bnRlcjI="});
    if is_full {
        web = web.container("env", json!([{"name": "OLD", "value": "1"}])).with("spec/minReadySeconds", 1);
        data["old"] = "MQ==".into();
    }
    [web, object("v1", "Secret", "db").with("data", data), service("web")]
}

fn text(image: &str, is_full: bool) -> String {
    yaml(&Vec::from_iter(&objects(image, is_full)))
}

/// Disowns the app, and checks that no pod restarts and nothing of ours is left outside the pod template.
#[track_caller]
fn disown(app: &Scene, flags: &[&str]) {
    let pods = app.pod_uids("web");
    app.towline(&[&["disown", "--app", "test", "-y"], flags].concat()).succeeds().says("Disowned");
    for name in ["Deployment/web", "Secret/db", "Service/web"] {
        let metadata = app.get(name)["metadata"].to_string();
        assert!(!metadata.contains("towline") && !metadata.contains("aHVudGVy"), "{metadata}");
    }
    assert_eq!(app.pod_uids("web"), pods);
    assert!(app.names("Secret").iter().chain(&app.names("Lease")).all(|name| !name.starts_with("towline")));
}

#[track_caller]
fn assert_carried_on(app: &Scene) {
    let web = app.get("Deployment/web");
    assert_eq!((image(&web), web["spec"].get("minReadySeconds")), (&json!("web:2"), None));
    assert_eq!(web["spec"]["template"]["spec"]["containers"][0].get("env"), None);
    assert_eq!(app.get("Secret/db")["data"].get("old"), None);
}

#[test]
fn kubectl_carries_on_in_either_mode_and_removes_fields() {
    for (mode, method) in
        [("--server-side=false", "server"), ("--server-side", "server"), ("--server-side=false", "client")]
    {
        let app = Scene::new("disown-kubectl");
        app.write("k8s/all.yaml", &text("web:1", true));
        app.apply_description(&format!("manifests: k8s\ndelivery: [{{method: {method}}}]")).succeeds();
        let template = app.get("Deployment/web")["spec"]["template"].take();
        disown(&app, &[]);
        if mode != "--server-side" {
            app.kubectl(&["apply", "-f", "k8s"]).succeeds();
            assert_eq!(app.get("Deployment/web")["spec"]["template"], template);
        }
        app.write("k8s/all.yaml", &text("web:2", false));
        app.kubectl(&["apply", mode, "-f", "k8s"]).succeeds();
        assert_carried_on(&app);
    }
}

#[test]
fn helm_carries_on_with_its_old_release_or_with_a_new_one_and_removes_fields() {
    for is_from_helm in [true, false] {
        let app = Scene::new("disown-helm");
        app.write("demo/Chart.yaml", "apiVersion: v2\nname: demo\nversion: 1.0.0\n");
        app.write("demo/templates/all.yaml", &text("web:0", true));
        if is_from_helm {
            app.helm(&["install", "demo", "./demo"]).succeeds();
        }
        app.write("demo/templates/all.yaml", &text("web:1", true));
        app.put_description(if is_from_helm { "charts: {demo: {chart: demo}}" } else { "manifests: demo/templates" });
        app.towline(&["apply", "-y", "--adopt"]).succeeds();
        disown(&app, if is_from_helm { &[] } else { &["--helm-release", "demo"] });
        if !is_from_helm {
            app.helm(&["install", "demo", "./demo"]).succeeds();
        }
        app.write("demo/templates/all.yaml", &text("web:2", false));
        app.helm(&["upgrade", "demo", "./demo"]).succeeds();
        assert_carried_on(&app);
    }
}

#[test]
fn a_disowned_target_is_neither_pruned_nor_taken_back_and_no_delete_command_runs() {
    let app = Scene::new("disown-target");
    app.kubectl(&["create", "configmap", "theirs"]).succeeds();
    let rest = "configs: {settings: {values: {a: b}}}\namend: [{object: ConfigMap/theirs, set: {data: {ours: x}}}]
commands: {note: {create: ['true'], delete: [touch, journal]}}";
    app.apply_description(&format!("workloads: {{web: {{image: web:1}}}}\n{rest}")).succeeds();
    app.towline(&["disown", "web"]).exits(2);
    app.towline(&["disown", "web", "-y"]).succeeds();
    app.towline(&["status", "--wait"]).succeeds().never_says("Deployment/web");
    app.towline(&["apply", "-y"]).exits(1).says("--adopt");
    app.towline(&["rollback", "-y"]).exits(1).says("--adopt");
    app.apply_description(rest).succeeds();
    app.towline(&["disown", "-y"]).succeeds().says("is not run");
    assert_eq!((app.names("Deployment"), app.names("Secret")), (vec!["web".into()], vec![]));
    let theirs = app.get("ConfigMap/theirs");
    assert_eq!((&theirs["data"]["ours"], theirs.to_string().contains("towline")), (&json!("x"), false));
    assert!(!app.dir().join("journal").exists());
}
