//! Small manifests for tests, as JSON that a test can adjust before it is sent.

use serde_json::{Value, json};

pub const APP: [&str; 2] = ["--app", "test"];

/// Sets the value at a path such as `spec/template/spec/containers/0/image`; `~1` stands for a slash in a key.
pub trait With {
    fn with(self, path: &str, value: impl Into<Value>) -> Value;
    fn without(self, path: &str) -> Value;
    fn annotated(self, key: &str, value: &str) -> Value;
    /// Tells the simulated node how this workload's pods behave.
    fn pods(self, behaviour: &str, value: &str) -> Value;
    /// Sets a field of the first container.
    fn container(self, field: &str, value: Value) -> Value;
}

impl With for Value {
    fn with(mut self, path: &str, value: impl Into<Value>) -> Value {
        let slot = path.split('/').fold(&mut self, |at, key| match key.parse::<usize>() {
            Ok(index) => &mut at[index],
            Err(_) => &mut at[key.replace("~1", "/")],
        });
        *slot = value.into();
        self
    }

    fn without(mut self, path: &str) -> Value {
        let (parent, key) = path.rsplit_once('/').unwrap();
        self.pointer_mut(&format!("/{parent}")).unwrap().as_object_mut().unwrap().remove(key).unwrap();
        self
    }

    fn annotated(mut self, key: &str, value: &str) -> Value {
        self["metadata"]["annotations"][key] = value.into();
        self
    }

    fn pods(self, behaviour: &str, value: &str) -> Value {
        self.with(&format!("spec/template/metadata/annotations/sandbox.towline~1{behaviour}"), value)
    }

    fn container(self, field: &str, value: Value) -> Value {
        self.with(&format!("spec/template/spec/containers/0/{field}"), value)
    }
}

pub fn yaml(objects: &[&Value]) -> String {
    objects.iter().map(|object| towline_render::yaml::to_string(object)).collect::<Vec<_>>().join("---\n")
}

pub fn object(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
}

pub fn config(name: &str, data: Value) -> Value {
    object("v1", "ConfigMap", name).with("data", data)
}

pub fn secret(name: &str, data: Value) -> Value {
    object("v1", "Secret", name).with("stringData", data)
}

pub fn deployment(name: &str, image: &str) -> Value {
    let template =
        json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "main", "image": image}]}});
    object("apps/v1", "Deployment", name)
        .with("spec", json!({"replicas": 1, "selector": {"matchLabels": {"app": name}}, "template": template}))
}

pub fn stateful_set(name: &str, image: &str) -> Value {
    deployment(name, image).with("kind", "StatefulSet").with("spec/serviceName", name)
}

pub fn job(name: &str, image: &str) -> Value {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": image}]});
    object("batch/v1", "Job", name).with("spec", json!({"backoffLimit": 0, "template": {"spec": pod}}))
}

pub fn service(name: &str) -> Value {
    object("v1", "Service", name)
        .with("spec", json!({"selector": {"app": name}, "ports": [{"name": "http", "port": 80}]}))
}

pub fn claim(name: &str, size: &str) -> Value {
    object("v1", "PersistentVolumeClaim", name)
        .with("spec", json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}))
}

pub fn autoscaler(name: &str) -> Value {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": name});
    object("autoscaling/v2", "HorizontalPodAutoscaler", name)
        .with("spec", json!({"scaleTargetRef": target, "minReplicas": 1, "maxReplicas": 9}))
}

/// Defines `Widget` in a group of the test's own, since CRDs are shared by the whole cluster.
pub fn widget_definition(namespace: &str, spec_fields: &[&str]) -> Value {
    let fields: serde_json::Map<_, _> =
        spec_fields.iter().map(|field| ((*field).into(), json!({"type": "string"}))).collect();
    let status = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let schema =
        json!({"type": "object", "properties": {"spec": {"type": "object", "properties": fields}, "status": status}});
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}});
    let names = json!({"kind": "Widget", "plural": "widgets"});
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("widgets.{namespace}.test")).with(
        "spec",
        json!({"group": format!("{namespace}.test"), "names": names, "scope": "Namespaced", "versions": [version]}),
    )
}

pub fn widget(namespace: &str, spec: Value) -> Value {
    object(&format!("{namespace}.test/v1"), "Widget", "one").with("spec", spec)
}

pub fn uid(object: &Value) -> String {
    object["metadata"]["uid"].as_str().unwrap().into()
}

pub fn image(workload: &Value) -> &Value {
    &workload["spec"]["template"]["spec"]["containers"][0]["image"]
}

/// The managers of an object's spec, sorted.
pub fn managers(object: &Value) -> Vec<String> {
    let entries =
        object["metadata"]["managedFields"].as_array().unwrap().iter().filter(|entry| entry["subresource"] != "status");
    let mut names: Vec<String> = entries.map(|entry| entry["manager"].as_str().unwrap().into()).collect();
    names.sort();
    names
}

/// Whether any manager owns a field of this name.
pub fn is_owned(object: &Value, field: &str) -> bool {
    let entries =
        object["metadata"]["managedFields"].as_array().unwrap().iter().filter(|entry| entry["subresource"] != "status");
    entries.into_iter().any(|entry| entry["fieldsV1"].to_string().contains(&format!("\"f:{field}\"")))
}

pub fn owner_references(owner: &Value) -> Value {
    let (api_version, kind, name) = (&owner["apiVersion"], &owner["kind"], &owner["metadata"]["name"]);
    json!([{"apiVersion": api_version, "kind": kind, "name": name, "uid": uid(owner)}])
}

pub fn owned_by(owner: &Value, object: Value) -> String {
    yaml(&[&object.with("metadata/ownerReferences", owner_references(owner))])
}
