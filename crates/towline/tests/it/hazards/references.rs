//! What is named and will not exist.

use serde_json::{Value, json};

use super::web;
use crate::harness::Scene;
use crate::manifests::{With as _, claim, config, deployment, object, yaml};

fn reading(workload: Value, key: &str) -> Value {
    workload.container("env", json!([{"name": "A", "valueFrom": {"configMapKeyRef": {"name": "flags", "key": key}}}]))
}

#[test]
fn accounts_classes_claims_and_config_are_missing() {
    let app = Scene::new("missing");
    let with = |field: &str, value: Value| web("web:2").with(&format!("spec/template/spec/{field}"), value);
    assert_eq!(app.hazards(&[&reading(web("web:1"), "a")]), ["missing-reference likely"]);
    app.apply(&yaml(&[&web("web:1")])).succeeds();
    let (mounting, as_runner) = (
        with("volumes", json!([{"name": "a", "persistentVolumeClaim": {"claimName": "data"}}])),
        with("serviceAccountName", "runner".into()),
    );
    for broken in [&mounting, &with("priorityClassName", "none".into()), &reading(web("web:1"), "a")] {
        assert_eq!(app.hazards(&[broken]), ["missing-reference certain"]);
    }
    let of_class = |class| claim("data", "1Gi").with("spec/storageClassName", class);
    assert_eq!(app.hazards(&[&mounting, &of_class("none")]), ["missing-reference certain"]);
    app.is_quiet(&[&mounting, &of_class("standard")]);
    app.is_quiet(&[&as_runner, &object("v1", "ServiceAccount", "runner")]);
    app.is_quiet(&[&with("priorityClassName", "system-cluster-critical".into())]);
    app.is_quiet(&[&reading(web("web:1"), "a")
        .with("spec/template/spec/containers/0/env/0/valueFrom/configMapKeyRef/optional", true)]);
    app.force(&[&as_runner], "missing-reference certain").says("ServiceAccount/runner");
    app.wait_for_event("FailedCreate", "serviceaccount \"runner\" not found");
}

#[test]
fn config_goes_that_somebody_elses_pods_still_read() {
    let app = Scene::new("used");
    let (flags, spare) = (config("flags", json!({"a": "1", "b": "2"})), config("spare", json!({})));
    app.apply(&yaml(&[&flags, &spare, &reading(web("web"), "b")])).succeeds();
    app.is_quiet(&[&spare]);
    app.create(&yaml(&[&reading(deployment("theirs", "web"), "a")]));
    app.wait_until("they run", || app.get("Deployment/theirs")["status"]["readyReplicas"] == 1);
    app.is_quiet(&[&config("flags", json!({"a": "1"}))]);
    assert_eq!(app.hazards(&[&config("flags", json!({"b": "2"}))]), ["still-used certain"]);
    app.on_app(&["delete", "-y"]).exits(1).says("which Deployment/theirs will still use");
    app.force(&[&spare], "still-used certain");
    app.scale("Deployment/theirs", "test", 2);
    app.wait_for_event("Failed", "\"flags\" not found");
}
