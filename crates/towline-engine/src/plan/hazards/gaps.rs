//! Traffic that is turned to pods before they are ready.

use serde_json::Value;
use towline_render::ObjectId;

use super::routes::{ROUTES, backends};
use super::services::{earlier, is_redirected, resolves};
use super::transition::{Object, Transition};
use crate::object::{Meta, kinds};
use crate::report::{Certainty, Hazard, HazardName};

struct Gap<'a> {
    /// The Service or the route that has no ready pod meanwhile.
    harmed: Object<'a>,
    /// The write that turns the traffic away from the old pods.
    switch: Object<'a>,
    /// The workload that is to take it.
    next: Object<'a>,
    /// The old pods serve until that write, so there is no gap if it comes last.
    can_wait: bool,
}

impl Gap<'_> {
    /// Towline chooses a description's selectors and labels itself, so it also puts their writes in order.
    fn is_closed_by_order(&self) -> bool {
        self.can_wait && self.switch.write.is_some_and(|write| write.desired.origin.generated)
    }
}

/// Pairs of an object and a workload that it must wait for.
pub(super) fn waits(transition: &Transition) -> Vec<(ObjectId, ObjectId)> {
    gaps(transition).filter(Gap::is_closed_by_order).map(|gap| (gap.switch.id.clone(), gap.next.id.clone())).collect()
}

pub(super) fn traffic_gap(transition: &Transition) -> Vec<Hazard> {
    let hazard = |Gap { harmed, switch, next, can_wait }: Gap<'_>| {
        let way_out = match can_wait {
            true => format!("let {} wait, with the annotation `towline/needs: {}`", switch.id, next.id),
            false => "take two runs: first give the pods both the old and the new labels and ports".into(),
        };
        // Between two rollouts it is a race.
        let (certainty, verb) =
            if switch.id == harmed.id { (Certainty::Certain, "will") } else { (Certainty::Likely, "may") };
        let consequence =
            format!("{} {verb} lead to no ready pod until the new pods of {} are ready", harmed.id, next.id);
        Hazard::new((HazardName::TrafficGap, certainty), [harmed.id, next.id], consequence, way_out)
    };
    gaps(transition).filter(|gap| !gap.is_closed_by_order()).map(hazard).collect()
}

fn gaps(transition: &Transition) -> impl Iterator<Item = Gap<'_>> {
    let services = transition.affected_services().into_iter().filter(|service| !service.is_new());
    let of_services = services.filter_map(|service| match is_redirected(service) {
        true => of_switched_service(transition, service),
        false => of_moved_pods(transition, service),
    });
    let routes = transition.changed().filter(|one| ROUTES.iter().any(|kind| one.is(*kind)));
    let all = of_services.chain(routes.filter_map(|route| of_switched_route(transition, route)));
    all.filter(|gap| !(gap.can_wait && gap.switch.write.is_some_and(|write| write.needs.contains(gap.next.id))))
}

fn ready_pods<'a>(transition: &'a Transition, service: Object<'_>) -> Option<Vec<&'a Value>> {
    Some(transition.live_pods(service.namespace())?.into_iter().filter(|pod| pod.holds("Ready").is_some()).collect())
}

fn of_switched_service<'a>(transition: &'a Transition, service: Object<'a>) -> Option<Gap<'a>> {
    let pods = ready_pods(transition, service)?;
    let reaches =
        |service: &Value, port: &Value, pod: &Value| kinds::service_selects(service, pod) && resolves(pod, port);
    let is_served = |service: &Value, port: &Value| pods.iter().any(|pod| reaches(service, port, pod));
    let is_cut = |port: &&Value| {
        earlier(service, port).is_some_and(|old| is_served(service.before, old)) && !is_served(service.after, port)
    };
    let port = service.after["spec"]["ports"].items().iter().find(is_cut)?;
    let next =
        transition.own_workloads(service.namespace()).find(|one| reaches(service.after, port, one.new_template()))?;
    // The old selector finds pods until the switch, unless this very rollout takes them away.
    let old = earlier(service, port)?;
    let others_serve = pods.iter().any(|pod| !next.runs(pod) && reaches(service.before, old, pod));
    let can_wait = others_serve || reaches(service.before, old, next.new_template());
    Some(Gap { harmed: service, switch: service, next, can_wait })
}

/// One workload gives up the labels that another takes on.
fn of_moved_pods<'a>(transition: &'a Transition, service: Object<'a>) -> Option<Gap<'a>> {
    let (selects, workloads) =
        (|pod: &Value| kinds::service_selects(service.after, pod), || transition.own_workloads(service.namespace()));
    let switch = workloads().find(|one| one.stays() && selects(one.old_template()) && !selects(one.new_template()))?;
    let next = workloads().find(|one| selects(one.new_template()) && !selects(one.old_template()))?;
    let pods = Vec::from_iter(ready_pods(transition, service)?.into_iter().filter(|pod| selects(pod)));
    let is_alone = !pods.is_empty() && pods.iter().all(|pod| switch.runs(pod));
    is_alone.then_some(Gap { harmed: service, switch, next, can_wait: true })
}

fn of_switched_route<'a>(transition: &'a Transition, route: Object<'a>) -> Option<Gap<'a>> {
    let services = |state| Vec::from_iter(backends(route.id, state).into_iter().map(|(id, _)| id));
    let (old, new) = (services(route.before), services(route.after));
    let is_served = |service: Object<'_>, state: &Value| {
        Some(ready_pods(transition, service)?.iter().any(|pod| kinds::service_selects(state, pod)))
    };
    let mut dropped = old.iter().filter(|id| !new.contains(id)).filter_map(|id| transition.get(id));
    let mut added = new.iter().filter(|id| !old.contains(id)).peekable();
    added.peek()?;
    dropped.find(|service| is_served(*service, service.before) == Some(true))?;
    let service = added.filter_map(|id| transition.get(id)).find(|one| is_served(*one, one.after) == Some(false))?;
    let mut starting = transition.starting().filter(|workload| workload.namespace() == service.namespace());
    let next = starting.find(|workload| kinds::service_selects(service.after, workload.new_template()))?;
    Some(Gap { harmed: route, switch: route, next, can_wait: true })
}
