use serde_json::json;

use crate::harness::{Fault, Scene};
use crate::manifests::*;

#[test]
fn bad_input_is_refused_with_its_place_before_anything_is_written() {
    let app = Scene::new("bad");
    let good = yaml(&[&config("flags", json!({}))]);
    app.apply(&good).succeeds();
    let proxy = app.proxy(|_| Fault::Pass);
    let after_good = |object: serde_json::Value| format!("{good}---\n{}", yaml(&[&object]));
    let rows = [
        ("a: [\n".to_owned(), "app.yaml:"),
        ("apiVersion: v1\nmetadata: {name: x}\n".into(), "`kind`"),
        ("apiVersion: v1\nkind: ConfigMap\n".into(), "name"),
        (after_good(object("apps/v1", "Deploymnet", "web")), "did you mean Deployment in apps/v1?"),
        (after_good(object("extensions/v1beta1", "Ingress", "web")), "networking.k8s.io/v1"),
        (after_good(object("batch/v1beta1", "CronJob", "web")), "it serves CronJob as batch/v1"),
        (after_good(config("flags", json!({})).with("metadata/namespace", "$NS")), "app.yaml:1:1"),
        (
            after_good(deployment("web", "web:1").with("spec/replicass", 2)),
            "spec.replicass: field not declared in schema",
        ),
        (after_good(deployment("web", "web:1").with("spec/replicas", -1)), "spec.replicas: Invalid value"),
        (after_good(config("far", json!({})).with("metadata/namespace", "no-such-namespace")), "which does not exist"),
        (after_good(secret("towline.test", json!({}))), "release records"),
    ];
    for (text, expected) in rows {
        app.apply_with(&text, &["--kubeconfig", proxy.kubeconfig()])
            .exits(2)
            .says(expected)
            .says("app.yaml")
            .says("hint:");
    }
    app.apply("# nothing\n---\n").exits(2).says("holds no objects");
    assert!(!proxy.requests().iter().any(|request| request.is_write()));
    assert_eq!(app.names("ConfigMap"), ["flags"]);
}

#[test]
fn a_mistyped_field_is_found_even_before_its_namespace_exists() {
    let app = Scene::without_namespace("typo");
    app.apply(&yaml(&[&deployment("web", "web:1").with("spec/replicass", 2)])).exits(2).says("replicass");
    assert!(app.find(&format!("Namespace/{}", app.namespace)).is_none());
}

#[test]
fn no_cluster_is_said_at_once_with_a_next_step() {
    let app = Scene::new("nowhere");
    let text = yaml(&[&config("flags", json!({}))]);
    app.plan_with(&text, &["--kubeconfig", "absent"]).exits(2).says("cannot read absent").says("--sandbox");
    app.plan_with(&text, &["--context", "absent"]).exits(2).says("no context `absent`").says("choose one of: test");
    let proxy = app.proxy(|_| Fault::Disconnect);
    app.plan_with(&text, &["--kubeconfig", proxy.kubeconfig()])
        .exits(1)
        .says("cannot discover the API")
        .says("check that the cluster runs");
}

#[test]
fn missing_rights_are_found_before_anything_is_written() {
    let app = Scene::new("rights");
    let text = yaml(&[&config("flags", json!({})), &service("web")]);
    app.apply_with(&text, &["--as", "nobody"]).exits(1).says("forbidden").says("hint: ask for that right");
    let rules = json!([
        {"apiGroups": [""], "resources": ["secrets", "configmaps"], "verbs": ["*"]},
        {"apiGroups": [""], "resources": ["services"], "verbs": ["get"]},
    ]);
    app.create(&yaml(&[&object("rbac.authorization.k8s.io/v1", "Role", "some").with("rules", rules)]));
    app.kubectl(&["create", "rolebinding", "some", "--role", "some", "--user", "somebody"]).succeeds();
    app.apply_with(&text, &["--as", "somebody"]).exits(1).says("the server refuses Service/web").says("app.yaml:");
    assert_eq!([app.names("ConfigMap"), app.names("Secret")].concat(), [""; 0]);
}
