use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::harness::{Fault, Scene};
use crate::manifests::*;

fn never_ready() -> Value {
    deployment("web", "web:1").pods("start-after", "1h")
}

#[test]
fn after_a_kill_the_next_run_waits_for_the_lease_and_knows_what_was_made() {
    let app = Scene::new("killed");
    let mut first = app.start_apply(&[&never_ready()], &[]);
    first.wait_for_output("created");
    let holder = app.get("Lease/towline.test")["spec"]["holderIdentity"].as_str().unwrap().to_owned();
    first.kill();
    let flags = config("flags", json!({}));
    app.apply_with(&yaml(&[&flags]), &["--timeout", "2s"]).exits(1).says(&format!("still locked by {holder}"));
    app.converge(&[&flags], &[]).says(&format!("Waiting for the lock, which {holder} holds"));
    assert_eq!((app.results(), app.names("Deployment")), (vec!["interrupted".into(), "succeeded".into()], vec![]));
}

#[test]
fn a_living_run_keeps_its_lock_beyond_the_lease() {
    let app = Scene::new("renewed");
    let mut first = app.start_apply(&[&never_ready()], &[]);
    first.wait_for_output("created");
    let flags = config("flags", json!({}));
    let mut second = app.start_apply(&[&flags], &[]);
    app.apply_with(&yaml(&[&flags]), &["--timeout", "18s"]).exits(1).says("still locked");
    assert!(second.is_running() && app.names("ConfigMap").is_empty());

    first.interrupt();
    first.finish().exits(1).says("Revision 1 was interrupted");
    second.finish().succeeds().says("the plan was made again");
    assert_eq!((app.results(), app.names("Lease")), (vec!["interrupted".into(), "succeeded".into()], vec![]));
}

#[test]
fn a_run_that_loses_its_lock_stops_writing() {
    let app = Scene::new("unlocked");
    let mut run = app
        .start_apply(&[&never_ready(), &config("later", json!({})).annotated("towline/needs", "Deployment/web")], &[]);
    run.wait_for_output("created");
    app.on_app(&["unlock"]).succeeds().says("Took the lock away");
    run.finish().exits(1).says("took the lock away").says("Not written: ConfigMap/later");
    assert_eq!(app.results(), ["running"]);
    app.on_app(&["unlock"]).succeeds().says("was not locked");
}

#[test]
fn no_write_starts_while_the_renewal_is_overdue() {
    let app = Scene::new("overdue");
    let is_cut_off = Arc::new(AtomicBool::new(true));
    let proxy = app.proxy({
        let is_cut_off = is_cut_off.clone();
        move |request| {
            if request.method == "PATCH" && request.path.contains("/leases/") && is_cut_off.load(Ordering::SeqCst) {
                Fault::Reset
            } else {
                Fault::Pass
            }
        }
    });
    let later = config("later", json!({})).annotated("towline/needs", "Deployment/web");
    let mut run = app.start_apply(
        &[&deployment("web", "web:1").pods("start-after", "11s"), &later],
        &["--kubeconfig", proxy.kubeconfig()],
    );
    run.wait_for_output("1 of 1 ready");
    std::thread::sleep(std::time::Duration::from_secs(1));
    assert!(app.find("ConfigMap/later").is_none());
    is_cut_off.store(false, Ordering::SeqCst);
    run.finish().succeeds();
}

#[test]
fn renewals_that_take_longer_than_their_interval_keep_the_lock() {
    let app = Scene::new("sluggish");
    let slow = Fault::Delay(std::time::Duration::from_secs(4));
    let proxy = app.proxy(move |request| if request.path.contains("/leases/") { slow } else { Fault::Pass });
    let later = config("later", json!({})).annotated("towline/needs", "Deployment/web");
    let objects = yaml(&[&deployment("web", "web:1").pods("start-after", "11s"), &later]);
    app.apply_with(&objects, &["--kubeconfig", proxy.kubeconfig(), "--timeout", "60s"]).succeeds();
}

#[test]
fn a_second_interrupt_stops_at_once() {
    let app = Scene::new("twice");
    let proxy = app.proxy(|request| if request.method == "PUT" { Fault::Hang } else { Fault::Pass });
    let mut run = app.start_apply(&[&never_ready()], &["--kubeconfig", proxy.kubeconfig()]);
    run.wait_for_output("created");
    run.interrupt();
    run.wait_for_output("Press Ctrl-C again");
    run.interrupt();
    run.finish().exits(130);
}

#[test]
fn of_five_concurrent_applies_never_two_write_at_once() {
    let app = Scene::without_namespace("five");
    let writers = Arc::new(Mutex::new(Vec::new()));
    let proxies = [0, 1, 2, 3, 4].map(|run| {
        let writers = writers.clone();
        app.proxy(move |request| {
            if request.is_write() && ["/configmaps", "/secrets"].iter().any(|kind| request.path.contains(kind)) {
                writers.lock().unwrap().push(run);
            }
            Fault::Delay(std::time::Duration::from_millis(
                fastrand::Rng::with_seed(request.index as u64 + run).u64(..30),
            ))
        })
    });
    let start = |run: usize| {
        let objects = [config("shared", json!({"by": run.to_string()})), config(&format!("own-{run}"), json!({}))];
        app.start_apply(&objects.each_ref(), &["--kubeconfig", proxies[run].kubeconfig()])
    };
    [0, 1, 2, 3, 4].map(start).into_iter().for_each(|run| drop(run.finish().succeeds()));
    let mut turns = writers.lock().unwrap().clone();
    turns.dedup();
    assert_eq!(turns.len(), 5, "{turns:?}");
    assert_eq!(app.names("ConfigMap"), [format!("own-{}", turns[4]), "shared".into()]);
    assert_eq!(app.results(), ["succeeded"; 5]);
}

/// An upgrade with every kind of step: a create, a seeding, an update, a replacement and a prune.
fn versions() -> [Vec<Value>; 2] {
    let frozen = |value: &str| config("frozen", json!({"a": value})).with("immutable", true);
    let seeded = config("seeded", json!({"token": "1"})).annotated("towline/seed", "data.token");
    [
        vec![deployment("web", "web:1"), frozen("1"), config("old", json!({}))],
        vec![deployment("web", "web:2"), frozen("2"), seeded, service("new")],
    ]
}

/// Returns whether there was a write to cut off. The cut one lands or not, and the run is killed.
fn cut_off_at(write: usize, objects: &[&Value], app: &Scene) -> bool {
    let (count, was_cut) = (AtomicUsize::new(0), Arc::new(AtomicBool::new(false)));
    let proxy = app.proxy({
        let was_cut = was_cut.clone();
        move |request| {
            let is_renewal = request.method == "PATCH" && request.path.contains("/leases/");
            match (request.is_write() && !is_renewal).then(|| count.fetch_add(1, Ordering::SeqCst)) {
                _ if was_cut.load(Ordering::SeqCst) => Fault::Hang,
                Some(number) if number >= write => {
                    was_cut.store(true, Ordering::SeqCst);
                    if write.is_multiple_of(2) { Fault::LoseReply } else { Fault::Hang }
                }
                _ => Fault::Pass,
            }
        }
    });
    let mut run = app.start_apply(objects, &["--allow-replace", "--kubeconfig", proxy.kubeconfig()]);
    app.wait_until("the run is cut off or over", || was_cut.load(Ordering::SeqCst) || !run.is_running());
    std::thread::sleep(std::time::Duration::from_millis(200));
    run.kill();
    was_cut.load(Ordering::SeqCst)
}

#[test]
fn a_run_cut_off_at_each_of_its_writes_is_completed_by_the_next() {
    let [old, new] = versions();
    let (old, new): (Vec<_>, Vec<_>) = (old.iter().collect(), new.iter().collect());
    let mut scenes = Vec::new();
    loop {
        let app = Scene::new("cut");
        app.apply(&yaml(&old)).succeeds();
        if !cut_off_at(scenes.len(), &new, &app) {
            break;
        }
        // Some go on and some go back, which shows that what the killed run made is known. Their leases expire meanwhile.
        let goes_on = scenes.len() % 3 != 2;
        let next = app.start_apply(if goes_on { &new } else { &old }, &["--allow-replace"]);
        scenes.push((app, next, goes_on));
    }
    assert!(scenes.len() >= 13, "only {} writes", scenes.len());
    for (app, next, goes_on) in scenes {
        next.finish().succeeds();
        app.plan_with(&yaml(if goes_on { &new } else { &old }), &["--check", "--thorough"]).succeeds();
        assert_eq!(
            [app.names("ConfigMap"), app.names("Service")].concat(),
            if goes_on { &["frozen", "seeded", "new"][..] } else { &["frozen", "old"] }
        );
        assert_eq!(app.names("Secret").len(), 1 + app.results().len(), "{:?}", app.names("Secret"));
        assert!(!goes_on || managers(&app.get("ConfigMap/seeded")) == ["towline"]);
    }
}
