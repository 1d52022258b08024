//! Which pods a workload has, and which it is going to start.

use serde_json::{Value, json};

use super::transition::{Object, Transition};
use crate::cluster::is_pod_of;
use crate::object::{Meta, kinds};
use crate::report::{Action, Refusal};

impl<'a> Object<'a> {
    /// Null for what is no workload, or does not exist.
    pub fn old_template(self) -> &'a Value {
        kinds::pod_template(self.id, self.before).unwrap_or(&Value::Null)
    }

    pub fn new_template(self) -> &'a Value {
        kinds::pod_template(self.id, self.after).unwrap_or(&Value::Null)
    }

    /// 1 for a workload that is not counted in replicas.
    pub fn old_replicas(self) -> u64 {
        if self.before.is_null() { 0 } else { self.before["spec"]["replicas"].as_u64().unwrap_or(1) }
    }

    pub fn new_replicas(self) -> u64 {
        if self.stays() { self.after["spec"]["replicas"].as_u64().unwrap_or(1) } else { 0 }
    }

    pub fn ready_pods(self) -> u64 {
        let status = &self.before["status"];
        status["readyReplicas"].count()
            + status["numberReady"].count()
            + u64::from(self.before.holds("Ready").is_some())
    }

    /// Whether its pods are deleted with it, and created anew.
    pub fn is_recreated(self) -> bool {
        self.write.is_some_and(|write| write.action == Action::Replace && !write.keeps_pods)
    }

    /// Whether a rollout goes on that a pause has held back.
    pub fn is_resumed(self) -> bool {
        let is_behind = self.before["status"]["updatedReplicas"].count() < self.old_replicas();
        self.before["spec"]["paused"] == true && self.after["spec"]["paused"] != true && is_behind
    }

    pub fn has_new_template(self) -> bool {
        self.is_recreated()
            || self.is_resumed()
            || (!self.is(kinds::POD) && self.old_template() != self.new_template())
            || self.is_new()
    }

    /// Whether the run makes it start pods, be it only at a CronJob's next turn.
    pub fn starts_pods(self) -> bool {
        let spec = &self.after["spec"];
        let is_idle = self.new_replicas() == 0 || spec["suspend"] == true || (spec["paused"] == true && !self.is_new());
        self.write.is_some()
            && self.new_template()["spec"].is_object()
            && !is_idle
            && (self.has_new_template() || self.new_replicas() > self.old_replicas())
    }

    /// Whether it is a rolling update in which no old pod stops before a new one is ready.
    pub fn needs_spare_room(self) -> bool {
        let (strategy, replicas) = (&self.after["spec"]["strategy"], self.new_replicas());
        let share = |key: &str| share_of(strategy["rollingUpdate"].get(key).unwrap_or(&"25%".into()), replicas);
        self.is(kinds::DEPLOYMENT)
            && self.starts_pods()
            && self.has_new_template()
            && !self.is_recreated()
            && strategy["type"] != "Recreate"
            && (1..=replicas).contains(&self.old_replicas())
            && self.ready_pods() >= self.old_replicas()
            && share("maxUnavailable").0 == 0
            && share("maxSurge").1 > 0
    }

    /// Whether the pod is one of this workload's.
    pub fn runs(self, pod: &Value) -> bool {
        is_pod_of(self.id, pod)
    }
}

/// A number or a percentage of `total`, rounded down and rounded up.
pub(super) fn share_of(value: &Value, total: u64) -> (u64, u64) {
    match value.text().strip_suffix('%').and_then(|percent| percent.parse::<u64>().ok()) {
        Some(percent) => (total.saturating_mul(percent) / 100, total.saturating_mul(percent).div_ceil(100)),
        None => (value.count(), value.count()),
    }
}

pub(super) const MAKE_ROOM_FIRST: &str =
    "let an old pod stop first, with `maxUnavailable: 1` or the strategy `Recreate`";

impl Transition {
    pub fn starting(&self) -> impl Iterator<Item = Object<'_>> {
        self.changed().filter(|object| self.starts_new_pods(*object))
    }

    /// A Deployment that goes back from a stuck rollout has all its pods already.
    pub fn starts_new_pods(&self, workload: Object<'_>) -> bool {
        let is_stuck =
            workload.is(kinds::DEPLOYMENT) && workload.before["status"]["replicas"].count() > workload.old_replicas();
        let has_them = |set: &Object<'_>| {
            let mut template = set.old_template().clone();
            template.pluck(&["metadata", "labels", "pod-template-hash"]);
            let is_its = set.before.controller().is_some_and(|owner| owner["uid"] == workload.before.uid());
            let is_same = ["/spec", "/metadata/labels", "/metadata/annotations"]
                .iter()
                .all(|part| template.pointer(part) == workload.new_template().pointer(part));
            is_its && is_same && set.ready_pods() >= workload.new_replicas()
        };
        let goes_back =
            || self.all(kinds::REPLICA_SET, workload.namespace()).is_none_or(|sets| sets.iter().any(has_them));
        workload.starts_pods() && !(is_stuck && !workload.is_recreated() && goes_back())
    }

    /// The pods beside a workload that the run neither replaces nor removes, that do not end by themselves, and that
    /// the workload's own cannot preempt.
    pub fn staying_pods(&self, workload: Object<'_>) -> Option<Vec<&Value>> {
        let changed = Vec::from_iter(
            self.changed().filter(|one| kinds::is_workload(one.id) && one.namespace() == workload.namespace()),
        );
        let stays = |pod: &&Value| pod["spec"]["restartPolicy"] == "Always" && !changed.iter().any(|one| one.runs(pod));
        let own = &self.new_pod(workload)["spec"];
        let priority = own["priority"].as_i64().or(own["priorityClassName"].is_null().then_some(0))?;
        let holds_out = |pod: &&Value| pod["spec"]["priority"].as_i64().unwrap_or_default() >= priority;
        Some(self.live_pods(workload.namespace())?.into_iter().filter(stays).filter(holds_out).collect())
    }

    pub fn own_workloads<'a>(&'a self, namespace: Option<&'a str>) -> impl Iterator<Item = Object<'a>> {
        self.own().filter(move |object| kinds::is_workload(object.id) && object.namespace() == namespace)
    }

    /// The pods that run or are about to, whosever they are.
    pub fn live_pods(&self, namespace: Option<&str>) -> Option<Vec<&Value>> {
        let pods = self.all(kinds::POD, namespace)?.into_iter().map(|pod| pod.before);
        Some(pods.filter(|pod| !pod.is_null() && !kinds::has_ended(pod)).collect())
    }

    /// What admission says to a pod of this template, sent as the workload's controller would send it.
    pub fn admit_pod_of(&self, workload: Object<'_>, template: &Value) -> Option<Result<&Value, &Refusal>> {
        let is_arriving = |kind: &str| {
            let references = kinds::references(workload.id, workload.after).into_iter().map(|one| one.target);
            let mut targets = references.filter(|target| target.kind == kind);
            targets.any(|target| self.is_made(&target) || self.changed().any(|one| *one.id == target && one.is_new()))
        };
        // A bare Pod has had its own dry run.
        if workload.is(kinds::POD) || !workload.write?.is_accepted || is_arriving("Namespace") {
            return None;
        }
        let mut pod = pod_of(workload, template);
        // A dry run cannot use what an earlier write of the run creates.
        for (kind, key) in [
            ("ServiceAccount", "serviceAccountName"),
            ("ServiceAccount", "serviceAccount"),
            ("PriorityClass", "priorityClassName"),
            ("RuntimeClass", "runtimeClassName"),
        ] {
            if !pod["spec"][key].is_null() && is_arriving(kind) {
                pod.pluck(&["spec", key]);
            }
        }
        self.admit(workload.namespace()?, &pod)
    }

    /// A new pod with the defaults and sidecars that admission gives it, as far as they are known.
    pub fn new_pod<'a>(&'a self, workload: Object<'a>) -> &'a Value {
        self.admit_pod_of(workload, workload.new_template()).and_then(Result::ok).unwrap_or(workload.new_template())
    }
}

fn pod_of(workload: Object<'_>, template: &Value) -> Value {
    let (api_version, kind) = match workload.id.group_kind() {
        kinds::DEPLOYMENT | kinds::ROLLOUT => ("apps/v1", "ReplicaSet"),
        kinds::CRON_JOB => ("batch/v1", "Job"),
        (_, kind) => (workload.after["apiVersion"].text(), kind),
    };
    let (name, uid) = (&workload.id.name, "00000000-0000-0000-0000-000000000000");
    let metadata = json!({
        "generateName": format!("{name}-"),
        "labels": template["metadata"]["labels"],
        "annotations": template["metadata"]["annotations"],
        "ownerReferences": [{"apiVersion": api_version, "kind": kind, "name": name, "uid": uid, "controller": true}],
    });
    let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]});
    let claims = workload.after["spec"]["volumeClaimTemplates"].items();
    if !claims.is_empty() {
        let is_replaced = |volume: &Value| claims.iter().any(|claim| volume["name"] == claim.name());
        let own = template["spec"]["volumes"].items().iter().filter(|volume| !is_replaced(volume)).cloned();
        let of_claims = claims
            .iter()
            .map(Meta::name)
            .map(|claim| json!({"name": claim, "persistentVolumeClaim": {"claimName": format!("{claim}-{name}-0")}}));
        pod.put(&["spec", "volumes"], Vec::from_iter(own.chain(of_claims)));
    }
    pod
}
