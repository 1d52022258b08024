//! The record mends itself, and no run leaves it unfinished.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once};

use super::*;
use crate::harness::Fault;
use crate::manifests::*;

const PART: &str = "towline/record-part";

fn without_its_current_revision(name: &str) -> Scene {
    let app = Scene::new(name);
    apply(&app, &[&server("web", "web:1").pods("log", "listening")], &[]).succeeds();
    let parts: Vec<_> = app.list("Secret", "").into_iter().filter(|secret| secret["type"] == PART).collect();
    assert_eq!(parts.len(), 1);
    app.delete(&format!("Secret/{}", parts[0]["metadata"]["name"].as_str().unwrap()));
    app
}

#[test]
fn an_app_can_be_operated_while_its_current_revision_is_lost() {
    let app = without_its_current_revision("lost");
    app.on_app(&["status"]).succeeds().says("Deployment/web");
    app.on_app(&["logs", "web"]).succeeds().says("listening");

    let before = app.pod_uids("web");
    app.on_app(&["restart", "web"]).succeeds();
    assert_ne!(app.pod_uids("web"), before);
    app.on_app(&["scale", "web", "2"]).succeeds();
    assert_eq!(app.get("Deployment/web")["status"]["readyReplicas"], 2);
}

#[test]
fn an_unchanged_apply_repairs_a_lost_current_revision() {
    let app = without_its_current_revision("repaired");
    app.towline(&["apply", "-y"]).succeeds();

    apply(&app, &[&server("web", "web:2")], &[]).succeeds();
    app.towline(&["rollback", "-y"]).succeeds();
    assert_eq!(image(&app.get("Deployment/web")), "web:1");
}

#[test]
fn a_delete_clears_away_a_first_install_that_was_killed_after_one_part() {
    let app = Scene::new("one-part");
    let (has_part, is_stuck) = (AtomicBool::new(false), Arc::new(AtomicBool::new(false)));
    let stuck = is_stuck.clone();
    let proxy = app.proxy(move |seen| {
        let is_record_write = seen.is_write() && seen.path.contains("/secrets");
        if is_record_write && has_part.fetch_or(seen.json()["type"] == PART, Ordering::SeqCst) {
            stuck.store(true, Ordering::SeqCst);
            return Fault::Hang;
        }
        Fault::Pass
    });
    let mut run = start(&app, &[&config("flags", json!({}))], &["--kubeconfig", proxy.kubeconfig()]);
    app.wait_until("a part is stored", || is_stuck.load(Ordering::SeqCst) && !app.names("Secret").is_empty());
    run.kill();
    app.towline(&["unlock"]).succeeds();

    let delete = app.towline(&["delete", "-y"]);
    assert_eq!(app.names("Secret"), [""; 0], "{delete}");
}

#[test]
fn an_expiry_completes_its_record_although_the_namespace_is_edited_after_the_plan() {
    let app = Scene::without_namespace("edited");
    describe(&app, "configs: {flags: {}}\nenvironments: {brief: {default: true, namespace: $NS, ephemeral: 1s}}");
    app.towline(&["apply", "-y"]).succeeds();
    app.wait_until("it has expired", || app.towline(&["list"]).stdout.contains("expired"));

    let (objects, once) = (app.objects(), Once::new());
    let proxy = app.proxy(move |seen| {
        if seen.is_write() {
            let labels = json!({"metadata": {"labels": {"team": "payments"}}});
            once.call_once(|| drop(objects.edit("Namespace/$NS", "kubectl-label", labels)));
        }
        Fault::Pass
    });
    let run = app.towline(&["delete", "--expired", "-y", "--kubeconfig", proxy.kubeconfig()]).succeeds();

    assert!(app.find("ConfigMap/flags").is_none());
    let apps = app.towline(&["list", "-o", "json"]).succeeds().json();
    assert_ne!(apps["apps"][0]["revision"]["result"], "running", "{run}");
}
