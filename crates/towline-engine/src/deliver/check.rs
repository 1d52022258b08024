//! The executor for checks: it restores what the app's own programs have changed, and gives the verdict on all objects.

use std::collections::BTreeSet;

use futures::future::join_all;

use super::run::Run;
use crate::object::{kinds, release_of};
use crate::observe::{Drift, Expected, Verdict, find_drift};
use crate::plan::{NodeId, Work, Write, is_early};
use crate::report::{Failure, Progress};

/// Whether the objects may have changed since they were planned.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Freshness {
    JustRead,
    Unknown,
}

impl Run<'_> {
    /// Returns whether all objects are as declared, and healthy.
    pub(super) async fn check(&self, freshness: Freshness) -> bool {
        let writes: Vec<_> = self.plan.writes().collect();
        let mut failures = Vec::new();
        if self.state.lock().has_run_programs {
            failures = self.restore_all(&writes).await;
        }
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

    async fn restore_all(&self, writes: &[(NodeId, &Write)]) -> Vec<Failure> {
        let drifted: BTreeSet<_> = match self.drift_of(writes).await {
            Ok(drift) => drift.into_iter().filter(|drift| !self.is_tolerated(drift)).map(|drift| drift.id).collect(),
            Err(failure) => return vec![failure],
        };
        let drifted = writes.iter().filter(|(_, write)| drifted.contains(&write.desired.id));
        let restores = drifted
            .map(|(node, write)| async { self.restore(*node, write).await.map(|()| self.set(*node, Progress::Done)) });
        join_all(Vec::from_iter(restores)).await.into_iter().filter_map(Result::err).collect()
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
        let admitted: Vec<_> = writes.iter().filter_map(admitted).collect();
        let expected = admitted.iter().map(|(desired, admitted)| Expected {
            collection: &desired.collection,
            declared: &desired.payload,
            admitted: admitted.as_deref(),
        });
        let drift = find_drift(self.api, Some(&self.plan.terms.app), &Vec::from_iter(expected)).await;
        drift.map_err(|error| Failure::of_run(error.to_string()))
    }

    /// A chart's hook that runs after its objects are written may be there to complete one, and Helm lets that stand.
    fn is_tolerated(&self, drift: &Drift) -> bool {
        let release = self.plan.record.next.item(&drift.id).and_then(|item| release_of(&item.policy));
        let completes = |work: &Work| matches!(work, Work::Hook(hook) if !is_early(hook.event) && release_of(&hook.desired.policy) == release);
        let may_be_completed = drift.field.is_some() && release.is_some() && !kinds::is_workload(&drift.id);
        drift.is_expected() || (may_be_completed && self.plan.graph.works().any(completes))
    }
}
