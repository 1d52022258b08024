use serde_json::{Value, json};

use crate::harness::Scene;
use crate::manifests::*;

/// A suspended Job is delivered without running, and is there to be run by hand.
fn by_hand(name: &str) -> Value {
    job(name, "job:1").with("spec/suspend", true)
}

fn result(app: &Scene, arguments: &[&str], code: i32) -> Value {
    let lines = app.on_app(&[&["run", "-o", "json"], arguments].concat()).exits(code).json_lines();
    lines.into_iter().find(|line| line["event"] == "outcome").unwrap()["result"].clone()
}

#[test]
fn run_replaces_the_earlier_job_shows_its_log_and_leaves_nothing_to_apply() {
    let app = Scene::new("run");
    let migrate = job("migrate", "job:1").pods("log", "3 migrations").pods("linger", "1s");
    app.converge(&[&migrate], &[]);
    let (earlier, pods) = (uid(&app.get("Job/migrate")), app.names("Pod"));
    let run = app.on_app(&["run", "migrate"]).succeeds().says("Job/migrate succeeded");
    assert_eq!(run.stdout, format!("{}/main │ 3 migrations\n", app.names("Pod").concat()));
    assert!(uid(&app.get("Job/migrate")) != earlier && app.names("Pod") != pods);
    app.plan_with(&yaml(&[&migrate]), &["--check", "--thorough"]).succeeds();
    app.towline(&["run", "migrate", "--app", "test", "--", "down"]).exits(2).says("takes no arguments");
}

#[test]
fn what_comes_from_the_record_says_that_inputs_do_not_change_it() {
    let app = Scene::new("run-inputs");
    app.apply_description("inputs: {tag: {default: '1'}}\nworkloads: {once: {kind: Job, image: 'job:${tag}'}}")
        .succeeds();
    app.towline(&["run", "once"]).succeeds().never_says("warning");
    app.towline(&["run", "once", "--set", "tag=2"]).succeeds().says("only help to find the app");
    let lines = app.towline(&["rollback", "1", "-y", "--set", "tag=2", "-o", "json"]).succeeds().json_lines();
    assert_eq!(lines[0]["event"], "warning");
}

#[test]
fn only_the_conditions_of_the_job_decide() {
    let app = Scene::new("run-conditions");
    let retried = by_hand("retried").with("spec/backoffLimit", 1).pods("crash", "1").pods("crash-times", "1");
    let failing = by_hand("failing").pods("crash", "4").pods("log", "no such table");
    app.converge(&[&retried, &by_hand("twice").with("spec/completions", 2), &failing], &[]);
    assert_eq!(result(&app, &["retried"], 0), "succeeded");
    assert_eq!(app.get("Job/retried")["status"]["failed"], 1);
    assert_eq!(result(&app, &["twice"], 0), "succeeded");
    assert_eq!(app.get("Job/twice")["status"]["succeeded"], 2);
    app.on_app(&["run", "failing"]).exits(1).says("│ no such table").says("Job/failing failed");
}

#[test]
fn a_job_that_is_run_by_hand_is_not_run_again_by_the_next_apply() {
    let app = Scene::new("run-suspended");
    let objects = [&by_hand("fine"), &by_hand("failing").pods("crash", "4")];
    app.converge(&objects, &[]);
    assert_eq!(result(&app, &["fine"], 0), "succeeded");
    assert_eq!(result(&app, &["failing"], 1), "failed");
    let pods = app.watch("Pod");
    let before: Vec<_> = app.list("Pod", "").iter().map(uid).collect();
    app.converge(&objects, &[]);
    assert!(pods.stop().iter().all(|pod| before.contains(&uid(pod))));
}

#[test]
fn a_job_is_stopped_at_the_deadline_and_goes_on_after_an_interrupt() {
    let app = Scene::new("run-deadline");
    let endless = |name| by_hand(name).pods("run-for", "1h").pods("log", "working");
    app.converge(&[&endless("endless"), &endless("limited").with("spec/activeDeadlineSeconds", 1)], &[]);
    assert_eq!(result(&app, &["endless", "--timeout", "5s"], 1), "timedOut");
    assert!(app.find("Job/endless").is_none() && app.list("Pod", "").is_empty());
    assert_eq!(result(&app, &["limited"], 1), "timedOut");

    let mut running = app.spawn(&["run", "endless", "--app", "test"]);
    running.wait_for_output("working");
    running.interrupt();
    running.finish().exits(1).says("goes on");
    assert!(app.get("Job/endless")["metadata"]["deletionTimestamp"].is_null());

    let running = uid(&app.get("Job/endless"));
    app.on_app(&["run", "endless"]).exits(1).says("Job/endless is still running").says("kubectl delete");
    assert_eq!(uid(&app.get("Job/endless")), running);
}

#[test]
fn a_cron_job_runs_now_and_owns_that_run() {
    let app = Scene::new("run-cron");
    app.apply_description(
        "workloads: {report: {kind: CronJob, image: 'job:1', schedule: '0 0 1 1 *', \
         podAnnotations: {sandbox.towline/log: sent}}}",
    )
    .succeeds();
    app.towline(&["run", "report"]).succeeds().says("│ sent");
    let [run] = &app.list("Job", "")[..] else { panic!("not one Job") };
    assert_eq!(run["metadata"]["ownerReferences"][0]["uid"], json!(uid(&app.get("CronJob/report"))));
    app.towline(&["logs", "report"]).succeeds().says("│ sent");
    app.towline(&["plan", "--check"]).succeeds();
    app.towline(&["delete", "-y"]).succeeds();
    app.wait_until("the run has gone with it", || app.list("Job", "").is_empty());
}
