//! The claims that a StatefulSet makes for its replicas. They carry no app's labels, and outlive it by default.

use serde_json::Value;
use towline_render::{Diagnostic, ObjectId, Policy};

use super::change::Note;
use super::guards;
use super::prune::{Found, Leftover};
use crate::app::AppId;
use crate::cluster::{Api, Collection, Filter, Result};
use crate::kinds::{self, Meta, Selector};
use crate::record::Item;

/// The existing claims of a live StatefulSet, each with the name of its template.
pub(super) async fn of(api: &Api, id: &ObjectId, set: &Value) -> Result<Vec<(String, Value)>> {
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

/// For an environment that has expired: adds the claims of its StatefulSets, each to go after its StatefulSet.
pub(super) async fn add_to(leftovers: &mut Vec<Leftover>, api: &Api, app: &AppId) -> Result<()> {
    for index in 0..leftovers.len() {
        let Leftover { item, found: Found::Live(_, set) } = &leftovers[index] else { continue };
        if !app.owns(set) || guards::marked_keep(&item.policy, set).is_some() {
            continue;
        }
        let claims = Collection::claims(item.id.namespace.as_deref());
        for (_, claim) in of(api, &item.id, set).await? {
            let id = claims.id(claim.name());
            leftovers[index].item.needs.push(id.to_string());
            if AppId::of(&claim).is_none() && leftovers.iter().all(|known| known.item.id != id) {
                let item = Item { uid: Some(claim.uid().into()), ..Item::new(id, "v1".into(), Policy::default()) };
                leftovers.push(Leftover { item, found: Found::Live(claims.clone(), claim) });
            }
        }
    }
    Ok(())
}

/// Whether this is the very claim that [`add_to`] recorded. Unlike the app's own objects, it has no field manager.
pub(crate) fn is_recorded(item: &Item, live: &Value) -> bool {
    item.id.group_kind() == kinds::CLAIM
        && item.managers.is_empty()
        && item.uid.as_deref() == Some(live.uid())
        && AppId::of(live).is_none()
}

/// Names the claims that the deletion of this object will leave behind, as far as they can be read.
pub(super) async fn left_behind(api: &Api, id: &ObjectId, live: &Value) -> Option<Note> {
    if live["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete" {
        return None;
    }
    let claims = of(api, id, live).await.ok().filter(|claims| !claims.is_empty())?;
    let names: Vec<_> = claims.iter().map(|(_, claim)| claim.name()).collect();
    Some(Note::remark(format!("its claims stay, with their data: {}", names.join(", "))))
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
