//! An app's canary, as the engine runs it and a revision stores it.

use serde::{Deserialize, Serialize};

use crate::{ObjectId, Place};

/// How a new version gets its traffic, step by step.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Canary {
    /// Deployments. One without a namespace is in the home namespace.
    pub workloads: Vec<ObjectId>,
    /// The first is always a share.
    pub steps: Vec<Step>,
    /// How long proxies get to learn of a change that their controller has accepted.
    pub settle_seconds: u64,
    /// For messages.
    pub place: Option<Place>,
}

/// One step of a canary.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Step {
    /// In percent.
    Share(u8),
    /// These checks must pass, and go on passing for this many seconds.
    Check(Vec<String>, u64),
    /// Somebody must agree.
    Approve,
}
