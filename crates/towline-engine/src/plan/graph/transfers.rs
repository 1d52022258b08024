//! The order in which something exclusive passes on: its holder lets go first, and no sooner than it has to.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;
use towline_render::{Diagnostic, ObjectId};

use super::Work;
use super::dag::{Dag, Edge, NodeId, Until};
use crate::object::{Meta, kinds};
use crate::plan::prune::Removal;
use crate::plan::read::Desired;
use crate::plan::write::Write;

/// Takes the holders that are to be deleted out of `pruned`.
pub(super) fn order_transfers(graph: &mut Dag<Work>, pruned: &mut Vec<(Removal, Value)>) -> Result<(), Diagnostic> {
    let mut pairs = Vec::new();
    for (node, Write { desired, transfers, .. }) in writes(graph) {
        pairs.extend(transfers.from.iter().map(|(holder, is_sure)| (node, desired.clone(), holder.clone(), *is_sure)));
    }
    if pairs.is_empty() {
        return Ok(());
    }
    let declared: HashMap<_, _> = writes(graph).map(|(node, write)| (write.desired.id.clone(), node)).collect();
    let (mut added, mut waits, mut preferred) = (HashMap::new(), Vec::new(), Vec::new());
    for (successor, desired, holder, is_sure) in &pairs {
        let own = declared.get(holder).copied();
        if !added.contains_key(holder) {
            let work = letting_go(graph, pruned, (holder, own), &desired.id);
            added.insert(holder, work.map(|work| graph.add(work)));
        }
        let Some(on) = added[holder].or(own) else { continue };
        if *is_sure && graph.before(on).contains(successor) {
            return Err(deadlock(desired, holder));
        }
        // Old pods are gone only once their workload's rollout is done.
        let until = if Some(on) == own && !kinds::is_workload(holder) { Until::Written } else { Until::Done };
        waits.push((*successor, Edge { on, until }, desired, holder));
        let mut waiters = vec![*successor];
        if let Some(own) = own.filter(|own| *own != on) {
            waits.push((own, Edge { on, until }, desired, holder));
            waiters.push(own);
        }
        let prerequisites = waiters.into_iter().flat_map(|waiter| graph[waiter].after());
        preferred.extend(prerequisites.chain(backends(graph, desired)).map(|edge| (on, edge)));
    }
    for (waiter, Edge { on, until }, desired, holder) in waits {
        if !graph.before(on).contains(&waiter) {
            graph.wait(waiter, on, until);
        } else if !kinds::is_workload(holder) {
            return Err(deadlock(desired, holder));
        }
    }
    preferred.into_iter().for_each(|(holder, edge)| graph.prefer(&[holder], edge.on, edge.until));
    Ok(())
}

fn writes(graph: &Dag<Work>) -> impl Iterator<Item = (NodeId, &Write)> {
    graph.iter().filter_map(|(id, node)| if let Work::Write(write) = &node.work { Some((id, write)) } else { None })
}

/// What a holder does to let go, unless its one write does that. `own` is the node of that write.
fn letting_go(
    graph: &Dag<Work>,
    pruned: &mut Vec<(Removal, Value)>,
    (holder, own): (&ObjectId, Option<NodeId>),
    successor: &ObjectId,
) -> Option<Work> {
    if let Some(Work::Write(write)) = own.map(|own| &graph[own].work) {
        return write.transfers.first_half.clone().map(|half| Work::LetGo(*half));
    }
    let (mut removal, _) = pruned.remove(pruned.iter().position(|(removal, _)| removal.item.id == *holder)?);
    let remark = format!("goes before the prune, to make way for {successor}");
    removal.change.iter_mut().for_each(|change| change.remark(&remark));
    Some(Work::Remove(removal))
}

/// What a Service or an Ingress leads to. Until that serves, the holder had better go on.
fn backends(graph: &Dag<Work>, successor: &Desired) -> Vec<Edge> {
    let neighbours = || {
        let all = writes(graph).map(|(node, write)| (node, &*write.desired));
        all.filter(|(_, other)| other.id.namespace == successor.id.namespace)
    };
    let spec = &successor.payload["spec"];
    let paths = spec["rules"].items().iter().flat_map(|rule| rule["http"]["paths"].items());
    let routed = paths.map(|path| &path["backend"]).chain([&spec["defaultBackend"]]);
    let mut names: BTreeSet<_> = routed.map(|backend| backend["service"]["name"].text()).collect();
    names.extend((successor.id.group_kind() == kinds::SERVICE).then_some(successor.id.name.as_str()));
    let mut edges = Vec::new();
    for (node, service) in neighbours().filter(|(_, one)| one.id.group_kind() == kinds::SERVICE) {
        if names.contains(service.id.name.as_str()) {
            let is_selected = |(_, one): &(NodeId, &Desired)| {
                let template = kinds::pod_template(&one.id, &one.payload).filter(|_| one.id.group != "batch");
                template.is_some_and(|template| kinds::service_selects(&service.payload, template))
            };
            edges.extend(neighbours().filter(is_selected).map(|(on, _)| Edge { on, until: Until::Done }));
            edges.push(Edge { on: node, until: Until::Written });
        }
    }
    edges
}

fn deadlock(successor: &Desired, holder: &ObjectId) -> Diagnostic {
    Diagnostic::new(format!("{} needs something that {holder} holds, and {holder} waits for it", successor.id))
        .at(successor.origin.place.clone())
        .hint(format!("remove the `needs` that makes {holder} wait, or change {holder} in an earlier run"))
}
