//! The other apps that have objects in a namespace, wherever they are at home.

use std::collections::BTreeMap;

use futures::future::try_join_all;
use serde_json::Value;

use crate::app::{APP_LABEL, AppId};
use crate::cluster::{Api, Collection, Discovery, Filter, Result};
use crate::kinds::{self, Meta};
use crate::record::Store;

pub(super) async fn of(api: &Api, app: &AppId, namespace: &str) -> Result<Vec<AppId>> {
    let discovery = Discovery::read(api).await?;
    // The labels of Endpoints are their Service's, and listing them earns a warning that they are deprecated.
    let kinds = discovery.preferred().filter(|resource| resource.namespaced && resource.kind != "Endpoints");
    let collections: Vec<_> = kinds.map(|resource| resource.within(Some(namespace))).collect();
    let lists = try_join_all(collections.iter().map(|collection| labelled(api, collection))).await?;
    let mut claimed: BTreeMap<AppId, Vec<_>> = BTreeMap::new();
    for (collection, list) in collections.iter().zip(lists) {
        for object in list.iter().filter(|object| !object.is_terminating()) {
            if let Some(other) = AppId::of(object).filter(|other| other != app) {
                claimed.entry(other).or_default().push(collection.id(object.name()));
            }
        }
    }
    let mut tenants = Vec::new();
    for (other, objects) in claimed {
        // A replicator copies a Secret into every namespace with its labels. Only the app's record tells a copy.
        let stored = Store::new(api, &other).read().await.ok().flatten();
        if stored.is_none_or(|stored| objects.iter().any(|id| stored.record.item(id).is_some())) {
            tenants.push(other);
        }
    }
    Ok(tenants)
}

async fn labelled(api: &Api, collection: &Collection) -> Result<Vec<Value>> {
    let (filter, resource) = (&Filter::labels(APP_LABEL).metadata(), &collection.resource);
    if !kinds::is_built_in(&resource.group) {
        // An unrelated add-on that is down must not hold the run until its deadline.
        return Ok(api.list_if_possible(collection, filter).await.unwrap_or_default());
    }
    // Hardly an account may list every kind, but it must see those that serve or hold data.
    let matters = matches!((&*resource.group, &*resource.kind), kinds::CLAIM | kinds::DEPLOYMENT | kinds::STATEFUL_SET);
    match api.list(collection, filter).await {
        Err(error) if !matters && matches!(error.code(), Some(403..=405)) => Ok(Vec::new()),
        result => result,
    }
}
