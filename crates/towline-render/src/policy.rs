//! How one object is delivered.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The delivery policy of one object. It is stored with every revision.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Policy {
    pub role: Role,
    pub method: Method,
    pub update: Update,
    /// Whether `method: client` writes kubectl's last-applied annotation when it creates the object.
    pub save_config: bool,
    /// Overrides the app's field manager.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field_manager: Option<String>,
    /// Never delete this object.
    pub keep: bool,
    /// Wait until the pods that this workload replaced are gone.
    pub drain: bool,
    /// Roll this workload's pods when a ConfigMap, Secret or ServiceAccount of the app that they use changes.
    pub roll_on_config: bool,
    /// Replaces the built-in health rule.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready: Option<ReadyRule>,
    /// How long this object may take. The longest one is the run's default deadline.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<u64>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            role: Role::default(),
            method: Method::default(),
            update: Update::default(),
            save_config: true,
            field_manager: None,
            keep: false,
            drain: true,
            roll_on_config: true,
            ready: None,
            timeout_seconds: None,
        }
    }
}

/// Whose object it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Role {
    /// The app's own: labelled, updated and pruned.
    #[default]
    Own,
    /// Someone else's, of which the app owns only the given fields. Dropping the entry gives those up.
    Amend,
    /// Created if it is absent, and from then on neither changed nor deleted.
    Provide,
}

/// How a change is sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Method {
    /// Server-side apply.
    #[default]
    Server,
    /// A three-way merge, interchangeable with classic `kubectl apply`.
    Client,
    /// Overwrite the whole object.
    Replace,
}

/// What happens to an object that exists and differs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Update {
    /// Change it in place.
    #[default]
    Apply,
    /// Delete it and create it again.
    Recreate,
    /// Leave it alone.
    Never,
}

/// A user's rule for when an object is ready.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ReadyRule {
    /// As soon as it is written.
    Written,
    /// When the condition of this type has this status.
    Condition { r#type: String, status: String },
    /// When the field at this path of keys, printed as text, equals the value.
    Field { path: Vec<String>, equals: String },
}
