//! What the user has allowed.

use serde::{Deserialize, Serialize};
use towline_render::ObjectId;

use crate::object::is_named;

/// The objects for which something risky is allowed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Consent {
    /// For no object.
    #[default]
    None,
    /// Each as `Kind/name`.
    Only(Vec<String>),
    /// For every object.
    All,
}

impl Consent {
    pub(crate) fn covers(&self, id: &ObjectId) -> bool {
        match self {
            Self::None => false,
            Self::Only(names) => names.iter().any(|name| is_named(id, name)),
            Self::All => true,
        }
    }
}
