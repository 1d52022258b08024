//! Entries of `managedFields` that name an old API version.

use super::*;

fn fields() -> Value {
    json!({"a": {"type": "string"}, "b": {"type": "string"}, "c": {"type": "string"}})
}

fn widget_in(app: &Scene, version: &str, name: &str, spec: Value) -> Value {
    named_widget(app, name, spec).with("apiVersion", format!("{}.test/{version}", app.namespace))
}

/// As `manager version`, sorted.
fn entries(app: &Scene, name: &str) -> Vec<String> {
    let text = |entry: &Value| {
        let (_, version) = entry["apiVersion"].as_str().unwrap().split_once('/').unwrap();
        format!("{} {version}", entry["manager"].as_str().unwrap())
    };
    let mut entries =
        Vec::from_iter(get_widget(app, name)["metadata"]["managedFields"].as_array().unwrap().iter().map(text));
    entries.sort();
    entries
}

#[test]
fn a_move_to_another_version_is_written_and_the_old_one_can_go() {
    let app = Scene::new("moved");
    let [old, new] =
        ["v1beta1", "v1"].map(|name| version(name, name == "v1", fields()).with("subresources/status", json!({})));
    let (both, one) = (definition(&app, &[&old, &new]), definition(&app, &[&new]));
    let widgets = |version: &str, a: &str| {
        let widget = |name| widget_in(&app, version, name, json!({"a": a}));
        [widget("ours"), widget("shared"), by("client", widget("client"))]
    };
    let [ours, shared, client] = widgets("v1beta1", "1");
    app.converge(&[&both, &ours, &shared, &client], &["--no-wait"]);
    patch_widget(&app, ("v1beta1", "shared"), "operator", json!({"status": {"phase": "Ready"}}));
    let [ours, shared, client] = widgets("v1", "1");
    app.converge(&[&both, &ours, &shared, &client], &["--no-wait"]).says("only the ownership of fields changes");
    assert_eq!(entries(&app, "ours"), ["towline v1"]);

    app.converge(&[&one, &ours, &shared, &client], &["--no-wait"]);
    assert_eq!(
        [entries(&app, "shared"), entries(&app, "client")],
        [&["operator v1", "towline v1"][..], &["towline v1"]]
    );
    let [ours, shared, client] = widgets("v1", "2");
    app.converge(&[&one, &ours, &shared, &client], &["--no-wait"]).says("3 updated");
    remove(&app);
}

#[test]
fn entries_in_a_version_that_is_gone_are_mended_whoever_made_them() {
    let app = Scene::new("gone");
    let (old, new) = (version("v1beta1", false, fields()), version("v1", true, fields()));
    app.apply_as("platform", &yaml(&[&definition(&app, &[&old, &new])]));
    app.wait_until("widgets are served", || app.kubectl(&["get", "widgets.v1beta1.$NS.test"]).code == 0);
    app.converge(&[&widget_in(&app, "v1beta1", "ours", json!({"a": "1"}))], &[]);
    patch_widget(&app, ("v1beta1", "ours"), "operator", json!({"spec": {"b": "theirs"}}));
    patch_widget(&app, ("v1", "ours"), "operator", json!({"spec": {"c": "theirs"}}));
    app.apply_as("helm", &yaml(&[&widget_in(&app, "v1beta1", "adopted", json!({"a": "1", "b": "dropped"}))]));
    app.apply_as("platform", &yaml(&[&definition(&app, &[&new])]));
    app.wait_until("the version is gone", || {
        app.kubectl(&["get", "--raw", "/apis/$NS.test/v1beta1/widgets"]).code != 0
    });

    let [ours, adopted] = ["ours", "adopted"].map(|name| widget_in(&app, "v1", name, json!({"a": "2"})));
    app.converge(&[&ours, &adopted], &["--adopt"]).never_says("retrying");
    assert_eq!(get_widget(&app, "ours")["spec"], json!({"a": "2", "b": "theirs", "c": "theirs"}));
    assert_eq!(get_widget(&app, "adopted")["spec"], json!({"a": "2"}));
    assert_eq!(entries(&app, "ours"), ["operator v1", "towline v1"]);
    let contested = ours.with("spec/b", "ours").with("spec/c", "ours");
    app.plan(&yaml(&[&contested, &adopted])).exits(1).says("spec.b was set").says("spec.c was set");
    app.delete("CustomResourceDefinition/widgets.$NS.test");
}

#[test]
fn an_object_moves_to_a_version_with_a_field_that_the_old_one_lacks() {
    let app = Scene::new("newer");
    let more = fields().with("mode", json!({"type": "string", "default": "auto"}));
    let first = definition(&app, &[&version("v1", true, fields())]);
    let second = definition(&app, &[&version("v1", false, fields()), &version("v2", true, more)]);
    let names = ["plain", "declares", "shared"];
    let [plain, declares, shared] = names.map(|name| widget_in(&app, "v1", name, json!({"a": "1", "c": "1"})));
    app.converge(&[&first, &plain, &declares, &shared], &[]);
    patch_widget(&app, ("v1", "shared"), "operator", json!({"spec": {"b": "1"}}));
    let moved = |name, spec| widget_in(&app, "v2", name, spec);
    let declares = moved("declares", json!({"a": "1", "mode": "manual"}));
    app.converge(&[&second, &plain, &declares, &shared], &[]).never_says("retrying");

    // The operator goes on writing in the old version.
    for round in ["2", "3"] {
        patch_widget(&app, ("v1", "shared"), "operator", json!({"spec": {"b": round}}));
        let (plain, shared) =
            (moved("plain", json!({"a": round})), moved("shared", json!({"a": round, "mode": "manual"})));
        app.converge(&[&second, &plain, &declares, &shared], &[]).never_says("retrying");
        assert_eq!(get_widget(&app, "plain")["spec"], json!({"a": round, "mode": "auto"}));
        assert_eq!(get_widget(&app, "shared")["spec"], json!({"a": round, "b": round, "mode": "manual"}));
    }
    assert_eq!(get_widget(&app, "declares")["spec"], json!({"a": "1", "mode": "manual"}));
    remove(&app);
}
