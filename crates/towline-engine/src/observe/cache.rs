//! What the watches have seen, indexed so that an event wakes only the workload that it is about.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde_json::Value;
use tokio::sync::Notify;
use towline_render::ObjectId;

use super::feed::Content;
use super::pods::{PodState, ReplicaSet, family};
use crate::cluster::Collection;
use crate::object::Meta;

/// A namespace and the name of a workload. Kinds that share it are told apart by uid later.
type Family = (Option<String>, String);

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum CacheKey {
    Object(ObjectId),
    Pod(Family, String),
    ReplicaSet(String),
}

impl CacheKey {
    pub fn of(collection: &Collection, content: Content, object: &Value) -> Self {
        match content {
            Content::Objects => Self::Object(collection.id(object.name())),
            Content::Pods => Self::Pod((collection.namespace.clone(), family(object).into()), object.uid().into()),
            Content::ReplicaSets => Self::ReplicaSet(object.uid().into()),
        }
    }
}

#[derive(Default)]
pub(super) struct Cache {
    objects: HashMap<ObjectId, Cached>,
    pods: HashMap<Family, BTreeMap<String, PodState>>,
    /// By uid. A deleted one stays, since its pods may outlive it.
    replica_sets: HashMap<String, ReplicaSet>,
    /// The uids of each Deployment's ReplicaSets, by its uid.
    sets_of: HashMap<String, Vec<String>>,
    waiters: HashMap<Family, HashMap<ObjectId, Arc<Notify>>>,
}

struct Cached {
    object: Value,
    /// As far as the cache knows, the object stood like this at this version.
    version: String,
    is_gone: bool,
}

/// Versions of one collection are ordered numbers on every server backed by etcd. Any other counts as not older.
fn is_before(one: &str, other: &str) -> bool {
    matches!((one.parse::<u128>(), other.parse::<u128>()), (Ok(one), Ok(other)) if one < other)
}

impl Cache {
    pub fn subscribe(&mut self, id: &ObjectId) -> Arc<Notify> {
        self.waiters.entry((id.namespace.clone(), id.name.clone())).or_default().entry(id.clone()).or_default().clone()
    }

    pub fn object(&self, id: &ObjectId) -> Option<&Value> {
        self.objects.get(id).filter(|seen| !seen.is_gone).map(|seen| &seen.object)
    }

    /// The last state of an object that has been deleted.
    pub fn departed(&self, id: &ObjectId) -> Option<&Value> {
        self.objects.get(id).filter(|seen| seen.is_gone).map(|seen| &seen.object)
    }

    pub fn pods_named(&self, namespace: Option<&str>, family: &str) -> impl Iterator<Item = &PodState> {
        self.pods.get(&(namespace.map(Into::into), family.into())).into_iter().flat_map(BTreeMap::values)
    }

    pub fn replica_set(&self, uid: &str) -> Option<&ReplicaSet> {
        self.replica_sets.get(uid)
    }

    pub fn replica_sets_of(&self, owner: &str) -> impl Iterator<Item = &ReplicaSet> {
        self.sets_of.get(owner).into_iter().flatten().filter_map(|uid| self.replica_sets.get(uid))
    }

    /// A write's reply and the watch race each other; the later version wins.
    pub fn put_object(&mut self, id: ObjectId, mut object: Value) {
        if self.objects.get(&id).is_some_and(|seen| is_before(object.version(), &seen.version)) {
            return;
        }
        object.pluck(&["metadata", "managedFields"]);
        self.wake(&(id.namespace.clone(), id.name.clone()));
        self.objects.insert(id, Cached { version: object.version().into(), object, is_gone: false });
    }

    pub fn put(&mut self, key: &CacheKey, object: Value) {
        match key {
            CacheKey::Object(id) => self.put_object(id.clone(), object),
            CacheKey::Pod(family, uid) => {
                let pods = self.pods.entry(family.clone()).or_default();
                // Selectors may overlap, so two watches can report one pod at different speeds.
                if pods.get(uid).is_none_or(|known| !is_before(object.version(), &known.version)) {
                    pods.insert(uid.clone(), PodState::new(&object));
                    self.wake_for_pod(family, uid);
                }
            }
            CacheKey::ReplicaSet(uid) => {
                let set = ReplicaSet::new(&object);
                let siblings = self.sets_of.entry(set.owner_uid.clone()).or_default();
                if !siblings.contains(uid) {
                    siblings.push(uid.clone());
                }
                self.wake(&(Some(object.meta("namespace").into()), set.owner_name.clone()));
                self.replica_sets.insert(uid.clone(), set);
            }
        }
    }

    pub fn remove(&mut self, key: &CacheKey, version: &str, last_state: Option<Value>) {
        match key {
            CacheKey::Object(id) => {
                if let Some(seen) = self.objects.get_mut(id).filter(|seen| !is_before(version, &seen.version)) {
                    (seen.version, seen.is_gone) = (version.into(), true);
                    if let Some(last_state) = last_state {
                        seen.object = last_state;
                    }
                    self.wake(&(id.namespace.clone(), id.name.clone()));
                }
            }
            CacheKey::Pod(family, uid) => {
                self.wake_for_pod(family, uid);
                self.pods.entry(family.clone()).or_default().remove(uid);
            }
            CacheKey::ReplicaSet(_) => {}
        }
    }

    fn wake_for_pod(&self, family: &Family, uid: &str) {
        self.wake(family);
        let Some(pod) = self.pods.get(family).and_then(|pods| pods.get(uid)) else { return };
        self.wake(&(family.0.clone(), pod.owner_name.clone()));
        if let Some(set) = self.replica_sets.get(&pod.owner_uid) {
            self.wake(&(family.0.clone(), set.owner_name.clone()));
        }
    }

    fn wake(&self, family: &Family) {
        self.waiters.get(family).into_iter().flat_map(HashMap::values).for_each(|waiter| waiter.notify_one());
    }
}
