//! Finds the pods of a workload, or those behind a Service.

use std::cmp::Reverse;

use serde_json::Value;
use towline_render::ObjectId;

use super::api::Filter;
use super::resource::Collection;
use super::run::Api;
use crate::object::{Meta, Selector, kinds};
use crate::report::Error;

/// How to find the pods of a workload, or those behind a Service.
#[derive(Clone)]
pub(crate) struct PodQuery {
    pub parent: ObjectId,
    pub collection: Collection,
    pub filter: Filter,
}

impl PodQuery {
    /// `None` for an object that selects no pods.
    pub fn of(id: &ObjectId, live: &Value) -> Option<Self> {
        let selector = &live["spec"]["selector"];
        let by = |selector: Selector| (!selector.is_empty()).then(|| Filter::labels(selector.to_string()));
        let filter = match id.group_kind() {
            kinds::POD => Filter::name(&id.name),
            kinds::CRON_JOB => Filter::labels("job-name"),
            kinds::SERVICE | kinds::REPLICATION_CONTROLLER => by(Selector::of_labels(selector))?,
            // One that takes its template from a Deployment may take the selector too.
            kinds::ROLLOUT if selector.is_null() => {
                Filter::labels(live["status"]["selector"].as_str().filter(|selector| !selector.is_empty())?)
            }
            _ => by(Selector::parse(selector))?,
        };
        Some(Self { parent: id.clone(), collection: Collection::pods(id.namespace.as_deref()), filter })
    }

    pub fn includes(&self, pod: &Value) -> bool {
        self.parent.group_kind() == kinds::SERVICE || is_pod_of(&self.parent, pod)
    }

    /// The newest first.
    pub async fn list(&self, api: &Api) -> Result<Vec<Value>, Error> {
        let mut pods = api.list(&self.collection, &self.filter).await?;
        pods.retain(|pod| self.includes(pod));
        pods.sort_by_key(|pod| Reverse(pod.meta("creationTimestamp").to_owned()));
        Ok(pods)
    }
}

/// Selectors may overlap, as when a Job carries a Deployment's labels, so the owner decides.
pub(crate) fn is_pod_of(workload: &ObjectId, pod: &Value) -> bool {
    let owner = pod.controller().unwrap_or(&Value::Null);
    let suffix = owner["name"].text().strip_prefix(&workload.name).and_then(|rest| rest.strip_prefix('-'));
    let is_of_a_revision = |label| owner["kind"] == "ReplicaSet" && suffix.is_some() && suffix == pod.label(label);
    match workload.group_kind() {
        kinds::POD => pod.name() == workload.name,
        kinds::DEPLOYMENT => is_of_a_revision("pod-template-hash"),
        kinds::ROLLOUT => is_of_a_revision("rollouts-pod-template-hash"),
        kinds::CRON_JOB => {
            let is_of_a_run =
                |suffix: &str| suffix.trim_start_matches("now-").bytes().all(|byte| byte.is_ascii_digit());
            owner["kind"] == "Job" && suffix.is_some_and(is_of_a_run)
        }
        _ => owner["kind"] == *workload.kind && owner["name"] == *workload.name,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_belongs_to_its_owner_and_not_to_a_workload_of_a_similar_name() {
        let belongs = |(group, kind), owner_kind: &str, owner: &str| {
            let owners = json!([{"controller": true, "kind": owner_kind, "name": owner}]);
            let pod = json!({"metadata": {"labels": {"pod-template-hash": "7c9f"}, "ownerReferences": owners}});
            is_pod_of(&ObjectId::new(group, kind, None, "web"), &pod)
        };
        assert!(belongs(kinds::DEPLOYMENT, "ReplicaSet", "web-7c9f"));
        assert!(!belongs(kinds::DEPLOYMENT, "ReplicaSet", "web-canary-7c9f"));
        assert!(!belongs(kinds::DEPLOYMENT, "Job", "web"));
        assert!(belongs(kinds::CRON_JOB, "Job", "web-29000000") && belongs(kinds::CRON_JOB, "Job", "web-now-123456"));
        assert!(!belongs(kinds::CRON_JOB, "Job", "web-weekly-29000000"));
    }

    #[test]
    fn an_object_without_a_selector_has_no_pods() {
        let service = ObjectId::new("", "Service", Some("shop"), "web");
        assert!(PodQuery::of(&service, &json!({"spec": {}})).is_none());
        let query = PodQuery::of(&service, &json!({"spec": {"selector": {"a": "1", "b": "2"}}})).unwrap();
        assert_eq!(query.filter, Filter::labels("a in (1),b in (2)"));
    }
}
