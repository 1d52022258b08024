//! Turns `towline.yaml` and plain manifests into a [`Bundle`] of Kubernetes objects with their delivery policy.
//!
//! Everything here is synchronous and needs no cluster. What a render needs from outside is asked for as
//! [`Need`]s and passed back in as [`Facts`].
//!
//! An [`App`] is read from files by [`App::load`], or built in code:
//!
//! ```
//! use towline_render::{App, Facts, Workload};
//!
//! let web = Workload::new("nginx:1.29").port("http", 80).probe("/").replicas(3);
//! let bundle = App::builder("shop").namespace("shop").workload("web", web).build()?.render(&Facts::default())?;
//!
//! let names: Vec<_> = bundle.objects().map(|object| object.id().to_string()).collect();
//! assert_eq!(names, ["Deployment/web", "Service/web"]);
//! # Ok::<(), towline_render::Error>(())
//! ```
//!
//! A [`Pipeline`] changes objects on their way out. The crate `towline-engine` delivers apps and bundles.

#![deny(missing_docs, clippy::missing_errors_doc)]

#[cfg(test)]
mod absence_tests;
mod app;
mod budget;
mod bundle;
mod canary;
mod chart;
mod check;
mod description;
mod diagnostic;
mod dotenv;
mod duration;
pub mod endpoints;
mod facts;
mod field_path;
mod file_names;
mod files_read;
mod fleet;
mod generate;
#[doc(hidden)]
pub mod import;
mod kinds;
mod limits;
mod manifest;
mod merge;
mod names;
mod object;
mod plain_objects;
mod policy;
mod problems;
mod quantity;
mod scalars;
mod scenario;
mod secrecy;
mod sops;
mod stored;
#[cfg(test)]
mod testing;
mod text;
mod transform;
mod wording;
pub mod yaml;

pub use app::export::HelmChart;
pub use app::{App, AppBuilder, Explained, Load, Variable, VariableSource, Workload};
pub use bundle::{Bundle, Command, Conflicts, Entry, Header, Input, InputOrigin, Origin, Settings, Stack};
pub use chart::{ChartOutput, ChartRequest, ChartSource, Hook, HookEvent, Release};
pub use description::schema::schema;
pub use diagnostic::{Diagnostic, Error, Place};
pub use facts::{Facts, Need, ObjectRef};
#[doc(hidden)]
pub use fleet::{Fleet, Wave};
pub use manifest::FileWithoutObjects;
pub use object::{Object, ObjectId};
pub use policy::{Method, Policy, ReadyRule, Role, Update};
pub use scenario::Scenario;
pub use secrecy::Secret;
pub use transform::Pipeline;

/// What Towline's other crates share with this one. It is no part of the API, and may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::app::export::{ChartArchive, HelmExport};
    pub use crate::app::{Proved, is_undescribed, starter};
    pub use crate::budget::Outputs;
    pub use crate::bundle::origin_as_fields;
    pub use crate::canary::{Canary, Step as CanaryStep};
    pub use crate::chart::ChartSecrets;
    pub use crate::check::{Address, CHECK_PODS, Check, HttpTest, MetricTest, Server, Test};
    pub use crate::duration::parse_duration;
    pub use crate::file_names::{FILE_NAMES, file_names};
    pub use crate::kinds::{BUILT_IN_GROUPS, is_shared_claim};
    pub use crate::merge::three_way;
    pub use crate::plain_objects::lost_in_plain_objects;
    pub use crate::quantity::Quantity;
    pub use crate::scalars::{each_scalar, spelling};
    pub use crate::secrecy::{
        Probe, SHORTEST, SecretFields, SecretSearch, SecretTexts, Suspects, Swap, exposed, is_secret_object, scramble,
        secret_data,
    };
    pub use crate::stored::{ExposedBundle, StoredBundle};
    pub use crate::wording::counted;
    pub use crate::yaml::output::{Output, parse_output};
}
