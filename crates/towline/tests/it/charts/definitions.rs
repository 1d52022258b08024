//! A chart's `crds/`, and the APIs that its templates see.

use std::os::unix::fs::PermissionsExt as _;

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
    for folder in ["crds", "templates"] {
        let old = hook(config("old", json!({})), "crd-install");
        let app = demo("own-kind", &[&facts, &widget("$NS", json!({})), &old]);
        app.write(&format!("demo/{folder}/widgets.yaml"), &yaml(&[&widget_definition("$NS", &[])]));
        app.write("demo/templates/NOTES.txt", "it is there");
        app.create(&yaml(&[&config("theirs", json!({"word": "found"}))]));
        app.towline(&["apply", "-y"]).succeeds().says("it is there").never_says("warning").never_says("ConfigMap/old");
        assert_eq!(
            app.get("ConfigMap/facts")["data"],
            json!({"word": "found", "apps": "is true", "install": "is true"})
        );
        app.towline(&["plan", "--check"]).succeeds();
        app.on_app(&["delete", "-y", "--allow-data-loss"]).succeeds();
    }
}

#[test]
fn lookup_works_at_the_install_of_a_chart_that_asks_for_its_own_apis() {
    let kept = "{{ dig `data` `word` (randAlpha 9 | b64enc) (lookup `v1` `Secret` .Release.Namespace `theirs`) }}";
    let facts = json!({
        "own": has("$NS.test/v1/Widget"),
        "gone": has("policy/v1beta1"),
        "absent": "is {{ lookup `v1` `Secret` .Release.Namespace `absent` | len }}",
    });
    let app = demo("asks-own", &[&config("facts", facts), &object("v1", "Secret", "ours").with("data/word", kept)]);
    app.write("demo/crds/widgets.yaml", &yaml(&[&widget_definition("$NS", &[])]));
    app.create(&yaml(&[&secret("theirs", json!({"word": "correct-horse"}))]));
    let run = converge(&app, &[]);
    assert_eq!(app.get("Secret/ours")["data"], app.get("Secret/theirs")["data"]);
    assert_eq!(app.get("ConfigMap/facts")["data"], json!({"own": "is true", "gone": "is false", "absent": "is 0"}));
    run.never_says("warning");
    app.on_app(&["delete", "-y", "--allow-data-loss"]).succeeds();
}

#[test]
fn a_chart_that_renders_only_with_its_own_apis_and_the_cluster_is_installed() {
    let facts = json!({
        "word": "{{ (lookup `v1` `ConfigMap` .Release.Namespace `theirs`).data.word }}",
        "one": "is {{ lookup `$NS.test/v1` `Widget` .Release.Namespace `absent` | len }}",
        "all": "is {{ (lookup `$NS.test/v1` `Widget` `` ``).items | len }}",
        "served": has("$NS.test/v1/Gadget"),
        "disabled": has("off.$NS.test/v1"),
    });
    let app = demo("needs-own", &[&config("facts", facts), &widget("$NS", json!({}))]);
    app.write("demo/crds/widgets.yaml", &yaml(&[&widget_definition("$NS", &[])]));
    app.write("demo/charts/extra/Chart.yaml", "{apiVersion: v2, name: extra, version: 1.0.0}");
    app.write("demo/charts/extra/crds/widgets.yaml", &yaml(&[&widget_definition("off.$NS", &[])]));
    let extra = "{name: extra, version: 1.0.0, condition: extra.enabled}";
    app.write("demo/Chart.yaml", &format!("{{apiVersion: v2, name: demo, version: 1.0.0, dependencies: [{extra}]}}"));
    app.write("demo/values.yaml", "extra: {enabled: false}");
    // The chart's kind joins a group that is served already.
    let gadgets = yaml(&[&widget_definition("$NS", &[])]).replace("Widget", "Gadget").replace("widgets", "gadgets");
    app.create(&gadgets);
    let definition = format!("CustomResourceDefinition/gadgets.{}.test", app.namespace);
    app.wait_until("it is served", || app.get(&definition)["status"].to_string().contains("Established"));
    app.create(&yaml(&[&config("theirs", json!({"word": "found"}))]));
    app.towline(&["apply", "-y"]).succeeds().never_says("warning");
    let expected = json!({"word": "found", "one": "is 0", "all": "is 0", "served": "is true", "disabled": "is false"});
    assert_eq!(app.get("ConfigMap/facts")["data"], expected);
    app.on_app(&["delete", "-y", "--allow-data-loss"]).succeeds();
}

#[test]
fn the_address_that_shows_helm_pending_kinds_only_reads_and_needs_its_secret() {
    let app = demo("relay", &[&config("facts", json!({"own": has("$NS.test/v1")}))]);
    app.write("demo/crds/widgets.yaml", &yaml(&[&widget_definition("$NS", &[])]));
    let script = r#"#!/bin/sh
PATH=${PATH#*:}
for word; do [ "$last" = --kubeconfig ] && config=$word; last=$word; done
bare=$(grep -so 'http://127.0.0.1:[0-9]*' "$config")
if [ "$bare" ]; then
  kubectl --kubeconfig "$config" get namespace default -o name >> read
  kubectl --kubeconfig "$config" create configmap written 2>> write
  kubectl --kubeconfig "$config" --server "$bare" get --raw /version 2>> stranger
fi > /dev/null < /dev/null
exec helm "$@"
"#;
    app.write("bin/helm", script);
    let bin = app.dir().join("bin");
    std::fs::set_permissions(bin.join("helm"), std::fs::Permissions::from_mode(0o700)).unwrap();
    let path = app.run(&mut app.program("sh", &["-c", "echo $PATH"])).stdout;
    app.run(app.command(&["plan"]).env("PATH", format!("{}:{}", bin.display(), path.trim()))).succeeds();
    for (file, text) in [("read", "namespace/default"), ("write", "only reads"), ("stranger", "only reads")] {
        let said = std::fs::read_to_string(app.dir().join(file)).unwrap();
        assert!(said.contains(text), "{file}: {said}");
    }
    assert!(app.names("ConfigMap").is_empty());
}
