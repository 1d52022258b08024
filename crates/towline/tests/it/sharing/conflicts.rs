use serde_json::{Value, json};

use crate::harness::{Fault, Scene};
use crate::manifests::*;

fn container(fields: Value) -> Value {
    json!({"spec": {"template": {"spec": {"containers": [fields.with("name", "main")]}}}})
}

#[test]
fn an_object_added_later_never_conflicts_with_ourselves() {
    let app = Scene::new("self");
    let first = config("first", json!({}));
    app.converge(&[&first], &[]);
    app.converge(&[&first, &config("added", json!({"a": "1", "b": "1"}))], &[]);
    app.converge(&[&first, &config("added", json!({"a": "2"}))], &["--conflicts", "stop"]);
    let added = app.get("ConfigMap/added");
    assert_eq!((&added["data"], managers(&added)), (&json!({"a": "2"}), vec!["towline".into()]));
}

#[test]
fn hand_edits_are_drift_unless_the_policy_is_stop() {
    let app = Scene::new("drift");
    let web = deployment("web", "web:1");
    app.converge(&[&web], &[]);
    app.kubectl(&["scale", "deployment/web", "--replicas", "3"]).succeeds();
    app.kubectl(&["set", "image", "deployment/web", "main=web:hotfix"]).succeeds();
    let image_conflict = r#"spec.template.spec.containers[name=main].image was set to "web:hotfix" by kubectl-set; the app wants "web:1""#;
    let proxy = app.proxy(|_| Fault::Pass);
    app.apply_with(&yaml(&[&web]), &["--conflicts", "stop", "--kubeconfig", proxy.kubeconfig()])
        .exits(1)
        .says(image_conflict);
    assert!(!proxy.requests().iter().any(|request| request.is_write()));
    app.converge(&[&web], &[])
        .says(&format!("drift, taken back: {image_conflict}"))
        .says("spec.replicas was set to 3 by kubectl; the app wants 1");
    let live = app.get("Deployment/web");
    assert_eq!((&live["spec"]["replicas"], image(&live)), (&json!(1), &json!("web:1")));
}

#[test]
fn a_controllers_field_stops_the_plan_unless_forced() {
    let app = Scene::new("controller");
    let flags = config("flags", json!({"a": "1", "b": "1"}));
    app.converge(&[&flags], &[]);
    app.edit("ConfigMap/flags", "operator", json!({"data": {"a": "2", "theirs": "1"}}));
    app.edit("ConfigMap/flags", "k9s", json!({"data": {"b": "2"}}));
    let plan = app.plan_with(&yaml(&[&flags]), &["-o", "json"]).exits(1).json();
    assert_eq!(
        plan["blockers"][0]["conflicts"],
        json!([{"field": "data.a", "owner": "operator", "live": "\"2\"", "wanted": "\"1\""}])
    );
    app.apply(&yaml(&[&flags])).exits(1).says("--conflicts force");
    app.converge(&[&flags], &["--conflicts", "force"]).says("taken by force: data.a");
    assert_eq!(app.get("ConfigMap/flags")["data"], json!({"a": "1", "b": "1", "theirs": "1"}));
}

#[test]
fn a_controller_that_comes_between_plan_and_forced_write_is_not_overrun() {
    let app = Scene::new("between");
    let flags = config("flags", json!({"a": "1", "b": "1"}));
    app.converge(&[&flags], &[]);
    app.edit("ConfigMap/flags", "kubectl-edit", json!({"data": {"a": "2"}}));
    let objects = app.objects();
    let proxy = app.proxy(move |request| {
        if request.is_write() && request.path.ends_with("/flags") {
            objects.edit("ConfigMap/flags", "operator", json!({"data": {"b": "2"}}));
        }
        Fault::Pass
    });
    app.apply_with(&yaml(&[&flags]), &["--kubeconfig", proxy.kubeconfig()])
        .exits(1)
        .says("data.b was set to \"2\" by operator");
    assert_eq!(app.get("ConfigMap/flags")["data"]["b"], "2");
}

#[test]
fn an_object_that_appears_between_plan_and_create_is_not_taken() {
    let app = Scene::new("appears");
    let objects = app.objects();
    let proxy = app.proxy(move |request| {
        if request.is_write() && request.path.ends_with("/flags") {
            objects.apply_as("other", &yaml(&[&config("flags", json!({"theirs": "1"}))]));
        }
        Fault::Pass
    });
    app.apply_with(&yaml(&[&config("flags", json!({"a": "1"}))]), &["--kubeconfig", proxy.kubeconfig()])
        .exits(1)
        .says("belongs to no Towline app");
    app.on_app(&["delete", "-y"]).succeeds();
    assert_eq!(app.get("ConfigMap/flags")["data"], json!({"theirs": "1"}));
}

#[test]
fn a_field_added_by_hand_is_listed_and_kept_unless_it_collides() {
    let app = Scene::new("added");
    let probe = json!({"httpGet": {"path": "/", "port": 80}});
    let web = deployment("web", "web:1")
        .container("env", json!([{"name": "A", "value": "1"}]))
        .container("readinessProbe", probe);
    let objects = [&web, &service("web")];
    app.converge(&objects, &[]);
    app.edit("Deployment/web", "kubectl-edit", container(json!({"env": [{"name": "DEBUG", "value": "1"}]})));
    app.plan_with(&yaml(&objects), &["--check"])
        .succeeds()
        .says("added by hand (kubectl-edit) and kept: spec.template.spec.containers[name=main].env[name=DEBUG]");

    let env = json!([{"name": "A", "value": null, "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]);
    app.edit(
        "Deployment/web",
        "kubectl-edit",
        container(json!({"env": env, "readinessProbe": {"httpGet": null, "exec": {"command": ["true"]}}})),
    );
    app.kubectl(&[
        "patch",
        "service/web",
        "--type",
        "json",
        "-p",
        r#"[{"op": "replace", "path": "/spec/ports/0/port", "value": 81}]"#,
    ])
    .succeeds();
    app.plan_with(&yaml(&objects), &["--conflicts", "stop"]).exits(1).says("readinessProbe.exec");
    app.converge(&objects, &[])
        .says("drift, taken back: spec.template.spec.containers[name=main].env[name=A].valueFrom");
    let live = &app.get("Deployment/web")["spec"]["template"]["spec"]["containers"][0];
    let mut env = live["env"].as_array().unwrap().clone();
    env.sort_by_key(Value::to_string);
    assert_eq!(json!(env), json!([{"name": "A", "value": "1"}, {"name": "DEBUG", "value": "1"}]));
    assert!(live["readinessProbe"]["exec"].is_null());
    assert_eq!(
        app.get("Service/web")["spec"]["ports"],
        json!([{"name": "http", "port": 80, "protocol": "TCP", "targetPort": 80}])
    );
}

#[test]
fn a_pause_that_we_did_not_declare_fails_only_a_new_template() {
    let app = Scene::new("pause");
    app.converge(&[&deployment("web", "web:1")], &[]);
    app.kubectl(&["rollout", "pause", "deployment/web"]).succeeds();
    app.converge(&[&deployment("web", "web:1").annotated("note", "x")], &[]);
    app.apply(&yaml(&[&deployment("web", "web:2")])).exits(1).says("paused by somebody else");
    assert_eq!(image(&app.get("Deployment/web")), "web:1");
}

#[test]
fn a_new_field_manager_takes_over_from_the_old_one() {
    let app = Scene::new("manager");
    app.converge(&[&config("flags", json!({"a": "1", "b": "1"}))], &[]);
    app.converge(
        &[&config("flags", json!({"a": "2"})).annotated("towline/field-manager", "team")],
        &["--conflicts", "stop"],
    );
    let live = app.get("ConfigMap/flags");
    assert_eq!((&live["data"], managers(&live)), (&json!({"a": "2"}), vec!["team".into()]));
}

#[test]
fn a_description_sets_the_manager_the_editors_and_the_policy() {
    let app = Scene::new("settings");
    let describe = |more: &str| {
        app.write(
            "towline.yaml",
            &format!("app: test\nfieldManager: team\nconfigs: {{flags: {{values: {{a: one}}}}}}\n{more}"),
        )
    };
    describe("editors: [dashboard]");
    app.towline(&["apply", "-y"]).succeeds();
    assert_eq!(managers(&app.get("ConfigMap/flags")), ["team"]);
    app.edit("ConfigMap/flags", "dashboard", json!({"data": {"a": "two"}}));
    app.towline(&["plan"]).succeeds().says("drift");
    describe("editors: [dashboard]\nconflicts: stop");
    app.towline(&["plan"]).exits(1).says("by dashboard");
}
