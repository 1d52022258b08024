//! Charts that have one name twice, and hooks in lists.

use serde_json::json;

use super::*;
use crate::manifests::*;

fn spent(object: Value, events: &str) -> Value {
    hook(object, events).annotated("helm.sh/hook-delete-policy", "hook-succeeded")
}

#[test]
fn a_hook_that_has_the_name_of_an_object_stands_in_for_it_while_hooks_run() {
    let account = object("v1", "ServiceAccount", "web");
    let mode = |mode: &str| config("mode", json!({"is": mode}));
    let migrate =
        |image, events| hook(job("migrate", image), events).with("spec/template/spec/serviceAccountName", "web");
    let app = demo(
        "same-name",
        &[
            &account,
            &mode("serving"),
            &spent(account.clone(), "pre-install,pre-upgrade,post-delete"),
            &spent(mode("migrating"), "pre-install,pre-upgrade"),
            &migrate("install:1", "pre-install"),
            &migrate("upgrade:{{ .Values.tag }}", "pre-upgrade"),
            &migrate("delete:1", "post-delete"),
        ],
    );
    let (configs, jobs) = (app.watch("ConfigMap"), app.watch("Job"));
    converge(&app, &[]);
    let first = uid(&app.get("ServiceAccount/web"));
    app.towline(&["apply", "-y"]).succeeds().says("Nothing to write");
    app.towline(&["plan", "--out", "saved.plan", "--set", "tag=2"]).succeeds();
    app.towline(&["apply", "-y", "--plan", "saved.plan"]).succeeds();
    app.towline(&["plan", "--check", "--thorough", "--set", "tag=2"]).succeeds();
    let account = app.get("ServiceAccount/web");
    assert_eq!((uid(&account), account["metadata"]["annotations"].get("helm.sh/hook")), (first, None));
    let configs = configs.stop();
    app.on_app(&["delete", "-y"]).succeeds();
    assert_eq!((app.find("ServiceAccount/web"), app.find("ConfigMap/mode")), (None, None));

    let jobs = jobs.stop();
    let ran = |name: &str| moment(&jobs, "migrate", |job| image(job) == name && has_succeeded(job));
    assert!(ran("install:1") < moment(&configs, "mode", |config| config["data"]["is"] == "serving"));
    assert!(ran("install:1") < ran("upgrade:2") && ran("upgrade:2") < ran("delete:1"));
    let mut modes: Vec<_> = configs.iter().filter_map(|config| config["data"]["is"].as_str()).collect();
    modes.dedup();
    assert_eq!(modes, ["migrating", "serving", "migrating", "serving"]);
}

#[test]
fn of_an_object_that_a_chart_has_twice_the_last_wins_and_a_list_is_a_hook_as_a_whole() {
    let list = json!({"apiVersion": "v1", "kind": "List", "metadata": {}, "items": [job("clean-up", "job")]});
    let same = config("same", json!({}));
    let once = job("once", "job");
    let objects = [&same, &same, &config("c", json!({"is": "first"})), &hook(list, "pre-delete"), &once];
    let app = demo("twice", &[&objects[..], &[&spent(once.clone(), "pre-install")]].concat());
    app.write("demo/templates/other.yaml", &yaml(&[&config("c", json!({"is": "last"}))]));
    let run = converge(&app, &[]).says("has ConfigMap/c twice").says("demo/templates/other.yaml");
    run.never_says("ConfigMap/same twice").says("Job/once-hook").never_says("clean-up");
    assert_eq!(app.get("ConfigMap/c")["data"]["is"], "last");
    app.on_app(&["delete", "-y"]).succeeds().says("pre-delete hook").says("Job/clean-up");
}
