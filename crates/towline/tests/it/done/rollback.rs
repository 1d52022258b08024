//! A rollback has one goal, however often it is started, and takes back all of a release.

use super::*;
use crate::manifests::*;

/// `cut_off` gets a rollback that cannot end by itself, since the bad version's pod does not stop.
#[track_caller]
fn assert_second_rollback_finishes_the_first(flags: &[&str], cut_off: impl Fn(&Scene, Running)) {
    let app = Scene::new("again");
    apply(&app, &[&server("web", "web:good")], &[]).succeeds();
    apply(&app, &[&server("web", "web:bad")], &[]).succeeds();
    let bad = pod(&app, "app=web");
    steer(&app, &bad, "linger", "1h");

    let first = app.spawn(&[&["rollback", "-y"], flags].concat());
    app.wait_until("the bad pod is told to stop", || {
        app.get(&pod_target(&bad))["metadata"]["deletionTimestamp"].is_string()
    });
    cut_off(&app, first);
    steer(&app, &bad, "linger", "0s");

    let second = app.towline(&["rollback", "-y"]).succeeds();
    assert_eq!(image(&app.get("Deployment/web")), "web:good", "{second}");
}

#[test]
fn a_rollback_that_was_interrupted_is_finished_by_the_next() {
    assert_second_rollback_finishes_the_first(&[], |_, mut run| {
        run.interrupt();
        run.finish().exits(1);
    });
}

#[test]
fn a_rollback_that_met_its_deadline_is_finished_by_the_next() {
    assert_second_rollback_finishes_the_first(&["--timeout", "10s"], |_, run| drop(run.finish().exits(1)));
}

#[test]
fn a_rollback_that_was_killed_is_finished_by_the_next() {
    assert_second_rollback_finishes_the_first(&[], |app, mut run| {
        run.kill();
        app.towline(&["unlock"]).succeeds();
    });
}

fn unmanaged_web() -> Scene {
    let app = Scene::new("adopted");
    app.apply_as("kubectl", &server("web", "web:1").to_string());
    pod_where(&app, "app=web", is_ready);
    app
}

#[track_caller]
fn assert_only_the_first_image_runs(app: &Scene, run: &Run) {
    assert_eq!(image(&app.get("Deployment/web")), "web:1", "{run}");
    let pods = app.list("Pod", "app=web");
    assert!(matches!(&pods[..], [pod] if pod_image(pod) == "web:1" && is_ready(pod)), "{pods:?}");
}

#[test]
fn a_failed_adoption_is_rolled_back_on_failure_to_what_ran_before() {
    let app = unmanaged_web();
    let run = apply(&app, &[&server("web", "web:crash")], &["--adopt", "--rollback-on-failure"]).exits(1);
    assert_only_the_first_image_runs(&app, &run);
}

#[test]
fn a_failed_adoption_can_be_rolled_back_later() {
    let app = unmanaged_web();
    apply(&app, &[&server("web", "web:crash")], &["--adopt"]).exits(1);
    assert_only_the_first_image_runs(&app, &app.towline(&["rollback", "-y"]).succeeds());
}

#[test]
fn a_rollback_of_one_target_takes_its_remembered_input_back() {
    let app = Scene::new("remembered");
    describe(
        &app,
        "inputs: {tag: {remember: true}}
configs: {flags: {}}
workloads: {web: {image: 'web:${tag}', probe: {port: 8080}}}",
    );
    app.towline(&["apply", "-y", "--set", "tag=good"]).succeeds();
    app.towline(&["apply", "-y", "--set", "tag=bad"]).succeeds();
    app.towline(&["rollback", "-y", "--only", "web"]).succeeds();
    assert_eq!(image(&app.get("Deployment/web")), "web:good");

    app.towline(&["plan", "--check"]).succeeds();
    app.towline(&["apply", "-y"]).succeeds();
    assert_eq!(image(&app.get("Deployment/web")), "web:good");
}

#[test]
fn an_input_that_rolled_back_targets_may_use_must_be_given_again() {
    let app = Scene::new("unsettled");
    app.write("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}");
    for name in ["one", "other"] {
        let text = format!("{{{{ print \"{name}\" .Values.tag | sha1sum | upper }}}}");
        app.write(
            &format!("chart/templates/{name}.yaml"),
            &yaml(&[&config(name, json!({"sum": "TEXT"}))]).replace("TEXT", &text),
        );
    }
    describe(&app, "inputs: {tag: {remember: true}}\ncharts: {sums: {chart: chart, values: {tag: '${tag}'}}}");
    app.towline(&["apply", "-y", "--set", "tag=good"]).succeeds();
    app.towline(&["apply", "-y", "--set", "tag=bad"]).succeeds();
    app.towline(&["rollback", "-y", "--only", "ConfigMap/one"]).succeeds().says("the next apply must be given");
    app.towline(&["apply", "-y"]).exits(2).says("--set tag=");
    app.towline(&["apply", "-y", "--set", "tag=bad"]).succeeds();
    app.towline(&["plan", "--check"]).succeeds();
}

#[test]
fn a_rollback_that_has_ended_is_not_undone_by_the_same_command() {
    let app = Scene::new("retried");
    for version in ["good", "bad"] {
        apply(&app, &[&config("flags", json!({"version": version}))], &[]).succeeds();
    }
    let version_after = |arguments: &[&str]| {
        app.towline(arguments).succeeds();
        app.get("ConfigMap/flags")["data"]["version"].clone()
    };
    assert_eq!([version_after(&["rollback", "-y"]), version_after(&["rollback", "-y"])], ["good", "good"]);
    assert_eq!([version_after(&["rollback", "-y", "2"]), version_after(&["rollback", "-y"])], ["bad", "good"]);
}

#[test]
fn a_rollback_of_one_target_leaves_the_inputs_of_the_others() {
    let app = Scene::new("two-inputs");
    describe(
        &app,
        "inputs: {one: {remember: true}, two: {remember: true}}
configs: {first: {values: {of: '${one}'}}, second: {values: {of: '${two}'}}}",
    );
    app.towline(&["apply", "-y", "--set", "one=red", "--set", "two=small"]).succeeds();
    app.towline(&["apply", "-y", "--set", "one=blue", "--set", "two=large"]).succeeds();
    app.towline(&["rollback", "-y", "--only", "first"]).succeeds();
    app.towline(&["plan", "--check"]).succeeds().says("one = red").says("two = large");
}

#[test]
fn a_rollback_after_the_loss_of_the_record_deletes_nothing_that_was_there() {
    let app = Scene::new("headless");
    let flags = config("flags", json!({}));
    apply(&app, &[&server("web", "web:1"), &flags], &[]).succeeds();
    app.delete("Secret/towline.test");
    let run = apply(&app, &[&server("web", "web:crash"), &flags], &["--rollback-on-failure"]).exits(1);
    assert_only_the_first_image_runs(&app, &run);
    assert_eq!(app.names("ConfigMap"), ["flags"]);
}

#[test]
fn there_is_no_going_back_to_before_an_app_that_only_adopted_later() {
    let app = unmanaged_web();
    let flags = config("flags", json!({}));
    apply(&app, &[&flags], &[]).succeeds();
    apply(&app, &[&flags, &server("web", "web:1")], &["--adopt"]).succeeds();
    app.towline(&["rollback", "0", "-y"]).exits(2).says("no revision 0");
}

#[test]
fn a_chart_whose_adoption_was_rolled_back_is_still_upgraded_and_not_installed() {
    let app = unmanaged_web();
    let hook = |event: &str| job(event, "hook:1").annotated("helm.sh/hook", event);
    for (image, code) in [("web:crash", 1), ("web:2", 0)] {
        declare_chart(&app, &[&server("web", image), &hook("pre-install"), &hook("pre-upgrade")]);
        app.towline(&["apply", "-y", "--adopt", "--rollback-on-failure"]).exits(code).never_says("pre-install hook");
    }
    assert_eq!(app.names("Job"), ["pre-upgrade"]);
}

#[test]
fn a_rollback_fails_if_the_state_before_an_adoption_has_been_deleted() {
    let app = unmanaged_web();
    apply(&app, &[&server("web", "web:crash")], &["--adopt"]).exits(1);
    let part = app.names("Secret").into_iter().find(|name| name.contains("-before-")).unwrap();
    app.delete(&format!("Secret/{part}"));
    app.towline(&["rollback", "-y"]).exits(1).says(&format!("its part {part} is missing"));
}
