//! What the simulated kubelet reports, and how it is steered.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::harness::Scene;

/// `steering` is the annotations without their prefix, and `spec` is merged over a pod with one container.
fn template(steering: &Value, spec: &Value) -> Value {
    let annotations =
        steering.as_object().unwrap().iter().map(|(key, value)| (format!("sandbox.towline/{key}"), value.clone()));
    let mut whole = json!({"containers": [{"name": "main", "image": "example.com/web:1"}]});
    whole.as_object_mut().unwrap().extend(spec.as_object().unwrap().clone());
    json!({"metadata": {"labels": {"app": "web"}, "annotations": Value::from_iter(annotations)}, "spec": whole})
}

fn start(app: &Scene, name: &str, steering: Value, spec: Value) {
    let mut pod = template(&steering, &spec);
    (pod["apiVersion"], pod["kind"], pod["metadata"]["name"]) = ("v1".into(), "Pod".into(), name.into());
    app.create(&pod.to_string());
}

/// Waits until the pod's status has `value` at `pointer`, and returns that status.
#[track_caller]
fn reach(app: &Scene, name: &str, pointer: &str, value: impl Into<Value>) -> Value {
    let (value, mut status) = (value.into(), Value::Null);
    app.wait_until(&format!("{name} has {value} at {pointer}"), || {
        status = app.get(&format!("Pod/{name}"))["status"].take();
        status.pointer(pointer) == Some(&value)
    });
    status
}

const READY: &str = "/containerStatuses/0/ready";
const WAITING: &str = "/containerStatuses/0/state/waiting/reason";

fn condition<'a>(status: &'a Value, kind: &str) -> &'a Value {
    status["conditions"].as_array().unwrap().iter().find(|condition| condition["type"] == kind).unwrap()
}

#[track_caller]
fn assert_warned(app: &Scene, reason: &str, text: &str) {
    let events = app.list("Event", "");
    let matches = |event: &Value| {
        event["type"] == "Warning" && event["reason"] == reason && event["message"].as_str().unwrap().contains(text)
    };
    assert!(events.iter().any(matches), "no {reason} event says {text:?}: {events:#?}");
}

#[test]
fn a_deployment_rolls_out_and_its_pods_become_endpoints() {
    let app = Scene::new("rollout");
    let spec = json!({"replicas": 3, "selector": {"matchLabels": {"app": "web"}}, "template": template(&json!({}), &json!({}))});
    app.create(
        &json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec}).to_string(),
    );
    app.create(
        "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}",
    );
    let ready_endpoints = || {
        let slices = app.list("EndpointSlice", "kubernetes.io/service-name=web");
        let endpoints = slices.iter().flat_map(|slice| slice["endpoints"].as_array().into_iter().flatten());
        endpoints.filter(|endpoint| endpoint["conditions"]["ready"] == true).count()
    };
    app.wait_until("three endpoints are ready", || ready_endpoints() == 3);

    app.scale("Deployment/web", "test", 1);
    app.wait_until("one pod is left", || app.list("Pod", "app=web").len() == 1);
}

#[test]
fn a_slow_pod_is_creating_until_its_time_has_passed() {
    let app = Scene::new("slow");
    let (pods, began) = (app.watch("Pod"), Instant::now());
    start(&app, "web", json!({"start-after": "2s"}), json!({}));
    let status = reach(&app, "web", READY, true);

    assert!(began.elapsed() >= Duration::from_secs(2));
    assert_eq!(condition(&status, "Ready").get("reason"), None);
    assert!(pods.stop().iter().any(|pod| pod["status"].pointer(WAITING) == Some(&json!("ContainerCreating"))));
}

#[test]
fn a_crashing_pod_backs_off_with_its_exit_code_and_log() {
    let app = Scene::new("crash");
    start(&app, "web", json!({"crash": "3", "log": "starting\nfatal: no database"}), json!({}));
    let status = reach(&app, "web", WAITING, "CrashLoopBackOff");

    assert_eq!(status["phase"], "Running");
    assert_eq!(condition(&status, "Ready")["status"], "False");
    assert_eq!(status["containerStatuses"][0]["lastState"]["terminated"]["exitCode"], 3);
    assert_warned(&app, "BackOff", "restarting failed container main");
    assert_eq!(app.kubectl(&["logs", "web", "--previous", "--tail=1"]).succeeds().stdout, "fatal: no database\n");
}

#[test]
fn a_pod_that_crashes_once_is_then_ready() {
    let app = Scene::new("once");
    start(&app, "web", json!({"crash-times": "1"}), json!({}));
    assert_eq!(reach(&app, "web", READY, true)["containerStatuses"][0]["restartCount"], 1);
}

#[test]
fn a_jobs_retry_succeeds_after_its_first_pod_crashes() {
    let app = Scene::new("retry");
    let template =
        template(&json!({"crash": "7", "crash-times": "1", "run-for": "300ms"}), &json!({"restartPolicy": "Never"}));
    let spec = json!({"template": template});
    app.create(
        &json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "work"}, "spec": spec}).to_string(),
    );
    app.wait_until("a pod has succeeded", || app.get("Job/work")["status"]["succeeded"] == 1);

    let outcome = |pod: &Value| {
        let status = &pod["status"];
        format!("{} {}", status["phase"], status["containerStatuses"][0]["state"]["terminated"]["exitCode"])
    };
    let mut outcomes: Vec<_> = app.list("Pod", "").iter().map(outcome).collect();
    outcomes.sort();
    assert_eq!(outcomes, [r#""Failed" 7"#, r#""Succeeded" 0"#]);
}

#[test]
fn an_image_that_cannot_be_pulled_has_no_log_until_it_is_corrected() {
    let app = Scene::new("pull");
    start(&app, "annotated", json!({"pull": "fail"}), json!({}));
    start(&app, "named", json!({}), json!({"containers": [{"name": "main", "image": "example.com/missing:1"}]}));
    for name in ["annotated", "named"] {
        assert_eq!(reach(&app, name, WAITING, "ImagePullBackOff")["phase"], "Pending");
    }
    assert_warned(&app, "Failed", r#"Failed to pull image "example.com/missing:1""#);
    app.kubectl(&["logs", "named"]).exits(1).says("trying and failing to pull image");

    app.edit("Pod/named", "test", json!({"spec": {"containers": [{"name": "main", "image": "example.com/web:1"}]}}));
    reach(&app, "named", READY, true);
}

#[test]
fn a_failing_probe_keeps_a_running_pod_unready() {
    let app = Scene::new("probe");
    start(&app, "web", json!({"probe": "fail"}), json!({}));
    assert_eq!(condition(&reach(&app, "web", "/phase", "Running"), "Ready")["status"], "False");
    assert_warned(&app, "Unhealthy", "Readiness probe failed");

    app.edit("Pod/web", "test", json!({"metadata": {"annotations": {"sandbox.towline/probe": null}}}));
    assert_eq!(reach(&app, "web", READY, true)["containerStatuses"][0]["restartCount"], 0);
}

#[test]
fn a_failing_init_container_holds_the_others_back() {
    let app = Scene::new("init");
    let spec = json!({"initContainers": [{"name": "prepare", "image": "example.com/prepare:1"}]});
    start(&app, "good", json!({}), spec.clone());
    start(&app, "bad", json!({"container": "prepare", "crash": "2"}), spec);

    assert_eq!(reach(&app, "good", READY, true)["initContainerStatuses"][0]["state"]["terminated"]["exitCode"], 0);
    let status = reach(&app, "bad", "/initContainerStatuses/0/state/waiting/reason", "CrashLoopBackOff");
    assert_eq!((&status["phase"], status.pointer(WAITING).unwrap()), (&json!("Pending"), &json!("PodInitializing")));
}

#[test]
fn a_deleted_pod_lingers_and_ends_in_a_terminal_phase() {
    let app = Scene::new("linger");
    start(&app, "web", json!({"linger": "2s"}), json!({}));
    reach(&app, "web", READY, true);
    let (pods, began) = (app.watch("Pod"), Instant::now());
    app.delete("Pod/web");
    app.wait_until("the pod is gone", || app.find("Pod/web").is_none());

    assert!(began.elapsed() >= Duration::from_secs(2));
    assert_eq!(pods.stop().last().unwrap()["status"]["phase"], "Succeeded");
}

#[test]
fn a_missing_key_stops_the_container_until_it_appears() {
    let app = Scene::new("env");
    let env = json!([
        {"name": "A", "valueFrom": {"configMapKeyRef": {"name": "absent", "key": "a", "optional": true}}},
        {"name": "B", "valueFrom": {"secretKeyRef": {"name": "db", "key": "password"}}},
    ]);
    start(&app, "web", json!({}), json!({"containers": [{"name": "main", "image": "example.com/web:1", "env": env}]}));
    reach(&app, "web", WAITING, "CreateContainerConfigError");
    assert_warned(&app, "Failed", r#"secret "db" not found"#);

    app.create("{apiVersion: v1, kind: Secret, metadata: {name: db}}");
    let message = format!("couldn't find key password in Secret {}/db", app.namespace);
    reach(&app, "web", "/containerStatuses/0/state/waiting/message", message);

    app.edit("Secret/db", "test", json!({"stringData": {"password": "x"}}));
    reach(&app, "web", READY, true);
}

#[test]
fn a_missing_volume_source_keeps_the_pod_creating_until_it_appears() {
    let app = Scene::new("mount");
    let container =
        json!({"name": "main", "image": "example.com/web:1", "volumeMounts": [{"name": "conf", "mountPath": "/c"}]});
    start(
        &app,
        "web",
        json!({}),
        json!({"containers": [container], "volumes": [{"name": "conf", "configMap": {"name": "web"}}]}),
    );
    reach(&app, "web", WAITING, "ContainerCreating");
    assert_warned(&app, "FailedMount", r#"volume "conf" : configmap "web" not found"#);

    app.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: web}}");
    reach(&app, "web", READY, true);
}

#[test]
fn a_mistyped_annotation_stops_the_pod_and_is_named() {
    let app = Scene::new("mistake");
    start(&app, "web", json!({"start-after": "soon"}), json!({}));
    reach(&app, "web", WAITING, "CreateContainerConfigError");
    assert_warned(&app, "Failed", "sandbox.towline/start-after");
}

#[test]
fn a_followed_log_has_timestamps_and_ends_with_its_pod() {
    let app = Scene::new("follow");
    start(&app, "web", json!({"log": "listening"}), json!({}));
    reach(&app, "web", READY, true);
    app.kubectl(&["logs", "web", "--previous"]).exits(1).says("previous terminated container");

    let mut follower = app.start(&mut app.program("kubectl", &["logs", "web", "--follow", "--timestamps"]));
    follower.wait_for_output("Z listening\n");
    assert!(follower.is_running());
    app.delete("Pod/web");
    follower.finish().succeeds();
}

#[test]
fn exec_and_forward_are_refused_with_the_reason() {
    let app = Scene::new("exec");
    start(&app, "web", json!({}), json!({}));
    reach(&app, "web", READY, true);
    app.kubectl(&["exec", "web", "--", "true"]).exits(1).says("runs no containers");
    app.kubectl(&["port-forward", "web", ":80"]).exits(1).says("runs no containers");
}
