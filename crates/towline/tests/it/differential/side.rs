//! One tool with its cluster. A proxy tells what it writes, and a plain client reads what has come of that.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::Step;
use super::stored::normalised;
use crate::harness::{Fault, Proxy, Running, Scene, Seen};

const RELEASE: &str = "demo";

/// Most charts have this value, and the others take a new value for a change all the same.
const DEFAULT_CHANGE: &str = "podAnnotations: {changed: 'yes'}\n";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    Helm,
    Towline,
}

/// A cluster after a step. Objects go by their paths in the API.
#[derive(Clone, Default)]
pub struct State {
    pub objects: BTreeMap<String, Value>,
    /// The hooks that the step has created, as they were stored, even if they are gone.
    pub hooks: BTreeMap<String, Value>,
    /// Their paths in that order. `None` stands where the step began to write or delete the chart's other objects.
    pub order: Vec<Option<String>>,
}

pub struct Side {
    tool: Tool,
    // Before the scene, whose folder has its kubeconfig.
    proxy: Proxy,
    scene: Scene,
    chart: String,
    /// Each object that the step has deleted, as it was just before.
    deleted: Arc<Mutex<BTreeMap<String, Value>>>,
    /// The number of requests before the step.
    start: Cell<usize>,
}

impl Side {
    pub fn new(tool: Tool, scene: Scene, chart: &Path) -> Self {
        let chart = chart.to_str().unwrap().to_owned();
        for (name, default) in [("values", "{}\n"), ("changed", DEFAULT_CHANGE)] {
            let text = std::fs::read_to_string(format!("{chart}.{name}.yaml"));
            scene.write(&format!("{name}.yaml"), text.as_deref().unwrap_or(default));
        }
        let (deleted, objects) = (Arc::<Mutex<BTreeMap<_, _>>>::default(), scene.objects());
        let noted = deleted.clone();
        let proxy = scene.proxy(move |request| {
            if let Some(path) = written(request).filter(|_| request.method == "DELETE") {
                let object = objects.request("GET", &path);
                noted.lock().unwrap().extend(object.map(|object| (path, object)));
            }
            Fault::Pass
        });
        Self { tool, proxy, scene, chart, deleted, start: Cell::new(0) }
    }

    /// Neither tool waits for health, which pods that run no containers would say little about.
    pub fn start(&self, step: Step) -> Running {
        self.start.set(self.proxy.requests().len());
        self.deleted.lock().unwrap().clear();
        let (chart, common) =
            (self.chart.as_str(), ["--kubeconfig", self.proxy.kubeconfig(), "-n", "$NS", "--timeout", "60s"]);
        let mut command = if self.tool == Tool::Helm {
            let arguments: &[_] = match step {
                Step::Install => &["install", RELEASE, chart, "-f", "values.yaml"],
                Step::Change | Step::Unchanged => {
                    &["upgrade", RELEASE, chart, "-f", "values.yaml", "-f", "changed.yaml"]
                }
                Step::Rollback => &["rollback", RELEASE, "1"],
                Step::Removal => &["uninstall", RELEASE],
            };
            self.scene.program("helm", &[arguments, &common].concat())
        } else {
            let arguments: &[_] = match step {
                Step::Install => &["apply", "-f", chart, "--inputs", "values.yaml"],
                Step::Change | Step::Unchanged => {
                    &["apply", "-f", chart, "--inputs", "values.yaml", "--inputs", "changed.yaml"]
                }
                Step::Rollback => &["rollback", "1", "--run-jobs"],
                Step::Removal => &["delete"],
            };
            self.scene.command(&[arguments, &common, &["--app", RELEASE, "--yes", "--no-wait"]].concat())
        };
        self.scene.start(&mut command)
    }

    /// What `helm template` prints, with the first values or with the changed ones.
    pub fn render(&self, is_changed: bool) -> String {
        let version = self.scene.request("GET", "/version").unwrap();
        let version = version["gitVersion"].as_str().unwrap();
        let arguments = ["template", RELEASE, &self.chart, "-n", "$NS", "--kube-version", version, "-f", "values.yaml"];
        let changed: &[_] = if is_changed { &["-f", "changed.yaml", "--is-upgrade"] } else { &[] };
        self.scene.helm(&[&arguments, changed].concat()).stdout
    }

    /// Of all that it has ever written.
    pub fn paths(&self) -> BTreeSet<String> {
        self.proxy.requests().iter().filter(|request| request.method != "DELETE").filter_map(written).collect()
    }

    pub fn read(&self, step: Step, paths: &BTreeSet<String>) -> State {
        let mut all: BTreeMap<_, _> =
            paths.iter().filter_map(|path| Some((path.clone(), self.scene.request("GET", path)?))).collect();
        let requests = self.proxy.requests();
        let mut sent = BTreeMap::<_, String>::new();
        for (path, request) in requests.iter().filter_map(|request| Some((written(request)?, request))) {
            sent.entry(path).or_default().push_str(&String::from_utf8_lossy(&request.body));
        }
        let normalised = |path: &String, object: &Value| normalised(object, sent.get(path).map_or("", String::as_str));
        let lasting = all.iter().filter(|(_, object)| object["metadata"]["deletionTimestamp"].is_null());
        let objects = lasting.map(|(path, object)| (path.clone(), normalised(path, object))).collect();
        let (deleted, mut state) = (self.deleted.lock().unwrap(), State { objects, ..State::default() });
        for request in &requests[self.start.get()..] {
            let Some(path) = written(request) else { continue };
            // Both tools write these ahead of any hook, or else in no order that matters.
            let is_container = ["/customresourcedefinitions/", "/api/v1/namespaces/"]
                .iter()
                .any(|folder| path.split_once(folder).is_some_and(|(_, name)| !name.contains('/')));
            let counts = match request.method.as_str() {
                "DELETE" => step == Step::Removal && deleted.get(&path).is_some_and(|object| !is_hook(object)),
                _ => true,
            };
            if is_hook(&request.json()) {
                let stored = all.remove(&path).filter(is_hook).or_else(|| deleted.get(&path).cloned());
                state.hooks.entry(path.clone()).or_insert_with(|| normalised(&path, &stored.unwrap_or(request.json())));
                state.order.push(Some(path));
            } else if counts && !is_container && !state.order.contains(&None) {
                state.order.push(None);
            }
        }
        state
    }

    /// What is outside the namespace would be in the next chart's way.
    pub fn clear_away(&self) {
        let own = format!("/namespaces/{}", self.scene.namespace);
        let mut paths = self.paths();
        paths.retain(|path| !path.contains(&own));
        paths.retain(|path| self.scene.request("DELETE", path).is_some());
        self.scene.wait_until("they are gone", || paths.iter().all(|path| self.scene.request("GET", path).is_none()));
    }
}

pub fn is_hook(object: &Value) -> bool {
    object["metadata"]["annotations"]["helm.sh/hook"].is_string()
}

/// The path of the object that a request writes or deletes, unless that is a tool's own record or lock.
fn written(request: &Seen) -> Option<String> {
    let path = match request.method.as_str() {
        _ if !request.is_write() => return None,
        "POST" => format!("{}/{}", request.path, request.json()["metadata"]["name"].as_str()?),
        _ => request.path.clone(),
    };
    let is_bookkeeping = ["/secrets/sh.helm.release.", "/secrets/towline.", "/leases/towline"];
    (!is_bookkeeping.iter().any(|name| path.contains(name))).then_some(path)
}
