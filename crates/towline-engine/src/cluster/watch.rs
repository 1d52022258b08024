//! A list followed by a watch that outlives dropped connections and expired versions.

use std::time::Duration;

use bytes::BytesMut;
use http_body_util::BodyExt as _;
use kube::client::Body;
use serde_json::Value;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::codec::{AnyDelimiterCodec, Decoder as _};

use super::api::{Filter, Listed};
use super::client::Lane;
use super::resource::Collection;
use super::run::Api;
use super::transport::Call;
use crate::object::Meta;
use crate::report::Result;

const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
/// The server ends each watch after this long. Silence for much longer therefore means a dead connection.
const SERVER_TIMEOUT: &str = "45";
const LONGEST_SILENCE: Duration = Duration::from_secs(55);
/// Keeps a server that ends every watch at once from being asked in a tight loop.
const PAUSE_BETWEEN_WATCHES: Duration = Duration::from_millis(250);

pub(crate) enum WatchEvent {
    /// Everything that exists at this version. Whatever else was known is gone.
    Listed {
        objects: Vec<Listed>,
        version: String,
    },
    Changed(Value),
    Deleted(Value),
}

pub(crate) struct Watcher {
    api: Api,
    collection: Collection,
    filter: Filter,
    state: WatchState,
    not_before: Instant,
}

enum WatchState {
    /// A list comes first.
    Unlisted,
    /// A watch is to be opened at this version.
    Disconnected(String),
    /// Everything up to this version has been handed out.
    Watching(String, Stream),
}

struct Stream {
    body: Body,
    unread: BytesMut,
    /// Used without `FramedRead`, which would pass on the half line of a connection that was cut.
    lines: AnyDelimiterCodec,
    _shared_lane: Option<OwnedSemaphorePermit>,
}

impl Watcher {
    pub fn new(api: &Api, collection: Collection, filter: Filter) -> Self {
        Self { api: api.clone(), collection, filter, state: WatchState::Unlisted, not_before: Instant::now() }
    }

    /// Fails only for what a retry cannot fix: a refusal, or the deadline.
    pub async fn next(&mut self) -> Result<WatchEvent> {
        loop {
            if let Some(event) = self.step().await? {
                return Ok(event);
            }
        }
    }

    /// The state changes only after the last `await`, so a step that is dropped loses no event.
    async fn step(&mut self) -> Result<Option<WatchEvent>> {
        match &mut self.state {
            WatchState::Unlisted => {
                let (objects, version) = self.api.list_unparsed(&self.collection, &self.filter).await?;
                self.state = WatchState::Disconnected(version.clone());
                return Ok(Some(WatchEvent::Listed { objects, version }));
            }
            WatchState::Disconnected(version) => {
                let version = version.clone();
                self.state = match self.open(&version).await {
                    Err(error) if error.code() == Some(410) => WatchState::Unlisted,
                    stream => WatchState::Watching(version, stream?),
                };
            }
            WatchState::Watching(version, stream) => match stream.next_event().await {
                None => self.state = WatchState::Disconnected(version.clone()),
                // An error, most often an expired version. A new list is right for all of them.
                Some(event) if event["object"].version().is_empty() => self.state = WatchState::Unlisted,
                Some(mut event) => {
                    let object = event["object"].take();
                    *version = object.version().into();
                    match event["type"].text() {
                        "ADDED" | "MODIFIED" => return Ok(Some(WatchEvent::Changed(object))),
                        "DELETED" => return Ok(Some(WatchEvent::Deleted(object))),
                        _ => {}
                    }
                }
            },
        }
        Ok(None)
    }

    async fn open(&mut self, version: &str) -> Result<Stream> {
        sleep_until(self.not_before).await;
        self.not_before = Instant::now() + PAUSE_BETWEEN_WATCHES;
        let query = self.filter.query(&[
            ("watch", Some("true")),
            ("resourceVersion", Some(version)),
            ("allowWatchBookmarks", Some("true")),
            ("timeoutSeconds", Some(SERVER_TIMEOUT)),
        ]);
        let mut call = Call::get(format!("watch {}", self.collection.describe()), self.collection.path() + &query);
        let shared_lane = self.api.cluster.0.shared_watches.clone().try_acquire_owned().ok();
        if shared_lane.is_none() {
            call.lane = Lane::Dedicated;
        }
        if self.filter.metadata_only {
            call.accept = METADATA;
        }
        let lines = AnyDelimiterCodec::new(b"\n".into(), Vec::new());
        Ok(Stream { body: self.api.stream(&call).await?, unread: BytesMut::new(), lines, _shared_lane: shared_lane })
    }
}

impl Stream {
    /// `None` once the stream has ended, in whatever way.
    async fn next_event(&mut self) -> Option<Value> {
        loop {
            if let Some(line) = self.lines.decode(&mut self.unread).ok()? {
                return Some(serde_json::from_slice(&line).unwrap_or_default());
            }
            let frame = timeout(LONGEST_SILENCE, self.body.frame()).await.ok()??.ok()?;
            self.unread.extend_from_slice(frame.data_ref().map_or(&[], |data| data));
        }
    }
}
