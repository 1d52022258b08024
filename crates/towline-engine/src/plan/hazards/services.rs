//! Services that lose their way to the pods, or find the wrong ones.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::routes::routes_to;
use super::transition::{Object, Transition};
use crate::object::Meta;
use crate::object::kinds::{self, protocol};
use crate::report::{Certainty, Hazard, HazardName};

impl Transition {
    /// The Services whose selector or ports change, and those beside a workload whose labels or ports do.
    pub(super) fn affected_services(&self) -> Vec<Object<'_>> {
        let moves = |workload: &Object<'_>| {
            let (old, new) = (workload.old_template(), workload.new_template());
            !old.is_null() && (old["metadata"]["labels"] != new["metadata"]["labels"] || !ports(old).eq(ports(new)))
        };
        let namespaces = BTreeSet::from_iter(self.changed().filter(moves).map(Object::namespace));
        let beside = namespaces.into_iter().flat_map(|namespace| self.known(kinds::SERVICE, namespace));
        let changed = self.changed().filter(|one| one.is(kinds::SERVICE) && is_redirected(*one));
        let services = BTreeMap::from_iter(beside.chain(changed).map(|service| (service.id, service))).into_values();
        let has_selector = |spec: &Value| spec["type"] != "ExternalName" && spec["selector"].entries().next().is_some();
        services.filter(|service| has_selector(&service.after["spec"])).collect()
    }

    /// The templates of the app's workloads that the Service selects after the run.
    fn templates_behind<'a>(&'a self, service: Object<'a>) -> impl Iterator<Item = &'a Value> {
        let templates = self.own_workloads(service.namespace()).map(Object::new_template);
        templates.filter(move |template| kinds::service_selects(service.after, template))
    }

    /// The pods that it selects now, and those that it will.
    fn pods_behind<'a>(&'a self, service: Object<'a>) -> Option<(Vec<&'a Value>, Vec<Cow<'a, Value>>)> {
        let pods = self.live_pods(service.namespace())?;
        let changed = Vec::from_iter(
            self.changed().filter(|one| one.namespace() == service.namespace() && kinds::is_workload(one.id)),
        );
        let successor = |pod: &&'a Value| match changed.iter().find(|workload| workload.runs(pod)) {
            Some(workload) => workload.stays().then(|| Cow::Owned(successor(*workload, pod))),
            None => Some(Cow::Borrowed(*pod)),
        };
        let after = pods.iter().filter_map(successor).filter(|pod| kinds::service_selects(service.after, pod));
        let after = after.chain(self.templates_behind(service).map(Cow::Borrowed)).collect();
        Some((pods.into_iter().filter(|pod| kinds::service_selects(service.before, pod)).collect(), after))
    }
}

pub(super) fn is_redirected(service: Object<'_>) -> bool {
    service.differs_at("/spec/selector") || service.differs_at("/spec/ports")
}

/// The pod that takes this one's place. It is taken to get the labels that its controller or its program have added.
fn successor(workload: Object<'_>, pod: &Value) -> Value {
    let (old, new) = (&workload.old_template()["metadata"]["labels"], workload.new_template());
    let added = pod["metadata"]["labels"].entries().filter(|(key, _)| old.get(key).is_none());
    let labels = added.chain(new["metadata"]["labels"].entries()).map(|(key, value)| (key.clone(), value.clone()));
    let is_injected = |one: &&Value| kinds::containers(workload.old_template()).all(|own| own["name"] != one["name"]);
    let containers = kinds::lasting_containers(new).chain(kinds::lasting_containers(pod).filter(is_injected));
    json!({"metadata": {"labels": Value::from_iter(labels)}, "spec": {"containers": Vec::from_iter(containers)}})
}

fn ports(pod: &Value) -> impl Iterator<Item = &Value> {
    kinds::lasting_containers(pod).flat_map(|container| container["ports"].items())
}

fn target(port: &Value) -> &Value {
    port.get("targetPort").filter(|target| **target != 0 && **target != "").unwrap_or(&port["port"])
}

/// Whether a pod declares the port that one of a Service's leads to.
fn declares(pod: &Value, port: &Value) -> bool {
    let key = if target(port).is_string() { "name" } else { "containerPort" };
    ports(pod).any(|own| own[key] == *target(port) && protocol(own) == protocol(port))
}

/// A number needs no declaration.
pub(super) fn resolves(pod: &Value, port: &Value) -> bool {
    !target(port).is_string() || declares(pod, port)
}

pub(super) fn earlier<'a>(service: Object<'a>, port: &Value) -> Option<&'a Value> {
    let is_same = |old: &&Value| old["port"] == port["port"] && protocol(old) == protocol(port);
    service.before["spec"]["ports"].items().iter().find(is_same)
}

pub(super) fn no_pods(transition: &Transition) -> Vec<Hazard> {
    let of_service = |service: Object<'_>| {
        if transition.templates_behind(service).next().is_some() {
            return None;
        }
        let (before, after) = transition.pods_behind(service)?;
        let (selector, workloads) =
            (&service.after["spec"]["selector"], || transition.own_workloads(service.namespace()));
        let has_every_key =
            |one: Object<'_>| selector.entries().all(|(key, _)| one.new_template().label(key).is_some());
        // An operator may make its pods, and a program may label its own.
        let is_mistyped = service.is_new() && !transition.involves_operator && workloads().any(has_every_key);
        if !after.is_empty() || (before.is_empty() && !is_mistyped) {
            return None;
        }
        let may_label_itself = |workload: Object<'_>| {
            let label = |key: &String| workload.new_template().label(key);
            let is_new_key = |key: &String| service.before["spec"]["selector"].get(key).is_none();
            workload.starts_pods()
                && selector.entries().any(|(key, _)| label(key).is_some())
                && selector.entries().all(|(key, value)| label(key).map_or(is_new_key(key), |label| value == label))
        };
        let is_relabelled = |one: Object<'_>| one.stays() && before.iter().any(|pod| one.runs(pod));
        // Where its workload only goes, the Service may be a leftover that nobody calls.
        let is_in_use = service.differs_at("/spec/selector")
            || workloads().any(|one| one.is_new() || is_relabelled(one))
            || matches!(service.after["spec"]["type"].text(), "LoadBalancer" | "NodePort")
            || routes_to(transition, service).next().is_some();
        let is_meant = transition.removes_on_request && transition.is_own(service);
        let may_be_averted = transition.involves_operator || workloads().any(may_label_itself);
        let certainty = Certainty::certain_if(!before.is_empty() && is_in_use && !is_meant && !may_be_averted);
        let labels = Vec::from_iter(selector.entries().map(|(key, value)| format!("{key}={}", value.text()))).join(",");
        let consequence = format!("{} will lead nowhere, since no pod or template has the labels {labels}", service.id);
        let former = workloads().filter(|workload| before.iter().any(|pod| workload.runs(pod))).map(|one| one.id);
        let way_out = "make the selector and the pods' labels agree, or remove the Service";
        Some(Hazard::new((HazardName::NoPods, certainty), [service.id].into_iter().chain(former), consequence, way_out))
    };
    transition.affected_services().into_iter().filter_map(of_service).collect()
}

pub(super) fn no_port(transition: &Transition) -> Vec<Hazard> {
    let of_port = |service: Object<'_>, port: &Value| {
        let old = earlier(service, port);
        if transition.templates_behind(service).any(|pod| declares(pod, port))
            || (old.is_none() && !target(port).is_string())
        {
            return None;
        }
        let (before, after) = transition.pods_behind(service)?;
        let has_worked = old.is_some_and(|old| {
            before.iter().any(|pod| declares(pod, old) || (resolves(pod, old) && !resolves(pod, port)))
        });
        // Charts often list ports that are switched off, so a new Service counts only if none of its ports leads anywhere.
        let is_dead =
            || service.after["spec"]["ports"].items().iter().all(|port| !after.iter().any(|pod| resolves(pod, port)));
        if after.is_empty()
            || after.iter().any(|pod| declares(pod, port))
            || !(has_worked || (service.is_new() && is_dead()))
        {
            return None;
        }
        let (id, number, is_named) = (service.id, &port["port"], target(port).is_string());
        let consequence = match is_named {
            true => format!("port {number} of {id} will lead nowhere, since no pod has a port named {}", target(port)),
            false if after.iter().all(|pod| ports(pod).next().is_none()) => return None,
            false => format!("port {number} of {id} will lead to port {}, which its pods do not declare", target(port)),
        };
        let name = (HazardName::NoPort, Certainty::certain_if(is_named && has_worked && !transition.involves_operator));
        Some(Hazard::new(name, [id], consequence, "make `targetPort` and the container's port agree"))
    };
    let services = transition.affected_services().into_iter();
    services
        .flat_map(|one| one.after["spec"]["ports"].items().iter().filter_map(move |port| of_port(one, port)))
        .collect()
}

pub(super) fn foreign_pods(transition: &Transition) -> Vec<Hazard> {
    let of_service = |service: Object<'_>| {
        let pods = transition.live_pods(service.namespace())?;
        let is_added = |pod: &&Value| {
            kinds::service_selects(service.after, pod)
                && !kinds::service_selects(service.before, pod)
                && !transition.own_workloads(service.namespace()).any(|workload| workload.runs(pod))
        };
        let pod = pods.into_iter().find(is_added)?;
        // One that selects none of the app's pods is meant for other people's.
        transition.templates_behind(service).next()?;
        let workloads = [kinds::DEPLOYMENT, kinds::STATEFUL_SET, kinds::DAEMON_SET];
        let mut workloads = workloads.into_iter().flat_map(|kind| transition.known(kind, service.namespace()));
        let other =
            workloads.find(|one| one.runs(pod) && !transition.is_own(*one) && one.before.controller().is_none())?;
        let consequence = format!("{} will also select the pods of {}, which is not this app's", service.id, other.id);
        let way_out = "add a label to the selector that only this app's pods have";
        Some(Hazard::new((HazardName::ForeignPods, Certainty::Likely), [service.id, other.id], consequence, way_out))
    };
    let services = transition.affected_services().into_iter();
    services.filter(|service| service.differs_at("/spec/selector")).filter_map(of_service).collect()
}
