//! Pods that admission refuses, though it accepts their workload.

use super::transition::{Object, Transition};
use crate::object::kinds;
use crate::report::{Certainty, Hazard, HazardName};

pub(super) fn pod_refused(transition: &Transition) -> Vec<Hazard> {
    transition.starting().filter_map(|workload| of_workload(transition, workload)).collect()
}

fn of_workload(transition: &Transition, workload: Object<'_>) -> Option<Hazard> {
    let refusal = transition.admit_pod_of(workload, workload.new_template())?.err()?;
    let says = |signs: &[&str]| signs.iter().any(|sign| refusal.message.contains(sign));
    // The dry run has met the rules as they are now.
    let mut written = transition.changed().filter(|object| object.stays());
    let certainty = if refusal.is_denial() {
        if written.any(|object| object.id.group == kinds::ADMISSION || object.id.kind.ends_with("Policy")) {
            return None;
        }
        // A policy may refuse this account what it allows a controller. It does not if it takes the old pods from us.
        Certainty::certain_if(!workload.is_new() && transition.admit_pod_of(workload, workload.old_template())?.is_ok())
    } else if says(&["violates PodSecurity"]) {
        let is_its = |object: Object<'_>| object.is(kinds::NAMESPACE) && Some(&*object.id.name) == workload.namespace();
        let level = |label: &str| format!("/metadata/labels/pod-security.kubernetes.io~1{label}");
        let is_relabelled =
            |one: Object<'_>| one.differs_at(&level("enforce")) || one.differs_at(&level("enforce-version"));
        if written.any(|object| is_its(object) && is_relabelled(object)) {
            return None;
        }
        Certainty::Certain
    } else if refusal.code == 422 || says(&["failed quota:", " usage per ", "limit to request ratio"]) {
        let sets_limits = |object: Object<'_>| object.is(kinds::QUOTA) || object.is(("", "LimitRange"));
        if written.any(|object| sets_limits(object) && object.namespace() == workload.namespace()) {
            return None;
        }
        Certainty::Certain
    } else {
        // A full quota and a missing account have hazards of their own.
        return None;
    };
    let consequence = match certainty {
        Certainty::Certain => format!("{} will be accepted, but its new pods will be refused", workload.id),
        _ => format!("a policy refuses a pod of {} from this account, and may refuse its controller too", workload.id),
    };
    let way_out = "change the pods as the server asks, or have the rule relaxed first";
    let mut hazard = Hazard::new((HazardName::PodRefused, certainty), [workload.id], consequence, way_out);
    // What comes before it has the pod's random name.
    let cause = ["is forbidden: ", "is invalid: "].iter().find_map(|start| refusal.message.split_once(start));
    hazard.diagnostic.details.push(cause.map_or(&*refusal.message, |(_, cause)| cause).into());
    Some(hazard)
}
