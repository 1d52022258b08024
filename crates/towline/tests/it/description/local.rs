//! The commands that need no cluster.

use serde_json::json;

use crate::harness::Scene;
use crate::manifests::image;

const APP: &str = r#"
app: shop
inputs: {tag: {default: "1"}}
env: {ZONE: "it's $(REGION); `here`", REGION: north}
templates: {base: {image: "web:${tag}"}}
workloads:
  web: {extends: [base], env: {ROLE: web, PASSWORD: {secret: db, key: password}}}
  worker: {image: worker, env: {ROLE: worker, THEIRS: {secret: vault, key: token}}}
secrets: {db: {values: {password: hush-hush}}}
"#;

#[test]
fn init_writes_an_app_that_installs_and_never_overwrites() {
    let app = Scene::new("init");
    app.towline(&["init", "My Shop!", "-n", "$NS"]).succeeds().says("for app my-shop");
    app.towline(&["apply", "-y", "-f", "My Shop!", "--set", "tag=1.10"]).succeeds().never_says("warning");
    assert_eq!(image(&app.get("Deployment/web")), "nginxinc/nginx-unprivileged:1.10");

    let edited = app.write("towline.yaml", "app: mine");
    app.towline(&["init"]).exits(2).says("towline.yaml already exists");
    assert_eq!(std::fs::read_to_string(edited).unwrap(), "app: mine");
    app.towline(&["init", "other", "--app", "Not Valid"]).exits(2).says("not a valid app name");
    assert!(!app.dir().join("other").exists());
}

#[test]
fn env_prints_each_name_once_and_secrets_only_on_request() {
    let app = Scene::without_namespace("env");
    app.write("towline.yaml", APP);
    let all = app.towline(&["env"]).succeeds().never_says("hush-hush");
    all.says("ROLE is taken from web, and has another value in worker");
    all.says("# PASSWORD comes from key password of Secret/db").says("# THEIRS comes from key token of Secret/vault");
    assert_eq!(all.stdout.matches("ROLE=").count(), 1);

    let script = app.towline(&["env", "web", "--shell", "--show-secrets"]).succeeds().stdout;
    let echo = format!("{script}printf '%s|%s' \"$ZONE\" \"$PASSWORD\"");
    assert_eq!(app.run(&mut app.program("sh", &["-c", &echo])).succeeds().stdout, "it's north; `here`|hush-hush");

    let json = app.towline(&["env", "worker", "-o", "json"]).succeeds().json();
    let role = json["variables"].as_array().unwrap().iter().find(|variable| variable["name"] == "ROLE").unwrap();
    assert_eq!(role["value"], "worker");
    app.towline(&["env", "wbe"]).exits(2).says("web");
}

#[test]
fn explain_names_the_template_the_input_and_the_default() {
    let app = Scene::without_namespace("explain");
    app.write("towline.yaml", APP);
    let run = app.towline(&["render", "--explain", "web", "--set", "tag=2"]).succeeds();
    run.says("workloads.web.image: \"web:2\"\n    towline.yaml:5:27; input `tag` from --set");
    run.says("workloads.web.replicas: 2\n    not set");
    app.towline(&["render", "--explain", "db", "-o", "json"]).succeeds().never_says("hush-hush");
}

#[test]
fn a_key_without_a_value_in_an_inputs_file_is_not_passed_over_in_silence() {
    let app = Scene::without_namespace("unset");
    app.write("towline.yaml", "app: a\ninputs: {tag: {default: '1'}}\nworkloads: {web: {image: 'web:${tag}'}}");
    app.write("in.yaml", "tag:\n");
    app.towline(&["render", "--inputs", "in.yaml"]).exits(2).says("in.yaml:1:1").says("has no value");
}

#[test]
fn schema_prints_the_file_in_the_repository() {
    let printed = Scene::without_namespace("schema").towline(&["schema"]).succeeds();
    assert_eq!(printed.json()["title"], json!("towline.yaml"));
    assert!(printed.stdout == include_str!("../../../../../schema/towline.schema.json"));
}
