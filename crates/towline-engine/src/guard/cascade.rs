//! What holds data and would go with a custom resource, since the garbage collector follows owners at any depth.

use std::collections::{BTreeSet, HashMap};

use futures::future::try_join_all;
use serde_json::Value;
use towline_render::ObjectId;

use crate::cluster::{Api, Collection, Discovery, Filter, Lookup, Resource};
use crate::object::Meta;
use crate::report::Result;

pub(super) enum Cascade {
    Harmless,
    Takes(ObjectId),
    /// Objects of this kind own data, and cannot be listed to see who owns them.
    Unknown(String),
}

/// An operator makes the claims of a database or the Namespace of a tenant, and has them deleted with its resource.
///
/// Owners can only be followed upwards, so this starts from all that holds data, with one list for each kind on the way.
pub(super) async fn trace(api: &Api, id: &ObjectId, uid: &str) -> Result<Cascade> {
    let (namespace, all) = (id.namespace.as_deref(), &Filter::default().metadata());
    let mut holders = vec![Collection::claims(namespace)];
    if namespace.is_none() {
        let volumes = Resource::built_in("v1", "PersistentVolume", "persistentvolumes", false).within(None);
        holders.extend([Collection::namespaces(), volumes]);
    }
    let lists = try_join_all(holders.iter().map(|holder| api.list(holder, all))).await?;
    let data =
        holders.iter().zip(lists).flat_map(|(holder, list)| list.into_iter().map(|one| (holder.id(one.name()), one)));
    // Each object that holds data, with the ancestor that the search has reached, at first itself.
    let mut ancestors: Vec<_> = data.collect();
    let (mut discovery, mut listed, mut by_uid) = (None, BTreeSet::new(), HashMap::new());
    loop {
        if let Some((data, _)) = ancestors.iter().find(|(_, object)| owners(object).any(|owner| owner["uid"] == uid)) {
            return Ok(Cascade::Takes(data.clone()));
        }
        let kinds = ancestors.iter().flat_map(|(_, object)| owners(object));
        let kinds = kinds.map(|owner| (owner["apiVersion"].text().to_owned(), owner["kind"].text().to_owned()));
        for (api_version, kind) in kinds.filter(|kind| listed.insert(kind.clone())).collect::<Vec<_>>() {
            let discovery = match &mut discovery {
                Some(known) => known,
                None => discovery.insert(Discovery::read(api).await?),
            };
            let objects = match discovery.find(&api_version, &kind) {
                // What has no namespace cannot be owned by what has one.
                Lookup::Served(resource) | Lookup::OtherVersion(resource)
                    if resource.namespaced || namespace.is_none() =>
                {
                    api.list_if_possible(&resource.within(namespace), all).await
                }
                Lookup::Broken => None,
                _ => continue,
            };
            let Some(objects) = objects else { return Ok(Cascade::Unknown(kind)) };
            by_uid.extend(objects.into_iter().map(|object| (object.uid().to_owned(), object)));
        }
        // Each ancestor is taken once, so that a cycle of owners ends.
        let steps = ancestors.iter().flat_map(|(data, object)| owners(object).map(move |owner| (data, owner)));
        ancestors =
            steps.filter_map(|(data, owner)| Some((data.clone(), by_uid.remove(owner["uid"].text())?))).collect();
        if ancestors.is_empty() {
            return Ok(Cascade::Harmless);
        }
    }
}

/// A pod's own claim is scratch space, which goes whenever the pod does.
fn owners(object: &Value) -> impl Iterator<Item = &Value> {
    object["metadata"]["ownerReferences"].items().iter().filter(|owner| owner["kind"] != "Pod")
}
