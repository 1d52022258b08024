//! What a record knows of a canary: all that is needed to resume it, or to remove it without the app's files.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use towline_render::ObjectId;

use crate::cluster::{Collection, Resource};
use crate::object::Digest;
use crate::report::Canary;

/// It is recorded before anything of it is written, and until all of it is gone.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CanaryRecord {
    pub progress: Canary,
    /// Of the app that it tries. Only a run with the same goal resumes it.
    pub goal: Digest,
    pub footprint: Footprint,
    /// Stable may have been written to, so that only a rollback takes the new version back.
    pub has_reached_stable: bool,
    pub settle_seconds: u64,
    /// Those of its plan, for the run that continues it.
    pub options: Value,
    pub rollback_on_failure: bool,
    /// Its pods have been healthy, so they must still be when it is resumed.
    pub has_served: bool,
    /// The revision in which it reached the step at which it waits. An approval from before is for another step.
    pub paused_in: u64,
}

/// All that a canary adds to the cluster, or alters in it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Footprint {
    pub copies: Vec<Copied>,
    pub services: Vec<NarrowedService>,
    pub routes: Vec<SplitRoute>,
}

/// An object that exists only for the canary.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Copied {
    pub id: ObjectId,
    pub api_version: String,
    pub plural: String,
    /// The app's object that it stands in for.
    pub original: ObjectId,
}

/// A Service that selects by one more label meanwhile, which only stable pods have.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct NarrowedService {
    pub id: ObjectId,
    pub manager: String,
    pub label: (String, String),
}

/// A route that also leads to the canary's Services meanwhile.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SplitRoute {
    pub id: ObjectId,
    pub api_version: String,
    pub manager: String,
    /// As they were before.
    pub rules: Value,
}

impl Footprint {
    pub fn copy_of(&self, original: &ObjectId) -> Option<&ObjectId> {
        self.copies.iter().find(|copy| copy.original == *original).map(|copy| &copy.id)
    }

    pub fn alters(&self, id: &ObjectId) -> bool {
        self.services.iter().any(|one| one.id == *id) || self.routes.iter().any(|one| one.id == *id)
    }
}

impl Copied {
    pub fn collection(&self) -> Collection {
        Resource::built_in(&self.api_version, &self.id.kind, &self.plural, true).within(self.id.namespace.as_deref())
    }
}

impl SplitRoute {
    pub fn collection(&self) -> Collection {
        Resource::built_in(&self.api_version, &self.id.kind, "httproutes", true).within(self.id.namespace.as_deref())
    }
}
