//! Health of custom kinds, by what is known of their controllers or by the user's own rule.

use std::time::Duration;

use serde_json::Value;
use towline_render::internal::spelling;
use towline_render::{ObjectId, ReadyRule};

use super::known::{self, CONVENTIONS, POLICY};
use super::signs::{Generation, Known, Means, Report, Reports};
use super::{Context, Health, State, explain, gateway, rollout};
use crate::object::kinds;
use crate::object::meta::Meta;

pub(super) const NO_STATUS: &str = "no status reported";
pub(super) const OUTDATED: &str = "its controller has not yet seen this version";

/// Whether a controller is expected to report on this kind.
pub(super) fn is_reported(id: &ObjectId, context: Context<'_>) -> bool {
    let row = known::row(id);
    row.reports != Reports::Nowhere && (context.has_status || !row.kinds.is_empty())
}

/// Whether the object tells its controller to leave it as it is.
pub(crate) fn is_paused(id: &ObjectId, object: &Value) -> bool {
    let report = Report::new(object, &Value::Null, Generation::Observed);
    let mut pauses = known::row(id).signs.iter().chain(CONVENTIONS).filter(|(_, means)| *means == Means::Paused);
    object["spec"]["paused"] == true
        || object["spec"]["suspend"] == true
        || pauses.any(|(tests, _)| tests.iter().all(|test| report.find(test).is_some()))
}

/// Whether the status says which version of the spec it is about.
pub(crate) fn names_generation(id: &ObjectId, object: &Value) -> bool {
    let status = &object["status"];
    let reports = status["parents"].items().iter().chain(status["ancestors"].items());
    let mut conditions = reports.chain([status]).flat_map(|holder| holder["conditions"].items());
    match known::row(id).generation {
        Generation::Unnamed(_) => false,
        generation => {
            generation_of_status(generation, status).is_some()
                || conditions.any(|condition| observed_generation(condition).is_some())
        }
    }
}

/// For a kind whose status a good change may leave as it is: how long its controller may take to object to a bad one.
pub(crate) fn time_to_object(id: &ObjectId) -> Option<Duration> {
    if let Generation::Unnamed(time) = known::row(id).generation { Some(time) } else { None }
}

fn generation_of_status(generation: Generation, status: &Value) -> Option<i64> {
    match generation {
        Generation::OfLastSuccess(key) => {
            status[key].as_i64().or_else(|| status[key].text().split('-').next()?.parse().ok())
        }
        Generation::Observed | Generation::Unnamed(_) => observed_generation(status),
    }
}

/// Some controllers write it as text.
fn observed_generation(holder: &Value) -> Option<i64> {
    holder["observedGeneration"].as_i64().or_else(|| holder["observedGeneration"].text().parse().ok())
}

/// Whether a status or a condition is about an earlier version of the spec.
pub(super) fn is_outdated(holder: &Value, object: &Value) -> bool {
    observed_generation(holder)
        .zip(object["metadata"]["generation"].as_i64())
        .is_some_and(|(seen, current)| seen < current)
}

pub(super) fn by_table(id: &ObjectId, object: &Value, context: Context<'_>) -> Health {
    let row = known::row(id);
    let health = match row.reports {
        Reports::Nowhere => Health::exists(),
        Reports::Listeners(signs) => gateway::with_listeners(object, row.signs, signs),
        Reports::Parents => gateway::by_parents(object, row.signs),
        Reports::Ancestors => gateway::by_ancestors(object, row.signs),
        Reports::Status | Reports::StatusLate => by_status(row, object, context),
    };
    Health { replicas: kinds::has_replicas(id).then(|| rollout::replicas(object, "updatedReplicas")), ..health }
}

fn by_status(row: &Known, object: &Value, context: Context<'_>) -> Health {
    let status = &object["status"];
    let report = Report::new(object, status, row.generation);
    let generations = generation_of_status(row.generation, status).zip(object["metadata"]["generation"].as_i64());
    let is_behind = generations.is_some_and(|(seen, current)| seen < current);
    match report.read(row.signs, context).or_else(|| report.read(CONVENTIONS, context)) {
        Some(health) if !is_behind || !matches!(health.state, State::Ready | State::Degraded) => health,
        _ if is_behind => Health::new(State::Progressing, OUTDATED),
        _ if status["ancestors"].is_array() => gateway::by_ancestors(object, POLICY),
        _ if row.reports == Reports::StatusLate => {
            Health::new(State::Progressing, "waiting for its operator to report")
        }
        _ if status.entries().next().is_none() => Health::new(State::Unreported, NO_STATUS),
        _ => Health::new(State::Unreported, "its status does not say whether it is ready"),
    }
}

pub(super) fn by_rule(object: &Value, context: Context<'_>) -> Health {
    if is_outdated(&object["status"], object) {
        return Health::new(State::Progressing, OUTDATED);
    }
    match context.rule {
        Some(ReadyRule::Condition { r#type, status, .. }) => match object.condition(r#type) {
            Some(condition) => by_condition(object, condition, status),
            None => Health::new(State::Progressing, format!("waiting for condition {type}")),
        },
        Some(ReadyRule::Field { path, equals, .. }) => {
            let value = path.iter().fold(object, |value, key| {
                key.parse::<usize>().ok().and_then(|index| value.get(index)).unwrap_or(&value[key])
            });
            if spelling(value) == *equals {
                Health::new(State::Ready, format!("{} is {equals}", path.join(".")))
            } else {
                Health::new(State::Progressing, format!("waiting for {} to be {equals}", path.join(".")))
            }
        }
        _ => Health::exists(),
    }
}

fn by_condition(object: &Value, condition: &Value, wanted: &str) -> Health {
    if is_outdated(condition, object) {
        Health::new(State::Progressing, OUTDATED)
    } else if condition["status"] == wanted {
        Health::new(State::Ready, format!("{} is {wanted}", condition["type"].text()))
    } else {
        Health::new(State::Progressing, explain(condition))
    }
}
