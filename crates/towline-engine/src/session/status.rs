//! How an app is doing: the current revision, held against the live cluster.

use std::collections::{BTreeMap, HashMap, HashSet};

use futures::future::{join_all, try_join_all};
use serde::Serialize;
use serde_json::Value;
use towline_render::endpoints::Endpoint;
use towline_render::{Header, ObjectId};

use super::Session;
use super::current::Current;
use crate::Error;
use crate::app::AppId;
use crate::cluster::{Api, Collection, Filter};
use crate::deliver::{Run, subject};
use crate::health::{Health, State};
use crate::kinds::{self, Meta, Selector};
use crate::observe::{Observer, Patience};
use crate::operate::{Brood, endpoints, is_pod_of};
use crate::plan::{Action, Plan, Write};
use crate::record::{Hold, Revision, RevisionResult, Standing, Verb, wait_for_other_runs};
use crate::request::DeliverOptions;

/// The current revision, held against the live cluster.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Status {
    pub app: AppId,
    pub environment: Option<String>,
    /// The current revision.
    pub revision: Option<Revision>,
    pub hold: Option<Hold>,
    /// The targets hold something, every object is there and has settled, and no command or hook is still due.
    ///
    /// Drift counts against it only after a revision that did not end well, where it may be the old version.
    pub healthy: bool,
    /// With each command that is still due, as missing.
    pub objects: Vec<ObjectStatus>,
    pub endpoints: Vec<Endpoint>,
    /// No longer declared, and still in the cluster.
    pub kept: Vec<ObjectId>,
}

/// One object of a [`Status`].
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ObjectStatus {
    pub object: ObjectId,
    /// The name in the description that it came from.
    pub target: Option<String>,
    pub health: Health,
    /// How many of the ready pods in `health` are of an earlier revision.
    pub old_ready: u64,
    /// A declared field differs from the current revision.
    pub drift: bool,
    /// Of a workload's containers, as they are in the cluster.
    pub images: Vec<String>,
    /// How often the containers of a workload's pods have restarted. `None` where there are no pods to read.
    pub restarts: Option<u64>,
}

impl ObjectStatus {
    fn missing(object: ObjectId, target: Option<String>, reason: &str) -> Self {
        let health = Health::new(State::Missing, reason);
        Self { object, target, health, old_ready: 0, drift: false, images: Vec::new(), restarts: None }
    }
}

impl Session {
    /// Needs only the right to read.
    pub async fn status(&self, header: &Header, targets: &[String]) -> Result<Status, Error> {
        let api = self.begin();
        self.unless_cancelled(async {
            report(&api, &self.current(&api, header, targets).await?, &HashMap::new()).await
        })
        .await
    }

    /// Waits for a run that is under way, and then until the app is healthy.
    ///
    /// It fails with [`Error::Incomplete`] as soon as an object has failed, or at the deadline.
    pub async fn wait_until_healthy(&self, header: &Header, targets: &[String], drain: bool) -> Result<Status, Error> {
        let api = self.begin();
        let current = async {
            let current = self.current(&api, header, targets).await?;
            if current.plan.next.current().is_none_or(|revision| revision.result != RevisionResult::Running) {
                return Ok(current);
            }
            wait_for_other_runs(&api, &current.plan.summary.app).await?;
            self.current(&api, header, targets).await
        };
        let current = self.unless_cancelled(current).await?;
        let mut watched = current.plan.clone();
        watched.removals.clear();
        for node in &mut watched.nodes {
            node.work.decision.steps.clear();
            node.work.decision.change.action = Action::Unchanged;
            node.work.preceded_by.clear();
        }
        let options = DeliverOptions { drain, ..DeliverOptions::default() };
        let run = Run::new(&api, &watched, &options);
        let halt = run.execute(&self.cancel, None).await;
        let outcome = run.outcome(None, halt);
        if !outcome.is_success() {
            return Err(Error::Incomplete(outcome.failures));
        }
        let awaited = outcome.objects.into_iter().filter_map(|one| Some((one.object, one.health?))).collect();
        self.unless_cancelled(report(&api, &current, &awaited)).await
    }
}

/// For each workload that exists: its images, and the restarts of its pods.
async fn containers(api: &Api, plan: &Plan) -> Result<HashMap<ObjectId, (Vec<String>, Option<u64>)>, Error> {
    let workloads = endpoints::read_live(api, plan, kinds::is_workload).await?;
    let mut selectors: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let mut lists = HashSet::new();
    for (id, live) in &workloads {
        match Selector::parse(&live["spec"]["selector"]) {
            selector if selector.is_empty() => {
                lists.extend(Brood::of(id, live).map(|one| (one.collection, one.filter)))
            }
            selector => selectors.entry(id.namespace.as_deref()).or_default().push(selector),
        }
    }
    for (namespace, selectors) in selectors {
        let filters = kinds::merge_selectors(&selectors).0.into_iter().map(|one| Filter::labels(one.to_string()));
        lists.extend(filters.map(|filter| (Collection::pods(namespace), filter)));
    }
    let mut reads = Vec::new();
    for (pods, filter) in &lists {
        reads.push(api.list_if_possible(pods, filter));
    }
    let lists = join_all(reads).await;
    let pods: HashMap<_, _> = lists.iter().flatten().flatten().map(|pod| (pod.uid(), pod)).collect();
    let describe = |(id, live): (&ObjectId, &Value)| {
        let containers = kinds::pod_template(id, live).into_iter().flat_map(kinds::lasting_containers);
        let images = containers.map(|container| api.events.redactor.scrub(container["image"].text())).collect();
        let own =
            pods.values().filter(|pod| id.namespace.as_deref() == Some(pod.meta("namespace")) && is_pod_of(id, pod));
        let statuses = own.flat_map(|pod| kinds::container_statuses(pod));
        let restarts = statuses.map(|status| status["restartCount"].count()).reduce(u64::saturating_add);
        (id.clone(), (images, restarts))
    };
    Ok(workloads.iter().map(describe).collect())
}

/// A health that was `awaited` is not looked at again: a single look knows less.
async fn report(api: &Api, current: &Current, awaited: &HashMap<ObjectId, Health>) -> Result<Status, Error> {
    let Current { plan, unserved } = current;
    let subjects = plan.nodes.iter().filter_map(|node| subject(plan, &node.work)).collect();
    let observer = &Observer::new(api, &plan.summary.app, Patience::at_a_glance(&plan.terms.settings), subjects);
    let (containers, endpoints) = futures::join!(containers(api, plan), endpoints::of_plan(api, plan));
    let (containers, endpoints) = (&containers?, endpoints?);
    let mut objects = try_join_all(plan.nodes.iter().map(|node| async move {
        let Write { desired, decision, .. } = &node.work;
        let look = || async {
            observer.prepare(&desired.id).await?;
            Ok::<_, Error>(observer.look(&desired.id).await)
        };
        let mut old_pods = 0;
        let health = match (&decision.seen, decision.change.action, decision.blockers.first()) {
            (None, Action::Unchanged, None) => Health::new(State::Ready, "completed, and cleaned up since"),
            (None, ..) => Health::new(State::Missing, "it does not exist"),
            (_, Action::Unchanged, Some(blocker)) => Health::new(State::Missing, &blocker.diagnostic.message),
            _ if let Some(health) = awaited.get(&desired.id) => {
                // Only a partition, a pause or `OnDelete` ends a wait with old pods left.
                if health.replicas.is_some_and(|replicas| replicas.updated < replicas.wanted) {
                    old_pods = look().await?.old_pods_serving;
                }
                health.clone()
            }
            _ => {
                let verdict = look().await?;
                old_pods = verdict.old_pods_serving;
                verdict.health
            }
        };
        // The pods and their controller's count are read at different moments.
        let old_ready = health.replicas.map_or(0, |replicas| replicas.ready.min(old_pods as u64));
        let health = Health { reason: api.events.redactor.scrub(&health.reason), ..health };
        // A failed Job has a diff only because it is to run again.
        let is_rerun = desired.id.group_kind() == kinds::JOB && health.state == State::Failed;
        let drift = decision.seen.is_some() && !decision.change.diff.is_empty() && !is_rerun;
        let (object, target) = (desired.id.clone(), desired.origin.name.clone());
        let (images, restarts) = containers.get(&object).cloned().unwrap_or_default();
        Ok::<_, Error>(ObjectStatus { object, target, health, old_ready, drift, images, restarts })
    }))
    .await?;
    objects.extend(unserved.iter().map(|entry| {
        ObjectStatus::missing(entry.object.id(), entry.origin.name.clone(), "the cluster no longer has its kind")
    }));
    let revision = plan.next.current().map(Revision::shown);
    // After a run that did not end well, a healthy object that differs is still the old version.
    let is_delivered = revision.as_ref().is_some_and(Revision::is_delivered);
    // A rollback leaves commands as they are, on purpose.
    if !revision.as_ref().is_some_and(|revision| revision.verb == Verb::Rollback && revision.result.is_success()) {
        objects.extend(plan.commands.changes().filter(|change| change.action.is_change()).map(|change| {
            ObjectStatus::missing(change.object.clone(), change.target.clone(), "it is due, and has not succeeded")
        }));
    }
    let recorded = plan.base.iter().flat_map(|stored| &stored.record.inventory);
    let owes_hooks = recorded.filter_map(|item| item.cue.as_ref()).any(|cue| !cue.owes.is_empty());
    let holds_something = !objects.is_empty() || !plan.commands.nodes.is_empty();
    let kept = plan.next.inventory.iter().filter(|item| item.standing != Standing::Declared);
    Ok(Status {
        app: plan.summary.app.clone(),
        environment: plan.summary.environment.clone(),
        revision,
        hold: plan.summary.hold.clone(),
        healthy: holds_something
            && !owes_hooks
            && objects.iter().all(|object| object.health.state.is_settled() && (is_delivered || !object.drift)),
        objects,
        endpoints,
        kept: kept.map(|item| item.id.clone()).collect(),
    })
}
