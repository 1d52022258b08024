//! Health of the kinds that keep a number of pods running.

use serde_json::Value;
use towline_render::internal::counted;

use super::{Context, Health, Replicas, State, explain, is_behind};
use crate::object::meta::Meta;

pub(super) const UNSEEN: &str = "waiting for its controller to see the change";

pub(super) fn deployment(object: &Value, context: Context<'_>) -> Health {
    let status = &object["status"];
    let replicas = replicas(object, "updatedReplicas");
    let old = status["replicas"].count().saturating_sub(replicas.updated);
    let is_complete = replicas.updated == replicas.wanted && old == 0 && replicas.ready >= replicas.wanted;
    let is_paused = object["spec"]["paused"] == true;
    let stalled = object.condition("Progressing").filter(|condition| condition["reason"] == "ProgressDeadlineExceeded");
    let (state, reason) = match stalled {
        _ if is_behind(object) => (State::Progressing, UNSEEN.into()),
        _ if is_complete => (State::Ready, all_ready(replicas)),
        _ if is_paused && !context.must_run => (State::Idle, "paused, not rolled out".into()),
        _ if is_paused && old > 0 => {
            (State::Failed, format!("somebody else has paused it, with {}", progress(replicas, old)))
        }
        Some(condition) => (State::Failed, explain(condition)),
        None => (State::Progressing, progress(replicas, old)),
    };
    Health::counting(replicas, state, reason)
}

pub(super) fn stateful_set(object: &Value, _: Context<'_>) -> Health {
    let strategy = &object["spec"]["updateStrategy"];
    let replicas = replicas(object, "updatedReplicas");
    let on_delete = strategy["type"] == "OnDelete";
    let held_back = if on_delete { replicas.wanted } else { strategy["rollingUpdate"]["partition"].count() };
    let surplus = object["status"]["replicas"].count().saturating_sub(replicas.wanted);
    let left = replicas.wanted.saturating_sub(replicas.updated);
    let (state, reason) = if is_behind(object) {
        (State::Progressing, UNSEEN.into())
    } else if left > held_back || replicas.ready < replicas.wanted || surplus > 0 {
        (State::Progressing, progress(replicas, surplus))
    } else if left == 0 {
        (State::Ready, all_ready(replicas))
    } else if on_delete {
        (State::Idle, awaiting_restart(left))
    } else {
        (State::Idle, format!("the partition holds {} at the old revision", counted(left, "pod")))
    };
    Health::counting(replicas, state, reason)
}

pub(super) fn daemon_set(object: &Value, _: Context<'_>) -> Health {
    let count = |key: &str| object["status"][key].count();
    let replicas = Replicas {
        wanted: count("desiredNumberScheduled"),
        updated: count("updatedNumberScheduled"),
        ready: count("numberAvailable"),
    };
    let on_delete = object["spec"]["updateStrategy"]["type"] == "OnDelete";
    let left = replicas.wanted.saturating_sub(replicas.updated);
    let (state, reason) = if is_behind(object) {
        (State::Progressing, UNSEEN.into())
    } else if replicas.ready < replicas.wanted || (left > 0 && !on_delete) {
        (State::Progressing, progress(replicas, 0))
    } else if left > 0 {
        (State::Idle, awaiting_restart(left))
    } else if replicas.wanted == 0 {
        (State::Idle, "no node matches it".into())
    } else {
        (State::Ready, all_ready(replicas))
    };
    Health::counting(replicas, state, reason)
}

/// These never replace a pod, so every pod counts as updated.
pub(super) fn replica_set(object: &Value, _: Context<'_>) -> Health {
    let replicas = replicas(object, "replicas");
    let (state, reason) = if is_behind(object) {
        (State::Progressing, UNSEEN.into())
    } else if replicas.updated == replicas.wanted && replicas.ready >= replicas.wanted {
        (State::Ready, all_ready(replicas))
    } else {
        (State::Progressing, progress(replicas, 0))
    };
    Health::counting(replicas, state, reason)
}

/// "Available" is "ready for `minReadySeconds`", which is the stricter of the two.
pub(super) fn replicas(object: &Value, updated: &str) -> Replicas {
    Replicas {
        wanted: object["spec"]["replicas"].as_u64().unwrap_or(1),
        updated: object["status"][updated].count(),
        ready: object["status"]["availableReplicas"].count(),
    }
}

fn all_ready(replicas: Replicas) -> String {
    match replicas.wanted {
        0 => "scaled to zero".into(),
        wanted => format!("{wanted} of {wanted} ready"),
    }
}

fn progress(Replicas { wanted, updated, ready }: Replicas, old: u64) -> String {
    match old {
        0 if updated >= wanted => format!("{ready} of {wanted} ready"),
        0 => format!("{updated} of {wanted} updated, {ready} ready"),
        _ => format!("{updated} of {wanted} updated, {} left", counted(old, "old pod")),
    }
}

fn awaiting_restart(pods: u64) -> String {
    format!("{} awaiting a manual restart (OnDelete)", counted(pods, "pod"))
}
