//! Plans and delivers applications to Kubernetes.
//!
//! A [`Session`] on a [`Cluster`] turns an [`Intent`] into a [`Plan`], which only reads, and delivers it, which is the
//! only step that writes. It reports through one stream of [`Event`]s, and never prints, prompts or exits.

mod app;
mod cluster;
mod deliver;
mod digest;
mod direct;
mod error;
mod event;
mod facts;
mod fields;
mod health;
mod kinds;
mod observe;
mod operate;
mod plan;
mod record;
mod redact;
mod request;
mod session;

pub use app::AppId;
pub use cluster::{Cause, Cluster, Connection, Refusal, RequestError};
pub use deliver::{Failure, Halt, ObjectOutcome, Outcome, Progress};
pub use direct::{Handle, Objects, Reference, kind};
pub use error::Error;
pub use event::Event;
pub use health::{Health, Replicas, State};
pub use operate::{
    Adjusted, CommandOutcome, Forward, Forwarded, JobOutcome, JobResult, LogLine, LogOptions, Pod, PortSpec, Streams,
    Task,
};
pub use plan::{
    Action, Blocker, Change, ClusterInfo, Conflict, Note, Obstacle, Plan, PlannedInput, SavedPlan, Summary, select,
    without_secrets,
};
pub use plan::{Dependency, Graph, Wait};
pub use record::{Counts, Hold, Revision, RevisionResult, Verb};
pub use request::{Consent, DeliverOptions, Intent, PlanOptions, Source};
pub use session::{AppSummary, History, ObjectStatus, Session, Status};
pub use tokio_util::sync::CancellationToken;

#[cfg(test)]
mod thread_safety;
