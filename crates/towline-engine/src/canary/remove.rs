//! The end of a canary, promoted or not: capacity, then traffic, then its pods, then the rest.

use std::time::Duration;

use futures::future::try_join_all;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::Site;
use crate::cluster::{Collection, Commit, Propagation};
use crate::object::{Meta, health, kinds, owners};
use crate::observe::await_gone;
use crate::record::{Copied, Record};
use crate::report::{Action, CanaryWorkload, Error};

/// No editor, so that the count is no drift. The autoscaler takes it over with its next change.
const SCALE_MANAGER: &str = "towline-canary";
/// A bad canary keeps its traffic meanwhile.
const LONGEST_GROWTH: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_millis(500);

impl Site<'_> {
    pub async fn remove(self, record: &Record) -> Result<(), Error> {
        let (workloads, footprint) = (&self.canary.progress.workloads, &self.canary.footprint);
        let is_autoscaled =
            |one: &&CanaryWorkload| record.item(&one.stable).is_some_and(|item| item.workload.autoscaled);
        try_join_all(workloads.iter().filter(is_autoscaled).map(|one| self.restore_capacity(one))).await?;
        self.withdraw(|_| true).await?;
        let (deployments, others): (Vec<_>, Vec<_>) =
            footprint.copies.iter().partition(|copy| copy.id.group_kind() == kinds::DEPLOYMENT);
        let running = try_join_all(deployments.iter().map(|copy| self.find(copy))).await?;
        if !footprint.routes.is_empty() && running.iter().any(Option::is_some) {
            self.settle().await;
        }
        try_join_all(deployments.iter().map(|copy| self.delete(copy))).await?;
        self.widen(|_| true).await?;
        for job in others.iter().filter(|copy| copy.id.group_kind() == kinds::JOB) {
            self.await_job(job).await?;
        }
        try_join_all(others.iter().map(|copy| self.delete(copy))).await.map(drop)
    }

    /// An autoscaler shrinks stable while the canary does its work, and the returning traffic would overload it.
    async fn restore_capacity(self, CanaryWorkload { stable, replicas, .. }: &CanaryWorkload) -> Result<(), Error> {
        let deployments = Collection::of(stable);
        let read =
            async || Ok::<_, Error>(self.api.get(&deployments, &stable.name).await?.filter(|live| self.app.owns(live)));
        let Some(live) = read().await? else { return Ok(()) };
        // An autoscaler never scales to zero, so somebody has stopped it on purpose.
        if (1..*replicas).contains(&live["spec"]["replicas"].count()) {
            self.api.events.step(stable, &format!("scale back to {replicas}"));
            let patch = json!({"metadata": {"uid": live.uid()}, "spec": {"replicas": replicas}});
            self.api.patch(&deployments, (&stable.name, &patch), SCALE_MANAGER, Commit::Store).await?;
        } else if !owners(&live).any(|owner| owner.manager() == SCALE_MANAGER) {
            return Ok(());
        }
        let is_short = |live: Value| {
            let is_behind = live["status"]["observedGeneration"] != live["metadata"]["generation"];
            is_behind || live["status"]["availableReplicas"].count() < live["spec"]["replicas"].count().min(*replicas)
        };
        let grown = async {
            while read().await?.is_some_and(is_short) {
                sleep(POLL).await;
            }
            Ok(())
        };
        timeout(LONGEST_GROWTH, grown).await.unwrap_or_else(|_| {
            self.api.events.warn(&format!("{stable} gets its traffic back with fewer than its {replicas} pods"));
            Ok(())
        })
    }

    /// A migration must not be killed halfway.
    pub async fn await_job(self, job: &Copied) -> Result<(), Error> {
        let ended = async {
            while self.find(job).await?.is_some_and(|live| health::is_running_job(&live)) {
                self.api.events.step(&job.id, "wait until it has ended");
                sleep(4 * POLL).await;
            }
            Ok(())
        };
        self.api.bounded(&format!("{} to end", job.id), ended).await
    }

    pub async fn find(self, copy: &Copied) -> Result<Option<Value>, Error> {
        Ok(self.api.get(&copy.collection(), &copy.id.name).await?.filter(|live| self.app.owns_as_canary(live)))
    }

    pub async fn delete(self, copy: &Copied) -> Result<(), Error> {
        let Some(live) = self.find(copy).await? else { return Ok(()) };
        let propagation = if kinds::is_workload(&copy.id) { Propagation::Foreground } else { Propagation::Background };
        self.api.events.step(&copy.id, "delete");
        if let Some(lingering) = self.api.delete_exactly(&copy.collection(), &live, propagation).await? {
            await_gone(self.api, &copy.collection(), lingering).await?;
        }
        self.api.events.done(&copy.id, Action::Delete);
        Ok(())
    }
}
