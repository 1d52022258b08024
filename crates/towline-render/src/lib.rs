//! Turns `towline.yaml` and plain manifests into a [`Bundle`] of Kubernetes objects with their delivery policy.
//!
//! Everything here is synchronous and needs no cluster. What a render needs from outside is asked for as
//! [`Need`]s and passed back in as [`Facts`].

mod app;
mod bundle;
mod diagnostic;
mod duration;
mod facts;
mod field_path;
mod kinds;
mod limits;
mod load;
mod manifest;
pub mod merge;
mod names;
mod object;
mod policy;
mod problems;
mod quantity;
#[cfg(test)]
mod testing;
pub mod yaml;

pub use app::App;
pub use bundle::{Bundle, Command, Conflicts, Entry, Header, Input, InputOrigin, Origin, Settings, Stack};
pub use diagnostic::{Diagnostic, Error, Place};
pub use duration::parse_duration;
pub use facts::{Facts, Need};
pub use load::Load;
pub use object::{Object, ObjectId};
pub use policy::{Method, Policy, ReadyRule, Role, Update};
pub use quantity::Quantity;
