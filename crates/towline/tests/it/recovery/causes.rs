use serde_json::{Value, json};

use crate::harness::{Run, Running, Scene};
use crate::manifests::*;

/// Applies with a grace that suits a test, and lets the run meet what the plan foresees.
fn start(app: &Scene, grace: &str, objects: &[&Value]) -> Running {
    app.write("k8s/app.yaml", &yaml(objects));
    app.write("towline.yaml", &format!("app: test\nmanifests: [k8s]\nhealth: {{grace: {grace}}}\n"));
    app.spawn(&["apply", "-y", "--timeout", "60s", "--allow-hazard"])
}

#[track_caller]
fn fails_early(app: &Scene, objects: &[&Value]) -> Run {
    start(app, "1s", objects).finish().exits(1).never_says("deadline")
}

#[test]
fn a_crash_is_reported_with_its_exit_code_and_log_and_stops_the_prune() {
    let app = Scene::new("crash");
    let web = |image| {
        deployment("web", image)
            .with("spec/replicas", 2)
            .with("spec/strategy/rollingUpdate", json!({"maxSurge": "100%", "maxUnavailable": 0}))
    };
    app.converge(&[&web("web:1"), &config("old", json!({}))], &[]);
    let crashing = web("web:2").pods("crash", "3").pods("log", "fatal: DATABASE_URL is not set\u{1b}[2J");
    let run = app
        .apply(&yaml(&[&crashing]))
        .exits(1)
        .says("error: Deployment/web did not roll out: 2 of 2 new pods crash on start");
    run.says(", container main: exit code 3")
        .says("│ fatal: DATABASE_URL is not set\\u{1b}[2J")
        .says("The 2 old pods are still serving.");
    run.says("Not deleted: ConfigMap/old")
        .says("hint: fix it and apply again, or run `towline rollback` (with the same -f, --app)");
    assert_eq!(app.names("ConfigMap"), ["old"]);

    // Only the newest revision's pods count, so the crashing ones do not fail the fix.
    start(&app, "1s", &[&web("web:3").pods("start-after", "3s")]).finish().succeeds().says("1 deleted");
}

#[test]
fn a_passing_crash_does_not_fail_the_run() {
    let app = Scene::new("passing");
    app.converge(&[&deployment("web", "web:1").pods("crash", "1").pods("crash-times", "1")], &[]).says("exit code 1");
}

#[test]
fn a_failed_pull_is_reported_without_the_events_that_give_no_reason() {
    let app = Scene::new("pull-events");
    let run = fails_early(&app, &[&deployment("web", "web:1").pods("pull", "fail")]);
    run.says("Failed to pull image").never_says("Error: ErrImagePull").never_says("Error: ImagePullBackOff");
}

#[test]
fn each_cause_is_named() {
    let app = Scene::new("causes");
    let probe = json!({"httpGet": {"port": 80}, "periodSeconds": 1, "failureThreshold": 1});
    let missing_key = json!([{"name": "A", "valueFrom": {"secretKeyRef": {"name": "db", "key": "absent"}}}]);
    let rows = [
        (deployment("web", "web:1").pods("pull", "fail"), "cannot pull its image", "image web:1"),
        (job("web", "web:1").pods("pull", "fail"), "cannot pull its image", "Job/web"),
        (deployment("web", "web:2").container("env", missing_key), "cannot start", "couldn't find key absent"),
        (
            deployment("web", "web:3")
                .container("volumeMounts", json!([{"name": "v", "mountPath": "/v"}]))
                .with("spec/template/spec/volumes", json!([{"name": "v", "secret": {"secretName": "absent"}}])),
            "cannot start",
            "FailedMount",
        ),
        (
            deployment("web", "web:4").with("spec/template/spec/nodeSelector/disk", "none"),
            "cannot be scheduled",
            "didn't match",
        ),
        (
            deployment("web", "web:5").pods("probe", "fail").container("readinessProbe", probe),
            "fails its probes",
            "event: Unhealthy",
        ),
    ];
    for (workload, symptom, detail) in rows {
        fails_early(&app, &[&workload, &secret("db", json!({"a": "1"}))])
            .says(&format!("1 of 1 new pod {symptom}"))
            .says(detail);
    }
}

#[test]
fn an_exceeded_quota_is_named() {
    let app = Scene::new("quota");
    app.create(&yaml(&[&object("v1", "ResourceQuota", "none").with("spec/hard/pods", "0")]));
    app.wait_until("the quota is counted", || app.get("ResourceQuota/none")["status"]["used"].is_object());
    for workload in [deployment("web", "web:1"), stateful_set("db", "db:1"), job("once", "a:1")] {
        fails_early(&app, &[&workload]).says("its pods cannot be created").says("exceeded quota");
    }
}

#[test]
fn a_node_that_is_being_added_is_shown_without_failing() {
    let app = Scene::new("scale-up");
    let mut run =
        start(&app, "3s", &[&deployment("web", "web:1").with("spec/template/spec/nodeSelector/pool", &*app.namespace)]);
    app.wait_until("there is a pod", || !app.list("Pod", "").is_empty());
    let pod = &app.list("Pod", "")[0];
    let about = json!({"kind": "Pod", "name": pod["metadata"]["name"], "namespace": app.namespace, "uid": uid(pod)});
    app.create(&yaml(&[&object("v1", "Event", "scale-up")
        .with("involvedObject", about)
        .with("reason", "TriggeredScaleUp")
        .with("type", "Normal")]));
    run.wait_for_output("A node is being added");
    let node = app.names("Node").remove(0);
    app.edit(&format!("Node/{node}"), "test", json!({"metadata": {"labels": {"pool": app.namespace}}}));
    run.finish().succeeds();
}

#[test]
fn a_stateful_set_that_is_stuck_on_a_broken_pod_recovers_with_the_fix() {
    let app = Scene::new("stuck-set");
    app.converge(&[&stateful_set("db", "db:1")], &[]);
    fails_early(&app, &[&stateful_set("db", "db:2").pods("crash", "1")]).says("crashes on start");
    app.on_app(&["rollback", "-y", "--timeout", "30s"]).succeeds();
    assert_eq!(app.get("Pod/db-0")["spec"]["containers"][0]["image"], "db:1");
}

#[test]
fn a_stateful_sets_pod_is_not_deleted_while_its_probe_allows_it_to_start() {
    let app = Scene::new("starting");
    app.converge(&[&stateful_set("db", "db:1")], &[]);
    let probe = json!({"tcpSocket": {"port": 1}, "periodSeconds": 1, "failureThreshold": 12});
    let slow = stateful_set("db", "db:2").container("readinessProbe", probe).pods("probe", "fail");
    app.apply_with(&yaml(&[&slow]), &["--no-wait"]).succeeds();
    let is_running =
        |pod: Value| pod["spec"]["containers"][0]["image"] == "db:2" && pod["status"]["phase"] == "Running";
    app.wait_until("the slow pod runs", || app.find("Pod/db-0").is_some_and(is_running));
    let run = start(&app, "1s", &[&stateful_set("db", "db:3")]).finish().succeeds();
    run.says("pod db-0 of an earlier revision is starting").says("deleted pod db-0");
}

#[test]
fn all_missing_references_are_listed_before_any_write() {
    let app = Scene::new("references");
    app.create(&yaml(&[&secret("db", json!({"user": "a"}))]));
    let env =
        "{USER: {secret: db, key: user}, PASSWORD: {secret: db, key: password}, KEY: {secret: tls, key: tls.key}}";
    let certificate = object("cert-manager.io/v1", "Certificate", "tls").with(
        "spec",
        json!({"secretName": "tls", "dnsNames": ["a.test"], "issuerRef": {"name": "sandbox", "kind": "ClusterIssuer"}}),
    );
    app.write("k8s/certificate.yaml", &yaml(&[&certificate]));
    app.write("towline.yaml", &format!("app: test\nmanifests: [k8s]\npullSecrets: [registry]\nworkloads:\n  web: {{image: 'web:1', env: {env}, envFrom: [{{config: flags}}]}}\n"));
    let run = app.towline(&["apply", "-y"]).exits(2).says("towline.yaml:5:");
    run.says("  ConfigMap/flags\n  key `password` of Secret/db\n  Secret/registry\nhint:");
    assert_eq!(app.names("Secret"), ["db"]);

    let plain = deployment("web", "web:1").container("envFrom", json!([{"secretRef": {"name": "later"}}]));
    let mut run = app.start_apply(&[&plain], &[]);
    run.wait_for_output("warning  [missing-reference] Deployment/web needs what is neither");
    app.create(&yaml(&[&secret("later", json!({}))]));
    run.finish().succeeds();
}

#[test]
fn a_job_that_goes_on_retrying_hides_neither_its_own_cause_nor_that_of_a_failed_workload() {
    let app = Scene::new("retrying");
    let release = |tag: &str| {
        let job = format!("migrate: {{kind: Job, image: 'migrate:{tag}'}}");
        let workloads =
            format!("{{{job}, web: {{image: 'web:{tag}'}}, api: {{image: 'api:{tag}', needs: [migrate]}}}}");
        app.write("towline.yaml", &format!("app: test\nhealth: {{grace: 1s}}\nworkloads: {workloads}"));
        app.spawn(&["apply", "-y"])
    };
    release("1").finish().succeeds();
    let mut run = release("crash");
    run.wait_for_output("failed attempt; pod migrate-");
    run.wait_for_output("error: Deployment/web did not roll out");
    run.interrupt();
    run.finish().exits(1).says("the run will fail").says("fix it and apply again, or run `towline rollback`");
    app.towline(&["rollback", "-y"]).succeeds().says("Job/migrate of the release that is taken back goes on running");
}
