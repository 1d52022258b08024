//! Follows the health of many objects through a few shared watches.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{Notify, Semaphore, watch};
use tokio::time::{Instant, sleep_until, timeout_at};
use tokio_util::sync::CancellationToken;
use towline_render::ObjectId;

use super::cache::{Cache, CacheKey};
use super::feed::{Content, Feed, Feeds};
use super::judge::{self, Assessment, BlockingPod};
use super::memory::{EventLog, Memory, Wrote};
use super::subject::{Subject, Thresholds, filter_for};
use super::{explain, pods};
use crate::cluster::{Api, Collection, Filter, Resource};
use crate::object::{Health, Meta, State, kinds};
use crate::report::{Cause, Failure, RequestError};

struct Watched {
    subject: Subject,
    /// Started on first use, since a new kind cannot be listed before its CRD is established.
    feeds: Vec<(Collection, Arc<Filter>, Content)>,
    memory: Mutex<Memory>,
    blocked_by: watch::Sender<Option<BlockingPod>>,
    stalled: CancellationToken,
}

/// Dropping it ends all watches.
pub(crate) struct Observer {
    pub(super) api: Api,
    thresholds: Thresholds,
    cache: Arc<Mutex<Cache>>,
    feeds: Feeds,
    watched: HashMap<ObjectId, Watched>,
    /// Bounds the reads that only serve to explain.
    event_reads: Semaphore,
    /// Something was not settled at the first look, so time has passed since the objects were read.
    pub(super) has_waited: watch::Sender<bool>,
}

impl Observer {
    pub fn new(api: &Api, thresholds: Thresholds, subjects: Vec<Subject>) -> Self {
        let pod_feeds = pods::feeds(&subjects);
        let watched = subjects.into_iter().zip(pod_feeds).map(|(subject, mut feeds)| {
            feeds.insert(0, (subject.collection.clone(), subject.filter.clone().into(), Content::Objects));
            let (memory, blocked_by, stalled) = Default::default();
            (subject.id.clone(), Watched { subject, feeds, memory, blocked_by, stalled })
        });
        let cache = Arc::<Mutex<Cache>>::default();
        Self {
            api: api.clone(),
            thresholds: Thresholds { steady: api.steady.or(thresholds.steady), ..thresholds },
            feeds: Feeds::new(api, &cache),
            cache,
            watched: watched.collect(),
            event_reads: Semaphore::new(4),
            has_waited: watch::Sender::new(false),
        }
    }

    pub fn watches(&self, id: &ObjectId) -> bool {
        self.watched.contains_key(id)
    }

    pub fn has_waited(&self) -> bool {
        *self.has_waited.borrow()
    }

    /// Lists what this object's health depends on. Done before its write, so that nothing after it can be missed.
    pub async fn prepare(&self, id: &ObjectId) -> Result<(), RequestError> {
        let feeds = self.feeds_of(id);
        futures::future::try_join_all(feeds.iter().map(|feed| feed.listed())).await.map(drop)
    }

    /// Keeps the lists for this object up to date from now on.
    pub fn follow(&self, id: &ObjectId) {
        self.feeds_of(id).iter().for_each(|feed| feed.follow());
    }

    fn feeds_of(&self, id: &ObjectId) -> Vec<Arc<Feed>> {
        let wanted = self.watched.get(id).map_or(&[][..], |watched| &watched.feeds);
        wanted.iter().map(|(collection, filter, content)| self.feeds.get(collection, filter, *content)).collect()
    }

    /// From here on, only this version of the object or a later one counts.
    pub fn wrote(&self, id: &ObjectId, reply: Value) {
        if let Some(watched) = self.watched.get(id) {
            let mut memory = watched.memory.lock();
            (memory.wrote, memory.replicas) =
                (Some(Wrote::new(&watched.subject, &reply)), reply["spec"]["replicas"].as_u64());
            drop(memory);
            self.cache.lock().put_object(id.clone(), reply);
            self.feeds_of(id).iter().take(1).for_each(|objects| objects.expect(CacheKey::Object(id.clone())));
        }
    }

    /// The health of an object as it stands. It must have been prepared.
    pub async fn look(&self, id: &ObjectId) -> Assessment {
        let Some(watched) = self.watched.get(id) else { return Assessment::of(Health::exists()) };
        if id.group_kind() == kinds::CLAIM && watched.memory.lock().waits_for_consumer.is_none() {
            let claim = self.cache.lock().object(id).filter(|claim| claim["status"]["phase"] != "Bound").cloned();
            if let Some(claim) = claim {
                let waits = Box::pin(self.waits_for_consumer(&claim)).await;
                watched.memory.lock().waits_for_consumer = Some(waits);
            }
        }
        judge::judge(&watched.subject, &self.cache.lock(), &mut watched.memory.lock(), self.thresholds, Instant::now())
    }

    async fn waits_for_consumer(&self, claim: &Value) -> bool {
        let class = claim["spec"]["storageClassName"].text();
        if class.is_empty() {
            return false;
        }
        let classes = Resource::built_in("storage.k8s.io/v1", "StorageClass", "storageclasses", false).within(None);
        match self.api.get(&classes, class).await {
            Ok(class) => class.is_some_and(|class| class["volumeBindingMode"] == "WaitForFirstConsumer"),
            // Without the right to read classes: a claim that binds at once is handed to its provisioner at once, and
            // one that a pod needs holds that pod back, which is noticed there.
            Err(_) => true,
        }
    }

    /// Waits until the object has settled, and reports each change of its health on the way.
    ///
    /// Its own `timeout` bounds the wait until it serves, and not the drain.
    pub async fn settled(&self, id: &ObjectId, deadline: Instant) -> Result<Health, Failure> {
        let Some(watched) = self.watched.get(id) else { return Ok(Health::exists()) };
        let timeout = watched.subject.policy.timeout_seconds.map(|seconds| Duration::from_secs(seconds.min(1 << 24)));
        let mut end = timeout.map_or(deadline, |timeout| deadline.min(Instant::now() + timeout));
        let health = loop {
            if let Ok(health) = timeout_at(end, self.until_settled(id, watched)).await {
                break health;
            }
            match self.look(id).await {
                last if end == deadline => return Err(self.explain(id, last, " before the deadline").await),
                last if last.serves || last.health.state.is_settled() => end = deadline,
                last => return Err(self.explain(id, last, " within its timeout").await),
            }
        };
        let health = match health? {
            Assessment { health, .. } if health.state.is_settled() => health,
            failed => return Err(self.explain(id, failed, "").await),
        };
        if matches!(health.state, State::Degraded | State::Unreported) {
            self.api.events.warn(&format!("{id}: {}", health.reason));
        }
        Ok(health)
    }

    /// Returns once the object has settled or failed.
    async fn until_settled(&self, id: &ObjectId, watched: &Watched) -> Result<Assessment, Failure> {
        // A Job that has ended may be cleaned up at any time.
        let reported = watched.memory.lock().reported.clone();
        if let Some(health) = reported.filter(|health| id.group_kind() == kinds::JOB && health.state.is_settled()) {
            return Ok(Assessment::of(health));
        }
        let failed = |error: RequestError| Failure::of_request(id, &error);
        self.prepare(id).await.map_err(failed)?;
        let changed = self.cache.lock().subscribe(id);
        loop {
            let assessment = self.look(id).await;
            if watched.memory.lock().reported.replace(assessment.health.clone()).as_ref() != Some(&assessment.health) {
                self.api.events.health(id, &assessment.health);
            }
            watched.blocked_by.send_replace(assessment.blocked_by.clone());
            if assessment.is_stalled {
                watched.stalled.cancel();
            }
            if !matches!(assessment.health.state, State::Progressing | State::Draining) {
                return Ok(assessment);
            }
            self.follow(id);
            self.has_waited.send_if_modified(|has_waited| !std::mem::replace(has_waited, true));
            if let Some(uid) = &assessment.needs_events_of {
                let _turn = self.event_reads.acquire().await;
                let events = Box::pin(explain::events(&self.api, id.namespace.as_deref(), uid)).await;
                watched.memory.lock().learn(EventLog::new(uid, events));
                continue;
            }
            self.wait(&changed, &self.feeds_of(id), assessment.recheck).await.map_err(failed)?;
        }
    }

    /// Waits until a broken pod of an earlier revision, other than these, holds up a StatefulSet that is being waited for.
    pub async fn blocking_pod(&self, id: &ObjectId, except: &BTreeSet<String>) -> Option<BlockingPod> {
        let blocked_by = &self.watched.get(id)?.blocked_by;
        let is_new = |pod: &Option<BlockingPod>| pod.as_ref().is_some_and(|pod| !except.contains(&pod.name));
        blocked_by.subscribe().wait_for(is_new).await.ok()?;
        blocked_by.send_replace(None)
    }

    /// Waits until a new pod of a workload that is being waited for has long been in its init containers.
    pub async fn stalled(&self, id: &ObjectId) {
        match self.watched.get(id) {
            Some(watched) => watched.stalled.cancelled().await,
            None => std::future::pending().await,
        }
    }

    async fn until_gone(&self, collection: &Collection, lingering: Value) -> Result<(), RequestError> {
        let (id, uid) = (collection.id(lingering.name()), lingering.uid().to_owned());
        let mut filter = filter_for(&lingering, true);
        let changed = self.cache.lock().subscribe(&id);
        let mut reported = None;
        loop {
            let feed = self.feeds.get(collection, &filter, Content::Objects);
            feed.follow();
            feed.listed().await?;
            loop {
                let reason = match self.cache.lock().object(&id).filter(|object| object.uid() == uid) {
                    Some(object) => explain::why_lingering(object),
                    None => break,
                };
                if reported.replace(reason.clone()).as_ref() != Some(&reason) {
                    self.api.events.health(&id, &Health::new(State::Draining, reason));
                }
                self.wait(&changed, std::slice::from_ref(&feed), None).await?;
            }
            // Leaving a labelled watch is not yet being gone: it may only have lost the label, or the watch may lag.
            if filter.labels.is_none()
                || self.api.get(collection, &id.name).await?.is_none_or(|object| object.uid() != uid)
            {
                return Ok(());
            }
            filter = Filter::name(&id.name);
        }
    }

    /// Waits until the object with this uid no longer exists. `lingering` is what was last seen of it.
    pub async fn gone(&self, collection: &Collection, lingering: Value) -> Result<(), RequestError> {
        let id = collection.id(lingering.name());
        let request = format!("wait until {id} is gone");
        let gone = timeout_at(self.api.deadline.at(), self.until_gone(collection, lingering)).await;
        gone.unwrap_or_else(|_| Err(RequestError { request, cause: Cause::Deadline(self.why_lingering(&id)) }))
    }

    /// Why an object that is being deleted is still there.
    pub fn why_lingering(&self, id: &ObjectId) -> Option<String> {
        self.cache.lock().object(id).filter(|object| object.is_terminating()).map(explain::why_lingering)
    }

    /// A failure with the cause, the last log lines and the events.
    async fn explain(&self, id: &ObjectId, assessment: Assessment, when: &str) -> Failure {
        let _turn = self.event_reads.acquire().await;
        // Unboxed, every object that is waited for would carry room for these requests.
        Box::pin(explain::failure(&self.api.with_deadline(Duration::from_secs(5)), id, assessment, when)).await
    }

    async fn wait(&self, changed: &Notify, feeds: &[Arc<Feed>], recheck: Option<Instant>) -> Result<(), RequestError> {
        let broken = futures::future::select_all(feeds.iter().map(|feed| Box::pin(feed.broken())));
        tokio::select! {
            () = changed.notified() => Ok(()),
            () = sleep_until(recheck.unwrap_or_else(Instant::now)), if recheck.is_some() => Ok(()),
            (error, ..) = broken => match error.cause {
                // The wait has the same deadline, and says what was still being waited for.
                Cause::Deadline(_) => std::future::pending().await,
                _ => Err(error),
            },
        }
    }
}
