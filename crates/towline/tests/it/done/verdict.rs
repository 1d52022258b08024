//! A run succeeds only if what was declared is there, runs and has stayed up.

use super::*;
use crate::manifests::*;

#[test]
fn a_job_that_somebody_suspends_is_not_done() {
    let app = Scene::new("suspended");
    let migrate = job("migrate", "migrate:1").pods("run-for", "1h");
    let web = server("web", "web:1").annotated("towline/needs", "Job/migrate");
    let run = start(&app, &[&migrate, &web], &["--timeout", "10s"]);
    pod_where(&app, "job-name=migrate", is_ready);
    app.edit("Job/migrate", "kubectl-patch", json!({"spec": {"suspend": true}}));

    run.finish().exits(1).says("Job/migrate");
    assert!(app.find("Deployment/web").is_none());
}

#[test]
fn a_rollout_that_somebody_scales_to_zero_fails() {
    let app = Scene::new("scaled");
    app.write("objects.yaml", &yaml(&[&server("web", "web:missing").with("spec/replicas", 2)]));
    // The grace is long, so that the image alone does not fail the run first.
    app.write("towline.yaml", "{app: test, health: {grace: 1h}, manifests: [objects.yaml]}");
    let run = app.spawn(&["apply", "-y", "--timeout", "10s"]);
    pod(&app, "app=web");
    app.scale("Deployment/web", "kubectl", 0);

    run.finish().exits(1).says("Deployment/web");
    assert_eq!(app.results(), ["failed"]);
}

/// Each of its lives is long enough to look steady.
fn relapsing_server() -> Value {
    server("web", "web:1").pods("run-for", "7s").pods("crash", "3")
}

fn wait_for_third_life(app: &Scene) {
    pod_where(app, "app=web", |pod| container_status(pod)["restartCount"].as_u64() >= Some(2) && is_ready(pod));
}

#[test]
fn a_pod_that_keeps_restarting_while_the_run_waits_for_another_fails_it() {
    let app = Scene::new("relapse");
    let run = start(&app, &[&relapsing_server(), &server("sibling", "sibling:1").pods("start-after", "1h")], &[]);
    wait_for_third_life(&app);
    steer(&app, &pod(&app, "app=sibling"), "start-after", "0s");

    run.finish().exits(1).says("Deployment/web").says("exit code 3");
    assert_eq!(app.results(), ["failed"]);
}

#[test]
fn a_pod_that_keeps_restarting_fails_a_wait_for_the_status() {
    let app = Scene::new("relapse-status");
    apply(&app, &[&relapsing_server()], &["--no-wait"]).succeeds();
    wait_for_third_life(&app);

    app.towline(&["status", "--wait"]).exits(1).says("Deployment/web").says("exit code 3");
}

#[test]
fn a_new_pod_must_stay_up_for_a_while() {
    let app = Scene::new("steady");
    let short_lived = |web: Value| web.pods("run-for", "2s").pods("crash", "3");
    apply(&app, &[&server("web", "web:1")], &[]).succeeds();
    declare(&app, &[&short_lived(deployment("web", "web:2"))]);
    let by_default = || app.run(app.command(&["apply", "-y"]).env_remove("TOWLINE_STEADY"));
    by_default().exits(1).says("exit code 3");

    // With a probe, only where that is asked for.
    apply(&app, &[&short_lived(server("web", "web:3"))], &["--steady", "1m"]).exits(1).says("exit code 3");
    declare(&app, &[&short_lived(server("web", "web:4"))]);
    app.write("towline.yaml", "{app: test, health: {grace: 1s, steady: 1m}, manifests: [objects.yaml]}");
    by_default().exits(1).says("exit code 3");
    assert_eq!(app.results(), ["succeeded", "failed", "failed", "failed"]);
}

/// Its pods do not follow a change of its template.
fn replica_set_with_a_new_image(name: &str) -> Scene {
    let app = Scene::new(name);
    apply(&app, &[&server("web", "web:1").with("kind", "ReplicaSet")], &[]).succeeds();
    apply(&app, &[&server("web", "web:2").with("kind", "ReplicaSet")], &["--timeout", "5s"]);
    app
}

#[test]
fn a_second_apply_does_not_succeed_while_the_old_image_runs() {
    let app = replica_set_with_a_new_image("old-image");
    let run = app.towline(&["apply", "-y", "--timeout", "5s"]);
    if pod_image(&pod(&app, "app=web")) == "web:1" {
        run.exits(1).says("ReplicaSet/web");
    } else {
        run.succeeds();
    }
}

#[test]
fn status_shows_the_image_that_runs() {
    let app = replica_set_with_a_new_image("running-image");
    let running = pod(&app, "app=web");
    app.towline(&["status"]).succeeds().says(pod_image(&running).as_str().unwrap());
}

#[test]
fn a_workload_with_ports_is_ready_only_once_the_first_is_open() {
    let app = Scene::new("default-probe");
    describe(
        &app,
        "workloads:
  web: {image: 'web:1', ports: {http: 8080, metrics: 9090}}
  unprobed: {image: 'web:1', ports: {http: 8080}, probe: false}",
    );
    app.towline(&["apply", "-y", "--no-wait"]).succeeds();

    let probe = |target| app.get(target)["spec"]["template"]["spec"]["containers"][0]["readinessProbe"].clone();
    let web = probe("Deployment/web");
    assert!([json!(8080), json!("http")].contains(&web["tcpSocket"]["port"]), "the readiness probe is {web}");
    assert_eq!(probe("Deployment/unprobed"), Value::Null);
}

#[test]
fn a_pod_is_not_deleted_for_a_replacement_that_any_quota_would_refuse() {
    let app = Scene::new("no-room");
    let worker = |cpu: &str| {
        let spec = server("worker", "worker:1").container("resources", json!({"requests": {"cpu": cpu}}));
        object("v1", "Pod", "worker").with("spec", spec["spec"]["template"]["spec"].clone())
    };
    apply(&app, &[&worker("500m")], &[]).succeeds();
    let before = uid(&app.get("Pod/worker"));
    for (name, resource) in [("count", "pods"), ("cpu", "requests.cpu")] {
        app.create(&object("v1", "ResourceQuota", name).with("spec/hard", json!({resource: "1"})).to_string());
        let is_counted = || app.get(&format!("ResourceQuota/{name}"))["status"]["used"][resource].is_string();
        app.wait_until("the quota is counted", is_counted);
    }

    // The server names only the first quota that refuses, and their order varies.
    for _ in 0..8 {
        let run = apply(&app, &[&worker("2")], &["--allow-replace"]).exits(1).says("quota");
        assert_eq!(app.find("Pod/worker").as_ref().map(uid), Some(before.clone()), "{run}");
    }
}

/// `meddle` acts while the run waits for a pod, which is then let go.
#[track_caller]
fn run_with(meddle: impl Fn(&Scene)) -> (Scene, Run) {
    let app = Scene::new("meddled");
    let web = server("web", "web:1").pods("start-after", "1h");
    let run = start(&app, &[&config("flags", json!({"beta": "on"})), &web], &[]);
    let waiting = pod(&app, "app=web");
    app.wait_until("the ConfigMap is written", || app.find("ConfigMap/flags").is_some());
    meddle(&app);
    steer(&app, &waiting, "start-after", "0s");
    (app, run.finish())
}

#[test]
fn an_object_that_somebody_changes_or_deletes_during_the_run_fails_it() {
    let edit = |data: Value| move |app: &Scene| drop(app.edit("ConfigMap/flags", "somebody", json!({"data": data})));
    run_with(edit(json!({"beta": "off"}))).1.exits(1).says("somebody else changed data.beta");
    run_with(|app| app.delete("ConfigMap/flags")).1.exits(1).says("ConfigMap/flags was deleted");
    run_with(edit(json!({"theirs": "x"}))).1.succeeds();
}

#[test]
fn a_wait_for_one_target_finds_no_drift_where_there_is_none() {
    let app = Scene::new("one-target");
    describe(
        &app,
        "configs: {flags: {values: {beta: 'on'}}}
workloads: {web: {image: 'web:1', resources: {cpu: 0.5}, env: {BETA: {config: flags, key: beta}}}}",
    );
    app.towline(&["apply", "-y"]).succeeds();
    app.towline(&["restart", "web"]).succeeds();
    app.towline(&["status", "--wait", "web"]).succeeds().never_says("drifted");
    app.towline(&["recreate", "web", "-y"]).succeeds();
    app.towline(&["plan", "--check"]).succeeds();
}
