//! The description's checks, in a delivery and by hand.

mod input;
mod metrics;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::harness::{Fault, Run, Scene, WebServer};
use crate::manifests::image;

const START: &str = "app: test\ninputs: {tag: {default: '1'}}\n";
const WEB: &str = "web: {image: 'web:${tag}', replicas: 1, ports: {http: 8080}}";

/// `more` follows the workload `web`, so it may begin with further ones.
fn describe(app: &Scene, more: &str) {
    app.write("towline.yaml", &format!("{START}workloads:\n  {WEB}\n{more}\n"));
}

fn apply(app: &Scene, tag: &str, flags: &[&str]) -> Run {
    app.towline(&[&["apply", "-y", "--set", &format!("tag={tag}")], flags].concat())
}

/// For each revision, whether each of its checks has passed.
fn recorded(app: &Scene) -> Value {
    let history = app.on_app(&["history", "-o", "json"]).json();
    let of = |revision: &Value| {
        Value::from_iter(revision["checks"].as_array().unwrap().iter().map(|one| one["passed"].clone()))
    };
    history["revisions"].as_array().unwrap().iter().map(of).collect()
}

/// Answers as the image that the Deployment has, and counts its requests.
fn front_of(app: &Scene) -> (WebServer, Arc<AtomicUsize>) {
    let (objects, requests) = (app.objects(), Arc::new(AtomicUsize::new(0)));
    let counter = requests.clone();
    let server = WebServer::replying(move |_| {
        counter.fetch_add(1, Ordering::SeqCst);
        match image(&objects.get("Deployment/web")).as_str().unwrap() {
            "web:broken" => ("500 Oops".into(), b"no database".into()),
            "web:moved" => ("302 Found\r\nLocation: /login".into(), b"Welcome".into()),
            "web:blank" => ("200 OK".into(), Vec::new()),
            _ => ("200 OK".into(), b"Welcome".into()),
        }
    });
    (server, requests)
}

#[test]
fn a_release_that_is_ready_and_broken_fails_before_the_prune_and_is_rolled_back() {
    let app = Scene::new("checked");
    let (server, requests) = front_of(&app);
    let checks = format!(
        "checks: {{home: {{http: {{url: 'http://{}', contains: Welcome}}, timeout: 2s}}}}\nverify: [home]",
        server.address
    );
    describe(&app, &format!("configs: {{old: {{values: {{a: b}}}}}}\n{checks}"));
    app.towline(&["plan"]).succeeds().says("runs     Check/home: a request to http://127.0.0.1");
    assert_eq!(requests.load(Ordering::SeqCst), 0);
    apply(&app, "1", &[]).succeeds().says("answered 200");
    apply(&app, "1", &[]).succeeds().never_says("Check/home");
    assert_eq!(requests.load(Ordering::SeqCst), 1);

    describe(&app, &checks);
    apply(&app, "broken", &[]).exits(1).says("Check/home did not pass").says("answered 500").says("│ no database");
    assert_eq!(app.names("ConfigMap"), ["old"]);
    apply(&app, "moved", &["--rollback-on-failure"]).exits(1).says("answered 302").says("Rolled back to revision 1");
    assert_eq!(image(&app.get("Deployment/web")), "web:1");
    assert_eq!(recorded(&app), json!([[true], [false], [false], [true]]));
}

#[test]
fn the_same_apply_succeeds_only_once_its_checks_have_passed() {
    let app = Scene::new("again");
    let (server, _) = front_of(&app);
    describe(&app, "");
    apply(&app, "blank", &[]).succeeds();
    let check = format!("home: {{http: {{url: 'http://{}', contains: Welcome}}, timeout: 2s}}", server.address);
    describe(&app, &format!("checks: {{{check}}}\nverify: [home]"));
    apply(&app, "blank", &[]).exits(1).says("without \"Welcome\"");
    apply(&app, "blank", &["--no-wait"]).succeeds().says("no check is run");
    apply(&app, "blank", &[]).exits(1).says("Check/home did not pass");
    std::fs::remove_file(app.dir().join("towline.yaml")).unwrap();
    app.on_app(&["verify"]).exits(1).says("Passed: 0 of 1");
    app.on_app(&["verify", "hmoe"]).exits(2).says("choose from: home");
}

#[test]
fn a_program_is_told_the_new_pods_and_runs_here_only_from_the_files() {
    let app = Scene::new("program");
    let script = r#"echo "$1 $TOWLINE_CHECK_PODS $TOWLINE_CHECK_ADDRESS" >> told; test ! -e fails"#;
    let smoke = format!("smoke: {{run: [sh, -c, '{script}', sh, '${{check.pods}}'], judges: web}}");
    describe(
        &app,
        &format!(
            "  other: {{image: other, replicas: 1}}\nchecks: {{{smoke}, later: {{run: [touch, later]}}}}\nverify: [smoke, later]"
        ),
    );
    let told = || std::fs::read_to_string(app.dir().join("told")).unwrap();
    apply(&app, "1", &[]).succeeds();
    std::fs::remove_file(app.dir().join("later")).unwrap();
    app.write("fails", "");
    apply(&app, "2", &["--no-drain"]).exits(1).says("exit code 1");
    assert!(!app.dir().join("later").exists());
    let pods = app.list("Pod", "app.kubernetes.io/name=web");
    let new = pods.iter().find(|pod| pod["spec"]["containers"][0]["image"] == "web:2").unwrap()["metadata"]["name"]
        .as_str()
        .unwrap();
    assert_eq!(told().lines().last().unwrap(), format!("{new} {new} web.{}.svc:8080", app.namespace));

    app.on_app(&["rollback", "-y", "--run-jobs"]).succeeds().says("the check `smoke` is not run");
    std::fs::remove_file(app.dir().join("fails")).unwrap();
    app.towline(&["verify", "smoke"]).succeeds().says("Passed: 1 of 1");
    assert_eq!((told().lines().count(), &recorded(&app)[2]), (3, &json!([true])));
    std::fs::remove_file(app.dir().join("towline.yaml")).unwrap();
    app.on_app(&["verify"]).exits(2).says("needs the app's files");
}

#[test]
fn a_job_runs_as_a_check_for_each_release_and_leaves_nothing() {
    let app = Scene::new("suite");
    let job = "  e2e: {kind: Job, image: 'e2e:${tag}', podAnnotations: {sandbox.towline/log: 3 tests ran}, retries: 0}";
    describe(&app, job);
    apply(&app, "1", &[]).succeeds();
    let jobs = app.watch("Job");
    describe(&app, &format!("{job}\nchecks: {{suite: {{job: e2e}}}}\nverify: suite"));
    apply(&app, "1", &[]).succeeds().says("has completed").says("1 deleted");
    app.towline(&["status", "--wait"]).succeeds().never_says("e2e");
    app.towline(&["plan", "--check"]).succeeds();
    app.on_app(&["verify"]).succeeds();
    describe(&app, &format!("{}\nchecks: {{suite: {{job: e2e}}}}\nverify: suite", job.replace("${tag}", "crash")));
    apply(&app, "1", &[]).exits(1).says("Check/suite did not pass").says("3 tests ran");
    app.wait_until("no Job is left", || app.names("Job").is_empty());

    let mut runs = jobs.stop();
    runs.retain(|job| job["metadata"]["name"] != "e2e");
    runs.dedup_by_key(|job| job["metadata"]["uid"].clone());
    assert_eq!(runs.len(), 3);
    let spec = &runs[0]["spec"];
    assert!(spec["ttlSecondsAfterFinished"].is_number() && spec["activeDeadlineSeconds"].is_number());
    assert_eq!(spec["template"]["spec"]["containers"][0]["env"][0]["name"], "TOWLINE_CHECK_PODS");
}

#[test]
fn a_pod_that_cannot_be_reached_is_no_pass_whatever_status_is_expected() {
    let app = Scene::new("unreached");
    describe(&app, "checks: {gone: {http: {to: web, path: /admin, status: 404}, timeout: 2s}}\nverify: gone");
    let proxy = app.proxy(|request| {
        if request.path.ends_with("/portforward") {
            Fault::Status { code: 404, retry_after: None }
        } else {
            Fault::Pass
        }
    });
    apply(&app, "1", &["--kubeconfig", proxy.kubeconfig()])
        .exits(1)
        .says("Check/gone did not pass")
        .says("port 8080 of pod web-");
}

#[test]
fn a_secret_reaches_the_server_and_no_output_or_saved_plan() {
    let app = Scene::new("token");
    let server = WebServer::replying(|request| {
        let status = if request.contains("Bearer marker5512") { "403 No" } else { "200 OK" };
        (status.into(), request.lines().filter(|line| line.contains("marker")).collect::<String>().into())
    });
    let http = format!(
        "{{url: 'http://{}/?key=${{token}}', headers: {{Authorization: 'Bearer ${{token}}'}}}}",
        server.address
    );
    let text = format!(
        "app: test\ninputs: {{token: {{secret: true}}}}\nworkloads: {{web: {{image: web}}}}\nchecks: {{api: {{http: {http}, timeout: 2s}}}}\nverify: api"
    );
    app.write("towline.yaml", &text);
    app.towline(&["plan", "--set", "token=marker5512/a b", "--out", "saved"]).succeeds().never_says("marker5512");
    assert!(!std::fs::read_to_string(app.dir().join("saved")).unwrap().contains("marker5512"));
    app.towline(&["apply", "-y", "--plan", "saved", "--set", "token=another"]).exits(1).says("its checks have changed");
    let run = app.towline(&["apply", "-y", "--plan", "saved", "--set", "token=marker5512/a b"]).exits(1);
    run.says("answered 403").says("Bearer (hidden)").never_says("marker5512");
    for words in [&["verify"][..], &["verify", "-o", "json"], &["history", "-o", "json"]] {
        app.on_app(words).says("answered 403").never_says("marker5512");
    }
}

#[test]
fn a_run_on_targets_brings_the_files_of_a_checks_job_and_can_be_rolled_back_to() {
    let app = Scene::new("targeted");
    let job = "  e2e: {kind: Job, image: e2e, files: {/test.sh: {content: 'v${tag}'}}}";
    describe(&app, job);
    apply(&app, "1", &[]).succeeds();
    describe(&app, &format!("{job}\nchecks: {{suite: {{job: e2e}}}}\nverify: suite"));
    apply(&app, "2", &["web"]).succeeds().says("has completed");
    assert!(app.get("ConfigMap/e2e-files")["data"].to_string().contains("v2"));
    apply(&app, "3", &["--no-wait"]).succeeds();
    app.on_app(&["rollback", "2", "-y"]).succeeds();
    assert_eq!(image(&app.get("Deployment/web")), "web:2");
}
