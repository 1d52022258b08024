//! What runs ahead of a canary.

use super::*;

const MIGRATE: &str =
    "migrate: {kind: Job, retries: 0, image: 'migrate:${tag}', env: {TAG: {config: settings, key: tag}}}";

#[test]
fn a_migration_runs_once_before_the_canary_and_reads_the_new_config() {
    let app = Description { web: "needs: [migrate]", others: MIGRATE, ..USUAL }.installed("migration");
    let jobs = app.watch("Job");
    apply(&app, "2", &[]).exits(4).says("as a copy that reads the new config");
    let copy = app.get("Job/migrate-canary");
    assert!(copy["status"]["succeeded"] == 1 && copy["spec"].to_string().contains("settings-canary"));
    assert_eq!(app.get("ConfigMap/settings")["data"]["tag"], "1");
    elsewhere(&app, &["canary", "continue"]).succeeds();
    assert_only(&app, "2");
    apply(&app, "2", &[]).succeeds().says("Nothing to write");
    let runs = jobs.stop().into_iter().filter(|job| image(job) == "migrate:2").map(|job| uid(&job));
    assert_eq!(std::collections::BTreeSet::from_iter(runs).len(), 1);

    apply(&app, "crash", &[]).exits(1).says("Job/migrate-canary").never_says("web-canary");
    assert_only(&app, "2");
}

#[test]
fn a_workload_that_is_needed_goes_first_unless_it_reads_what_stable_does() {
    let app = Description { web: "needs: [db]", others: "db: {image: 'db:${tag}', replicas: 1}", ..USUAL }
        .installed("needed");
    apply(&app, "2", &[]).exits(4);
    assert_eq!(image(&app.get("Deployment/db")), "db:2");

    let others = "db: {image: 'db:${tag}', replicas: 1, env: {TAG: {config: settings, key: tag}}}";
    Description { web: "needs: [db]", others, ..USUAL }.write(&app);
    apply(&app, "3", &[])
        .exits(2)
        .says("needs the change of Deployment/db, which waits for that of ConfigMap/settings");
}

#[test]
fn the_job_of_a_check_reads_the_config_of_the_canary() {
    let (steps, rest) = ("10%, {check: suite}", "checks: {suite: {job: migrate}}");
    let app = Description { others: MIGRATE, steps, rest, ..USUAL }.installed("check-job");
    let jobs = app.watch("Job");
    apply(&app, "2", &[]).succeeds();
    let job = jobs.stop().remove(0)["spec"].to_string();
    assert!(job.contains("settings-canary") && job.contains("web-canary."), "{job}");
}

#[test]
fn a_network_policy_that_changes_holds_for_the_canary_alone() {
    let web = "network: {from: [{cidr: '10.0.${tag}.0/24'}]}";
    let app = Description { web, ..USUAL }.installed("policy");
    let old = app.get("NetworkPolicy/web")["spec"].clone();
    apply(&app, "2", &[]).exits(4);
    let copy = app.get("NetworkPolicy/web-canary")["spec"].clone();
    assert!(copy["podSelector"]["matchLabels"]["towline/track"] == "canary" && copy.to_string().contains("10.0.2.0"));
    app.towline(&["canary", "abort"]).succeeds();
    assert_eq!((app.get("NetworkPolicy/web")["spec"].clone(), app.names("NetworkPolicy")), (old, vec!["web".into()]));
}

#[test]
fn a_chart_keeps_what_it_made_up_for_the_canary_and_no_hook_changes_what_stable_reads() {
    let app = Scene::new("chart-canary");
    let mut web = crate::manifests::deployment("web", "web:{{ .Values.tag }}");
    web["spec"]["template"]["metadata"]["annotations"] = json!({"roll": "{{ randAlphaNum 12 }}"});
    web["spec"]["template"]["spec"]["containers"][0]["envFrom"] = json!([{"configMapRef": {"name": "env"}}]);
    let mut hook = crate::manifests::config("env", json!({"a": "{{ .Values.setting }}"}));
    hook["metadata"]["annotations"] = json!({"helm.sh/hook": "pre-install,pre-upgrade"});
    app.write("web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}");
    app.write("web/templates/all.yaml", &format!("{web}\n---\n{hook}"));
    let chart = "charts: {web: {chart: ./web, values: {tag: '${tag}', setting: '${setting}'}}}";
    let canary = "canary: {workloads: [Deployment/web], steps: [50%, approve, approve]}";
    app.write("towline.yaml", &format!("app: test\ninputs: {{tag: '1', setting: x}}\n{chart}\n{canary}"));
    apply(&app, "1", &[]).succeeds();
    apply(&app, "2", &["--set", "setting=y"])
        .exits(1)
        .says("the hook ConfigMap/env would change what Deployment/web reads");
    apply(&app, "2", &[]).exits(4);
    let template = app.get("Deployment/web-canary")["spec"]["template"].clone();
    app.towline(&["canary", "continue", "--revision", "2"]).exits(4);
    app.towline(&["canary", "continue", "--revision", "2"]).exits(1).says("waits at a later one");
    apply(&app, "2", &[]).exits(4).says("Canary, resumed");
    assert_eq!(app.get("Deployment/web-canary")["spec"]["template"], template);
    app.towline(&["canary", "continue", "--revision", "3"]).succeeds();
}
