//! A chart's `crds/`, and the APIs that its templates see.

use serde_json::json;

use super::*;
use crate::manifests::*;

fn has(api: &str) -> String {
    format!("is {{{{ .Capabilities.APIVersions.Has `{api}` }}}}")
}

#[test]
fn a_chart_sees_no_api_that_the_cluster_lacks() {
    let app =
        demo("apis", &[&config("apis", json!({"gone": has("policy/v1beta1"), "served": has("apps/v1/Deployment")}))]);
    converge(&app, &[]).never_says("warning");
    assert_eq!(app.get("ConfigMap/apis")["data"], json!({"gone": "is false", "served": "is true"}));
}

#[test]
fn a_chart_sees_its_own_crds_at_the_install_and_not_those_of_its_templates() {
    let apis =
        json!({"version": has("$NS.test/v1"), "kind": has("$NS.test/v1/Widget"), "templated": has("t.$NS.test/v1")});
    for helpers in ["", "{{/* lookup */}}"] {
        let app = demo("own-apis", &[&config("apis", apis.clone()), &widget_definition("t.$NS", &[])]);
        app.write("demo/crds/widgets.yaml", &yaml(&[&widget_definition("$NS", &[])]));
        app.write("demo/templates/_helpers.tpl", helpers);
        app.towline(&["apply", "-y"]).succeeds();
        let expected = json!({"version": "is true", "kind": "is true", "templated": "is false"});
        assert_eq!(app.get("ConfigMap/apis")["data"], expected);
        app.on_app(&["delete", "-y", "--allow-data-loss"]).succeeds();
    }
}

#[test]
fn one_of_two_charts_can_leave_their_definition_out() {
    let app = Scene::without_namespace("skipped-crds");
    // An event of Helm 2, which old charts still carry.
    let definition = hook(widget_definition("shared", &[]), "crd-install");
    for name in ["one", "two"] {
        chart(&app, name, &[&config(name, json!({})), &hook(config("dropped", json!({})), "crd-install")]);
        app.write(&format!("{name}/crds/widgets.yaml"), &yaml(&[&definition]));
    }
    app.write("towline.yaml", "{app: test, charts: {one: {chart: one}, two: {chart: two}}}");
    app.towline(&["render"]).exits(2).says("twice");
    app.write("towline.yaml", "{app: test, charts: {one: {chart: one}, two: {chart: two, crds: false}}}");
    let objects = app.towline(&["render", "-o", "json"]).succeeds().never_says("warning").json();
    let mut names: Vec<_> =
        objects.as_array().unwrap().iter().map(|object| object["metadata"]["name"].as_str().unwrap()).collect();
    names.sort_unstable();
    assert_eq!(names, ["one", "two", "widgets.shared.test"]);
    app.towline(&["export", "helm", "chart"]).succeeds().says("chart `two` has `crds: false`");
}

#[test]
fn lookup_works_at_the_install_of_a_chart_with_a_resource_of_its_own_kind() {
    let found = "{{ dig `data` `word` `none` (lookup `v1` `ConfigMap` .Release.Namespace `theirs`) }}";
    let facts =
        config("facts", json!({"word": found, "apps": has("apps/v1"), "install": "is {{ .Release.IsInstall }}"}));
    let app = demo("own-kind", &[&facts, &widget("$NS", json!({})), &hook(config("old", json!({})), "crd-install")]);
    app.write("demo/crds/widgets.yaml", &yaml(&[&widget_definition("$NS", &[])]));
    app.write("demo/templates/NOTES.txt", "it is there");
    app.create(&yaml(&[&config("theirs", json!({"word": "found"}))]));
    app.towline(&["apply", "-y"]).succeeds().says("it is there").never_says("warning").never_says("ConfigMap/old");
    assert_eq!(app.get("ConfigMap/facts")["data"], json!({"word": "found", "apps": "is true", "install": "is true"}));
    app.towline(&["plan", "--check"]).succeeds();
    app.on_app(&["delete", "-y", "--allow-data-loss"]).succeeds();
}
