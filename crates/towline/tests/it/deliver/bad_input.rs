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

#[test]
fn a_file_that_has_lost_its_objects_prunes_nothing_until_it_is_deleted() {
    let app = Scene::new("emptied");
    let holding =
        |names: &[&str]| names.iter().map(|name| yaml(&[&config(name, json!({}))]) + "\n---\n").collect::<String>();
    let apply = |folder: &str| app.on_app(&["apply", "-y", "-f", folder]);
    app.write("k8s/a.yaml", &holding(&["a", "b", "c"]));
    app.write("k8s/later.yaml", "# nothing yet\n");
    apply("k8s").succeeds();
    // A move changes no object, and must be recorded all the same.
    app.write("k8s/a.yaml", &holding(&["a", "c"]));
    let generated = app.write("k8s/sub/b.yaml", &holding(&["b"]));
    apply("k8s").succeeds();
    for text in ["", "# generated\n", r#"{"message": "Not Found"}"#, "{apiVersion: v1, kind: List, items: []}"] {
        app.write("k8s/sub/b.yaml", text);
        let elsewhere = app.dir().join("k8s");
        apply(elsewhere.to_str().unwrap()).exits(2).says("sub/b.yaml").says("held ConfigMap/b").says("delete the file");
    }
    assert_eq!(app.names("ConfigMap"), ["a", "b", "c"]);
    std::fs::remove_file(generated).unwrap();
    app.write("k8s/a.yaml", &holding(&["a"]));
    apply("k8s").succeeds();
    assert_eq!(app.names("ConfigMap"), ["a"]);
}

#[test]
fn the_revision_tells_the_file_where_the_inventory_does_not() {
    let app = Scene::new("emptied-named");
    for name in ["a", "b"] {
        app.write(&format!("k8s/{name}.yaml"), &yaml(&[&config(name, json!({}))]));
    }
    app.on_app(&["apply", "-y", "-f", "k8s/a.yaml", "-f", "k8s/b.yaml"]).succeeds();
    app.write("k8s/b.yaml", "");
    app.on_app(&["plan", "-f", "k8s"]).exits(2).says("held ConfigMap/b");
}

#[test]
fn a_flag_beats_its_variable_and_an_empty_variable_is_unset() {
    let app = Scene::without_namespace("variables");
    app.write("towline.yaml", "app: test\nconfigs: {c: {}}\nenvironments: {dev: {default: true}}");
    let run = |flags: &[&str], variables: &[(&str, &str)]| {
        app.run(app.command(&[&["plan"], flags].concat()).envs(variables.iter().copied()))
    };
    let bad = [("TOWLINE_TIMEOUT", "soon"), ("TOWLINE_OUTPUT", "xml"), ("TOWLINE_CONFLICTS", "never")];
    run(&["--timeout", "1m", "-o", "text", "--conflicts", "stop"], &bad).succeeds();
    for (name, value) in bad {
        run(&[], &[(name, value)]).exits(2).says(name).says(value);
    }
    let names = "FILE APP NAMESPACE ENV INPUTS CONTEXT AS SANDBOX TIMEOUT STEADY OUTPUT CONFLICTS";
    let names: Vec<_> = names.split(' ').map(|name| format!("TOWLINE_{name}")).collect();
    run(&[], &names.iter().map(|name| (name.as_str(), "")).collect::<Vec<_>>()).succeeds().says("dev");
    run(&["--as", ""], &[]).exits(2).says("--as");
    run(&["--help"], &bad).succeeds().says("TOWLINE_TIMEOUT");
}
