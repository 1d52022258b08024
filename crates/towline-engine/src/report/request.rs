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
            // The keys of a map stand in brackets, and may be secret. What comes before is the API's own.
            field: match cause["field"].text().split_once('[') {
                Some((start, keys)) => format!("{start}[{}", scrub(keys)),
                None => cause["field"].text().into(),
            },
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

    /// An apply converts the object to the version of each entry of `managedFields`, which may be gone or lack a field.
    pub(crate) fn is_unconvertible(&self) -> bool {
        let is_misfit = self.message.starts_with('.') || self.message.starts_with("errors:");
        let signs = ["request to convert CR to an invalid group/version", "failed to prune fields"];
        self.code == 500
            && !self.message.contains("conversion webhook")
            && (is_misfit || signs.iter().any(|sign| self.message.contains(sign)))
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
        // The server calls these internal errors too, though they lie with the object or with a limit that is reached.
        const LASTING: [&str; 7] = [
            "database space exceeded",
            "failed to allocate requested HealthCheck NodePort",
            "failed to create typed live object",
            "field not declared in schema",
            "message larger than max",
            "range is full",
            "request is too large",
        ];
        matches!(self.code, 408 | 429 | 500 | 502..=504)
            && !LASTING.iter().any(|sign| self.message.contains(sign))
            && !self.is_schema_mismatch()
            && !self.is_unconvertible()
            && !self.is_denial()
    }

    /// The server calls every error that it has no word for an internal one. Those of an outage can be told, and for
    /// the others there is no reason to expect an end.
    pub(crate) fn is_outage(&self) -> bool {
        const SIGNS: [&str; 16] = [
            "an error on the server",
            "authoriz",
            "canceled",
            "connection",
            "deadline",
            "dial ",
            "eof",
            "etcd",
            "failed calling webhook",
            "not ready",
            "rpc error",
            "shutting down",
            "the server answered",
            "timed out",
            "timeout",
            "unavailable",
        ];
        let message = self.message.to_ascii_lowercase();
        // What is left of an operator that has been removed.
        let lacks_service =
            message.contains("webhook") && message.contains(": service \"") && message.ends_with("not found");
        !lacks_service && (self.code != 500 || SIGNS.iter().any(|sign| message.contains(sign)))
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_internal_error_is_retried_for_as_long_as_its_words_give_hope() {
        let retried = |message: &str| {
            let refusal = Refusal::parse(500, &json!({"message": message}), str::to_owned);
            (refusal.may_pass(), refusal.may_pass() && refusal.is_outage())
        };
        let webhook = "conversion webhook for a.test/v1, Kind=A failed: Post \"https://a.b.svc:443/?timeout=30s\"";
        for lasting in [
            "request to convert CR to an invalid group/version: a.test/v1beta1",
            ".spec.size: expected string, got &value.valueUnstructured{Value:1}",
            "failed to prune fields: failed to convert merged object to last applied version: .spec.a: field not declared in schema",
            "etcdserver: mvcc: database space exceeded",
        ] {
            assert_eq!(retried(lasting), (false, false), "{lasting}");
        }
        for doubtful in ["Internal error occurred: something new", &format!("{webhook}: service \"a\" not found")] {
            assert_eq!(retried(doubtful), (true, false), "{doubtful}");
        }
        for passing in ["etcdserver: leader changed", &format!("{webhook}: dial tcp: connection refused")] {
            assert_eq!(retried(passing), (true, true), "{passing}");
        }
    }
}
