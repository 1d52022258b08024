//! Changes to objects on their way into a bundle.

mod charges;
mod matcher;
mod pipeline;
mod seed_step;
mod steps;
#[cfg(test)]
mod tests;

pub(crate) use matcher::Subject;
pub use pipeline::Pipeline;
pub(crate) use seed_step::SeedStep;
pub(crate) use steps::Compiler;
