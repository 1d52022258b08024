//! The executor for writes: it sends an object's steps, plans it again if it changes under them, and awaits its health.

use std::collections::BTreeSet;
use std::convert::Infallible;

use towline_render::Role;

use super::run::Run;
use super::schedule::Turn;
use super::steps::{Steps, Stop};
use crate::cluster::{Collection, Commit, Precondition, Propagation};
use crate::object::{Meta, State};
use crate::plan::{Decision, NodeId, Planner, Round, Write};
use crate::report::{Failure, Progress, RequestError};

/// Beyond this, something keeps changing the object, and no plan of it would hold.
const REPLANS: usize = 8;

impl Run<'_> {
    pub(super) async fn write(&self, turn: &Turn, write: &Write) -> Result<(), Failure> {
        let (desired, id) = (&write.desired, &write.desired.id);
        if write.transfers.first_half.is_some() {
            self.send(turn.node, write, None).await?;
            self.api.events.done(id, write.decision.change.action);
        // What comes next relies on it, and an earlier hook or command may have changed what the plan found unchanged.
        } else if !write.decision.steps.is_empty() || !self.restore(turn.node, write).await? {
            self.send(turn.node, write, Some(&write.decision)).await?;
        }
        self.set(turn.node, Progress::Written);
        turn.written();
        if !self.observer.watches(id) {
            return Ok(());
        }
        self.observer.follow(id);
        let settled = || async {
            tokio::select! {
                health = self.observer.settled(id, self.api.deadline.at()) => health,
                never = self.unblock(write) => match never {},
                never = self.report_stall(turn, write) => match never {},
            }
        };
        let health = match settled().await {
            Err(_) if self.was_changed_by_programs(turn.node, write).await => {
                self.restore(turn.node, write).await?;
                self.set(turn.node, Progress::Written);
                settled().await?
            }
            health => health?,
        };
        if desired.is_job() && health.state == State::Ready {
            self.note(id, |item| item.workload.succeeded = Some(desired.run_digest(&self.plan.terms.key)));
        }
        self.state.lock().health.insert(id.clone(), health);
        Ok(())
    }

    pub(super) async fn let_go(&self, node: NodeId, write: &Write) -> Result<(), Failure> {
        self.send(node, write, Some(&write.decision)).await
    }

    pub(super) async fn drop_keys(&self, node: NodeId, write: &Write) -> Result<(), Failure> {
        let id = &write.desired.id;
        // A run that does not wait ends with old pods left, as it does with a partition, a pause or `OnDelete`.
        let has_old_pods = |(_, reader): (NodeId, &Write)| {
            let replicas = self.state.lock().health.get(&reader.desired.id).and_then(|health| health.replicas);
            let is_unknown = !self.options.wait && !reader.decision.steps.is_empty();
            reader.changed_config.contains(id)
                && (is_unknown || replicas.is_some_and(|replicas| replicas.updated < replicas.wanted))
        };
        if self.plan.writes().any(has_old_pods) {
            self.api.events.warn(&format!("{id} keeps its removed keys for pods that are not replaced yet"));
            return Ok(());
        }
        self.send(node, write, None).await?;
        self.note(id, |item| item.written.held.clear());
        Ok(())
    }

    /// Who has changed it shows only once the programs that run now have ended.
    async fn was_changed_by_programs(&self, node: NodeId, write: &Write) -> bool {
        let is_running = *self.programs.borrow() > 0;
        if is_running && self.drift_of(&[(node, write)]).await.is_ok_and(|drift| !drift.is_empty()) {
            let _ = self.programs.subscribe().wait_for(|running| *running == 0).await;
        }
        self.state.lock().to_restore.contains(&write.desired.id)
    }

    /// Plans and writes the object again if a hook or a command has changed it. Returns whether one has.
    pub(super) async fn restore(&self, node: NodeId, write: &Write) -> Result<bool, Failure> {
        let id = &write.desired.id;
        if self.state.lock().overwritten.contains(id) {
            return Box::pin(self.send(node, write, None)).await.map(|()| true);
        }
        let is_due = self.state.lock().to_restore.contains(id);
        // The write that this run has made itself may have looked like a change.
        if !is_due || self.drift_of(&[(node, write)]).await?.is_empty() {
            self.state.lock().to_restore.remove(id);
            return Ok(false);
        }
        self.api.events.warn(&format!("{id} is not as declared after a hook or command, and is restored"));
        Box::pin(self.send(node, write, None)).await.map(|()| true)
    }

    /// Starts with `first`, or else with planning.
    async fn send(&self, node: NodeId, write: &Write, first: Option<&Decision>) -> Result<(), Failure> {
        let (desired, id, action) = (&write.desired, &write.desired.id, write.decision.change.action);
        for round in 0..REPLANS {
            let replanned;
            let decision = match first.filter(|_| round == 0) {
                Some(first) => first,
                None => {
                    replanned = self.plan_again(write, first.is_none()).await?;
                    &replanned
                }
            };
            if !decision.steps.is_empty() {
                self.observer.prepare(id).await.map_err(|error| Failure::of_request(id, &error))?;
                self.set(node, Progress::Started);
            }
            let mut steps = Steps::new(self, desired, decision);
            match Box::pin(steps.perform(&decision.steps)).await {
                Ok(()) => {
                    steps.conclude(decision.converges);
                    self.state.lock().to_restore.remove(id);
                    self.state.lock().overwritten.remove(id);
                    if action.is_change() && first.is_some() {
                        self.api.events.done(id, action);
                    }
                    return Ok(());
                }
                Err(Stop::Failed(failure)) => return Err(failure),
                Err(Stop::Raced(race)) => tracing::debug!("planning {id} again: {race}"),
            }
        }
        let message = format!("{id} was changed by somebody else each of the {REPLANS} times that it was planned");
        Err(Failure::new(id, message))
    }

    /// `was_sent` if the planned steps are done, so that they do not replace the object a second time.
    async fn plan_again(&self, write: &Write, was_sent: bool) -> Result<Decision, Failure> {
        let (Write { desired, decision: planned, .. }, terms) = (write, &*self.plan.terms);
        let (id, after_programs) = (&desired.id, self.state.lock().awaits_restoring(&desired.id));
        let failed = |error: RequestError| Failure::of_request(id, &error);
        let live = self.api.get(&desired.collection, &id.name).await.map_err(failed)?;
        let renewed = was_sent || live.as_ref().map(Meta::uid) != planned.seen.as_ref().map(|seen| seen.uid.as_str());
        let planner = Planner { api: self.api, terms, desired, round: Round::Again { renewed, after_programs } };
        let decision = Box::pin(planner.decide(live.clone())).await.map_err(failed)?;
        if let Some(blocker) = decision.blockers.first() {
            return Err(Failure::of_blocker(blocker));
        }
        let is_other_diff = !decision.change.diff.is_empty() && decision.change.diff != planned.change.diff;
        if terms.rules.is_reviewed && !renewed && !after_programs && is_other_diff {
            let message = format!("{id} changed during the run, so the saved plan no longer holds for it");
            return Err(Failure::new(id, message));
        }
        live.into_iter().filter(|_| decision.steps.is_empty()).for_each(|live| self.observer.wrote(id, live));
        Ok(decision)
    }

    async fn report_stall(&self, turn: &Turn, write: &Write) -> Infallible {
        self.observer.stalled(&write.desired.id).await;
        turn.stalled();
        std::future::pending().await
    }

    /// A StatefulSet replaces no pod while one is not ready, not even that one, so a bad revision would block its own
    /// fix for good. Kubernetes' remedy is to delete the pod, which serves nothing and keeps its claims.
    async fn unblock(&self, Write { desired, .. }: &Write) -> Infallible {
        let mut deleted = BTreeSet::new();
        if desired.policy.role == Role::Own {
            while let Some(pod) = self.observer.blocking_pod(&desired.id, &deleted).await {
                let pods = Collection::pods(desired.id.namespace.as_deref());
                let target = (pod.name.as_str(), Precondition { uid: &pod.uid, version: Some(&pod.version) });
                match self.api.delete(&pods, target, Propagation::Background, Commit::Store).await {
                    // It has changed, and is judged again.
                    Err(error) if error.is_conflict() => continue,
                    Err(error) => self.api.events.warn(&error.to_string()),
                    Ok(_) => self.api.events.warn(&format!(
                        "deleted pod {}, which was broken and blocked the rollout of {}",
                        pod.name, desired.id
                    )),
                }
                deleted.insert(pod.name);
            }
        }
        std::future::pending().await
    }
}
