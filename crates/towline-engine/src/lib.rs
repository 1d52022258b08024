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

mod app;
mod charts;
mod cluster;
mod deliver;
mod digest;
mod direct;
mod error;
mod event;
mod facts;
mod fields;
mod health;
mod images;
mod kinds;
mod kustomize;
mod observe;
mod operate;
mod plan;
mod program;
mod record;
mod redact;
mod request;
mod route;
mod session;

pub use app::AppId;
pub use charts::export_helm;
pub use cluster::{Cause, Cluster, Connection, Refusal, RequestError};
pub use deliver::{Failure, Halt, ObjectOutcome, Outcome, Progress};
pub use direct::{Handle, Objects, Reference, kind};
pub use error::Error;
pub use event::Event;
pub use facts::{facts_offline, render_offline};
pub use health::{Health, Replicas, State};
pub use jiff::Timestamp;
/// For [`Cluster::from_client`]. Any release may move to a newer `kube`.
pub use kube;
pub use operate::{
    Adjusted, CommandOutcome, Forward, Forwarded, JobOutcome, JobResult, LogLine, LogOptions, Pod, PortSpec,
    ScaleOptions, Streams, Task,
};
pub use plan::{
    Action, Blocker, Change, ClusterInfo, Conflict, Dependency, Graph, Note, Obstacle, Plan, PlannedInput, SavedPlan,
    Summary, Wait, select_targets, without_secrets,
};
#[cfg(fuzzing)]
pub use record::fuzz_record;
pub use record::{Counts, Hold, Revision, RevisionResult, Verb};
pub use request::{Consent, DeliverOptions, Intent, PlanOptions, Source};
pub use session::{AppSummary, History, ObjectStatus, Session, Status};
pub use tokio_util::sync::CancellationToken;

#[cfg(test)]
mod thread_safety;
