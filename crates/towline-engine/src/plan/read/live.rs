//! What the cluster has of an app, read with one labelled list for each kind and namespace.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use futures::future::try_join_all;
use serde_json::Value;
use towline_render::ObjectId;

use super::Input;
use super::autoscalers::Autoscalers;
use super::desired::Desired;
use super::home::Home;
use crate::canary::undo;
use crate::cluster::{Collection, Discovery, Listed};
use crate::record::Item;
use crate::report::Result;

/// An object that is not here has been confirmed not to exist.
pub(crate) struct Live {
    pub objects: HashMap<ObjectId, Listed>,
    pub autoscalers: Autoscalers,
    pub home: Home,
}

impl Live {
    /// Everything at once, so that it takes one round trip.
    pub async fn read(input: &Input<'_>, declared: &[Desired], retiring: &[Item]) -> Result<Self> {
        let (api, app, discovery) = (input.api, input.app(), &input.baseline.discovery);
        let recorded = |item: &Item| (item.id.clone(), item.api_version.clone());
        let wanted = declared.iter().map(|one| (one.id.clone(), one.collection.resource.api_version()));
        let wanted = by_collection(discovery, wanted.chain(retiring.iter().map(recorded)));
        let is_installed = input.baseline.stored.is_some();
        let reads = wanted.iter().map(|(collection, names)| {
            input.early.read_named(api, collection, names, Some(app).filter(|_| is_installed))
        });

        // What goes, or is replaced, may own objects outside the targets. An account may have rights to its targets alone.
        let going = retiring.iter().map(|item| &item.id).chain(declared.iter().map(|one| &one.id));
        let places: BTreeSet<_> = going.map(|id| &id.namespace).collect();
        let others = input.untouched().filter(|item| places.contains(&None) || places.contains(&item.id.namespace));
        let others = by_collection(discovery, others.map(recorded));
        let optional_reads = others.iter().map(|(collection, names)| async move {
            match api.read_named(collection, names, Some(app)).await {
                Err(error) if error.is_forbidden() => Ok(Vec::new()),
                result => result,
            }
        });
        let (objects, others) = (try_join_all(reads), try_join_all(optional_reads));
        let (objects, others, autoscalers, home) =
            futures::try_join!(objects, others, Autoscalers::read(input, declared), Home::read(input))?;
        let mut objects: HashMap<_, _> = objects.into_iter().chain(others).flatten().collect();
        // Weights and narrowed selectors are the canary's, and neither drift nor part of any change.
        for footprint in input.base.canary.iter().map(|canary| &canary.footprint) {
            let services = footprint.services.iter().map(|service| (&service.id, Collection::of(&service.id)));
            for (id, collection) in services.chain(footprint.routes.iter().map(|route| (&route.id, route.collection())))
            {
                if let Some(object) = objects.get_mut(id) {
                    let mut live = object.parse(&collection.resource);
                    undo(footprint, id, &mut live);
                    *object = Listed::of(&live);
                }
            }
        }
        Ok(Self { objects, autoscalers, home })
    }

    /// A recorded object, in whichever version of its kind is served now.
    pub fn of_item(&self, item: &Item, discovery: &Discovery) -> Option<(Collection, Value)> {
        let resource = discovery.any_version(&item.api_version, &item.id.kind)?;
        Some((resource.within(item.id.namespace.as_deref()), self.objects.get(&item.id)?.parse(&resource)))
    }

    pub fn of(&self, desired: &Desired) -> Option<Value> {
        self.objects.get(&desired.id).map(|object| object.parse(&desired.collection.resource))
    }
}

/// A kind that is not served yet has no objects, and is left out.
pub(super) fn by_collection(
    discovery: &Discovery,
    objects: impl Iterator<Item = (ObjectId, String)>,
) -> BTreeMap<Collection, BTreeSet<String>> {
    let mut names: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for (id, api_version) in objects {
        if let Some(resource) = discovery.any_version(&api_version, &id.kind) {
            names.entry(resource.within(id.namespace.as_deref())).or_default().insert(id.name);
        }
    }
    names
}
