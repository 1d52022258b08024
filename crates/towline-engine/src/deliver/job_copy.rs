//! The executor for a Job that a canary needs, and that must read config which stable may not see yet.

use super::run::Run;
use crate::canary::{copy_of, failures};
use crate::cluster::Propagation;
use crate::object::{Meta, State, kinds};
use crate::observe::{Written, await_written};
use crate::plan::{NodeId, Write};
use crate::report::{Error, Failure, Progress};

/// Tells whether the copy that a cut-off run has left is of this very Job.
const RUN_DIGEST: &str = "towline/run";

impl Run<'_> {
    pub(super) async fn run_job_copy(&self, node: NodeId, write: &Write) -> Result<(), Failure> {
        self.set(node, Progress::Started);
        let id = &write.desired.id;
        let first = |error| failures(error).pop().unwrap_or_else(|| Failure::new(id, format!("{id} has failed")));
        self.run_as_copy(write).await.map_err(first)?;
        self.api.events.done(id, write.decision.change.action);
        Ok(())
    }

    /// The Job itself then counts as one that has succeeded and was cleaned up.
    async fn run_as_copy(&self, Write { desired, .. }: &Write) -> Result<(), Error> {
        let (canary, app, jobs) = (self.canary()?, &self.plan.summary.app, &desired.collection);
        let (site, digest) = (self.site(self.api, &canary), desired.run_digest(&self.plan.terms.key));
        let copied = canary.footprint.copies.iter().find(|copy| copy.original == desired.id);
        let copied = copied.ok_or_else(|| Error::system("the canary has no copy of its Job"))?;
        if let Some(earlier) = self.api.get(jobs, &desired.id.name).await?.filter(|live| app.owns(live))
            && let Some(lingering) = self.api.delete_exactly(jobs, &earlier, Propagation::Foreground).await?
        {
            self.observer.gone(jobs, lingering).await?;
        }
        let is_usable = |live: &serde_json::Value| {
            live.annotation(RUN_DIGEST) == Some(digest.as_str()) && live.holds("Failed").is_none()
        };
        let job = match site.find(copied).await?.filter(is_usable) {
            Some(job) => job,
            None => {
                site.await_job(copied).await?;
                site.delete(copied).await?;
                let mut job = copy_of(app, &desired.id, desired.creation(), |_| true);
                job.put(&["metadata", "annotations", RUN_DIGEST], digest.as_str());
                job.put(&["spec"], desired.creation()["spec"].clone());
                job.pluck(&["spec", "ttlSecondsAfterFinished"]);
                kinds::redirect_config(&mut job, |config| Some(canary.footprint.copy_of(config)?.name.clone()));
                self.write_copy(jobs, &job).await?
            }
        };
        let written = [Written::new(jobs.clone(), job, &desired.policy)];
        let health = await_written(self.api, &self.plan.terms.settings, &written).await?;
        if let Some(health) = health.iter().find(|health| health.state != State::Ready) {
            let message = format!("{} did not run to its end: {}", copied.id, health.reason);
            return Err(Error::Incomplete(vec![Failure::new(&copied.id, message)]));
        }
        self.note(&desired.id, |item| (item.workload.succeeded, item.written.uid) = (Some(digest), None));
        self.commit(self.api).await
    }
}
