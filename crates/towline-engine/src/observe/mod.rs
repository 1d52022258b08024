//! Watches an app's objects and their pods until each is healthy, has failed, or is gone.

mod cache;
mod feed;
mod judge;
mod pods;
mod report;
mod stateful_set;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{Notify, Semaphore, watch};
use tokio::time::{Instant, sleep_until};
use towline_render::{ObjectId, Policy, ReadyRule, Role, Settings};

use self::cache::{Cache, Key};
use self::feed::{Content, Feed, Feeds};
pub(crate) use self::judge::{BlockingPod, Verdict};
use self::judge::{Clues, Memory, Wrote};
use crate::Event;
use crate::app::AppId;
use crate::cluster::{Api, Cause, Collection, Filter, RequestError, Resource};
use crate::deliver::Failure;
use crate::health::{self, Health, State};
use crate::kinds::{self, Meta, Selector};

/// An object whose health is of interest.
pub(crate) struct Subject {
    pub id: ObjectId,
    pub collection: Collection,
    pub policy: Policy,
    /// What selects its pods, for a kind that has some.
    pods: Option<Selector>,
    /// Its pod template as the app declares it.
    template: Value,
    must_roll_out: bool,
}

/// What still runs the old version after a write, where the object's status does not tell.
#[derive(Clone)]
pub(crate) enum Outdated {
    /// The names of a Pod's containers that have a new image.
    Containers(Vec<String>),
    /// Nothing will start the new version by itself, for this reason.
    ForGood(&'static str),
}

impl Subject {
    /// `None` for an object that is healthy as soon as it exists.
    pub fn new(collection: &Collection, object: &Value, policy: &Policy) -> Option<Self> {
        let id = collection.id(object.name());
        let mut policy = policy.clone();
        if id.group_kind() == kinds::CRD {
            // Its resources cannot be written before it is established, whatever a rule says.
            policy.ready = policy.ready.filter(|rule| *rule != ReadyRule::Written);
        }
        let context = health::Context {
            rule: policy.ready.as_ref(),
            has_status: collection.resource.has_status,
            ..Default::default()
        };

        health::has_rule(&id, object, context).then(|| Self {
            pods: pods::selector(&id, object),
            template: object["spec"]["template"].clone(),
            must_roll_out: policy.role == Role::Own && object["spec"]["paused"] != true,
            id,
            collection: collection.clone(),
            policy,
        })
    }
}

/// How patient to be.
#[derive(Clone, Copy)]
pub(crate) struct Patience {
    failure_grace: Duration,
    status_wait: Duration,
    drain: bool,
    /// There will be no second look, so only the node's clock can tell how long something has lasted.
    is_glance: bool,
}

impl Patience {
    pub fn new(settings: &Settings, drain: bool) -> Self {
        let seconds = |seconds: u64| Duration::from_secs(seconds.min(1 << 24));
        Self {
            failure_grace: seconds(settings.failure_grace_seconds),
            status_wait: seconds(settings.status_wait_seconds),
            drain,
            is_glance: false,
        }
    }

    /// For a single look, in which a pod that is failing has failed.
    pub fn at_a_glance(settings: &Settings) -> Self {
        Self { failure_grace: Duration::ZERO, is_glance: true, ..Self::new(settings, true) }
    }
}

struct Watched {
    subject: Subject,
    /// Started on first use, since a new kind cannot be listed before its CRD is established.
    feeds: Vec<(Collection, Filter, Content)>,
    memory: Mutex<Memory>,
    blocked_by: watch::Sender<Option<BlockingPod>>,
}

/// Dropping it ends all watches.
pub(crate) struct Observer {
    api: Api,
    app: AppId,
    patience: Patience,
    cache: Arc<Mutex<Cache>>,
    feeds: Feeds,
    watched: HashMap<ObjectId, Watched>,
    /// Bounds the reads that only serve to explain.
    inquiries: Semaphore,
}

impl Observer {
    pub fn new(api: &Api, app: &AppId, patience: Patience, subjects: Vec<Subject>) -> Self {
        let pod_feeds = pods::feeds(&subjects);
        let watched = subjects.into_iter().zip(pod_feeds).map(|(subject, mut feeds)| {
            let filter = if subject.policy.role == Role::Own {
                Filter::labels(app.selector())
            } else {
                Filter::name(&subject.id.name)
            };
            feeds.insert(0, (subject.collection.clone(), filter, Content::Objects));
            (
                subject.id.clone(),
                Watched { subject, feeds, memory: Mutex::default(), blocked_by: watch::Sender::default() },
            )
        });
        let cache = Arc::<Mutex<Cache>>::default();
        Self {
            api: api.clone(),
            app: app.clone(),
            patience,
            feeds: Feeds::new(api, &cache),
            cache,
            watched: watched.collect(),
            inquiries: Semaphore::new(4),
        }
    }

    pub fn watches(&self, id: &ObjectId) -> bool {
        self.watched.contains_key(id)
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
            watched.memory.lock().wrote = Some(Wrote::new(&reply));
            self.cache.lock().put_object(id.clone(), reply);
            self.feeds_of(id).iter().take(1).for_each(|objects| objects.expect(Key::Object(id.clone())));
        }
    }

    /// `reply` is that to the very write which has left something outdated.
    pub fn outdate(&self, id: &ObjectId, outdated: &Outdated, reply: &Value) {
        if let Some(watched) = self.watched.get(id) {
            watched.memory.lock().outdate(outdated, reply);
        }
    }

    /// The health of an object as it stands. It must have been prepared.
    pub async fn look(&self, id: &ObjectId) -> Verdict {
        let Some(watched) = self.watched.get(id) else { return Verdict::of(Health::exists()) };
        if id.group_kind() == kinds::CLAIM && watched.memory.lock().waits_for_consumer.is_none() {
            let claim = self.cache.lock().object(id).filter(|claim| claim["status"]["phase"] != "Bound").cloned();
            if let Some(claim) = claim {
                let waits = self.waits_for_consumer(&claim).await;
                watched.memory.lock().waits_for_consumer = Some(waits);
            }
        }
        judge::judge(&watched.subject, &self.cache.lock(), &mut watched.memory.lock(), self.patience, Instant::now())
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
    pub async fn settled(&self, id: &ObjectId) -> Result<Health, Failure> {
        let Some(watched) = self.watched.get(id) else { return Ok(Health::exists()) };
        let failed = |error: RequestError| Failure::of_request(id, &error);
        self.prepare(id).await.map_err(failed)?;
        let changed = self.cache.lock().subscribe(id);
        loop {
            let verdict = self.look(id).await;
            if watched.memory.lock().reported.replace(verdict.health.clone()).as_ref() != Some(&verdict.health) {
                let reason = self.api.events.redactor.scrub(&verdict.health.reason);
                self.api
                    .events
                    .emit(Event::Health { object: id.clone(), health: Health { reason, ..verdict.health.clone() } });
            }
            watched.blocked_by.send_replace(verdict.blocked_by.clone());
            match verdict.health.state {
                State::Failed | State::Missing => return Err(self.explain(id, verdict, "").await),
                state if state.is_settled() => return Ok(verdict.health),
                _ => self.follow(id),
            }
            if let Some(uid) = &verdict.inquire {
                let _turn = self.inquiries.acquire().await;
                let events = report::events(&self.api, id.namespace.as_deref(), uid).await;
                watched.memory.lock().learn(Clues::new(uid, events));
                continue;
            }
            self.wait(&changed, &self.feeds_of(id), verdict.recheck).await.map_err(failed)?;
        }
    }

    /// Waits until a broken pod of an earlier revision, other than these, holds up a StatefulSet that is being waited for.
    pub async fn blocking_pod(&self, id: &ObjectId, except: &BTreeSet<String>) -> Option<BlockingPod> {
        let blocked_by = &self.watched.get(id)?.blocked_by;
        let is_new = |pod: &Option<BlockingPod>| pod.as_ref().is_some_and(|pod| !except.contains(&pod.name));
        blocked_by.subscribe().wait_for(is_new).await.ok()?;
        blocked_by.send_replace(None)
    }

    /// Waits until the object with this uid no longer exists. `lingering` is what was last seen of it.
    pub async fn gone(&self, collection: &Collection, lingering: Value) -> Result<(), RequestError> {
        let (id, uid) = (collection.id(lingering.name()), lingering.uid().to_owned());
        let mut filter =
            if self.app.owns(&lingering) { Filter::labels(self.app.selector()) } else { Filter::name(&id.name) };
        let changed = self.cache.lock().subscribe(&id);
        let mut reported = None;
        loop {
            let feed = self.feeds.get(collection, &filter, Content::Objects);
            feed.follow();
            feed.listed().await?;
            loop {
                let reason = match self.cache.lock().object(&id).filter(|object| object.uid() == uid) {
                    Some(object) => report::why_lingering(object),
                    None => break,
                };
                if reported.replace(reason.clone()).as_ref() != Some(&reason) {
                    self.api
                        .events
                        .emit(Event::Health { object: id.clone(), health: Health::new(State::Draining, reason) });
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

    /// As [`Self::gone`], for a caller that does not itself stop at the deadline.
    pub async fn gone_by_deadline(&self, collection: &Collection, lingering: Value) -> Result<(), RequestError> {
        let id = collection.id(lingering.name());
        tokio::time::timeout_at(self.api.deadline.at(), self.gone(collection, lingering)).await.unwrap_or_else(|_| {
            Err(RequestError {
                request: format!("wait until {id} is gone"),
                cause: Cause::Deadline(self.why_lingering(&id)),
            })
        })
    }

    /// Why an object that is being deleted is still there.
    pub fn why_lingering(&self, id: &ObjectId) -> Option<String> {
        self.cache.lock().object(id).filter(|object| object.is_terminating()).map(report::why_lingering)
    }

    /// A failure with the cause, the last log lines and the events.
    pub async fn explain(&self, id: &ObjectId, verdict: Verdict, when: &str) -> Failure {
        let _turn = self.inquiries.acquire().await;
        report::failure(&self.api.with_deadline(Duration::from_secs(5)), id, verdict, when).await
    }

    async fn wait(&self, changed: &Notify, feeds: &[Arc<Feed>], recheck: Option<Instant>) -> Result<(), RequestError> {
        let broken = futures::future::select_all(feeds.iter().map(|feed| Box::pin(feed.broken())));
        tokio::select! {
            () = changed.notified() => Ok(()),
            () = sleep_until(recheck.unwrap_or_else(Instant::now)), if recheck.is_some() => Ok(()),
            (error, ..) = broken => match error.cause {
                // The run has the same deadline, and says what was still being waited for.
                Cause::Deadline(_) => std::future::pending().await,
                _ => Err(error),
            },
        }
    }
}
