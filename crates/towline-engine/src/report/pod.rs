//! A pod as callers see it.

use serde::Serialize;
use serde_json::Value;
use towline_render::Diagnostic;

use super::error::Error;
use super::redact::Redactor;
use crate::object::{Meta, health, kinds};

/// A pod of a workload.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Pod {
    /// As Kubernetes generated it.
    pub name: String,
    /// That of its workload.
    pub namespace: String,
    /// It runs, all of its containers are ready, and it is not being deleted.
    pub ready: bool,
    /// For people: `ready`, or why not.
    pub state: String,
    /// The default one first.
    pub containers: Vec<String>,
    /// Those of its app, for the errors of a program that is run in it.
    #[serde(skip)]
    pub(crate) secrets: Redactor,
}

impl Pod {
    pub(crate) fn new(pod: &Value, redactor: &Redactor) -> Self {
        let statuses = pod["status"]["containerStatuses"].items();
        let lasts =
            |status: &&Value| kinds::lasting_containers(pod).any(|container| container["name"] == status["name"]);
        let sidecars = pod["status"]["initContainerStatuses"].items().iter().filter(lasts);
        let is_up = pod["status"]["phase"] == "Running"
            && !statuses.is_empty()
            && statuses.iter().chain(sidecars).all(|status| status["ready"] == true);
        let state = match health::trouble(pod) {
            _ if pod.is_terminating() => "being deleted".into(),
            _ if is_up => "ready".into(),
            Some(trouble) => redactor.scrub(&trouble.detail),
            None => "ended".into(),
        };
        let all = pod["spec"]["containers"].items().iter().chain(pod["spec"]["initContainers"].items());
        let mut containers: Vec<String> = all.map(|container| container["name"].text().into()).collect();
        containers.sort_by_key(|name| pod.annotation("kubectl.kubernetes.io/default-container") != Some(name));
        let (name, namespace) = (pod.name().into(), pod.meta("namespace").into());
        Self { name, namespace, ready: is_up && !pod.is_terminating(), state, containers, secrets: redactor.clone() }
    }

    /// The ready ones among the pods of `target`. If there is none, the error says how each is doing.
    #[doc(hidden)]
    pub fn ready_among(pods: &[Self], target: &str) -> Result<Vec<Self>, Error> {
        let ready: Vec<_> = pods.iter().filter(|pod| pod.ready).cloned().collect();
        if !ready.is_empty() {
            return Ok(ready);
        }
        let mut problem =
            Diagnostic::new(format!("`{target}` has no {}", if pods.is_empty() { "pods" } else { "ready pod" }));
        problem.details = pods.iter().map(|pod| format!("pod {}: {}", pod.name, pod.state)).collect();
        Err(Error::Unavailable(problem.hint("`towline status` and `towline logs` show more")))
    }

    /// The container of this name, or the default one.
    pub(crate) fn container(&self, name: Option<&str>) -> Result<&str, Diagnostic> {
        let found = self.containers.iter().find(|known| name.is_none_or(|name| name == *known));
        found.map(String::as_str).ok_or_else(|| {
            Diagnostic::new(format!("pod {} has no container `{}`", self.name, name.unwrap_or_default()))
                .hint(format!("choose from: {}", self.containers.join(", ")))
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_is_ready_when_it_runs_with_all_of_at_least_one_container_ready() {
        let ready = |phase: &str, containers: &[bool]| {
            let statuses: Vec<_> = containers.iter().map(|ready| json!({"ready": ready})).collect();
            Pod::new(&json!({"status": {"phase": phase, "containerStatuses": statuses}}), &Redactor::default()).ready
        };
        assert!(ready("Running", &[true, true]));
        assert!(!ready("Running", &[true, false]));
        assert!(!ready("Running", &[]));
        assert!(!ready("Pending", &[true]));
        let status = json!({"phase": "Running", "containerStatuses": [{"ready": true}], "initContainerStatuses": [{"name": "s"}]});
        let pod = json!({"spec": {"initContainers": [{"name": "s", "restartPolicy": "Always"}]}, "status": status});
        assert!(!Pod::new(&pod, &Redactor::default()).ready);
    }

    #[test]
    fn the_state_of_a_pod_hides_a_secret_that_the_node_quotes() {
        let redactor = Redactor::default();
        redactor.learn([&"hunter22".to_owned()]);
        let waiting = json!({"reason": "CreateContainerConfigError", "message": "cannot use hunter22"});
        let pod = json!({"status": {"containerStatuses": [{"name": "web", "state": {"waiting": waiting}}]}});
        let state = Pod::new(&pod, &redactor).state;
        assert!(state.contains("cannot use (hidden)"), "{state}");
    }
}
