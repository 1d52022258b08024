//! What a failed request tells.

use std::fmt;

use serde_json::Value;

use crate::object::Meta;

pub(crate) type Result<T> = std::result::Result<T, RequestError>;

/// A request that failed for good: transient faults have been retried.
#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot {request}: {cause}")]
#[non_exhaustive]
pub struct RequestError {
    /// What was tried, such as `apply Deployment/web`.
    pub request: String,
    /// Why it failed.
    pub cause: Cause,
}

/// Why a request failed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Cause {
    /// The server answered with an error.
    Refused(Box<Refusal>),
    /// The server could not be reached, or stopped answering.
    Network(String),
    /// No credentials could be had.
    Credentials(String),
    /// The run's deadline passed. Holds the last fault, if there was one.
    Deadline(Option<String>),
    /// The run no longer holds the app's lock, so the write was not sent.
    LockLost,
    /// The reply was not what the API promises.
    Malformed(String),
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(refusal) => f.write_str(&refusal.message),
            Self::Network(cause) | Self::Credentials(cause) => f.write_str(cause),
            Self::Deadline(None) => f.write_str("the deadline passed"),
            Self::Deadline(Some(last)) => write!(f, "the deadline passed while retrying: {last}"),
            Self::LockLost => f.write_str("this run has lost the app's lock"),
            Self::Malformed(cause) => write!(f, "the server's reply cannot be read: {cause}"),
        }
    }
}

impl RequestError {
    /// For a change that we notice ourselves before the server would.
    pub(crate) fn conflict(request: String) -> Self {
        let refusal = Refusal::parse(409, &Value::Null, str::to_owned);
        Self { request, cause: Cause::Refused(Box::new(refusal)) }
    }

    /// For a kind that discovery can say nothing about, which is not the same as one that is not served.
    pub(crate) fn group_is_down(request: String, group: &str) -> Self {
        Self { request, cause: Cause::Network(format!("its API group {group} does not answer")) }
    }

    /// The HTTP status of the server's refusal.
    pub fn code(&self) -> Option<u16> {
        self.refusal().map(|refusal| refusal.code)
    }

    pub(crate) fn refusal(&self) -> Option<&Refusal> {
        match &self.cause {
            Cause::Refused(refusal) => Some(refusal),
            _ => None,
        }
    }

    pub(crate) fn is_forbidden(&self) -> bool {
        self.code() == Some(403)
    }

    pub(crate) fn is_conflict(&self) -> bool {
        self.code() == Some(409)
    }

    /// Only the API's own answer counts: a 404 from a proxy, or for a whole path, says nothing about an object.
    pub(crate) fn is_absent(&self) -> bool {
        self.refusal().is_some_and(|refusal| refusal.code == 404 && !refusal.subject.is_empty())
    }
}

/// A `Status` reply.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub(crate) code: u16,
    pub(crate) reason: String,
    pub(crate) message: String,
    /// The plural and name of the object that the reply is about, as `namespaces/shop`. Empty if it names none.
    pub(crate) subject: String,
    pub(crate) causes: Vec<FieldCause>,
}

#[derive(Clone, Debug)]
pub(crate) struct FieldCause {
    pub reason: String,
    pub field: String,
    pub message: String,
}

impl Refusal {
    pub(crate) fn parse(code: u16, status: &Value, scrub: impl Fn(&str) -> String) -> Self {
        let details = &status["details"];
        let fallback = || http::StatusCode::from_u16(code).map_or_else(|_| code.to_string(), |code| code.to_string());
        let cause = |cause: &Value| FieldCause {
            reason: cause["reason"].text().into(),
            field: cause["field"].text().into(),
            message: scrub(cause["message"].text()),
        };
        Self {
            code,
            reason: status["reason"].text().into(),
            message: status["message"].as_str().map_or_else(|| format!("the server answered {}", fallback()), &scrub),
            subject: details["name"]
                .as_str()
                .map_or_else(String::new, |name| format!("{}/{name}", details["kind"].text())),
            causes: details["causes"].items().iter().map(cause).collect(),
        }
    }

    pub(crate) fn is_field_conflict(&self) -> bool {
        self.causes.iter().any(|cause| cause.reason == "FieldManagerConflict")
    }

    /// The server reports a payload that does not fit the schema as its own internal error.
    pub(crate) fn is_schema_mismatch(&self) -> bool {
        ["failed to create typed patch object", "failed to convert new object", "failed to create manager for"]
            .iter()
            .any(|sign| self.message.contains(sign))
    }

    pub(crate) fn is_denial(&self) -> bool {
        self.message.contains("denied the request") || self.message.contains("denied request")
    }

    pub(crate) fn is_unreachable_webhook(&self) -> bool {
        self.message.contains("failed calling webhook")
    }

    pub(crate) fn exceeds_quota(&self) -> bool {
        self.code == 403 && self.message.contains("is forbidden: exceeded quota: ")
    }

    pub(crate) fn may_pass(&self) -> bool {
        // A stored object that no longer fits its CRD, and one that is too large for etcd, are internal errors too.
        let is_lasting = ["failed to create typed live object", "request is too large", "message larger than max"]
            .iter()
            .any(|sign| self.message.contains(sign));
        matches!(self.code, 408 | 429 | 500 | 502..=504)
            // So is the node port of a health check that another Service has.
            && !self.message.contains("failed to allocate requested HealthCheck NodePort")
            && !is_lasting
            && !self.is_schema_mismatch()
            && !self.is_denial()
    }

    /// Creates that are counted against one quota race to update it, and the loser's conflict is passed on to us.
    pub(crate) fn is_race_for_quota(&self) -> bool {
        let plural = self.subject.split('/').next();
        self.code == 409
            && self.reason == "Conflict"
            && matches!(plural, Some("resourcequotas" | "clusterresourcequotas"))
    }
}

/// Whether an admission webhook or policy says that another object has the same.
pub(crate) fn denies_duplicate(message: &str) -> bool {
    let why = message.split_once("denied the request").or(message.split_once("denied request"));
    let why = why.map(|(_, why)| why.to_lowercase()).unwrap_or_default();
    ["already", "conflict", "duplicate", "unique"].iter().any(|sign| why.contains(sign))
}
