//! A value that cannot go back stays, with a warning.

use super::*;

fn size(app: &Scene, name: &str) -> Value {
    app.get(&format!("PersistentVolumeClaim/{name}"))["spec"]["resources"]["requests"]["storage"].take()
}

#[test]
fn a_claim_that_was_grown_blocks_nothing() {
    let app = Scene::new("grown");
    let names = ["by-hand", "resized", "client"];
    let objects = |size: &str, note: &str| {
        let [by_hand, resized, client] = names.map(|name| claim(name, size).annotated("note", note));
        [by_hand, resized, by("client", client), config("flags", json!({"note": note}))]
    };
    app.converge(&objects("1Gi", "1").each_ref(), &[]);
    for (name, manager) in names.into_iter().zip(["kubectl-edit", "autoresizer", "kubectl-edit"]) {
        let target = format!("PersistentVolumeClaim/{name}");
        app.wait_until("the claim is bound", || app.get(&target)["status"]["phase"] == "Bound");
        app.edit(&target, manager, json!({}).with("spec/resources/requests/storage", "3Gi"));
    }
    assert_no_drift(&app);
    let warning = r#"storage of PersistentVolumeClaim/by-hand stays "3Gi", since it cannot go back to "1Gi""#;
    app.converge(&objects("1Gi", "2").each_ref(), &[]).says("warning:").says(warning).says("4 updated");
    app.plan(&yaml(&objects("1Gi", "2").each_ref())).says(warning);
    app.converge(&objects("2Gi", "3").each_ref(), &["--conflicts", "stop"]);
    assert_eq!(names.map(|name| size(&app, name)), ["3Gi"; 3]);
    app.converge(&objects("4Gi", "3").each_ref(), &["--conflicts", "force"]).never_says("cannot go back");
    assert_eq!(names.map(|name| size(&app, name)), ["4Gi"; 3]);
}

#[test]
fn a_rollback_leaves_what_has_grown_or_been_sealed() {
    let app = Scene::new("back");
    let objects = |size: &str, note: &str| {
        let db = stateful_set("db", "db:1").with("spec/volumeClaimTemplates", json!([claim("data", size)]));
        [claim("data", size), db, config("sealed", json!({"a": "1"}))].map(|object| object.annotated("note", note))
    };
    app.converge(&objects("1Gi", "1").each_ref(), &[]);
    let [data, db, sealed] = objects("2Gi", "2");
    app.converge(&[&data, &db, &sealed.with("immutable", true)], &["--allow-replace"]);
    let uids = || ["StatefulSet/db", "ConfigMap/sealed"].map(|target| uid(&app.get(target)));
    let before = uids();
    app.on_app(&["rollback", "-y"])
        .succeeds()
        .says("since a claim cannot shrink")
        .says("immutable of ConfigMap/sealed stays true");
    assert_no_drift(&app);
    app.converge(&objects("1Gi", "3").each_ref(), &[]).says("3 updated");
    assert_eq!((size(&app, "data"), size(&app, "data-db-0"), uids()), (json!("2Gi"), json!("2Gi"), before));
}

#[test]
fn a_custom_kinds_rules_tell_what_cannot_go_back() {
    let app = Scene::new("rules");
    let rising = |kind: &str| json!({"type": kind, "x-kubernetes-validations": [{"rule": "self >= oldSelf"}]});
    let properties = json!({"shards": rising("integer").with("minimum", 1), "release": rising("string"), "replicas": {"type": "integer"}});
    let definition = definition(&app, &[&version("v1", true, properties)]);
    let db = |shards: u32, note: &str| {
        widget(&app.namespace, json!({"shards": shards, "release": "v1.2", "replicas": 1})).annotated("note", note)
    };
    app.converge(&[&definition, &db(1, "1")], &[]);
    patch_widget(&app, ("v1", "one"), "kubectl-edit", json!({"spec": {"shards": 3, "replicas": 5}}));
    patch_widget(&app, ("v1", "one"), "upgrader", json!({"spec": {"release": "v1.3"}}));
    app.plan(&yaml(&[&definition, &db(0, "2")])).exits(1).says("spec.shards in body should be greater");
    app.converge(&[&definition, &db(1, "2")], &[])
        .says("spec.shards of Widget/one stays 3")
        .says("drift, taken back: spec.replicas");
    assert_eq!(get_widget(&app, "one")["spec"], json!({"shards": 3, "release": "v1.3", "replicas": 1}));

    app.converge(&[&definition, &db(4, "3")], &[]);
    app.plan(&yaml(&[&definition, &db(3, "3")])).exits(2).says("spec.shards");
    app.on_app(&["rollback", "-y"]).succeeds().says("spec.shards of Widget/one stays 4");
    assert_no_drift(&app);
    app.converge(&[&definition, &db(1, "4")], &[]);
    remove(&app);
}
