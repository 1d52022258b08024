//! The way in: a cluster, a deadline and a listener, on which apps are planned, delivered and looked at.

mod deliver;
mod environments;
mod import;
mod objects;
mod operate;
mod read;

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use towline_render::Header;

pub use self::environments::{EnvironmentError, EnvironmentStatus, Environments, Members, SharedChange};
pub use self::objects::{Handle, Objects, Reference, kind};
use crate::cluster::{Api, Author, Cluster, Deadline, Digests};
use crate::record::{app_id, check_pin};
use crate::report::{About, Error, Event, Events, Listener};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(15 * 60);

/// Each call on a session is one run with one deadline. A session can be cloned, and used for any number of apps.
///
/// # Errors
/// Any call that reaches the cluster can fail with [`Error::Request`] or [`Error::Cancelled`]. One that takes a
/// [`Header`] can fail with [`Error::Input`] for a wrong cluster, environment or target, and with [`Error::NoSuchApp`] or
/// [`Error::Record`] if the app's record is absent or damaged. These are "the usual" errors below.
#[derive(Clone)]
pub struct Session {
    cluster: Cluster,
    listener: Listener,
    timeout: Option<Duration>,
    steady: Option<Duration>,
    cancel: CancellationToken,
    author: Author,
    /// Without them, each run resolves its tags anew.
    digests: Option<Digests>,
}

impl Session {
    /// Without a listener, and with the default timeout.
    pub fn new(cluster: Cluster) -> Self {
        Self {
            cluster,
            listener: Arc::new(drop),
            timeout: None,
            steady: None,
            cancel: CancellationToken::new(),
            author: Author { name: "towline".into(), message: None, link: None },
            digests: None,
        }
    }

    /// Calls `listener` with each event. It must not block.
    #[must_use]
    pub fn on_event(self, listener: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self { listener: Arc::new(listener), ..self }
    }

    /// How long a run may take. The default is 15 minutes, or the app's longest `timeout` if that is more.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// How long new pods must stay up before a run succeeds, in place of the app's `health.steady`.
    #[must_use]
    pub fn steady(self, steady: Duration) -> Self {
        Self { steady: Some(steady.min(Duration::from_secs(1 << 24))), ..self }
    }

    /// Once this is cancelled, a run stops writing, completes its record and frees its lock.
    #[must_use]
    pub fn cancelled_by(self, cancel: CancellationToken) -> Self {
        Self { cancel, ..self }
    }

    /// Who to name in the history and on the lock.
    #[must_use]
    pub fn actor(self, actor: impl Into<String>) -> Self {
        Self { author: Author { name: actor.into(), ..self.author }, ..self }
    }

    /// What the history says of its runs, in place of the subject of their commit.
    #[must_use]
    pub fn message(self, message: impl Into<String>) -> Self {
        Self { author: Author { message: Some(message.into()), ..self.author }, ..self }
    }

    /// Where the history points to for its runs, such as the page of a CI job.
    #[must_use]
    pub fn link(self, link: impl Into<String>) -> Self {
        Self { author: Author { link: Some(link.into()), ..self.author }, ..self }
    }

    /// The cluster that it was made with.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// Refuses a cluster other than the one that the header is pinned to. Every call that takes a header does so too.
    ///
    /// # Errors
    /// [`Error::Input`] if it is another cluster, and [`Error::Request`] if that cannot be told.
    pub async fn check_cluster(&self, header: &Header) -> Result<(), Error> {
        let api = self.begin(header);
        api.unless_cancelled(check_pin(&api, header)).await
    }

    /// Starts a run on the app that the header names, if it names one: its clock, its warnings and its secrets.
    fn begin(&self, header: &Header) -> Api {
        self.begin_with_default(header, DEFAULT_TIMEOUT)
    }

    /// For what goes on until it is stopped, such as following logs: only a timeout that was asked for ends it.
    fn begin_open_ended(&self, header: &Header) -> Api {
        self.begin_with_default(header, Duration::MAX)
    }

    fn begin_with_default(&self, header: &Header, timeout: Duration) -> Api {
        let about = About { app: app_id(&self.cluster, header).ok(), environment: header.environment.clone() };
        let (events, deadline) = (Events::new(&self.listener, about), Deadline::after(self.timeout.unwrap_or(timeout)));
        Api {
            cluster: self.cluster.clone(),
            events,
            deadline,
            author: self.author.clone().into(),
            digests: self.digests.clone().unwrap_or_default(),
            steady: self.steady,
            cancel: self.cancel.clone(),
            gate: None,
            urgent: false,
            needs_own_connection: false,
        }
    }
}
