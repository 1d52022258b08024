//! An older commit does not replace a newer one, as a rerun of an old pipeline would have it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::*;
use crate::harness::Fault;

#[track_caller]
fn git(app: &Scene, date: &str, arguments: &[&str]) {
    let mut git = app.program("git", &["-c", "user.name=Ada", "-c", "user.email=ada@example.com"]);
    app.run(git.args(arguments).env("GIT_AUTHOR_DATE", date).env("GIT_COMMITTER_DATE", date)).succeeds();
}

/// Two commits, of which the newer adds `ConfigMap/added`. The folders `older` and `newer` have a clone at each.
fn two_checkouts(name: &str, clone_flags: &[&str]) -> Scene {
    let app = Scene::new(name);
    let commits = [
        ("older", "2024-05-01T12:00:00Z", "{app: test, configs: {version: {values: {of: older}}}}"),
        ("newer", "2024-05-02T12:00:00Z", "{app: test, configs: {version: {values: {of: newer}}, added: {}}}"),
    ];
    for (tag, date, description) in commits {
        app.write("origin/towline.yaml", description);
        for arguments in [&["init"][..], &["add", "."], &["commit", "-m", tag], &["tag", tag]] {
            git(&app, date, &[&["-C", "origin"], arguments].concat());
        }
    }
    let origin = format!("file://{}", app.dir().join("origin").display());
    for (tag, date, _) in commits {
        git(&app, date, &[&["clone", "--branch", tag], clone_flags, &[&origin, tag]].concat());
    }
    app
}

#[track_caller]
fn start_in(app: &Scene, checkout: &str, flags: &[&str]) -> Running {
    app.start(app.command(&[&["apply", "-y"], flags].concat()).current_dir(app.dir().join(checkout)))
}

#[track_caller]
fn assert_refused(app: &Scene, run: &Run) {
    assert_eq!(app.get("ConfigMap/version")["data"]["of"], "newer", "{run}");
    assert_eq!(app.names("ConfigMap"), ["added", "version"], "{run}");
    run.exits(1).says("--allow-older");
}

#[track_caller]
fn assert_older_needs_consent(clone_flags: &[&str]) {
    let app = two_checkouts("commits", clone_flags);
    start_in(&app, "newer", &[]).finish().succeeds();
    assert_refused(&app, &start_in(&app, "older", &[]).finish());

    start_in(&app, "older", &["--allow-older"]).finish().succeeds();
    assert_eq!(app.get("ConfigMap/version")["data"]["of"], "older");
    assert_eq!(app.names("ConfigMap"), ["version"]);
}

#[test]
fn an_ancestor_of_the_live_commit_needs_consent() {
    assert_older_needs_consent(&[]);
}

#[test]
fn an_ancestor_of_the_live_commit_needs_consent_in_a_shallow_clone() {
    assert_older_needs_consent(&["--depth", "1"]);
}

#[test]
fn an_older_commit_that_is_overtaken_on_its_way_to_the_lock_is_refused() {
    let app = two_checkouts("overtaken", &[]);
    let is_overtaken = Arc::new(AtomicBool::new(false));
    let (objects, may_pass) = (app.objects(), is_overtaken.clone());
    let proxy = app.proxy(move |seen| {
        if seen.is_write() {
            objects.wait_until("the newer commit is delivered", || may_pass.load(Ordering::SeqCst));
        }
        Fault::Pass
    });
    let older = start_in(&app, "older", &["--kubeconfig", proxy.kubeconfig()]);
    app.wait_until("it has planned, and asks for the lock", || proxy.requests().iter().any(|seen| seen.is_write()));
    start_in(&app, "newer", &[]).finish().succeeds();
    is_overtaken.store(true, Ordering::SeqCst);

    assert_refused(&app, &older.finish());
}

#[test]
fn a_tree_with_uncommitted_changes_is_recorded_as_dirty() {
    let app = two_checkouts("uncommitted", &[]);
    start_in(&app, "newer", &[]).finish().succeeds();
    app.on_app(&["history"]).succeeds().never_says("dirty");

    app.write("newer/towline.yaml", "{app: test, configs: {version: {values: {of: nobody}}}}");
    start_in(&app, "newer", &[]).finish().succeeds();
    app.on_app(&["history"]).succeeds().says("dirty");
}

#[test]
fn another_branch_and_the_commit_that_a_rollback_restored_go_on() {
    let app = two_checkouts("branches", &[]);
    start_in(&app, "older", &[]).finish().succeeds();
    start_in(&app, "newer", &[]).finish().succeeds();
    app.on_app(&["rollback", "-y"]).succeeds();
    start_in(&app, "older", &[]).finish().succeeds();

    start_in(&app, "newer", &[]).finish().succeeds();
    git(&app, "2024-05-01T13:00:00Z", &["-C", "older", "commit", "--allow-empty", "-m", "aside"]);
    start_in(&app, "older", &[]).finish().succeeds();
    assert_eq!(app.get("ConfigMap/version")["data"]["of"], "older");
}

#[test]
fn a_commit_that_changes_nothing_still_keeps_out_the_ones_before_it() {
    let app = two_checkouts("reverted", &[]);
    start_in(&app, "older", &[]).finish().succeeds();
    let origin = format!("file://{}", app.dir().join("origin").display());
    git(&app, "2024-05-03T12:00:00Z", &["-C", "origin", "revert", "--no-edit", "HEAD"]);
    git(&app, "2024-05-03T12:00:00Z", &["clone", &origin, "revert"]);
    start_in(&app, "revert", &[]).finish().succeeds().says("No changes");

    start_in(&app, "newer", &[]).finish().exits(1).says("--allow-older");
    assert_eq!(app.results(), ["succeeded"]);
}
