//! Carries a plan out. This is the only stage that writes to an app's objects.
//!
//! `schedule` walks the graph. `write`, `remove`, `command`, `hook`, `check`, `canary` and `verdict` each carry out one kind of work.

mod canary;
mod check;
mod command;
mod hook;
mod job_copy;
mod lag;
mod options;
mod remove;
mod run;
mod schedule;
mod steps;
mod verdict;
mod write;

use std::time::Duration;

use futures::future::try_join;
use jiff::Timestamp;
use serde_json::Value;
use towline_render::ObjectId;

pub(crate) use self::canary::ABORT_TIMEOUT;
pub use self::options::DeliverOptions;
use self::run::{Run, RunState};
use crate::cluster::{Api, Collection, Commit, Expect};
use crate::observe::await_gone;
use crate::plan::{Home, Plan, RecordUpdate, Work, Write};
use crate::record::{Lock, Record, Store, Stored};
use crate::report::{CanaryPhase, Error, Event, Failure, Halt, Outcome, Progress, Revision, RevisionResult};

/// How long the record's last write may take once the run itself is over, perhaps because its deadline has passed.
const WRAP_UP: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
pub(crate) struct Delivery<'a> {
    pub api: &'a Api,
    pub plan: &'a Plan,
    pub options: &'a DeliverOptions,
}

impl Delivery<'_> {
    /// Whether anything at all must be written. If not, no lock is taken either.
    pub fn writes(self) -> bool {
        let RecordUpdate { next, is_due, .. } = &self.plan.record;
        let is_concluded = next.current().is_some_and(|current| match current.result {
            RevisionResult::Succeeded => true,
            RevisionResult::Unverified => !self.options.wait,
            _ => false,
        });
        let empties_record = self.plan.terms.rules.removes_record && next.inventory.is_empty();
        self.plan.has_changes() || *is_due || !is_concluded || empties_record
    }

    /// For a plan that writes nothing.
    pub async fn verify(self) -> Result<Outcome, Error> {
        let run = Run::new(self.api, self.plan, self.options);
        let (halt, noted) = futures::join!(run.verify(), self.api.unless_cancelled(self.note_commit()));
        match noted {
            Err(stale @ Error::Stale(_)) => return Err(stale),
            Err(error) => self.api.events.warn(&format!("the commit was not recorded: {error}")),
            Ok(()) => {}
        }
        run.outcome(&self.plan.record.next, None, halt).into_result()
    }

    /// A commit that changes nothing, such as a revert, must still keep out the ones before it.
    ///
    /// This needs no lock: no run is open, and one that begins meanwhile makes either its own write or this one fail.
    async fn note_commit(self) -> Result<(), Error> {
        let RecordUpdate { base, files, .. } = &self.plan.record;
        let Some((stored, live)) = base.as_ref().and_then(|stored| Some((stored, stored.record.last_from_files()?)))
        else {
            return Ok(());
        };
        let becomes_exact =
            live.exact_commit().is_none() && files.lineage.as_ref().is_some_and(|one| one.is_exact == Some(true));
        if self.plan.terms.options.checkout.is_none()
            || (live.newest_commit() == files.commit.as_ref() && !becomes_exact)
        {
            return Ok(());
        }
        let mut record = stored.record.clone();
        record
            .revisions
            .iter_mut()
            .filter(|one| one.number == live.number)
            .for_each(|one| one.lineage.clone_from(&files.lineage));
        Store::new(self.api, &self.plan.summary.app).commit(record, Some(stored)).await.map(drop)
    }

    /// The lock lives in the home namespace, so that comes first.
    pub async fn lock(self) -> Result<Lock, Error> {
        let (api, terms, namespaces) = (self.api, &self.plan.terms, Collection::namespaces());
        match &self.plan.home {
            Home::Present => {}
            Home::Missing(namespace) => {
                let manager = (terms.settings.field_manager.as_str(), false);
                match api.apply(&namespaces, (namespace, Expect::Absent), manager, Commit::Store).await {
                    Err(error) if !error.is_conflict() => return Err(error.into()),
                    _ => {}
                }
            }
            Home::Leaving(namespace) => {
                await_gone(api, &namespaces, namespace.clone()).await?;
                return Err(Error::Stale("its namespace was being deleted".into()));
            }
        }
        Lock::acquire(api, &terms.app).await
    }

    /// Fails with [`Error::Stale`], before any object is written, if the record has changed since the plan.
    pub async fn under(self, lock: &Lock) -> Result<Outcome, Error> {
        let (api, app) = (&lock.guard(self.api), &self.plan.summary.app);
        let (store, run) = (Store::new(api, app), Run::new(api, self.plan, self.options));
        run.warm_up();
        let begin = futures::future::join(self.begin(&store), store.list_parts());
        let (stored, old_parts) = api.cancel.run_until_cancelled(begin).await.ok_or(Error::Cancelled)?;
        let (stored, old_parts) = (stored?, old_parts.unwrap_or_default());
        let revision = stored.record.current().map_or(0, |revision| revision.number);
        api.events.emit(|about| Event::Started { about, revision });
        let halt = run.deliver(lock).await;
        lock.await_answers().await;
        let mut outcome = run.outcome(&stored.record, Some(revision), halt);
        let is_home_gone = match run.home_progress() {
            Some(Progress::Done) => !run.state.lock().spared.contains(&app.home()),
            progress => progress == Some(Progress::Written),
        };
        if self.plan.terms.rules.removes_record && outcome.is_success() && !is_home_gone {
            run.left_undeleted().into_iter().for_each(|failure| outcome.fail(failure));
        }
        // The record goes with its namespace.
        if halt != Some(Halt::LockLost) && !is_home_gone {
            let (api, state) = (api.with_deadline(WRAP_UP), std::mem::take(&mut *run.state.lock()));
            if let Err(error) = self.conclude(&Store::new(&api, app), &stored, state, &outcome, &old_parts).await {
                outcome.fail(Failure::of_run(format!("the release record could not be completed: {error}")));
            }
        }
        outcome.into_result()
    }

    async fn begin(self, store: &Store<'_>) -> Result<Stored, Error> {
        let (plan, summary) = (self.plan, &self.plan.summary);
        let mut record = (*plan.record.next).clone();
        let number = record.next_number();
        // We hold the lock, so whoever left this behind is not running any more.
        for revision in record.revisions.iter_mut().filter(|revision| revision.result == RevisionResult::Running) {
            revision.result = RevisionResult::Interrupted;
        }
        let RecordUpdate { base, adopted, files, is_named, repeats, .. } = &plan.record;
        let objects = store.pack(&format!("v{number}"), &plan.snapshot.whole)?;
        let adopted = adopted
            .as_ref()
            .map(|json| store.pack(&format!("v{number}-before"), json))
            .transpose()?
            .unwrap_or_default();
        record.revisions.push(Revision {
            number,
            verb: summary.verb,
            result: RevisionResult::Running,
            by: self.api.author.name.clone(),
            started: Timestamp::now(),
            finished: None,
            commit: files.commit.clone().or_else(|| self.options.commit.clone().filter(|_| summary.restores.is_none())),
            dirty: files.dirty,
            restores: summary.restores,
            targets: summary.targets.clone(),
            changes: summary.counts,
            error: None,
            unproven: Vec::new(),
            checks: Vec::new(),
            about: plan.described.about.clone(),
            release: plan.terms.options.release.clone(),
            parts: objects.names(),
            adopted: adopted.names(),
            lost: false,
            named: *is_named,
            repeats: *repeats,
            lineage: files.lineage.clone(),
        });
        let write_parts = try_join(store.write_parts(&objects), store.write_parts(&adopted));
        if base.is_some() {
            write_parts.await?;
            return store.commit(record, base.as_ref()).await;
        }
        // Nothing would ever find a part that has no head, while a head that lacks a part is repaired.
        let stored = store.commit(record, None).await?;
        write_parts.await.map(|_| stored)
    }

    async fn conclude(
        self,
        store: &Store<'_>,
        stored: &Stored,
        RunState { inventory, commands, mut canary, .. }: RunState,
        outcome: &Outcome,
        old_parts: &[Value],
    ) -> Result<(), Error> {
        let reread;
        let mut stored = stored;
        if self.plan.summary.canary.is_some() || self.plan.summary.removes_canary.is_some() {
            // A canary writes the record on its way, and the reply to its last write may not have been awaited.
            reread = store.require().await?;
            stored = &reread;
        }
        // `canary continue` must be able to finish what it has begun, so an interruption keeps the entry.
        match canary.as_mut().map(|canary| &mut canary.progress.phase) {
            Some(phase @ CanaryPhase::Promoted) if outcome.halt == Some(Halt::Cancelled) => {
                *phase = CanaryPhase::Promoting
            }
            Some(CanaryPhase::Promoted | CanaryPhase::Aborted) => canary = None,
            _ => {}
        }
        if self.plan.terms.rules.removes_record && inventory.is_empty() && commands.is_empty() && outcome.is_success() {
            return store.remove(stored).await;
        }
        let mut record =
            Record { inventory: inventory.into_values().collect(), commands, canary, ..stored.record.clone() };
        let mut unproven = Vec::new();
        if outcome.is_success() {
            let (proves, remembered) = (&self.plan.record.proves, &self.plan.snapshot.remembered);
            let stays_unproven = |id: &ObjectId| proves.as_ref().is_some_and(|proven| !proven.contains(id));
            record.inventory.iter_mut().for_each(|item| item.unproven &= stays_unproven(&item.id));
            unproven.extend(record.inventory.iter().filter(|item| item.unproven).map(|item| item.id.clone()));
            (record.remembered, record.remembered_secrets) = (remembered.values.clone(), remembered.secrets.clone());
            record.inputs.clone_from(&self.plan.described.inputs);
            record.unsettled.clone_from(&remembered.unsettled);
            for work in self.plan.graph.works() {
                let Work::Write(Write { desired, decision, .. }) = work else { continue };
                let found = record.inventory.binary_search_by(|item| item.id.cmp(&desired.id)).ok();
                if let Some(index) = found.filter(|_| decision.converges) {
                    record.inventory[index].secret = Some(desired.origin.secret_fields.clone());
                }
            }
        }
        if let Some(revision) = record.revisions.last_mut() {
            revision.unproven = unproven;
            revision.checks.clone_from(&outcome.checks);
            revision.result = outcome.result;
            revision.finished = Some(Timestamp::now());
            revision.error = outcome.failures.first().map(|failure| failure.message.chars().take(300).collect());
        }
        record.trim();
        let stored = store.commit(record, Some(stored)).await?;
        if let Err(error) = store.sweep(old_parts, Some(&stored)).await {
            self.api.events.warn(&format!("old revisions were not cleared away: {error}"));
        }
        Ok(())
    }
}
