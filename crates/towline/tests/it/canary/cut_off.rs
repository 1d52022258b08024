//! A run that is killed at any write of a canary leaves a state that each way on can handle.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use super::*;

#[derive(Clone, Copy, Debug)]
enum Then {
    Resume,
    Abort,
    NewerApply,
}

/// Lets so many writes through, and kills the run at the next. Returns false if the run had no more.
fn killed_after(app: &Scene, writes: usize) -> bool {
    let (count, (reached, has_reached)) = (Arc::new(AtomicUsize::new(0)), mpsc::channel());
    let proxy = app.proxy(move |seen| {
        let is_counted = seen.is_write() && !seen.path.contains("/leases");
        if is_counted && count.fetch_add(1, Ordering::SeqCst) >= writes {
            let _ = reached.send(());
            return Fault::Hang;
        }
        Fault::Pass
    });
    let mut run = app.spawn(&["apply", "-y", "--set", "tag=2", "--kubeconfig", proxy.kubeconfig()]);
    while has_reached.recv_timeout(Duration::from_millis(20)).is_err() {
        if !run.is_running() {
            run.finish().succeeds();
            return false;
        }
    }
    // The writes that were let through beside this one must have landed.
    std::thread::sleep(Duration::from_millis(200));
    run.kill();
    app.on_app(&["unlock"]).succeeds();
    true
}

/// No moment may leave a route or a Service without pods.
#[track_caller]
fn assert_serves(app: &Scene) {
    for backend in backends(app).as_array().unwrap().iter().filter(|backend| backend[1] != 0) {
        assert!(!served_by(app, backend[0].as_str().unwrap()).is_empty(), "{backend}");
    }
}

fn play(writes: usize, then: Then) -> bool {
    eprintln!("killed after {writes} writes, then {then:?}");
    let app = Description { steps: "10%, {watch: 1s}, 50%", ..USUAL }.installed("cut-off");
    if !killed_after(&app, writes) {
        return false;
    }
    assert_serves(&app);
    let status = app.on_app(&["status", "-o", "json"]).succeeds().json();
    let tag = match then {
        Then::Resume => {
            let run = apply(&app, "2", &[]).succeeds();
            assert_eq!(run.stdout.contains("Canary, resumed"), status["canary"].is_object(), "{run}");
            "2"
        }
        Then::Abort => {
            elsewhere(&app, &["canary", "abort"]).exits(status["canary"].is_null().into());
            if status["revision"]["number"] == 2 && status["revision"]["result"] == "succeeded" { "2" } else { "1" }
        }
        Then::NewerApply => {
            apply(&app, "3", &[]).succeeds();
            "3"
        }
    };
    assert_only(&app, tag);
    app.towline(&["plan", "--set", &format!("tag={tag}"), "--check", "--thorough"]).succeeds();
    true
}

#[test]
fn a_kill_at_some_writes_is_followed_well() {
    for (writes, then) in [(8, Then::Abort), (12, Then::Resume), (19, Then::NewerApply)] {
        assert!(play(writes, then));
    }
}

fn at_every_write(then: Then) {
    let count = (0..).take_while(|writes| play(*writes, then)).count();
    assert!(count > 20, "a canary has only {count} writes");
}

#[test]
#[ignore = "takes minutes; `.ci/run kills` runs it"]
fn at_every_write_the_same_apply_resumes() {
    at_every_write(Then::Resume);
}

#[test]
#[ignore = "takes minutes; `.ci/run kills` runs it"]
fn at_every_write_an_abort_restores() {
    at_every_write(Then::Abort);
}

#[test]
#[ignore = "takes minutes; `.ci/run kills` runs it"]
fn at_every_write_a_newer_apply_clears() {
    at_every_write(Then::NewerApply);
}
