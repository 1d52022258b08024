//! The executor for a verdict: it restores what the app's own programs have changed, and gives the verdict on all objects.

use futures::future::join_all;

use super::run::Run;
use crate::object::{kinds, release_of, runs_to_an_end};
use crate::observe::{Drift, Expected, Verdict, find_drift};
use crate::plan::{NodeId, Work, Write, is_early};
use crate::report::{CanaryPhase, Failure, Progress};

/// Whether the objects may have changed since they were planned.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Freshness {
    JustRead,
    Unknown,
}

impl Run<'_> {
    /// Returns whether all objects are as declared, and healthy.
    pub(super) async fn verdict(&self, freshness: Freshness) -> bool {
        let writes: Vec<_> = self.plan.writes().collect();
        let restores = writes.iter().map(|(node, write)| async {
            self.restore(*node, write).await.map(|was_due| was_due.then(|| self.set(*node, Progress::Done)))
        });
        let mut failures: Vec<_> =
            join_all(Vec::from_iter(restores)).await.into_iter().filter_map(Result::err).collect();
        if self.options.wait && failures.is_empty() {
            failures = self.await_health(&writes).await;
            if failures.is_empty() && (freshness == Freshness::Unknown || self.observer.has_waited()) {
                failures = self.require_declared(&writes).await;
            }
        }
        for (node, Write { desired, .. }) in writes.iter().filter(|_| !self.api.deadline.has_passed()) {
            if failures.iter().any(|failure| failure.object.as_ref() == Some(&desired.id)) {
                self.set(*node, Progress::Unhealthy);
            }
        }
        failures.iter().for_each(|failure| self.fail(failure.clone()));
        failures.is_empty()
    }

    /// Runs a hook or a command, and then notes what it has changed. A later change is somebody else's.
    pub(super) async fn as_program(
        &self,
        work: &Work,
        run: impl Future<Output = Result<(), Failure>>,
    ) -> Result<(), Failure> {
        let hook = if let Work::Hook(hook) = work { Some(hook) } else { None };
        let acts = work.change().is_some_and(|change| change.action.is_change());
        if !acts || hook.is_some_and(|hook| !runs_to_an_end(&hook.desired.id)) {
            return run.await;
        }
        self.programs.send_modify(|running| *running += 1);
        let drift = async {
            run.await?;
            self.drift_of(&Vec::from_iter(self.plan.writes())).await
        }
        .await;
        // A chart's hook that runs after its objects are written may be there to complete one, and Helm lets that stand.
        let chart = hook.filter(|hook| !is_early(hook.event)).and_then(|hook| release_of(&hook.desired.policy));
        for Drift { id, field } in drift.iter().flatten().filter(|drift| !drift.is_expected()) {
            let is_its =
                chart.is_some() && self.plan.record.next.item(id).and_then(|item| release_of(&item.policy)) == chart;
            let mut state = self.state.lock();
            if field.is_some() && ((is_its && !kinds::is_workload(id)) || state.completed_by_hooks.contains(id)) {
                state.completed_by_hooks.insert(id.clone());
            } else {
                state.to_restore.insert(id.clone());
            }
        }
        self.programs.send_modify(|running| *running -= 1);
        drift.map(drop)
    }

    async fn await_health(&self, writes: &[(NodeId, &Write)]) -> Vec<Failure> {
        let watched: Vec<_> = writes.iter().filter(|(_, write)| self.observer.watches(&write.desired.id)).collect();
        let ids: Vec<_> = watched.iter().map(|(_, write)| &write.desired.id).collect();
        watched.iter().for_each(|(node, _)| self.set(*node, Progress::Written));
        let Verdict { healthy, failures } = self.observer.verdict(&ids).await;
        let done = watched.iter().filter(|(_, write)| healthy.contains_key(&write.desired.id));
        done.for_each(|(node, _)| self.set(*node, Progress::Done));
        self.state.lock().health = healthy;
        failures
    }

    async fn require_declared(&self, writes: &[(NodeId, &Write)]) -> Vec<Failure> {
        let (tolerated, failed): (Vec<_>, Vec<_>) = match self.drift_of(writes).await {
            Ok(drift) => drift.into_iter().partition(|drift| self.is_tolerated(drift)),
            Err(failure) => return vec![failure],
        };
        tolerated.iter().for_each(|drift| self.api.events.warn(&drift.failure().message));
        failed.iter().map(Drift::failure).collect()
    }

    /// Which of these are no longer as the run found or left them.
    pub(super) async fn drift_of(&self, writes: &[(NodeId, &Write)]) -> Result<Vec<Drift>, Failure> {
        let admitted = |(_, write): &(NodeId, &Write)| {
            Some((write.desired.clone(), self.state.lock().admitted.get(&write.desired.id)?.clone()))
        };
        let mut admitted: Vec<_> = writes.iter().filter_map(admitted).collect();
        let is_there = |phase| !matches!(phase, CanaryPhase::Promoted | CanaryPhase::Aborted);
        if let Some(canary) = self.state.lock().canary.as_ref().filter(|canary| is_there(canary.progress.phase)) {
            admitted.retain(|(desired, _)| !canary.footprint.alters(&desired.id));
        }
        let expected = admitted.iter().map(|(desired, admitted)| Expected {
            collection: &desired.collection,
            declared: &desired.payload,
            admitted: admitted.as_deref(),
        });
        let drift = find_drift(self.api, Some(&self.plan.terms.app), &Vec::from_iter(expected)).await;
        drift.map_err(|error| Failure::of_run(error.to_string()))
    }

    fn is_tolerated(&self, drift: &Drift) -> bool {
        drift.is_expected() || (drift.field.is_some() && self.state.lock().completed_by_hooks.contains(&drift.id))
    }
}
