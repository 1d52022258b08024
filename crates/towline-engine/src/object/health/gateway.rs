//! Health of the Gateway API's kinds, in their controller's own words.

use serde_json::Value;

use super::custom::{NO_STATUS, OUTDATED, is_outdated};
use super::{Context, Health, State, explain};
use crate::object::meta::Meta;

pub(super) fn gateway(object: &Value, _: Context<'_>) -> Health {
    let status = &object["status"];
    let (required, done): (&[&str], _) = match object["spec"]["gatewayClassName"].is_string() {
        true => (&["Accepted", "Programmed"], "programmed"),
        false => (&["Accepted"], "accepted"),
    };
    let listeners = status["listeners"].items().iter();
    let mut problems = listeners.filter_map(|listener| {
        Some(format!("listener {}: {}", listener["name"].text(), problem(object, listener, &[])?))
    });
    // The Gateway's own condition often only says that a listener is at fault, and the listener says why.
    match Vec::from_iter(problem(object, status, required).into_iter().chain(problems.next())).join("; ") {
        none if none.is_empty() => Health::new(State::Ready, done),
        problems => Health::new(State::Progressing, problems),
    }
}

pub(super) fn route(object: &Value, _: Context<'_>) -> Health {
    let reports = object["status"]["parents"].items();
    if reports.is_empty() {
        return Health::new(State::Unreported, NO_STATUS);
    }
    for parent in object["spec"]["parentRefs"].items() {
        let namespace =
            |reference: &Value| reference["namespace"].as_str().unwrap_or(object.meta("namespace")).to_owned();
        let is_about_it = |report: &&Value| {
            let about = &report["parentRef"];
            about["name"] == parent["name"]
                && about["sectionName"] == parent["sectionName"]
                && namespace(about) == namespace(parent)
        };
        let report = reports.iter().find(is_about_it).unwrap_or(&Value::Null);
        if let Some(problem) = problem(object, report, &["Accepted"]) {
            return Health::new(State::Progressing, format!("Gateway/{}: {problem}", parent["name"].text()));
        }
    }
    Health::new(State::Ready, "accepted")
}

/// A refusal is no failure yet: a backend or a certificate that is missing now may be a moment away.
fn problem(object: &Value, holder: &Value, required: &[&str]) -> Option<String> {
    ["Accepted", "ResolvedRefs", "Programmed"].into_iter().find_map(|kind| {
        match holder["conditions"].items().iter().find(|condition| condition["type"] == kind) {
            None if required.contains(&kind) => Some(format!("waiting for condition {kind}")),
            Some(condition) if is_outdated(condition, object) => Some(OUTDATED.into()),
            Some(condition) if condition["status"] != "True" => Some(explain(condition)),
            _ => None,
        }
    })
}
