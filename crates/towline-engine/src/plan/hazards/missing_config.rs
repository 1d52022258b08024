//! Secrets, ConfigMaps and keys that pods need and that will not be there.

use std::collections::{BTreeSet, HashMap};

use futures::future::try_join_all;
use serde_json::Value;
use towline_render::{Diagnostic, ObjectId, Role, Update};

use crate::cluster::{Api, Collection};
use crate::object::{Reference, kinds, release_of};
use crate::plan::graph::is_early;
use crate::plan::hooks::HookRun;
use crate::plan::read::Desired;
use crate::plan::write::Write;
use crate::report::{Findings, Obstacle, Result};

/// A description's references are errors. A manifest's are warnings, since an operator may supply them.
pub(super) async fn find(
    api: &Api,
    writes: &[Write],
    hooks: &[HookRun],
    deleted: &BTreeSet<ObjectId>,
) -> Result<Findings> {
    let declared: HashMap<_, _> = writes.iter().map(|write| (&write.desired.id, &*write.desired)).collect();
    let produced: BTreeSet<_> =
        declared.iter().filter_map(|(id, one)| kinds::produced_secret(id, &one.payload)).collect();
    let is_needed = |Reference { target, optional, .. }: &Reference| {
        let is_config = matches!(target.group_kind(), kinds::SECRET | kinds::CONFIG_MAP);
        is_config && !optional && target.name != "kube-root-ca.crt" && !produced.contains(target)
    };
    // A hook that runs before a chart's objects may make what they need.
    let prepared: BTreeSet<_> =
        hooks.iter().filter(|hook| is_early(hook.event)).map(|hook| release_of(&hook.desired.policy)).collect();
    let is_checked = |one: &Desired| kinds::is_workload(&one.id) && !prepared.contains(&release_of(&one.policy));
    let needs_of =
        |one: &Desired| Vec::from_iter(kinds::references(&one.id, one.creation()).into_iter().filter(is_needed));
    let workloads = writes.iter().filter(|write| is_checked(&write.desired));
    let workloads: Vec<_> = workloads.map(|write| (write, needs_of(&write.desired))).collect();
    // An unchanged workload starts no pod, and must cost no request.
    let changing = workloads.iter().filter(|(write, _)| !write.decision.steps.is_empty());
    let outside = changing.flat_map(|(_, references)| references).map(|reference| &reference.target);
    let outside = read(api, outside.filter(|id| !declared.contains_key(id) && !deleted.contains(id)).collect()).await?;

    let problem = |Reference { target, key, .. }: &Reference| {
        let source: &Value = match (declared.get(target), outside.get(target)) {
            _ if deleted.contains(target) => return Some(format!("{target}, which this run deletes")),
            (Some(source), _) => has_known_keys(source).then(|| source.creation())?,
            (None, Some(Some(live))) => live,
            (None, Some(None)) => return Some(target.to_string()),
            (None, None) => return None,
        };
        let key = key.as_ref().filter(|key| source["data"].get(key).or(source["binaryData"].get(key)).is_none())?;
        Some(format!("key `{key}` of {target}"))
    };
    let mut findings = Findings::default();
    for (Write { desired, .. }, references) in &workloads {
        let mut diagnostic =
            Diagnostic::new(format!("{} needs what is neither in the cluster nor in the app", desired.id))
                .at(desired.origin.place.clone())
                .hint("add it to the app, create it first, or mark the reference as optional");
        diagnostic.details = references.iter().filter_map(problem).collect();
        diagnostic.details.dedup();
        match (diagnostic.details.is_empty(), desired.origin.generated) {
            (true, _) => {}
            (false, true) => findings.blockers.push(desired.blocker(Obstacle::Missing, diagnostic)),
            (false, false) => findings.warnings.push(diagnostic),
        }
    }
    Ok(findings)
}

fn has_known_keys(source: &Desired) -> bool {
    let is_filled_by_others = source.payload["type"] == "kubernetes.io/service-account-token";
    source.policy.role == Role::Own && source.policy.update != Update::Never && !is_filled_by_others
}

/// What this account may not read is left out.
async fn read<'a>(api: &Api, ids: BTreeSet<&'a ObjectId>) -> Result<HashMap<&'a ObjectId, Option<Value>>> {
    let reads = ids.into_iter().map(|id| async move {
        let live = match api.get(&Collection::of(id), &id.name).await {
            Err(error) if error.is_forbidden() => return Ok(None),
            result => result?,
        };
        // A failing pod may print it.
        live.iter().for_each(|live| api.events.redactor.learn_object(live, &Default::default()));
        Ok(Some((id, live)))
    });
    Ok(try_join_all(reads).await?.into_iter().flatten().collect())
}
