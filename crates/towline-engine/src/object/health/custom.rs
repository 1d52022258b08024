//! Health of custom kinds, by the conventions that most controllers follow or by the user's own rule.

use serde_json::Value;
use towline_render::ReadyRule;

use super::{Context, Health, State, explain};
use crate::object::meta::Meta;

pub(super) const NO_STATUS: &str = "no status reported";
pub(super) const OUTDATED: &str = "its controller has not yet seen this version";

/// Whether the status says which version of the spec it is about.
pub(crate) fn names_generation(object: &Value) -> bool {
    let status = &object["status"];
    let parents = status["parents"].items().iter();
    let mut conditions = parents.chain([status]).flat_map(|holder| holder["conditions"].items());
    observed_generation(status).is_some() || conditions.any(|condition| observed_generation(condition).is_some())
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

pub(super) fn by_conditions(object: &Value, _: Context<'_>) -> Health {
    let status = &object["status"];
    if status.entries().next().is_none() {
        return Health::new(State::Unreported, NO_STATUS);
    }
    if is_outdated(status, object) {
        return Health::new(State::Progressing, OUTDATED);
    }
    let current = |kind: &str| object.holds(kind).filter(|condition| !is_outdated(condition, object));
    if let Some(condition) = current("Stalled").or_else(|| current("Failed")) {
        return Health::new(State::Failed, explain(condition));
    }
    if let Some(condition) = current("Reconciling") {
        return Health::new(State::Progressing, explain(condition));
    }
    if let Some(condition) = object.condition("Ready") {
        return by_condition(object, condition, "True");
    }
    // `Succeeded` is `Unknown` while the work runs, so `False` is final.
    let has_failed = |condition: &&Value| condition["status"] == "False" && !is_outdated(condition, object);
    if let Some(condition) = object.condition("Succeeded").filter(has_failed) {
        return Health::new(State::Failed, explain(condition));
    }
    // The worst of these counts: an old version keeps a rollout `Available` while the new one is not `Healthy`.
    let partial = ["Available", "Healthy", "Succeeded", "Complete", "Completed", "Established"];
    let verdicts = partial.iter().filter_map(|kind| Some(by_condition(object, object.condition(kind)?, "True")));
    if let Some(worst) = verdicts.min_by_key(|health| health.state == State::Ready) {
        return worst;
    }
    let phase = status["phase"].as_str().or(status["state"].as_str()).unwrap_or_default();
    match phase.to_lowercase().as_str() {
        "ready" | "running" | "active" | "healthy" | "available" | "bound" | "succeeded" | "completed" => {
            Health::new(State::Ready, phase)
        }
        "failed" | "error" => Health::new(State::Failed, format!("{phase} {}", status["message"].text()).trim()),
        "pending" | "creating" | "initializing" | "provisioning" | "progressing" | "updating" => {
            Health::new(State::Progressing, phase)
        }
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
            if value.as_str().map_or_else(|| value.to_string(), Into::into) == *equals {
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
