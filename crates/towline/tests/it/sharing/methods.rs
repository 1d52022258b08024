use serde_json::{Value, json};

use crate::harness::Scene;
use crate::manifests::*;

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

#[test]
fn the_client_method_ends_where_classic_kubectl_does_and_they_can_take_turns() {
    let (ours, theirs) = (Scene::new("client"), Scene::new("classic"));
    let web = |env: Value| deployment("web", "web:1").annotated("towline/method", "client").container("env", env);
    let variable = |name: &str| json!({"name": name, "value": "1"});
    let steps = [
        web(json!([variable("A"), variable("B")]))
            .container("args", json!(["x"]))
            .with("spec/template/spec/volumes", json!([{"name": "v", "emptyDir": {}}])),
        web(json!([variable("C"), variable("A")]))
            .with("spec/template/spec/volumes", json!([{"name": "v", "hostPath": {"path": "/x"}}])),
        web(json!([variable("C")])).with("spec/strategy/type", "Recreate"),
    ];
    // Where kubectl puts a variable that only the server has depends on how it reuses a slice.
    let spec = |app: &Scene| {
        let mut spec = app.get("Deployment/web")["spec"].take();
        let env = spec["template"]["spec"]["containers"][0]["env"].as_array_mut().unwrap();
        env.sort_by_key(|variable| variable["name"] == "BY_HAND");
        spec
    };
    for step in &steps {
        ours.converge(&[step], &["--no-wait"]);
        theirs.write("app.yaml", &yaml(&[step]));
        theirs.kubectl(&["apply", "-f", "app.yaml"]).succeeds();
        assert_eq!(spec(&ours), spec(&theirs));
        for app in [&ours, &theirs] {
            app.kubectl(&["set", "env", "deployment/web", "BY_HAND=1"]).succeeds();
        }
    }
    ours.write("turn.yaml", &yaml(&[&web(json!([variable("D")]))]));
    ours.kubectl(&["apply", "-f", "turn.yaml"]).succeeds();
    ours.converge(&[&web(json!([variable("E")]))], &["--no-wait"]);
    assert_eq!(spec(&ours)["template"]["spec"]["containers"][0]["env"], json!([variable("E"), variable("BY_HAND")]));
}

#[test]
fn only_the_client_method_with_save_config_keeps_a_copy_on_the_object() {
    let app = Scene::new("copy");
    let with = |name: &str, method| config(name, json!({"a": "1"})).annotated("towline/method", method);
    let unsaved = with("unsaved", "client").annotated("towline/save-config", "false");
    app.converge(&[&with("server", "server"), &with("client", "client"), &with("replace", "replace"), &unsaved], &[]);
    let has_copy =
        |name: &str| app.get(&format!("ConfigMap/{name}"))["metadata"]["annotations"][LAST_APPLIED].is_string();
    assert_eq!(["server", "client", "replace", "unsaved"].map(has_copy), [false, true, false, false]);
}

#[test]
fn replace_overwrites_what_was_added_and_keeps_what_the_server_allocated() {
    let app = Scene::new("overwrite");
    let objects = [
        config("flags", json!({"a": "1"})),
        service("web").with("spec/type", "NodePort"),
        claim("data", "1Gi"),
        job("once", "job:1"),
    ];
    let objects = objects.map(|object| object.annotated("towline/method", "replace"));
    app.converge(&objects.each_ref(), &[]);
    let allocated = || {
        [
            app.get("Service/web")["spec"].clone(),
            app.get("PersistentVolumeClaim/data")["spec"].clone(),
            uid(&app.get("Job/once")).into(),
        ]
    };
    let before = allocated();
    app.edit("ConfigMap/flags", "kubectl-edit", json!({"data": {"added": "1"}}));
    app.converge(&objects.map(|object| object.annotated("note", "x")).each_ref(), &[]).says("4 updated");
    assert_eq!((&app.get("ConfigMap/flags")["data"], allocated()), (&json!({"a": "1"}), before));
}

#[test]
fn a_change_of_method_still_drops_fields() {
    let app = Scene::new("switch");
    for (method, key) in [("server", "a"), ("client", "b"), ("server", "c"), ("replace", "d"), ("server", "e")] {
        app.converge(
            &[&config("flags", json!({key: "1", "same": key})).annotated("towline/method", method)],
            &["--conflicts", "stop"],
        );
        assert_eq!(app.get("ConfigMap/flags")["data"], json!({key: "1", "same": key}), "{method}");
    }
}

#[test]
fn update_recreate_replaces_on_change_and_never_leaves_alone() {
    let app = Scene::new("update");
    let objects = |value: &str| {
        ["recreate", "never"].map(|update| config(update, json!({"a": value})).annotated("towline/update", update))
    };
    app.converge(&objects("1").each_ref(), &[]);
    let before = uid(&app.get("ConfigMap/recreate"));
    app.converge(&objects("1").each_ref(), &["--thorough"]);
    assert_eq!(uid(&app.get("ConfigMap/recreate")), before);
    app.converge(&objects("2").each_ref(), &[]).says("1 replaced");
    assert_ne!(uid(&app.get("ConfigMap/recreate")), before);
    assert_eq!([&app.get("ConfigMap/recreate")["data"]["a"], &app.get("ConfigMap/never")["data"]["a"]], ["2", "1"]);
    app.apply(&yaml(&[&config("x", json!({})).annotated("towline/update", "recraete")])).exits(2).says("recreate");
}

#[test]
fn delivery_rules_set_the_policy() {
    let app = Scene::new("rules");
    let describe = |value: &str, update: &str| {
        let rule = format!("{{match: {{kind: ConfigMap}}, method: client, update: {update}}}");
        app.write(
            "towline.yaml",
            &format!("app: test\nconfigs: {{flags: {{values: {{a: {value}}}}}}}\ndelivery: [{rule}]\n"),
        );
        app.towline(&["apply", "-y"])
    };
    describe("one", "apply").succeeds();
    describe("two", "never").succeeds();
    let live = app.get("ConfigMap/flags");
    assert!(live["data"]["a"] == "one" && live["metadata"]["annotations"][LAST_APPLIED].is_string());
    describe("two", "nevr").exits(2).says("towline.yaml:3:");
}

#[test]
fn recreate_checks_first_waits_for_the_old_pods_and_spares_data() {
    let app = Scene::new("recreate");
    let (web, data) = (deployment("web", "web:1").pods("linger", "1s"), claim("data", "1Gi"));
    app.write("app.yaml", &yaml(&[&web, &data]));
    app.on_app(&["create", "-y", "-f", "app.yaml"]).succeeds();
    let uids = || [uid(&app.get("Deployment/web")), uid(&app.get("PersistentVolumeClaim/data"))];
    let before = uids();
    app.write("bad.yaml", &yaml(&[&web.with("spec/replicas", -1), &data]));
    app.on_app(&["recreate", "-y", "-f", "bad.yaml"]).exits(2);
    assert_eq!(uids(), before);
    app.on_app(&["recreate", "-y", "-f", "app.yaml"])
        .succeeds()
        .says("not recreated: its data would be lost")
        .says("waiting for its pods to stop");
    assert!(uids()[0] != before[0] && uids()[1] == before[1]);
    assert_eq!(app.pod_uids("web").len(), 1);
}
