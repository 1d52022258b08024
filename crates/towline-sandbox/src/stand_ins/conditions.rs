//! Status conditions that stay the same while nothing changes.

use serde_json::{Value, json};

use crate::api::{items, stamp};

/// Why a condition is false.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Objection {
    pub reason: &'static str,
    pub message: String,
}

pub(super) type Verdict = Result<(), Objection>;

pub(super) fn object(reason: &'static str, message: impl Into<String>) -> Verdict {
    Err(Objection { reason, message: message.into() })
}

/// The conditions of `subject` by type. `earlier` is the list that they replace, whose times are kept.
pub(super) fn conditions(subject: &Value, earlier: &Value, verdicts: &[(&str, &Verdict)]) -> Value {
    let condition = |&(kind, verdict): &(&str, &Verdict)| {
        let (status, reason, message) = match verdict {
            Ok(()) => ("True", kind, "Reported by the sandbox's stand-in controller"),
            Err(objection) => ("False", objection.reason, objection.message.as_str()),
        };
        let unchanged = items(earlier).iter().find(|old| old["type"] == kind && old["status"] == status);
        json!({
            "type": kind,
            "status": status,
            "reason": reason,
            "message": message,
            "observedGeneration": subject["metadata"]["generation"],
            "lastTransitionTime": unchanged
                .and_then(|old| old["lastTransitionTime"].as_str())
                .map_or_else(|| stamp(jiff::Timestamp::now()), str::to_owned),
        })
    };
    verdicts.iter().map(condition).collect()
}
