//! What an app loses when its objects are written to files for another tool to apply.

use std::collections::BTreeSet;

use crate::{Bundle, Diagnostic, Entry, Method, Role, Update};

/// A warning for each thing that plain objects cannot express. `has_seeds` says whether they are written as created.
pub fn lost_in_plain_objects(bundle: &Bundle, has_seeds: bool) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    for command in &bundle.commands {
        let warning = Diagnostic::new(format!("the command `{}` is left out, since it is no object", command.name));
        warnings.push(warning.at(command.place.clone()).hint("make it a Job, or run it yourself"));
    }
    for check in bundle.checks.expose().iter().filter(|check| check.verifies) {
        let warning = Diagnostic::new(format!("the check `{}` is left out, since it is no object", check.name));
        warnings.push(warning.at(check.place.clone()));
    }
    if let Some(canary) = &bundle.canary {
        warnings.push(Diagnostic::new("the canary is left out, since it is no object").at(canary.place.clone()));
    }
    // The objects of one entry share their place, and so get one warning of each sort.
    let mut reported = BTreeSet::new();
    for entry in &bundle.entries {
        let losses = losses(entry, has_seeds).into_iter().enumerate();
        let losses = losses.filter_map(|(sort, message)| Some((sort, message?)));
        let new = losses.filter(|(sort, _)| reported.insert((*sort, &entry.origin.place)));
        warnings.extend(new.map(|(_, message)| Diagnostic::new(message).at(entry.origin.place.clone())));
    }
    warnings
}

fn losses(Entry { object, creation, policy, origin, needs }: &Entry, has_seeds: bool) -> [Option<String>; 7] {
    let (id, is_own) = (object.id(), policy.role == Role::Own);
    let name = origin.name.clone().unwrap_or_else(|| id.to_string());
    let seeds = if has_seeds { "every apply sets those of" } else { "nothing gives a first value to those of" };
    [
        (policy.role == Role::Provide)
            .then(|| format!("{id} is left out, since a file cannot create it only if it is absent")),
        (is_own && !needs.is_empty())
            .then(|| format!("the files do not hold `{name}` back until it has what it needs: {}", needs.join(", "))),
        policy.is_check.then(|| format!("another tool runs {id} like any Job, and not as a check")),
        creation.as_ref().map(|_| format!("a file cannot seed fields, so {seeds} {id}")),
        (is_own && (policy.update != Update::Apply || policy.method != Method::Server))
            .then(|| format!("another tool updates {id} in its own way, whatever `update` and `method` say")),
        (is_own && policy.keep).then(|| format!("another tool may prune {id}, whatever `keep` says")),
        policy
            .hook
            .as_ref()
            .map(|_| format!("`{name}` has hooks, such as {id}, which kubectl applies like any object")),
    ]
}
