//! What a plan says about its run as a whole.

use serde::Serialize;
use serde_json::Value;
use towline_render::{Diagnostic, InputOrigin};

use super::canary::Canary;
use super::change::Blocker;
use super::effect::Effect;
use super::hazard::Hazard;
use super::revision::{Counts, Hold, Promotion, Verb};
use crate::object::AppId;

/// What a plan says about the run as a whole.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Summary {
    /// The app that is planned.
    pub app: AppId,
    /// The environment that the record will name.
    pub environment: Option<String>,
    /// Where the plan was made.
    pub cluster: ClusterInfo,
    /// What was asked for.
    pub verb: Verb,
    /// The revision that the plan was made against.
    pub base_revision: Option<u64>,
    /// The revision that a rollback goes back to. 0 stands for what ran before the app adopted it.
    pub restores: Option<u64>,
    /// Where a promotion comes from.
    pub promoted_from: Option<Promotion>,
    /// Empty for the whole app.
    pub targets: Vec<String>,
    /// The values that the app was rendered with.
    pub inputs: Vec<PlannedInput>,
    /// The home namespace is missing, and the app does not declare it.
    pub creates_home: bool,
    /// Made without dry runs.
    pub approximate: bool,
    /// While there is one, only a rollback is delivered.
    pub hold: Option<Hold>,
    /// The totals of its changes.
    pub counts: Counts,
    /// What the changes set off.
    pub effects: Vec<Effect>,
    /// The canary that the run starts, or resumes at its `step`.
    pub canary: Option<Canary>,
    /// The canary of an earlier run, which this one removes.
    pub removes_canary: Option<Canary>,
    /// The harm that they would do, the certain ones first.
    pub hazards: Vec<Hazard>,
    /// Worth knowing, and no reason to stop.
    pub warnings: Vec<Diagnostic>,
    /// A plan with any of these cannot be delivered.
    pub blockers: Vec<Blocker>,
}

/// Which cluster a session reaches.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct ClusterInfo {
    /// The kubeconfig context, if there is one.
    pub context: Option<String>,
    /// The server's address, unless the client is the caller's.
    pub server: Option<String>,
    /// The uid of `kube-system`, if it may be read.
    pub id: Option<String>,
}

/// An input as a plan may show it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PlannedInput {
    /// As the description declares it.
    pub name: String,
    /// `None` for a secret.
    pub value: Option<Value>,
    /// Where the value came from.
    #[serde(flatten, serialize_with = "towline_render::internal::origin_as_fields")]
    pub origin: InputOrigin,
}

/// What one stage of planning has to say, beside its result.
#[derive(Default)]
pub(crate) struct Findings {
    pub blockers: Vec<Blocker>,
    pub warnings: Vec<Diagnostic>,
}
