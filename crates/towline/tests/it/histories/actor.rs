//! Somebody else with access to the namespace, who works by hand.

use serde_json::{Value, json};

use super::app::{MIGRATE, Target, WEB, WORKER, is_deployment};
use super::step::Act;
use crate::harness::Objects;
use crate::manifests::*;

const MANAGER: &str = "kubectl-edit";

/// One of them has the app's labels, though no run has made it.
pub fn create_foreign_objects(cluster: &Objects) {
    let labels = json!({"towline/app": "test", "towline/home": "$NS"});
    let lookalike = config("lookalike", json!({"value": "theirs"})).with("metadata/labels", labels);
    cluster.create(&yaml(&[&config("foreign", json!({"value": "theirs"})), &lookalike]));
}

/// Does nothing to an object that is missing or on its way out.
pub fn act(cluster: &Objects, act: Act) {
    let Some(target) = act.target() else { return resume(cluster) };
    if standing(cluster, target).is_none() {
        return;
    }
    let edit = |patch| drop(cluster.edit(target, MANAGER, patch));
    match act {
        Act::Scale(_, replicas) => cluster.scale(target, MANAGER, replicas),
        Act::Pause(_) => edit(json!({"spec": {"paused": true}})),
        Act::Edit(_) if is_deployment(target) => {
            edit(json!({"spec": {"template": {"spec": {"containers": [{"name": "main", "image": "by:hand"}]}}}}));
        }
        Act::Edit(_) => edit(json!({"data": {"value": "by hand"}})),
        Act::Delete(_) => cluster.delete(target),
        Act::TakeName(_) => {
            cluster.delete(target);
            cluster.create(&yaml(&[&config(target.split_once('/').unwrap().1, json!({"value": "theirs"}))]));
        }
        Act::Resume => {}
    }
    if is_deployment(target) {
        wait_for_controllers(cluster, target);
    }
}

/// Returns whether there was a migration to suspend.
pub fn suspend_migration(cluster: &Objects) -> bool {
    standing(cluster, MIGRATE).map(|_| cluster.edit(MIGRATE, MANAGER, json!({"spec": {"suspend": true}}))).is_some()
}

fn resume(cluster: &Objects) {
    for (target, field) in [(WEB, "paused"), (WORKER, "paused"), (MIGRATE, "suspend")] {
        if standing(cluster, target).is_some_and(|object| object["spec"][field] == true) {
            cluster.edit(target, MANAGER, json!({"spec": {field: false}}));
            if is_deployment(target) {
                wait_for_controllers(cluster, target);
            }
        }
    }
}

fn standing(cluster: &Objects, target: Target) -> Option<Value> {
    cluster.find(target).filter(|object| object["metadata"]["deletionTimestamp"].is_null())
}

/// A pod that a controller has yet to create for this change could appear after a run has rightly ended.
fn wait_for_controllers(cluster: &Objects, target: Target) {
    let is_seen = |object: &Value| object["status"]["observedGeneration"] == object["metadata"]["generation"];
    let selector = format!("app={}", target.split_once('/').unwrap().1);
    cluster.wait_until("the controllers have seen the change", || {
        cluster.find(target).is_none_or(|deployment| is_seen(&deployment))
            && cluster.list("ReplicaSet", &selector).iter().all(is_seen)
    });
}
