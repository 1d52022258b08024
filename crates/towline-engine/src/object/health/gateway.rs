//! Statuses in the Gateway API's form, which have a report for each listener, parent or ancestor.

use serde_json::Value;

use super::custom::{NO_STATUS, is_outdated};
use super::signs::{Generation, Report, Sign};
use super::{Context, Health, State};
use crate::object::meta::Meta;

pub(super) fn with_listeners(object: &Value, own: &[Sign], of_listeners: &[Sign]) -> Health {
    let status = &object["status"];
    let own = read(object, status, own).unwrap_or_else(|| Health::new(State::Unreported, NO_STATUS));
    let listeners = status["listeners"].items().iter();
    match worst(object, listeners.map(|one| (format!("listener {}", one["name"].text()), one)), of_listeners) {
        None => own,
        Some(listener) if own.state == State::Ready => listener,
        // The Gateway's own condition often only says that a listener is at fault, and the listener says why.
        Some(listener) => Health {
            reason: format!("{}; {}", own.reason, listener.reason),
            is_refusal: own.is_refusal || listener.is_refusal,
            ..listener
        },
    }
}

/// Only the parents that the spec names count, since a report on an earlier one may stay.
pub(super) fn by_parents(object: &Value, signs: &[Sign]) -> Health {
    let reports = object["status"]["parents"].items();
    if reports.is_empty() {
        return Health::new(State::Unreported, NO_STATUS);
    }
    let namespace = |reference: &Value| reference["namespace"].as_str().unwrap_or(object.meta("namespace")).to_owned();
    let parents = object["spec"]["parentRefs"].items().iter().map(|parent| {
        let is_about_it = |report: &&Value| {
            let about = &report["parentRef"];
            name(about) == name(parent)
                && about["sectionName"] == parent["sectionName"]
                && (about["port"].is_null() || about["port"] == parent["port"])
                && namespace(about) == namespace(parent)
        };
        let report = reports.iter().filter(is_about_it).min_by_key(|report| is_old(object, report));
        (name(parent), report.unwrap_or(&Value::Null))
    });
    worst(object, parents, signs).unwrap_or_else(accepted)
}

/// The spec names no ancestors. An old report is a leftover once its controller has written a current one.
pub(super) fn by_ancestors(object: &Value, signs: &[Sign]) -> Health {
    let reports = object["status"]["ancestors"].items();
    if reports.is_empty() {
        return Health::new(State::Unreported, NO_STATUS);
    }
    let is_left_over = |report: &Value| {
        let replaces = |other: &Value| other["controllerName"] == report["controllerName"] && !is_old(object, other);
        is_old(object, report) && reports.iter().any(replaces)
    };
    let ancestors = reports.iter().filter(|report| !is_left_over(report));
    worst(object, ancestors.map(|report| (name(&report["ancestorRef"]), report)), signs).unwrap_or_else(accepted)
}

fn accepted() -> Health {
    Health::new(State::Ready, "accepted")
}

fn name(reference: &Value) -> String {
    format!("{}/{}", reference["kind"].as_str().unwrap_or("Gateway"), reference["name"].text())
}

fn is_old(object: &Value, report: &Value) -> bool {
    report["conditions"].items().iter().all(|condition| is_outdated(condition, object))
}

fn read(object: &Value, report: &Value, signs: &[Sign]) -> Option<Health> {
    Report::new(object, report, Generation::Observed).read(signs, Context::default())
}

/// The first refusal among these named reports, or else the first other problem.
fn worst<'a>(object: &Value, reports: impl Iterator<Item = (String, &'a Value)>, signs: &[Sign]) -> Option<Health> {
    let problems = reports.filter_map(|(name, report)| {
        read(object, report, signs).map(|health| Health { reason: format!("{name}: {}", health.reason), ..health })
    });
    problems.min_by_key(|health| !health.is_refusal)
}
