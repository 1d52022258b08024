//! Whether an object is ready, and why not: pure functions of the object.

mod custom;
mod gateway;
mod infrastructure;
mod job;
mod known;
mod pod;
mod rollout;
mod signs;

use serde::Serialize;
use serde_json::Value;
use towline_render::{ObjectId, ReadyRule};

pub(crate) use self::custom::{is_paused, names_generation, time_to_object};
pub(crate) use self::job::is_running_job;
pub(crate) use self::pod::{Severity, Trouble, trouble};
use super::kinds;
use super::meta::Meta;

/// How one object is doing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Health {
    /// In one word.
    pub state: State,
    /// For people; its wording may change.
    pub reason: String,
    /// For kinds that run pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replicas: Option<Replicas>,
    /// Its kind has no health to report, so all that is known is that it exists.
    #[serde(skip)]
    pub only_exists: bool,
    /// Its controller refuses it, which is a failure if it lasts.
    #[serde(skip)]
    pub(crate) is_refusal: bool,
}

/// Health in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum State {
    /// It serves, or has finished, as declared.
    Ready,
    /// It is not ready, and rightly so: paused, suspended, or waiting for its first consumer.
    Idle,
    /// It reports a problem, but is of a kind that never holds a run.
    Degraded,
    /// Its controller has said nothing about this version of it.
    Unreported,
    /// It is on its way.
    Progressing,
    /// The new version serves, and pods of an old one are still there.
    Draining,
    /// It will not become ready without a change.
    Failed,
    /// It does not exist.
    Missing,
}

impl State {
    /// Whether there is nothing left to wait for, and nothing has failed.
    pub fn is_settled(self) -> bool {
        matches!(self, Self::Ready | Self::Idle | Self::Degraded | Self::Unreported)
    }
}

/// A workload's pods, counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Replicas {
    /// As its spec asks for.
    pub wanted: u64,
    /// Of the newest revision.
    pub updated: u64,
    /// Of any revision.
    pub ready: u64,
}

impl Health {
    /// Whether it only says that a workload's controller has yet to see the last write, as it does after each.
    #[doc(hidden)]
    pub fn is_unseen(&self) -> bool {
        self.reason == rollout::UNSEEN
    }

    pub(crate) fn new(state: State, reason: impl Into<String>) -> Self {
        Self { state, reason: reason.into(), replicas: None, only_exists: false, is_refusal: false }
    }

    fn counting(replicas: Replicas, state: State, reason: String) -> Self {
        Self { replicas: Some(replicas), ..Self::new(state, reason) }
    }

    /// For an object that is done as soon as it exists.
    pub(crate) fn exists() -> Self {
        Self { only_exists: true, ..Self::new(State::Ready, "exists") }
    }
}

/// What a rule needs to know beyond the object.
#[derive(Clone, Copy, Default)]
pub(crate) struct Context<'a> {
    pub rule: Option<&'a ReadyRule>,
    /// The kind has a status subresource.
    pub has_status: bool,
    /// The claim's storage class binds only once a pod uses it.
    pub waits_for_consumer: bool,
    /// The app declares neither a pause nor a suspension, so one that is there is somebody else's.
    pub must_run: bool,
}

enum Rule {
    Function(fn(&Value, Context<'_>) -> Health),
    /// The kind's row in `known.rs`, and the conventions.
    Table,
}

fn rule_for(id: &ObjectId, object: &Value, context: Context<'_>) -> Option<Rule> {
    match context.rule {
        Some(ReadyRule::Written) => return None,
        Some(_) => return Some(Rule::Function(custom::by_rule)),
        None => {}
    }
    if !kinds::is_built_in(&id.group) {
        return custom::is_reported(id, context).then_some(Rule::Table);
    }
    Some(Rule::Function(match id.group_kind() {
        kinds::DEPLOYMENT => rollout::deployment,
        kinds::STATEFUL_SET => rollout::stateful_set,
        kinds::DAEMON_SET => rollout::daemon_set,
        kinds::REPLICA_SET | kinds::REPLICATION_CONTROLLER => rollout::replica_set,
        kinds::JOB => job::job,
        kinds::POD => pod::pod,
        kinds::CLAIM => infrastructure::claim,
        kinds::SERVICE if object["spec"]["type"] == "LoadBalancer" => infrastructure::load_balancer,
        kinds::CRD => infrastructure::definition,
        kinds::API_SERVICE => infrastructure::api_service,
        kinds::AUTOSCALER => infrastructure::autoscaler,
        ("policy", "PodDisruptionBudget") => infrastructure::disruption_budget,
        ("networking.k8s.io", "Ingress") => infrastructure::ingress,
        _ => return None,
    }))
}

/// Whether there is more to know about this object than that it exists.
pub(crate) fn has_rule(id: &ObjectId, object: &Value, context: Context<'_>) -> bool {
    rule_for(id, object, context).is_some()
}

pub(crate) fn assess(id: &ObjectId, object: &Value, context: Context<'_>) -> Health {
    if object.is_terminating() {
        return Health::new(State::Failed, "it is being deleted");
    }
    match rule_for(id, object, context) {
        Some(Rule::Function(rule)) => rule(object, context),
        Some(Rule::Table) => custom::by_table(id, object, context),
        None => Health::exists(),
    }
}

/// Whether the status was written for an earlier version of the spec.
fn is_behind(object: &Value) -> bool {
    object["status"]["observedGeneration"].count() < object["metadata"]["generation"].count()
}

/// A condition's reason and message, as far as it has them.
fn explain(condition: &Value) -> String {
    match (condition["reason"].text(), condition["message"].text().trim()) {
        ("", "") => format!("{} is {}", condition["type"].text(), condition["status"].text()),
        (text, "") | ("", text) => text.into(),
        (reason, message) => format!("{reason}: {message}"),
    }
}

#[cfg(test)]
mod known_tests;
#[cfg(test)]
mod tests;
