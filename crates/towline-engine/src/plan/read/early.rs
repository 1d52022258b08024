//! The recorded objects, which are read while the app is rendered: most are still declared afterwards.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;
use towline_render::ObjectId;

use super::autoscalers::Autoscalers;
use super::live::by_collection;
use crate::cluster::{Api, Collection, Filter, Listed};
use crate::object::{AppId, kinds};
use crate::record::{Baseline, Store, Stored};
use crate::report::Result;

type Found = Vec<(ObjectId, Listed)>;

type List = AbortOnDropHandle<Result<Vec<Value>>>;

/// Dropping it ends the reads that nobody has asked for.
#[derive(Default)]
pub(crate) struct EarlyReads {
    objects: Mutex<BTreeMap<Collection, EarlyRead>>,
    /// The autoscalers, and the parts of the record.
    lists: Mutex<Vec<(Collection, Filter, List)>>,
}

struct EarlyRead {
    names: BTreeSet<String>,
    task: AbortOnDropHandle<Result<Found>>,
}

impl EarlyReads {
    pub async fn start(api: &Api, Baseline { app, discovery, stored, .. }: &Baseline) -> Self {
        let Some(Stored { record, .. }) = stored else { return Self::default() };
        let items = record.inventory.iter().filter(|item| item.policy.hook.is_none());
        let scalable = items.clone().map(|item| &item.id).filter(|id| kinds::has_replicas(id));
        let autoscalers = Autoscalers::collections(discovery, scalable).into_iter().map(|one| (one, Filter::default()));
        let start_list = |(collection, filter): (Collection, Filter)| {
            let (api, of, with) = (api.clone(), collection.clone(), filter.clone());
            (collection, filter, AbortOnDropHandle::new(tokio::spawn(async move { api.list(&of, &with).await })))
        };
        let lists = Vec::from_iter(autoscalers.chain([Store::new(api, app).parts()]).map(start_list));
        let wanted = by_collection(discovery, items.map(|item| (item.id.clone(), item.api_version.clone())));
        let start = |(collection, names): (Collection, BTreeSet<String>)| {
            let (api, app, of, those) = (api.clone(), app.clone(), collection.clone(), names.clone());
            let task = tokio::spawn(async move { api.read_named(&of, &those, Some(&app)).await });
            (collection, EarlyRead { names, task: AbortOnDropHandle::new(task) })
        };
        let objects = BTreeMap::from_iter(wanted.into_iter().map(start));
        // A render may keep this thread busy, and the requests must have left before that.
        tokio::time::sleep(Duration::from_millis(2)).await;
        Self { objects: objects.into(), lists: lists.into() }
    }

    /// As [`Api::list`].
    pub async fn list(&self, api: &Api, collection: &Collection, filter: &Filter) -> Result<Vec<Value>> {
        let early = self.lists.lock().extract_if(.., |(of, with, _)| of == collection && with == filter).next();
        if let Some((.., task)) = early
            && let Ok(list) = task.await
        {
            return list;
        }
        api.list(collection, filter).await
    }

    /// As [`Api::read_named`], which is asked only for what has not been read yet.
    pub async fn read_named(
        &self,
        api: &Api,
        collection: &Collection,
        names: &BTreeSet<String>,
        app: Option<&AppId>,
    ) -> Result<Found> {
        let Some(early) = self.objects.lock().remove(collection) else {
            return api.read_named(collection, names, app).await;
        };
        let others = names - &early.names;
        let (recorded, others) = futures::join!(early.task, api.read_named(collection, &others, None));
        let Ok(recorded) = recorded else { return api.read_named(collection, names, app).await };
        Ok(recorded?.into_iter().filter(|(id, _)| names.contains(&id.name)).chain(others?).collect())
    }
}
