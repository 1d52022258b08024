//! How an app is doing.

use serde::Serialize;
use towline_render::ObjectId;
use towline_render::endpoints::Endpoint;

use super::canary::Canary;
use super::pod::Pod;
use super::revision::{Hold, Revision};
use crate::object::{AppId, Health, State, kinds};

/// The current revision, held against the live cluster.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// Its name and home namespace.
    pub app: AppId,
    /// What it was delivered as.
    pub environment: Option<String>,
    /// The current revision.
    pub revision: Option<Revision>,
    /// The hold that is in force.
    pub hold: Option<Hold>,
    /// The canary that is in the cluster. While there is one, the app is not `healthy`.
    pub canary: Option<Canary>,
    /// The targets hold something, every object is there and has settled, and no command or hook is still due.
    ///
    /// Drift counts against it only after a revision that did not end well, where it may be the old version.
    pub healthy: bool,
    /// With each command that is still due, as missing.
    pub objects: Vec<ObjectStatus>,
    /// Where it can be reached.
    pub endpoints: Vec<Endpoint>,
    /// No longer declared, and still in the cluster.
    pub kept: Vec<ObjectId>,
}

/// One object of a [`Status`].
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ObjectStatus {
    /// The object. A command has the kind `Command`.
    pub object: ObjectId,
    /// The name in the description that it came from.
    pub target: Option<String>,
    /// How it is doing.
    pub health: Health,
    /// How many of the ready pods in `health` are of an earlier revision.
    pub old_ready: u64,
    /// A declared field differs from the current revision.
    pub drift: bool,
    /// The fields that hand edits have added.
    pub added: Vec<String>,
    /// Those that a workload's pods run, or those of its template while it has none.
    pub images: Vec<String>,
    /// How often the containers of a workload's pods have restarted. `None` where there are no pods to read.
    pub restarts: Option<u64>,
    /// Those of a workload, by name.
    pub pods: Vec<Pod>,
}

impl Status {
    /// What keeps a wait from ending well, one line for each object.
    pub fn problems(&self) -> Vec<String> {
        let problem = |ObjectStatus { object, health, drift, .. }: &ObjectStatus| match health.state.is_settled() {
            false => Some(format!("{object}: {}", health.reason)),
            true => (*drift && !kinds::is_completed_by_others(object)).then(|| format!("{object} is not as declared")),
        };
        let canary = self.canary.iter().map(|canary| format!("the canary has not ended: {canary}"));
        self.objects.iter().filter_map(problem).chain(canary).collect()
    }
}

impl ObjectStatus {
    pub(crate) fn missing(object: ObjectId, target: Option<String>, reason: &str) -> Self {
        let health = Health::new(State::Missing, reason);
        Self {
            object,
            target,
            health,
            old_ready: 0,
            drift: false,
            added: Vec::new(),
            images: Vec::new(),
            restarts: None,
            pods: Vec::new(),
        }
    }
}
