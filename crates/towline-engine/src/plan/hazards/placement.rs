//! Pods for which the nodes have no place.

use std::collections::BTreeSet;

use serde_json::Value;
use towline_render::internal::counted;

use super::pods::MAKE_ROOM_FIRST;
use super::transition::{Object, Transition};
use crate::cluster::Collection;
use crate::object::{Meta, Selector, kinds};
use crate::plan::write::{amount, usage};
use crate::report::{Certainty, Hazard, HazardName};

const RESOURCES: [&str; 2] = ["cpu", "memory"];

impl Transition {
    /// The nodes whose name, labels and taints suit the pods. A node's own troubles pass, so they do not count.
    pub fn nodes_for(&self, template: &Value) -> Option<Vec<&Value>> {
        let is_lasting = |taint: &Value| !taint["key"].text().starts_with("node.kubernetes.io/");
        let nodes = self.all(kinds::NODE, None)?.into_iter().map(|node| node.after);
        Some(nodes.filter(|node| !node.is_null() && kinds::may_run_on(template, node, is_lasting)).collect())
    }

    /// A cloud may add nodes of any sort for pending pods, and a new DaemonSet or an operator may label those there are.
    fn certainty_of_nodes(&self) -> Certainty {
        let is_fixed = |node: &Object<'_>| {
            let provider = node.after["spec"]["providerID"].text();
            provider.is_empty() || ["kind:", "k3s:", "rke2:"].iter().any(|local| provider.starts_with(local))
        };
        let nodes = self.known(kinds::NODE, None);
        let may_relabel = self.involves_operator || self.changed().any(|one| one.is(kinds::DAEMON_SET) && one.is_new());
        Certainty::certain_if(!nodes.is_empty() && nodes.iter().all(is_fixed) && !may_relabel)
    }

    fn scheduled(&self) -> impl Iterator<Item = Object<'_>> {
        let by_default = |name: &Value| ["", "default-scheduler"].contains(&name.text());
        self.starting().filter(move |workload| by_default(&workload.new_template()["spec"]["schedulerName"]))
    }
}

fn request(pod: &Value, resource: &str) -> i128 {
    usage(&Collection::pods(None), resource, pod)
}

/// All that limits the choice of a node.
fn constraints(template: &Value) -> ([&Value; 4], [i128; 2]) {
    let spec = &template["spec"];
    let affinity = &spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    let fields = [&spec["nodeName"], &spec["nodeSelector"], affinity, &spec["tolerations"]];
    (fields, RESOURCES.map(|resource| request(template, resource)))
}

fn is_unconstrained(template: &Value) -> bool {
    constraints(template) == constraints(&Value::Null)
}

pub(super) fn no_node(transition: &Transition) -> Vec<Hazard> {
    let of_workload = |workload: Object<'_>| {
        let (old, pod) = (workload.old_template(), transition.new_pod(workload));
        // A DaemonSet for a sort of node that this cluster lacks is common, and harmless.
        let is_spare = workload.is(kinds::DAEMON_SET) && workload.ready_pods() == 0;
        let has_run_so = workload.old_replicas() > 0 && !workload.is_resumed();
        if is_spare
            || (has_run_so && constraints(old) == constraints(workload.new_template()))
            || is_unconstrained(workload.new_template())
        {
            return None;
        }
        let is_large_enough = |node: &&Value| {
            RESOURCES.iter().all(|resource| request(pod, resource) <= amount(&node["status"]["allocatable"][resource]))
        };
        let nodes = transition.nodes_for(pod)?;
        let cause = match nodes.iter().any(is_large_enough) {
            true => return None,
            false if nodes.is_empty() => {
                "each lacks a label that they ask for, or has a taint that they do not tolerate"
            }
            false => "they request more than any node has",
        };
        let consequence = format!("the new pods of {} cannot run on today's nodes: {cause}", workload.id);
        let name = (HazardName::NoNode, transition.certainty_of_nodes());
        Some(Hazard::new(name, [workload.id], consequence, "correct what they ask for, or add such a node first"))
    };
    transition.scheduled().filter_map(of_workload).collect()
}

pub(super) fn anti_affinity(transition: &Transition) -> Vec<Hazard> {
    let mut hazards = Vec::new();
    for workload in transition.scheduled().filter(|workload| kinds::has_replicas(workload.id)) {
        let (old, new) = (workload.old_template(), workload.new_template());
        let repels = |term: &Value, pod: &Value| {
            let is_here = term["namespaces"].items().is_empty() && term["namespaceSelector"].is_null();
            let selector = &term["labelSelector"];
            is_here && selector.is_object() && Selector::parse(selector).matches(&pod["metadata"]["labels"])
        };
        let keeps_apart = |term: &&Value| repels(term, new) && term["mismatchLabelKeys"].is_null();
        let found = repelling(new).iter().filter(keeps_apart).find_map(|term| {
            let key = term["topologyKey"].text();
            let rule = Rule {
                name: HazardName::AntiAffinity,
                is_new: !repelling(old).contains(term),
                meets_old_pods: repels(term, old) && term["matchLabelKeys"].is_null(),
                limit: format!("its anti-affinity allows one pod for each {key}"),
            };
            // A node without the label is in no domain, and takes any number.
            let domains = |nodes: &[&Value]| {
                Some(nodes.iter().map(|node| node.label(key)).collect::<Option<BTreeSet<_>>>()?.len())
            };
            rule.judge(transition, workload, domains)
        });
        hazards.extend(found);
    }
    hazards
}

fn repelling(template: &Value) -> &[Value] {
    template["spec"]["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"].items()
}

pub(super) fn host_port(transition: &Transition) -> Vec<Hazard> {
    let of_workload = |workload: Object<'_>| {
        let (old, new) = (workload.old_template(), workload.new_template());
        let held = kinds::host_ports(new).find(|port| kinds::host_ports(old).any(|other| port.collides_with(other)));
        let port = held.or(kinds::host_ports(new).next())?.port;
        let (is_new, limit) = (held.is_none(), format!("each pod binds port {port} of a node"));
        let rule = Rule { name: HazardName::HostPort, is_new, meets_old_pods: held.is_some(), limit };
        let is_in_the_way =
            |pod: &&Value| kinds::host_ports(pod).any(|one| kinds::host_ports(new).any(|own| own.collides_with(one)));
        let others = Vec::from_iter(transition.staying_pods(workload).into_iter().flatten().filter(is_in_the_way));
        let is_free = |node: &&&Value| others.iter().all(|pod| pod["spec"]["nodeName"] != node.name());
        rule.judge(transition, workload, |nodes| Some(nodes.iter().filter(is_free).count()))
    };
    transition.scheduled().filter(|workload| kinds::has_replicas(workload.id)).filter_map(of_workload).collect()
}

/// Something that keeps a workload's pods apart.
struct Rule {
    name: HazardName,
    is_new: bool,
    meets_old_pods: bool,
    limit: String,
}

impl Rule {
    /// `places` tells how many such pods some nodes can take.
    fn judge(
        self,
        transition: &Transition,
        workload: Object<'_>,
        places: impl Fn(&[&Value]) -> Option<usize>,
    ) -> Option<Hazard> {
        let (old, new, replicas) = (workload.old_template(), workload.new_template(), workload.new_replicas());
        let moves = constraints(old).0 != constraints(new).0;
        let asks_for_more = self.is_new || moves || replicas > workload.old_replicas();
        let waits = self.meets_old_pods && !moves && workload.needs_spare_room();
        if !asks_for_more && !waits {
            return None;
        }
        let places = places(&transition.nodes_for(transition.new_pod(workload)).filter(|nodes| !nodes.is_empty())?)?;
        // Pods that were placed without the rule may share a node, and so leave others free.
        let taken = if self.is_new { 1 } else { workload.old_replicas() };
        let (outcome, way_out) = match u64::try_from(places).ok()? {
            places if asks_for_more && replicas > places => {
                (format!("will not have its {}", counted(replicas, "replica")), "run fewer replicas".to_owned())
            }
            places if waits && taken >= places => ("will not roll out".into(), MAKE_ROOM_FIRST.into()),
            _ => return None,
        };
        let consequence =
            format!("on today's nodes {} {outcome}: {}, which leaves room for {places}", workload.id, self.limit);
        let name = (self.name, transition.certainty_of_nodes());
        Some(Hazard::new(name, [workload.id], consequence, format!("add nodes, or {way_out}")))
    }
}
