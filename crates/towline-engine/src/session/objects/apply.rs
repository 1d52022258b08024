//! Applies and deletes lists of objects. All of them are checked before the first is written.

use std::collections::{BTreeMap, HashMap};

use futures::future::try_join_all;
use serde_json::Value;
use towline_render::{Diagnostic, Entry, Object, ObjectId, Policy, Settings};

use super::{Objects, refuse_if_of_an_app};
use crate::cluster::{Api, Collection, Commit, Discovery, Expect, Lookup, Propagation, once_discovery_agrees};
use crate::guard::{Consent, Related, against_deletion, for_survivors};
use crate::object::{AppId, Meta, kinds};
use crate::observe::{Subject, Written, await_gone, await_written};
use crate::plan::locate;
use crate::report::{Action, Error};

impl Objects {
    /// Applies on the server, in the order given but with Namespaces and CRDs first, and stops at the first refusal.
    ///
    /// It returns the objects as stored, in the order given, and waits for nothing but CRDs. JSON becomes an
    /// [`Object`] with `try_from`.
    ///
    /// # Errors
    /// [`Error::Input`] for an unknown kind, and [`Error::Unavailable`] for an object that is an app's or is being deleted.
    pub async fn apply(&self, objects: &[Object]) -> Result<Vec<Value>, Error> {
        let written = self.write(&self.begin(), objects).await?;
        Ok(written.into_iter().map(|written| written.object).collect())
    }

    /// [`Self::apply`], and then [`Self::wait_until_ready`], under one deadline.
    ///
    /// # Errors
    /// Those of the two.
    pub async fn install(&self, objects: &[Object]) -> Result<(), Error> {
        let api = self.begin();
        await_written(&api, &Settings::default(), &self.write(&api, objects).await?).await.map(drop)
    }

    /// Deletes in the reverse of the order given, and waits until all are gone. An absent object is no error,
    /// and a kind that the cluster lacks is a warning.
    ///
    /// The guards of a prune hold here too. What holds data is kept unless `allow_data_loss` covers it, as is what is
    /// marked to be kept, a Namespace or CRD that an app uses, and whatever would take one of those along. It returns them.
    ///
    /// # Errors
    /// [`Error::Unavailable`] if one is an app's, before anything is deleted.
    pub async fn delete(&self, ids: &[ObjectId], allow_data_loss: &Consent) -> Result<Vec<ObjectId>, Error> {
        let api = self.begin();
        let read = || async {
            let (discovery, mut found, mut guards) = (Discovery::read(&api).await?, Vec::new(), HashMap::new());
            for id in ids.iter().rev() {
                if matches!(discovery.find(&format!("{}/", id.group), &id.kind), Lookup::NotServed) {
                    api.events.warn(&format!("{id} is not deleted: the cluster has no such kind"));
                    continue;
                }
                let collection = self.collection(&discovery, id)?;
                let id = collection.id(&id.name);
                let Some(live) = api.get(&collection, &id.name).await? else { continue };
                refuse_if_of_an_app(&id, &live)?;
                let guard = against_deletion(&api, None, &id, &Policy::default(), &live, allow_data_loss).await?;
                guards.extend(guard.map(|guard| (id.clone(), guard)));
                found.push((id, collection, live));
            }
            let related = found.iter().map(|(id, _, live)| Related::new(id, live));
            let (survivors, leaving) = related.partition(|one| guards.contains_key(one.id));
            guards.extend(for_survivors(survivors, leaving));
            Ok((found, guards))
        };
        let (found, guards) = api.unless_cancelled(once_discovery_agrees(&api, read)).await?;
        let delete = async {
            let (mut waits, mut kept) = (Vec::new(), Vec::new());
            for (id, collection, live) in &found {
                if let Some(guard) = guards.get(id) {
                    api.events.warn(&format!("{id} is kept: {}", guard.reason));
                    kept.push(id.clone());
                    continue;
                }
                let lingering = api.delete_exactly(collection, live, Propagation::Foreground).await?;
                api.events.done(id, Action::Delete);
                match lingering.map(|lingering| await_gone(&api, collection, lingering)) {
                    // Its finalizers need its operator, which may be the next to go.
                    Some(wait) if !kinds::is_built_in(&id.group) => wait.await?,
                    wait => waits.extend(wait),
                }
            }
            try_join_all(waits).await.map(|_| kept)
        };
        api.bounded("the objects to go", delete).await
    }

    /// Each object with its final namespace, and the collection that it belongs in.
    pub(super) async fn locate(&self, api: &Api, objects: &[Object]) -> Result<Vec<(Collection, Object)>, Error> {
        let mut entries: Vec<_> = objects.iter().cloned().map(Entry::new).collect();
        let home = AppId::new("objects", &self.namespace)?.namespace;
        let collections = locate(api, &mut Discovery::read(api).await?, &mut entries, &[], &home).await?;
        Ok(collections.into_iter().zip(entries.into_iter().map(|entry| entry.object)).collect())
    }

    async fn write(&self, api: &Api, objects: &[Object]) -> Result<Vec<Written>, Error> {
        let check = async {
            let located = self.locate(api, objects).await?;
            let exists =
                try_join_all(located.iter().map(|(collection, object)| check_writable(api, collection, object)))
                    .await?;
            Ok(located.into_iter().zip(exists).enumerate().collect::<Vec<_>>())
        };
        let mut pending = api.unless_cancelled(check).await?;
        pending.sort_by_key(|(_, ((_, object), _))| !kinds::is_container(&object.id()));
        let write = async {
            let mut by_position = BTreeMap::new();
            for (position, ((collection, object), exists)) in pending {
                let (id, subject) = (object.id(), Subject::new(&collection, object.json(), &Policy::default()));
                let declared = object.into_json();
                let object = api
                    .apply(&collection, (&declared, Expect::Anything), (&self.manager, self.force), Commit::Store)
                    .await?;
                api.events.done(&id, if exists { Action::Update } else { Action::Create });
                let one = Written { collection, declared, object, subject };
                if id.group_kind() == kinds::CRD {
                    await_written(api, &Settings::default(), std::slice::from_ref(&one)).await?;
                }
                by_position.insert(position, one);
            }
            Ok(by_position.into_values().collect())
        };
        api.bounded("the objects to be written", write).await
    }
}

/// Returns whether it exists.
async fn check_writable(api: &Api, collection: &Collection, object: &Object) -> Result<bool, Error> {
    let id = object.id();
    if id.group_kind() == kinds::SECRET {
        api.events.redactor.learn_object(object.json(), &Default::default());
    }
    let live = match api.get(collection, &id.name).await {
        // Its CRD is still to come.
        Err(error) if error.code() == Some(404) => None,
        result => result?,
    };
    match &live {
        Some(live) if live.is_terminating() => {
            Err(Error::Unavailable(Diagnostic::new(format!("{id} is being deleted")).hint("wait until it is gone")))
        }
        Some(live) => refuse_if_of_an_app(&id, live).map(|()| true),
        None => Ok(false),
    }
}
