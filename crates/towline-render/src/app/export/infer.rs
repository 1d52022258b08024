//! Finds where each variable is used in the objects, and checks that by rendering with other values.

use serde_json::Value;

use super::model::{Model, Piece, Substitution};
use super::trial::{Assignment, Trials};
use super::variable::Source;
use crate::manifest::child_pointer;
use crate::scalars::spelling;

pub(super) fn infer(trials: &Trials) -> Model {
    let mut model = Model {
        tree: trials.render(&Assignment::new()).unwrap_or_default(),
        variables: trials.variables.clone(),
        markers: Assignment::new(),
        places: Default::default(),
        fallbacks: Default::default(),
    };
    for (index, variable) in trials.variables.iter().enumerate() {
        let is_derived = variable.source == Source::Derived;
        let by_marker = || with_marker(trials, &model, index).filter(|_| !is_derived || variable.base.is_string());
        match by_marker().or_else(|| with_similar_value(trials, &model, index).filter(|_| !is_derived)) {
            Some(better) => model = better,
            None => model.variables[index].is_fixed = true,
        }
    }
    for (index, variable) in trials.variables.iter().enumerate().filter(|(_, one)| one.source == Source::Derived) {
        let (mut others, pointer) = (model.markers.clone(), child_pointer("/inputs", &variable.path[0]));
        let tree = others.remove(&index).and_then(|_| trials.render(&others)).unwrap_or_default();
        let Some(value) = tree.pointer(&pointer) else { continue };
        let pieces = match model.substitution(value, &pointer) {
            Some(Substitution::Text(pieces)) => pieces,
            _ => vec![Piece::Literal(spelling(value))],
        };
        model.fallbacks.insert(index, pieces);
    }
    model
}

fn with_marker(trials: &Trials, model: &Model, index: usize) -> Option<Model> {
    trials.variables[index].markers(&model.taken()).into_iter().find_map(|marker| {
        let mut model = model.clone();
        model.markers.insert(index, marker);
        model.tree = trials.render(&model.markers)?;
        confirm(trials, model, index)
    })
}

fn with_similar_value(trials: &Trials, model: &Model, index: usize) -> Option<Model> {
    let variable = &trials.variables[index];
    let (assignment, other) = variable.similar_values().into_iter().find_map(|value| {
        let mut assignment = model.markers.clone();
        assignment.insert(index, value);
        trials.render(&assignment).map(|tree| (assignment, tree))
    })?;
    let (mut model, mut pointers) = (model.clone(), Vec::new());
    differences((&model.tree, &other), "", &variable.base, &mut pointers);
    pointers.into_iter().for_each(|pointer| model.places.entry(pointer).or_default().push(index));
    (model.fill(&assignment)? == other).then(|| confirm(trials, model, index))?
}

/// Where two trees differ. It does not look into a part that is `whole`.
fn differences(trees: (&Value, &Value), pointer: &str, whole: &Value, found: &mut Vec<String>) {
    let mut child = |key: &str, children| differences(children, &child_pointer(pointer, key), whole, found);
    match trees {
        (one, other) if one == other => {}
        (Value::Array(one), Value::Array(other)) if trees.0 != whole => {
            one.iter().zip(other).enumerate().for_each(|(index, items)| child(&index.to_string(), items));
        }
        (Value::Object(one), other) => one.iter().for_each(|(key, item)| child(key, (item, &other[key]))),
        _ => found.push(pointer.into()),
    }
}

/// Returns the model if it predicts the app's render for every test value of this variable.
fn confirm(trials: &Trials, mut model: Model, index: usize) -> Option<Model> {
    let variable = &trials.variables[index];
    // `None` where the app or the chart refuses the value, so that there is nothing to compare.
    let agrees = |value: &Value| {
        let own = model.markers.keys().map(|other| (*other, trials.variables[*other].base.clone()));
        let assignment = own.chain([(index, value.clone())]).collect();
        Some(model.fill(&assignment)? == trials.render(&assignment)?)
    };
    let mut others = variable.ordinary_values().into_iter().chain(variable.similar_values());
    if !agrees(&variable.base)? || others.any(|value| agrees(&value) == Some(false)) {
        return None;
    }
    // The app may read one item of a list, which the chart cannot follow. Only a change of that item shows it.
    if !variable.item_changes().iter().all(|changes| changes.iter().find_map(agrees) == Some(true)) {
        return None;
    }
    // Where the app refuses an empty list, Kubernetes would take it to mean everything.
    let is_wrong = |value: &Value| !agrees(value).unwrap_or(!value.is_array());
    let excluded = variable.special_values().into_iter().filter(is_wrong).collect();
    model.variables[index].excluded = excluded;
    Some(model)
}
