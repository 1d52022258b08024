//! The executor for a canary. What it is about to do is in the record first.

use std::time::Duration;

use futures::future::try_join_all;
use serde_json::Value;
use tokio::time::{Instant, sleep_until};
use towline_render::{ObjectId, Policy};

use super::run::Run;
use crate::canary::{Site, await_pods, failures, share, watch_pods, write_copy};
use crate::check::{Prepared, run_check};
use crate::cluster::{Api, Collection};
use crate::object::{Meta, TRACK_LABEL, kinds};
use crate::observe::{Written, await_written};
use crate::plan::{CanaryPlan, CanaryWork, is_config};
use crate::record::{CanaryRecord, Deployed, Record, Store};
use crate::report::{Action, CanaryPhase, CanaryStep, Error, Failure};

/// What an abort gets, since the failure may be that the run's own deadline has passed.
pub(crate) const ABORT_TIMEOUT: Duration = Duration::from_secs(10 * 60);
/// Between two runs of a check that is watched.
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

/// What the objects that go ahead of the canary may need too.
fn comes_first(copy: &ObjectId) -> bool {
    is_config(copy) || copy.group_kind() == kinds::NETWORK_POLICY
}

impl Run<'_> {
    /// Returns whether the run may go on.
    pub(super) async fn run_canary(&self, work: CanaryWork) -> bool {
        let result = match (work, self.plan.canary.as_deref()) {
            (CanaryWork::Clear, _) => self.clear().await,
            (CanaryWork::Promote, _) => self.promote().await,
            (CanaryWork::Finish, _) => self.finish().await,
            (CanaryWork::Prepare, Some(plan)) => self.prepare(plan).await,
            (CanaryWork::Resume, Some(plan)) => self.resume(plan).await,
            (CanaryWork::Step(index), Some(plan)) => self.step(plan, index).await,
            (_, None) => Ok(()),
        };
        let has_failed = result.map_err(|error| failures(error).into_iter().for_each(|one| self.fail(one))).is_err();
        !has_failed && !self.state.lock().is_paused
    }

    /// After a failure. Once stable has been written to, the canary may be all that serves, and so it stays.
    pub(super) async fn abort_canary(&self) {
        if self.state.lock().failures.is_empty() || !self.canary().is_ok_and(|one| one.progress.is_on_trial()) {
            return;
        }
        let api = &self.api.with_deadline(ABORT_TIMEOUT);
        let abort = async {
            let canary = self.save(api, |canary| canary.progress.phase = CanaryPhase::Aborting).await?;
            self.site(api, &canary).remove(&self.plan.record.next).await?;
            self.change(|canary| canary.progress.phase = CanaryPhase::Aborted)
        };
        if let Err(error) = api.unless_cancelled(abort).await {
            let why = if matches!(error, Error::Cancelled) { "interrupted".into() } else { error.to_string() };
            self.fail(Failure::of_run(format!("the canary could not be removed: {why}")));
        }
    }

    pub(super) fn canary(&self) -> Result<CanaryRecord, Error> {
        self.state.lock().canary.clone().ok_or_else(|| Error::system("the run has no canary"))
    }

    pub(super) fn site<'s>(&'s self, api: &'s Api, canary: &'s CanaryRecord) -> Site<'s> {
        Site { api, app: &self.plan.summary.app, settings: &self.plan.terms.settings, canary }
    }

    /// Changes what the run knows of its canary, and reports any progress.
    fn change(&self, change: impl FnOnce(&mut CanaryRecord)) -> Result<CanaryRecord, Error> {
        let mut canary = self.canary()?;
        change(&mut canary);
        self.state.lock().canary = Some(canary.clone());
        self.api.events.canary(&canary.progress);
        Ok(canary)
    }

    async fn save(&self, api: &Api, change: impl FnOnce(&mut CanaryRecord)) -> Result<CanaryRecord, Error> {
        let canary = self.change(change)?;
        self.commit(api).await.map(|()| canary)
    }

    /// With all that the run has confirmed so far, so that a Job which has succeeded is not run again after a kill.
    pub(super) async fn commit(&self, api: &Api) -> Result<(), Error> {
        let store = Store::new(api, &self.plan.summary.app);
        let stored = store.require().await?;
        let record = {
            let state = self.state.lock();
            let (inventory, commands) = (state.inventory.values().cloned().collect(), state.commands.clone());
            Record { inventory, commands, canary: state.canary.clone(), ..stored.record.clone() }
        };
        store.commit(record, Some(&stored)).await.map(drop)
    }

    async fn clear(&self) -> Result<(), Error> {
        let canary = self.change(|_| ())?;
        self.site(self.api, &canary).remove(&self.plan.record.next).await?;
        self.change(|canary| canary.progress.phase = CanaryPhase::Aborted)?;
        self.state.lock().canary = None;
        self.commit(self.api).await
    }

    async fn prepare(&self, plan: &CanaryPlan) -> Result<(), Error> {
        let mut canary = plan.record.clone();
        let is_inherited = self.plan.terms.rules.continues && canary.rollback_on_failure;
        canary.rollback_on_failure = self.options.rollback_on_failure || is_inherited;
        self.state.lock().canary = Some(canary);
        self.commit(self.api).await?;
        self.write_copies(plan, comes_first).await
    }

    async fn write_copies(&self, plan: &CanaryPlan, which: fn(&ObjectId) -> bool) -> Result<(), Error> {
        let copies = plan.copies.iter().filter(|(collection, copy)| which(&collection.id(copy.name())));
        try_join_all(copies.map(|(collection, copy)| self.write_copy(collection, copy))).await.map(drop)
    }

    pub(super) async fn write_copy(&self, collection: &Collection, copy: &Value) -> Result<Value, Error> {
        let writer = (&self.plan.summary.app, self.plan.terms.settings.field_manager.as_str());
        write_copy(self.api, writer, collection, copy).await
    }

    /// Whatever has passed may have stopped passing since, while nobody was looking.
    async fn resume(&self, plan: &CanaryPlan) -> Result<(), Error> {
        if plan.record.has_served {
            self.site(self.api, &plan.record).require_steady(&self.plan.record.next).await?;
        }
        let canary = self.reach_share(plan).await?;
        let mut names = Vec::new();
        for step in canary.progress.steps.iter().take(canary.progress.step) {
            let CanaryStep::Check { checks, .. } = step else { continue };
            names.extend(Vec::from_iter(checks.iter().filter(|name| !names.contains(*name)).cloned()));
        }
        self.judge(plan, &names, Duration::ZERO).await
    }

    async fn step(&self, plan: &CanaryPlan, index: usize) -> Result<(), Error> {
        let Some(step) = plan.record.progress.steps.get(index) else { return Ok(()) };
        let mut canary = self.canary()?;
        (canary.progress.step, canary.progress.phase) = (index, CanaryPhase::Running);
        match step {
            CanaryStep::Traffic { .. } => {
                self.state.lock().canary = Some(canary);
                self.reach_share(plan).await.map(drop)
            }
            CanaryStep::Check { checks, watch_seconds } => {
                self.save(self.api, |known| *known = canary).await?;
                self.judge(plan, checks, Duration::from_secs((*watch_seconds).min(1 << 25))).await
            }
            CanaryStep::Approve if plan.is_approved && index == plan.record.progress.step => Ok(()),
            CanaryStep::Approve => {
                if (plan.record.progress.step, plan.record.progress.phase) != (index, CanaryPhase::Waiting) {
                    canary.paused_in = self.plan.record.next.next_number();
                }
                canary.progress.phase = CanaryPhase::Waiting;
                self.save(self.api, |known| *known = canary).await?;
                self.state.lock().is_paused = true;
                Ok(())
            }
        }
    }

    /// Pods first, then traffic. They are sized from the count that stable has now.
    async fn reach_share(&self, plan: &CanaryPlan) -> Result<CanaryRecord, Error> {
        let known = self.canary()?;
        let Some((index, wanted, _)) = known.progress.traffic() else { return Ok(known) };
        let mut shares = Vec::new();
        for workload in &known.progress.workloads {
            let live = self.api.get(&Collection::of(&workload.stable), &workload.stable.name).await?;
            let (count, has_weights) =
                (live.unwrap_or_default()["spec"]["replicas"].count(), !workload.routes.is_empty());
            // What an autoscaler has taken from stable since is the work that the canary does.
            shares.push(share(wanted, if has_weights { count.max(workload.replicas) } else { count }, has_weights));
        }
        let step = CanaryStep::Traffic { wanted, shares: shares.clone() };
        let mut canary = self.save(self.api, |canary| canary.progress.steps[index] = step).await?;

        self.site(self.api, &canary).narrow().await?;
        self.write_copies(plan, |id| !comes_first(id) && !kinds::is_workload(id)).await?;
        for (workload, share) in canary.progress.workloads.iter().zip(shares) {
            let Some((deployments, mut deployment)) = plan.copy(&workload.canary).cloned() else { continue };
            deployment.put(&["spec", "replicas"], share.pods);
            self.write_copy(&deployments, &deployment).await?;
        }
        await_pods(self.site(self.api, &canary), &self.plan.record.next).await?;
        canary.has_served = true;
        self.state.lock().canary = Some(canary.clone());
        let site = self.site(self.api, &canary);
        site.require_steady(&self.plan.record.next).await?;
        site.send(wanted).await?;
        site.require_steady(&self.plan.record.next).await.map(|()| canary)
    }

    /// Without a time to watch, the checks run once and in order. The last run of each begins when that time is over.
    async fn judge(&self, plan: &CanaryPlan, names: &[String], watch: Duration) -> Result<(), Error> {
        let (canary, end) = (self.canary()?, Instant::now() + watch);
        let app = &Deployed { canary: Some(canary.clone().into()), ..self.deployed(self.api) };
        let wait_until = async |time: Instant| {
            sleep_until(time.min(self.api.deadline.at())).await;
            let overdue =
                || Error::Incomplete(vec![Failure::of_run("the deadline passed while the canary was watched".into())]);
            if self.api.deadline.has_passed() { Err(overdue()) } else { Ok(()) }
        };
        let repeat = async |check: &Prepared| loop {
            let started = Instant::now();
            let (result, failure) = Box::pin(run_check(app, check, end - started)).await;
            result.clone().replace_in(&mut self.state.lock().checks);
            self.change(|canary| result.replace_in(&mut canary.progress.checks))?;
            match failure {
                Some(failure) => return Err(Error::Incomplete(vec![failure])),
                None if started >= end => return Ok(()),
                None => wait_until(end.min(Instant::now() + LONGEST_PAUSE.min(watch / 4))).await?,
            }
        };
        let checks = Vec::from_iter(names.iter().filter_map(|name| plan.checks.get(name)));
        let all = async {
            for some in checks.chunks(if watch.is_zero() { 1 } else { usize::MAX }) {
                try_join_all(Vec::from_iter(some.iter().map(|check| repeat(check)))).await?;
            }
            wait_until(end).await
        };
        let site = self.site(self.api, &canary);
        tokio::select! {
            biased;
            result = all => result?,
            Err(error) = watch_pods(site, &self.plan.record.next) => return Err(error),
        }
        site.require_steady(&self.plan.record.next).await
    }

    /// Hands back the Services and routes that are about to be written, and the Services that would be left without pods.
    async fn promote(&self) -> Result<(), Error> {
        let canary = self.save(self.api, |canary| {
            canary.has_reached_stable = true;
            if canary.progress.is_on_trial() {
                (canary.progress.step, canary.progress.phase) = (canary.progress.steps.len(), CanaryPhase::Promoting);
            }
        });
        let (canary, writes) = (canary.await?, Vec::from_iter(self.plan.writes().map(|(_, write)| write)));
        let is_written =
            |id: &_| writes.iter().any(|write| write.desired.id == *id && !write.decision.steps.is_empty());
        let mut stables =
            writes.iter().filter(|write| canary.progress.workloads.iter().any(|one| one.stable == write.desired.id));
        let has_gap = canary.progress.phase == CanaryPhase::Aborting
            || stables.any(|write| {
                write.decision.change.action != Action::Update
                    || write.desired.payload["spec"]["strategy"]["type"] == "Recreate"
            });
        let site = self.site(self.api, &canary);
        site.widen(|service| has_gap || service.label.0 != TRACK_LABEL || is_written(&service.id)).await?;
        site.withdraw(|route| is_written(&route.id)).await
    }

    async fn finish(&self) -> Result<(), Error> {
        let canary = self.canary()?;
        let mut stables = Vec::new();
        for id in canary.progress.workloads.iter().map(|workload| &workload.stable).filter(|_| !self.options.wait) {
            let live = self.api.get(&Collection::of(id), &id.name).await?;
            stables.extend(live.map(|live| Written::new(Collection::of(id), live, &Policy::default())));
        }
        // Even a run that waits for nothing else keeps the canary until stable serves.
        await_written(self.api, &self.plan.terms.settings, &stables).await?;
        self.site(self.api, &canary).remove(&self.plan.record.next).await?;
        let phase = if self.plan.canary.is_some() { CanaryPhase::Promoted } else { CanaryPhase::Aborted };
        self.change(|canary| canary.progress.phase = phase).map(drop)
    }
}
