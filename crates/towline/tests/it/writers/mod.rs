//! The server, controllers and scripts write to the app's objects too.

mod additions;
mod blocks;
mod derived;
mod errors;
mod one_way;
mod placeholders;
mod versions;

use serde_json::{Value, json};

use crate::harness::{Fault, Scene};
use crate::manifests::*;

/// A Deployment without pods to wait for.
fn idle(name: &str, image: &str) -> Value {
    deployment(name, image).with("spec/replicas", 0)
}

fn by(method: &str, object: Value) -> Value {
    object.annotated("towline/method", method)
}

/// One version of `Widget`, with these properties in its spec.
fn version(name: &str, storage: bool, properties: Value) -> Value {
    let mut template = widget_definition("", &[]);
    let version = template["spec"]["versions"][0].take().with("name", name).with("storage", storage);
    version.with("schema/openAPIV3Schema/properties/spec/properties", properties)
}

fn definition(app: &Scene, versions: &[&Value]) -> Value {
    widget_definition(&app.namespace, &[]).with("spec/versions", json!(versions))
}

fn named_widget(app: &Scene, name: &str, spec: Value) -> Value {
    widget(&app.namespace, spec).with("metadata/name", name)
}

fn get_widget(app: &Scene, name: &str) -> Value {
    app.kubectl(&["get", "widgets.$NS.test", name, "--show-managed-fields", "-o", "json"]).succeeds().json()
}

/// As `manager`, in this version of the API.
fn patch_widget(app: &Scene, (version, name): (&str, &str), manager: &str, patch: Value) {
    let (resource, text) = (format!("widgets.{version}.$NS.test"), patch.to_string());
    let status: &[_] = if patch["status"].is_object() { &["--subresource", "status"] } else { &[] };
    let arguments = ["patch", &resource, name, "--type", "merge", "--field-manager", manager, "-p", &text];
    app.kubectl(&[&arguments, status].concat()).succeeds();
}

#[track_caller]
fn assert_no_drift(app: &Scene) {
    let status = app.on_app(&["status", "-o", "json"]).succeeds().json();
    assert!(status["objects"].as_array().unwrap().iter().all(|object| object["drift"] == false), "{status:#}");
}

fn remove(app: &Scene) {
    app.on_app(&["delete", "-y", "--allow-data-loss"]).succeeds();
}
