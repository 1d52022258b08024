//! What the server would accept, and would still not work.

mod missing_config;

use std::collections::BTreeSet;

use towline_render::{Diagnostic, ObjectId};

use super::hooks::HookRun;
use super::read::Input;
use super::record_update::remembered_inputs;
use super::write::Write;
use crate::object::kinds;
use crate::report::{Action, Blocker, Findings, Obstacle, Result};

pub(crate) async fn find_hazards(
    input: &Input<'_>,
    writes: &[Write],
    hooks: &[HookRun],
    deleted: &BTreeSet<ObjectId>,
    goes_back: bool,
) -> Result<Findings> {
    let mut findings = missing_config::find(input.api, writes, hooks, deleted).await?;
    findings.blockers.extend(required_objects(input).await?);
    if goes_back && !input.rules.declares_app && remembered_inputs(&input.bundle) != input.base.remembered {
        let hint = "give the earlier values to the next apply, or it will bring the newer ones back";
        findings.warnings.push(Diagnostic::new("remembered inputs are not rolled back with single targets").hint(hint));
    }
    findings.warnings.extend(writes.iter().filter(|_| goes_back).filter_map(secret_going_back));
    Ok(findings)
}

fn secret_going_back(Write { desired, decision, .. }: &Write) -> Option<Diagnostic> {
    let is_changed = matches!(decision.change.action, Action::Update | Action::Replace);
    (desired.id.group_kind() == kinds::SECRET && is_changed).then(|| {
        Diagnostic::new(format!("{} goes back to its earlier values", desired.id))
            .hint("if they were rotated, the old ones may no longer work; roll back single targets with --only")
    })
}

/// The objects that stacks require, each given as `Kind/name` in the home namespace.
async fn required_objects(input: &Input<'_>) -> Result<Vec<Blocker>> {
    let mut blockers = Vec::new();
    for (stack, object) in input.scope.required(&input.bundle) {
        let (kind, name) = object.split_once('/').unwrap_or_default();
        let collection =
            input.baseline.discovery.named(kind).map(|resource| resource.within(Some(&input.app().namespace)));
        if let Some(collection) = &collection
            && input.api.get(collection, name).await?.is_some()
        {
            continue;
        }
        let diagnostic =
            Diagnostic::new(format!("stack `{stack}` requires {object}, which does not exist")).hint("create it first");
        let object = collection.map_or_else(|| ObjectId::new("", kind, None, name), |collection| collection.id(name));
        blockers.push(Blocker { object, obstacle: Obstacle::Missing, diagnostic });
    }
    Ok(blockers)
}
