//! An app's identity, and the marks by which its objects are known.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use towline_render::{Diagnostic, ObjectId};

use super::meta::Meta;

pub(crate) const APP_LABEL: &str = "towline/app";
pub(crate) const HOME_LABEL: &str = "towline/home";
/// On the pods of a Deployment that may have a canary, and on all that belongs to the canary.
pub(crate) const TRACK_LABEL: &str = "towline/track";
pub(crate) const STABLE_TRACK: &str = "stable";
pub(crate) const CANARY_TRACK: &str = "canary";
/// On a home namespace that Towline made without the app declaring it.
pub(crate) const CREATED_FOR: &str = "towline/created-for";

/// An app is its name plus its home namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AppId {
    /// Unique within the namespace.
    pub name: String,
    /// Where its record and its lock are kept.
    pub namespace: String,
}

impl AppId {
    /// Both go into labels and object names, so both must be DNS labels.
    ///
    /// # Errors
    /// A diagnostic that says which of the two is not.
    pub fn new(name: &str, namespace: &str) -> Result<Self, Diagnostic> {
        for (what, text) in [("an app name", name), ("a namespace", namespace)] {
            let valid_characters = text.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'-');
            if !valid_characters || !(1..=63).contains(&text.len()) || text.starts_with('-') || text.ends_with('-') {
                return Err(Diagnostic::new(format!("{text:?} is not valid as {what}"))
                    .hint("use up to 63 lower-case letters, digits and inner dashes"));
            }
        }
        Ok(Self { name: name.into(), namespace: namespace.into() })
    }

    /// The app whose marks an object carries. Without a home mark it is nobody's: the name alone may be a copy.
    pub(crate) fn of(object: &Value) -> Option<Self> {
        Some(Self { name: object.label(APP_LABEL)?.into(), namespace: object.label(HOME_LABEL)?.into() })
    }

    pub(crate) fn owns(&self, object: &Value) -> bool {
        object.label(APP_LABEL) == Some(&self.name) && object.label(HOME_LABEL) == Some(&self.namespace)
    }

    pub(crate) fn owns_as_canary(&self, object: &Value) -> bool {
        self.owns(object) && object.label(TRACK_LABEL) == Some(CANARY_TRACK)
    }

    pub(crate) fn mark(&self, object: &mut Value) {
        object.put(&["metadata", "labels", APP_LABEL], self.name.as_str());
        object.put(&["metadata", "labels", HOME_LABEL], self.namespace.as_str());
    }

    pub(crate) fn home(&self) -> ObjectId {
        ObjectId::new("", "Namespace", None, &self.namespace)
    }

    pub(crate) fn selector(&self) -> String {
        format!("{APP_LABEL}={},{HOME_LABEL}={}", self.name, self.namespace)
    }
}

/// Prints `namespace/name`.
impl fmt::Display for AppId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}
