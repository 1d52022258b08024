//! A Namespace or a CRD that another app uses.

use std::collections::BTreeMap;

use futures::future::{try_join, try_join_all};
use serde_json::Value;
use towline_render::ObjectId;

use super::Guard;
use crate::cluster::{Api, Collection, Discovery, Filter, Resource};
use crate::object::{APP_LABEL, AppId, Meta, kinds};
use crate::record::{Store, record_holders};
use crate::report::Result;

/// Another app's record or objects in a Namespace, or its objects of a CRD's kind. No consent lifts these.
pub(super) async fn other_apps(api: &Api, app: Option<&AppId>, id: &ObjectId, live: &Value) -> Result<Option<Guard>> {
    let holders = match id.group_kind() {
        kinds::NAMESPACE => try_join(record_holders(api, &id.name), tenants(api, app, &id.name))
            .await
            .map(|(at_home, tenants)| [at_home, tenants].concat()),
        kinds::CRD => match Resource::defined_by(live).next() {
            Some(resource) => {
                let everywhere = std::sync::Arc::new(resource).within(None);
                let objects = api.list(&everywhere, &Filter::labels(APP_LABEL).metadata()).await;
                objects.map(|objects| objects.iter().filter_map(AppId::of).collect())
            }
            None => return Ok(None),
        },
        _ => return Ok(None),
    };
    match holders {
        Ok(holders) => {
            let other = holders.iter().find(|holder| Some(*holder) != app);
            Ok(other.map(|other| Guard::firm(format!("app {other} still uses it"))))
        }
        Err(error) if error.is_forbidden() => Ok(Some(Guard::firm(format!("another app may use it: {error}")))),
        Err(error) => Err(error),
    }
}

/// The other apps that have objects in a namespace, whatever their home namespace.
async fn tenants(api: &Api, app: Option<&AppId>, namespace: &str) -> Result<Vec<AppId>> {
    let discovery = Discovery::read(api).await?;
    // The labels of Endpoints are their Service's, and listing them earns a warning that they are deprecated.
    let kinds = discovery.preferred().filter(|resource| resource.namespaced && resource.kind != "Endpoints");
    let collections: Vec<_> = kinds.map(|resource| resource.within(Some(namespace))).collect();
    let lists = try_join_all(collections.iter().map(|collection| labelled(api, collection))).await?;
    let mut claimed: BTreeMap<AppId, Vec<_>> = BTreeMap::new();
    for (collection, list) in collections.iter().zip(lists) {
        for object in list.iter().filter(|object| !object.is_terminating()) {
            if let Some(other) = AppId::of(object).filter(|other| Some(other) != app) {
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
    // Few accounts may list every kind, so a refusal counts only for the kinds that serve or hold data.
    let matters = matches!((&*resource.group, &*resource.kind), kinds::CLAIM | kinds::DEPLOYMENT | kinds::STATEFUL_SET);
    match api.list(collection, filter).await {
        Err(error) if !matters && matches!(error.code(), Some(403..=405)) => Ok(Vec::new()),
        result => result,
    }
}
