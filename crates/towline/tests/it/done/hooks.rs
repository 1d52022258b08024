//! Objects are as declared after hooks and commands, whatever those did to them.

use super::*;
use crate::manifests::*;

#[track_caller]
fn assert_web_serves(app: &Scene, run: &Run) {
    let web = app.find("Deployment/web").unwrap_or_else(|| panic!("Deployment/web is missing\n{run}"));
    assert_eq!(web["spec"]["replicas"], 1, "{run}");
    // The Deployment's status may yet pass through the moment in which it had no pod.
    assert!(app.list("Pod", "app=web").iter().any(is_ready), "{run}");
    run.succeeds();
}

/// The simulated node runs no containers, so the test makes the hook's writes while its pod is held.
#[track_caller]
fn assert_upgrade_restores_web(hook_writes: impl Fn(&Scene)) {
    let app = Scene::new("hook");
    let hook = job("quiesce", "kubectl:1").annotated("helm.sh/hook", "pre-upgrade").pods("run-for", "1h");
    declare_chart(&app, &[&server("web", "web:1"), &config("version", json!({"tag": "v{{ .Values.tag }}"})), &hook]);
    app.towline(&["apply", "-y"]).succeeds();

    let run = app.spawn(&["apply", "-y", "--set", "tag=2"]);
    let hook = pod_where(&app, "job-name=quiesce", is_ready);
    hook_writes(&app);
    app.wait_until("web has stopped", || app.list("Pod", "app=web").is_empty());
    steer(&app, &hook, "run-for", "0s");
    assert_web_serves(&app, &run.finish());
}

#[test]
fn an_unchanged_deployment_that_a_hook_scales_to_zero_is_scaled_back() {
    assert_upgrade_restores_web(|app| app.scale("Deployment/web", "kubectl", 0));
}

#[test]
fn an_unchanged_deployment_that_a_hook_deletes_is_created_again() {
    assert_upgrade_restores_web(|app| app.delete("Deployment/web"));
}

#[test]
fn an_unchanged_deployment_that_a_command_scales_to_zero_is_scaled_back() {
    let app = Scene::new("command");
    apply(&app, &[&server("web", "web:1")], &[]).succeeds();
    let quiesce = "kubectl scale deployment/web --replicas=0 && kubectl wait pod -l app=web --for=delete --timeout=2m";
    describe(&app, &format!("manifests: [objects.yaml]\ncommands: {{quiesce: {{create: [sh, -c, '{quiesce}']}}}}"));
    assert_web_serves(&app, &app.towline(&["apply", "-y"]));
}

#[test]
fn a_change_after_a_command_has_ended_is_somebody_elses() {
    let app = Scene::new("not-ours");
    app.write(
        "objects.yaml",
        &yaml(&[&server("web", "web:1").pods("start-after", "1h").annotated("towline/needs", "migrate")]),
    );
    describe(&app, "manifests: [objects.yaml]\ncommands: {migrate: {create: ['true']}}");
    let run = app.spawn(&["apply", "-y"]);
    pod(&app, "app=web");
    app.scale("Deployment/web", "kubectl", 0);
    run.finish().exits(1).says("somebody else scaled it");
}
