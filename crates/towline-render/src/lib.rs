//! Turns `towline.yaml` and plain manifests into a [`Bundle`] of Kubernetes objects with their delivery policy.
//!
//! Everything here is synchronous and needs no cluster. What a render needs from outside is asked for as
//! [`Need`]s and passed back in as [`Facts`].

mod app;
mod bundle;
mod description;
mod diagnostic;
mod dotenv;
mod duration;
pub mod endpoints;
mod facts;
mod field_path;
mod generate;
mod kinds;
mod limits;
mod manifest;
pub mod merge;
mod names;
mod object;
mod policy;
mod problems;
mod quantity;
#[cfg(test)]
mod testing;
mod transform;
pub mod yaml;

pub use app::{App, Explained, Load, Variable, VariableSource, starter};
pub use bundle::{Bundle, Command, Conflicts, Entry, Header, Input, InputOrigin, Origin, Settings, Stack};
pub use description::schema::schema;
pub use diagnostic::{Diagnostic, Error, Place};
pub use duration::parse_duration;
pub use facts::{Facts, Need, ObjectRef};
pub use object::{Object, ObjectId};
pub use policy::{Method, Policy, ReadyRule, Role, Update};
pub use quantity::Quantity;
pub use transform::{Pipeline, Scenario};
