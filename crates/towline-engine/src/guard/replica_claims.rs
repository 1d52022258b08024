//! The claims that a StatefulSet makes for its replicas. They carry no app's labels, and outlive it by default.

use serde_json::Value;
use towline_render::{Diagnostic, ObjectId};

use crate::cluster::{Api, Collection, Filter};
use crate::object::{Meta, Selector, kinds};
use crate::report::Result;

/// The existing claims of a live StatefulSet, each with the name of its template.
pub(crate) async fn claims_of(api: &Api, id: &ObjectId, set: &Value) -> Result<Vec<(String, Value)>> {
    let templates = set["spec"]["volumeClaimTemplates"].items();
    if id.group_kind() != kinds::STATEFUL_SET || templates.is_empty() {
        return Ok(Vec::new());
    }
    let selector = Selector::of_labels(&set["spec"]["selector"]["matchLabels"]);
    let claims = api.list(&Collection::claims(id.namespace.as_deref()), &Filter::labels(selector.to_string())).await?;
    let with_template = |claim: Value| {
        let is_its_template = |template: &&Value| {
            let ordinal = claim.name().strip_prefix(&format!("{}-{}-", template.name(), id.name));
            ordinal.is_some_and(|ordinal| ordinal.parse::<u32>().is_ok())
        };
        Some((templates.iter().find(is_its_template)?.name().to_owned(), claim))
    };
    Ok(claims.into_iter().filter_map(with_template).collect())
}

/// Says so if a StatefulSet that becomes `after` would delete the claims of replicas that it no longer has.
pub(crate) fn lost_by_scaling(id: &ObjectId, before: &Value, after: &Value) -> Option<Diagnostic> {
    let [(start, count), (new_start, new_count)] = [before, after]
        .map(|set| (set["spec"]["ordinals"]["start"].count(), set["spec"]["replicas"].as_u64().unwrap_or(1)));
    let deletes_claims = id.group_kind() == kinds::STATEFUL_SET
        && after["spec"]["persistentVolumeClaimRetentionPolicy"]["whenScaled"] == "Delete"
        && !after["spec"]["volumeClaimTemplates"].items().is_empty();
    let keeps_all = new_start <= start && start.saturating_add(count) <= new_start.saturating_add(new_count);
    if !deletes_claims || count == 0 || keeps_all {
        return None;
    }
    Some(Diagnostic::new(match new_start == start {
        true => format!("{id} would delete claims by scaling down from {count} to {new_count}"),
        false => format!("{id} would delete claims by moving its first ordinal from {start} to {new_start}"),
    }))
}
