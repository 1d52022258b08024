//! What bounds the requests of one run: its deadline, its cancellation and its lock.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::connect::Cluster;
use crate::report::{Cause, Error, Events, Failure, Redactor, RequestError};

/// The one deadline of a run. It moves when the description sets a longer one, and for time spent at a prompt.
#[derive(Clone)]
pub(crate) struct Deadline(Arc<Mutex<Instant>>);

impl Deadline {
    pub fn after(duration: Duration) -> Self {
        let deadline = Self(Arc::new(Mutex::new(Instant::now())));
        deadline.postpone(duration);
        deadline
    }

    pub fn at(&self) -> Instant {
        *self.0.lock()
    }

    pub fn has_passed(&self) -> bool {
        Instant::now() >= self.at()
    }

    pub fn postpone(&self, by: Duration) {
        const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
        *self.0.lock() += by.min(YEAR);
    }
}

/// Until when writes may start. The lock moves it forward with each renewal, and closes it when it is lost.
#[derive(Clone)]
pub(crate) struct WriteGate {
    open_until: watch::Receiver<Option<Instant>>,
    /// The writes that have passed and are not answered yet. They go on when their run stops waiting for them.
    pub in_flight: TaskTracker,
}

impl WriteGate {
    pub fn new(open_until: watch::Receiver<Option<Instant>>) -> Self {
        let in_flight = TaskTracker::new();
        // Closing stops no task from being added. It only lets a wait end whenever there is none.
        in_flight.close();
        Self { open_until, in_flight }
    }

    /// While the lease's renewal is overdue, a write waits: either the renewal succeeds, or the lock is lost.
    pub async fn pass(&self) -> std::result::Result<(), Cause> {
        match self
            .open_until
            .clone()
            .wait_for(|until| until.is_none_or(|until| Instant::now() < until))
            .await
            .as_deref()
        {
            Ok(Some(_)) => Ok(()),
            _ => Err(Cause::LockLost),
        }
    }

    pub async fn closed(&self) {
        let _ = self.open_until.clone().wait_for(Option::is_none).await;
    }
}

/// Who runs it and why, for the history and the lock.
#[derive(Clone)]
pub(crate) struct Author {
    pub name: String,
    pub message: Option<String>,
    pub link: Option<String>,
}

/// The digests that tags have been resolved to. Environments that are delivered together share them.
pub(crate) type Digests = Arc<tokio::sync::Mutex<HashMap<String, String>>>;

/// A cluster as one run sees it: with its deadline, its events, its cancellation and its lock.
#[derive(Clone)]
pub(crate) struct Api {
    pub cluster: Cluster,
    pub events: Events,
    pub deadline: Deadline,
    pub author: Arc<Author>,
    pub digests: Digests,
    /// In place of each app's `health.steady`.
    pub steady: Option<Duration>,
    pub cancel: CancellationToken,
    pub gate: Option<WriteGate>,
    /// Goes ahead of queued requests. For the lock.
    pub urgent: bool,
    /// Waits for no stream of the shared connection. For renewing the lock.
    pub needs_own_connection: bool,
}

impl Api {
    /// The same cluster under a deadline of its own, for what must be tidied up after the run's has passed.
    pub fn with_deadline(&self, duration: Duration) -> Self {
        Self { deadline: Deadline::after(duration), ..self.clone() }
    }

    /// The same run, hiding what an earlier call has learned to be secret.
    pub fn hiding(mut self, secrets: &Redactor) -> Self {
        self.events.redactor = secrets.clone();
        self
    }

    /// For work that writes nothing, and so can be dropped at any point.
    pub async fn unless_cancelled<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        self.cancel.run_until_cancelled(work).await.unwrap_or(Err(Error::Cancelled))
    }

    /// Ends `work` at the deadline or when cancelled. `what` is what is being waited for.
    pub async fn bounded<T>(&self, what: &str, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        tokio::select! {
            biased;
            result = work => result,
            () = self.cancel.cancelled() => {
                Err(Error::Incomplete(vec![Failure::of_run(format!("interrupted while waiting for {what}"))]))
            }
            () = sleep_until(self.deadline.at()) => {
                Err(RequestError { request: format!("wait for {what}"), cause: Cause::Deadline(None) }.into())
            }
        }
    }
}
