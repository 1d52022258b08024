//! The one verdict on whether objects are healthy, for deliveries, `status --wait`, `scale`, `restart` and the library.

use std::collections::HashMap;
use std::time::Duration;

use futures::StreamExt as _;
use futures::stream::FuturesUnordered;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};
use towline_render::{ObjectId, Policy, Settings};

use super::observer::Observer;
use super::subject::{Subject, Thresholds};
use crate::cluster::{Api, Collection};
use crate::object::{Health, Meta};
use crate::report::{Error, Failure};

/// After a failure, others that are failing for the same reason get this long to say so.
pub(crate) const WAIT_AFTER_FAILURE: Duration = Duration::from_secs(2);

/// An object that is in neither list was still on its way when another one had failed.
#[derive(Default)]
pub(crate) struct Verdict {
    pub healthy: HashMap<ObjectId, Health>,
    pub failures: Vec<Failure>,
}

impl Observer {
    /// Waits until all of these are healthy, one has failed, or the run's deadline has passed.
    pub async fn verdict(&self, ids: &[&ObjectId]) -> Verdict {
        let deadline = self.api.deadline.at();
        decide(ids, deadline, |id| self.settled(id, deadline)).await
    }

    /// The verdict as a call's result. `if_cancelled` is what to say then.
    pub async fn require_health(
        &self,
        ids: &[&ObjectId],
        if_cancelled: &str,
    ) -> Result<HashMap<ObjectId, Health>, Error> {
        match self.api.cancel.run_until_cancelled(self.verdict(ids)).await {
            Some(Verdict { healthy, failures }) if failures.is_empty() => Ok(healthy),
            Some(Verdict { failures, .. }) => Err(Error::Incomplete(failures)),
            None => Err(Error::Incomplete(vec![Failure::of_run(if_cancelled.into())])),
        }
    }
}

/// What was healthy early on may have stopped being so while the rest came up, so all are asked twice.
async fn decide<'a, F: Future<Output = Result<Health, Failure>>>(
    ids: &[&'a ObjectId],
    deadline: Instant,
    settled: impl Fn(&'a ObjectId) -> F,
) -> Verdict {
    let mut verdict = Verdict::default();
    for _ in 0..2 {
        verdict.healthy.clear();
        let mut waits = FuturesUnordered::new();
        for &id in ids {
            let wait = settled(id);
            waits.push(async move { (id, wait.await) });
        }
        let mut give_up = None;
        loop {
            let next = match give_up {
                // At the deadline each wait ends by itself, with its own cause.
                Some(at) if at < deadline => timeout_at(at, waits.next()).await.ok().flatten(),
                _ => waits.next().await,
            };
            match next {
                Some((id, Ok(health))) => drop(verdict.healthy.insert(id.clone(), health)),
                Some((_, Err(failure))) => {
                    give_up.get_or_insert(Instant::now() + WAIT_AFTER_FAILURE);
                    verdict.failures.push(failure);
                }
                None if give_up.is_some() => return verdict,
                None => break,
            }
        }
    }
    verdict
}

/// An object that was written outside a delivery.
pub(crate) struct Written {
    pub collection: Collection,
    /// As the server last gave it.
    pub object: Value,
    /// `None` for a kind that is healthy as soon as it exists.
    pub subject: Option<Subject>,
}

impl Written {
    /// For an object of which nothing more was asked than it has now.
    pub fn new(collection: Collection, object: Value, policy: &Policy) -> Self {
        Self { subject: Subject::new(&collection, &object, policy), collection, object }
    }
}

/// The health of each, once all have settled and the pods that they replaced are gone.
pub(crate) async fn await_written(api: &Api, settings: &Settings, written: &[Written]) -> Result<Vec<Health>, Error> {
    let subjects = written.iter().filter_map(|one| one.subject.clone()).collect();
    let observer = Observer::new(api, Thresholds::new(settings, true), subjects);
    let ids: Vec<_> = written.iter().map(|one| one.collection.id(one.object.name())).collect();
    ids.iter().zip(written).for_each(|(id, one)| observer.wrote(id, one.object.clone()));
    let if_cancelled = "interrupted while waiting; what was written stays";
    let healthy = observer.require_health(&Vec::from_iter(&ids), if_cancelled).await?;
    Ok(ids.iter().filter_map(|id| healthy.get(id).cloned()).collect())
}

/// Waits until an object that is being deleted is gone.
pub(crate) async fn await_gone(api: &Api, collection: &Collection, lingering: Value) -> Result<(), Error> {
    let observer = Observer::new(api, Thresholds::new(&Settings::default(), true), Vec::new());
    Ok(observer.gone(collection, lingering).await?)
}

#[cfg(test)]
mod tests;
