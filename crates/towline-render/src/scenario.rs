//! The two occasions for which an object is rendered.

use schemars::JsonSchema;

/// Which payload a transform changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, JsonSchema)]
#[schemars(inline, rename_all = "camelCase")]
#[non_exhaustive]
pub enum Scenario {
    /// What the object is created as.
    Create,
    /// The ongoing declaration.
    Apply,
}
