//! `towline.yaml`, from files to typed values.
//!
//! [`layers`] merges includes, the environment and templates into one tree. [`references`] fills in `${...}`.
//! [`decode`] reads the result into the types of [`keys`].

mod addresses;
mod amounts;
mod blanks;
pub mod decode;
pub mod existing;
mod fleets;
pub mod inputs;
pub mod keys;
pub mod layers;
#[cfg(test)]
mod manual;
pub mod mono;
pub mod ports;
pub mod references;
pub mod scalars;
pub mod schema;
#[cfg(test)]
mod tests;
