use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use crate::harness::{Fault, Scene};
use crate::manifests::*;

#[test]
fn a_first_plan_works_without_its_namespace_and_definition_and_writes_nothing() {
    let app = Scene::without_namespace("first");
    let namespace = object("v1", "Namespace", &app.namespace);
    let objects = [
        &widget(&app.namespace, json!({"size": "s"})),
        &widget_definition(&app.namespace, &["size"]),
        &namespace,
        &config("flags", json!({})),
    ];
    let proxy = app.proxy(|_| Fault::Pass);
    let plan = app.plan_with(&yaml(&objects), &["--kubeconfig", proxy.kubeconfig(), "-o", "json"]).succeeds().json();
    let notes: Vec<_> =
        plan["changes"].as_array().unwrap().iter().map(|change| change["notes"][0]["note"].as_str()).collect();
    assert_eq!(notes, [Some("unchecked"), None, None, Some("unchecked")]);
    assert_eq!(plan["counts"]["create"], 4);
    assert!(!proxy.requests().iter().any(|request| request.is_write()));
    app.converge(&objects, &[]);

    let grown = [
        &widget(&app.namespace, json!({"size": "s", "colour": "red"})),
        &widget_definition(&app.namespace, &["size", "colour"]),
        &namespace,
    ];
    app.plan(&yaml(&grown))
        .succeeds()
        .says("colour: red")
        .says("not checked by the server: its CRD is part of this change");
    app.converge(&grown, &[]);
    assert_eq!(app.get(&format!("Widget.{}.test/one", app.namespace))["spec"]["colour"], "red");
}

#[test]
fn another_spelling_a_default_or_an_empty_value_is_no_change() {
    let app = Scene::new("spelling");
    let web = |cpu, memory| {
        deployment("web", "web:1").container("resources", json!({"limits": {"cpu": cpu, "memory": memory}}))
    };
    app.converge(&[&web("1000m", "1024Mi")], &[]);
    let respelled = web("1", "1Gi")
        .container("env", json!([]))
        .container("imagePullPolicy", json!("IfNotPresent"))
        .with("spec/template/spec/nodeSelector", json!({}));
    app.plan_with(&yaml(&[&respelled]), &["--check"]).succeeds();
    app.plan_with(&yaml(&[&web("1.0", "1048576Ki")]), &["--check", "--read-only"]).succeeds().says("Approximate");
    app.apply(&yaml(&[&respelled])).succeeds();
    assert_eq!(app.results(), ["succeeded"]);
}

#[test]
fn a_hand_edit_to_any_declared_field_shows_on_the_fast_path() {
    let app = Scene::new("fast-path");
    let web = deployment("web", "web:1")
        .annotated("team", "a")
        .with("metadata/finalizers", json!(["example.com/a"]))
        .container("env", json!([{"name": "A", "value": "1"}]));
    let objects = [&web, &config("flags", json!({"a": "1"})), &secret("db", json!({"password": "one"}))];
    app.converge(&objects, &[]);
    let container = |fields: serde_json::Value| json!({"spec": {"template": {"spec": {"containers": [fields.with("name", "main")]}}}});
    let edits = [
        ("Deployment/web", json!({"spec": {"replicas": 0}})),
        ("Deployment/web", json!({"metadata": {"annotations": {"team": null}}})),
        ("Deployment/web", json!({"metadata": {"finalizers": null}})),
        ("Deployment/web", container(json!({"env": [{"name": "A", "value": "2"}]}))),
        ("ConfigMap/flags", json!({"data": null})),
        ("ConfigMap/flags", json!({"metadata": {"labels": null}})),
        ("Secret/db", json!({"stringData": {"password": "two"}})),
    ];
    for (target, edit) in edits {
        app.edit(target, "kubectl-edit", edit);
        app.plan_with(&yaml(&objects), &["--check"]).exits(3).says(&format!("~ update    {target}"));
        app.converge(&objects, &[]);
    }
    app.edit("Deployment/web", "test", json!({"metadata": {"finalizers": null}}));
}

#[test]
fn no_output_shows_a_secret_value() {
    let app = Scene::new("masks");
    let markers = ["first-marker-value", "second-marker-value", "third-marker-value"];
    app.write("old.yaml", &yaml(&[&secret("db", json!({"password": markers[0], "same": "x"}))]));
    app.kubectl(&["apply", "-f", "old.yaml"]).succeeds();
    let new = secret("db", json!({"password": markers[1], "same": "x"}));
    let mut runs = vec![
        app.plan_with(&yaml(&[&new]), &["--adopt"])
            .succeeds()
            .says("password: (hidden, old value)")
            .says("password: (hidden, new value)"),
        app.plan_with(&yaml(&[&new]), &["--adopt", "-o", "json", "--out", "saved.plan"]).succeeds(),
        app.on_app(&["render", "-f", "app.yaml"]).succeeds(),
        app.apply_with(&yaml(&[&new]), &["--adopt", "--debug"]).succeeds(),
    ];
    app.edit("Secret/db", "rotator", json!({"stringData": {"password": markers[2]}}));
    runs.push(app.plan(&yaml(&[&new])).exits(1).says("data.password was set to (hidden) by rotator"));
    let invalid =
        secret("pull", json!({".dockerconfigjson": markers[2]})).with("type", "kubernetes.io/dockerconfigjson");
    runs.push(app.plan_with(&yaml(&[&invalid]), &["-o", "json"]).exits(2));
    let saved = std::fs::read_to_string(app.dir().join("saved.plan")).unwrap();
    for form in markers.into_iter().flat_map(|marker| [marker.to_owned(), STANDARD.encode(marker)]) {
        runs.iter().for_each(|run| drop(run.never_says(&form)));
        assert!(!saved.contains(&form));
    }
}

#[test]
fn a_broken_aggregated_api_matters_only_to_its_own_objects() {
    // While it exists, no namespace of the cluster can finish being deleted, so this has a cluster with few tests.
    let app = Scene::bare("aggregated");
    let group = format!("{}.test", app.namespace);
    let definition = widget_definition(&app.namespace, &[]);
    let flags = config("flags", json!({}));
    app.converge(&[&definition, &widget(&app.namespace, json!({})), &flags], &[]);
    let backend = json!({"service": {"namespace": app.namespace, "name": "absent"}, "insecureSkipTLSVerify": true});
    let spec = backend
        .with("group", &*group)
        .with("version", "v1")
        .with("groupPriorityMinimum", 1000)
        .with("versionPriority", 100);
    let name = format!("v1.{group}");
    let target = format!("APIService/{name}");
    app.edit(&target, "test", json!({"metadata": {"labels": null}, "spec": spec}));
    app.wait_until("the API is broken", || app.get(&target)["status"]["conditions"][0]["status"] == "False");

    app.apply(&yaml(&[&definition, &flags.with("data/a", "1")]))
        .succeeds()
        .says("keep      Widget/one")
        .says("cannot be read");
    assert_eq!(app.get("ConfigMap/flags")["data"]["a"], "1");
    app.plan(&yaml(&[&widget(&app.namespace, json!({}))])).exits(1).says("does not answer");
    app.delete(&target);
    app.wait_until("the API is back", || {
        app.kubectl(&["get", &format!("widgets.{group}"), "one"]).stdout.contains("one")
    });
    app.wait_until("the widget is pruned", || {
        app.apply(&yaml(&[&definition])).succeeds().stdout.contains("delete    Widget/one")
    });
}
