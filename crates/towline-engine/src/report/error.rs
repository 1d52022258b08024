//! Why a run did not do what was asked.

use towline_render::Diagnostic;

use super::change::Blocker;
use super::outcome::{Failure, Outcome};
use super::request::RequestError;
use super::revision::Hold;
use super::status::Status;

/// An error says what happened. What to type next is for the caller to add.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The files, the targets or the connection settings are wrong. Nothing was written.
    #[error(transparent)]
    Input(#[from] towline_render::Error),
    /// The cluster refused a request, or could not be reached.
    #[error(transparent)]
    Request(#[from] RequestError),
    /// The plan cannot be delivered as it is. Nothing was written.
    #[error("{}", .0.iter().map(|blocker| blocker.diagnostic.to_string()).collect::<Vec<_>>().join("\n"))]
    Blocked(Vec<Blocker>),
    /// The app has no release record.
    #[error("there is no app `{app}` in namespace {namespace}")]
    #[non_exhaustive]
    NoSuchApp {
        /// The name that was looked for.
        app: String,
        /// Where it was looked for.
        namespace: String,
    },
    /// The release record is damaged, or was written by a newer Towline.
    #[error("the release record {secret} in namespace {namespace} cannot be used: {cause}")]
    #[non_exhaustive]
    Record {
        /// The Secret that holds it.
        secret: String,
        /// The app's home.
        namespace: String,
        /// What is wrong with it.
        cause: String,
    },
    /// Somebody has put the app on hold.
    #[error("the app is on hold: {} (by {}, {:.0})", .0.reason, .0.by, .0.since)]
    Held(Hold),
    /// The app or the cluster is no longer what the plan was made for. Nothing was written.
    #[error("the plan is out of date: {0}")]
    Stale(String),
    /// The deadline passed while another run held the lock.
    #[error("the app is still locked by {holder}")]
    #[non_exhaustive]
    Locked {
        /// That run's actor.
        holder: String,
    },
    /// The plan was not confirmed.
    #[error("the plan was declined, and nothing was written")]
    Declined,
    /// The run was cancelled before it wrote anything.
    #[error("interrupted before anything was written")]
    Cancelled,
    /// The delivery began and did not end well.
    #[error("{}", Failure::describe_all(&.0.failures))]
    Failed(Box<Outcome>),
    /// The canary has stopped at an `approve` step, and keeps its share. The lock is free.
    #[error("the canary waits for approval")]
    Paused(Box<Outcome>),

    /// What an operation needs is not there, such as a ready pod.
    #[error("{0}")]
    Unavailable(Diagnostic),
    /// An operation other than a delivery began, and was not seen to end well.
    #[error("{}", Failure::describe_all(.0))]
    Incomplete(Vec<Failure>),
    /// A wait has ended, and an object is missing or not as declared, or a command or a hook is still due.
    #[error("the app is not as its current revision has it{}", .0.problems().iter().map(|line| format!("\n{line}")).collect::<String>())]
    Unhealthy(Box<Status>),
    /// This machine refused something.
    #[error("{0}")]
    System(String),
}

impl Error {
    pub(crate) fn system(message: impl Into<String>) -> Self {
        Self::System(message.into())
    }

    /// What the delivery has done, if one has begun.
    pub fn outcome(&self) -> Option<&Outcome> {
        match self {
            Self::Failed(outcome) | Self::Paused(outcome) => Some(outcome),
            _ => None,
        }
    }

    /// Fails with all of these, if there are any.
    pub(crate) fn unless_any(problems: Vec<Diagnostic>) -> Result<(), Self> {
        if problems.is_empty() { Ok(()) } else { Err(Self::Input(problems.into())) }
    }
}

impl From<ring::error::Unspecified> for Error {
    fn from(_: ring::error::Unspecified) -> Self {
        Self::system("the system gives no random numbers")
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Input(diagnostic.into())
    }
}
