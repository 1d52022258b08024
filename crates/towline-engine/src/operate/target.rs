//! From the app's own names to its live workloads and their pods.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use futures::future::try_join_all;
use serde::Serialize;
use serde_json::Value;
use towline_render::{Bundle, Diagnostic, ObjectId, Role};

use crate::Error;
use crate::app::AppId;
use crate::cluster::{Api, Collection, Filter, Resource};
use crate::health;
use crate::kinds::{self, Meta, Selector};
use crate::plan::{Names, secrets};
use crate::record::{Item, Record, Store};
use crate::redact::Redactor;

/// A delivered app, as far as its record tells.
#[derive(Clone, Copy)]
pub(crate) struct Site<'a> {
    pub api: &'a Api,
    pub app: &'a AppId,
    pub record: &'a Record,
}

/// The kinds that an operation works on.
#[derive(Clone, Copy)]
pub(super) struct Fit {
    /// Completes "has no ...".
    pub what: &'static str,
    pub test: fn(&ObjectId) -> bool,
}

pub(super) const WITH_PODS: Fit = Fit { what: "pods", test: kinds::is_workload };

/// Where a workload or a Service lives. All of those kinds have regular plurals, so discovery is not needed.
pub(crate) fn collection_of(id: &ObjectId) -> Collection {
    let api_version = if id.group.is_empty() { "v1".into() } else { format!("{}/v1", id.group) };
    Resource::built_in(&api_version, &id.kind, &format!("{}s", id.kind.to_lowercase()), true)
        .within(id.namespace.as_deref())
}

impl<'a> Site<'a> {
    /// The current revision. From here on, its secrets are hidden in what pods and programs print.
    pub(super) async fn read_revision(self) -> Result<Bundle, Error> {
        let bundle = match self.record.current() {
            Some(revision) => Store::new(self.api, self.app).read_bundle(revision).await?,
            None => Bundle::default(),
        };
        secrets::learn(self.api, &bundle, self.record);
        Ok(bundle)
    }

    /// Everything that the targets name.
    pub(super) fn covered(self, targets: &[String]) -> Result<Vec<&'a Item>, Diagnostic> {
        let known = self.record.inventory.iter().map(|item| (&item.id, item.origin.as_deref()));
        let selection = Names::new(&self.record.declaration.stacks).select(targets, known)?;
        let is_covered = |item: &&Item| targets.is_empty() || selection.covers(&item.id, item.origin.as_deref());
        Ok(self.record.inventory.iter().filter(is_covered).collect())
    }

    /// What the targets name of these kinds. Each must name something. No target stands for all.
    pub(super) fn select(self, targets: &[String], fit: Fit) -> Result<Vec<&'a Item>, Diagnostic> {
        let mut selected: Vec<&Item> = Vec::new();
        for target in if targets.is_empty() { vec![targets] } else { targets.chunks(1).collect() } {
            let name = target.first().unwrap_or(&self.app.name);
            // Plain manifests have no names of their own, so an object's name serves.
            let by_name = || self.record.inventory.iter().filter(|item| item.id.name == *name).collect::<Vec<_>>();
            let mut items = match self.covered(target) {
                Err(error) if by_name().is_empty() => return Err(error.hint(self.choices(fit))),
                result => result.unwrap_or_else(|_| by_name()),
            };
            items.retain(|item| (fit.test)(&item.id));
            if items.is_empty() {
                return Err(Diagnostic::new(format!("`{name}` has no {}", fit.what)).hint(self.choices(fit)));
            }
            items.retain(|item| !selected.contains(item));
            selected.extend(items);
        }
        Ok(selected)
    }

    pub(super) fn select_one(self, target: &str, fit: Fit) -> Result<&'a Item, Diagnostic> {
        match self.select(&[target.into()], fit)?[..] {
            [item] => Ok(item),
            ref several => Err(ambiguous(target, several)),
        }
    }

    pub(super) fn names(self, fit: Fit) -> BTreeSet<String> {
        let fitting = self.record.inventory.iter().filter(|item| (fit.test)(&item.id));
        fitting.map(|item| item.origin.clone().unwrap_or_else(|| item.id.to_string())).collect()
    }

    fn choices(self, fit: Fit) -> String {
        match Vec::from_iter(self.names(fit)).join(", ") {
            choices if choices.is_empty() => format!("the app has no {} at all", fit.what),
            choices => format!("choose from: {choices}"),
        }
    }

    /// The object, if it exists. One that is no longer the app's is refused.
    pub(super) async fn find(self, item: &Item) -> Result<Option<Value>, Error> {
        let live = self.api.get(&collection_of(&item.id), &item.id.name).await?;
        if item.policy.role == Role::Own && live.as_ref().is_some_and(|live| !self.app.owns(live)) {
            let problem = Diagnostic::new(format!("{} no longer belongs to app {}", item.id, self.app));
            return Err(Error::Unavailable(problem.hint("a plan shows whose it is")));
        }
        Ok(live)
    }

    pub(super) async fn live(self, item: &Item) -> Result<Value, Error> {
        let missing = || Diagnostic::new(format!("{} does not exist", item.id)).hint("apply the app to bring it back");
        self.find(item).await?.ok_or_else(|| Error::Unavailable(missing()))
    }

    /// The pods of those of these workloads that exist. At least one must.
    pub(super) async fn broods(self, items: &[&Item]) -> Result<Vec<Brood>, Error> {
        let live = match items {
            [item] => vec![Some(self.live(item).await?)],
            _ => try_join_all(items.iter().map(|item| self.find(item))).await?,
        };
        let broods = items.iter().zip(live).filter_map(|(item, live)| Brood::of(&item.id, &live?));
        match broods.collect::<Vec<_>>() {
            broods if broods.is_empty() => {
                let problem = Diagnostic::new(format!("no pods can be found for {}", listed(items)));
                Err(Error::Unavailable(problem.hint("`towline status` shows what exists")))
            }
            broods => Ok(broods),
        }
    }

    /// The pods of one workload, the newest first.
    pub(super) async fn pods(self, target: &str) -> Result<Vec<Pod>, Error> {
        let broods = self.broods(&[self.select_one(target, WITH_PODS)?]).await?;
        let pods = try_join_all(broods.iter().map(|brood| brood.list(self.api))).await?;
        Ok(pods.iter().flatten().map(|pod| Pod::new(pod, &self.api.events.redactor)).collect())
    }
}

pub(super) fn ambiguous(target: &str, items: &[&Item]) -> Diagnostic {
    Diagnostic::new(format!("`{target}` names several objects")).hint(format!("choose one of: {}", listed(items)))
}

fn listed(items: &[&Item]) -> String {
    items.iter().map(|item| item.id.to_string()).collect::<Vec<_>>().join(", ")
}

/// How to find the pods of a workload, or those behind a Service.
#[derive(Clone)]
pub(crate) struct Brood {
    pub parent: ObjectId,
    pub collection: Collection,
    pub filter: Filter,
}

impl Brood {
    /// `None` for an object that selects no pods.
    pub fn of(id: &ObjectId, live: &Value) -> Option<Self> {
        let selector = &live["spec"]["selector"];
        let by = |selector: Selector| (!selector.is_empty()).then(|| Filter::labels(selector.to_string()));
        let filter = match id.group_kind() {
            kinds::POD => Filter::name(&id.name),
            kinds::CRON_JOB => Filter::labels("job-name"),
            kinds::SERVICE | kinds::REPLICATION_CONTROLLER => by(Selector::of_labels(selector))?,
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
    match workload.group_kind() {
        kinds::POD => pod.name() == workload.name,
        kinds::DEPLOYMENT => {
            owner["kind"] == "ReplicaSet" && suffix.is_some() && suffix == pod.label("pod-template-hash")
        }
        kinds::CRON_JOB => {
            let is_of_a_run =
                |suffix: &str| suffix.trim_start_matches("now-").bytes().all(|byte| byte.is_ascii_digit());
            owner["kind"] == "Job" && suffix.is_some_and(is_of_a_run)
        }
        _ => owner["kind"] == *workload.kind && owner["name"] == *workload.name,
    }
}

/// A pod of a workload.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Pod {
    pub name: String,
    pub namespace: String,
    /// It runs, all of its containers are ready, and it is not being deleted.
    pub ready: bool,
    /// For people: `ready`, or why not.
    pub state: String,
    /// The default one first.
    pub containers: Vec<String>,
}

impl Pod {
    pub(super) fn new(pod: &Value, redactor: &Redactor) -> Self {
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
        Self { name, namespace, ready: is_up && !pod.is_terminating(), state, containers }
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
    pub(super) fn container(&self, name: Option<&str>) -> Result<&str, Diagnostic> {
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
        redactor.learn(b"hunter22");
        let waiting = json!({"reason": "CreateContainerConfigError", "message": "cannot use hunter22"});
        let pod = json!({"status": {"containerStatuses": [{"name": "web", "state": {"waiting": waiting}}]}});
        let state = Pod::new(&pod, &redactor).state;
        assert!(state.contains("cannot use (hidden)"), "{state}");
    }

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
        assert!(Brood::of(&service, &json!({"spec": {}})).is_none());
        let brood = Brood::of(&service, &json!({"spec": {"selector": {"a": "1", "b": "2"}}})).unwrap();
        assert_eq!(brood.filter, Filter::labels("a in (1),b in (2)"));
    }
}
