//! Changes to objects on their way into a bundle.

mod charges;
mod matcher;
mod pipeline;
mod reach;
mod seed_step;
mod steps;
#[cfg(test)]
mod tests;

pub(crate) use matcher::{Subject, fits_pattern};
pub use pipeline::Pipeline;
pub(crate) use reach::Reach;
pub(crate) use seed_step::SeedStep;
pub(crate) use steps::{Compiled, Compiler};
