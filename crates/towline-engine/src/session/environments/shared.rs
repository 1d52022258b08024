//! The changes that several environments have in common.

use std::collections::HashMap;

use super::Environments;
use crate::plan::{CONFIG_MARK, Plan};
use crate::report::Change;

/// One change, and all environments that have one like it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SharedChange<'a> {
    /// As the first of them has it.
    pub change: &'a Change,
    /// Their names.
    pub environments: Vec<&'a str>,
}

impl Environments {
    /// Every change of every plan, with those joined that differ only in the home namespace and in keyed digests.
    pub fn changes(&self) -> Vec<SharedChange<'_>> {
        let (mut shared, mut positions) = (Vec::<SharedChange<'_>>::new(), HashMap::new());
        for (name, plan) in self.planned.iter().filter_map(|one| Some((&one.name, one.plan.as_ref().ok()?))) {
            for change in plan.changes() {
                let position = *positions.entry(likeness(plan, change)).or_insert(shared.len());
                if position == shared.len() {
                    shared.push(SharedChange { change, environments: Vec::new() });
                }
                let environments = &mut shared[position].environments;
                environments.extend(Some(name.as_str()).filter(|name| environments.last() != Some(name)));
            }
        }
        shared
    }
}

/// An unchanged line that only gives a field its value. Any other, such as the start of a list's item or a section of an
/// embedded file, may be all that tells where the change is.
fn is_beside_the_point(line: &str) -> bool {
    let is_key = |key: &str| key.chars().all(|c| c.is_ascii_alphanumeric() || "._/-".contains(c));
    line.starts_with(' ') && line.trim_start().split_once(": ").is_some_and(|(key, _)| is_key(key) && key != "name")
}

fn likeness(plan: &Plan, Change { object, action, diff, notes, .. }: &Change) -> Vec<String> {
    let home = &plan.summary.app.namespace;
    let line = |line: &str| match line.split_once(": ") {
        Some((key, _)) if key.ends_with(CONFIG_MARK) => key.to_owned(),
        Some((key, value)) if value == home && (key.ends_with(" namespace") || key.ends_with("towline/home")) => {
            key.to_owned()
        }
        _ => line.split_once("(hidden ").map_or(line, |(start, _)| start).to_owned(),
    };
    let lines = diff.lines().filter(|line| !is_beside_the_point(line)).map(line);
    let namespace = object.namespace.as_ref().filter(|namespace| *namespace != home);
    let head = format!("{action:?} {} {object} {namespace:?}", object.group);
    [head].into_iter().chain(notes.iter().map(ToString::to_string)).chain(lines).collect()
}
