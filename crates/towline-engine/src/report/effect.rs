//! What a plan sets off, as opposed to what it writes.

use serde::Serialize;
use towline_render::ObjectId;

/// One consequence of a plan for one object. No part of it holds a secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Effect {
    /// What happens.
    pub effect: EffectKind,
    /// What it happens to.
    pub object: ObjectId,
    /// The images that are new in it.
    pub images: Vec<ImageChange>,
    /// The changed config that its pods restart for.
    pub config: Vec<ObjectId>,
    /// For people; the wording may change.
    pub details: Vec<String>,
}

impl Effect {
    pub(crate) fn new(effect: EffectKind, object: &ObjectId, details: Vec<String>) -> Self {
        Self { effect, object: object.clone(), images: Vec::new(), config: Vec::new(), details }
    }
}

/// The kinds of [`Effect`], in the order in which a plan lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum EffectKind {
    /// The object is deleted.
    Deleted,
    /// It is deleted and created again.
    Replaced,
    /// Its pods are replaced.
    Restarts,
    /// A workload is added to an app that is installed.
    Starts,
    /// It names a new image, and does not replace pods itself: a CronJob, or an operator's resource.
    NewImage,
    /// Its replica count changes.
    Scales,
    /// A Job, a hook, a command or a check runs.
    Runs,
    /// A role, a binding or a pod gets more rights.
    GainsRights,
    /// It lets traffic in from outside the cluster.
    BecomesPublic,
}

/// The image of one container, before and after.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct ImageChange {
    /// The container's name, or the field's path in a custom resource.
    pub container: String,
    /// `None` for a new container.
    pub from: Option<String>,
    /// As it is declared.
    pub to: String,
}
