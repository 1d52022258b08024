//! Short ways to run Towline on the app `test`.

use serde_json::Value;

use super::{Run, Running, Scene};
use crate::manifests::{APP, uid, yaml};

impl Scene {
    /// Applies the objects, which must succeed and leave nothing to change, by the fast path and by dry runs alike.
    #[track_caller]
    pub fn converge(&self, objects: &[&Value], flags: &[&str]) -> Run {
        let run = self.apply_with(&yaml(objects), flags).succeeds();
        self.plan_with(&yaml(objects), &["--check"]).succeeds();
        self.plan_with(&yaml(objects), &["--check", "--thorough"]).succeeds();
        run
    }

    #[track_caller]
    pub fn start_apply(&self, objects: &[&Value], flags: &[&str]) -> Running {
        let file = format!("app-{:x}.yaml", fastrand::u32(..));
        self.write(&file, &yaml(objects));
        self.spawn(&[&["apply", "-y", "-f", &file], &APP[..], flags].concat())
    }

    /// A command that needs no files.
    #[track_caller]
    pub fn on_app(&self, arguments: &[&str]) -> Run {
        self.towline(&[arguments, &APP].concat())
    }

    /// The result of each stored revision.
    #[track_caller]
    pub fn results(&self) -> Vec<String> {
        let history = self.on_app(&["history", "-o", "json"]).succeeds().json();
        history["revisions"]
            .as_array()
            .unwrap()
            .iter()
            .map(|revision| revision["result"].as_str().unwrap().into())
            .collect()
    }

    /// The uids of the pods with the label `app`, sorted.
    #[track_caller]
    pub fn pod_uids(&self, app: &str) -> Vec<String> {
        let mut uids: Vec<_> = self.list("Pod", &format!("app={app}")).iter().map(uid).collect();
        uids.sort();
        uids
    }

    /// The names of the objects of a kind, sorted, without the one that Kubernetes puts into every namespace.
    #[track_caller]
    pub fn names(&self, kind: &str) -> Vec<String> {
        let names =
            self.list(kind, "").into_iter().map(|object| object["metadata"]["name"].as_str().unwrap().to_owned());
        names.filter(|name| name != "kube-root-ca.crt").collect()
    }
}
