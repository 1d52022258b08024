//! What the cluster has of an app.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Value, json};
use towline_render::ObjectId;

use super::autoscale::Autoscalers;
use super::prune::{Found, Leftover};
use super::read::{Wanted, read_live};
use super::{Desired, Terms};
use crate::Error;
use crate::app::{AppId, CREATED_FOR};
use crate::cluster::{Api, Collection, Commit, Discovery, Listed, Lookup};
use crate::kinds::Meta;
use crate::record::Item;

/// The cluster's side of a plan.
pub(super) struct Live {
    pub objects: HashMap<ObjectId, Listed>,
    pub autoscalers: Autoscalers,
    pub home: Home,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Home {
    Present,
    /// To be created as this, before the record can be.
    Missing(Value),
    /// Being deleted.
    Leaving(Value),
}

impl Live {
    /// Those that do not exist, or are on their way out.
    pub fn absent(&self, desired: &[Desired]) -> BTreeSet<ObjectId> {
        let ids = desired.iter().map(|desired| &desired.id);
        ids.filter(|id| self.objects.get(id).is_none_or(Listed::is_terminating)).cloned().collect()
    }

    pub fn of(&self, desired: &Desired) -> Option<Value> {
        self.objects.get(&desired.id).map(|object| object.parse(&desired.collection.resource))
    }
}

/// Everything at once, so that it takes one round trip.
pub(super) async fn read(
    api: &Api,
    app: &AppId,
    discovery: &Discovery,
    (desired, recorded): (&[Desired], Vec<&Item>),
    is_installed: bool,
) -> Result<Live, Error> {
    let mut wanted = Wanted::new();
    let declared = desired.iter().map(|desired| (&desired.id, desired.collection.resource.api_version()));
    for (id, api_version) in declared.chain(recorded.iter().map(|item| (&item.id, item.api_version.clone()))) {
        // A kind that is not served yet has no objects.
        if let Some(resource) = discovery.any_version(&api_version, &id.kind) {
            wanted.entry(resource.within(id.namespace.as_deref())).or_default().insert(id.name.clone());
        }
    }
    let home = async {
        let namespace = match is_installed {
            true => return Ok(Home::Present),
            false => api.get(&Collection::namespaces(), &app.namespace).await,
        };
        let metadata = json!({"name": app.namespace, "annotations": {CREATED_FOR: app.name}});
        match namespace {
            Ok(None) => Ok(Home::Missing(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}))),
            Ok(Some(namespace)) if namespace.is_terminating() => Ok(Home::Leaving(namespace)),
            // An account that is confined to a namespace has been given one that exists.
            Err(error) if !error.is_forbidden() => Err(error),
            _ => Ok(Home::Present),
        }
    };
    let (objects, autoscalers, home) =
        futures::try_join!(read_live(api, app, &wanted, is_installed), Autoscalers::read(api, desired), home)?;
    Ok(Live { objects, autoscalers, home })
}

pub(super) fn leftover(item: Item, discovery: &Discovery, live: &Live) -> Leftover {
    let found = match (discovery.find(&item.api_version, &item.id.kind), live.objects.get(&item.id)) {
        (Lookup::Served(resource) | Lookup::OtherVersion(resource), Some(object)) => {
            Found::Live(resource.within(item.id.namespace.as_deref()), object.parse(&resource))
        }
        (Lookup::Broken, _) => Found::Unknown,
        _ => Found::Absent,
    };
    Leftover { item, found }
}

impl Home {
    /// As it will be created: as the app declares it, or else bare, which the server is asked about.
    pub(super) async fn check(self, api: &Api, terms: &Terms, declared: Option<&Desired>) -> Result<Self, Error> {
        match (self, declared) {
            (Self::Missing(_), Some(declared)) => Ok(Self::Missing((*declared.payload).clone())),
            (Self::Missing(namespace), None) if !terms.options.read_only => {
                match api
                    .create(&Collection::namespaces(), &namespace, &terms.settings.field_manager, Commit::DryRun)
                    .await
                {
                    Err(error) if !error.is_conflict() => Err(error.into()),
                    _ => Ok(Self::Missing(namespace)),
                }
            }
            (home, _) => Ok(home),
        }
    }
}
