//! Fields that others have changed or added, and what the app's policy makes of them.

use serde_json::Value;
use towline_render::{Conflicts, Diagnostic, Role};

use super::decide::{Decision, Planner, Round};
use super::diff::show_value;
use super::terms::Terms;
use crate::object::{FieldPath, FieldSet, Meta, Owner, kinds, owners};
use crate::plan::read::Desired;
use crate::report::{Conflict, FieldCause, Note, Obstacle, Refusal};

/// Annotations that kubectl leaves behind, which are nobody's edit.
const TRACES: [&str; 3] = [kinds::LAST_APPLIED, "kubectl.kubernetes.io/restartedAt", "kubernetes.io/change-cause"];

/// A declared field that another manager holds with another value.
pub(super) struct Contested {
    pub owner: String,
    pub is_through_scale: bool,
    field: String,
    /// `None` where the server names a field that `managedFields` spells otherwise, as in another API version.
    path: Option<FieldPath>,
    /// The other manager loses nothing, as when the values differ only in spelling, like `1000m` and `1`.
    is_nominal: bool,
}

impl Contested {
    /// The server finds conflicts before it fills in defaults, so it reports a list that is owned whole although it
    /// would store the same.
    pub fn excuse_if_same(&mut self, live: &Value, admitted: &Value) {
        self.is_nominal |=
            self.path.as_ref().is_some_and(|path| path.get(live).is_some() && path.get(live) == path.get(admitted));
    }

    pub fn excuse_within(&mut self, fields: &[FieldPath]) {
        self.is_nominal |= self.path.as_ref().is_some_and(|path| fields.iter().any(|field| path.is_within(field)));
    }
}

/// From the server's refusal of an unforced apply.
pub(super) fn reported(refusal: &Refusal, live: &Value, estimate: &Value) -> Vec<Contested> {
    let one = |cause: &FieldCause| {
        // Such as `conflict with "kubectl" with subresource "scale" using apps/v1`.
        let owner = cause.message.split('"').nth(1).unwrap_or(&cause.message);
        let field = cause.field.trim_start_matches('.').replace('"', "").replace("[=", "[");
        let mut paths = owners(live).filter(|entry| entry.manager() == owner).flat_map(Owner::fields);
        let path = paths.find(|path| path.to_string() == field);
        Contested {
            owner: owner.into(),
            is_through_scale: cause.message.contains("subresource \"scale\""),
            is_nominal: path
                .as_ref()
                .is_some_and(|path| path.get(live).is_some() && path.get(live) == path.get(estimate)),
            field,
            path,
        }
    };
    let causes = refusal.causes.iter().filter(|cause| cause.reason == "FieldManagerConflict");
    causes.map(one).filter(|one| one.owner != "before-first-apply" || one.path.is_some()).collect()
}

/// From `managedFields`, where the server is not asked.
pub(super) fn computed(live: &Value, payload: &Value, predicted: &Value) -> Vec<Contested> {
    let mut contested = Vec::new();
    for owner in owners(live) {
        let fields = owner.fields();
        for path in &fields {
            let is_leaf = fields.range(path.clone()..).nth(1).is_none_or(|next| !next.is_within(path));
            let is_declared = path.get(payload).is_some_and(|value| !value.is_object());
            if is_leaf && is_declared && path.get(live) != path.get(predicted) {
                contested.push(Contested {
                    owner: owner.manager().into(),
                    is_through_scale: owner.subresource() == "scale",
                    field: path.to_string(),
                    path: Some(path.clone()),
                    is_nominal: false,
                });
            }
        }
    }
    contested
}

pub(super) fn is_editor(terms: &Terms, manager: &str) -> bool {
    terms
        .settings
        .editors
        .iter()
        .any(|editor| editor.strip_suffix('*').map_or(editor == manager, |start| manager.starts_with(start)))
}

/// Notes what will be taken and blocks on what may not be. Returns whether the apply must be forced.
pub(super) fn resolve(
    planner @ Planner { terms, desired, round, .. }: Planner<'_>,
    live: &Value,
    contested: &[Contested],
    collisions: &[FieldPath],
    decision: &mut Decision,
) -> bool {
    let policy = match round {
        Round::Again { after_programs: true, .. } => Conflicts::Force,
        _ => terms.options.conflicts.unwrap_or(terms.settings.conflicts),
    };
    let conflict = |field: &str, path: Option<&FieldPath>, owner: &str| {
        let show = |object| path.map_or_else(|| "(another value)".into(), |path| show_value(planner, path, object));
        Conflict { field: field.into(), owner: owner.into(), live: show(live), wanted: show(&desired.payload) }
    };
    let mut found = Vec::new();
    for one in contested.iter().filter(|one| !one.is_nominal) {
        let was_autoscaled = desired.was_autoscaled()
            || matches!(&*one.owner, "kube-controller-manager" | "horizontal-pod-autoscaler" | "keda");
        if !(one.is_through_scale && was_autoscaled) {
            found.push(conflict(&one.field, one.path.as_ref(), &one.owner));
        }
    }
    for path in collisions {
        let editor = editors(terms, live).find(|editor| editor.fields().iter().any(|owned| owned.is_within(path)));
        // Rolling-update settings are there by default, even where an editor has come to own them.
        let editor = editor.filter(|_| !path.ends_with("rollingUpdate"));
        found.extend(editor.map(|editor| conflict(&path.to_string(), Some(path), editor.manager())));
    }
    let mut stops = Vec::new();
    for conflict in found {
        match (policy, is_editor(terms, &conflict.owner)) {
            (Conflicts::Edits | Conflicts::Force, true) => decision.change.notes.push(Note::Drift(conflict)),
            (Conflicts::Force, false) => decision.change.notes.push(Note::Forced(conflict)),
            _ => stops.push(conflict),
        }
    }
    if !stops.is_empty() {
        let mut diagnostic = Diagnostic::new(format!("{} has fields that another manager has changed", desired.id));
        diagnostic.details = stops.iter().map(ToString::to_string).collect();
        decision.blockers.push(desired.blocker(Obstacle::Conflicts { conflicts: stops }, diagnostic));
    }
    !contested.is_empty()
}

fn editors<'a>(terms: &'a Terms, live: &'a Value) -> impl Iterator<Item = Owner<'a>> {
    owners(live).filter(|owner| is_editor(terms, owner.manager()))
}

/// What editors own and the app neither declares nor has ceded.
fn undeclared<'a>(
    terms: &'a Terms,
    desired: &'a Desired,
    live: &'a Value,
) -> impl Iterator<Item = (FieldPath, &'a str)> {
    let owned =
        editors(terms, live).flat_map(|editor| editor.fields().into_iter().map(move |path| (path, editor.manager())));
    owned.filter(|(path, _)| {
        let is_ceded = desired.ceded.iter().any(|ceded| path.is_within(ceded) || ceded.is_within(path));
        !is_ceded && path.get(&desired.payload).is_none() && !TRACES.iter().any(|trace| path.ends_with(trace))
    })
}

/// The fields that hand edits added and that `predicted` still has.
pub(super) fn hand_added(terms: &Terms, desired: &Desired, live: &Value, predicted: &Value) -> Vec<Note> {
    let added = added(terms, desired, live).into_iter().filter(|(path, _)| path.get(predicted).is_some());
    added.map(|(path, owner)| Note::HandAdded { field: path.to_string(), owner: owner.into() }).collect()
}

/// The fields that hand edits added, if the run is to remove them. Each is given with the maps that only it is in.
pub(super) fn to_drop(terms: &Terms, desired: &Desired, live: &Value) -> Vec<FieldPath> {
    if !terms.options.drop_added {
        return Vec::new();
    }
    let added = added(terms, desired, live);
    let by_others: FieldSet =
        owners(live).filter(|owner| !is_editor(terms, owner.manager())).flat_map(Owner::fields).collect();
    let is_free = |outer: &FieldPath| {
        let is_inside = |path: &FieldPath| path.is_within(outer);
        !by_others.iter().chain(&desired.ceded).any(is_inside) && !outer.ends_with("annotations")
    };
    added.into_iter().map(|(path, _)| path.first_missing(&desired.payload).filter(is_free).unwrap_or(path)).collect()
}

fn added<'a>(terms: &'a Terms, desired: &'a Desired, live: &'a Value) -> Vec<(FieldPath, &'a str)> {
    let mut listed: Vec<(FieldPath, &str)> = Vec::new();
    if desired.policy.role != Role::Own || !terms.app.owns(live) {
        return listed;
    }
    for (path, owner) in undeclared(terms, desired, live) {
        // A list item stands for its fields; a map or a list is told by what is in it.
        let is_told_whole =
            path.is_item() || path.get(live).is_some_and(|value| !value.is_object() && !value[0].is_object());
        // A node selector or a list of tolerations is owned as a whole.
        let has_content =
            || path.get(live).is_some_and(|value| value[0].is_object() || value.entries().next().is_some());
        let is_alone = || !owners(live).flat_map(Owner::fields).any(|inner| inner != path && inner.is_within(&path));
        if (is_told_whole || (has_content() && is_alone())) && !listed.iter().any(|(known, _)| path.is_within(known)) {
            listed.push((path, owner));
        }
    }
    listed
}

/// Undeclared fields that could be why the server finds our declaration invalid.
pub(super) fn suspects(terms: &Terms, desired: &Desired, live: &Value) -> Vec<FieldPath> {
    let mut suspects = Vec::new();
    if desired.policy.role == Role::Own {
        let added = undeclared(terms, desired, live).filter_map(|(path, _)| path.first_missing(desired.creation()));
        suspects.extend(added.filter(|path| !path.is_within(&FieldPath::of(&["metadata"]))));
    }
    // The server fills these in, and then refuses them beside any other strategy.
    for strategy in ["strategy", "updateStrategy"] {
        let leftover = FieldPath::of(&["spec", strategy, "rollingUpdate"]);
        let is_other_strategy = matches!(desired.payload["spec"][strategy]["type"].text(), "Recreate" | "OnDelete");
        if is_other_strategy && leftover.get(live).is_some() && leftover.get(&desired.payload).is_none() {
            suspects.push(leftover);
        }
    }
    suspects.sort();
    suspects.dedup();
    suspects
}
