//! Changes that leave too few pods, none for a while, or none that a drain may evict.

use std::collections::BTreeSet;

use serde_json::Value;

use super::pods::share_of;
use super::transition::{Object, Transition};
use crate::object::{Selector, kinds};
use crate::report::{Action, Certainty, Hazard, HazardName};

pub(super) fn replica_drop(transition: &Transition) -> Vec<Hazard> {
    let of_object = |object: Object<'_>| {
        let (workload, after) = match kinds::scale_target(object.id, object.after) {
            Some(target) if object.is(kinds::AUTOSCALER) && object.differs_at("/spec/maxReplicas") => {
                (transition.get_live(&target)?, object.after["spec"]["maxReplicas"].as_u64()?)
            }
            _ if kinds::has_replicas(object.id) && object.write?.desired.autoscaler.is_none() => {
                (object, object.new_replicas())
            }
            _ => return None,
        };
        let before = workload.old_replicas().min(workload.ready_pods());
        let consequence = format!("{} falls from {before} to {after} replicas", workload.id);
        let objects = [workload.id].into_iter().chain((workload.id != object.id).then_some(object.id));
        let name = (HazardName::ReplicaDrop, Certainty::Likely);
        let way_out = "if it needs those that it has, declare that many";
        (after.saturating_mul(2) < before).then(|| Hazard::new(name, objects, consequence, way_out))
    };
    transition.changed().filter_map(of_object).collect()
}

pub(super) fn downtime(transition: &Transition) -> Vec<Hazard> {
    let of_object = |object: Object<'_>| {
        let strategy = "/spec/strategy/type";
        let is_replaced = object.write?.action == Action::Replace;
        if let Some(holder) = object.write?.takes_from.first() {
            let consequence =
                format!("{} can start only once {holder} has let go, so neither serves meanwhile", object.id);
            let way_out = "give it a port, an address, a route or a claim of its own";
            return Some(Hazard::new(
                (HazardName::Downtime, Certainty::Likely),
                [object.id, holder],
                consequence,
                way_out,
            ));
        }
        let (outcome, way_out) = match object.id.group_kind() {
            kinds::SERVICE if is_replaced => ("is replaced, so it is gone for a moment and gets new addresses", BESIDE),
            _ if object.ready_pods() == 0 || !kinds::rolls_out(object.id) => return None,
            _ if object.is_recreated() => ("is replaced, so all its pods stop before a new one starts", BESIDE),
            _ if object.after.pointer(strategy)? == "Recreate"
                && object.differs_at(strategy)
                && object.has_new_template() =>
            {
                (
                    "now has the strategy `Recreate`, so all its pods stop before a new one starts",
                    "keep `RollingUpdate` if old and new pods can run together",
                )
            }
            _ => return None,
        };
        let consequence = format!("{} {outcome}", object.id);
        Some(Hazard::new((HazardName::Downtime, Certainty::Likely), [object.id], consequence, way_out))
    };
    transition.changed().filter_map(of_object).collect()
}

const BESIDE: &str = "give it a new name, so that the old one goes only when the new one serves";

pub(super) fn blocked_drain(transition: &Transition) -> Vec<Hazard> {
    let matters = |one: &Object<'_>| match one.id.group_kind() {
        kinds::BUDGET => one.stays() && one.differs_at("/spec"),
        _ => kinds::has_replicas(one.id) && one.stays() && (one.is_new() || one.new_replicas() < one.old_replicas()),
    };
    let mut hazards = Vec::new();
    for namespace in BTreeSet::from_iter(transition.changed().filter(matters).map(Object::namespace)) {
        let budgets = transition.known(kinds::BUDGET, namespace);
        let workloads = Vec::from_iter(transition.own_workloads(namespace).filter(|one| kinds::has_replicas(one.id)));
        for workload in workloads.iter().filter(|_| !budgets.is_empty()) {
            let before = Side { transition, budgets: &budgets, workloads: &workloads, state: |object| object.before };
            let after = Side { state: |object| object.after, ..before };
            let Some((blocking, cause)) = after.blocking(*workload).filter(|_| before.blocking(*workload).is_none())
            else {
                continue;
            };
            let consequence = format!("no node with a pod of {} can be drained: {cause}", workload.id);
            let objects = [workload.id].into_iter().chain(blocking.iter().map(|budget| budget.id));
            let way_out = "give the pods one budget, with `maxUnavailable: 1`, or run more replicas";
            hazards.push(Hazard::new((HazardName::BlockedDrain, Certainty::Likely), objects, consequence, way_out));
        }
    }
    hazards
}

/// One namespace, before or after the run.
#[derive(Clone, Copy)]
struct Side<'a> {
    transition: &'a Transition,
    budgets: &'a [Object<'a>],
    workloads: &'a [Object<'a>],
    state: for<'b> fn(Object<'b>) -> &'b Value,
}

impl<'a> Side<'a> {
    /// The budgets that let none of a workload's pods be evicted even when all are healthy, and why.
    fn blocking(self, workload: Object<'a>) -> Option<(Vec<Object<'a>>, String)> {
        let spec = |object: Object<'a>| &(self.state)(object)["spec"];
        let replicas =
            |one: Object<'a>| if spec(one).is_null() { 0 } else { spec(one)["replicas"].as_u64().unwrap_or(1) };
        let covers = |budget: Object<'a>, pod: &Value| {
            let selector = &spec(budget)["selector"];
            selector.is_object() && Selector::parse(selector).matches(&pod["metadata"]["labels"])
        };
        let budgets =
            Vec::from_iter(self.budgets.iter().copied().filter(|one| covers(*one, &spec(workload)["template"])));
        let cause = match budgets[..] {
            _ if replicas(workload) == 0 => return None,
            [] => return None,
            [budget] => {
                let own = self.workloads.iter().filter(|one| covers(budget, &spec(**one)["template"]));
                let total = own.map(|one| replicas(*one)).fold(0, u64::saturating_add);
                let is_blocking =
                    match spec(budget).get("maxUnavailable") {
                        Some(most) => share_of(most, total).1 == 0,
                        None if share_of(&spec(budget)["minAvailable"], total).1 < total => false,
                        // The pods of others may make up the number.
                        None => self.transition.live_pods(workload.namespace())?.into_iter().all(|pod| {
                            !covers(budget, pod) || self.workloads.iter().any(|workload| workload.runs(pod))
                        }),
                    };
                is_blocking.then(|| format!("{} needs all of its pods ({total})", budget.id))?
            }
            [one, other, ..] => format!("both {} and {} cover its pods, which the server refuses", one.id, other.id),
        };
        Some((budgets, cause))
    }
}
