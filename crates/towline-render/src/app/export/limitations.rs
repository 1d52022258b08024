//! What a chart cannot express, each with its place.

use std::collections::BTreeSet;

use super::model::Model;
use super::trial::Trials;
use super::variable::{Source, Variable};
use crate::check::Test;
use crate::problems::Problems;
use crate::yaml::{Kind, Mark, Node};
use crate::{Diagnostic, Entry, Method, Role, Update};

const MOST_OTHER_USES: usize = 5;

pub(super) fn of_inputs(trials: &Trials, model: &Model, problems: &mut Problems) {
    let files = &trials.export.app.files;
    for variable in &model.variables {
        let (name, input) = (variable.name(), &variable.path[0]);
        let mut marks = Vec::new();
        find_uses(&files.layered.tree, input, false, &mut marks);
        marks.sort_by_key(|(is_likely_cause, _)| !is_likely_cause);
        let marks = marks.into_iter().map(|(_, mark)| mark).chain(files.inputs.get(input).map(|slot| &slot.mark));
        let marks: Vec<_> = marks.collect();
        let report = |message: String| {
            let mut diagnostic = marks.first().map_or(Diagnostic::new(&message), |mark| mark.error(&message));
            let others = marks.iter().skip(1).take(marks.len().saturating_sub(2).min(MOST_OTHER_USES));
            diagnostic.details.extend(others.map(|mark| format!("it is also used at {}", mark.place())));
            diagnostic
        };
        if variable.is_fixed {
            let (diagnostic, is_fatal) = explain_fixed(variable, report);
            if is_fatal { problems.error(diagnostic) } else { problems.warn(diagnostic) }
        } else if !variable.excluded.is_empty() {
            let values: Vec<_> = variable.excluded.iter().map(ToString::to_string).collect();
            problems.warn(report(format!(
                "the chart refuses {} for `{name}`, where the objects have another structure",
                values.join(" and ")
            )));
        }
        if let Some(slot) = files.inputs.get(input).filter(|_| variable.path.len() > 1) {
            problems.warn(
                slot.mark.error(format!("the chart takes other values for the keys of `{input}`, and no other keys")),
            );
        }
    }
}

fn explain_fixed(variable: &Variable, report: impl Fn(String) -> Diagnostic) -> (Diagnostic, bool) {
    let name = variable.name();
    let cause = match variable.base.is_array() {
        true => "is read item by item, decides structure, is converted, or goes to a dependency",
        false => "decides structure, is converted, or goes to a dependency",
    };
    let is_word =
        variable.choices.is_empty() && variable.base.as_str().is_some_and(|text| text.starts_with(char::is_uppercase));
    let more = if is_word { "; if it is one of a few words, list them as its `choices`" } else { "" };
    let (outcome, hint) = match variable.source {
        _ if variable.is_namespace() => {
            let message = format!("the namespace {cause}, so the chart works only in {}", variable.base);
            return (report(message).hint("export a chart for each namespace, with -n"), false);
        }
        Source::Default => (
            "keeps its value in the chart",
            format!("export a chart for each value, with `--set {}=VALUE`{more}", variable.path[0]),
        ),
        Source::Derived => ("cannot be given to the chart", format!("to change it, export with `--set {name}=VALUE`")),
        Source::Missing => ("needs its value now", format!("give it with `--set {name}=VALUE`")),
        Source::Secret => {
            let hint = if variable.base.is_array() {
                "use it only as a whole list, or make its items inputs"
            } else {
                "use it only within text"
            };
            ("would have to be written into the chart, though it is secret", hint.into())
        }
    };
    let is_fatal = matches!(variable.source, Source::Missing | Source::Secret);
    (report(format!("the input `{name}` {cause}, so it {outcome}")).hint(hint), is_fatal)
}

/// Each mark comes with whether it is a likely cause of a change in structure.
fn find_uses<'a>(node: &'a Node, input: &str, is_likely_cause: bool, marks: &mut Vec<(bool, &'a Mark)>) {
    match &node.kind {
        Kind::Text(text) => {
            let mut names = text.split("${").skip(1).filter_map(|rest| rest.split(['}', '.', '[']).next());
            marks.extend(names.any(|name| name.trim() == input).then_some((is_likely_cause, &node.mark)));
        }
        Kind::List(items) => items.iter().for_each(|item| find_uses(item, input, is_likely_cause, marks)),
        _ => node.entries().for_each(|(key, child)| {
            find_uses(child, input, is_likely_cause || key == "enabled" || key == "charts", marks)
        }),
    }
}

pub(super) fn of_delivery(trials: &Trials, problems: &mut Problems) {
    let (bundle, description) = (&trials.bundle, &trials.resolved.description);
    for command in &bundle.commands {
        let warning = Diagnostic::new(format!("the command `{}` is left out, since a chart runs none", command.name));
        problems.warn(warning.at(command.place.clone()).hint("make it a Job, or run it after Helm"));
    }
    for check in bundle.checks.expose() {
        let job = if matches!(check.test, Test::Job(_)) { ", and its Job runs like any other" } else { "" };
        problems.warn(Diagnostic::new(format!("the check `{}` is left out{job}", check.name)).at(check.place.clone()));
    }
    if let Some(canary) = &bundle.canary {
        problems
            .warn(Diagnostic::new("the canary is left out, so the chart rolls out directly").at(canary.place.clone()));
    }
    for (name, keys) in description.existing.iter().filter(|(_, keys)| keys.create.is_none()) {
        problems.warn(keys.mark.error(format!("the chart does not check that `{name}` exists")));
    }
    if !bundle.settings.pin_images.is_empty() {
        let mark = trials.resolved.tree.get("pinImages").map(|node| node.key_mark.place());
        problems.warn(Diagnostic::new("the chart has the images' tags, not their digests").at(mark));
    }
    let drafts = trials.export.app.generate(&trials.resolved, trials.facts, None, &mut Problems::default()).drafts;
    let mut reported = BTreeSet::new();
    for entry in &bundle.entries {
        let id = entry.object.id();
        let mut limitations = policy_limitations(entry);
        if entry.policy.release.is_some() && !drafts.iter().any(|draft| draft.object == *entry.object.json()) {
            limitations.push((
                "transform",
                format!("transforms do not reach a dependency, so {id} stays as its chart makes it"),
            ));
        }
        // All objects of one entry share their place, so each limitation is reported once for them.
        for (_, message) in
            limitations.into_iter().filter(|(limitation, _)| reported.insert((*limitation, &entry.origin.place)))
        {
            problems.warn(Diagnostic::new(message).at(entry.origin.place.clone()));
        }
    }
}

fn policy_limitations(entry: &Entry) -> Vec<(&'static str, String)> {
    let (id, policy) = (entry.object.id(), &entry.policy);
    let name = entry.origin.name.clone().unwrap_or_else(|| id.to_string());
    let limitations = [
        (
            policy.role == Role::Amend,
            "amend",
            format!("the amendment of {id} is left out, since a chart owns whole objects"),
        ),
        (
            policy.role == Role::Provide,
            "provide",
            format!("{id} is left out, since a chart cannot create it only if it is absent"),
        ),
        (
            entry.creation.is_some(),
            "seed",
            format!("a chart cannot seed fields, so Helm sets those of {id} on every upgrade"),
        ),
        (
            !entry.needs.is_empty(),
            "needs",
            format!("Helm does not hold `{name}` back until it has what it needs: {}", entry.needs.join(", ")),
        ),
        (
            policy.update != Update::Apply || policy.method != Method::Server,
            "update",
            format!("Helm updates {id} in its own way, whatever `update` and `method` say"),
        ),
    ];
    limitations
        .into_iter()
        .filter(|(applies, ..)| *applies)
        .map(|(_, limitation, message)| (limitation, message))
        .collect()
}
