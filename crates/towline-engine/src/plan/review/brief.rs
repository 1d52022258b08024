//! Diffs without the labels and annotations that change in many objects alike, and without CRDs' schemas.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use towline_render::internal::spelling;
use towline_render::yaml;

use super::schemas::take_schemas;
use crate::object::{Meta, kinds};
use crate::plan::read::{Input, Live};
use crate::plan::write::{Planner, Round, Terms, Write, shown, unified};
use crate::report::{Action, Brief};

/// How many objects must have one change for it to be shown once.
const FEWEST_SHARING: usize = 3;

/// A new value of one label or annotation.
struct Edit {
    keys: Vec<&'static str>,
    name: String,
    line: String,
}

pub(in crate::plan) fn shorten_diffs(
    input: &Input<'_>,
    terms: &Terms,
    live: &Live,
    mut writes: Vec<Write>,
) -> Vec<Write> {
    let (mut sharing, mut sides) = (BTreeMap::<_, usize>::new(), Vec::new());
    for (index, write @ Write { desired, decision, .. }) in writes.iter().enumerate() {
        let is_update = decision.predicted.is_some() && decision.change.action == Action::Update;
        let Some(live) = is_update.then(|| live.of(desired)).flatten() else { continue };
        let planner = Planner { api: input.api, terms, desired, round: Round::First };
        let (before, mut after) = shown(planner, Some(&live), &write.result(Some(&live)));
        let mut before = before.unwrap_or_default();
        let is_definition = desired.id.group_kind() == kinds::CRD;
        let schemas = if is_definition { take_schemas(&mut before, &mut after) } else { Vec::new() };
        let edits = edits(kinds::template_keys(&desired.id), &before, &after);
        edits.iter().for_each(|edit| *sharing.entry(edit.line.clone()).or_default() += 1);
        sides.push((index, [before, after], edits, schemas));
    }
    for (index, mut objects, mut edits, schemas) in sides {
        edits.retain(|edit| sharing.get(&edit.line).is_some_and(|count| *count >= FEWEST_SHARING));
        let change = &mut writes[index].decision.change;
        if edits.is_empty() && change.object.group_kind() != kinds::CRD {
            continue;
        }
        for (edit, side) in edits.iter().flat_map(|edit| [(edit, 0), (edit, 1)]) {
            let object = &mut objects[side];
            object.pluck(&[&edit.keys[..], &[edit.name.as_str()]].concat());
            if edit.keys.iter().fold(&*object, |value, key| &value[key]).entries().next().is_none() {
                object.pluck(&edit.keys);
            }
        }
        let [before, after] = objects.each_ref().map(yaml::to_string);
        let shared = edits.into_iter().map(|edit| edit.line).collect();
        change.brief = Some(Brief { shared, schemas, diff: unified(&before, &after) });
    }
    writes
}

fn edits(template: Option<&'static [&'static str]>, before: &Value, after: &Value) -> Vec<Edit> {
    let mut edits = Vec::new();
    let of_pods = template.filter(|keys| !keys.is_empty()).map(|keys| ("pod ", keys));
    for (owner, start) in [("", &[][..])].into_iter().chain(of_pods) {
        for (section, word) in [("labels", "label"), ("annotations", "annotation")] {
            let keys = [start, &["metadata", section]].concat();
            let [old, new] = [before, after].map(|object| keys.iter().fold(object, |value, key| &value[key]));
            for name in BTreeSet::from_iter(old.entries().chain(new.entries()).map(|(name, _)| name)) {
                let line = match (old.get(name).map(spelling), new.get(name).map(spelling)) {
                    (Some(old), Some(new)) if old != new => format!("{owner}{word} {name}: {old} → {new}"),
                    (None, Some(new)) => format!("{owner}{word} {name} is added: {new}"),
                    (Some(old), None) => format!("{owner}{word} {name} is removed: {old}"),
                    _ => continue,
                };
                edits.extend((!line.contains('\n')).then(|| Edit { keys: keys.clone(), name: name.clone(), line }));
            }
        }
    }
    edits
}
