//! Health of a Job. Only its conditions end it: a failed pod may be retried, and one success may not be enough.

use serde_json::Value;
use towline_render::internal::counted;

use super::{Context, Health, State, explain};
use crate::object::meta::Meta;

pub(crate) fn is_running_job(object: &Value) -> bool {
    !object.is_terminating() && job(object, Context::default()).state == State::Progressing
}

pub(super) fn job(object: &Value, context: Context<'_>) -> Health {
    if object.holds("Complete").is_some() {
        return Health::new(State::Ready, "completed");
    }
    if let Some(condition) = object.holds("Failed").or(object.holds("FailureTarget")) {
        return Health::new(State::Failed, explain(condition));
    }
    if object["spec"]["suspend"] == true && context.must_run {
        return Health::new(State::Progressing, "suspended by a queue or by somebody else; waiting for it to run");
    }
    if object["spec"]["suspend"] == true {
        return Health::new(State::Idle, "suspended, not run");
    }
    let count = |key: &str| object["status"][key].count();
    let completions = object["spec"]["completions"].as_u64().unwrap_or(1);
    let mut reason = format!("{} of {completions} completed, {} running", count("succeeded"), count("active"));
    if count("failed") > 0 {
        reason += &format!(", {}", counted(count("failed"), "failed attempt"));
    }
    Health::new(State::Progressing, reason)
}
