use std::os::unix::fs::PermissionsExt as _;

use serde_json::json;

use super::*;
use crate::manifests::*;

#[test]
fn init_offers_an_import_that_keeps_secrets_private_and_overwrites_nothing() {
    let app = Scene::without_namespace("import-files");
    let web = deployment("web", "web:1").container("args", json!(["${HOME}"]));
    app.write("k8s/all.yaml", &yaml(&[&web, &service("web"), &secret("db", json!({"password": PASSWORD}))]));
    app.towline(&["init"]).succeeds().says("towline import manifests k8s");
    let starter = read(&app, "towline.yaml");
    app.towline(&["import", "manifests", "k8s"]).exits(2).says("towline.yaml already exists");
    assert_eq!(read(&app, "towline.yaml"), starter);

    let run = app.towline(&["import", "manifests", "k8s", "--out", "new", "-o", "json"]);
    assert_eq!(run.succeeds().never_says(PASSWORD).json()["private"], json!(["new/towline-secrets/db.yaml"]));
    assert_eq!(app.dir().join("new/towline-secrets/db.yaml").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let public = seen_by_git(&app, "new");
    assert!(public.contains("workloads:") && !public.contains(PASSWORD), "{public}");
    app.towline(&["render", "-f", "new"]).succeeds().says("- ${HOME}");
}

#[test]
fn a_refusal_leaves_no_file() {
    let app = Scene::without_namespace("import-refused");
    app.write("bad.yaml", "apiVersion: v1\nkind: Service\n");
    app.towline(&["import", "manifests", "bad.yaml", "--out", "new"]).exits(2).says("bad.yaml:1:1");
    app.towline(&["import", "namespace", "-n", "$NS", "--out", "new"]).exits(2).says("there is no namespace");
    app.towline(&["import", "helm", "web", "-n", "$NS", "--out", "new"]).exits(2).says("Helm has no release `web`");
    assert!(!app.dir().join("new").exists());

    // Only the render of what was written finds that this folder holds more.
    app.write("good.yaml", &yaml(&[&object("v1", "LimitRange", "limits")]));
    app.write("used/towline-manifests/old.yaml", &yaml(&[&config("old", json!({}))]));
    app.towline(&["import", "manifests", "good.yaml", "--out", "used"]).exits(1).says("ConfigMap/old");
    let count = |folder: &str| app.dir().join(folder).read_dir().unwrap().count();
    assert_eq!((count("used"), count("used/towline-manifests")), (1, 1));
}
