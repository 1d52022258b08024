//! One list and watch for each collection and filter, however many objects wait on it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use super::cache::{Cache, CacheKey};
use crate::cluster::{Api, Collection, Filter, WatchEvent, Watcher};
use crate::object::Meta;
use crate::report::{Cause, RequestError};

/// With several API servers, one may not yet serve a kind that another has called established.
const NEW_KIND_LAG: Duration = Duration::from_secs(10);

/// Which part of the cache a feed fills.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Content {
    Objects,
    Pods,
    ReplicaSets,
}

/// `None` until the first list is in.
type FeedState = Option<Result<(), RequestError>>;

pub(super) struct Feeds {
    api: Api,
    cache: Arc<Mutex<Cache>>,
    running: Mutex<HashMap<(Collection, Filter, Content), Arc<Feed>>>,
}

pub(super) struct Feed {
    state: watch::Receiver<FeedState>,
    follow: Arc<Notify>,
    written: Arc<Mutex<HashSet<CacheKey>>>,
    _task: AbortOnDropHandle<()>,
}

impl Feeds {
    pub fn new(api: &Api, cache: &Arc<Mutex<Cache>>) -> Self {
        Self { api: api.clone(), cache: cache.clone(), running: Mutex::default() }
    }

    pub fn get(&self, collection: &Collection, filter: &Filter, content: Content) -> Arc<Feed> {
        let start = || {
            let (sender, state) = watch::channel(None);
            let (follow, written) = (Arc::new(Notify::new()), Arc::<Mutex<_>>::default());
            let watcher = Watcher::new(&self.api, collection.clone(), filter.clone());
            let (cache, collection) = (self.cache.clone(), collection.clone());
            let writer = CacheWriter { cache, collection, content, known: HashSet::new(), written: written.clone() };
            let task = AbortOnDropHandle::new(tokio::spawn(writer.run(watcher, sender, follow.clone())));
            Arc::new(Feed { state, follow, written, _task: task })
        };
        self.running.lock().entry((collection.clone(), filter.clone(), content)).or_insert_with(start).clone()
    }
}

impl Feed {
    pub async fn listed(&self) -> Result<(), RequestError> {
        let mut state = self.state.clone();
        let listed = state.wait_for(Option::is_some).await;
        listed.ok().and_then(|state| state.clone()).unwrap_or_else(|| Err(ended()))
    }

    /// Starts the watch. An app that is healthy in the first list never needs one.
    pub fn follow(&self) {
        self.follow.notify_one();
    }

    /// The object has come into the cache as a write's reply, and may be deleted before this feed has seen it.
    pub fn expect(&self, key: CacheKey) {
        self.written.lock().insert(key);
    }

    pub async fn broken(&self) -> RequestError {
        let mut state = self.state.clone();
        let failed = state.wait_for(|state| matches!(state, Some(Err(_)))).await;
        failed.ok().and_then(|state| state.clone()?.err()).unwrap_or_else(ended)
    }
}

fn ended() -> RequestError {
    RequestError { request: "watch".into(), cause: Cause::Network("the watch was shut down".into()) }
}

struct CacheWriter {
    cache: Arc<Mutex<Cache>>,
    collection: Collection,
    content: Content,
    /// What this feed has put into the cache, so that a new list can tell what is gone.
    known: HashSet<CacheKey>,
    written: Arc<Mutex<HashSet<CacheKey>>>,
}

impl CacheWriter {
    async fn run(mut self, mut watcher: Watcher, state: watch::Sender<FeedState>, follow: Arc<Notify>) {
        let started = Instant::now();
        loop {
            match watcher.next().await {
                Ok(update) => self.apply(update),
                Err(error) if error.code() == Some(404) && started.elapsed() < NEW_KIND_LAG => {
                    sleep(Duration::from_millis(200)).await;
                    continue;
                }
                Err(error) => {
                    state.send_replace(Some(Err(error)));
                    return;
                }
            }
            if state.borrow().is_none() {
                state.send_replace(Some(Ok(())));
                follow.notified().await;
            }
        }
    }

    fn apply(&mut self, update: WatchEvent) {
        match update {
            WatchEvent::Listed { objects, version } => {
                let mut before = std::mem::take(&mut self.known);
                before.extend(self.written.lock().iter().cloned());
                for object in objects {
                    self.put(object.parse(&self.collection.resource));
                }
                for key in before.difference(&self.known) {
                    self.cache.lock().remove(key, &version, None);
                }
            }
            WatchEvent::Changed(object) => self.put(object),
            WatchEvent::Deleted(object) => {
                let key = CacheKey::of(&self.collection, self.content, &object);
                self.known.remove(&key);
                let version = object.version().to_owned();
                self.cache.lock().remove(&key, &version, Some(object));
            }
        }
    }

    fn put(&mut self, object: Value) {
        let key = CacheKey::of(&self.collection, self.content, &object);
        self.cache.lock().put(&key, object);
        self.known.insert(key);
    }
}
