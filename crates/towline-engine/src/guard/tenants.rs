//! What others have in a Namespace, or of a CRD's kind, that must not go with it. No consent lifts these guards.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::{try_join, try_join_all};
use serde_json::Value;
use towline_render::ObjectId;

use super::{Guard, is_marked_keep};
use crate::cluster::{Api, Collection, Discovery, Filter, Resource};
use crate::object::{AppId, Meta, kinds};
use crate::record::{Store, record_holders};
use crate::report::Result;

/// Objects with their metadata alone.
type Contents = Vec<(ObjectId, Value)>;

/// Another app's record or objects, or anybody's object that is marked to be kept.
pub(super) async fn held_for_others(
    api: &Api,
    app: Option<&AppId>,
    id: &ObjectId,
    live: &Value,
) -> Result<Option<Guard>> {
    let found = match id.group_kind() {
        kinds::NAMESPACE => in_namespace(api, app, &id.name).await,
        kinds::CRD => match Resource::defined_by(live).next() {
            Some(resource) => of_kind(api, resource).await,
            None => return Ok(None),
        },
        _ => return Ok(None),
    };
    let (holders, contents) = match found {
        Err(error) if error.is_forbidden() => {
            return Ok(Some(Guard::firm(format!("another app may use it: {error}"))));
        }
        found => found?,
    };
    if let Some(other) = holders.iter().find(|holder| Some(*holder) != app) {
        return Ok(Some(Guard::firm(format!("app {other} still uses it"))));
    }
    // These have copies of their workload's annotations, also of those that were removed since.
    let is_copy = |id: &ObjectId, object: &Value| {
        matches!(id.group_kind(), kinds::REPLICA_SET | ("apps", "ControllerRevision")) && object.controller().is_some()
    };
    let is_kept =
        |(id, object): &&(ObjectId, Value)| is_marked_keep(object) && !object.is_terminating() && !is_copy(id, object);
    let kept = contents.iter().find(is_kept);
    Ok(kept.map(|(kept, _)| Guard::firm(format!("it still holds {kept}, which is marked to be kept"))))
}

async fn of_kind(api: &Api, resource: Resource) -> Result<(Vec<AppId>, Contents)> {
    let everywhere = Arc::new(resource).within(None);
    let objects = api.list(&everywhere, &Filter::default().metadata()).await?;
    let holders = objects.iter().filter_map(AppId::of).collect();
    Ok((holders, objects.into_iter().map(|object| (everywhere.id(object.name()), object)).collect()))
}

async fn in_namespace(api: &Api, app: Option<&AppId>, namespace: &str) -> Result<(Vec<AppId>, Contents)> {
    let (at_home, contents) = try_join(record_holders(api, namespace), contents(api, namespace)).await?;
    Ok(([at_home, tenants(api, app, &contents).await].concat(), contents))
}

async fn contents(api: &Api, namespace: &str) -> Result<Contents> {
    let discovery = Discovery::read(api).await?;
    // The labels of Endpoints are their Service's, and listing them earns a warning that they are deprecated.
    let kinds = discovery
        .preferred()
        .filter(|resource| resource.namespaced && !["Endpoints", "Event"].contains(&&*resource.kind));
    let collections: Vec<_> = kinds.map(|resource| resource.within(Some(namespace))).collect();
    let lists = try_join_all(collections.iter().map(|collection| list(api, collection))).await?;
    let lists = collections.iter().zip(lists);
    Ok(lists.flat_map(|(collection, list)| list.into_iter().map(|one| (collection.id(one.name()), one))).collect())
}

/// The other apps that have some of these objects, whatever their home namespace.
async fn tenants(api: &Api, app: Option<&AppId>, contents: &Contents) -> Vec<AppId> {
    let mut claimed: BTreeMap<AppId, Vec<_>> = BTreeMap::new();
    for (id, object) in contents.iter().filter(|(_, object)| !object.is_terminating()) {
        if let Some(other) = AppId::of(object).filter(|other| Some(other) != app) {
            claimed.entry(other).or_default().push(id);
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
    tenants
}

async fn list(api: &Api, collection: &Collection) -> Result<Vec<Value>> {
    let (filter, resource) = (&Filter::default().metadata(), &collection.resource);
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
