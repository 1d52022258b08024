use serde_json::{Value, json};
use towline_engine::SavedPlan;

use crate::harness::{Run, Scene};
use crate::manifests::*;

fn apply_saved(app: &Scene) -> Run {
    app.towline(&["apply", "-y", "--plan", "saved.plan"])
}

#[test]
fn a_saved_plan_is_applied_as_it_was_reviewed_and_only_once() {
    let app = Scene::without_namespace("saved");
    let web = deployment("web", "web:1").container("envFrom", json!([{"configMapRef": {"name": "flags"}}]));
    app.plan_with(&yaml(&[&web, &config("flags", json!({"a": "1"}))]), &["--out", "saved.plan"]).succeeds();
    std::fs::remove_file(app.dir().join("app.yaml")).unwrap();
    apply_saved(&app).succeeds().says("2 created");
    apply_saved(&app).exits(1).says("revision 1 was made after it");
    app.plan_with(&yaml(&[&config("flags", json!({"a": "2"}))]), &["--out", "saved.plan"]).succeeds();
    app.towline(&["apply", "-y", "--plan", "saved.plan", "-n", "elsewhere"]).exits(2);
    apply_saved(&app).succeeds().says("1 updated, 1 deleted");
}

#[test]
fn a_saved_plan_is_refused_if_an_object_or_the_cluster_is_another() {
    let app = Scene::new("stale");
    let (flags, old) = (config("flags", json!({"a": "1"})), config("old", json!({})));
    app.converge(&[&flags, &old], &[]);
    let save = || app.plan_with(&yaml(&[&flags.clone().with("data/a", "2")]), &["--out", "saved.plan"]).succeeds();
    save();
    let elsewhere = Scene::bare("elsewhere");
    elsewhere
        .towline(&["apply", "-y", "--plan", app.dir().join("saved.plan").to_str().unwrap()])
        .exits(1)
        .says("it was made for cluster");
    app.edit("ConfigMap/flags", "kubectl-edit", json!({"data": {"b": "1"}}));
    apply_saved(&app).exits(1).says("ConfigMap/flags changed in the cluster");
    save();
    let copy = app.get("ConfigMap/old").without("metadata/uid").without("metadata/resourceVersion");
    app.delete("ConfigMap/old");
    app.create(&yaml(&[&copy]));
    apply_saved(&app).exits(1).says("ConfigMap/old changed in the cluster");
    assert_eq!((app.results().len(), &app.get("ConfigMap/flags")["data"]["a"]), (1, &json!("1")));
}

#[test]
fn secrets_are_read_again_and_must_match() {
    let app = Scene::new("sealed");
    app.create(&yaml(&[&config("adopted", json!({}))]));
    let text = |password| yaml(&[&secret("db", json!({"password": password})), &config("adopted", json!({}))]);
    app.plan_with(&text("reviewed"), &["--out", "saved.plan", "--adopt"]).succeeds();
    app.write("app.yaml", &text("swapped"));
    apply_saved(&app).exits(1).says("the source of Secret/db, which holds a secret, has changed");
    app.write("app.yaml", &text("reviewed"));
    apply_saved(&app).succeeds();
    assert_eq!(app.get("Secret/db")["data"]["password"], "cmV2aWV3ZWQ=");
}

#[test]
fn a_saved_plan_refuses_flags_that_it_would_ignore_and_not_their_variables() {
    let app = Scene::new("saved-flags");
    let description = "app: test\ninputs: {tag: {default: a}}\nconfigs: {flags: {values: {tag: '${tag}'}}}";
    app.write("towline.yaml", description);
    app.write("inputs.yaml", "tag: b");
    app.towline(&["plan", "--out", "saved.plan"]).succeeds();
    let apply = ["apply", "-y", "--plan", "saved.plan"];
    for flag in ["--set=tag=b", "--inputs=inputs.yaml", "--conflicts=force"] {
        app.towline(&[&apply[..], &[flag]].concat()).exits(2).says("already has its");
    }
    let variables = [("TOWLINE_CONFLICTS", "stop"), ("TOWLINE_INPUTS", "inputs.yaml")];
    app.run(app.command(&apply).envs(variables)).succeeds();

    app.write("towline.yaml", &format!("{description}\nsecrets: {{db: {{values: {{password: hunter22}}}}}}"));
    app.towline(&["plan", "--out", "saved.plan"]).succeeds();
    app.towline(&[&apply[..], &["--set=tag=b"]].concat()).succeeds().says("input `tag` keeps the value");
    assert_eq!(app.get("ConfigMap/flags")["data"]["tag"], "a");
}

#[test]
fn deserializing_refuses_a_newer_format() {
    let plan: Value = include_str!("../trust/samples/plan-1.json").parse().unwrap();
    assert!(serde_json::from_value::<SavedPlan>(plan.clone()).is_ok());
    let error = serde_json::from_value::<SavedPlan>(plan.with("towlinePlan", 99)).err().unwrap();
    assert!(error.to_string().contains("a newer Towline, in format 99"), "{error}");
}
