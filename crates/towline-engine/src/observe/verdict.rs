//! The one verdict on whether objects are healthy, for deliveries, `status --wait`, `scale`, `restart` and the library.

use std::collections::HashMap;
use std::time::Duration;

use futures::StreamExt as _;
use futures::stream::FuturesUnordered;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};
use towline_render::{ObjectId, Policy, Settings};

use super::drift::{Drift, Expected, find_drift};
use super::observer::Observer;
use super::subject::{Count, Subject, Thresholds};
use crate::cluster::{Api, Collection};
use crate::object::{Fingerprint, Health, Meta};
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
        // What has settled at once needs no watch, unless something else takes time.
        let follow_all = async {
            let _ = self.has_waited.subscribe().wait_for(|has_waited| *has_waited).await;
            ids.iter().for_each(|id| self.follow(id));
            std::future::pending().await
        };
        tokio::select! {
            verdict = decide(ids, deadline, |id| self.settled(id, deadline)) => verdict,
            never = follow_all => never,
        }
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
    /// What was asked of it.
    pub declared: Value,
    /// As the server last gave it.
    pub object: Value,
    /// `None` for a kind that is healthy as soon as it exists.
    pub subject: Option<Subject>,
}

impl Written {
    /// For an object of which nothing more was asked than it has now.
    pub fn new(collection: Collection, object: Value, policy: &Policy) -> Self {
        let subject = Subject::new(&collection, &object, policy).map(|one| Subject { count: Count::Undeclared, ..one });
        Self { declared: json!({"metadata": {"name": object.name()}}), subject, collection, object }
    }
}

/// The health of each, once all have settled, the pods that they replaced are gone, and all are still as written.
pub(crate) async fn await_written(api: &Api, settings: &Settings, written: &[Written]) -> Result<Vec<Health>, Error> {
    let subjects = written.iter().filter_map(|one| one.subject.clone()).collect();
    let observer = Observer::new(api, Thresholds::new(settings, true), subjects);
    let ids: Vec<_> = written.iter().map(|one| one.collection.id(one.object.name())).collect();
    ids.iter().zip(written).for_each(|(id, one)| observer.wrote(id, one.object.clone()));
    let if_cancelled = "interrupted while waiting; what was written stays";
    let healthy = observer.require_health(&Vec::from_iter(&ids), if_cancelled).await?;
    if observer.has_waited() {
        let admitted: Vec<_> = written.iter().map(|one| Fingerprint::new(&one.declared, &one.object)).collect();
        let expected = written.iter().zip(&admitted).map(|(Written { collection, declared, .. }, admitted)| Expected {
            collection,
            declared,
            admitted: Some(admitted),
        });
        let drift = find_drift(api, None, &Vec::from_iter(expected)).await?;
        let failures: Vec<_> = drift.iter().filter(|drift| !drift.is_expected()).map(Drift::failure).collect();
        if !failures.is_empty() {
            return Err(Error::Incomplete(failures));
        }
    }
    Ok(ids.iter().filter_map(|id| healthy.get(id).cloned()).collect())
}

/// Waits until an object that is being deleted is gone.
pub(crate) async fn await_gone(api: &Api, collection: &Collection, lingering: Value) -> Result<(), Error> {
    let observer = Observer::new(api, Thresholds::new(&Settings::default(), true), Vec::new());
    Ok(observer.gone(collection, lingering).await?)
}

#[cfg(test)]
mod tests;
