//! Following a collection by list and watch, and acting on a local copy of it.
//!
//! It stands in for the watcher of `kube`, which needs the client that [`crate::api`] does without.

use std::collections::BTreeMap;
use std::sync::Arc;

use http_body_util::BodyExt;
use serde_json::Value;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::api::{self, Api, JSON, RETRY_PAUSE, Reply, text};

pub(crate) enum Change {
    /// Everything that exists now. Whatever is missing has been deleted.
    Listed(Vec<Value>),
    Written(Value),
    Deleted(Value),
}

/// How much of each object to fetch.
#[derive(Clone, Copy)]
pub(crate) enum Detail {
    Whole,
    Metadata,
}

impl Detail {
    /// The Accept headers for a list and for a watch.
    fn accept(self) -> (&'static str, &'static str) {
        match self {
            Self::Whole => (JSON, JSON),
            Self::Metadata => (
                "application/json;g=meta.k8s.io;v=v1;as=PartialObjectMetadataList",
                "application/json;g=meta.k8s.io;v=v1;as=PartialObjectMetadata",
            ),
        }
    }
}

/// Reports every change to a collection, for ever.
pub(crate) async fn follow(api: &Api, path: &str, detail: Detail, mut report: impl FnMut(Change)) {
    loop {
        if let Err(error) = list_and_watch(api, path, detail, &mut report).await {
            api::log_failure(path, &error);
        }
        tokio::time::sleep(RETRY_PAUSE).await;
    }
}

async fn list_and_watch(api: &Api, path: &str, detail: Detail, report: &mut impl FnMut(Change)) -> Reply<()> {
    let (as_list, as_watch) = detail.accept();
    let list = api::read_json(api.open(path, as_list).await?).await?;
    report(Change::Listed(api::items(&list["items"]).to_vec()));

    let separator = if path.contains('?') { '&' } else { '?' };
    let version = text(&list["metadata"]["resourceVersion"]);
    let mut body = api.open(&format!("{path}{separator}watch=true&resourceVersion={version}"), as_watch).await?;
    let mut pending = Vec::new();
    while let Some(Ok(frame)) = body.frame().await {
        pending.extend_from_slice(frame.data_ref().map_or(&[], |data| data));
        let Some(end) = pending.iter().rposition(|&byte| byte == b'\n') else { continue };
        for event in serde_json::Deserializer::from_slice(&pending[..end]).into_iter::<Event>() {
            match event {
                Ok(Event { r#type: EventType::Added | EventType::Modified, object }) => report(Change::Written(object)),
                Ok(Event { r#type: EventType::Deleted, object }) => report(Change::Deleted(object)),
                // An error event, such as for an expired version: list again.
                Err(_) => return Ok(()),
            }
        }
        pending.drain(..=end);
    }
    Ok(())
}

#[derive(serde::Deserialize)]
struct Event {
    r#type: EventType,
    object: Value,
}

#[derive(serde::Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum EventType {
    Added,
    Modified,
    Deleted,
}

type Objects = BTreeMap<(String, String), Arc<Value>>;

/// A copy of a collection that keeps itself current.
#[derive(Clone)]
pub(crate) struct Mirror(watch::Receiver<Objects>);

impl Mirror {
    pub fn start(api: &Api, path: &str, detail: Detail, tasks: &mut JoinSet<()>) -> Self {
        let (sender, receiver) = watch::channel(Objects::new());
        let (api, path) = (api.clone(), path.to_owned());
        let key = |object: &Value| (api::namespace(object).to_owned(), api::name(object).to_owned());
        let report = move |change| {
            sender.send_modify(|objects| match change {
                Change::Listed(all) => *objects = all.into_iter().map(|one| (key(&one), Arc::new(one))).collect(),
                Change::Written(object) => drop(objects.insert(key(&object), Arc::new(object))),
                Change::Deleted(object) => drop(objects.remove(&key(&object))),
            });
        };
        tasks.spawn(async move { follow(&api, &path, detail, report).await });
        Self(receiver)
    }

    pub fn all(&self) -> Vec<Arc<Value>> {
        self.0.borrow().values().cloned().collect()
    }

    /// `namespace` is empty for a kind that has none.
    pub fn get(&self, namespace: &str, name: &str) -> Option<Arc<Value>> {
        self.0.borrow().get(&(namespace.to_owned(), name.to_owned())).cloned()
    }
}

/// Something that moves the cluster towards what its objects ask for.
pub(crate) trait Controller: Send + Sync + 'static {
    /// The collections whose changes call for another look.
    fn sources(&self) -> Vec<Mirror>;

    /// Looks at everything, and gives the outcome of each write.
    fn reconcile(&self) -> impl Future<Output = Vec<Reply<()>>> + Send;
}

pub(crate) async fn run(controller: impl Controller) {
    let mut sources = controller.sources();
    loop {
        let failures: Vec<_> = controller.reconcile().await.into_iter().filter_map(Result::err).collect();
        failures.iter().for_each(|error| api::log_failure("reconcile", error));
        let changes = sources.iter_mut().map(|source| Box::pin(source.0.changed()));
        tokio::select! {
            _ = futures::future::select_all(changes) => {}
            () = tokio::time::sleep(RETRY_PAUSE), if !failures.is_empty() => {}
        }
        // Lets a burst of changes, our own writes among them, arrive before the next look.
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
}
