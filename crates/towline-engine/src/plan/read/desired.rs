//! An entry of the bundle, made ready for the wire.

use std::sync::Arc;

use serde_json::{Value, json};
use towline_render::{Diagnostic, Entry, ObjectId, Origin, Policy, Role, Settings};

use crate::cluster::Collection;
use crate::object::{AppId, Digest, FieldPath, Key, Meta, differences, kinds};
use crate::record::{Item, Unmarked};
use crate::report::{Action, Blocker, Change, Obstacle};

pub(crate) const CONFIG_MARK: &str = "towline/config";

#[derive(Clone)]
pub(crate) struct Desired {
    pub id: ObjectId,
    pub collection: Collection,
    /// The ongoing declaration, without ceded fields.
    pub payload: Arc<Value>,
    /// What the object is created as, where that differs.
    pub creation: Option<Arc<Value>>,
    /// Seeded and autoscaled fields, which we leave to others.
    pub ceded: Vec<FieldPath>,
    /// The autoscaler that has the replica count after this run.
    pub autoscaler: Option<String>,
    pub policy: Policy,
    pub origin: Origin,
    pub needs: Vec<String>,
    pub manager: String,
    pub unmarked: Option<Unmarked>,
    /// What the record knows of it.
    pub item: Option<Item>,
}

impl Desired {
    /// The entry's namespace must have been located.
    pub fn new(
        entry: Entry,
        collection: Collection,
        app: &AppId,
        settings: &Settings,
        item: Option<&Item>,
    ) -> Result<Self, Diagnostic> {
        let Entry { object, creation, policy, origin, needs, .. } = entry;
        let id = object.id();
        let prepare = |object: towline_render::Object| {
            let mut json = object.into_json();
            // Both may have come along with an object exported from another app.
            json.pluck(&["metadata", "annotations", kinds::LAST_APPLIED]);
            if policy.role == Role::Own {
                app.mark(&mut json);
            }
            Arc::new(json)
        };
        let payload = prepare(object);
        let creation = creation.map(prepare).filter(|creation| *creation != payload);
        let (ceded, contradictions) =
            creation.as_ref().map(|creation| differences(creation, &payload)).unwrap_or_default();
        if let Some(field) = contradictions.first() {
            return Err(Diagnostic::new(format!(
                "{id} is created with one value for {field} and declared with another"
            ))
            .at(origin.place)
            .hint("a seeded field must be absent from the ongoing declaration"));
        }
        let manager = match (&policy.field_manager, policy.role) {
            (Some(manager), _) => manager.clone(),
            // Several apps may amend one object, and each must be able to let go of its own fields alone.
            (None, Role::Amend) => format!("towline:{app}").chars().take(128).collect(),
            (None, _) => settings.field_manager.clone(),
        };
        let (item, autoscaler, unmarked) = (item.cloned(), None, None);
        Ok(Self {
            id,
            collection,
            payload,
            creation,
            ceded,
            autoscaler,
            policy,
            origin,
            needs,
            manager,
            unmarked,
            item,
        })
    }

    /// A declared count then serves only to create the workload with.
    pub fn leave_replicas_to(&mut self, autoscaler: String) {
        let replicas = FieldPath::replicas();
        if replicas.get(&self.payload).is_some() {
            self.creation.get_or_insert_with(|| self.payload.clone());
            replicas.remove(Arc::make_mut(&mut self.payload));
        }
        if !self.ceded.contains(&replicas) {
            self.ceded.push(replicas);
        }
        self.autoscaler = Some(autoscaler);
    }

    /// Sets a nested key in both payloads.
    pub fn put(&mut self, keys: &[&str], value: &str) {
        for payload in self.creation.iter_mut().chain([&mut self.payload]) {
            Arc::make_mut(payload).put(keys, value);
        }
    }

    /// Sets the mark that tells which config its pods were started with.
    pub fn mark_with(&mut self, mark: &str) {
        self.put(&["spec", "template", "metadata", "annotations", CONFIG_MARK], mark);
    }

    pub fn creation(&self) -> &Arc<Value> {
        self.creation.as_ref().unwrap_or(&self.payload)
    }

    pub fn seed_manager(&self) -> String {
        seed_manager(&self.manager)
    }

    /// The seeds that a live object lacks.
    pub fn absent_seeds<'a>(&'a self, live: &'a Value) -> impl Iterator<Item = &'a FieldPath> {
        self.ceded.iter().filter(|path| path.get(live).is_none() && path.get(self.creation()).is_some())
    }

    /// Of everything that decides what is sent.
    pub fn digest(&self, key: &Key) -> Digest {
        let ceded: Vec<_> = self.ceded.iter().map(ToString::to_string).collect();
        key.digest([&*self.payload, &json!([self.policy.method, self.policy.update, self.manager, ceded])])
    }

    /// Of what makes a Job the same run. A label, such as a chart's version, does not.
    pub fn run_digest(&self, key: &Key) -> Digest {
        key.digest([&self.creation()["spec"]])
    }

    pub fn is_job(&self) -> bool {
        self.id.group_kind() == kinds::JOB
    }

    /// The record's entry before any write: what is known of the old state stays until the new one is confirmed.
    pub fn pending_item(&self) -> Item {
        let new = Item::new(self.id.clone(), self.collection.resource.api_version(), self.policy.clone());
        let mut item = match self.item.clone() {
            Some(old) => Item { api_version: new.api_version, standing: new.standing, policy: new.policy, ..old },
            None => new,
        };
        if !item.written.managers.contains(&self.manager) {
            item.written.managers.push(self.manager.clone());
        }
        // A chart goes back as a whole, with its hooks and with the objects that its new inputs leave as they are.
        item.unproven |= self.item.as_ref().is_none_or(|old| old.policy.release != self.policy.release);
        item.workload.autoscaled |= self.autoscaler.is_some();
        item.workload.unmarked.clone_from(&self.unmarked);
        let mark = self.payload["spec"]["template"].annotation(CONFIG_MARK);
        item.workload.mark = mark.filter(|_| self.is_job() || self.id.group_kind() == kinds::ROLLOUT).map(Into::into);
        Item { origin: self.origin.name.clone(), file: self.origin.file.clone(), needs: self.needs.clone(), ..item }
    }

    pub fn change(&self, action: Action) -> Change {
        let chart = self.policy.release.as_ref().map(|release| release.name.clone());
        Change { chart, ..Change::new(&self.id, self.origin.name.as_deref(), action) }
    }

    pub fn was_autoscaled(&self) -> bool {
        self.item.as_ref().is_some_and(|item| item.workload.autoscaled)
    }

    /// Whether the record says that this very Job has succeeded.
    pub fn has_succeeded(&self, key: &Key) -> bool {
        self.item.as_ref().is_some_and(|item| item.workload.succeeded == Some(self.run_digest(key)))
    }

    pub fn blocker(&self, obstacle: Obstacle, diagnostic: Diagnostic) -> Blocker {
        Blocker { object: self.id.clone(), obstacle, diagnostic: diagnostic.at(self.origin.place.clone()) }
    }
}

pub(crate) fn seed_manager(manager: &str) -> String {
    format!("{manager}-seed")
}
