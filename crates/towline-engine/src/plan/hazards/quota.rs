//! Quotas that have no room for a run's new pods. What the prune frees comes too late, since it waits for them.

use std::collections::BTreeSet;

use serde_json::Value;

use super::pods::MAKE_ROOM_FIRST;
use super::transition::{Object, Transition};
use crate::cluster::Collection;
use crate::object::{CANARY_TRACK, Meta, TRACK_LABEL, kinds};
use crate::plan::write::{amount, usage};
use crate::report::{Certainty, Hazard, HazardName};

/// What one workload takes of one of a quota's resources.
struct Demand<'a> {
    workload: Object<'a>,
    now: i128,
    /// What its pods take that are not ready, and that a rollout removes first.
    of_stuck_pods: i128,
    of_new_pod: i128,
    afterwards: i128,
}

pub(super) fn quota(transition: &Transition) -> Vec<Hazard> {
    let counted = transition.starting().filter(|workload| kinds::has_replicas(workload.id));
    let namespaces = BTreeSet::from_iter(counted.map(Object::namespace));
    let quotas = namespaces.into_iter().flat_map(|namespace| transition.all(kinds::QUOTA, namespace)).flatten();
    let is_unscoped = |spec: &Value| spec["scopes"].items().is_empty() && spec["scopeSelector"].is_null();
    let quotas = quotas.filter(|quota| quota.stays() && is_unscoped(&quota.after["spec"]));
    let first_shortage = |quota: Object<'_>| {
        quota.after["spec"]["hard"].entries().find_map(|(resource, hard)| shortage(transition, quota, resource, hard))
    };
    quotas.filter_map(first_shortage).collect()
}

fn shortage(transition: &Transition, quota: Object<'_>, resource: &str, hard: &Value) -> Option<Hazard> {
    let (pods, collection) = (transition.live_pods(quota.namespace())?, Collection::pods(None));
    let of = |pod: &Value| usage(&collection, resource, pod);
    let sum = |pods: &mut dyn Iterator<Item = &&Value>| pods.map(|pod| of(pod)).fold(0, i128::saturating_add);
    let is_of_canary = |pod: &Value| pod.label(TRACK_LABEL) == Some(CANARY_TRACK);
    // The others end by themselves, and so only delay a rollout.
    let lasting =
        Vec::from_iter(pods.into_iter().filter(|pod| pod["spec"]["restartPolicy"] == "Always" && !is_of_canary(pod)));
    let demand = |workload| {
        let own = Vec::from_iter(lasting.iter().copied().filter(|pod| Object::runs(workload, pod)));
        // A full quota refuses the dry run that would show the pod's defaults, but an old pod has them too.
        let asks_the_same = of(workload.old_template()) == of(workload.new_template());
        let like_old = own.iter().filter(|_| asks_the_same).map(|pod| of(pod)).min().unwrap_or_default();
        let of_new_pod = of(transition.new_pod(workload)).max(like_old);
        let afterwards = of_new_pod.saturating_mul(workload.new_replicas().into());
        let of_stuck_pods = sum(&mut own.iter().filter(|pod| pod.holds("Ready").is_none()));
        Demand { workload, of_stuck_pods, now: sum(&mut own.iter()), of_new_pod, afterwards }
    };
    let changes = |one: &Object<'_>| one.write.is_some() && (one.starts_pods() || one.differs_at("/spec/replicas"));
    let workloads = transition.own_workloads(quota.namespace()).filter(|one| kinds::has_replicas(one.id));
    let demands = Vec::from_iter(workloads.filter(changes).map(demand));
    let of_canary =
        |one: &Demand<'_>| Some(one.of_new_pod.saturating_mul((*transition.canary_pods.get(one.workload.id)?).into()));
    let of_canaries = demands.iter().filter_map(of_canary).fold(0, i128::saturating_add);
    let free = amount(hard).saturating_sub(sum(&mut lasting.iter())).saturating_sub(of_canaries);
    let growth = |one: &Demand<'_>| one.afterwards.saturating_sub(one.now);
    let total = demands.iter().map(growth).fold(0, i128::saturating_add);
    let freed = demands.iter().map(|one| growth(one).min(0)).fold(0, i128::saturating_sub);
    let (limit, name) = (format!("{resource}: {}", hard.text()), (HazardName::Quota, Certainty::Certain));
    if total > free.max(0) {
        let growing = Vec::from_iter(demands.iter().filter(|one| growth(one) > 0).map(|one| one.workload.id));
        let names = Vec::from_iter(growing.iter().map(ToString::to_string)).join(", ");
        let consequence = format!("the pods of {names} will not all start, since they exceed {} ({limit})", quota.id);
        let way_out = "raise the quota, ask for less, or remove other pods in an earlier run";
        return Some(Hazard::new(name, growing.into_iter().chain([quota.id]), consequence, way_out));
    }
    let has_no_room = |one: &&Demand<'_>| {
        let freed_by_others = freed.saturating_add(growth(one).min(0));
        let room = free.saturating_add(freed_by_others).saturating_add(one.of_stuck_pods).max(0);
        one.of_new_pod > room && one.workload.needs_spare_room() && transition.starts_new_pods(one.workload)
    };
    let stuck = demands.iter().find(has_no_room)?.workload.id;
    let beside = if of_canaries > 0 { " beside the canary" } else { "" };
    let consequence =
        format!("{stuck} will not roll out, since {} ({limit}) has no room for one more pod{beside}", quota.id);
    Some(Hazard::new(name, [stuck, quota.id], consequence, format!("raise the quota, or {MAKE_ROOM_FIRST}")))
}
