//! Walks a plan's graph: each object starts when its own prerequisites are done.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use futures::future::{join_all, try_join_all};
use parking_lot::Mutex;
use tokio::sync::{OnceCell, watch};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;
use towline_render::{HookEvent, ObjectId, Role};

use super::commands::CommandLedger;
use super::hooks::HookLedger;
use super::outcome::{Failure, Halt, ObjectOutcome, Outcome, Progress};
use crate::Event;
use crate::cluster::Api;
use crate::health::{Health, State};
use crate::observe::{Observer, Patience, Subject};
use crate::plan::{Action, Edge, Plan, Until, Write};
use crate::record::{Item, Lock, RevisionResult, Verb};
use crate::request::DeliverOptions;

/// After a failure, others that are failing for the same reason get this long to say so.
const STRAGGLERS: Duration = Duration::from_secs(2);
/// Lets requests that end at the deadline report their last fault first.
const DEADLINE_SLACK: Duration = Duration::from_millis(100);

/// `None` once it is certain that the object will not be started.
pub(super) type Stage = watch::Sender<Option<Progress>>;

pub(crate) struct Run<'a> {
    pub(super) api: &'a Api,
    pub(super) plan: &'a Plan,
    pub(super) options: &'a DeliverOptions,
    pub(super) observer: Observer,
    pub(super) writes: Vec<Stage>,
    pub(super) removals: Vec<Stage>,
    /// A removal may be asked for twice: by the workload that it must precede, and by the prune.
    pub(super) removed: Vec<OnceCell<bool>>,
    pub(super) commands: CommandLedger,
    pub(super) hooks: HookLedger,
    /// How many objects and commands may still be written or run.
    pub(super) unwritten: watch::Sender<usize>,
    pub(super) failures: watch::Sender<Vec<Failure>>,
    health: Mutex<HashMap<ObjectId, Health>>,
    /// Planned for deletion, and left after a second look.
    pub(super) spared: Mutex<HashSet<ObjectId>>,
    /// The record's inventory, as far as writes have been confirmed.
    ledger: Mutex<HashMap<ObjectId, Item>>,
}

/// The object as one to wait for, if it exists after the run and has a health to speak of.
pub(crate) fn subject(plan: &Plan, Write { desired, decision, .. }: &Write) -> Option<Subject> {
    let is_spared_job = desired.is_job() && plan.summary.verb == Verb::Rollback && !plan.terms.options.run_jobs;
    let exists = decision.seen.is_some() || !decision.steps.is_empty();
    let is_of_interest = exists && !is_spared_job && desired.policy.role != Role::Provide;
    is_of_interest.then(|| Subject::new(&desired.collection, &desired.payload, &desired.policy)).flatten()
}

impl<'a> Run<'a> {
    pub fn new(api: &'a Api, plan: &'a Plan, options: &'a DeliverOptions) -> Self {
        let mut is_awaited = vec![options.wait; plan.nodes.len()];
        plan.nodes
            .iter()
            .flat_map(|node| &node.after)
            .chain(plan.commands.nodes.iter().flat_map(|node| &node.after.objects))
            .chain(plan.hooks.phases.iter().flat_map(|phase| &phase.after.objects))
            .filter(|edge| edge.until == Until::Needed)
            .for_each(|edge| is_awaited[edge.on] = true);
        let awaited = plan.nodes.iter().zip(is_awaited).filter(|(_, is_awaited)| *is_awaited);
        let subjects = awaited.filter_map(|(node, _)| subject(plan, &node.work)).collect();
        let patience = Patience::new(&plan.terms.settings, options.wait && options.drain);
        let stage = || watch::Sender::new(Some(Progress::NotStarted));
        Self {
            api,
            plan,
            options,
            observer: Observer::new(api, &plan.summary.app, patience, subjects),
            writes: plan.nodes.iter().map(|_| stage()).collect(),
            removals: plan.removals.iter().map(|_| stage()).collect(),
            removed: plan.removals.iter().map(|_| OnceCell::new()).collect(),
            commands: CommandLedger::new(plan),
            hooks: HookLedger::new(plan),
            unwritten: watch::Sender::new(plan.nodes.len() + plan.commands.nodes.len()),
            failures: watch::Sender::default(),
            health: Mutex::default(),
            spared: Mutex::default(),
            ledger: Mutex::new(plan.next.inventory.iter().map(|item| (item.id.clone(), item.clone())).collect()),
        }
    }

    /// Starts the watches of the kinds that are sure to be served already.
    pub fn warm_up(&self) {
        let ids = self.plan.nodes.iter().map(|node| &node.work.desired.id);
        ids.filter(|id| crate::kinds::is_built_in(&id.group)).for_each(|id| self.observer.follow(id));
    }

    /// Writes, waits and prunes, until all is done, something has failed, or the run is halted.
    pub async fn execute(&self, cancel: &CancellationToken, lock: Option<&Lock>) -> Option<Halt> {
        let all = async {
            let writes = join_all((0..self.writes.len()).map(|index| self.deliver(index, lock.is_some())));
            tokio::select! {
                _ = futures::future::join3(writes, self.run_commands(lock.is_some()), self.run_hooks(lock.is_some())) => {}
                () = self.nothing_more_to_gain() => {}
            }
            // What was healthy early on may have stopped being so while the rest came up.
            if !self.has_failed() && self.options.wait {
                tokio::select! {
                    _ = join_all((0..self.writes.len()).map(|index| self.await_health(index))) => {}
                    () = self.nothing_more_to_gain() => {}
                }
            }
            if !self.has_failed() && lock.is_some() {
                self.run_farewells().await;
            }
            if !self.has_failed() && lock.is_some() {
                self.run_delete_hooks(HookEvent::PreDelete).await;
            }
            if !self.has_failed() {
                self.prune().await;
            }
            if !self.has_failed() && lock.is_some() {
                self.run_delete_hooks(HookEvent::PostDelete).await;
            }
            if !self.has_failed() && lock.is_some() {
                self.retire_helm().await;
            }
        };
        self.unless_halted(all, cancel, lock).await
    }

    pub(super) async fn unless_halted(
        &self,
        work: impl Future<Output = ()>,
        cancel: &CancellationToken,
        lock: Option<&Lock>,
    ) -> Option<Halt> {
        let lost = async {
            match lock {
                Some(lock) => lock.lost().await,
                None => std::future::pending().await,
            }
        };
        let deadline = self.api.deadline.at();
        let halt = tokio::select! {
            biased;
            () = lost => Halt::LockLost,
            () = cancel.cancelled() => Halt::Cancelled,
            () = work => return (self.has_failed() && Instant::now() >= deadline).then_some(Halt::Deadline),
            () = sleep_until(deadline + DEADLINE_SLACK) => Halt::Deadline,
        };
        if halt == Halt::Deadline {
            self.explain_deadline().await;
        }
        let message = match halt {
            Halt::LockLost => "another run or `unlock` took the lock away, so this run stopped writing",
            Halt::Cancelled => "interrupted",
            Halt::Deadline if self.has_failed() => return Some(halt),
            Halt::Deadline => "the deadline passed",
        };
        self.fail(Failure::of_run(message.into()));
        Some(halt)
    }

    async fn deliver(&self, index: usize, is_writing_run: bool) {
        let (node, stage) = (&self.plan.nodes[index], &self.writes[index]);
        let written = async {
            // In a run that only checks health, one unhealthy object must not hide the state of the others.
            if is_writing_run {
                try_join_all(node.after.iter().map(|edge| self.reached(&self.writes, *edge))).await.ok()?;
                self.commands_before(index).await.ok()?;
                self.hooks_before(|phase| phase.holds.0.contains(&index)).await.ok()?;
            }
            for removal in &node.work.preceded_by {
                self.remove(*removal).await.then_some(())?;
            }
            Some(self.write(&node.work, stage).await)
        };
        let progress = match written.await {
            Some(Ok(())) => Some(Progress::Written),
            Some(Err(failure)) => {
                self.fail(failure);
                Some(Progress::Refused)
            }
            None => None,
        };
        stage.send_replace(progress);
        self.unwritten.send_modify(|count| *count -= 1);
        if progress == Some(Progress::Written) {
            if is_writing_run {
                self.observer.follow(&node.work.desired.id);
            }
            self.await_health(index).await;
        }
    }

    async fn await_health(&self, index: usize) {
        let (desired, stage) = (&self.plan.nodes[index].work.desired, &self.writes[index]);
        let id = &desired.id;
        if !self.observer.watches(id) {
            stage.send_replace(Some(Progress::Done));
            return;
        }
        if desired.is_job() && *stage.borrow() == Some(Progress::Done) {
            return;
        }
        stage.send_replace(Some(Progress::Written));
        let settled = tokio::select! {
            settled = self.observer.settled(id) => settled,
            never = self.unblock(&self.plan.nodes[index].work) => match never {},
        };
        match settled {
            Ok(health) => {
                if matches!(health.state, State::Degraded | State::Unreported) {
                    self.api.events.warn(&format!("{id}: {}", health.reason));
                }
                if desired.is_job() && health.state == State::Ready {
                    self.note(id, |item| item.succeeded = Some(desired.run_digest(&self.plan.terms.key)));
                }
                self.health.lock().insert(id.clone(), health);
                stage.send_replace(Some(Progress::Done));
            }
            Err(failure) => {
                self.fail(failure);
                stage.send_replace(Some(Progress::Unhealthy));
            }
        }
    }

    /// Waits for a prerequisite. An error means that it will never be met.
    pub(super) async fn reached(&self, stages: &[Stage], edge: Edge) -> Result<(), ()> {
        let needs_health = edge.until == Until::Needed || (edge.until == Until::Healthy && self.options.wait);
        let verdict = |progress: &Option<Progress>| match progress {
            Some(Progress::Done) => Some(Ok(())),
            Some(Progress::Written | Progress::Unhealthy) if !needs_health => Some(Ok(())),
            Some(Progress::NotStarted | Progress::Started | Progress::Written) => None,
            _ => Some(Err(())),
        };
        let mut stage = stages[edge.on].subscribe();
        let settled = stage.wait_for(|progress| verdict(progress).is_some()).await;
        settled.ok().and_then(|progress| verdict(&progress)).unwrap_or(Err(()))
    }

    /// Once the run has failed and all that can be written is, waiting for the rest only delays the report.
    async fn nothing_more_to_gain(&self) {
        let _ = self.failures.subscribe().wait_for(|failures| !failures.is_empty()).await;
        let _ = self.unwritten.subscribe().wait_for(|count| *count == 0).await;
        sleep(STRAGGLERS).await;
    }

    async fn explain_deadline(&self) {
        let writes = self.plan.nodes.iter().map(|node| &node.work.desired.id).zip(&self.writes);
        let removals = self.plan.removals.iter().map(|node| &node.work.item.id).zip(&self.removals);
        self.explain_hooks_at_deadline();
        let explanations = writes.chain(removals).map(|(id, stage)| async move {
            let progress = *stage.borrow();
            match (progress?, self.observer.why_lingering(id)) {
                (Progress::Started | Progress::Written, Some(why)) => {
                    Some(Failure::new(id, format!("{id} was not gone before the deadline: {why}")))
                }
                (Progress::Written, None) if self.observer.watches(id) => {
                    Some(self.observer.explain(id, self.observer.look(id).await, " before the deadline").await)
                }
                _ => None,
            }
        });
        join_all(explanations).await.into_iter().flatten().for_each(|failure| self.fail(failure));
    }

    pub(super) fn fail(&self, failure: Failure) {
        self.api.events.emit(Event::Failed { failure: failure.clone() });
        self.failures.send_modify(|failures| failures.push(failure));
    }

    pub(super) fn has_failed(&self) -> bool {
        !self.failures.borrow().is_empty()
    }

    pub(super) fn note(&self, id: &ObjectId, change: impl FnOnce(&mut Item)) {
        self.ledger.lock().get_mut(id).map(change);
    }

    pub(super) fn spare(&self, id: &ObjectId, why: &str) {
        self.api.events.warn(&format!("{id} is not deleted: {why}"));
        self.spared.lock().insert(id.clone());
    }

    pub(super) fn forget(&self, id: &ObjectId) {
        self.ledger.lock().remove(id);
    }

    pub fn inventory(&self) -> Vec<Item> {
        let mut inventory: Vec<_> = self.ledger.lock().values().cloned().collect();
        inventory.sort_by(|one, other| one.id.cmp(&other.id));
        inventory
    }

    pub fn outcome(&self, revision: Option<u64>, halt: Option<Halt>) -> Outcome {
        let writes = self.plan.nodes.iter().map(|node| &node.work.decision.change).zip(&self.writes);
        let removals = self
            .plan
            .removals
            .iter()
            .zip(&self.removals)
            .filter_map(|(node, stage)| Some((node.work.change.as_ref()?, stage)));
        let health = self.health.lock();
        let objects = writes.chain(removals).map(|(change, stage)| ObjectOutcome {
            object: change.object.clone(),
            action: if self.spared.lock().contains(&change.object) { Action::Keep } else { change.action },
            progress: stage.borrow().unwrap_or(Progress::NotStarted),
            health: health.get(&change.object).filter(|_| *stage.borrow() == Some(Progress::Done)).cloned(),
        });
        let result = match halt {
            Some(Halt::Cancelled | Halt::LockLost) => RevisionResult::Interrupted,
            _ if self.has_failed() => RevisionResult::Failed,
            _ if self.options.wait => RevisionResult::Succeeded,
            _ => RevisionResult::Unverified,
        };
        let mut earlier = self.plan.next.revisions.iter().rev().skip(usize::from(revision.is_none()));
        Outcome {
            app: self.plan.summary.app.clone(),
            verb: self.plan.summary.verb,
            revision,
            result,
            halt,
            objects: objects.chain(self.commands.progress(self.plan)).chain(self.hooks.progress(self.plan)).collect(),
            commands: self.commands.outcomes(),
            endpoints: Vec::new(),
            failures: self.failures.borrow().clone(),
            last_good: earlier.find(|revision| revision.is_good()).map(|revision| revision.number),
            rollback: None,
        }
    }
}
