//! What must hold before a run may start, beyond the server's consent to each write.

use towline_render::{Diagnostic, ObjectId};

use super::read::{Input, Live};
use super::skipped_needs::check_skipped;
use super::write::Write;
use crate::guard::lost_by_narrowing;
use crate::object::kinds;
use crate::report::{Action, Blocker, Findings, Obstacle, Result};

pub(super) async fn check_preconditions(input: &Input<'_>, live: &Live, writes: &[Write]) -> Result<Findings> {
    let mut findings = Findings::default();
    findings.blockers.extend(required_objects(input).await?);
    findings.blockers.extend(Box::pin(check_skipped(input)).await?);
    findings.blockers.extend(older_commit(input).await);
    for Write { desired, decision, .. } in writes.iter().filter(|write| write.desired.id.group_kind() == kinds::CRD) {
        let is_asked = decision.change.action.is_change() && !input.options.allow_data_loss.covers(&desired.id);
        if let Some(live) = is_asked.then(|| live.of(desired)).flatten() {
            let loss = lost_by_narrowing(input.api, input.app(), &live, &desired.payload).await;
            findings.blockers.extend(loss.map(|loss| desired.blocker(Obstacle::DataLoss, loss)));
        }
    }
    findings.warnings.extend(writes.iter().filter(|_| input.restores.is_some()).filter_map(secret_going_back));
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

/// A rerun of an old pipeline would take back, and prune, what newer commits have delivered.
async fn older_commit(Input { base, options, .. }: &Input<'_>) -> Option<Blocker> {
    let (checkout, live) = (options.checkout.as_ref().filter(|_| !options.allow_older)?, base.last_from_files()?);
    let (why, older, newer) = (checkout.precedes(live).await?, &checkout.lineage.commit, live.newest_commit()?);
    let message = format!("commit {older} is older than {newer}, which is live as revision {}", live.number);
    let (object, diagnostic) = (ObjectId::new("towline", "Commit", None, older), Diagnostic::new(message).detail(why));
    Some(Blocker { object, obstacle: Obstacle::Older, diagnostic })
}
