//! The way in: a cluster, a deadline and a listener, on which apps are planned, delivered and looked at.

mod apply;
mod current;
mod goal;
mod history;
mod restore;
mod status;

use std::time::Duration;

use tokio_util::sync::CancellationToken;
use towline_render::{Diagnostic, Header};

pub(crate) use self::goal::{check_environment, render};
pub use self::history::{AppSummary, History};
pub use self::status::{ObjectStatus, Status};
use crate::Error;
use crate::app::AppId;
use crate::cluster::{Api, Cluster, Collection, Deadline};
use crate::event::{Event, Events};
use crate::kinds::Meta;
use crate::plan::ClusterInfo;

pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(15 * 60);

/// Each call on a session is one run with one deadline. A session can be cloned, and used for any number of apps.
#[derive(Clone)]
pub struct Session {
    cluster: Cluster,
    events: Events,
    timeout: Option<Duration>,
    pub(crate) cancel: CancellationToken,
    actor: String,
}

impl Session {
    /// Without a listener, and with the default timeout.
    pub fn new(cluster: Cluster) -> Self {
        Self {
            cluster,
            events: Events::new(drop),
            timeout: None,
            cancel: CancellationToken::new(),
            actor: "towline".into(),
        }
    }

    /// Calls `listener` with each event. It must not block.
    #[must_use]
    pub fn on_event(self, listener: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self { events: Events::new(listener), ..self }
    }

    /// How long a run may take. The default is 15 minutes, or the app's longest `timeout` if that is more.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Once this is cancelled, a run stops writing, completes its record and frees its lock.
    #[must_use]
    pub fn cancelled_by(self, cancel: CancellationToken) -> Self {
        Self { cancel, ..self }
    }

    /// Who to name in the history and on the lock.
    #[must_use]
    pub fn actor(self, actor: impl Into<String>) -> Self {
        Self { actor: actor.into(), ..self }
    }

    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// Refuses a cluster other than the one that the header is pinned to. Every call that takes a header does so too.
    pub async fn check_cluster(&self, header: &Header) -> Result<(), Error> {
        self.unless_cancelled(self.check_pin(&self.begin(), header)).await
    }

    /// Starts the clock of a run.
    pub(crate) fn begin(&self) -> Api {
        let deadline = Deadline::after(self.timeout.unwrap_or(DEFAULT_TIMEOUT));
        Api { cluster: self.cluster.clone(), events: self.events.clone(), deadline, gate: None, urgent: false }
    }

    /// For what goes on until it is stopped, such as following logs: only a timeout that was asked for ends it.
    pub(crate) fn begin_open_ended(&self) -> Api {
        self.begin_with_default(Duration::MAX)
    }

    pub(crate) fn begin_with_default(&self, timeout: Duration) -> Api {
        self.begin().with_deadline(self.timeout.unwrap_or(timeout))
    }

    /// For work that writes nothing, and so can be dropped at any point.
    pub(crate) async fn unless_cancelled<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        self.cancel.run_until_cancelled(work).await.unwrap_or(Err(Error::Cancelled))
    }

    pub(crate) fn app_id(&self, header: &Header) -> Result<AppId, Diagnostic> {
        AppId::new(&header.app, header.namespace.as_deref().unwrap_or(self.cluster.default_namespace()))
    }

    async fn check_pin(&self, api: &Api, header: &Header) -> Result<(), Error> {
        if header.cluster_id.is_some() {
            self.identify(api, header).await?;
        }
        Ok(())
    }

    /// Which cluster this is. An environment that is pinned to another, or to one that cannot be told, is refused.
    pub(crate) async fn identify(&self, api: &Api, header: &Header) -> Result<ClusterInfo, Error> {
        let id = match api.get(&Collection::namespaces(), "kube-system").await {
            Err(error) if error.is_forbidden() && header.cluster_id.is_none() => None,
            result => result?.map(|namespace| namespace.uid().to_owned()),
        };
        if let Some(pinned) = header.cluster_id.as_ref().filter(|pinned| id.as_ref() != Some(pinned)) {
            let this = id.as_deref().unwrap_or("unknown");
            return Err(Diagnostic::new(format!(
                "the environment is pinned to cluster {pinned}, and this is cluster {this}"
            ))
            .hint("choose that cluster's context, or correct `cluster.id`")
            .into());
        }
        Ok(ClusterInfo { context: self.cluster.context().map(Into::into), server: self.cluster.server(), id })
    }
}
