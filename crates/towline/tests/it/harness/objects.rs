//! Reading and changing objects behind the product's back. A refused request panics.

use std::time::{Duration, Instant};

use http::StatusCode;
use serde_json::{Value, json};

use super::client::JSON;
use super::cluster::Cluster;
use super::recorder::Recorder;

const MERGE: &str = "application/merge-patch+json";

/// The cluster as seen from one namespace. A target is `Kind/name` or `Kind.group/name`.
#[derive(Clone)]
pub struct Objects {
    pub namespace: String,
    pub(super) cluster: &'static Cluster,
}

impl Objects {
    /// A handle that can move into a thread or a proxy's closure.
    pub fn objects(&self) -> Self {
        self.clone()
    }

    #[track_caller]
    pub fn get(&self, target: &str) -> Value {
        self.cluster.client.call("GET", &self.path(target), JSON, None)
    }

    #[track_caller]
    pub fn find(&self, target: &str) -> Option<Value> {
        self.request("GET", &self.path(target))
    }

    /// Sends a request without a body. `None` if there is nothing at that path.
    #[track_caller]
    pub fn request(&self, method: &str, path: &str) -> Option<Value> {
        let (status, reply) = self.cluster.client.attempt(method, path, JSON, None);
        assert!(status.is_success() || status == StatusCode::NOT_FOUND, "cannot {method} {path}: {reply}");
        status.is_success().then_some(reply)
    }

    /// An empty selector matches all.
    #[track_caller]
    pub fn list(&self, kind: &str, selector: &str) -> Vec<Value> {
        let path = format!("{}?{}", self.collection(kind), query("labelSelector", selector));
        self.cluster.client.call("GET", &path, JSON, None)["items"].as_array().cloned().unwrap_or_default()
    }

    /// Creates each document as the manager `test`, and returns the last. `$NS` stands for the namespace.
    #[track_caller]
    pub fn create(&self, yaml: &str) -> Value {
        let mut created = Value::Null;
        for object in self.documents(yaml) {
            created = self.cluster.client.call("POST", &self.collection_of(&object), JSON, Some(&object));
        }
        created
    }

    /// Applies each document on the server, by force, and returns the last.
    #[track_caller]
    pub fn apply_as(&self, manager: &str, yaml: &str) -> Value {
        let mut applied = Value::Null;
        for object in self.documents(yaml) {
            let name = object["metadata"]["name"].as_str().expect("a name");
            let path = format!("{}/{name}?force=true&{}", self.collection_of(&object), query("fieldManager", manager));
            applied = self.cluster.client.call("PATCH", &path, "application/apply-patch+yaml", Some(&object));
        }
        applied
    }

    /// A strategic merge patch where the kind allows one, else a merge patch.
    #[track_caller]
    pub fn edit(&self, target: &str, manager: &str, patch: Value) -> Value {
        let (client, path) =
            (&self.cluster.client, format!("{}?{}", self.path(target), query("fieldManager", manager)));
        let (status, reply) = client.attempt("PATCH", &path, "application/strategic-merge-patch+json", Some(&patch));
        if status == StatusCode::UNSUPPORTED_MEDIA_TYPE {
            return client.call("PATCH", &path, MERGE, Some(&patch));
        }
        assert!(status.is_success(), "cannot edit {target}: {}", reply["message"]);
        reply
    }

    #[track_caller]
    pub fn scale(&self, target: &str, manager: &str, replicas: u32) {
        let path = format!("{}/scale?{}", self.path(target), query("fieldManager", manager));
        self.cluster.client.call("PATCH", &path, MERGE, Some(&json!({"spec": {"replicas": replicas}})));
    }

    /// Merges fields into the status. They may come bare or wrapped in `{"status": ...}`.
    #[track_caller]
    pub fn set_status(&self, target: &str, status: Value) -> Value {
        let patch = if status["status"].is_object() { status } else { json!({"status": status}) };
        self.cluster.client.call("PATCH", &format!("{}/status", self.path(target)), MERGE, Some(&patch))
    }

    /// Does not wait for the object or its dependents to go.
    #[track_caller]
    pub fn delete(&self, target: &str) {
        self.cluster.client.call("DELETE", &self.path(target), JSON, Some(&json!({"propagationPolicy": "Background"})));
    }

    /// Records every version of every object of a kind, starting with those that exist now.
    #[track_caller]
    pub fn watch(&self, kind: &str) -> Recorder {
        Recorder::start(self.cluster.client.clone(), self.collection(kind))
    }

    #[track_caller]
    pub fn wait_until(&self, what: &str, mut holds: impl FnMut() -> bool) {
        let start = Instant::now();
        while !holds() {
            assert!(start.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
            std::thread::sleep((start.elapsed() / 10).clamp(Duration::from_millis(20), Duration::from_millis(250)));
        }
    }

    /// A token of a ServiceAccount, which must exist.
    #[track_caller]
    pub fn token_for(&self, service_account: &str) -> String {
        let path = format!("{}/token", self.path(&format!("ServiceAccount/{service_account}")));
        let reply = self.cluster.client.call("POST", &path, JSON, Some(&json!({"spec": {}})));
        reply["status"]["token"].as_str().unwrap().to_owned()
    }

    pub(super) fn expand(&self, text: &str) -> String {
        text.replace("$NS", &self.namespace)
    }

    #[track_caller]
    fn documents(&self, yaml: &str) -> Vec<Value> {
        towline_render::yaml::parse(&self.expand(yaml), "the test's YAML").unwrap()
    }

    #[track_caller]
    fn path(&self, target: &str) -> String {
        let (kind, name) = target.split_once('/').expect("a target is Kind/name");
        format!("{}/{}", self.collection(kind), self.expand(name))
    }

    #[track_caller]
    fn collection(&self, kind: &str) -> String {
        self.cluster.discovery.resolve(&self.expand(kind), &self.namespace).collection(&self.namespace)
    }

    #[track_caller]
    fn collection_of(&self, object: &Value) -> String {
        let api_version = object["apiVersion"].as_str().expect("an apiVersion");
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let kind = format!("{}.{group}", object["kind"].as_str().expect("a kind"));
        let mut resource = self.cluster.discovery.resolve(&kind, &self.namespace);
        version.clone_into(&mut resource.version);
        resource.collection(object["metadata"]["namespace"].as_str().unwrap_or(&self.namespace))
    }
}

fn query(key: &str, value: &str) -> String {
    form_urlencoded::Serializer::new(String::new()).append_pair(key, value).finish()
}
