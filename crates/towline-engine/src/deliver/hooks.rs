//! Runs the hooks of a plan's charts in their turn.

use futures::future::{join_all, try_join_all, try_join3};
use serde_json::Value;
use tokio::sync::watch;
use towline_render::{Hook, HookEvent};

use super::lag::Lag;
use super::outcome::{Failure, ObjectOutcome, Progress};
use super::run::{Run, Stage};
use crate::Event;
use crate::cluster::{Collection, Commit, Precondition, Propagation, RequestError};
use crate::health::State;
use crate::kinds::Meta;
use crate::observe::{Observer, Patience, Subject};
use crate::plan::hooks::{Disposal, HookRun, Phase, disposal, runs};
use crate::plan::{Change, Desired, Edge, Plan, Until};
use crate::record::Standing;

/// How far the hooks of a run have come.
pub(super) struct HookLedger {
    phases: Vec<Stage>,
    hooks: Vec<Vec<Stage>>,
    helm_records: Vec<Stage>,
}

impl HookLedger {
    pub fn new(plan: &Plan) -> Self {
        let stages = |count| (0..count).map(|_| watch::Sender::new(Some(Progress::NotStarted))).collect();
        Self {
            phases: stages(plan.hooks.phases.len()),
            hooks: plan.hooks.phases.iter().map(|phase| stages(phase.hooks.len())).collect(),
            helm_records: stages(plan.hooks.helm_records.len()),
        }
    }

    pub fn progress<'a>(&'a self, plan: &'a Plan) -> impl Iterator<Item = ObjectOutcome> + 'a {
        plan.hooks.changes().zip(self.hooks.iter().flatten().chain(&self.helm_records)).map(|(change, stage)| {
            let progress = stage.borrow().unwrap_or(Progress::NotStarted);
            ObjectOutcome { object: change.object.clone(), action: change.action, progress, health: None }
        })
    }
}

impl Run<'_> {
    /// Waits for the phases that hold something back. An error means that one will never succeed.
    pub(super) async fn hooks_before(&self, holds: impl Fn(&Phase) -> bool) -> Result<(), ()> {
        let phases = &self.plan.hooks.phases;
        self.phases_done((0..phases.len()).filter(|index| holds(&phases[*index])).collect()).await
    }

    async fn phases_done(&self, phases: Vec<usize>) -> Result<(), ()> {
        let edges: Vec<_> = phases.into_iter().map(|on| Edge { on, until: Until::Needed }).collect();
        self.all_reached(&self.hooks.phases, &edges).await
    }

    /// All but those of charts that go. A run that only checks health starts none.
    pub(super) async fn run_hooks(&self, is_writing_run: bool) {
        let phases =
            self.plan.hooks.phases.iter().enumerate().filter(|(_, phase)| is_writing_run && !phase.is_farewell());
        join_all(phases.map(|(index, phase)| async move {
            let objects = self.all_reached(&self.writes, &phase.after.objects);
            let commands = self.all_reached(&self.commands.nodes, &phase.after.commands);
            let mut is_done = try_join3(objects, commands, self.phases_done(phase.after_phases.clone())).await.is_ok();
            if is_done {
                // A failure elsewhere must not cut a hook off between its end and the note of it.
                self.unwritten.send_modify(|count| *count += 1);
                is_done = self.run_phase(index).await;
                self.unwritten.send_modify(|count| *count -= 1);
            }
            self.hooks.phases[index].send_replace(is_done.then_some(Progress::Done));
        }))
        .await;
    }

    /// The hooks before or after the prune.
    pub(super) async fn run_delete_hooks(&self, event: HookEvent) {
        let phases = self.plan.hooks.phases.iter().enumerate();
        join_all(phases.filter(|(_, phase)| phase.event == event).map(|(index, _)| self.run_phase(index))).await;
    }

    /// Returns whether all its hooks succeeded.
    async fn run_phase(&self, index: usize) -> bool {
        let phase = &self.plan.hooks.phases[index];
        let policy = |hook: &HookRun, test: fn(&Hook) -> bool| hook.desired.policy.hook.as_ref().is_some_and(test);
        for (turn, (hook, stage)) in phase.hooks.iter().zip(&self.hooks.hooks[index]).enumerate() {
            if let Err(mut failure) = Box::pin(self.run_hook(hook, stage)).await {
                let was_written = *stage.borrow() == Some(Progress::Written);
                stage.send_replace(Some(if was_written { Progress::Unhealthy } else { Progress::Refused }));
                failure.consequence = Some(match phase.event {
                    HookEvent::Test => "It is a test of its chart.".into(),
                    event => format!("It is a {event} hook. The next run tries it again; --no-hooks goes on without."),
                });
                self.fail(failure);
                if was_written && policy(hook, |hook| hook.delete_on_failure) {
                    self.clear_away(&hook.desired).await;
                }
                // As in Helm, so that a failure leaves no account with a hook's rights behind.
                let spent = phase.hooks[..turn].iter().filter(|hook| policy(hook, |hook| hook.delete_on_success));
                join_all(spent.map(|hook| self.clear_away(&hook.desired))).await;
                return false;
            }
        }
        // Only now, since a later hook may run under an earlier one's account.
        join_all(phase.hooks.iter().map(|hook| async move {
            let mut leaves = false;
            self.note(&hook.desired.id, |item| {
                item.cue.iter_mut().for_each(|cue| cue.owes.retain(|event| *event != phase.event));
                leaves = item.standing == Standing::Retired && item.cue.iter().all(|cue| cue.owes.is_empty());
            });
            let is_spent = leaves || policy(hook, |hook| hook.delete_on_success);
            let is_gone = is_spent && self.clear_away(&hook.desired).await;
            if is_gone && leaves {
                self.forget(&hook.desired.id);
            }
        }))
        .await;
        true
    }

    /// Each run of a hook is watched by itself, since one object may run for two events.
    async fn run_hook(&self, hook: &HookRun, stage: &Stage) -> Result<(), Failure> {
        let (desired, id, terms) = (&*hook.desired, &hook.desired.id, &self.plan.terms);
        let failed = |error: RequestError| Failure::of_request(id, &error);
        stage.send_replace(Some(Progress::Started));
        let live = self.api.get(&desired.collection, &id.name).await.map_err(failed)?;
        if live.as_ref().is_some_and(|live| !terms.app.owns(live) && hook.adopts.as_deref() != Some(live.uid())) {
            return Err(Failure::new(id, format!("{id} has appeared since the plan, and is not this app's")));
        }
        // As in Helm, nothing else is waited for: a claim or a Service may need what comes after the hooks.
        let is_awaited = runs(id) || id.group_kind() == crate::kinds::CRD || desired.policy.ready.is_some();
        let subject = Subject::new(&desired.collection, &desired.payload, &desired.policy).filter(|_| is_awaited);
        let observer =
            Observer::new(self.api, &terms.app, Patience::new(&terms.settings, false), subject.into_iter().collect());
        observer.prepare(id).await.map_err(failed)?;
        observer.follow(id);
        let written = match live {
            Some(live) if hook.resumes && runs(id) && is_under_way(&live) => live,
            None => self.create_hook(desired).await.map_err(failed)?,
            Some(live) => match disposal(self.api, terms, desired, &live).await.map_err(failed)? {
                Disposal::Delete => self.replace_hook(desired, &live).await.map_err(failed)?,
                Disposal::Stay => self.update_hook(desired, &live).await.map_err(failed)?,
                Disposal::Refuse(reason) => {
                    return Err(Failure::new(id, format!("the hook {id} cannot be replaced: {reason}")));
                }
            },
        };
        self.note(id, |item| item.uid = Some(written.uid().into()));
        observer.wrote(id, written);
        stage.send_replace(Some(Progress::Written));
        self.announce(&hook.change);
        let health = observer.settled(id).await?;
        if runs(id) && health.state != State::Ready {
            return Err(Failure::new(id, format!("{id} did not run to its end: {}", health.reason)));
        }
        stage.send_replace(Some(Progress::Done));
        Ok(())
    }

    async fn update_hook(&self, desired: &Desired, live: &Value) -> Result<Value, RequestError> {
        let mut payload = (*desired.payload).clone();
        payload.put(&["metadata", "uid"], live.uid());
        self.api.apply(&desired.collection, (&payload, None), (&desired.manager, true), Commit::Store).await
    }

    async fn replace_hook(&self, desired: &Desired, live: &Value) -> Result<Value, RequestError> {
        let propagation = if desired.is_job() { Propagation::Foreground } else { Propagation::Background };
        if let Some(lingering) = self.delete_exactly(&desired.collection, live, propagation).await? {
            self.observer.gone(&desired.collection, lingering).await?;
        }
        self.create_hook(desired).await
    }

    async fn create_hook(&self, desired: &Desired) -> Result<Value, RequestError> {
        let Desired { collection, manager, .. } = desired;
        let lag = Lag::from_now();
        loop {
            // No stored object has version 1, so this fails on any that has appeared.
            match self.api.apply(collection, (desired.creation(), Some("1")), (manager, false), Commit::Store).await {
                Err(error) if lag.may_pass() && Lag::explains(&error, Some(desired.creation()), true) => {
                    lag.pause().await
                }
                result => return result,
            }
        }
    }

    /// Returns whether the app no longer has it.
    async fn clear_away(&self, desired: &Desired) -> bool {
        let (Desired { collection, id, .. }, terms) = (desired, &self.plan.terms);
        let deletion = async {
            let live = self.api.get(collection, &id.name).await?;
            let Some(live) = live.filter(|live| terms.app.owns(live)) else { return Ok(true) };
            match disposal(self.api, terms, desired, &live).await? {
                Disposal::Delete => self.delete_exactly(collection, &live, Propagation::Background).await.map(|_| true),
                Disposal::Stay => Ok(false),
                Disposal::Refuse(reason) => {
                    self.api.events.warn(&format!("the hook {id} is not deleted: {reason}"));
                    Ok(false)
                }
            }
        };
        deletion.await.map_err(|error| self.fail(Failure::of_request(id, &error))).unwrap_or(false)
    }

    async fn delete_exactly(
        &self,
        collection: &Collection,
        live: &Value,
        propagation: Propagation,
    ) -> Result<Option<Value>, RequestError> {
        self.api.events.emit(Event::Step { object: collection.id(live.name()), step: "delete".into() });
        let precondition = Precondition { uid: live.uid(), version: None };
        self.api.delete(collection, (live.name(), precondition), propagation, Commit::Store).await
    }

    /// The last step, so that a takeover that fails leaves Helm able to go on.
    pub(super) async fn retire_helm(&self) {
        let records = self.plan.hooks.helm_records.iter().zip(&self.hooks.helm_records);
        let deletions = records.map(|(record, stage)| async move {
            let id = &record.change.object;
            let target = (id.name.as_str(), Precondition { uid: &record.uid, version: None });
            let secrets = Collection::secrets(id.namespace.as_deref());
            let deleted = self.api.delete(&secrets, target, Propagation::Background, Commit::Store).await;
            stage.send_replace(Some(if deleted.is_ok() { Progress::Done } else { Progress::Refused }));
            deleted.map(|_| self.announce(&record.change)).map_err(|error| Failure::of_request(id, &error))
        });
        try_join_all(deletions).await.err().into_iter().for_each(|failure| self.fail(failure));
    }

    pub(super) fn explain_hooks_at_deadline(&self) {
        for (phase, stages) in self.plan.hooks.phases.iter().zip(&self.hooks.hooks) {
            for (hook, _) in
                phase.hooks.iter().zip(stages).filter(|(_, stage)| *stage.borrow() == Some(Progress::Written))
            {
                let id = &hook.desired.id;
                let message =
                    format!("{id}, a {} hook, did not end before the deadline, and goes on running", phase.event);
                self.fail(Failure::new(id, message));
            }
        }
    }

    fn announce(&self, change: &Change) {
        self.api.events.emit(Event::Done { object: change.object.clone(), action: change.action });
    }
}

/// A migration that a deadline or Ctrl-C has left running must not be killed halfway by the next run.
fn is_under_way(live: &Value) -> bool {
    let has_ended = ["Complete", "Failed", "FailureTarget"].iter().any(|condition| live.holds(condition).is_some())
        || crate::kinds::has_ended(live);
    !has_ended && !live.is_terminating()
}
