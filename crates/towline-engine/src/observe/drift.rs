//! The part of the verdict that health does not give: each object still exists, and has its declared fields.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use futures::future::try_join_all;
use serde_json::Value;
use towline_render::ObjectId;

use crate::cluster::{Api, Collection};
use crate::object::{AppId, Fingerprint, Meta, kinds};
use crate::report::{Failure, RequestError};

/// An object as a run found it or left it.
#[derive(Clone, Copy)]
pub(crate) struct Expected<'a> {
    pub collection: &'a Collection,
    pub declared: &'a Value,
    /// `None` if it only has to exist.
    pub admitted: Option<&'a Fingerprint>,
}

pub(crate) struct Drift {
    pub id: ObjectId,
    /// `None` if the object is gone.
    pub field: Option<String>,
}

impl Drift {
    pub fn failure(&self) -> Failure {
        Failure::new(
            &self.id,
            match &self.field {
                Some(field) => format!("{} is not as declared: somebody else changed {field} during the run", self.id),
                None => format!("{} was deleted during the run", self.id),
            },
        )
    }

    pub fn is_expected(&self) -> bool {
        self.field.is_some() && kinds::is_completed_by_others(&self.id)
    }
}

/// Reads the objects anew, with one list for each kind and namespace where they are an app's.
///
/// Jobs are left out: one that has succeeded may be cleaned up, and a queue may change one that waits.
pub(crate) async fn find_drift(
    api: &Api,
    app: Option<&AppId>,
    objects: &[Expected<'_>],
) -> Result<Vec<Drift>, RequestError> {
    let objects = objects.iter().map(|one| (one.collection.id(one.declared.name()), one));
    let objects: Vec<_> = objects.filter(|(id, _)| id.group_kind() != kinds::JOB).collect();
    let mut names: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for (id, one) in &objects {
        names.entry(one.collection).or_default().insert(id.name.clone());
    }
    let mut reads = Vec::new();
    for (collection, names) in &names {
        reads.push(api.read_named(collection, names, app));
    }
    let live: HashMap<_, _> = try_join_all(reads).await?.into_iter().flatten().collect();
    let drift = |(id, one): (ObjectId, &Expected<'_>)| {
        let live = live.get(&id).map(|live| live.parse(&one.collection.resource));
        let field = match live.filter(|live| !live.is_terminating()) {
            Some(live) => Some(one.admitted?.changed_field(one.declared, &live)?),
            None => None,
        };
        Some(Drift { id, field })
    };
    Ok(objects.into_iter().filter_map(drift).collect())
}
