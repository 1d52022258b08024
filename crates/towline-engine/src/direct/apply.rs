//! Applies and deletes lists of objects. All of them are checked before the first is written.

use futures::future::try_join_all;
use serde_json::Value;
use towline_render::{Diagnostic, Entry, Object, ObjectId, Policy, Settings};

use super::{Objects, refuse_if_of_an_app};
use crate::app::AppId;
use crate::cluster::{Api, Collection, Commit, Discovery, Lookup, Precondition, Propagation, once_discovery_agrees};
use crate::kinds::{self, Meta};
use crate::operate::{Written, until_gone};
use crate::plan::{against_deletion, locate};
use crate::{Action, Consent, Error, Event};

impl Objects {
    /// Applies on the server, in the order given but with Namespaces and CRDs first, and stops at the first refusal.
    ///
    /// It returns the objects as stored, in the order given, and waits for nothing but CRDs. JSON becomes an
    /// [`Object`] with `try_from`.
    pub async fn apply(&self, objects: &[Object]) -> Result<Vec<Value>, Error> {
        let written = self.write(&self.session.begin(), objects).await?;
        Ok(written.into_iter().map(|written| written.object).collect())
    }

    /// [`Self::apply`], and then [`Self::wait_until_ready`], under one deadline.
    pub async fn install(&self, objects: &[Object]) -> Result<(), Error> {
        let api = self.session.begin();
        self.session.settle(&api, &Settings::default(), &self.write(&api, objects).await?).await.map(drop)
    }

    /// Deletes in the reverse of the order given, and waits until all are gone. An absent object is no error,
    /// and a kind that the cluster lacks is a warning.
    ///
    /// What holds data is kept unless `allow_data_loss` covers it, as is what is marked to be kept, and a
    /// Namespace or CRD that an app uses. It returns those.
    pub async fn delete(&self, ids: &[ObjectId], allow_data_loss: &Consent) -> Result<Vec<ObjectId>, Error> {
        let api = self.session.begin();
        let read = || async {
            let (mut doomed, mut kept) = (Vec::new(), Vec::new());
            let discovery = Discovery::read(&api).await?;
            for id in ids.iter().rev() {
                if matches!(discovery.find(&format!("{}/", id.group), &id.kind), Lookup::NotServed) {
                    api.events.warn(&format!("{id} is not deleted: the cluster has no such kind"));
                    continue;
                }
                let collection = self.collection(&discovery, id)?;
                let id = collection.id(&id.name);
                let Some(live) = api.get(&collection, &id.name).await? else { continue };
                refuse_if_of_an_app(&id, &live)?;
                let guard =
                    against_deletion(&api, &AppId::nobody(), &id, &Policy::default(), &live, allow_data_loss).await?;
                match guard {
                    Some(guard) => {
                        api.events.warn(&format!("{id} is kept: {}", guard.reason));
                        kept.push(id);
                    }
                    None => doomed.push((collection, live)),
                }
            }
            Ok((doomed, kept))
        };
        let (doomed, kept) = self.session.unless_cancelled(once_discovery_agrees(&api, read)).await?;
        let delete = async {
            let mut waits = Vec::new();
            for (collection, live) in &doomed {
                let target = (live.name(), Precondition { uid: live.uid(), version: None });
                let lingering = api.delete(collection, target, Propagation::Foreground, Commit::Store).await?;
                api.events.emit(Event::Done { object: collection.id(live.name()), action: Action::Delete });
                match lingering.map(|lingering| until_gone(&api, collection, lingering)) {
                    // Its finalizers need its operator, which may be the next to go.
                    Some(wait) if !kinds::is_built_in(&collection.resource.group) => wait.await?,
                    wait => waits.extend(wait),
                }
            }
            try_join_all(waits).await
        };
        self.session.bounded(&api, "the objects to go", delete).await?;
        Ok(kept)
    }

    /// Each object with its final namespace, and where it lives.
    pub(super) async fn locate(&self, api: &Api, objects: &[Object]) -> Result<Vec<(Collection, Object)>, Error> {
        let mut entries: Vec<_> = objects.iter().cloned().map(Entry::new).collect();
        let collections = locate(api, &mut entries, &AppId::new("objects", &self.namespace)?).await?;
        Ok(collections.into_iter().zip(entries.into_iter().map(|entry| entry.object)).collect())
    }

    async fn write(&self, api: &Api, objects: &[Object]) -> Result<Vec<Written>, Error> {
        let check = async {
            let located = self.locate(api, objects).await?;
            let mut reads = Vec::new();
            for (collection, object) in &located {
                reads.push(check_one(api, collection, object));
            }
            let exists = try_join_all(reads).await?;
            Ok(located.into_iter().zip(exists).enumerate().collect::<Vec<_>>())
        };
        let mut pending = self.session.unless_cancelled(check).await?;
        pending.sort_by_key(|(_, ((_, object), _))| !matches!(object.id().group_kind(), kinds::NAMESPACE | kinds::CRD));
        let write = async {
            let mut written = Vec::new();
            for (position, ((collection, object), exists)) in pending {
                let id = object.id();
                let object =
                    api.apply(&collection, (object.json(), None), (&self.manager, self.force), Commit::Store).await?;
                let action = if exists { Action::Update } else { Action::Create };
                api.events.emit(Event::Done { object: id.clone(), action });
                let one = Written { collection, object, policy: Policy::default() };
                if id.group_kind() == kinds::CRD {
                    self.session.settle(api, &Settings::default(), std::slice::from_ref(&one)).await?;
                }
                written.push((position, one));
            }
            written.sort_by_key(|(position, _)| *position);
            Ok(written.into_iter().map(|(_, one)| one).collect())
        };
        self.session.bounded(api, "the objects to be written", write).await
    }
}

/// Returns whether it exists.
async fn check_one(api: &Api, collection: &Collection, object: &Object) -> Result<bool, Error> {
    let id = object.id();
    if id.group_kind() == kinds::SECRET {
        api.events.redactor.learn_secret(object.json());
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
