//! The executor for a chart's hooks.

use std::sync::Arc;

use futures::future::join_all;
use serde_json::Value;
use tokio::time::Instant;
use towline_render::{Hook, HookEvent};

use super::lag::Lag;
use super::run::Run;
use crate::cluster::{Commit, Expect, Propagation};
use crate::object::{Meta, State, kinds, runs_to_an_end};
use crate::observe::{Observer, Subject, Thresholds};
use crate::plan::{Desired, Disposal, HookRun, NodeId, disposal};
use crate::record::{Ownership, Standing};
use crate::report::{Failure, Progress, RequestError};

impl Run<'_> {
    pub(super) async fn run_hook(&self, node: NodeId, run: &HookRun) -> Result<(), Failure> {
        let (HookRun { desired, event, batch, .. }, id) = (run, &run.desired.id);
        let asks = |hook: &Desired, test: fn(&Hook) -> bool| hook.policy.hook.as_ref().is_some_and(test);
        let started = Instant::now();
        if let Err(mut failure) = self.create_and_await(node, run).await {
            let was_written = self.progress(node) == Progress::Written;
            let is_overdue = self.api.deadline.has_passed();
            if was_written
                && (is_overdue
                    || desired.policy.timeout_seconds.is_some_and(|limit| started.elapsed().as_secs() >= limit))
            {
                let when = if is_overdue { "before the deadline" } else { "within its timeout" };
                let message = format!("{id}, a {event} hook, did not end {when}, and goes on running");
                return Err(Failure::new(id, message));
            }
            failure.consequence = Some(match event {
                HookEvent::Test => "It is a test of its chart.".into(),
                event => format!("It is a {event} hook. The next run tries it again; --no-hooks goes on without."),
            });
            // As in Helm, so that a failure leaves no account with a hook's rights behind.
            let earlier = batch
                .iter()
                .take_while(|hook| !Arc::ptr_eq(hook, desired))
                .filter(|hook| asks(hook, |hook| hook.delete_on_success));
            let own = Some(desired).filter(|own| was_written && asks(own, |hook| hook.delete_on_failure));
            for hook in own.into_iter().chain(earlier) {
                if let Err(failure) = self.clear_away(hook).await {
                    self.api.events.warn(&failure.message);
                }
            }
            return Err(failure);
        }
        self.set(node, Progress::Done);
        // Only after the last, since a later hook may run under an earlier one's account.
        let finished = batch.iter().filter(|_| batch.last().is_some_and(|last| Arc::ptr_eq(last, desired))).map(
            |hook| async move {
                let mut leaves = false;
                self.note(&hook.id, |item| {
                    item.hook.iter_mut().for_each(|state| state.owes.retain(|owed| owed != event));
                    leaves = item.standing == Standing::Retired && item.hook.iter().all(|state| state.owes.is_empty());
                });
                let is_spent = leaves || asks(hook, |hook| hook.delete_on_success);
                if is_spent && self.clear_away(hook).await? && leaves {
                    self.forget(&hook.id);
                }
                Ok(())
            },
        );
        join_all(finished).await.into_iter().collect()
    }

    /// Each run of a hook is watched by itself, since one object may run for two events.
    async fn create_and_await(&self, node: NodeId, hook: &HookRun) -> Result<(), Failure> {
        let (desired, terms) = (&*hook.desired, &self.plan.terms);
        let Desired { id, collection, payload, policy, manager, .. } = desired;
        let failed = |error: RequestError| Failure::of_request(id, &error);
        self.set(node, Progress::Started);
        let live = self.api.get(collection, &id.name).await.map_err(failed)?;
        if live.as_ref().is_some_and(|live| !self.is_our_hook(live) && hook.adopts.as_deref() != Some(live.uid())) {
            return Err(Failure::new(id, format!("{id} has appeared since the plan, and is not this app's")));
        }
        // As in Helm, nothing else is waited for: a claim or a Service may need what comes after the hooks.
        let is_awaited = runs_to_an_end(id) || id.group_kind() == kinds::CRD || policy.ready.is_some();
        let subject = Subject::new(collection, payload, policy).filter(|_| is_awaited);
        let observer = Observer::new(self.api, Thresholds::new(&terms.settings, false), subject.into_iter().collect());
        observer.prepare(id).await.map_err(failed)?;
        observer.follow(id);
        let written = match live {
            Some(live) if hook.resumes && runs_to_an_end(id) && is_under_way(&live) => Ok(live),
            None => self.create_hook(desired).await,
            Some(live) => match disposal(self.api, terms, desired, &live).await.map_err(failed)? {
                Disposal::Delete => self.replace_hook(desired, &live).await,
                Disposal::Stay => {
                    self.api.apply(collection, (payload, Expect::Uid(live.uid())), (manager, true), Commit::Store).await
                }
                Disposal::Refuse(reason) => {
                    return Err(Failure::new(id, format!("the hook {id} cannot be replaced: {reason}")));
                }
            },
        };
        let written = written.map_err(failed)?;
        self.note(id, |item| item.written.uid = Some(written.uid().into()));
        if self.plan.writes().any(|(_, write)| write.desired.id == *id) {
            self.state.lock().overwritten.insert(id.clone());
        }
        observer.wrote(id, written);
        self.set(node, Progress::Written);
        self.api.events.done(id, hook.change.action);
        let health = observer.settled(id, self.api.deadline.at()).await?;
        if runs_to_an_end(id) && health.state != State::Ready {
            return Err(Failure::new(id, format!("{id} did not run to its end: {}", health.reason)));
        }
        Ok(())
    }

    fn is_our_hook(&self, live: &Value) -> bool {
        Ownership::of(&self.plan.summary.app, None, live) == Ownership::Ours
    }

    async fn replace_hook(&self, desired: &Desired, live: &Value) -> Result<Value, RequestError> {
        let propagation = if desired.is_job() { Propagation::Foreground } else { Propagation::Background };
        self.api.events.step(&desired.id, "delete");
        if let Some(lingering) = self.api.delete_exactly(&desired.collection, live, propagation).await? {
            self.observer.gone(&desired.collection, lingering).await?;
        }
        self.create_hook(desired).await
    }

    async fn create_hook(&self, desired: &Desired) -> Result<Value, RequestError> {
        let (Desired { collection, manager, .. }, creation, lag) = (desired, desired.creation(), Lag::from_now());
        loop {
            match self.api.apply(collection, (creation, Expect::Absent), (manager, false), Commit::Store).await {
                Err(error) if lag.may_pass() && Lag::explains(&error, Some(creation), true) => lag.pause().await,
                // A write whose reply was lost is sent again, and then meets what it has created.
                Err(error) if error.is_conflict() => {
                    let live = self.api.get(collection, &desired.id.name).await?;
                    return live.filter(|live| self.is_our_hook(live) && !live.is_terminating()).ok_or(error);
                }
                result => return result,
            }
        }
    }

    /// Returns whether the app no longer has it.
    async fn clear_away(&self, desired: &Desired) -> Result<bool, Failure> {
        let Desired { collection, id, .. } = desired;
        let deletion = async {
            let live = self.api.get(collection, &id.name).await?;
            let Some(live) = live.filter(|live| self.is_our_hook(live)) else { return Ok(true) };
            match disposal(self.api, &self.plan.terms, desired, &live).await? {
                Disposal::Delete => {
                    self.api.events.step(id, "delete");
                    return self.api.delete_exactly(collection, &live, Propagation::Background).await.map(|_| true);
                }
                Disposal::Stay => {}
                Disposal::Refuse(reason) => self.api.events.warn(&format!("the hook {id} is not deleted: {reason}")),
            }
            Ok(false)
        };
        deletion.await.map_err(|error| Failure::of_request(id, &error))
    }
}

/// A migration that a deadline or Ctrl-C has left running must not be killed halfway by the next run.
fn is_under_way(live: &Value) -> bool {
    let has_ended = ["Complete", "Failed", "FailureTarget"].iter().any(|condition| live.holds(condition).is_some())
        || kinds::has_ended(live);
    !has_ended && !live.is_terminating()
}
