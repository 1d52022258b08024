//! Reads many objects with few requests: one labelled list for each kind and namespace, all at once.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use futures::future::try_join_all;
use towline_render::ObjectId;

use crate::app::AppId;
use crate::cluster::{Api, Collection, Filter, Listed, Result};

/// Up to this many names are looked up one by one; for more, a list of all names is cheaper.
const SINGLE_LOOKUPS: usize = 8;

pub(crate) type Wanted = BTreeMap<Collection, BTreeSet<String>>;

/// An object that is not in the result has been confirmed not to exist. A failed read is an error.
pub(crate) async fn read_live(
    api: &Api,
    app: &AppId,
    wanted: &Wanted,
    is_installed: bool,
) -> Result<HashMap<ObjectId, Listed>> {
    let reads = wanted.iter().map(|(collection, names)| read_collection(api, app, collection, names, is_installed));
    Ok(try_join_all(reads).await?.into_iter().flatten().collect())
}

pub(super) async fn read_collection(
    api: &Api,
    app: &AppId,
    collection: &Collection,
    names: &BTreeSet<String>,
    is_installed: bool,
) -> Result<Vec<(ObjectId, Listed)>> {
    // An account may be allowed to read named objects and not to list them.
    let list = async |filter: Filter| match api.list_unparsed(collection, &filter).await {
        Err(error) if error.is_forbidden() => Ok(None),
        result => {
            result.map(|(items, _)| Some(items.into_iter().map(|item| (item.name(), item)).collect::<HashMap<_, _>>()))
        }
    };
    let mut found = HashMap::new();
    if is_installed && names.len() > 1 {
        found = list(Filter::labels(app.selector())).await?.unwrap_or_default();
        found.retain(|name, _| names.contains(name));
    }
    let mut missing: Vec<&String> = names.iter().filter(|name| !found.contains_key(*name)).collect();
    if missing.len() > SINGLE_LOOKUPS
        && let Some(existing) = list(Filter::default().metadata()).await?
    {
        missing.retain(|name| existing.contains_key(*name));
    }
    let lookups = try_join_all(
        missing.iter().map(|name| async { Ok(api.get(collection, name).await?.map(|object| Listed::of(&object))) }),
    )
    .await?;
    found.extend(missing.into_iter().zip(lookups).filter_map(|(name, object)| Some((name.clone(), object?))));
    Ok(found.into_iter().map(|(name, object)| (collection.id(&name), object)).collect())
}
