//! A plan says what it sets off, and folds what would drown that.

use serde_json::{Value, json};

use crate::harness::Scene;
use crate::manifests::{With as _, config, deployment, job, object, service, widget_definition, yaml};

fn all(objects: &[Value]) -> String {
    yaml(&Vec::from_iter(objects))
}

fn role(resources: Value) -> Value {
    let rules = json!([{"apiGroups": [""], "resources": resources, "verbs": ["get"]}]);
    object("rbac.authorization.k8s.io/v1", "Role", "reader").with("rules", rules)
}

#[test]
fn the_effects_end_the_text_begin_the_comment_and_are_in_the_json() {
    let app = Scene::new("effects");
    let web = |image| deployment("web", image).container("envFrom", json!([{"configMapRef": {"name": "flags"}}]));
    let flags = |value: &str| config("flags", json!({"a": value}));
    let before = [
        web("example.com/web:1"),
        flags("1"),
        config("old", json!({})),
        service("web"),
        role(json!(["pods"])),
        deployment("api", "api"),
    ];
    app.apply(&all(&before)).succeeds();
    let after = all(&[
        web("example.com/web:2").container("args", json!(["-v"])),
        flags("2"),
        service("web").with("spec/type", "LoadBalancer"),
        role(json!(["pods", "secrets"])),
        job("migrate", "example.com/web:2"),
        deployment("api", "api").with("spec/replicas", 2).with("metadata/labels/team", "a"),
    ]);
    let effects = "Effects
  deletes  ConfigMap/old
  restarts Deployment/web
      example.com/web:1 → 2
      ConfigMap/flags changes
      its pods get other args
  scales   Deployment/api: from 1 to 2 replicas
  runs     Job/migrate: example.com/web:2
  grants   Role/reader: get on secrets
  exposes  Service/web: port 80 on a load balancer
";
    app.plan(&after).succeeds().says(&format!("{effects}\nPlan: ")).says("+         image: example.com/web:2");
    app.plan_with(&after, &["--summary"]).says(effects).says("~ update    Deployment/web").never_says("@@");
    app.plan_with(&after, &["-o", "markdown"]).says(&format!(".**\n\n```text\n{effects}```"));
    let plan = app.plan_with(&after, &["-o", "json"]).json();
    let restart = &plan["effects"][1];
    assert_eq!((&restart["effect"], &restart["config"][0]["name"]), (&json!("restarts"), &json!("flags")));
    assert_eq!(
        restart["images"],
        json!([{"container": "main", "from": "example.com/web:1", "to": "example.com/web:2"}])
    );
}

#[test]
fn a_label_of_many_objects_and_a_schema_take_a_few_lines() {
    let app = Scene::new("folded");
    let objects = |version: &str, value: &str, fields: &[&str]| {
        let plain = (0..12).map(|number| config(&format!("plain-{number}"), json!({"a": "1"})));
        let alike = (0..3).map(|number| config(&format!("alike-{number}"), json!({"level": value})));
        let others = [config("other", json!({"b": value})), widget_definition(&app.namespace, fields)];
        all(&Vec::from_iter(plain.chain(alike).chain(others).map(|one| one.with("metadata/labels/release", version))))
    };
    app.apply(&objects("v1", "old", &["size", "colour"])).succeeds();
    let next = objects("v2", "new", &["size", "shape", "weight"]);
    let plan = app.plan(&next).succeeds();
    plan.says("17 objects, 5 of them with more below\n    16×ConfigMap, 1×CustomResourceDefinition\n    label release: v1 → v2\n");
    plan.says("3 objects\n    ConfigMap/alike-0, ConfigMap/alike-1, ConfigMap/alike-2\n").says("+   b: new");
    plan.says("schema of v1: of its fields, 2 added, 1 removed: spec.colour")
        .never_says("plain-")
        .never_says("release: v2");
    assert_eq!(plan.stdout.matches("level: new").count(), 1);
    app.plan_with(&next, &["-v"]).says("ConfigMap/plain-11").says("weight:").never_says("17 objects");
}

#[test]
fn a_comment_that_is_too_long_keeps_its_effects_and_its_workloads() {
    let app = Scene::new("cut");
    let objects = |version: &str| {
        let text = |number| String::from_iter((0..900).map(|line| format!("line {line} of {number} in {version}\n")));
        let noise = (0..4).map(|number| config(&format!("a-{number}"), json!({"text": text(number)})));
        all(&Vec::from_iter(noise.chain([deployment("web", &format!("web:{version}"))])))
    };
    app.apply(&objects("1")).succeeds();
    let comment = app
        .plan_with(&objects("2"), &["-o", "markdown"])
        .says("web:1 → 2")
        .says("+      - image: web:2")
        .says("more lines");
    assert!(comment.stdout.len() < 65_536);
    assert!(app.plan(&objects("2")).says("- image: web:2").stdout.lines().count() < 300);
}

#[test]
fn effects_and_hazards_show_no_secret() {
    let app = Scene::new("masked");
    app.write(
        "towline.yaml",
        "app: test\ninputs: {word: {secret: true}}\nmanifests: [objects.yaml]\ntransforms:\n\
         - {match: {kind: Deployment}, steps: [{set: {path: spec.template.spec.priorityClassName, value: 'p-${word}'}},
             {set: {path: 'spec.template.spec.containers[main].image', value: 'web:${word}'}}]}",
    );
    app.write("objects.yaml", &all(&[deployment("web", "web:1")]));
    app.apply(&all(&[deployment("web", "web:1")])).succeeds();
    for (format, word) in [("text", "marker7261"), ("json", "k9z"), ("markdown", "k9z")] {
        let plan = app.towline(&["plan", "--set", &format!("word={word}"), "-o", format]).exits(1);
        plan.says("missing-reference").says("restarts").never_says(word);
    }
}

#[test]
fn changes_that_only_look_alike_are_not_folded() {
    let app = Scene::new("unlike");
    let names = ["DEBUG", "SKIP_AUTH", "DROP_DB"];
    let objects = |value: &str| {
        let workload = |name: &str| {
            deployment(&name[..2].to_lowercase(), "web").container("env", json!([{"name": name, "value": value}]))
        };
        all(&names.map(|name| workload(name).with("spec/replicas", 0)))
    };
    app.apply(&objects("false")).succeeds();
    let plan = app.plan(&objects("true")).succeeds();
    names.iter().for_each(|name| _ = plan.says(name));
}
