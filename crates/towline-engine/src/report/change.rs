//! What a plan says about one object, and why a plan may be refused.

use std::fmt;

use serde::{Deserialize, Serialize};
use towline_render::{Diagnostic, ObjectId};

use super::hazard::HazardName;
use crate::object::AppId;

/// What will happen to one object. No part of it holds a secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Change {
    /// The object. A command has the kind `Command`.
    pub object: ObjectId,
    /// The name in the description that it came from.
    pub target: Option<String>,
    /// What is done to it.
    pub action: Action,
    /// A unified diff of the object as YAML, from live to how the server would store it. Empty for a deletion.
    pub diff: String,
    /// What the diff does not show.
    pub notes: Vec<Note>,
    /// The release name of the chart that it came from.
    pub chart: Option<String>,
    /// A shorter form of `diff`, where there is one.
    #[serde(skip)]
    pub brief: Option<Brief>,
}

/// A diff without what would drown it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Brief {
    /// Changes of labels and annotations that several objects have in common, a line each.
    pub shared: Vec<String>,
    /// What changes in a CRD's schemas, a line for each version.
    pub schemas: Vec<String>,
    /// The diff of all else.
    pub diff: String,
}

impl Change {
    pub(crate) fn new(object: &ObjectId, target: Option<&str>, action: Action) -> Self {
        let (object, target) = (object.clone(), target.map(Into::into));
        Self { object, target, action, diff: String::new(), notes: Vec::new(), chart: None, brief: None }
    }

    pub(crate) fn remark(&mut self, text: impl Into<String>) {
        self.notes.push(Note::Remark { text: text.into() });
    }
}

/// What a plan does to one object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Action {
    /// It does not exist yet.
    Create,
    /// It is changed in place.
    Update,
    /// Delete, then create.
    Replace,
    /// It is no longer declared.
    Delete,
    /// Give up our fields on someone else's object.
    Release,
    /// No longer declared, and left in the cluster by a guard.
    Keep,
    /// Nothing is written.
    Unchanged,
}

impl Action {
    /// Whether anything is written or deleted.
    pub fn is_change(self) -> bool {
        !matches!(self, Self::Keep | Self::Unchanged)
    }
}

/// Something about a change that its diff does not show.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "note", rename_all = "camelCase")]
#[non_exhaustive]
pub enum Note {
    /// A hand edit that will be taken back.
    Drift(Conflict),
    /// Another manager's field that will be taken by force.
    Forced(Conflict),
    /// A field that a hand edit added, which stays.
    #[non_exhaustive]
    HandAdded {
        /// Its path.
        field: String,
        /// The field manager that added it.
        owner: String,
    },
    /// The fields that cannot be changed in place.
    #[non_exhaustive]
    Immutable {
        /// Their paths.
        fields: Vec<String>,
    },
    /// The object is taken over, from another app or from none.
    #[non_exhaustive]
    Adopted {
        /// The app that had it.
        from: Option<AppId>,
    },
    /// The replica count is left to this autoscaler.
    #[non_exhaustive]
    Autoscaled {
        /// As `Kind/name`.
        by: String,
    },
    /// Fields that are set once, and owned by nobody afterwards.
    #[non_exhaustive]
    Seeded {
        /// Their paths.
        fields: Vec<String>,
    },
    /// The server could not be asked, so the diff was computed locally.
    #[non_exhaustive]
    Unchecked {
        /// Why not.
        reason: String,
    },
    /// The object stays, though it is no longer declared.
    #[serde(rename_all = "camelCase")]
    #[non_exhaustive]
    Kept {
        /// What the guard says.
        reason: String,
        /// Allowing data loss would delete it.
        needs_consent: bool,
    },
    /// Anything else, in words.
    #[non_exhaustive]
    Remark {
        /// For people; its wording may change.
        text: String,
    },
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Drift(conflict) => write!(f, "drift, taken back: {conflict}"),
            Self::Forced(conflict) => write!(f, "taken by force: {conflict}"),
            Self::HandAdded { field, owner } => write!(f, "added by hand ({owner}) and kept: {field}"),
            Self::Immutable { fields } => write!(f, "immutable: {}", fields.join(", ")),
            Self::Adopted { from: None } => f.write_str("adopted"),
            Self::Adopted { from: Some(app) } => write!(f, "taken over from app {app}"),
            Self::Autoscaled { by } => write!(f, "the replica count is left to {by}"),
            Self::Seeded { fields } => write!(f, "set once, and then left to others: {}", fields.join(", ")),
            Self::Unchecked { reason } => write!(f, "not checked by the server: {reason}"),
            Self::Kept { reason, .. } => write!(f, "kept: {reason}"),
            Self::Remark { text } => f.write_str(text),
        }
    }
}

/// A field that the app declares and another manager has set otherwise.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Conflict {
    /// Its path, such as `spec.replicas`.
    pub field: String,
    /// The field manager that has set it.
    pub owner: String,
    /// As short JSON, or a word in brackets for a value that is hidden or absent.
    pub live: String,
    /// The declared value, in the same form.
    pub wanted: String,
}

impl fmt::Display for Conflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} was set to {} by {}; the app wants {}", self.field, self.live, self.owner, self.wanted)
    }
}

/// A reason why a plan cannot be delivered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Blocker {
    /// The object that it is about.
    pub object: ObjectId,
    /// Which kind of reason it is.
    #[serde(flatten)]
    pub obstacle: Obstacle,
    /// The reason in words, with its place in the files.
    #[serde(flatten)]
    pub diagnostic: Diagnostic,
}

/// The kinds of [`Blocker`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "obstacle", rename_all = "camelCase")]
#[non_exhaustive]
pub enum Obstacle {
    /// The object is not valid as declared.
    Invalid,
    /// Something that it needs is neither in the cluster nor in the app.
    Missing,
    /// The targets need it, the run skips it, and it is not healthy.
    Unhealthy,
    /// The server refuses it for another reason, such as missing rights or an admission policy.
    Refused,
    /// It exists, and belongs to no Towline app.
    Unmanaged,
    /// It belongs to another app.
    #[non_exhaustive]
    OtherApp {
        /// That app.
        app: AppId,
    },
    /// It exists, and the verb is `create`.
    Exists,
    /// Other managers have set declared fields otherwise.
    #[non_exhaustive]
    Conflicts {
        /// One for each field.
        conflicts: Vec<Conflict>,
    },
    /// It has to be replaced, which was not allowed.
    Replace,
    /// Replacing or changing it would destroy data, which was not allowed.
    DataLoss,
    /// It has to be replaced, which a guard forbids.
    Guarded,
    /// Somebody paused the Deployment, so its new template would not roll out.
    Paused,
    /// The files are at an older git commit than the one that is live. The blocker's object has the kind `Commit`.
    Older,
    /// The change is certain to do harm, which was not allowed.
    #[non_exhaustive]
    Hazard {
        /// What to allow.
        hazard: HazardName,
    },
}

impl Obstacle {
    /// Whether the app's files are at fault, rather than the state of the cluster.
    #[doc(hidden)]
    pub fn is_bad_input(&self) -> bool {
        matches!(self, Self::Invalid | Self::Missing)
    }

    /// Whether the plan is complete, and lacks only the permission to be carried out.
    #[doc(hidden)]
    pub fn lacks_only_consent(&self) -> bool {
        matches!(self, Self::Replace | Self::DataLoss)
    }
}
