//! What the cluster has of an app.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use futures::future::try_join_all;
use serde_json::{Value, json};
use towline_render::ObjectId;

use super::autoscale::Autoscalers;
use super::prune::{Found, Leftover};
use super::read::{Wanted, read_collection, read_live};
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

    /// For [`Terms::dependents`].
    pub fn dependents(&self, deleted: &BTreeSet<ObjectId>) -> BTreeMap<String, ObjectId> {
        let staying = self.objects.iter().filter(|(id, _)| !deleted.contains(id));
        let owned = staying.filter_map(|(id, object)| Some((<[String; 1]>::try_from(object.owner_uids()).ok()?, id)));
        // Sorted, so that one plan names the same object as the next.
        owned.collect::<BTreeSet<_>>().into_iter().map(|([owner], id)| (owner, id.clone())).collect()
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
    (desired, retiring): (&[Desired], &[Item]),
    untouched: Vec<&Item>,
    is_installed: bool,
) -> Result<Live, Error> {
    let mut wanted = Wanted::new();
    let declared = desired.iter().map(|desired| (&desired.id, desired.collection.resource.api_version()));
    for (id, api_version) in declared.chain(retiring.iter().map(|item| (&item.id, item.api_version.clone()))) {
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
    let (mut objects, bystanders, autoscalers, home) = futures::try_join!(
        read_live(api, app, &wanted, is_installed),
        read_bystanders(api, app, discovery, untouched, retiring),
        Autoscalers::read(api, desired),
        home
    )?;
    objects.extend(bystanders);
    Ok(Live { objects, autoscalers, home })
}

/// The objects beyond the targets that one which goes may own. An account may have rights to its targets alone.
async fn read_bystanders(
    api: &Api,
    app: &AppId,
    discovery: &Discovery,
    untouched: Vec<&Item>,
    retiring: &[Item],
) -> crate::cluster::Result<Vec<(ObjectId, Listed)>> {
    let places: BTreeSet<_> = retiring.iter().map(|item| &item.id.namespace).collect();
    let mut wanted = Wanted::new();
    for Item { id, api_version, .. } in untouched {
        if let Some(resource) = discovery.any_version(api_version, &id.kind)
            && (places.contains(&None) || places.contains(&id.namespace))
        {
            wanted.entry(resource.within(id.namespace.as_deref())).or_default().insert(id.name.clone());
        }
    }
    let reads = wanted.iter().map(|(collection, names)| async move {
        match read_collection(api, app, collection, names, true).await {
            Err(error) if error.is_forbidden() => Ok(Vec::new()),
            result => result,
        }
    });
    Ok(try_join_all(reads).await?.into_iter().flatten().collect())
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
