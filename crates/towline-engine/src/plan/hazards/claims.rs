//! Pods of a Deployment that need a claim which only one pod, or one node, can have.

use std::collections::BTreeSet;

use serde_json::Value;
use towline_render::ObjectId;

use super::pods::MAKE_ROOM_FIRST;
use super::transition::{Object, Transition};
use crate::object::{Meta, kinds};
use crate::report::{Certainty, Hazard, HazardName};

pub(super) fn claim_in_use(transition: &Transition) -> Vec<Hazard> {
    let mut hazards = Vec::new();
    for workload in transition.starting().filter(|workload| workload.is(kinds::DEPLOYMENT)) {
        let old = claims(workload.id, workload.before);
        let found = claims(workload.id, workload.after).into_iter().filter_map(|id| {
            let is_held = old.contains(&id) && workload.needs_spare_room();
            let is_shared = workload.new_replicas() > 1 && !(old.contains(&id) && workload.old_replicas() > 1);
            if !old.contains(&id)
                && let Some(hazard) = of_taken_claim(transition, workload, &id)
            {
                return Some(hazard);
            }
            (is_held || is_shared).then(|| of_claim(transition, workload, transition.get(&id)?, is_shared))?
        });
        hazards.extend(found);
    }
    hazards
}

fn claims(id: &ObjectId, workload: &Value) -> BTreeSet<ObjectId> {
    let targets = kinds::references(id, workload).into_iter().map(|reference| reference.target);
    targets.filter(|target| target.group_kind() == kinds::CLAIM).collect()
}

fn of_taken_claim(transition: &Transition, workload: Object<'_>, id: &ObjectId) -> Option<Hazard> {
    transition.get(id).filter(|claim| claim.before["spec"]["accessModes"][0] == "ReadWriteOncePod")?;
    let mounts = |pod: &&Value| {
        pod["spec"]["volumes"].items().iter().any(|one| one["persistentVolumeClaim"]["claimName"] == *id.name)
    };
    let holder = transition.staying_pods(workload)?.into_iter().find(mounts)?.name();
    let consequence =
        format!("the pods of {} will not start, since only one pod can mount {id}, and {holder} does", workload.id);
    Some(Hazard::new(
        (HazardName::ClaimInUse, Certainty::Certain),
        [workload.id, id],
        consequence,
        "give it a claim of its own",
    ))
}

fn of_claim(transition: &Transition, workload: Object<'_>, claim: Object<'_>, is_shared: bool) -> Option<Hazard> {
    let (certainty, holder) = match claim.after["spec"]["accessModes"].items() {
        [mode] if mode == "ReadWriteOncePod" => (Certainty::Certain, "pod"),
        [mode] if mode == "ReadWriteOnce" && may_part(transition, workload, claim)? => (Certainty::Likely, "node"),
        _ => return None,
    };
    let unless = if certainty == Certainty::Likely { " unless its pods meet on one node" } else { "" };
    let (outcome, way_out) = match is_shared {
        true => ("will not have all its replicas", "run one replica, or give each its own claim with a StatefulSet"),
        false => ("will not roll out", MAKE_ROOM_FIRST),
    };
    let consequence = format!("{} {outcome}{unless}, since only one {holder} can mount {}", workload.id, claim.id);
    Some(Hazard::new((HazardName::ClaimInUse, certainty), [workload.id, claim.id], consequence, way_out))
}

/// Whether two of the pods can land on different nodes.
fn may_part(transition: &Transition, workload: Object<'_>, claim: Object<'_>) -> Option<bool> {
    let template = workload.new_template();
    let together = &template["spec"]["affinity"]["podAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    if together.items().iter().any(|term| term["topologyKey"] == "kubernetes.io/hostname") {
        return Some(false);
    }
    let mut nodes = transition.nodes_for(template)?;
    if nodes.len() > 1 {
        // Until a claim is bound, its volume may turn out to be local to one node.
        let name = transition.get_live(claim.id)?.after["spec"]["volumeName"].as_str()?;
        let volume = transition.get(&ObjectId::new("", kinds::VOLUME.1, None, name))?.after;
        let mut on_volume = Value::Null;
        let keys = ["spec", "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution"];
        on_volume.put(&keys, volume["spec"]["nodeAffinity"]["required"].clone());
        nodes.retain(|node| kinds::may_run_on(&on_volume, node, |_| false));
    }
    Some(nodes.len() > 1)
}
