//! Plans and delivers applications to Kubernetes.
//!
//! A [`Session`] on a [`Cluster`] turns an [`Intent`] into a [`Plan`], which only reads, and delivers it, which is the
//! only step that writes. It reports through one stream of [`Event`]s, and never prints, prompts or exits.
//!
//! ```no_run
//! use towline_engine::{Cluster, Connection, JobResult, ScaleOptions, Session};
//! use towline_render::{App, Workload};
//!
//! # async fn deliver() -> Result<(), towline_engine::Error> {
//! let app = App::builder("shop")
//!     .workload("web", Workload::new("nginx:1.29").port("http", 80).probe("/"))
//!     .workload("greet", Workload::job("busybox:1.37").command(["echo", "hello"]))
//!     .build()?;
//! let shop = app.header().clone();
//!
//! let cluster = Cluster::connect(&Connection::default()).await?;
//! let session = Session::new(cluster).on_event(|event| eprintln!("{event:?}"));
//! session.install(app).await?;
//!
//! session.scale(&shop, "web", 5, &ScaleOptions::default()).await?;
//! let outcome = session.run_job(&shop, "greet", |line| println!("{}", line.text)).await?;
//! assert_eq!(outcome.result, JobResult::Succeeded);
//! # Ok(())
//! # }
//! ```
//!
//! A program that keeps its own books uses [`Objects`], which writes no release record:
//!
//! ```no_run
//! use serde_json::json;
//! use towline_engine::{Cluster, Session, kind};
//!
//! # async fn expose(client: towline_engine::kube::Client) -> Result<(), towline_engine::Error> {
//! let objects = Session::new(Cluster::from_client(client)).objects("shop").field_manager("my-operator");
//! let spec = json!({"selector": {"app": "web"}, "ports": [{"port": 80}]});
//! let service = objects.create::<kind::Service>("web", json!({"spec": spec})).await?;
//! for endpoint in objects.endpoints(&service, None).await? {
//!     println!("{endpoint}");
//! }
//! # Ok(())
//! # }
//! ```
//!
//! It runs on Tokio. Every future is `Send`, and [`Error`] is `Send + Sync`. A final program turns on the feature
//! `k8s-earliest`, unless it picks a Kubernetes version for `k8s-openapi` itself.

#![deny(missing_docs, clippy::missing_errors_doc)]

// Each group imports only from those above it, and its members not from each other: see docs/architecture.md.
mod object;

mod report;

mod cluster;

mod record;

mod guard;
mod observe;
mod process;
mod source;

mod canary;
mod check;

mod plan;

mod deliver;

mod operate;

mod session;

pub use cluster::{Cluster, Connection};
pub use deliver::DeliverOptions;
pub use guard::Consent;
pub use jiff::Timestamp;
/// For [`Cluster::from_client`]. Any release may move to a newer `kube`.
pub use kube;
pub use object::{AppId, Health, Replicas, State, select_targets};
pub use operate::{
    Aborted, Adjusted, AppSummary, Comparison, Forward, Forwarded, History, JobOutcome, JobResult, LogLine, LogOptions,
    PortSpec, ScaleOptions, Task, Verification,
};
pub use plan::{Dependency, Graph, Intent, Plan, PlanOptions, Proof, SavedPlan, Wait};
pub use process::Streams;
#[cfg(fuzzing)]
pub use record::fuzz_record;
pub use report::{
    About, Action, Blocker, Brief, Canary, CanaryPhase, CanaryShare, CanaryStep, CanaryWorkload, Cause, Certainty,
    Change, CheckResult, ClusterInfo, CommandOutcome, Conflict, Counts, Description, Effect, EffectKind, Error, Event,
    Failure, Halt, Hazard, HazardName, Hold, ImageChange, InputChange, Note, ObjectOutcome, ObjectStatus, Obstacle,
    Operation, OperationKind, Outcome, PlannedInput, Pod, Progress, Promotion, Refusal, RequestError, Revision,
    RevisionResult, Status, Summary, Verb, without_secrets,
};
pub use session::{
    EnvironmentError, EnvironmentStatus, Environments, Handle, Members, Objects, Reference, Session, SharedChange, kind,
};
#[doc(hidden)]
pub use source::resolve_compose;
pub use source::{Checkout, Source, export_helm, facts_offline, render_offline};
pub use tokio_util::sync::CancellationToken;
