//! The writes that take one object to its declared state.

use std::sync::Arc;

use serde_json::Value;
use towline_render::ObjectId;

use super::view::stored_digest;
use crate::cluster::Propagation;
use crate::object::{Digest, Handover, Key, Meta, kinds};

/// Each step is safe to cut off after: planning the object again finds what is left to do.
#[derive(Clone)]
pub(crate) enum Step {
    /// Wait until the object, which is being deleted, is gone.
    AwaitGone,
    /// Delete the object, and wait until it is gone.
    Delete(Propagation),
    /// Ask for more storage for one of a StatefulSet's claims.
    GrowClaim {
        name: String,
        uid: String,
        size: String,
    },
    /// A plain create.
    Create {
        payload: Arc<Value>,
        manager: String,
    },
    Apply {
        payload: Arc<Value>,
        force: bool,
        pin: Pin,
    },
    /// Overwrite the object.
    Update(Arc<Value>),
    /// Change who owns what, for an apply of this payload.
    Hand(Handover, Arc<Value>),
    /// Remove the seed manager's entry, so that nobody owns what only it set.
    CedeSeeds,
}

/// What an apply expects to find.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pin {
    /// No object.
    Absent,
    /// The object that the step before it created.
    Uid,
    /// The object as it was planned against.
    Version,
}

impl Step {
    pub fn describe(&self) -> String {
        match self {
            Self::AwaitGone => "wait until the old one is gone".into(),
            Self::Delete(_) => "delete".into(),
            Self::GrowClaim { name, size, .. } => format!("grow claim {name} to {size}"),
            Self::Create { manager, .. } => format!("create as {manager}"),
            Self::Apply { force: true, .. } => "apply by force".into(),
            Self::Apply { .. } => "apply".into(),
            Self::Update(_) => "update".into(),
            Self::Hand(handover, _) if handover.takes_over() => "take over fields".into(),
            Self::Hand(handover, _) if !handover.renew.is_empty() => "renew the API version of owners".into(),
            Self::Hand(..) | Self::CedeSeeds => "cede fields".into(),
        }
    }

    pub fn payload(&self) -> Option<&Value> {
        match self {
            Self::Create { payload, .. } | Self::Apply { payload, .. } | Self::Update(payload) => Some(payload),
            _ => None,
        }
    }
}

/// A live object as a plan saw it: the precondition of its first step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Seen {
    pub uid: String,
    pub version: String,
    /// Of all but its status, so that a mere status update is not taken for a change.
    pub digest: Digest,
}

impl Seen {
    pub fn new(key: &Key, live: &Value) -> Self {
        Self { uid: live.uid().into(), version: live.version().into(), digest: stored_digest(key, live) }
    }
}

/// A workload stays until its pods are gone, so that "deleted" means "no longer serving".
pub(crate) fn propagation(id: &ObjectId) -> Propagation {
    if kinds::is_workload(id) && id.group_kind() != kinds::POD {
        Propagation::Foreground
    } else {
        Propagation::Background
    }
}
