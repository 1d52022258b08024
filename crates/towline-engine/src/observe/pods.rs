//! Which pods belong to a workload, and which of them are of its newest revision.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};
use towline_render::ObjectId;

use super::cache::Cache;
use super::feed::Content;
use super::steady::Uptime;
use super::subject::Subject;
use crate::cluster::{Collection, Filter, Resource};
use crate::object::{Meta, Selector, Trouble, health, kinds, merge_selectors};

const REVISION: &str = "deployment.kubernetes.io/revision";
const TEMPLATE_HASH: &str = "pod-template-hash";

/// What is kept of a pod.
#[derive(Clone)]
pub(super) struct PodState {
    pub name: String,
    pub uid: String,
    pub version: String,
    pub owner_uid: String,
    pub owner_name: String,
    owned_by_replica_set: bool,
    /// A StatefulSet's or DaemonSet's name for the template that it was made from.
    pub revision: String,
    pub is_terminating: bool,
    pub has_ended: bool,
    /// One of its init containers runs, and the others have yet to start.
    pub is_initialising: bool,
    pub finalizers: Vec<String>,
    pub trouble: Option<Trouble>,
    pub uptime: Uptime,
    /// Its containers, if its owner is of a kind that leaves pods as they are when its template changes.
    containers: Option<Value>,
    /// When the last of the containers that now run was started.
    pub running_since: Option<Timestamp>,
}

impl PodState {
    pub fn new(pod: &Value) -> Self {
        let owner = pod.controller().unwrap_or(&Value::Null);
        let statuses = kinds::container_statuses(pod);
        let start = |status: &Value| status["state"]["running"]["startedAt"].text().parse().ok();
        let is_never_replaced = matches!(owner["kind"].text(), "ReplicaSet" | "ReplicationController")
            && pod.label(TEMPLATE_HASH).is_none();
        Self {
            name: pod.name().into(),
            uid: pod.uid().into(),
            version: pod.version().into(),
            owner_uid: owner["uid"].text().into(),
            owner_name: owner["name"].text().into(),
            owned_by_replica_set: owner["kind"] == "ReplicaSet",
            revision: pod
                .label("pod-template-generation")
                .or(pod.label("controller-revision-hash"))
                .unwrap_or_default()
                .into(),
            is_terminating: pod.is_terminating(),
            has_ended: kinds::has_ended(pod),
            is_initialising: pod["status"]["phase"] == "Pending"
                && pod["status"]["initContainerStatuses"].items().iter().any(|one| one["state"]["running"].is_object()),
            finalizers: pod["metadata"]["finalizers"].items().iter().map(|name| name.text().into()).collect(),
            trouble: health::trouble(pod),
            uptime: Uptime::new(pod),
            containers: is_never_replaced.then(|| pod["spec"]["containers"].clone()),
            running_since: statuses.filter_map(start).max(),
        }
    }

    /// Only what a container runs is compared, since webhooks add to a pod, and may pin or mirror its image.
    pub fn runs_other_than(&self, template: &Value) -> bool {
        let runs = |declared: &Value, actual: &Value| {
            let name =
                |container: &'_ Value| container["image"].text().rsplit('/').next().unwrap_or_default().to_owned();
            declared["name"] == actual["name"]
                && (name(actual) == name(declared) || name(actual).starts_with(&format!("{}@", name(declared))))
                && ["command", "args"].iter().all(|key| declared[key] == actual[key])
                && declared["env"].items().iter().all(|variable| actual["env"].items().contains(variable))
        };
        self.containers.as_ref().is_some_and(|containers| {
            let is_missing = |declared| !containers.items().iter().any(|actual| runs(declared, actual));
            template["spec"]["containers"].items().iter().any(is_missing)
        })
    }
}

pub(super) struct ReplicaSet {
    pub uid: String,
    family: String,
    pub owner_uid: String,
    pub owner_name: String,
    revision: String,
}

impl ReplicaSet {
    pub fn new(set: &Value) -> Self {
        let owner = set.controller().unwrap_or(&Value::Null);
        Self {
            uid: set.uid().into(),
            family: without_hash(set.name(), set).into(),
            owner_uid: owner["uid"].text().into(),
            owner_name: owner["name"].text().into(),
            revision: set.annotation(REVISION).unwrap_or_default().into(),
        }
    }
}

/// The name of the workload that a pod most likely belongs to. It serves as an index; uids decide.
pub(super) fn family(pod: &Value) -> &str {
    without_hash(pod.controller().map_or("", |owner| owner["name"].text()), pod)
}

fn without_hash<'a>(name: &'a str, labelled: &Value) -> &'a str {
    labelled.label(TEMPLATE_HASH).and_then(|hash| name.strip_suffix(hash)?.strip_suffix('-')).unwrap_or(name)
}

pub(super) fn selector(id: &ObjectId, workload: &Value) -> Option<Selector> {
    let spec = &workload["spec"];
    let selector = match id.group_kind() {
        kinds::JOB if spec["manualSelector"] != true => Selector::of_labels(&json!({"job-name": id.name})),
        kinds::REPLICATION_CONTROLLER => {
            Selector::of_labels(spec.get("selector").unwrap_or(&spec["template"]["metadata"]["labels"]))
        }
        kinds::DEPLOYMENT | kinds::STATEFUL_SET | kinds::DAEMON_SET | kinds::REPLICA_SET | kinds::JOB => {
            Selector::parse(&spec["selector"])
        }
        _ => return None,
    };
    Some(selector).filter(|selector| !selector.is_empty())
}

/// For each subject, the feeds that carry its pods. Subjects of one namespace share them where they can.
pub(super) fn feeds(subjects: &[Subject]) -> Vec<Vec<(Collection, Arc<Filter>, Content)>> {
    let mut by_namespace: BTreeMap<_, (Vec<usize>, Vec<Selector>)> = BTreeMap::new();
    for (index, subject) in subjects.iter().enumerate() {
        if let Some(selector) = &subject.pods {
            let (indices, selectors) = by_namespace.entry(subject.id.namespace.as_deref()).or_default();
            indices.push(index);
            selectors.push(selector.clone());
        }
    }
    let replica_sets = Resource::built_in("apps/v1", "ReplicaSet", "replicasets", true);
    let mut feeds = vec![Vec::new(); subjects.len()];
    for (namespace, (indices, selectors)) in by_namespace {
        let (merged, covering) = merge_selectors(&selectors);
        // A merged selector names every workload that it covers, so they share one copy.
        let filters = merged.iter().map(|selector| Filter::labels(selector.to_string()));
        let filters: Vec<_> = filters.map(|filter| (Arc::new(filter.clone()), Arc::new(filter.metadata()))).collect();
        for (index, covered_by) in indices.into_iter().zip(covering) {
            let (of_pods, of_sets) = &filters[covered_by];
            feeds[index].push((Collection::pods(namespace), of_pods.clone(), Content::Pods));
            if subjects[index].id.group_kind() == kinds::DEPLOYMENT {
                feeds[index].push((replica_sets.within(namespace), of_sets.clone(), Content::ReplicaSets));
            }
        }
    }
    feeds
}

#[derive(Default)]
pub(super) struct PodGroups<'a> {
    /// Of the newest revision, and not being deleted.
    pub new: Vec<&'a PodState>,
    /// Of an earlier revision, and not yet being deleted.
    pub old: Vec<&'a PodState>,
    /// Being deleted, whatever their revision.
    pub leaving: Vec<&'a PodState>,
    /// The uid of what creates the new pods, whose events tell why there are none.
    pub creator: Option<&'a str>,
}

pub(super) fn groups<'a>(id: &'a ObjectId, workload: &'a Value, cache: &'a Cache) -> PodGroups<'a> {
    let mut groups = PodGroups { creator: Some(workload.uid()), ..PodGroups::default() };
    let mut families = BTreeSet::from([id.name.as_str(), without_hash(&id.name, &workload["spec"]["template"])]);
    let is_deployment = id.group_kind() == kinds::DEPLOYMENT;
    if is_deployment {
        families.extend(cache.replica_sets_of(workload.uid()).map(|set| set.family.as_str()));
        let newest =
            cache.replica_sets_of(workload.uid()).find(|set| Some(&*set.revision) == workload.annotation(REVISION));
        groups.creator = newest.map(|set| set.uid.as_str());
    }
    let newest_revision = match id.group_kind() {
        kinds::STATEFUL_SET => workload["status"]["updateRevision"].as_str(),
        kinds::DAEMON_SET => workload.annotation("deprecated.daemonset.template.generation"),
        _ => None,
    };
    for pod in families.into_iter().flat_map(|family| cache.pods_named(id.namespace.as_deref(), family)) {
        let is_ours = match cache.replica_set(&pod.owner_uid) {
            _ if !is_deployment => pod.owner_uid == workload.uid(),
            Some(set) => set.owner_uid == workload.uid(),
            // Its ReplicaSet was deleted before we looked, so only the name tells whose it was.
            None => pod.owned_by_replica_set && pod.owner_name != id.name,
        };
        let is_new =
            groups.creator == Some(&pod.owner_uid) && newest_revision.is_none_or(|newest| newest == pod.revision);
        match (is_ours, pod.is_terminating, is_new) {
            (false, ..) => {}
            (true, true, _) => groups.leaving.push(pod),
            (true, false, true) => groups.new.push(pod),
            // An evicted pod stays as a record and runs nothing.
            (true, false, false) if pod.has_ended => {}
            (true, false, false) => groups.old.push(pod),
        }
    }
    groups
}
