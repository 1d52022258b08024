//! Empty text that is declared only for a script or a controller to fill in.

use serde_json::Value;

use super::adapt::{Adapted, Holders};
use super::decide::Claim;
use super::old_pods::is_config;
use crate::object::{FieldPath, ListKeys, Meta, Owner, empty_texts, is_closed_kind, kinds, owners};
use crate::plan::read::Desired;

/// The declared fields that are empty, and that have a value in `object`.
pub(super) fn filled(desired: &Desired, object: &Value) -> Vec<FieldPath> {
    let mut paths = empty_texts(&desired.payload, || ListKeys::learn(object));
    paths.retain(|path| path.get(object).is_some_and(|value| !value.text().is_empty()));
    paths.retain(|path| is_metadata(path) || !is_closed_kind(&desired.payload));
    paths
}

fn is_metadata(path: &FieldPath) -> bool {
    path.is_within(&FieldPath::of(&["metadata"]))
}

/// An empty label or variable is a value like any other, so to set one with kubectl is a hand edit.
pub(super) fn is_filled_by_scripts(desired: &Desired, path: &FieldPath) -> bool {
    let pods = kinds::template_keys(&desired.id).map(|keys| FieldPath::of(&[keys, &["spec"]].concat()));
    !path.names().any(|name| name == "labels") && !pods.is_some_and(|pods| path.is_within(&pods))
}

pub(super) fn cede_filled(holders: &Holders<'_>, adapted: &mut Adapted) {
    let (desired, live) = (holders.planner.desired, holders.live);
    let is_secret = desired.id.group_kind() == kinds::SECRET;
    // What the tool before us declared is ours to empty, but a key or a password could not be had again.
    let was_declared = |owner: Owner<'_>| {
        owner.manager() == desired.manager
            || desired
                .item
                .as_ref()
                .is_some_and(|item| item.written.managers.iter().any(|name| name == owner.manager()))
            || (holders.is_ours(owner) && *holders.claim != Claim::Ours && !is_secret)
    };
    for path in filled(desired, live) {
        let is_theirs = match holders.of(&path).next() {
            // Under the methods that overwrite, we own what a replacement has carried over.
            _ if holders.is_still_kept(&path, &"".into()) => true,
            _ if holders.of(&path).any(was_declared) => false,
            Some(_) => {
                holders.of(&path).any(|owner| holders.is_controller(owner)) || is_filled_by_scripts(desired, &path)
            }
            // In the spec of a built-in kind, a value that nobody owns is a default.
            None => {
                let has_no_defaults = is_config(&desired.id) || !kinds::is_built_in(&desired.id.group);
                (has_no_defaults || is_metadata(&path)) && (is_secret || owners(live).next().is_some())
            }
        };
        if is_theirs {
            let by = holders.of(&path).find(|owner| !was_declared(*owner)).map_or("another manager", Owner::manager);
            adapted.remarks.push(format!("declared empty, filled in by {by} and kept: {path}"));
            adapted.cede(path);
        }
    }
}
