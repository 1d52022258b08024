//! Helm charts as input, rendered by whichever `helm` is first on `PATH`.

mod adoption;
mod definitions;
mod generated;
mod hooks;
mod input;
mod like_helm;
mod remote;
mod repeats;
mod shortcuts;

use serde_json::Value;

use crate::harness::{Run, Scene};
use crate::manifests::{With as _, yaml};

/// The app `test`, made of the chart in the folder `demo`.
const DEMO: &str = "app: test\ninputs: {tag: {default: '1'}}\ncharts: {demo: {chart: demo, values: {tag: '${tag}'}}}\n";

/// Writes a chart into a folder of its name. Text in the objects may hold templates.
fn chart(app: &Scene, name: &str, objects: &[&Value]) {
    app.write(&format!("{name}/Chart.yaml"), &format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n"));
    app.write(&format!("{name}/templates/objects.yaml"), &yaml(objects));
}

fn demo(name: &str, objects: &[&Value]) -> Scene {
    let app = Scene::new(name);
    chart(&app, "demo", objects);
    app.write("towline.yaml", DEMO);
    app
}

fn hook(object: Value, events: &str) -> Value {
    object.annotated("helm.sh/hook", events)
}

/// Applies the description, which must succeed and leave nothing to change.
#[track_caller]
fn converge(app: &Scene, flags: &[&str]) -> Run {
    let run = app.towline(&[&["apply", "-y"], flags].concat()).succeeds();
    app.towline(&[&["plan", "--check", "--thorough"], flags].concat()).succeeds();
    run
}

/// When an object first was in a state. One etcd numbers the writes of all kinds.
#[track_caller]
fn moment(versions: &[Value], name: &str, state: impl Fn(&Value) -> bool) -> u64 {
    let found = versions.iter().find(|object| object["metadata"]["name"] == name && state(object));
    let found = found.unwrap_or_else(|| panic!("{name} never was in that state"));
    found["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap()
}

fn exists(_: &Value) -> bool {
    true
}

fn has_succeeded(job: &Value) -> bool {
    job["status"]["succeeded"] == 1
}

fn is_ready(workload: &Value) -> bool {
    workload["status"]["readyReplicas"] == 1
}
