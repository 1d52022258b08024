//! Health of the built-in kinds that run no pods.

use serde_json::Value;
use towline_render::internal::Quantity;

use super::{Context, Health, State, explain};
use crate::object::meta::Meta;

pub(super) fn claim(object: &Value, context: Context<'_>) -> Health {
    let has_consumer = object.annotation("volume.kubernetes.io/selected-node").is_some();
    let size = |amounts: &Value| amounts["storage"].text().parse::<Quantity>().ok();
    let sizes = size(&object["status"]["capacity"]).zip(size(&object["spec"]["resources"]["requests"]));
    match object["status"]["phase"].text() {
        // A volume may grow only when its pod restarts, which is no reason to hold that pod back.
        "Bound" if sizes.is_some_and(|(has, wants)| has < wants) => {
            Health::new(State::Idle, "bound, and still to grow")
        }
        "Bound" => Health::new(State::Ready, "bound"),
        "Lost" => Health::new(State::Failed, "its volume is lost"),
        _ if context.waits_for_consumer && !has_consumer => Health::new(State::Idle, "waits for its first consumer"),
        _ => Health::new(State::Progressing, "waiting for a volume"),
    }
}

pub(super) fn load_balancer(object: &Value, _: Context<'_>) -> Health {
    match address(object) {
        Some(address) => Health::new(State::Ready, format!("load balancer at {address}")),
        None => Health::new(State::Progressing, "waiting for a load balancer to give it an address"),
    }
}

pub(super) fn ingress(object: &Value, _: Context<'_>) -> Health {
    match address(object) {
        Some(address) => Health::new(State::Ready, format!("served at {address}")),
        None => Health::new(State::Idle, "no address yet"),
    }
}

fn address(object: &Value) -> Option<&str> {
    let first = &object["status"]["loadBalancer"]["ingress"][0];
    first["ip"].as_str().or(first["hostname"].as_str())
}

pub(super) fn definition(object: &Value, _: Context<'_>) -> Health {
    let refused = object.condition("NamesAccepted").filter(|condition| condition["status"] == "False");
    match (refused, object.holds("Established")) {
        (Some(condition), _) => Health::new(State::Failed, explain(condition)),
        (None, Some(_)) => Health::new(State::Ready, "established"),
        (None, None) => Health::new(State::Progressing, "not yet established"),
    }
}

pub(super) fn api_service(object: &Value, _: Context<'_>) -> Health {
    match object.condition("Available") {
        Some(condition) if condition["status"] == "True" => Health::new(State::Ready, "available"),
        condition => Health::new(State::Progressing, condition.map_or("not yet available".into(), explain)),
    }
}

pub(super) fn autoscaler(object: &Value, _: Context<'_>) -> Health {
    let mut conditions = ["AbleToScale", "ScalingActive"].into_iter().filter_map(|kind| object.condition(kind));
    match conditions.find(|condition| condition["status"] == "False") {
        Some(condition) => Health::new(State::Degraded, explain(condition)),
        None => Health::exists(),
    }
}

/// Reports only a budget that cannot be computed. Too few healthy pods show in the workload's own health.
pub(super) fn disruption_budget(object: &Value, _: Context<'_>) -> Health {
    match object.condition("DisruptionAllowed").filter(|condition| condition["reason"] == "SyncFailed") {
        Some(condition) => Health::new(State::Degraded, explain(condition)),
        None => Health::exists(),
    }
}
