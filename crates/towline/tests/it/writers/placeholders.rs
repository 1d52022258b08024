//! An empty value that somebody has filled in is theirs.

use super::*;

fn tls(note: &str) -> Value {
    object("v1", "Secret", "tls").with("data", json!({"tls.key": "", "tls.crt": ""})).annotated("note", note)
}

#[test]
fn a_key_that_a_script_has_filled_stays_under_every_method() {
    let app = Scene::new("filled");
    let methods = ["server", "client", "replace"];
    let secrets = |note: &str| methods.map(|method| by(method, tls(note).with("metadata/name", method)));
    let keys = || methods.map(|name| app.get(&format!("Secret/{name}"))["data"]["tls.key"].take());
    app.converge(&secrets("1").each_ref(), &[]);
    for name in methods {
        app.kubectl(&["patch", "secret", name, "-p", r#"{"stringData": {"tls.key": "filled-in"}}"#]).succeeds();
    }
    let unchanged = yaml(&secrets("1").each_ref());
    app.plan_with(&unchanged, &["--check"]).succeeds().says("filled in by kubectl-patch and kept: data.tls.key");
    assert_no_drift(&app);

    app.plan_with(&yaml(&secrets("2").each_ref()), &["--out", "saved"]).succeeds();
    app.towline(&["apply", "-y", "--plan", "saved"]).succeeds().says("3 updated").never_says("ZmlsbGVkLWlu");
    app.converge(&secrets("3").each_ref(), &["--conflicts", "force", "--drop-added"]);
    app.on_app(&["rollback", "-y"]).succeeds();
    let typed = |note: &str| secrets(note).map(|secret| secret.with("type", "kubernetes.io/tls"));
    app.converge(&typed("3").each_ref(), &["--allow-replace"]).says("3 replaced");
    app.converge(&typed("4").each_ref(), &[]);
    assert_eq!(keys(), ["ZmlsbGVkLWlu"; 3]);

    // A value of our own takes the key back, and is ours to empty again.
    app.converge(&typed("4").map(|secret| secret.with("data/tls.key", "b3Vycw==")).each_ref(), &[]);
    assert_eq!(keys(), ["b3Vycw=="; 3]);
    app.converge(&typed("4").each_ref(), &[]);
    assert_eq!(keys(), [""; 3]);
}

#[test]
fn a_filled_key_outlasts_an_adoption_and_an_interrupted_replacement() {
    let app = Scene::new("carried");
    app.apply_as("helm", &yaml(&[&tls("1").with("data/tls.key", "a2V5"), &config("flags", json!({"debug": "on"}))]));
    let flags = config("flags", json!({"debug": ""}));
    app.converge(&[&tls("1"), &flags], &["--adopt"]);
    assert_eq!(app.get("ConfigMap/flags")["data"]["debug"], "");
    let typed = tls("1").with("type", "kubernetes.io/tls");
    let proxy = app.proxy(|request| match request.is_write() && request.json()["type"] == "kubernetes.io/tls" {
        true => Fault::Status { code: 403, retry_after: None },
        false => Fault::Pass,
    });
    app.apply_with(&yaml(&[&typed, &flags]), &["--allow-replace", "--kubeconfig", proxy.kubeconfig()]).exits(1);
    assert!(app.find("Secret/tls").is_none());
    app.converge(&[&typed, &flags], &[]);
    app.converge(&[&typed.annotated("note", "2"), &flags], &[]);
    assert_eq!(app.get("Secret/tls")["data"], json!({"tls.key": "a2V5", "tls.crt": ""}));
}

#[test]
fn annotations_lists_and_entries_of_lists_are_filled_in_too_but_a_variable_is_not() {
    let app = Scene::new("blanks");
    let list = json!({"type": "array", "items": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let properties = json!({"token": {"type": "string"}, "peers": list, "servers": list});
    let definition = definition(&app, &[&version("v1", true, properties)]);
    let objects = |note: &str| {
        let widget = widget(&app.namespace, json!({"token": "", "peers": [], "servers": [{"url": "a", "ca": ""}]}));
        let web =
            idle("web", "web:1").container("env", json!([{"name": "DEBUG", "value": ""}])).annotated("address", "");
        [definition.clone(), widget.annotated("note", note), web]
    };
    app.converge(&objects("1").each_ref(), &[]);
    let filled = json!({"token": "t", "peers": [{"host": "p"}], "servers": [{"url": "a", "ca": "c"}]});
    patch_widget(&app, ("v1", "one"), "kubectl-patch", json!({"spec": filled}));
    app.edit("Deployment/web", "operator", json!({}).annotated("address", "10.0.0.1"));
    app.kubectl(&["set", "env", "deployment/web", "DEBUG=1"]).succeeds();
    app.converge(&objects("2").each_ref(), &[]).says("drift, taken back: spec.template.spec.containers[name=main].env");
    app.converge(&objects("3").each_ref(), &[]);
    assert_eq!(get_widget(&app, "one")["spec"], filled);
    let web = app.get("Deployment/web");
    assert_eq!(web["metadata"]["annotations"]["address"], "10.0.0.1");
    assert_eq!(web["spec"]["template"]["spec"]["containers"][0]["env"], json!([{"name": "DEBUG"}]));
    remove(&app);
}
