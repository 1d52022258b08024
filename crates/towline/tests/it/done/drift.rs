//! A field that a hand edit added is shown, and removed on request.

use super::*;

fn edited_by_hand(method: &str) -> Scene {
    let app = Scene::new("by-hand");
    apply(&app, &[&server("web", "web:1").annotated("towline/method", method)], &[]).succeeds();
    let containers = json!([{"name": "main", "command": ["sleep", "infinity"]}]);
    app.edit("Deployment/web", "kubectl-edit", json!({}).with("spec/template/spec/containers", containers));
    app
}

#[track_caller]
fn assert_shown_and_dropped(method: &str) {
    let app = edited_by_hand(method);
    app.towline(&["plan"]).succeeds().says("Deployment/web").says("command");
    let status = app.towline(&["status"]).succeeds();
    assert!(["drift", "added", "command"].iter().any(|word| status.stdout.contains(word)), "{status}");

    app.towline(&["apply", "-y", "--drop-added"]).succeeds();
    assert_eq!(app.get("Deployment/web")["spec"]["template"]["spec"]["containers"][0]["command"], Value::Null);
    app.towline(&["plan", "--check"]).succeeds().never_says("command");
}

#[test]
fn an_added_field_is_shown_and_can_be_dropped_under_the_server_method() {
    assert_shown_and_dropped("server");
}

#[test]
fn an_added_field_is_shown_and_can_be_dropped_under_the_client_method() {
    assert_shown_and_dropped("client");
}

#[test]
fn an_added_field_is_shown_and_can_be_dropped_under_the_replace_method() {
    assert_shown_and_dropped("replace");
}
