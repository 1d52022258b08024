//! What a record knows of one object. Every later version must read what an earlier one wrote.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use towline_render::internal::SecretFields;
use towline_render::{ObjectId, Policy};

use crate::object::{Digest, Meta, kinds};

/// One object of the inventory. Its parts are stored side by side in one map.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Item {
    #[serde(flatten)]
    pub id: ObjectId,
    pub api_version: String,
    pub standing: Standing,
    /// The name in the description that it came from.
    #[serde(default, skip_serializing_if = "is_default")]
    pub origin: Option<String>,
    /// Its file, below the folder of manifests that it came from.
    #[serde(default, skip_serializing_if = "is_default")]
    pub file: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub needs: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub policy: Policy,
    #[serde(flatten)]
    pub written: WriteState,
    #[serde(flatten)]
    pub workload: WorkloadState,
    #[serde(default, rename = "cue", skip_serializing_if = "is_default")]
    pub hook: Option<HookState>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub adoption: Option<Adoption>,
    /// The fields in which the live object may hold a secret of ours. `None` until a run has ended well with it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub secret: Option<SecretFields>,
    /// Set before a run changes or deletes the object, and cleared when a run that covers it ends well.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unproven: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Standing {
    Declared,
    /// No longer declared, and still to be deleted.
    Retired,
    /// No longer declared, and left in the cluster by a guard.
    Kept,
}

/// What our writes to an object have left.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct WriteState {
    /// The field managers that we wrote it as. There are several until a change of name has been carried out.
    pub managers: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub uid: Option<String>,
    /// Of the payload and policy that were last delivered in full.
    #[serde(skip_serializing_if = "is_default")]
    pub payload: Option<Digest>,
    /// Of the object as that delivery left it.
    #[serde(skip_serializing_if = "is_default")]
    pub content: Option<Digest>,
    /// Live values of ceded fields, held while the object is replaced so that an interruption cannot lose them.
    #[serde(skip_serializing_if = "is_default")]
    pub carried: Option<Value>,
    /// Keys of a ConfigMap or Secret that are no longer declared, and stay for old pods.
    #[serde(skip_serializing_if = "is_default")]
    pub held: BTreeSet<String>,
    /// `None` until a delivery of the object has noted them.
    #[serde(skip_serializing_if = "is_default")]
    pub fields: Option<DeclaredFields>,
}

/// By their paths, the fields in which `managedFields` cannot tell our part from what others have added or raised.
pub(crate) type DeclaredFields = BTreeMap<String, DeclaredField>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct DeclaredField {
    /// What we declared last, or its digest if it is long. There are several until a write is confirmed.
    pub declared: Vec<Value>,
    /// Of the value that we sent instead, if we did.
    #[serde(skip_serializing_if = "is_default")]
    pub kept: Option<Digest>,
}

impl WriteState {
    /// Adds what a coming write declares. Whether it has happened is unknown if the run is cut off.
    pub fn expect(&mut self, coming: &DeclaredFields) {
        for (path, new) in
            coming.iter().filter(|(_, new)| self.fields.is_some() || new.kept.is_some()).collect::<Vec<_>>()
        {
            let field = self.fields.get_or_insert_default().entry(path.clone()).or_default();
            let unknown: Vec<_> =
                new.declared.iter().filter(|value| !field.declared.contains(value)).cloned().collect();
            field.declared.extend(unknown);
            field.kept = new.kept.clone().or(field.kept.take());
        }
    }
}

/// What is known only of objects that run pods.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct WorkloadState {
    /// Of the payload with which this Job last succeeded.
    #[serde(skip_serializing_if = "is_default")]
    pub succeeded: Option<Digest>,
    /// An autoscaler had the replica count.
    #[serde(skip_serializing_if = "is_default")]
    pub autoscaled: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub unmarked: Option<Unmarked>,
    /// The config mark of a Job or an Argo Rollout that has one.
    #[serde(skip_serializing_if = "is_default")]
    pub mark: Option<String>,
    /// The containers that a Pod had when it was last changed.
    #[serde(skip_serializing_if = "is_default")]
    pub containers: Vec<EarlierContainer>,
}

/// A Pod's status does not tell reliably which image a container was started with, so the record does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct EarlierContainer {
    pub name: String,
    pub id: String,
    pub image: String,
}

impl EarlierContainer {
    /// The containers that a Pod has now. What is `known` of one holds for as long as it has not restarted.
    pub fn all_in(pod: &Value, known: &[Self]) -> Vec<Self> {
        let of = |container: &Value| {
            let status = kinds::container_statuses(pod).find(|status| status["name"] == container["name"])?;
            let (id, name, image) =
                (status["containerID"].as_str()?, container["name"].text(), container["image"].text());
            let new = || Self { name: name.into(), id: id.into(), image: image.into() };
            Some(known.iter().find(|known| known.id == id).cloned().unwrap_or_else(new))
        };
        kinds::lasting_containers(pod).filter_map(of).collect()
    }

    /// Whether the Pod still has this container, and is meant to run another image in it.
    pub fn is_outdated_in(&self, pod: &Value) -> bool {
        kinds::container_statuses(pod).any(|status| status["containerID"] == *self.id)
            && kinds::lasting_containers(pod).any(|one| one["name"] == *self.name && one["image"] != *self.image)
    }
}

/// An adopted workload, whose pods must not restart merely to get our config mark.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Unmarked {
    /// Of its template and config at adoption. The first change of either ends this state.
    pub basis: Digest,
    /// The mark that it came with, if any.
    pub mark: Option<String>,
}

/// What tells whether a hook is due.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct HookState {
    /// Of its chart's inputs and objects, as last planned.
    pub chart: Option<Digest>,
    /// Of the hook's own images, which a transform or a pin may change by themselves.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub images: Option<Digest>,
    /// The events for which it was planned and has not yet succeeded.
    pub owes: Vec<towline_render::HookEvent>,
    /// The events of all hooks of this name, if it is the name of several or of an object too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shared: Vec<towline_render::HookEvent>,
}

/// The object existed before it was the app's, so going back to before that must not delete it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Adoption {
    pub revision: u64,
    /// A rollback has gone back past that revision. Nobody asked for a delete, so later runs keep the object too.
    pub undone: bool,
}

impl Adoption {
    pub fn why_kept(self) -> String {
        format!("it existed before revision {} adopted it, which was rolled back", self.revision)
    }
}

impl Item {
    /// A declared object of which nothing is known yet.
    pub fn new(id: ObjectId, api_version: String, policy: Policy) -> Self {
        Self {
            id,
            api_version,
            standing: Standing::Declared,
            origin: None,
            file: None,
            needs: Vec::new(),
            policy,
            written: WriteState::default(),
            workload: WorkloadState::default(),
            hook: None,
            adoption: None,
            secret: None,
            unproven: false,
        }
    }

    /// Whether the object comes and goes with its chart, which hooks, CRDs and Namespaces do not.
    pub fn follows_chart(&self) -> bool {
        self.policy.hook.is_none() && !kinds::is_container(&self.id)
    }

    /// Notes an adoption. To declare an object again whose adoption was rolled back is one too.
    pub fn declare_in(&mut self, revision: u64, is_adopted: bool) {
        if is_adopted || self.adoption.is_some_and(|adoption| adoption.undone) {
            self.adoption = Some(Adoption { revision, undone: false });
        }
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
