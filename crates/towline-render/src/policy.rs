//! How one object is delivered.

use std::str::FromStr;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::field_path::FieldPath;
use crate::{Diagnostic, Hook, Release};

/// The delivery policy of one object. It is stored with every revision.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Policy {
    /// Whether the app owns the object, or only amends or provides it.
    pub role: Role,
    /// The kind of request by which a change is sent.
    pub method: Method,
    /// What happens if the object exists and differs.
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
    /// The chart that it came from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release: Option<Release>,
    /// Makes the object a Helm hook. It is ignored without a `release`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hook: Option<Hook>,
    /// The object is a Job that only a check runs, so a delivery does not write it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_check: bool,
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
            release: None,
            hook: None,
            is_check: false,
        }
    }
}

impl Policy {
    /// Whether two entries may be the same object: a hook may stand in for anything else of its chart.
    #[doc(hidden)]
    pub fn may_share_name(&self, other: &Self) -> bool {
        self.release.is_some() && self.release == other.release && self.hook != other.hook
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
    #[non_exhaustive]
    Condition {
        /// The `type` of an entry of `status.conditions`, such as `Ready`.
        r#type: String,
        /// The `status` to wait for, usually `True`.
        status: String,
    },
    /// When the field at this path of keys, printed as text, equals the value.
    #[non_exhaustive]
    Field {
        /// The keys from the object's root down to the field, such as `["status", "phase"]`.
        path: Vec<String>,
        /// The text to wait for.
        equals: String,
    },
}

impl ReadyRule {
    /// Makes a [`Self::Condition`].
    pub fn condition(r#type: &str, status: &str) -> Self {
        Self::Condition { r#type: r#type.into(), status: status.into() }
    }

    /// Makes a [`Self::Field`].
    pub fn field(path: impl IntoIterator<Item = impl Into<String>>, equals: &str) -> Self {
        Self::Field { path: path.into_iter().map(Into::into).collect(), equals: equals.into() }
    }
}

/// Reads `written`, `condition=Type`, `condition=Type=Status` or `status.phase=Active`.
impl FromStr for ReadyRule {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        match text.split_once('=') {
            None if text == "written" => Ok(Self::Written),
            Some(("condition", rest)) if !rest.split('=').any(str::is_empty) => {
                let (r#type, status) = rest.split_once('=').unwrap_or((rest, "True"));
                let standard = ["True", "False", "Unknown"].into_iter().find(|word| word.eq_ignore_ascii_case(status));
                Ok(Self::Condition { r#type: r#type.into(), status: standard.unwrap_or(status).into() })
            }
            Some((path, equals))
                if path.contains('.')
                    && let Ok(path) = path.parse::<FieldPath>() =>
            {
                Ok(Self::Field { path: path.0, equals: equals.into() })
            }
            _ => Err(Diagnostic::new(format!("`{}` is not a rule for readiness", text.escape_debug()))
                .hint("write `written`, `condition=Ready`, `condition=Synced=False` or `status.phase=Active`")),
        }
    }
}

/// The server takes 128 bytes, and the engine adds suffixes such as `-seed`.
pub(crate) fn field_manager(name: &str) -> Result<String, Diagnostic> {
    if name.is_empty() || name.len() > 100 || name.chars().any(char::is_control) {
        return Err(Diagnostic::new("this is not a valid field manager").hint("use 1 to 100 printable characters"));
    }
    Ok(name.into())
}

pub(crate) fn timeout_seconds(timeout: Duration) -> Result<u64, Diagnostic> {
    if timeout.is_zero() {
        return Err(Diagnostic::new("a timeout cannot be zero").hint("give a length of time, such as 10m"));
    }
    Ok(timeout.as_secs() + u64::from(timeout.subsec_nanos() > 0))
}
