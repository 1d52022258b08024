//! One run of a plan: it hands each node to the executor for its kind of work, and keeps what comes of it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;
use towline_render::ObjectId;

use super::options::DeliverOptions;
use super::schedule::{Turn, schedule};
use super::verdict::Freshness;
use crate::cluster::Api;
use crate::object::{Fingerprint, Health, kinds};
use crate::observe::{Observer, Thresholds};
use crate::plan::{Invocation, NodeId, Plan, Purpose, Until, Work, Write};
use crate::record::{CanaryRecord, CommandItem, Item, Lock, Record};
use crate::report::{
    Action, Change, CheckResult, CommandOutcome, Event, Failure, Halt, ObjectOutcome, Outcome, Progress, RevisionResult,
};

pub(crate) struct Run<'a> {
    pub api: &'a Api,
    pub plan: &'a Plan,
    pub options: &'a DeliverOptions,
    pub observer: Observer,
    pub state: Mutex<RunState>,
    /// How many hooks and commands are running.
    pub programs: watch::Sender<usize>,
}

#[derive(Default)]
pub(super) struct RunState {
    progress: HashMap<NodeId, Progress>,
    pub health: HashMap<ObjectId, Health>,
    pub failures: Vec<Failure>,
    /// Planned for deletion, and left after a second look.
    pub spared: BTreeSet<ObjectId>,
    /// The objects that must exist at the end, with the declared fields that they must still have.
    pub admitted: HashMap<ObjectId, Option<Arc<Fingerprint>>>,
    /// Found changed when a hook or a command ended, and still to be restored.
    pub to_restore: HashSet<ObjectId>,
    /// Written over by a hook of the same name, and still to be restored.
    pub overwritten: HashSet<ObjectId>,
    /// Changed by a hook of their own chart, and left so.
    pub completed_by_hooks: HashSet<ObjectId>,
    pub checks: Vec<CheckResult>,
    pub command_outcomes: Vec<CommandOutcome>,
    /// The record's inventory and commands, as far as the run has confirmed them.
    pub inventory: BTreeMap<ObjectId, Item>,
    pub commands: Vec<CommandItem>,
    pub canary: Option<CanaryRecord>,
    /// The canary has stopped at an `approve` step.
    pub is_paused: bool,
}

impl RunState {
    pub fn awaits_restoring(&self, id: &ObjectId) -> bool {
        self.to_restore.contains(id) || self.overwritten.contains(id)
    }
}

impl<'a> Run<'a> {
    pub fn new(api: &'a Api, plan: &'a Plan, options: &'a DeliverOptions) -> Self {
        let needed = plan.graph.edges().filter(|(_, edge)| edge.until == Until::Healthy);
        let needed: HashSet<_> = needed.map(|(_, edge)| edge.on).collect();
        let awaited = plan.writes().filter(|(id, _)| options.wait || needed.contains(id));
        let subject = |(_, write): (NodeId, &Write)| {
            let mut subject = write.subject(&plan.terms.rules)?;
            subject.gets_missing_config = write.gets_missing_config(&plan.terms);
            Some(subject)
        };
        let subjects = awaited.filter_map(subject).collect();
        let observer =
            Observer::new(api, Thresholds::new(&plan.terms.settings, options.wait && options.drain), subjects);
        let inventory = plan.record.next.inventory.iter().map(|item| (item.id.clone(), item.clone())).collect();
        let existing = plan.writes().map(|(_, write)| write).filter(|write| write.decision.seen.is_some());
        let admitted = existing.map(|Write { desired, decision, .. }| {
            (desired.id.clone(), decision.fingerprint.clone().filter(|_| decision.converges).map(Arc::new))
        });
        let state = RunState {
            admitted: admitted.collect(),
            inventory,
            commands: plan.record.next.commands.clone(),
            canary: plan.record.next.canary.clone(),
            checks: plan.canary.iter().flat_map(|canary| canary.record.progress.checks.clone()).collect(),
            ..RunState::default()
        };
        Self { api, plan, options, observer, state: state.into(), programs: watch::Sender::new(0) }
    }

    /// Starts the watches of the kinds that are sure to be served already.
    pub fn warm_up(&self) {
        let ids = self.plan.writes().map(|(_, write)| &write.desired.id);
        ids.filter(|id| kinds::is_built_in(&id.group)).for_each(|id| self.observer.follow(id));
    }

    /// Walks the graph until all is done, something has failed, or the run is halted.
    pub async fn deliver(&self, lock: &Lock) -> Option<Halt> {
        let walk = schedule(&self.plan.graph, self.api.deadline.at(), |turn| Box::pin(self.execute(turn)));
        let lost = async {
            lock.lost().await;
            // The lock goes with the home namespace, which is the last thing that a run does.
            self.home_progress().is_none()
        };
        let halt = tokio::select! {
            biased;
            true = lost => Some(Halt::LockLost),
            halt = self.unless_halted(walk) => halt,
        };
        if halt == Some(Halt::LockLost) {
            self.fail(Failure::of_run(
                "another run or `unlock` took the lock away, so this run stopped writing".into(),
            ));
        } else if halt != Some(Halt::Cancelled) {
            Box::pin(self.abort_canary()).await;
            self.handle_failures().await;
        }
        halt
    }

    /// For a plan that writes nothing: the app must still be healthy.
    pub async fn verify(&self) -> Option<Halt> {
        // No record is written from it, and the lists that follow can use its memory.
        self.state.lock().inventory.clear();
        self.plan.writes().for_each(|(node, _)| self.set(node, Progress::Done));
        let halt = self.unless_halted(self.verdict(Freshness::JustRead)).await;
        for (id, node) in self.plan.graph.iter().filter(|(_, node)| !matches!(node.work, Work::Write(_))) {
            if matches!(node.work, Work::Command(_)) || self.state.lock().failures.is_empty() {
                self.set(id, Progress::Done);
            }
        }
        halt
    }

    /// `work` returns whether it has ended well.
    async fn unless_halted(&self, work: impl Future<Output = bool>) -> Option<Halt> {
        match self.api.cancel.run_until_cancelled(work).await {
            Some(true) => None,
            Some(false) if self.state.lock().is_paused => None,
            Some(false) => {
                if self.state.lock().failures.is_empty() {
                    self.fail(Failure::of_run("the deadline passed".into()));
                }
                self.api.deadline.has_passed().then_some(Halt::Deadline)
            }
            None => {
                self.fail(Failure::of_run("interrupted".into()));
                Some(Halt::Cancelled)
            }
        }
    }

    /// Returns whether the node has ended well.
    async fn execute(&self, turn: Turn) -> bool {
        let (node, work) = (turn.node, &self.plan.graph[turn.node].work);
        let result = match work {
            Work::Write(write) if write.runs_as_copy => Box::pin(self.run_job_copy(node, write)).await,
            Work::Write(write) => Box::pin(self.write(&turn, write)).await,
            Work::Remove(removal) => Box::pin(self.remove(node, removal)).await,
            Work::Command(invocation) => Box::pin(self.as_program(work, self.run_command(node, invocation))).await,
            Work::Hook(hook) => Box::pin(self.as_program(work, self.run_hook(node, hook))).await,
            Work::Check(check) => Box::pin(self.run_check(check)).await,
            Work::Canary(work) => return Box::pin(self.run_canary(*work)).await,
            Work::Verdict => return Box::pin(self.verdict(Freshness::Unknown)).await,
            Work::DropKeys(write) => Box::pin(self.drop_keys(node, write)).await,
            Work::LetGo(write) => Box::pin(self.let_go(node, write)).await,
            Work::Barrier | Work::Group => Ok(()),
        };
        let Err(mut failure) = result else {
            self.set(node, Progress::Done);
            return true;
        };
        let is_overdue = self.api.deadline.has_passed();
        let lingering =
            failure.object.clone().filter(|_| is_overdue).and_then(|id| Some((self.observer.why_lingering(&id)?, id)));
        match (self.progress(node), lingering) {
            (_, Some((why, id))) => {
                failure = Failure::new(&id, format!("{id} was not gone before the deadline: {why}"))
            }
            (Progress::Written, _) if is_overdue => {}
            (Progress::Written, _) if !matches!(work, Work::Remove(_)) => self.set(node, Progress::Unhealthy),
            (Progress::Done, _) => {}
            _ => self.set(node, Progress::Refused),
        }
        self.fail(failure);
        false
    }

    /// How far the deletion of the home namespace has come, if it has begun.
    pub fn home_progress(&self) -> Option<Progress> {
        let home = self.plan.summary.app.home();
        let deletions =
            self.plan.graph.matching(|work| matches!(work, Work::Remove(one) if one.deletes() && one.item.id == home));
        deletions.first().map(|node| self.progress(*node)).filter(|progress| *progress != Progress::NotStarted)
    }

    pub fn progress(&self, node: NodeId) -> Progress {
        self.state.lock().progress.get(&node).copied().unwrap_or(Progress::NotStarted)
    }

    pub fn set(&self, node: NodeId, progress: Progress) {
        self.state.lock().progress.insert(node, progress);
    }

    pub fn fail(&self, mut failure: Failure) {
        let failed = self.plan.writes().find(|(_, write)| failure.object.as_ref() == Some(&write.desired.id));
        if let Some((consequence, (_, write))) = failure.consequence.as_mut().zip(failed) {
            for config in &write.changed_config {
                *consequence +=
                    &format!(" {config} has changed under the old pods: one that restarts reads the new values.");
            }
        }
        self.api.events.emit(|about| Event::Failed { about, failure: failure.clone() });
        self.state.lock().failures.push(failure);
    }

    /// Changes what the record will say of an object.
    pub fn note(&self, id: &ObjectId, change: impl FnOnce(&mut Item)) {
        self.state.lock().inventory.get_mut(id).map(change);
    }

    pub fn forget(&self, id: &ObjectId) {
        self.state.lock().inventory.remove(id);
    }

    /// `record` has the run's revision, if it made one.
    pub fn outcome(&self, record: &Record, revision: Option<u64>, halt: Option<Halt>) -> Outcome {
        let state = self.state.lock();
        let objects = self.plan.graph.iter().filter_map(|(id, node)| {
            let is_handler = matches!(node.work, Work::Command(Invocation { purpose: Purpose::OnFailure(_), .. }));
            let Change { object, action, .. } = node.work.change().filter(|_| !is_handler)?;
            let progress = state.progress.get(&id).copied().unwrap_or(Progress::NotStarted);
            let action = if state.spared.contains(object) { Action::Keep } else { *action };
            let health = state.health.get(object).filter(|_| progress == Progress::Done).cloned();
            Some(ObjectOutcome { object: object.clone(), action, progress, health })
        });
        let result = match halt {
            Some(Halt::Cancelled | Halt::LockLost) => RevisionResult::Interrupted,
            _ if !state.failures.is_empty() => RevisionResult::Failed,
            _ if state.is_paused => RevisionResult::Paused,
            _ if self.options.wait => RevisionResult::Succeeded,
            _ => RevisionResult::Unverified,
        };
        let changes = || self.plan.changes().filter(|change| change.action.is_change());
        let has_changed = |chart: &String| changes().any(|change| change.target.as_ref() == Some(chart));
        let notes = self.plan.snapshot.notes.iter();
        Outcome {
            app: self.plan.summary.app.clone(),
            environment: self.plan.summary.environment.clone(),
            verb: self.plan.summary.verb,
            revision,
            result,
            halt,
            objects: objects.collect(),
            commands: state.command_outcomes.clone(),
            checks: state.checks.clone(),
            canary: state.canary.as_ref().map(|canary| canary.progress.clone()),
            endpoints: Vec::new(),
            notes: notes
                .filter(|(chart, _)| result.is_success() && has_changed(chart))
                .map(|(chart, text)| (chart.clone(), text.clone()))
                .collect(),
            failures: state.failures.clone(),
            last_good: record.way_back(),
            rollback: None,
        }
    }
}
