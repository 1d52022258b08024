use serde_json::json;

use crate::harness::Scene;
use crate::manifests::*;

#[test]
fn adoption_needs_consent_restarts_nothing_and_lets_fields_be_dropped() {
    let app = Scene::new("adopt");
    let reads_flags = json!([{"configMapRef": {"name": "flags"}}]);
    let web =
        deployment("web", "web:1").container("envFrom", reads_flags).container("ports", json!([{"containerPort": 80}]));
    let (flags, front, data) =
        (config("flags", json!({"a": "1"})), service("web").with("spec/type", "NodePort"), claim("data", "1Gi"));
    let old = yaml(&[
        &web.clone().with("spec/minReadySeconds", 1),
        &flags,
        &front,
        &data,
        &config("other", json!({"a": "1", "dropped": "1"})),
    ]);
    app.write("old.yaml", &old.replace("web:1", "web:latest"));
    app.kubectl(&["apply", "-f", "old.yaml"]).succeeds();
    app.write("old.yaml", &old);
    app.kubectl(&["apply", "-f", "old.yaml"]).succeeds();
    app.kubectl(&["rollout", "status", "deployment/web"]).succeeds();
    app.wait_until("one pod is left", || app.pod_uids("web").len() == 1);
    app.edit("ConfigMap/other", "operator", json!({"data": {"theirs": "1"}}));
    let (pods, before) = (app.pod_uids("web"), app.get("Service/web"));

    let other = config("other", json!({"a": "1"}));
    app.apply(&yaml(&[&web, &flags, &front, &data, &other]))
        .exits(1)
        .says("Deployment/web exists and belongs to no Towline app")
        .says("--adopt");
    app.converge(&[&web, &flags, &front, &data, &other], &["--adopt"])
        .says("-   dropped: \"1\"")
        .says("-   minReadySeconds: 1");
    assert_eq!(app.pod_uids("web"), pods);
    assert_eq!(app.get("Service/web")["spec"], before["spec"]);
    let live = app.get("ConfigMap/other");
    assert_eq!(
        (&live["data"], managers(&live)),
        (&json!({"a": "1", "theirs": "1"}), vec!["operator".into(), "towline".into()])
    );
    assert!(live["metadata"]["annotations"].is_null());

    app.converge(&[&web.clone().annotated("note", "x"), &flags, &front, &data], &[]);
    assert_eq!(app.pod_uids("web"), pods);
    app.converge(&[&web, &flags.with("data/a", "2"), &front, &data], &[]);
    assert_ne!(app.pod_uids("web"), pods);
}

#[test]
fn a_field_from_before_a_move_to_server_side_apply_can_be_dropped() {
    let app = Scene::new("moved");
    app.write("old.yaml", &yaml(&[&config("flags", json!({"a": "1", "b": "1"}))]));
    app.kubectl(&["create", "-f", "old.yaml"]).succeeds();
    app.kubectl(&["apply", "--server-side", "-f", "old.yaml"]).succeeds();
    app.converge(&[&config("flags", json!({"a": "1", "b": "1"}))], &["--adopt"]);
    app.converge(&[&config("flags", json!({"a": "1"}))], &[]).says("-   b: \"1\"");
    assert_eq!(app.get("ConfigMap/flags")["data"], json!({"a": "1"}));
}

#[test]
fn a_helm_release_is_adopted_without_a_restart() {
    let app = Scene::new("from-helm");
    let web = deployment("web", "web:1");
    app.write("chart/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}");
    app.write("chart/templates/web.yaml", &yaml(&[&web.clone().annotated("dropped", "x")]));
    app.helm(&["install", "web", "chart", "--wait"]).succeeds();
    let pods = app.pod_uids("web");
    app.converge(&[&web], &["--adopt"]);
    let live = app.get("Deployment/web");
    assert_eq!((app.pod_uids("web"), managers(&live)), (pods, vec!["towline".into()]));
    assert!(live["metadata"]["annotations"]["dropped"].is_null());
}

#[test]
fn another_apps_object_is_refused_by_name_and_can_be_handed_over() {
    let app = Scene::new("handover");
    let web = deployment("web", "web:1").container("envFrom", json!([{"configMapRef": {"name": "flags"}}]));
    let (flags, rest) = (config("flags", json!({"a": "1"})), config("rest", json!({})));
    app.converge(&[&web, &flags, &rest], &[]);
    let (before, pods) = (uid(&app.get("Deployment/web")), app.pod_uids("web"));
    app.write("taker.yaml", &yaml(&[&web, &flags]));
    let take = |flags: &[&str]| app.towline(&[&["apply", "-y", "-f", "taker.yaml", "--app", "taker"], flags].concat());
    take(&["--adopt", "--conflicts", "force"])
        .exits(1)
        .says("Deployment/web belongs to app `test`")
        .says("--adopt-from");
    take(&["--adopt-from", "test"]).succeeds().says("taken over from app");
    app.apply(&yaml(&[&web, &flags, &rest])).exits(1).says("belongs to app `taker`");
    app.converge(&[&rest], &[]);
    app.on_app(&["delete", "-y"]).succeeds();
    take(&[]).succeeds().says("No changes");
    assert_eq!((uid(&app.get("Deployment/web")), app.pod_uids("web")), (before, pods));
}

#[test]
fn an_object_that_is_being_deleted_is_waited_out() {
    let app = Scene::new("leaving");
    let old =
        app.create(&yaml(&[&config("flags", json!({})).with("metadata/finalizers", json!(["example.com/slow"]))]));
    app.delete("ConfigMap/flags");
    let mut run = app.start_apply(&[&config("flags", json!({"a": "1"}))], &[]);
    run.wait_for_output("held by finalizer example.com/slow");
    app.edit("ConfigMap/flags", "test", json!({"metadata": {"finalizers": null}}));
    run.finish().succeeds();
    assert_ne!(uid(&app.get("ConfigMap/flags")), uid(&old));
}
