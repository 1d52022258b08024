//! Reads many objects by name with few requests.

use std::collections::{BTreeSet, HashMap};

use futures::future::try_join_all;
use towline_render::ObjectId;

use super::api::{Filter, Listed};
use super::resource::Collection;
use super::run::Api;
use crate::object::{AppId, kinds};
use crate::report::Result;

/// Up to this many names are looked up one by one; for more, a list of all names is cheaper.
const SINGLE_LOOKUPS: usize = 8;

impl Api {
    /// Those that exist. Most are expected to carry the labels of `app`.
    pub async fn read_named(
        &self,
        collection: &Collection,
        names: &BTreeSet<String>,
        app: Option<&AppId>,
    ) -> Result<Vec<(ObjectId, Listed)>> {
        // An account may be allowed to read named objects and not to list them.
        let list = async |filter: Filter| match self.list_unparsed(collection, &filter).await {
            Err(error) if error.is_forbidden() => Ok(None),
            result => result
                .map(|(items, _)| Some(items.into_iter().map(|item| (item.name(), item)).collect::<HashMap<_, _>>())),
        };
        let mut found = HashMap::new();
        // A server encodes a list on one core, and CRDs are so large that this takes longer than a request for each.
        let is_bulky = app.is_some() && (&*collection.resource.group, &*collection.resource.kind) == kinds::CRD;
        if let Some(app) = app.filter(|_| names.len() > 1 && !is_bulky) {
            found = list(Filter::labels(app.selector())).await?.unwrap_or_default();
            found.retain(|name, _| names.contains(name));
        }
        let mut missing: Vec<&String> = names.iter().filter(|name| !found.contains_key(*name)).collect();
        if missing.len() > SINGLE_LOOKUPS
            && !is_bulky
            && let Some(existing) = list(Filter::default().metadata()).await?
        {
            missing.retain(|name| existing.contains_key(*name));
        }
        let lookups = try_join_all(missing.iter().map(|name| self.get_unparsed(collection, name))).await?;
        found.extend(missing.into_iter().zip(lookups).filter_map(|(name, object)| Some((name.clone(), object?))));
        Ok(found.into_iter().map(|(name, object)| (collection.id(&name), object)).collect())
    }
}
