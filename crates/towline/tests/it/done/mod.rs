//! Exit 0 is read from the cluster, and the same command again reaches the same goal.

mod commits;
mod config;
mod definitions;
mod drift;
mod holds;
mod hooks;
mod interruptions;
mod library;
mod record;
mod rollback;
mod verdict;
mod waiting;

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::harness::{Run, Running, Scene};
use crate::manifests::{With as _, deployment, yaml};

/// A Deployment whose readiness probe vouches for it, so that no run waits to see it stay up.
fn server(name: &str, image: &str) -> Value {
    deployment(name, image).container("readinessProbe", json!({"tcpSocket": {"port": 8080}}))
}

/// Writes the description of the app `test`, which gives up on a failing pod after a second.
fn describe(app: &Scene, description: &str) {
    app.write("towline.yaml", &format!("app: test\nhealth: {{grace: 1s}}\n{description}\n"));
}

fn declare(app: &Scene, objects: &[&Value]) {
    app.write("objects.yaml", &yaml(objects));
    describe(app, "manifests: [objects.yaml]");
}

#[track_caller]
fn start(app: &Scene, objects: &[&Value], flags: &[&str]) -> Running {
    declare(app, objects);
    app.spawn(&[&["apply", "-y"], flags].concat())
}

#[track_caller]
fn apply(app: &Scene, objects: &[&Value], flags: &[&str]) -> Run {
    start(app, objects, flags).finish()
}

/// Writes a description of the one chart in the folder `demo`, whose value `tag` is an input.
fn declare_chart(app: &Scene, objects: &[&Value]) {
    app.write("demo/Chart.yaml", "apiVersion: v2\nname: demo\nversion: 1.0.0\n");
    app.write("demo/templates/objects.yaml", &yaml(objects));
    describe(app, "inputs: {tag: {default: '1'}}\ncharts: {demo: {chart: demo, values: {tag: '${tag}'}}}");
}

/// Waits for a pod that matches both, and is not being deleted.
#[track_caller]
fn pod_where(app: &Scene, selector: &str, test: impl Fn(&Value) -> bool) -> Value {
    let mut found = None;
    app.wait_until(&format!("there is such a pod with {selector}"), || {
        let mut pods = app.list("Pod", selector).into_iter();
        found = pods.find(|pod| pod["metadata"]["deletionTimestamp"].is_null() && test(pod));
        found.is_some()
    });
    found.unwrap()
}

#[track_caller]
fn pod(app: &Scene, selector: &str) -> Value {
    pod_where(app, selector, |_| true)
}

fn pod_target(pod: &Value) -> String {
    format!("Pod/{}", pod["metadata"]["name"].as_str().unwrap())
}

fn pod_image(pod: &Value) -> &Value {
    &pod["spec"]["containers"][0]["image"]
}

fn container_status(pod: &Value) -> &Value {
    &pod["status"]["containerStatuses"][0]
}

fn is_ready(pod: &Value) -> bool {
    container_status(pod)["ready"] == true
}

/// Changes how a live pod behaves. A test holds a pod with `1h`, and lets it go on with `0s`.
#[track_caller]
fn steer(app: &Scene, pod: &Value, behaviour: &str, value: &str) {
    let patch = json!({}).annotated(&format!("sandbox.towline/{behaviour}"), value);
    app.edit(&pod_target(pod), "test", patch);
}

fn holds_within(seconds: u64, mut holds: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + Duration::from_secs(seconds);
    while !holds() {
        if Instant::now() > deadline {
            return false;
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    true
}
