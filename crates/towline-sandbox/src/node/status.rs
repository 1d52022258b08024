//! A pod's status, in the shape that a kubelet reports it.

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::container::{Container, Exit, Role, State};
use crate::api::{self, items, stamp};

pub(super) fn phase(containers: &[Container]) -> &'static str {
    let of = |role| containers.iter().filter(move |container| container.role == role);
    if of(Role::Init).any(|init| init.is_finished() && !init.has_succeeded()) {
        "Failed"
    } else if of(Role::Main).all(Container::has_succeeded) {
        "Succeeded"
    } else if of(Role::Main).all(Container::is_finished) {
        "Failed"
    } else if of(Role::Main).all(Container::has_run) {
        "Running"
    } else {
        "Pending"
    }
}

pub(super) fn is_terminal(containers: &[Container]) -> bool {
    matches!(phase(containers), "Succeeded" | "Failed")
}

/// Remembers what stays the same from one report to the next.
pub(super) struct Reporter {
    started: Timestamp,
    address: String,
    transitions: HashMap<&'static str, (bool, Timestamp)>,
}

/// Why a condition does not hold: a reason, and perhaps a message.
type Unmet = Option<(&'static str, Option<String>)>;

impl Reporter {
    pub fn new(started: Timestamp, address: String) -> Self {
        Self { started, address, transitions: HashMap::new() }
    }

    /// A strategic merge patch of the status. Its nulls clear what an earlier report set.
    pub fn status(&mut self, pod: &Value, containers: &[Container], mounted: bool, now: Timestamp) -> Value {
        let phase = phase(containers);
        let unmet = |reason, what: &str, fails: fn(&Container) -> bool| -> Unmet {
            let names: Vec<_> = containers.iter().filter(|c| fails(c)).map(|c| c.name.as_str()).collect();
            (!names.is_empty()).then(|| (reason, Some(format!("containers with {what} status: [{}]", names.join(" ")))))
        };
        let uninitialized = unmet("ContainersNotInitialized", "incomplete", |c| !c.clears_the_way());
        let unready = match phase {
            "Succeeded" => Some(("PodCompleted", None)),
            "Failed" => Some(("PodFailed", None)),
            _ => unmet("ContainersNotReady", "unready", |c| c.role != Role::Init && !c.is_ready()),
        };
        let conditions = [
            self.condition(
                "PodReadyToStartContainers",
                (!mounted || is_terminal(containers)).then_some(("", None)),
                now,
            ),
            self.condition("Initialized", uninitialized, now),
            self.condition("Ready", unready.clone().or_else(|| closed_gate(pod)), now),
            self.condition("ContainersReady", unready, now),
            self.condition("PodScheduled", None, now),
        ];
        let has_init = containers.iter().any(|container| container.role != Role::Main);
        let statuses = |main: bool| -> Vec<Value> {
            let chosen = containers.iter().filter(|container| (container.role == Role::Main) == main);
            chosen.map(|container| container_status(pod, container, has_init)).collect()
        };
        json!({
            "phase": phase,
            "observedGeneration": pod["metadata"]["generation"],
            "startTime": stamp(self.started),
            "hostIP": "127.0.0.1",
            "hostIPs": [{"ip": "127.0.0.1"}],
            "podIP": mounted.then_some(&self.address),
            "podIPs": mounted.then(|| json!([{"ip": self.address}])),
            "conditions": conditions,
            "initContainerStatuses": statuses(false),
            "containerStatuses": statuses(true),
        })
    }

    fn condition(&mut self, kind: &'static str, unmet: Unmet, now: Timestamp) -> Value {
        let holds = unmet.is_none();
        let transition = self.transitions.entry(kind).or_insert((holds, now));
        if transition.0 != holds {
            *transition = (holds, now);
        }
        let (reason, message) = unmet.unzip();
        json!({
            "type": kind,
            "status": if holds { "True" } else { "False" },
            "reason": reason,
            "message": message,
            "lastTransitionTime": stamp(transition.1),
        })
    }
}

fn closed_gate(pod: &Value) -> Unmet {
    let holds =
        |kind: &Value| items(&pod["status"]["conditions"]).iter().any(|c| c["type"] == *kind && c["status"] == "True");
    let gate =
        items(&pod["spec"]["readinessGates"]).iter().map(|gate| &gate["conditionType"]).find(|kind| !holds(kind))?;
    Some(("ReadinessGatesNotReady", Some(format!("the status of pod readiness gate {gate} is not \"True\""))))
}

fn container_status(pod: &Value, container: &Container, has_init: bool) -> Value {
    let Container { name, image, .. } = container;
    let waiting = |reason: &str, message: Option<String>| json!({"waiting": {"reason": reason, "message": message}});
    let state = match &container.state {
        State::Queued | State::Creating => {
            waiting(if has_init { "PodInitializing" } else { "ContainerCreating" }, None)
        }
        State::PullFailed => waiting("ErrImagePull", Some(pull_error(image))),
        State::PullBackOff => {
            let message = format!("Back-off pulling image \"{image}\": ErrImagePull: {}", pull_error(image));
            waiting("ImagePullBackOff", Some(message))
        }
        State::Misconfigured(problem) => waiting("CreateContainerConfigError", Some(problem.clone())),
        State::CrashBackOff(pause) => {
            let message = format!("back-off {pause:?} restarting failed container={name} pod={}", long_name(pod));
            waiting("CrashLoopBackOff", Some(message))
        }
        State::Running { since, .. } => json!({"running": {"startedAt": stamp(*since)}}),
        State::Exited(exit) => terminated(exit),
        State::Abandoned => json!({"terminated": {
            "exitCode": 137,
            "reason": "ContainerStatusUnknown",
            "message": "The container could not be located when the pod was terminated",
        }}),
    };
    json!({
        "name": name,
        "image": image,
        "imageID": "",
        "containerID": container.has_run().then(|| format!("simulated://{}-{name}-{}", api::uid(pod), container.restarts)),
        "ready": container.is_ready(),
        "started": matches!(container.state, State::Running { .. }),
        "restartCount": container.restarts,
        "state": state,
        "lastState": container.last.as_ref().map_or_else(|| json!({}), terminated),
    })
}

fn terminated(exit: &Exit) -> Value {
    json!({"terminated": {
        "exitCode": exit.code,
        "reason": if exit.code == 0 { "Completed" } else { "Error" },
        "startedAt": stamp(exit.started),
        "finishedAt": stamp(exit.finished),
    }})
}

pub(super) fn pull_error(image: &str) -> String {
    format!("failed to pull and unpack image \"{image}\": not found")
}

pub(super) fn long_name(pod: &Value) -> String {
    format!("{}_{}({})", api::name(pod), api::namespace(pod), api::uid(pod))
}
