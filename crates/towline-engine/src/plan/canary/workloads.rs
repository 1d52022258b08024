//! Which of the listed Deployments get a canary in this run.

use std::collections::BTreeSet;

use serde_json::Value;
use towline_render::internal::is_shared_claim;
use towline_render::{Diagnostic, ObjectId};

use super::{Clearing, Declared, Planned};
use crate::cluster::Collection;
use crate::object::{Meta, Reference, Selector, kinds};
use crate::plan::graph::is_early;
use crate::plan::hooks::HookRun;
use crate::plan::review::changed_keys;
use crate::plan::rules::Existing;
use crate::plan::write::{Write, is_config};
use crate::report::{Action, Blocker, Canary, Error, Findings, Obstacle};

pub(super) struct Due<'a> {
    pub write: &'a Write,
    pub live: Value,
    /// As the run would leave it.
    pub result: Value,
    /// The config that changes, and that the old or the new pods read.
    pub config: BTreeSet<ObjectId>,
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
        let (Some(live), Some(result)) = (planned.live.of(&write.desired), planned.result(id)) else { continue };
        let of_old = kinds::references(id, &live).into_iter().filter(|read| changes(planned, read, true));
        let of_new = kinds::references(id, &result).into_iter().filter(|read| changes(planned, read, false));
        let config = BTreeSet::from_iter(of_old.chain(of_new).map(|read| read.target));
        let is_stopped =
            live["spec"]["replicas"] == 0 || result["spec"]["replicas"] == 0 || result["spec"]["paused"] == true;
        if is_stopped || (config.is_empty() && live["spec"]["template"] == result["spec"]["template"]) {
            continue;
        }
        // Without a ready pod there is no traffic to protect, and every step would keep the repair waiting.
        let why_not = match () {
            () if !kinds::serves(&live) => Some("it has no ready pod"),
            () if clearing == Some(Clearing::OnceStableServes) => Some("another stable workload has no ready pod"),
            () => write.desired.item.is_none().then_some("this run adopts it; to have one, adopt it unchanged first"),
        };
        if let Some(why) = why_not {
            let warning = Diagnostic::new(format!("{id} is rolled out without a canary, since {why}"));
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

/// The network policies whose change could cut stable off. What policies allow adds up, so a copy of the new one lets
/// the canary in while the old one stays.
pub(super) fn policies<'a>(planned: Planned<'a>, due: &[Due<'_>]) -> Vec<&'a ObjectId> {
    let could_cut_off = |write: &&Write| {
        let id = &write.desired.id;
        let is_near = id.group_kind() == kinds::NETWORK_POLICY
            && due.iter().any(|one| one.write.desired.id.namespace == id.namespace);
        let Some(new) = is_near.then(|| planned.result(id)).flatten() else { return false };
        match planned.live.of(&write.desired) {
            Some(old) => old["spec"] != new["spec"],
            None => due.iter().any(|one| policy_selects(&new, &one.live)),
        }
    };
    planned.writes.iter().filter(could_cut_off).map(|write| &write.desired.id).collect()
}

pub(super) fn policy_selects(policy: &Value, deployment: &Value) -> bool {
    policy.meta("namespace") == deployment.meta("namespace")
        && Selector::parse(&policy["spec"]["podSelector"])
            .matches(&deployment["spec"]["template"]["metadata"]["labels"])
}

/// A recreate has no old version for a canary to run beside.
pub(super) fn recreated(Planned { input, writes, .. }: Planned<'_>) -> impl Iterator<Item = Diagnostic> {
    let is_unasked = input.rules.existing == Existing::Recreate && !input.options.skip_canary;
    let listed = writes
        .iter()
        .filter(move |write| is_unasked && write.decision.seen.is_some() && Declared::lists(input, &write.desired.id));
    listed.map(|write| Diagnostic::new(format!("{} is recreated without a canary", write.desired.id)))
}

/// A hook goes ahead of the canary under its own name, so no copy can stand in for it.
pub(super) async fn overwritten_by_hooks(
    planned: Planned<'_>,
    canary: &Canary,
    hooks: &[HookRun],
) -> Result<Vec<Blocker>, Error> {
    let mut blockers = Vec::new();
    for HookRun { desired, .. } in hooks.iter().filter(|hook| is_early(hook.event) && is_config(&hook.desired.id)) {
        let reads_it = |id: &&ObjectId| {
            let references = kinds::references(id, &planned.live(id).unwrap_or_default());
            references.iter().any(|read| read.read_by_containers && read.target == desired.id)
        };
        let Some(stable) = canary.workloads.iter().map(|workload| &workload.stable).find(reads_it) else { continue };
        let live = planned.input.api.get(&desired.collection, &desired.id.name).await?;
        let differs = |live: Value| {
            ["data", "binaryData"].iter().any(|key| !live[key].entries().eq(desired.creation()[key].entries()))
        };
        if live.is_some_and(differs) {
            let problem = Diagnostic::new(format!(
                "the hook {} would change what {stable} reads before its canary has passed",
                desired.id
            ));
            blockers.push(desired.blocker(Obstacle::Refused, problem.hint("pass --no-canary for this release")));
        }
    }
    Ok(blockers)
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
