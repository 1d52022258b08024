//! Carries a plan out. This is the only stage that writes to an app's objects.

mod commands;
mod hooks;
mod lag;
mod outcome;
mod remove;
mod run;
mod write;

use std::collections::HashSet;
use std::time::Duration;

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

pub use self::outcome::{Failure, Halt, ObjectOutcome, Outcome, Progress};
pub(crate) use self::run::{Run, subject};
use crate::cluster::{Api, Collection, Commit};
use crate::observe::{Observer, Patience};
use crate::plan::{Home, Plan};
use crate::record::{Lock, Record, Revision, RevisionResult, Store, Stored, Verb};
use crate::request::DeliverOptions;
use crate::{Error, Event};

/// How long the record's last write may take once the run itself is over, perhaps because its deadline has passed.
const WRAP_UP: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
pub(crate) struct Delivery<'a> {
    pub api: &'a Api,
    pub plan: &'a Plan,
    pub options: &'a DeliverOptions,
    pub cancel: &'a CancellationToken,
    pub actor: &'a str,
}

impl Delivery<'_> {
    /// What can be refused without a request.
    pub fn check(self) -> Result<(), Error> {
        let summary = &self.plan.summary;
        if summary.approximate {
            return Err(towline_render::Diagnostic::new("a read-only plan cannot be delivered").into());
        }
        // A rollback is how an incident is ended, so a hold does not stop it.
        if let Some(hold) = summary.hold.clone().filter(|_| summary.verb != Verb::Rollback) {
            return Err(Error::Held(hold));
        }
        if summary.blockers.is_empty() { Ok(()) } else { Err(Error::Blocked(summary.blockers.clone())) }
    }

    /// Whether anything at all must be written. If not, no lock is taken either.
    pub fn writes(self) -> bool {
        let record = self.plan.base.as_ref().map(|stored| &stored.record);
        let is_concluded = record.and_then(Record::current).is_some_and(|current| match current.result {
            RevisionResult::Succeeded => true,
            RevisionResult::Unverified => !self.options.wait,
            _ => false,
        });
        let empties_record = self.plan.summary.verb == Verb::Delete && self.plan.next.inventory.is_empty();
        self.plan.has_changes() || self.plan.record_differs || !is_concluded || empties_record
    }

    /// For a plan that writes nothing: the app must still be healthy.
    pub async fn verify(self) -> Result<Outcome, Error> {
        let run = Run::new(self.api, self.plan, self.options);
        let halt = run.execute(self.cancel, None).await;
        run.outcome(None, halt).into_result()
    }

    /// The lock lives in the home namespace, so that comes first.
    pub async fn prepare_home(self) -> Result<(), Error> {
        let (api, terms) = (self.api, &self.plan.terms);
        match &self.plan.home {
            Home::Present => Ok(()),
            Home::Missing(namespace) => {
                match api
                    .apply(
                        &Collection::namespaces(),
                        (namespace, Some("1")),
                        (&terms.settings.field_manager, false),
                        Commit::Store,
                    )
                    .await
                {
                    Err(error) if !error.is_conflict() => Err(error.into()),
                    _ => Ok(()),
                }
            }
            Home::Leaving(namespace) => {
                let observer = Observer::new(api, &terms.app, Patience::new(&terms.settings, true), Vec::new());
                observer.gone_by_deadline(&Collection::namespaces(), namespace.clone()).await?;
                Err(Error::Stale("its namespace was being deleted".into()))
            }
        }
    }

    /// Fails with [`Error::Stale`], before any object is written, if the record has changed since the plan.
    pub async fn under(self, lock: &Lock) -> Result<Outcome, Error> {
        let (api, plan) = (&lock.guard(self.api), self.plan);
        let store = Store::new(api, &plan.summary.app);
        let run = Run::new(api, plan, self.options);
        run.warm_up();
        let begin = futures::future::join(self.begin(&store), store.list_parts());
        let (stored, old_parts) = self.cancel.run_until_cancelled(begin).await.ok_or(Error::Cancelled)?;
        let (stored, old_parts) = (stored?, old_parts.unwrap_or_default());
        let number = stored.record.current().map_or(0, |revision| revision.number);
        api.events.emit(Event::Started { revision: number });
        let mut halt = run.execute(self.cancel, Some(lock)).await;
        run.handle_failures(self.cancel, halt).await;
        if halt.is_none() && run.delete_home(self.cancel, &mut halt).await {
            // The record has gone with its namespace.
            return run.outcome(Some(number), halt).into_result();
        }
        let mut outcome = run.outcome(Some(number), halt);
        if halt != Some(Halt::LockLost) {
            let api = api.with_deadline(WRAP_UP);
            let concluded =
                self.conclude(&Store::new(&api, &plan.summary.app), &stored, &run, &outcome, &old_parts).await;
            if let Err(error) = concluded {
                outcome.fail(Failure::of_run(format!("the release record could not be completed: {error}")));
            }
        }
        outcome.into_result()
    }

    /// Records every object before it is written, so that a crash orphans nothing.
    async fn begin(self, store: &Store<'_>) -> Result<Stored, Error> {
        let (plan, summary) = (self.plan, &self.plan.summary);
        let mut record = plan.next.clone();
        let number = record.next_number();
        // We hold the lock, so whoever left this behind is not running any more.
        for revision in record.revisions.iter_mut().filter(|revision| revision.result == RevisionResult::Running) {
            revision.result = RevisionResult::Interrupted;
        }
        record.revisions.push(Revision {
            number,
            verb: summary.verb,
            result: RevisionResult::Running,
            by: self.actor.into(),
            started: Timestamp::now(),
            finished: None,
            commit: self.options.commit.clone(),
            restores: summary.restores,
            targets: summary.targets.clone(),
            changes: summary.counts,
            error: None,
            unproven: Vec::new(),
            parts: store.write_bundle(number, &plan.bundle).await?,
        });
        store.commit(record, plan.base.as_ref()).await
    }

    async fn conclude(
        self,
        store: &Store<'_>,
        stored: &Stored,
        run: &Run<'_>,
        outcome: &Outcome,
        old_parts: &[serde_json::Value],
    ) -> Result<(), Error> {
        let mut record = Record { inventory: run.inventory(), commands: run.commands.items(), ..stored.record.clone() };
        if self.plan.summary.verb == Verb::Delete
            && record.inventory.is_empty()
            && record.commands.is_empty()
            && outcome.is_success()
        {
            return store.remove(stored).await;
        }
        let mut unproven = Vec::new();
        if outcome.is_success() {
            let writes = self.plan.nodes.iter().map(|node| &node.work.desired.id);
            let others = self.plan.removals.iter().map(|node| &node.work.item).chain(&self.plan.hooks.items);
            let covered: HashSet<_> = writes.chain(others.map(|item| &item.id)).collect();
            let is_whole = self.plan.summary.targets.is_empty();
            record.inventory.iter_mut().for_each(|item| item.unproven &= !is_whole && !covered.contains(&item.id));
            unproven.extend(record.inventory.iter().filter(|item| item.unproven).map(|item| item.id.clone()));
            record.remembered.clone_from(&self.plan.remembered);
        }
        if let Some(revision) = record.revisions.last_mut() {
            revision.unproven = unproven;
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
