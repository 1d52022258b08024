//! Which of the fields that are owned as a whole keep what others have added to them.

use std::sync::Arc;

use serde_json::Value;
use towline_render::Conflicts;

use super::adapt::{Adapted, Holders};
use super::decide::Claim;
use super::placeholders::is_filled_by_scripts;
use crate::object::{
    FieldPath, Owner, covers, is_blank, is_closed_field, is_closed_kind, kinds, only_fills, owners, with_additions,
};
use crate::plan::read::Desired;

/// Whether others may add to this field. Where that would grant access, it stays a conflict.
pub(super) fn may_grow(desired: &Desired, path: &FieldPath) -> bool {
    let is_fixed = kinds::is_workload(&desired.id) && *path == FieldPath::of(&["spec", "selector"]);
    !is_fixed && !path.is_item() && !is_closed_kind(&desired.payload) && !path.names().any(is_closed_field)
}

pub(super) fn keep(holders: &Holders<'_>, adapted: &mut Adapted) {
    let desired = holders.planner.desired;
    if !holders.has_kept() && owners(holders.live).all(|owner| holders.is_ours(owner)) {
        return;
    }
    for path in holders.fields().keys() {
        let Some(live) = path.get(holders.live).filter(|live| live.is_object() || live.is_array()) else { continue };
        let declared = path.get(&desired.payload).unwrap_or(&Value::Null);
        // A list that we no longer declare is written only where the block around it stays.
        let is_concerned = !declared.is_null()
            || (holders.record_of(path).is_some() && path.first_missing(&desired.payload).as_ref() == Some(path));
        if !is_concerned || holders.inside(path).next().is_some() || !may_grow(desired, path) || !adapted.is_open(path)
        {
            continue;
        }
        let controller = holders.of(path).find(|owner| holders.is_controller(*owner));
        let by = controller.or(holders.of(path).find(|owner| holders.is_editor(*owner)));
        if by.is_none() && !holders.was_kept(path) {
            continue;
        }
        let earlier = earlier_values(holders, path, declared, by);
        // Whoever applies our very value has declared it too, as one does to take a field over.
        if controller.is_some_and(|owner| owner.is_applier(owner.manager())) && earlier.contains(live) {
            continue;
        }
        let Some(merged) = merge(&earlier, declared, live) else { continue };
        let is_filled =
            || is_filled_by_scripts(desired, path) && earlier.iter().all(|one| one == declared || is_blank(one));
        if by.is_some() && controller.is_none() && !(is_filled() && only_fills(declared, &merged)) {
            continue;
        }
        if merged.is_null() {
            adapted.dropped.push(path.clone());
        } else if merged == *declared {
            adapted.shared.push(path.clone());
        } else {
            adapted.keep(path, &merged);
            let (by, value) =
                (by.map_or("another manager", Owner::manager), holders.show(path, &adapted.desired.payload));
            adapted.remarks.push(format!("keeps what {by} has added to {path}: {value}"));
        }
    }
}

/// A list that somebody else has written to is theirs, so an apply that leaves it out would leave our entries in it. It is
/// sent empty, which makes that a conflict like any other.
pub(super) fn empty_dropped_lists(holders: &Holders<'_>, adapted: &mut Adapted) {
    let desired = holders.planner.desired;
    for path in holders.fields().keys().filter(|path| path.first_missing(&desired.payload).as_ref() == Some(*path)) {
        let (Some(field), Some(live @ Value::Array(items))) = (holders.record_of(path), path.get(holders.live)) else {
            continue;
        };
        let has_ours = |earlier: &Value| match earlier.as_array() {
            Some(ours) => ours.iter().any(|one| items.iter().any(|item| covers(item, one))),
            // It was too long to be recorded.
            None => earlier.is_string(),
        };
        let is_theirs = holders.of(path).all(|owner| !holders.is_ours(owner));
        let is_taken_over =
            field.declared.contains(live) && holders.of(path).any(|owner| owner.is_applier(owner.manager()));
        if is_theirs && !is_taken_over && adapted.is_open(path) && field.declared.iter().any(has_ours) {
            path.set(Arc::make_mut(&mut adapted.desired.payload), Value::Array(Vec::new()));
        }
    }
}

/// After an interrupted run, any of several declarations may have been the last one written.
fn merge(earlier: &[Value], declared: &Value, live: &Value) -> Option<Value> {
    earlier.iter().fold(None, |merged: Option<Value>, earlier| {
        with_additions(earlier, declared, merged.as_ref().unwrap_or(live)).or(merged)
    })
}

/// What we declared in the field when `by` changed it. Empty if that is not known.
fn earlier_values(holders: &Holders<'_>, path: &FieldPath, declared: &Value, by: Option<Owner<'_>>) -> Vec<Value> {
    let (desired, terms) = (holders.planner.desired, holders.planner.terms);
    if let Some(field) = holders.record_of(path) {
        let resolve = |value: &Value| match value {
            Value::String(digest) => (digest == holders.digest(declared).as_str()).then(|| declared.clone()),
            _ => Some(value.clone()),
        };
        return field.declared.iter().map(resolve).collect::<Option<_>>().unwrap_or_default();
    }
    let written = desired.item.as_ref().and_then(|item| item.written.payload.as_ref());
    // Whoever also holds plain values of ours has declared the object, and has not merely added to it.
    let is_rival = |by: Owner<'_>| {
        let is_plain = |value: &Value| !value.is_object() && !value.is_array() && !is_blank(value);
        by.fields().iter().any(|path| !path.is_item_key() && path.get(&desired.payload).is_some_and(is_plain))
    };
    let is_forced = terms.options.conflicts.unwrap_or(terms.settings.conflicts) == Conflicts::Force;
    match (written, holders.recorded()) {
        _ if is_blank(declared) && holders.recorded().is_some() => vec![Value::Null],
        (Some(written), _) if *written == desired.digest(&terms.key) => vec![declared.clone()],
        _ if is_forced || by.is_some_and(is_rival) => Vec::new(),
        (Some(_), Some(_)) if *holders.claim == Claim::Ours => vec![Value::Null],
        (Some(_), None) => Vec::new(),
        _ => vec![declared.clone()],
    }
}
