//! Ends a canary by hand.

use jiff::Timestamp;
use serde::Serialize;
use towline_render::Diagnostic;

use crate::canary::Site;
use crate::cluster::{Api, Collection};
use crate::object::{AppId, kinds};
use crate::record::{Record, Store};
use crate::report::{Canary, CanaryPhase, Error, Outcome, RevisionResult};

/// A canary that has been removed.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Aborted {
    /// With the step that it had reached.
    pub canary: Canary,
    /// What took stable back, if its promotion had begun.
    pub rollback: Option<Outcome>,
}

/// Needs the lock. A canary that has reached stable is left as it is, for a rollback to remove.
pub(crate) async fn abort_canary(api: &Api, app: &AppId, revision: Option<u64>) -> Result<Aborted, Error> {
    let store = Store::new(api, app);
    let stored = store.require().await?;
    let mut canary = stored.record.require_canary(revision)?.clone();
    if canary.has_reached_stable {
        return Ok(Aborted { canary: canary.progress, rollback: None });
    }
    for workload in &canary.progress.workloads {
        let (deployments, [stable, new]) = (Collection::of(&workload.stable), [&workload.stable, &workload.canary]);
        let (old, new) = futures::try_join!(api.get(&deployments, &stable.name), api.get(&deployments, &new.name))?;
        let (old, new) = (old.unwrap_or_default(), new.unwrap_or_default());
        if old["spec"]["replicas"] != 0 && !kinds::serves(&old) && kinds::serves(&new) {
            let problem = Diagnostic::new(format!("{stable} has no ready pod, so its canary is all that serves"));
            return Err(Error::Unavailable(
                problem.hint("use `towline rollback`, which removes it once stable serves"),
            ));
        }
    }
    store.learn_secrets(&stored.record).await?;
    canary.progress.phase = CanaryPhase::Aborting;
    let mut record = Record { canary: Some(canary.clone()), ..stored.record.clone() };
    if let Some(revision) = record.revisions.last_mut().filter(|revision| revision.result != RevisionResult::Failed) {
        (revision.result, revision.finished) = (RevisionResult::Failed, Some(Timestamp::now()));
        revision.error = Some(format!("{} aborted the canary", api.author.name));
    }
    let stored = store.commit(record, Some(&stored)).await?;
    api.events.canary(&canary.progress);
    let site = Site { api, app, settings: &stored.record.declaration.settings, canary: &canary };
    api.bounded("the canary to go", site.remove(&stored.record)).await?;
    store.commit(Record { canary: None, ..stored.record.clone() }, Some(&stored)).await?;
    canary.progress.phase = CanaryPhase::Aborted;
    api.events.canary(&canary.progress);
    Ok(Aborted { canary: canary.progress, rollback: None })
}
