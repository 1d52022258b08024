//! Changes to objects on their way into a bundle.

mod matcher;
mod pipeline;
mod seed_step;
mod steps;
#[cfg(test)]
mod tests;

use schemars::JsonSchema;

pub(crate) use matcher::Subject;
pub use pipeline::Pipeline;
pub(crate) use seed_step::SeedStep;
pub(crate) use steps::Compiler;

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
