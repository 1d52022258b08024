//! Changed config reaches what reads it, and does not break what still runs.

use super::*;
use crate::manifests::*;

#[track_caller]
fn assert_job_runs_when_its_sql_changes(description: &str) {
    let app = Scene::new("sql");
    describe(&app, &format!("inputs: {{sql: {{}}}}\n{description}"));
    let job_after = |sql: &str| {
        app.towline(&["apply", "-y", "--set", &format!("sql={sql}")]).succeeds();
        let job = app.get("Job/migrate");
        assert_eq!(job["status"]["succeeded"], 1);
        uid(&job)
    };
    let (first, second) = (job_after("create table a"), job_after("create table b"));
    assert_ne!(first, second, "the Job did not run again");
    assert_eq!(job_after("create table b"), second, "the Job ran again with no change");
}

#[test]
fn a_job_runs_again_when_its_files_change() {
    assert_job_runs_when_its_sql_changes(
        "workloads: {migrate: {kind: Job, image: 'psql:1', files: {/up.sql: {content: '${sql}'}}}}",
    );
}

#[test]
fn a_job_runs_again_when_its_config_changes() {
    assert_job_runs_when_its_sql_changes(
        "configs: {schema: {values: {sql: '${sql}'}}}
workloads: {migrate: {kind: Job, image: 'psql:1', env: {SQL: {config: schema, key: sql}}}}",
    );
}

/// A ConfigMap with one key, and a Deployment that names it.
fn release(image: &str, key: &str) -> [Value; 2] {
    let env = json!([{"name": "URL", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": key}}}]);
    [config("settings", json!({key: "db:5432"})), server("web", image).container("env", env)]
}

#[test]
fn the_old_version_can_restart_after_a_failed_release_renamed_its_key() {
    let app = Scene::new("renamed");
    apply(&app, &release("web:1", "old").each_ref(), &[]).succeeds();
    let drained = pod(&app, "app=web");
    apply(&app, &release("web:crash", "new").each_ref(), &[]).exits(1);

    app.delete(&pod_target(&drained));
    let is_refused = |pod: &Value| container_status(pod)["state"]["waiting"]["reason"] == "CreateContainerConfigError";
    let replacement = pod_where(&app, "app=web", |pod| pod_image(pod) == "web:1" && (is_ready(pod) || is_refused(pod)));
    assert!(is_ready(&replacement), "{}", container_status(&replacement)["state"]);

    apply(&app, &release("web:3", "new").each_ref(), &[]).succeeds();
    assert_eq!(app.get("ConfigMap/settings")["data"], json!({"new": "db:5432"}));
}

#[test]
fn a_failed_release_says_which_config_changed_under_the_old_pods() {
    let app = Scene::new("changed");
    apply(&app, &release("web:1", "url").each_ref(), &[]).succeeds();
    let [settings, web] = release("web:crash", "url");
    let run = apply(&app, &[&settings.with("data/url", "db:6432"), &web], &[]).exits(1);

    // The plan and the progress name it anyway.
    let after = |text: &str, start| text.split_once(start).map_or(String::new(), |(_, rest)| rest.to_owned());
    let report = after(&run.stdout, "failed") + &after(&run.stderr, "error:");
    assert!(report.contains("settings"), "{run}");
}

#[test]
fn new_pods_that_read_a_whole_config_never_see_a_removed_key() {
    let app = Scene::new("removed");
    apply(&app, &release("web:1", "old").each_ref(), &[]).succeeds();
    let web = server("web", "web:crash").container("envFrom", json!([{"configMapRef": {"name": "settings"}}]));
    apply(&app, &[&config("settings", json!({"new": "db:5432"})), &web], &[]).exits(1);

    let new = pod_where(&app, "app=web", |pod| pod_image(pod) == "web:crash");
    let read = new["spec"]["containers"][0]["envFrom"][0]["configMapRef"]["name"].as_str().unwrap();
    assert_eq!(app.get(&format!("ConfigMap/{read}"))["data"], json!({"new": "db:5432"}));
}
