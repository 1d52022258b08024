//! Turns `towline.yaml` and plain manifests into a [`Bundle`] of Kubernetes objects with their delivery policy.
//!
//! Everything here is synchronous and needs no cluster. What a render needs from outside is asked for as
//! [`Need`]s and passed back in as [`Facts`].

mod bundle;
mod diagnostic;
mod facts;
mod object;
mod policy;

pub use bundle::{Bundle, Command, Conflicts, Entry, Header, Input, InputOrigin, Origin, Settings, Stack};
pub use diagnostic::{Diagnostic, Error, Place};
pub use facts::{Facts, Need};
pub use object::{Object, ObjectId};
pub use policy::{Method, Policy, ReadyRule, Role, Update};
