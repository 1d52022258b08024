//! What is true of the cluster, read with the tests' own client. It shares no code with the product's verdict.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::app::*;
use super::step::Command;
use crate::harness::Objects;
use crate::manifests::{image, uid};

/// The objects of the namespace, by `Kind/name`.
pub struct Snapshot(BTreeMap<String, Value>);

impl Snapshot {
    /// Lists are much of a history's cost, so it reads only the kinds of the objects that have been declared so far.
    pub fn take(cluster: &Objects, declared: &BTreeSet<Target>) -> Self {
        let kinds = declared.iter().map(|target| target.split_once('/').unwrap().0);
        Self::of_kinds(cluster, BTreeSet::from_iter(kinds))
    }

    /// Pods are read first, since a run that has ended too early is soon overtaken by them.
    pub fn take_with_pods(cluster: &Objects, declared: &BTreeSet<Target>) -> Self {
        let mut snapshot = Self::of_kinds(cluster, ["Pod", "ReplicaSet"]);
        snapshot.0.extend(Self::take(cluster, declared).0);
        snapshot
    }

    fn of_kinds(cluster: &Objects, kinds: impl IntoIterator<Item = &'static str>) -> Self {
        let named = |kind, object: Value| (format!("{kind}/{}", object["metadata"]["name"].as_str().unwrap()), object);
        Self(
            kinds
                .into_iter()
                .flat_map(|kind| cluster.list(kind, "").into_iter().map(move |one| named(kind, one)))
                .collect(),
        )
    }

    /// The Jobs that have completed, each with its image.
    pub fn completed_jobs(&self) -> impl Iterator<Item = (Target, String)> {
        let completed = |target| Some((target, self.ours(target).filter(|job| is_complete(job))?));
        [MIGRATE, HOOK].into_iter().filter_map(completed).map(|(target, job)| (target, version(job).to_owned()))
    }

    /// Somebody else has paused or suspended one of these.
    pub fn has_stopped(&self, scope: &[Target]) -> bool {
        let mut objects = scope.iter().filter_map(|target| self.ours(target));
        objects.any(|object| object["spec"]["paused"] == true || object["spec"]["suspend"] == true)
    }

    fn ours(&self, target: &str) -> Option<&Value> {
        self.0.get(target).filter(|object| object["metadata"]["labels"]["towline/app"] == "test")
    }

    fn owned_by(&self, owner: &Value) -> Vec<&Value> {
        let is_owned = |object: &&Value| object["metadata"]["ownerReferences"][0]["uid"] == owner["metadata"]["uid"];
        self.0.values().filter(is_owned).collect()
    }

    /// One ready pod has the Deployment's template, and no pod has another.
    fn runs(&self, deployment: &Value) -> Result<(), String> {
        if deployment["spec"]["replicas"] != 1 {
            return Err(format!("is scaled to {}", deployment["spec"]["replicas"]));
        }
        let (template, mut ready) = (&deployment["spec"]["template"], 0);
        for pod in self.owned_by(deployment).into_iter().flat_map(|set| self.owned_by(set)) {
            let mut marks = template["metadata"]["annotations"].as_object().into_iter().flatten();
            let running = &pod["spec"]["containers"][0]["image"];
            if running != image(deployment) || marks.any(|(key, mark)| pod["metadata"]["annotations"][key] != *mark) {
                return Err(format!("still has the old pod {}, of {running}", pod["metadata"]["name"]));
            }
            ready += usize::from(!is_leaving(pod) && has_condition(pod, "Ready"));
        }
        if ready == 1 { Ok(()) } else { Err(format!("has {ready} ready pods")) }
    }
}

/// One run, as seen from outside.
pub struct Observation<'a> {
    pub command: &'a Command,
    pub before: &'a Snapshot,
    pub after: &'a Snapshot,
    /// What the other actor has changed during the run.
    pub touched: Option<Target>,
    /// Every Job that has ever been seen to complete, with its image.
    pub completed: &'a BTreeSet<(Target, String)>,
}

impl Observation<'_> {
    /// What must hold however the run has ended.
    pub fn did_no_harm(&self) -> Result<(), String> {
        let scope = self.command.scope();
        for (target, before) in self.before.0.iter().filter(|(target, _)| self.touched != Some(target.as_str())) {
            let (target, after) = (target.as_str(), self.after.0.get(target));
            let is_ours = ALL.contains(&target) && self.before.ours(target).is_some();
            if target.starts_with("ConfigMap/") && !is_ours && after != Some(before) {
                return Err(format!("the foreign {target} was changed or deleted"));
            }
            if is_kept(target) && after.is_none_or(|after| uid(after) != uid(before) || is_leaving(after)) {
                return Err(format!("the kept {target} was deleted"));
            }
        }
        for target in ALL.into_iter().filter(|target| self.touched != Some(target)) {
            let (before, after) = (self.before.ours(target), self.after.ours(target));
            if !scope.contains(&target) && !before.is_some_and(is_leaving) && before.map(essence) != after.map(essence)
            {
                return Err(format!("{target} was changed, though it is no target"));
            }
            if self.command.is_rollback() && is_job(target) && after.is_some() && before.map(uid) != after.map(uid) {
                return Err(format!("a rollback ran {target}"));
            }
        }
        self.waited_for_jobs()
    }

    fn waited_for_jobs(&self) -> Result<(), String> {
        let Command::Apply { state, .. } = self.command else { return Ok(()) };
        let has_new_web =
            |snapshot: &Snapshot| snapshot.ours(WEB).is_some_and(|web| *image(web) == state[WEB].to_string());
        if has_new_web(self.before) || !has_new_web(self.after) {
            return Ok(());
        }
        let is_owed = |job: &Target| state.get(job).is_some_and(|wanted| !self.has_completed(job, *wanted));
        let owed = self.command.scope().into_iter().filter(|target| is_job(target)).find(is_owed);
        owed.map_or(Ok(()), |job| Err(format!("{WEB} was written, though {job} has not completed")))
    }

    /// What must hold after exit 0.
    pub fn has_reached(&self, goal: &State) -> Result<(), String> {
        // A rollback runs no Job, and leaves one that is running.
        let mut scope =
            self.command.scope().into_iter().filter(|target| !(self.command.is_rollback() && is_job(target)));
        scope.try_for_each(|target| {
            self.holds(target, goal.get(target).copied()).map_err(|why| format!("{target} {why}"))
        })
    }

    fn holds(&self, target: Target, wanted: Option<Version>) -> Result<(), String> {
        let (live, wanted) = match (self.after.ours(target), wanted) {
            (Some(_), None) if !is_kept(target) => return Err("is still there".into()),
            (_, None) => return Ok(()),
            // A Job that was cleaned up does not run again.
            (None, Some(wanted)) if self.has_completed(target, wanted) => return Ok(()),
            (None, Some(_)) => return Err("is missing".into()),
            (Some(live), Some(wanted)) => (live, wanted.to_string()),
        };
        match target {
            _ if is_leaving(live) => Err("is being deleted".into()),
            CLAIM if live["status"]["phase"] == "Bound" => Ok(()),
            CLAIM => Err("is not bound".into()),
            _ if version(live) != wanted => Err(format!("has {} and not {wanted}", version(live))),
            _ if is_job(target) && !is_complete(live) => Err("has not completed".into()),
            _ if is_deployment(target) => self.after.runs(live),
            _ => Ok(()),
        }
    }

    fn has_completed(&self, job: Target, version: Version) -> bool {
        self.completed.contains(&(job, version.to_string()))
    }

    /// Whether a run that nobody disturbs may still fail to reach this goal.
    pub fn has_obstacle(&self, goal: &State) -> bool {
        let mut wanted = self.command.scope();
        wanted.retain(|target| goal.contains_key(target));
        let is_broken = |target: &Target| !(goal[target].is_good() || self.command.is_rollback() && is_job(target));
        let is_taken = |target: &Target| self.before.0.contains_key(*target) && self.before.ours(target).is_none();
        let lacks_settings = wanted == [WEB] && self.before.ours(SETTINGS).is_none();
        wanted.iter().any(is_broken)
            || wanted.iter().any(is_taken)
            || self.before.has_stopped(&wanted)
            || lacks_settings
    }
}

/// A workload's image, or a ConfigMap's value.
fn version(object: &Value) -> &str {
    image(object).as_str().or(object["data"]["value"].as_str()).unwrap_or("nothing")
}

fn essence(object: &Value) -> Value {
    json!([uid(object), version(object), object["spec"]["replicas"], is_leaving(object)])
}

fn is_leaving(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

fn is_complete(job: &Value) -> bool {
    has_condition(job, "Complete")
}

fn has_condition(object: &Value, kind: &str) -> bool {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|condition| condition["type"] == kind && condition["status"] == "True")
}
