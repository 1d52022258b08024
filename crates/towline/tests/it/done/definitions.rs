//! A CRD is never narrowed under other people's resources without consent.

use super::*;
use crate::manifests::*;

const DEFINITION: &str = "CustomResourceDefinition/widgets.$NS.test";
const WIDGET: &str = "Widget.$NS.test/one";

fn declare_operator(app: &Scene, fields: &[&str], operator: &Value) {
    declare_chart(app, &[operator]);
    app.write("demo/crds/widgets.yaml", &yaml(&[&widget_definition("$NS", fields)]));
}

/// The chart's first version, and somebody's Widget.
fn installed(name: &str) -> Scene {
    let app = Scene::new(name);
    declare_operator(&app, &["size"], &server("operator", "operator:1"));
    app.towline(&["apply", "-y"]).succeeds();
    app.create(&widget("$NS", json!({"size": "large"})).to_string());
    app
}

fn use_the_new_field(app: &Scene) {
    // The server drops the field until it serves the new schema.
    let is_stored = || app.edit(WIDGET, "somebody", json!({"spec": {"colour": "red"}}))["spec"]["colour"] == "red";
    app.wait_until("the Widget has a colour", is_stored);
}

fn upgraded(name: &str) -> Scene {
    let app = installed(name);
    declare_operator(&app, &["size", "colour"], &server("operator", "operator:2"));
    app.towline(&["apply", "-y"]).succeeds();
    use_the_new_field(&app);
    app
}

fn defines_the_new_field(app: &Scene) -> bool {
    let schema = &app.get(DEFINITION)["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    schema["properties"]["spec"]["properties"]["colour"].is_object()
}

#[track_caller]
fn assert_the_new_field_survives(app: &Scene, run: &Run) {
    assert!(defines_the_new_field(app), "the CRD lost its field\n{run}");
    assert_eq!(app.get(WIDGET)["spec"]["colour"], "red", "{run}");
}

#[test]
fn a_rollback_leaves_a_definition_as_it_is() {
    let app = upgraded("crd-rollback");
    let run = app.towline(&["rollback", "-y"]).succeeds();
    assert_eq!(image(&app.get("Deployment/operator")), "operator:1");
    assert_the_new_field_survives(&app, &run);
}

#[test]
fn a_rollback_on_failure_leaves_a_definition_as_it_is() {
    let app = installed("crd-failure");
    declare_operator(&app, &["size", "colour"], &server("operator", "operator:crash").pods("start-after", "1h"));
    let run = app.spawn(&["apply", "-y", "--rollback-on-failure"]);
    use_the_new_field(&app);
    steer(&app, &pod_where(&app, "app=operator", |pod| pod_image(pod) == "operator:crash"), "start-after", "0s");

    let run = run.finish().exits(1);
    assert_eq!(image(&app.get("Deployment/operator")), "operator:1");
    assert_the_new_field_survives(&app, &run);
}

#[test]
fn removing_a_field_that_stored_objects_use_needs_consent() {
    let app = upgraded("crd-narrowed");
    declare_operator(&app, &["size"], &server("operator", "operator:2"));
    let run = app.towline(&["apply", "-y"]);
    assert_the_new_field_survives(&app, &run);
    run.exits(1).says("--allow-data-loss");

    app.towline(&["apply", "-y", "--allow-data-loss"]).succeeds();
    assert!(!defines_the_new_field(&app));
}
