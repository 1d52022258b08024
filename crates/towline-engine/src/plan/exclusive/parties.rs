//! Which object asks for what another one has now, and will not have after the run. It needs no cluster.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use towline_render::ObjectId;

use super::things::{Thing, Things, carried_over, held_by};
use crate::object::{Meta, kinds, owners};
use crate::plan::graph::{Dag, Until};
use crate::report::denies_duplicate;

/// One of the app's objects.
pub(super) struct Party {
    pub id: ObjectId,
    /// Null if it does not exist.
    pub live: Value,
    pub before: Things,
    pub after: Things,
    /// Node ports that the app no longer declares, and that the server would carry over.
    pub stuck: Things,
    /// Why it cannot be deleted early, though it is no longer declared.
    pub obstacle: Option<String>,
}

/// The numbers are positions among the parties.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Demand {
    pub successor: usize,
    pub thing: Thing,
    /// Those that let go of it. Empty if none of the app's objects does.
    pub holders: Vec<usize>,
}

impl Party {
    /// `next` is what it is created as, or is otherwise known to be after the run.
    pub fn new(id: &ObjectId, live: Value, next: &Value) -> Self {
        let (before, after) = (held_by(id, &live), held_by(id, next));
        Self { id: id.clone(), live, before, after, stuck: Things::new(), obstacle: None }
    }

    /// `managers` are those that the app has written it as.
    pub fn updated(id: &ObjectId, live: Value, declared: &Value, managers: &[String]) -> Self {
        let mut party = Self::new(id, live, declared);
        if id.group_kind() == kinds::SERVICE {
            let ours = owners(&party.live).filter(|owner| managers.iter().any(|manager| manager == owner.manager()));
            let fields = ours.flat_map(|owner| owner.fields()).filter(|field| field.ends_with("nodePort"));
            let ours: Things =
                fields.filter_map(|field| field.get(&party.live)?.as_u64().map(Thing::NodePort)).collect();
            let carried = &carried_over(&party.live, declared) - &party.after;
            party.stuck = &carried & &ours;
            party.after.extend(&carried - &ours);
        }
        party
    }
}

pub(super) fn demands(parties: &[Party]) -> Vec<Demand> {
    let mut holders: BTreeMap<&Thing, Vec<usize>> = BTreeMap::new();
    for (position, party) in parties.iter().enumerate() {
        party.before.iter().for_each(|thing| holders.entry(thing).or_default().push(position));
    }
    let mut demands = Vec::new();
    for (successor, party) in parties.iter().enumerate() {
        for thing in party.after.difference(&party.before) {
            let all = holders.get(thing).into_iter().flatten().copied();
            let (staying, holders): (Vec<_>, Vec<_>) = all.partition(|holder| parties[*holder].after.contains(thing));
            // Where one that stays has a claim too, nothing is gained by the others' going.
            if staying.is_empty() || !matches!(thing, Thing::Claim(_)) {
                demands.push(Demand { successor, thing: thing.clone(), holders });
            }
        }
    }
    demands
}

/// The holders that need a write of their own to let go: the server would keep their port, or they wait for their
/// successor in turn.
pub(super) fn in_two_writes(parties: &[Party], demands: &[Demand]) -> BTreeSet<usize> {
    let mut graph: Dag<()> = parties.iter().map(|_| ()).collect();
    let (nodes, mut found) = (graph.matching(|()| true), BTreeSet::new());
    for Demand { successor, thing, holders } in demands {
        // The server takes any workload, and the scheduler sorts their pods out.
        for holder in holders.iter().filter(|holder| !kinds::is_workload(&parties[**holder].id)) {
            if parties[*holder].stuck.contains(thing) || graph.before(nodes[*holder]).contains(&nodes[*successor]) {
                found.insert(*holder);
            } else if !found.contains(holder) {
                graph.wait(nodes[*successor], nodes[*holder], Until::Written);
            }
        }
    }
    found
}

/// Whether an admission controller's refusal of an Ingress may be about one of these, and not about somebody else's.
pub(super) fn blames<'a>(refusal: &str, mut holders: impl Iterator<Item = &'a ObjectId>) -> bool {
    // Only ingress-nginx is known to name the other Ingress.
    let Some((_, named)) = refusal.split_once("is already defined in ingress ") else {
        return denies_duplicate(refusal);
    };
    let named = named.split_whitespace().next().and_then(|name| name.split_once('/'));
    holders.any(|holder| named == holder.namespace.as_deref().map(|namespace| (namespace, holder.name.as_str())))
}

/// Whether all its pods have got what they ask for.
pub(super) fn has_started(workload: &Value) -> bool {
    let status = &workload["status"];
    let wanted = status["desiredNumberScheduled"].as_u64().or(workload["spec"]["replicas"].as_u64()).unwrap_or(1);
    let ready = ["numberReady", "readyReplicas", "ready"].map(|key| status[key].count());
    status["phase"] == "Running" || ready.iter().any(|ready| *ready >= wanted)
}
