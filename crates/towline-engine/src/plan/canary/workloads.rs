//! Which of the listed Deployments get a canary in this run.

use std::collections::BTreeSet;

use serde_json::Value;
use towline_render::internal::is_shared_claim;
use towline_render::{Diagnostic, ObjectId};

use super::{Clearing, Declared, Planned};
use crate::cluster::Collection;
use crate::object::{Meta, Reference, kinds};
use crate::plan::review::changed_keys;
use crate::plan::write::{Write, is_config};
use crate::report::{Action, Error, Findings, Obstacle};

pub(super) struct Due<'a> {
    pub write: &'a Write,
    pub live: Value,
    /// As the run would leave it.
    pub result: Value,
    /// The config that changes, and that the old or the new pods read.
    pub config: BTreeSet<ObjectId>,
}

pub(super) fn serves(deployment: &Value) -> bool {
    deployment["status"]["readyReplicas"].count() > 0 && !deployment.is_terminating()
}

pub(super) async fn due<'a>(
    planned: Planned<'a>,
    declared: &Declared,
    clearing: Option<Clearing>,
    findings: &mut Findings,
) -> Result<Vec<Due<'a>>, Error> {
    let mut all = Vec::new();
    for write in declared.canary.workloads.iter().filter_map(|id| planned.write(id)) {
        let id = &write.desired.id;
        let (Some(live), Some(result)) = (planned.live(id), planned.result(id)) else { continue };
        let of_old = kinds::references(id, &live).into_iter().filter(|read| changes(planned, read, true));
        let of_new = kinds::references(id, &result).into_iter().filter(|read| changes(planned, read, false));
        let config = BTreeSet::from_iter(of_old.chain(of_new).map(|read| read.target));
        let is_stopped =
            live["spec"]["replicas"] == 0 || result["spec"]["replicas"] == 0 || result["spec"]["paused"] == true;
        if is_stopped || (config.is_empty() && live["spec"]["template"] == result["spec"]["template"]) {
            continue;
        }
        // There is no traffic to protect, and every step would keep the repair waiting.
        if !serves(&live) || clearing == Some(Clearing::OnceStableServes) {
            let why = if serves(&live) { "another stable workload has" } else { "it has" };
            let warning = Diagnostic::new(format!("{id} is rolled out without a canary, since {why} no ready pod"));
            findings.warnings.push(warning.at(declared.canary.place.clone()));
            continue;
        }
        let claims = kinds::references(id, &result).into_iter().map(|reference| reference.target);
        for claim in claims.filter(|target| target.group_kind() == kinds::CLAIM) {
            let found = planned.input.api.get(&Collection::of(&claim), &claim.name).await?;
            if found.is_some_and(|found| !is_shared_claim(&found)) {
                let problem = Diagnostic::new(format!("{id} mounts {claim}, which a canary could not mount beside it"))
                    .hint("remove the workload from the canary, or pass --no-canary");
                findings.blockers.push(write.desired.blocker(Obstacle::Invalid, problem));
            }
        }
        all.push(Due { write, live, result, config });
    }
    Ok(all)
}

/// Whether the run changes what pods find under this reference. New config matters only to old pods that do without it.
fn changes(planned: Planned<'_>, read: &Reference, is_old: bool) -> bool {
    let write = planned.write(&read.target).filter(|_| read.read_by_containers && is_config(&read.target));
    write.is_some_and(|write| match write.decision.change.action {
        Action::Create => is_old && read.optional,
        Action::Update | Action::Replace => changed_keys(write, planned.live)
            .is_some_and(|(_, keys)| read.key.as_ref().map_or(!keys.is_empty(), |key| keys.contains(key))),
        _ => false,
    })
}
