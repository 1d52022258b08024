//! The inputs that the record remembers after a run.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use towline_render::internal::{each_scalar, spelling};
use towline_render::{Bundle, Diagnostic, Entry, InputOrigin};

use super::read::Input;
use crate::report::Error;

#[derive(Clone)]
pub(crate) struct Remembered {
    pub values: BTreeMap<String, Value>,
    /// The names of those that are secret.
    pub secrets: BTreeSet<String>,
    /// As [`Record::unsettled`](crate::record::Record::unsettled).
    pub unsettled: BTreeSet<String>,
    pub warnings: Vec<Diagnostic>,
}

impl Remembered {
    pub(super) fn after_run(input: &Input<'_>) -> Self {
        let values =
            if input.rules.declares_app { remembered_in(&input.bundle) } else { input.base.remembered.clone() };
        let earlier = input.base.secret_inputs();
        let is_secret = |name: &&String| {
            input.bundle.inputs.get(*name).is_some_and(|input| input.secret)
                || (!input.rules.declares_app && earlier.contains(*name))
        };
        let unsettled = if input.rules.declares_app { BTreeSet::new() } else { input.base.unsettled.clone() };
        Self { secrets: values.keys().filter(is_secret).cloned().collect(), values, unsettled, warnings: Vec::new() }
    }

    /// Either value of an unsettled input may be the wrong one, so files are not delivered with the remembered one.
    pub(super) fn require_settled(input: &Input<'_>) -> Result<(), Error> {
        let is_guessed = |name: &&String| {
            input.restores.is_none()
                && input.bundle.inputs.get(*name).is_some_and(|one| one.origin == InputOrigin::Remembered)
        };
        let errors = input.base.unsettled.iter().filter(is_guessed).map(|name| {
            Diagnostic::new(format!("input `{name}` must be given, since its remembered value may undo a rollback"))
                .detail("`rollback --only` took objects back to a revision with another value, and they may use it")
                .hint(format!("pass the value that the whole app is to have: --set {name}=VALUE"))
        });
        Error::unless_any(errors.collect())
    }

    /// An input goes back with the targets that use it, or the next apply would undo the rollback.
    ///
    /// A stored revision cannot be rendered again, so the use shows only in the values that go back.
    pub(super) fn after_partial_rollback(input: &Input<'_>, current: &Bundle) -> Self {
        let returning = |is_target: bool| {
            let texts = |bundle| texts_of(bundle, |entry| input.scope.writes(&entry.object.id()) == is_target);
            &texts(&input.bundle) - &texts(current)
        };
        let (in_targets, in_others, mut remembered) = (returning(true), returning(false), Self::after_run(input));
        for (name, value) in remembered_in(&input.bundle) {
            if in_targets.is_empty() || remembered.values.get(&name) == Some(&value) {
                continue;
            }
            let shows_in = |texts: &BTreeSet<String>| texts.iter().any(|text| text.contains(&spelling(&value)));
            let warning = match (shows_in(&in_targets) || in_others.is_empty(), shows_in(&in_others)) {
                (true, false) => None,
                (true, true) => Some(
                    Diagnostic::new(format!("input `{name}` goes back too, and other objects use it"))
                        .hint("the next apply takes those back as well, unless it is given the newer value"),
                ),
                (false, true) => continue,
                (false, false) => {
                    let problem = Diagnostic::new(format!("the targets do not show whether they use input `{name}`"));
                    remembered.warnings.push(problem.hint("the next apply must be given its value"));
                    remembered.unsettled.insert(name);
                    continue;
                }
            };
            remembered.warnings.extend(warning);
            remembered.values.insert(name, value);
        }
        remembered
    }
}

fn remembered_in(bundle: &Bundle) -> BTreeMap<String, Value> {
    let inputs = bundle.inputs.iter().filter(|(_, input)| input.remember);
    inputs.map(|(name, input)| (name.clone(), input.value.expose().clone())).collect()
}

fn texts_of(bundle: &Bundle, is_wanted: impl Fn(&Entry) -> bool) -> BTreeSet<String> {
    let mut texts = BTreeSet::new();
    for entry in bundle.entries.iter().filter(|entry| is_wanted(entry)) {
        each_scalar(&mut entry.object.json().clone(), &mut |value| _ = texts.insert(spelling(value)));
    }
    texts
}
