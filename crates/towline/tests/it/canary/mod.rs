//! Canaries on a real API server. `gateway` has those with real traffic.

mod cut_off;
mod input;
mod needs;
mod promotion;
mod traffic;

use serde_json::{Value, json};

use crate::harness::{Fault, Proxy, Run, Scene};
use crate::manifests::{image, uid};

const WEB: &str = "image: 'web:${tag}', replicas: 2, ports: {http: 8080}, env: {TAG: {config: settings, key: tag}}";
const ROUTE: &str = "routes: {web: {gateway: {class: sandbox}, hosts: [$NS.example.com], rules: [{to: [web]}]}}";

/// An app whose image and config follow the input `tag`.
#[derive(Clone, Copy)]
struct Description<'a> {
    /// More keys of the workload `web`.
    web: &'a str,
    /// More workloads.
    others: &'a str,
    route: &'a str,
    steps: &'a str,
    /// More keys of the app.
    rest: &'a str,
}

const USUAL: Description<'_> = Description { web: "", others: "", route: ROUTE, steps: "10%, approve", rest: "" };

impl Description<'_> {
    fn write(self, app: &Scene) {
        let Self { web, others, route, steps, rest } = self;
        let start = "app: test\ninputs: {tag: {default: '1'}}\nhealth: {grace: 1s}\nconfigs: {settings: {values: {tag: '${tag}'}}}";
        let canary = format!("canary: {{workloads: [web], steps: [{steps}], settle: 0s}}");
        app.write(
            "towline.yaml",
            &format!("{start}\nworkloads:\n  web: {{{WEB}, {web}}}\n  {others}\n{route}\n{canary}\n{rest}\n"),
        );
    }

    fn installed(self, name: &str) -> Scene {
        let app = Scene::new(name);
        self.write(&app);
        apply(&app, "1", &[]).succeeds().never_says("Canary");
        app
    }
}

#[track_caller]
fn apply(app: &Scene, tag: &str, flags: &[&str]) -> Run {
    app.towline(&[&["apply", "-y", "--set", &format!("tag={tag}")], flags].concat())
}

/// As another CI job would, which has no files.
#[track_caller]
fn elsewhere(app: &Scene, arguments: &[&str]) -> Run {
    app.run(app.command(&[arguments, &["--app", "test"]].concat()).current_dir(app.home()))
}

fn backends(app: &Scene) -> Value {
    let backends = app.get("HTTPRoute/web")["spec"]["rules"][0]["backendRefs"].clone();
    backends.as_array().unwrap().iter().map(|one| json!([one["name"], one["weight"]])).collect()
}

/// The images of the ready pods behind a Service.
fn served_by(app: &Scene, service: &str) -> Vec<String> {
    let selector = app.get(&format!("Service/{service}"))["spec"]["selector"].clone();
    let selector =
        selector.as_object().unwrap().iter().map(|(key, value)| format!("{key}={}", value.as_str().unwrap()));
    let pods = app.list("Pod", &Vec::from_iter(selector).join(","));
    let mut images =
        Vec::from_iter(pods.iter().map(|pod| pod["spec"]["containers"][0]["image"].as_str().unwrap().into()));
    images.sort();
    images
}

/// Nothing of a canary is left, and this version has all traffic.
#[track_caller]
fn assert_only(app: &Scene, tag: &str) {
    for kind in ["Deployment", "ReplicaSet", "Pod", "Service", "ConfigMap", "Secret", "Job"] {
        assert_eq!(app.list(kind, "towline/track=canary"), [] as [Value; 0], "{kind}");
    }
    assert_eq!(
        served_by(app, "web"),
        vec![format!("web:{tag}"); app.get("Deployment/web")["spec"]["replicas"].as_u64().unwrap() as usize]
    );
    assert_eq!(app.get("ConfigMap/settings")["data"]["tag"], tag);
    assert!(app.get("Service/web")["spec"]["selector"]["towline/track"].is_null());
    assert!(app.find("HTTPRoute/web").is_none_or(|route| !route["spec"].to_string().contains("-canary")));
    assert!(app.on_app(&["status", "-o", "json"]).json()["canary"].is_null());
}

/// Where in the order of its writes a run first sent one of this method to a path with this ending.
#[track_caller]
fn first(proxy: &Proxy, method: &str, ending: &str, test: impl Fn(&str) -> bool) -> usize {
    let mut writes = proxy.requests().into_iter().filter(|seen| seen.is_write() && seen.method == method);
    let found = writes.find(|seen| seen.path.ends_with(ending) && test(&String::from_utf8_lossy(&seen.body)));
    found.unwrap_or_else(|| panic!("there was no {method} to {ending}")).index
}

#[test]
fn a_canary_reads_copies_waits_for_approval_and_is_promoted_by_another_job() {
    let app = Description { steps: "10%, 50%, approve", ..USUAL }.installed("approved");
    let (stable, route) = (app.get("Deployment/web"), app.get("HTTPRoute/web"));
    let plan = app.towline(&["plan", "--set", "tag=2"]).succeeds();
    plan.says("1. 10% of web on 1 pod").says("3. wait for approval").says("weights of HTTPRoute/web");
    assert!(app.find("Deployment/web-canary").is_none());

    apply(&app, "2", &[]).exits(4).says("towline canary continue").never_says("error");
    assert_eq!(backends(&app), json!([["web", 50], ["web-canary", 50]]));
    assert_eq!(
        (served_by(&app, "web"), served_by(&app, "web-canary")),
        (vec!["web:1".into(); 2], vec!["web:2".into()])
    );
    assert_eq!(app.get("Deployment/web")["spec"], stable["spec"]);
    let tag = |name: &str| app.get(&format!("ConfigMap/{name}"))["data"]["tag"].clone();
    assert_eq!([tag("settings"), tag("settings-canary")], ["1", "2"]);
    let template = app.get("Deployment/web-canary")["spec"]["template"].clone();
    assert!(template["spec"].to_string().contains("settings-canary"));
    // So every network policy that holds for stable pods holds for these.
    for (key, value) in stable["spec"]["template"]["metadata"]["labels"].as_object().unwrap() {
        assert!(key == "towline/track" || template["metadata"]["labels"][key] == *value, "{key}");
    }

    elsewhere(&app, &["status"])
        .succeeds()
        .says("▸ 3. wait for approval")
        .says("Deployment/web-canary")
        .never_says("drifted");
    elsewhere(&app, &["status", "--wait"]).exits(1).says("the canary has not ended");
    let canary = uid(&app.get("Deployment/web-canary"));
    apply(&app, "2", &[]).exits(4).says("Canary, resumed").never_says("weight:");
    assert_eq!(uid(&app.get("Deployment/web-canary")), canary);

    elsewhere(&app, &["canary", "continue", "--revision", "1"]).exits(1).says("that of revision 2");
    let events = elsewhere(&app, &["canary", "continue", "--revision", "2", "-o", "json"]).succeeds().json_lines();
    let mut phases = events.iter().filter(|event| event["event"] == "canary").map(|event| &event["canary"]["phase"]);
    assert_eq!(phases.next_back(), Some(&json!("promoted")));
    assert_only(&app, "2");
    assert_eq!(app.get("Deployment/web")["spec"]["selector"], stable["spec"]["selector"]);
    assert_eq!(app.get("HTTPRoute/web")["spec"], route["spec"]);
    assert_eq!(app.results(), ["succeeded", "paused", "paused", "succeeded"]);
    app.towline(&["plan", "--set", "tag=2", "--check", "--thorough"]).succeeds();
    elsewhere(&app, &["canary", "continue"]).exits(1).says("no canary");

    elsewhere(&app, &["rollback", "-y"]).succeeds().never_says("Canary");
    assert_only(&app, "1");
}

#[test]
fn a_failed_check_a_crash_and_the_deadline_each_leave_stable_as_it_was() {
    let check =
        "checks: {smoke: {run: [sh, -c, 'echo $TOWLINE_CHECK_PODS $TOWLINE_CHECK_ADDRESS; test ${tag} != bad']}}";
    let usual = Description { steps: "10%, {check: smoke}, 50%", rest: check, ..USUAL };
    let app = usual.installed("aborted");
    let pods = app.list("Pod", "").iter().map(uid).collect::<Vec<_>>();
    let failed = apply(&app, "bad", &[]).exits(1).says("Check/smoke did not pass").says("stable has all traffic");
    failed.says("│ web-canary-").says(&format!("web-canary.{}.svc:8080", app.namespace));
    assert_only(&app, "1");
    apply(&app, "crash", &[]).exits(1).says("Deployment/web-canary");
    assert_only(&app, "1");

    // It is ready again at once, so only the count of its restarts tells.
    let dies =
        "podAnnotations: {sandbox.towline/run-for: 4s, sandbox.towline/crash: '3', sandbox.towline/crash-times: '1'}";
    Description { web: dies, steps: "10%, {watch: 1m}", ..USUAL }.write(&app);
    apply(&app, "2", &["--rollback-on-failure"]).exits(1).says("Deployment/web-canary").says("Rolled back");
    assert_only(&app, "1");
    app.on_app(&["status", "--wait"]).succeeds();

    Description { steps: "10%, {watch: 1h}", ..USUAL }.write(&app);
    apply(&app, "2", &["--timeout", "6s"]).exits(1).says("deadline");
    assert_only(&app, "1");
    assert_eq!(app.list("Pod", "").iter().map(uid).collect::<Vec<_>>(), pods);
}

#[test]
fn what_has_passed_is_judged_again_on_continue() {
    let rest = "checks: {smoke: {run: [test, '!', -e, broken]}}";
    let app = Description { steps: "10%, {check: smoke}, approve, {check: smoke}", rest, ..USUAL }.installed("again");
    apply(&app, "2", &["--rollback-on-failure"]).exits(4);
    elsewhere(&app, &["canary", "continue"]).exits(2).says("check `smoke` runs on this machine");
    app.write("broken", "");
    app.towline(&["verify"]).exits(1);
    app.towline(&["canary", "continue"]).exits(1).says("Check/smoke did not pass").says("Rolled back");
    assert_only(&app, "1");
}

#[test]
fn a_newer_apply_a_rollback_an_abort_and_a_delete_each_clear_it_away() {
    let app = USUAL.installed("cleared");
    apply(&app, "2", &[]).exits(4);
    apply(&app, "3", &[]).exits(4).says("The canary of revision 2 is removed");
    assert_eq!(served_by(&app, "web-canary"), ["web:3"]);
    app.towline(&["plan", "--set", "tag=1", "--check"]).exits(3).says("only the canary goes");
    for ending in [&["apply", "-y"][..], &["rollback", "-y"], &["canary", "abort"]] {
        app.towline(ending).succeeds();
        assert_only(&app, "1");
        app.towline(&["plan", "--check", "--thorough"]).succeeds();
        apply(&app, "2", &[]).exits(4);
    }
    app.on_app(&["history"]).says("aborted the canary");
    elsewhere(&app, &["delete", "-y"]).succeeds();
    for kind in ["Deployment", "Service", "ConfigMap", "Secret", "HTTPRoute"] {
        assert_eq!(app.names(kind), [""; 0]);
    }
}

#[test]
fn it_is_skipped_when_asked_and_when_stable_does_not_serve() {
    let app = USUAL.installed("skipped");
    apply(&app, "2", &["--no-wait"]).exits(2).says("--no-canary");
    apply(&app, "2", &["--no-canary"]).succeeds().never_says("Canary");
    app.scale("Deployment/web", "kubectl", 1);
    apply(&app, "2", &[]).succeeds().never_says("Canary");
    for pod in app.names("Pod") {
        app.edit(
            &format!("Pod/{pod}"),
            "test",
            json!({"metadata": {"annotations": {"sandbox.towline/probe": "fail"}}}),
        );
    }
    app.wait_until("no pod is ready", || app.get("Deployment/web")["status"]["readyReplicas"].is_null());
    apply(&app, "3", &[]).succeeds().says("without a canary, since it has no ready pod");
    assert_only(&app, "3");
}
