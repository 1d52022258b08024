//! How pods are replaced and stopped, how they keep apart, and the settings of Jobs.

use serde_json::{Value, json};

use super::{copied, duration};
use crate::import::Tree;
use crate::import::json::{entries, items, pod, text};

/// Towline's defaults for a Deployment are not Kubernetes', so those are spelled out.
pub(super) fn rollout(object: &Value) -> Tree {
    let (spec, pod) = (&object["spec"], &pod(object)["spec"]);
    let is_deployment = object["kind"] == "Deployment";
    let strategy = &spec[if is_deployment { "strategy" } else { "updateStrategy" }];
    let tuning = [("surge", "/maxSurge"), ("unavailable", "/maxUnavailable"), ("partition", "/partition")];
    let mut keys = copied(strategy, &[("strategy", "/type")]);
    if is_deployment && keys.is_empty() {
        keys = keys.with("strategy", "RollingUpdate").with("surge", "25%").with("unavailable", "25%");
    }
    copied(&strategy["rollingUpdate"], &tuning).entries().for_each(|(key, value)| keys.set(key, value.clone()));
    let hook = &pod["containers"][0]["lifecycle"]["preStop"];
    let pause = hook["sleep"]["seconds"].as_u64();
    let grace = pod["terminationGracePeriodSeconds"].as_u64().or((is_deployment || pause.is_some()).then_some(30));
    keys.with("minReady", duration(spec["minReadySeconds"].as_u64()))
        .with("deadline", duration(is_deployment.then(|| spec["progressDeadlineSeconds"].as_u64().unwrap_or(600))))
        .with("grace", duration(grace))
        .with("preStop", duration(pause.or(is_deployment.then_some(0))))
        .with("preStop", &hook["exec"]["command"])
}

/// Only constraints that are just as Towline writes them. Others are clearer as a patch alone.
pub(super) fn spread(object: &Value) -> Tree {
    let is_deployment = object["kind"] == "Deployment";
    let strategy = |constraint: &Value| {
        let is_ours = constraint["labelSelector"] == object["spec"]["selector"]
            && (constraint["maxSkew"] == 1 && constraint["whenUnsatisfiable"] == "ScheduleAnyway")
            && (constraint["matchLabelKeys"] == json!(["pod-template-hash"])) == is_deployment;
        match text(&constraint["topologyKey"]) {
            "kubernetes.io/hostname" if is_ours => Some("balanceNodes"),
            "topology.kubernetes.io/zone" if is_ours => Some("balanceZones"),
            _ => None,
        }
    };
    let strategies: Option<Vec<_>> =
        items(&pod(object)["spec"]["topologySpreadConstraints"]).iter().map(strategy).collect();
    strategies.filter(|all| !all.is_empty()).map_or(is_deployment.then_some(false).into(), Tree::list)
}

pub(super) fn toleration(toleration: &Value) -> Tree {
    let (key, operator) = (text(&toleration["key"]), text(&toleration["operator"]));
    let is_usual = operator == if toleration["value"].is_string() { "Equal" } else { "Exists" };
    let is_plain = entries(toleration).all(|(field, value)| field != "tolerationSeconds" && value != "");
    let part =
        |sign: &str, field: &str| toleration[field].as_str().map(|text| format!("{sign}{text}")).unwrap_or_default();
    match is_usual && is_plain && !key.is_empty() {
        true => format!("{key}{}{}", part("=", "value"), part(":", "effect")).into(),
        false => toleration.into(),
    }
}

pub(super) fn job(object: &Value) -> Tree {
    let spec = &object["spec"];
    let (job, concurrency) = match text(&object["kind"]) {
        "Job" => (spec, None),
        "CronJob" => (&spec["jobTemplate"]["spec"], Some(spec["concurrencyPolicy"].as_str().unwrap_or("Allow"))),
        _ => return Tree::default(),
    };
    copied(job, &[("retries", "/backoffLimit"), ("completions", "/completions"), ("parallelism", "/parallelism")])
        .with("deadline", duration(job["activeDeadlineSeconds"].as_u64()))
        .with("ttl", duration(job["ttlSecondsAfterFinished"].as_u64()))
        .with("schedule", &spec["schedule"])
        .with("timeZone", &spec["timeZone"])
        .with("concurrency", concurrency)
        .with("suspend", &spec["suspend"])
}
