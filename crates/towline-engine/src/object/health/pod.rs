//! Health of a Pod, and what keeps one from becoming ready.

use std::time::Duration;

use serde_json::Value;
use towline_render::internal::counted;

use super::{Context, Health, State};
use crate::object::kinds::{container_statuses, containers, lasting_containers};
use crate::object::meta::Meta;

pub(super) fn pod(object: &Value, _: Context<'_>) -> Health {
    let status = &object["status"];
    let all_ready = status["containerStatuses"].items().iter().map(|container| container["ready"] == true).min();
    let is_up = all_ready == Some(true) && object.holds("Ready").is_some();
    let why = || trouble(object).map(|trouble| trouble.detail);
    match status["phase"].text() {
        "Succeeded" => Health::new(State::Ready, "completed"),
        "Failed" => Health::new(State::Failed, why().unwrap_or_else(|| "failed".into())),
        "Running"
            if is_up && object.annotation("helm.sh/hook").is_some() && object["spec"]["restartPolicy"] != "Always" =>
        {
            Health::new(State::Progressing, "running")
        }
        "Running" if is_up => Health::new(State::Ready, "running"),
        _ => Health::new(State::Progressing, why().unwrap_or_else(|| "starting".into())),
    }
}

/// What is wrong with a pod that is not ready.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Trouble {
    pub severity: Severity,
    /// Completes "2 of 2 new pods ...".
    pub symptom: &'static str,
    pub container: Option<String>,
    pub detail: String,
    /// Whether the log that tells of it is that of the container's previous run. `None` if there is no log.
    pub log_is_previous: Option<bool>,
}

impl Trouble {
    /// The symptom, worded for this many pods.
    pub fn symptom(&self, pods: usize) -> String {
        match pods {
            1 => self
                .symptom
                .replace("crash ", "crashes ")
                .replace("fail ", "fails ")
                .replace("their", "its")
                .replace("were", "was"),
            _ => self.symptom.into(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Severity {
    /// Worth showing, and may pass by itself.
    Passing,
    /// Only events can tell whether it is slow or stuck.
    Starting,
    /// Stuck, unless events show that a node is on its way.
    Unschedulable,
    /// Stuck, once it has lasted for as long as its probes allow.
    Unready(Duration),
    Crashing,
    /// It cannot start at all.
    Broken,
}

impl Trouble {
    /// The kubelet says that a Secret or ConfigMap of its variables is not found.
    pub fn lacks_config(&self) -> bool {
        self.detail.contains("CreateContainerConfigError") && self.detail.contains("not found")
    }
}

pub(crate) fn trouble(pod: &Value) -> Option<Trouble> {
    let status = &pod["status"];
    let of_pod = |severity, symptom, detail: &str| Trouble {
        severity,
        symptom,
        container: None,
        detail: detail.into(),
        log_is_previous: None,
    };
    if status["phase"] == "Succeeded" || (status["phase"] == "Running" && pod.holds("Ready").is_some()) {
        return None;
    }
    if let Some(scheduled) = pod.condition("PodScheduled").filter(|condition| condition["status"] == "False") {
        let message = scheduled["message"].text();
        let may_pass = scheduled["reason"] != "Unschedulable"
            // It has preempted other pods, and gets their room once they have stopped.
            || !status["nominatedNodeName"].text().is_empty()
            || [
                "unbound immediate PersistentVolumeClaims",
                "node.kubernetes.io/not-ready",
                "cloudprovider.kubernetes.io/uninitialized",
            ]
            .iter()
            .any(|sign| message.contains(sign));
        let severity = if may_pass { Severity::Passing } else { Severity::Unschedulable };
        return Some(of_pod(severity, "cannot be scheduled", message));
    }
    let statuses = container_statuses(pod);
    let worst =
        statuses.rev().filter_map(|container| container_trouble(pod, container)).max_by_key(|trouble| trouble.severity);
    match (worst, status["reason"].as_str()) {
        (_, Some(reason)) if status["phase"] == "Failed" => {
            Some(of_pod(Severity::Passing, "were stopped", &format!("{reason}: {}", status["message"].text())))
        }
        (None, _) => Some(of_pod(Severity::Starting, "cannot start", "starting")),
        (worst, _) => worst,
    }
}

fn container_trouble(pod: &Value, status: &Value) -> Option<Trouble> {
    let name = status["name"].text();
    let (state, restarts) = (&status["state"], status["restartCount"].count());
    let found = |severity, symptom, detail: String, log_is_previous| {
        Some(Trouble { severity, symptom, container: Some(name.into()), detail, log_is_previous })
    };
    let ending = |terminated: &Value| {
        let mut detail =
            terminated["exitCode"].as_i64().map_or("CrashLoopBackOff".into(), |code| format!("exit code {code}"));
        if !matches!(terminated["reason"].text(), "" | "Error" | "Completed") {
            detail += &format!(" ({})", [terminated["reason"].text(), terminated["message"].text()].join(" ").trim());
        }
        if restarts > 0 { format!("{detail}, restarted {}", counted(restarts, "time")) } else { detail }
    };
    let waiting = || match state["waiting"]["message"].text() {
        "" => state["waiting"]["reason"].text().to_owned(),
        message => format!("{}: {message}", state["waiting"]["reason"].text()),
    };
    match state["waiting"]["reason"].text() {
        "CrashLoopBackOff" => {
            return found(Severity::Crashing, "crash on start", ending(&status["lastState"]["terminated"]), Some(true));
        }
        "ErrImagePull" | "ImagePullBackOff" | "InvalidImageName" | "ErrImageNeverPull" => {
            let detail = format!("image {}: {}", status["image"].text(), waiting());
            return found(Severity::Broken, "cannot pull their image", detail, None);
        }
        "CreateContainerConfigError" | "CreateContainerError" | "RunContainerError" => {
            return found(Severity::Broken, "cannot start", waiting(), None);
        }
        _ => {}
    }
    let is_app_container = lasting_containers(pod).any(|container| container["name"] == name);
    // A server that exits cleanly is restarted like any other, and serves no better.
    let must_run = is_app_container && pod["spec"]["restartPolicy"] == "Always";
    if state["terminated"].is_object() && (must_run || state["terminated"]["exitCode"] != 0) {
        return found(Severity::Crashing, "crash on start", ending(&state["terminated"]), Some(false));
    }
    if !state["running"].is_object() || status["ready"] == true {
        return None;
    }
    let spec = containers(pod).find(|container| container["name"] == name)?;
    let (probe, kind) = match status["started"] == false && spec["startupProbe"].is_object() {
        true => (&spec["startupProbe"], "startup"),
        false => (&spec["readinessProbe"], "readiness"),
    };
    if !probe.is_object() {
        return None;
    }
    let setting = |key: &str, default: u64| probe[key].as_u64().unwrap_or(default);
    let attempts = setting("failureThreshold", 3).saturating_add(setting("successThreshold", 1).saturating_sub(1));
    let allowed =
        setting("initialDelaySeconds", 0).saturating_add(setting("periodSeconds", 10).saturating_mul(attempts));
    let mut detail = format!("its {kind} probe has not passed");
    if restarts > 0 {
        detail += &format!("; before that: {}", ending(&status["lastState"]["terminated"]));
    }
    found(Severity::Unready(Duration::from_secs(allowed.min(1 << 24))), "fail their probes", detail, Some(false))
}
