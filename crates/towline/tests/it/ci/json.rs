//! The shapes that `docs/json.md` promises. A field may be added; none may go or change its type.

use serde_json::{Value, json};

use crate::harness::Scene;

const APP: &str =
    "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}, annotations: {ANNOTATIONS}}, spec: {containers: [{name: web, image: web}]}}}}";

/// In `shape`, text stands for any text, a number for any number, and a list's one item for all of at least one.
#[track_caller]
fn check(value: &Value, shape: &Value, path: &str) {
    match (value, shape) {
        (Value::Object(fields), Value::Object(shapes)) => {
            for (key, shape) in shapes {
                let path = format!("{path}.{key}");
                check(fields.get(key).unwrap_or_else(|| panic!("{path} is missing from {value}")), shape, &path);
            }
        }
        (Value::Array(items), Value::Array(shapes)) => {
            assert!(shapes.is_empty() || !items.is_empty(), "{path} is empty");
            shapes.iter().for_each(|shape| items.iter().for_each(|item| check(item, shape, path)));
        }
        _ => assert_eq!(std::mem::discriminant(value), std::mem::discriminant(shape), "{path} is {value}"),
    }
}

#[track_caller]
fn check_document(value: &Value, shape: &Value) {
    assert_eq!(value["version"], 1, "{value}");
    check(value, shape, "");
}

#[test]
fn documents_and_lines_keep_their_shapes() {
    let scene = Scene::new("json");
    let (app, object) =
        (json!({"name": "", "namespace": ""}), json!({"group": "", "kind": "", "namespace": "", "name": ""}));
    let counts = json!({"create": 0, "update": 0, "replace": 0, "delete": 0, "keep": 0, "unchanged": 0});
    let health = json!({"state": "", "reason": "", "replicas": {"wanted": 0, "updated": 0, "ready": 0}});
    let plan = json!({
        "app": app, "environment": null, "cluster": {"context": "", "server": "", "id": ""}, "verb": "",
        "baseRevision": null, "restores": null, "targets": [], "inputs": [], "createsHome": false, "approximate": false,
        "hold": null, "counts": counts, "hasChanges": true, "warnings": [], "blockers": [], "effects": [], "hazards": [],
        "changes": [{"object": object, "target": null, "action": "", "diff": "", "notes": [], "chart": null}],
    });
    let revision = json!({
        "number": 0, "verb": "", "result": "", "by": "", "started": "", "finished": "", "restores": null,
        "targets": [], "changes": counts, "error": null, "unproven": [],
    });
    let healthy = APP.replace("ANNOTATIONS", "");
    check_document(&scene.plan_with(&healthy, &["-o", "json"]).succeeds().json(), &plan);

    let lines = scene.apply_with(&healthy, &["-o", "json"]).succeeds().json_lines();
    let last = |lines: &[Value], event: &str| {
        lines.iter().rfind(|line| line["event"] == event).unwrap_or_else(|| panic!("no {event} in {lines:?}")).clone()
    };
    let outcome = json!({
        "app": app, "verb": "", "revision": 0, "result": "", "halt": null, "failures": [], "lastGood": null, "rollback": null,
        "objects": [{"object": object, "action": "", "progress": "", "health": health}],
    });
    check_document(&last(&lines, "plan"), &plan);
    check_document(&last(&lines, "started"), &json!({"revision": 0}));
    check_document(&last(&lines, "step"), &json!({"object": object, "step": ""}));
    check_document(&last(&lines, "done"), &json!({"object": object, "action": ""}));
    check_document(&last(&lines, "health"), &json!({"object": object, "health": health}));
    check_document(&last(&lines, "outcome"), &outcome);
    assert_eq!(last(&lines, "outcome")["objects"][0]["health"]["state"], "ready");

    let document =
        |words: &[&str]| scene.towline(&[words, &["--app", "test", "-o", "json"]].concat()).succeeds().json();
    let status = json!({
        "app": app, "environment": null, "revision": revision, "hold": null, "healthy": true, "kept": [],
        "objects": [{"object": object, "target": null, "health": health, "drift": false}],
    });
    let summary = json!({"app": app, "environment": null, "revision": revision, "objects": 0, "hold": null, "expires": null, "error": null});
    check_document(&document(&["status"]), &status);
    check_document(&document(&["list"]), &json!({"apps": [summary]}));
    check_document(&document(&["graph", "-f", "app.yaml"]), &json!({"nodes": [object], "edges": []}));
    check_document(&document(&["render", "-f", "app.yaml", "--out", "out"]), &json!({"written": [""], "removed": []}));
    check_document(&document(&["unlock"]), &json!({"holder": null}));
    check_document(&document(&["hold", "why"]), &json!({"held": true, "earlier": null}));
    let hold = json!({"reason": "", "by": "", "since": ""});
    check_document(&document(&["history"]), &json!({"app": app, "hold": hold, "revisions": [revision]}));
    check_document(&document(&["hold", "--release"]), &json!({"held": false, "earlier": hold}));

    let crashing = APP.replace("ANNOTATIONS", "sandbox.towline/crash: '3', sandbox.towline/log: fatal");
    let lines = scene.apply_with(&crashing, &["-o", "json"]).exits(1).json_lines();
    let failure = json!({"object": object, "message": "", "cause": "", "log": [""], "events": [], "consequence": ""});
    check_document(&last(&lines, "failed"), &json!({"failure": failure}));
    check_document(&last(&lines, "outcome"), &json!({"failures": [failure], "lastGood": 0}));
    check_document(lines.last().unwrap(), &json!({"exitCode": 0, "errors": [{"message": "", "hint": ""}]}));
}

#[test]
fn bad_input_ends_the_stream_with_its_place() {
    let scene = Scene::without_namespace("json-error");
    let lines = scene.apply_with("kind: [", &["-o", "json"]).exits(2).json_lines();
    let error = json!({"message": "", "place": {"path": "", "line": 0, "column": 0}});
    check_document(&lines[0], &json!({"event": "", "exitCode": 0, "errors": [error]}));
}

#[test]
fn every_command_with_lines_ends_with_an_error_however_early_it_fails() {
    let scene = Scene::without_namespace("json-early");
    let lines =
        "scale web 1,restart web,run job,logs,forward web,delete,delete --expired -e a,rollback,apply --plan absent";
    for line in lines.split(',') {
        let words: Vec<_> = line.split(' ').chain(["-o", "json"]).collect();
        assert_eq!(scene.towline(&words).exits(2).json()["event"], "error", "{line}");
    }
}

#[test]
fn a_forwarded_port_has_a_number_and_a_name() {
    let scene = Scene::new("json-forward");
    scene.write("towline.yaml", "app: test\nworkloads: {web: {image: web, replicas: 1, ports: {http: 8080}}}");
    scene.towline(&["apply", "-y"]).succeeds();
    let mut forward = scene.spawn(&["forward", "web", ":http", "-o", "json"]);
    forward.wait_for_output("forwarding");
    forward.interrupt();
    let port = &forward.finish().succeeds().json()["ports"][0];
    assert_eq!((&port["port"], &port["portName"]), (&json!(8080), &json!("http")));

    let mut both = scene.spawn(&["forward", "Deployment/web", ":http", "+", "Service/web", ":http"]);
    both.wait_for_output("Press Ctrl-C");
    both.interrupt();
    both.finish().succeeds().says("→ Deployment/web port http").says("→ Service/web port http");
    scene.towline(&["forward", "web", "+"]).exits(2).says("no target after it");
}

#[test]
fn the_origin_of_an_input_is_always_a_word() {
    let scene = Scene::new("json-origins");
    scene.write("values.yaml", "b: two");
    scene.write(
        "towline.yaml",
        "app: test\ninputs: {a: {}, b: {}, c: {}, d: {default: four}}\nconfigs: {c: {values: {all: '${a}${b}${c}${d}'}}}\n\
         environments: {dev: {default: true, inputs: {c: three}}}",
    );
    let plan = scene.towline(&["plan", "-o", "json", "--set", "a=one", "--inputs", "values.yaml"]).succeeds().json();
    let expected = json!([
        {"name": "a", "value": "one", "origin": "flag", "from": null},
        {"name": "b", "value": "two", "origin": "file", "from": "values.yaml"},
        {"name": "c", "value": "three", "origin": "environment", "from": "dev"},
        {"name": "d", "value": "four", "origin": "default", "from": null},
    ]);
    assert_eq!(plan["inputs"], expected);
}
