//! Nothing of a run that was cut off acts after the next one has begun.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::*;
use crate::harness::{Fault, Seen};
use crate::manifests::*;

/// Returns the id of the command's process, and the path of the kubeconfig that it was lent.
fn kill_during_a_command(app: &Scene) -> (String, PathBuf) {
    // It ends at the latest when the scene's folder goes.
    app.write("seed.sh", "echo \"$$ $KUBECONFIG\" > part; mv part started; while [ -e busy ]; do sleep 0.1; done");
    app.write("busy", "");
    describe(app, "commands: {seed: {create: [sh, seed.sh]}}");
    let mut run = app.start(app.command(&["apply", "-y"]).env("TMPDIR", app.home()));
    let started = app.dir().join("started");
    app.wait_until("the command runs", || started.exists());
    run.kill();
    let started = std::fs::read_to_string(started).unwrap();
    let (process, kubeconfig) = started.trim().split_once(' ').unwrap();
    (process.into(), kubeconfig.into())
}

#[test]
fn a_local_command_ends_when_its_run_is_killed() {
    let app = Scene::new("orphan");
    let (process, _) = kill_during_a_command(&app);
    // An orphan stays a zombie where nothing reaps it, as in many containers.
    let has_ended = || {
        let state = app.run(&mut app.program("ps", &["-o", "stat=", "-p", &process])).stdout;
        state.trim().is_empty() || state.trim().starts_with('Z')
    };
    assert!(holds_within(10, has_ended), "the command outlived its run");
}

#[test]
fn no_credential_stays_when_a_run_is_killed_during_a_command() {
    let app = Scene::new("credential");
    let (_, kubeconfig) = kill_during_a_command(&app);
    assert!(holds_within(10, || !kubeconfig.exists()), "{} is still there", kubeconfig.display());
}

fn is_object_write(seen: &Seen) -> bool {
    seen.is_write() && seen.path.contains("/configmaps")
}

#[test]
fn writes_in_flight_at_an_interruption_do_not_land_on_the_next_run() {
    let app = Scene::new("in-flight");
    let earlier = config("settings", json!({"version": "1"}));
    apply(&app, &[&earlier], &[]).succeeds();

    let is_open = Arc::new(AtomicBool::new(false));
    let (objects, may_pass) = (app.objects(), is_open.clone());
    let proxy = app.proxy(move |seen| {
        if is_object_write(seen) {
            objects.wait_until("the writes may pass", || may_pass.load(Ordering::SeqCst));
        }
        Fault::Pass
    });
    let in_flight = || proxy.requests().into_iter().filter(is_object_write).collect::<Vec<_>>();
    let later = [config("settings", json!({"version": "2"})), config("added", json!({}))];
    let mut first = start(&app, &later.each_ref(), &["--kubeconfig", proxy.kubeconfig()]);
    app.wait_until("both writes are in flight", || in_flight().len() >= 2);
    first.interrupt();
    // It may leave at once, or stay for its answers.
    holds_within(3, || !first.is_running());

    let mut second = start(&app, &[&earlier], &["-o", "json"]);
    app.wait_until("the next run ends or waits", || !second.is_running() || second.output().contains("waitingForLock"));
    if !first.is_running() {
        // This proxy drops the requests of a client that has gone. A real one need not, and the server may refuse them.
        for write in in_flight() {
            let late = ["apply", "--server-side", "--force-conflicts", "--field-manager=towline", "-f", "late.json"];
            app.write("late.json", &write.json().to_string());
            app.kubectl(&late);
        }
    }
    is_open.store(true, Ordering::SeqCst);

    first.finish().exits(1);
    second.finish().succeeds();
    let state = (app.get("ConfigMap/settings")["data"].clone(), app.names("ConfigMap"));
    assert_eq!(state, (json!({"version": "1"}), vec!["settings".to_owned()]));
}
