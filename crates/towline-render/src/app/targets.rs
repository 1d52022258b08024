//! The names that needs, stacks and commands may use.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;

use super::resolved::Resolved;
use crate::budget::{self, Cost};
use crate::description::decode::{At, Or};
use crate::description::keys;
use crate::generate::{Draft, Generator};
use crate::problems::{Problems, suggest};
use crate::{Command, Diagnostic, Stack};

pub(super) struct Targets<'a> {
    resolved: &'a Resolved,
    /// The names of commands, and of entries that made objects.
    with_objects: BTreeSet<String>,
    aliases: BTreeMap<String, Vec<String>>,
    /// Names that are declared but have nothing to wait for.
    without_objects: BTreeSet<String>,
}

pub(super) fn stack_keys(entry: &Or<Vec<At<String>>, keys::Stack>) -> keys::Stack {
    match entry {
        Or::Short(members) => keys::Stack { members: members.clone(), ..keys::Stack::default() },
        Or::Full(keys) => keys.clone(),
    }
}

impl<'a> Targets<'a> {
    pub fn new(resolved: &'a Resolved, generator: &Generator) -> Self {
        let app = &resolved.description;
        let with_objects = generator
            .drafts
            .iter()
            .filter_map(|draft| draft.name.clone())
            .chain(app.commands.keys().cloned())
            .collect();
        // This covers `existing` entries, and those that failed and are reported already.
        let sections =
            resolved.tree.entries().chain(resolved.tree.get("access").into_iter().flat_map(|access| access.entries()));
        let declared = sections.filter(|(key, _)| crate::description::references::SECTIONS.contains(&key.as_str()));
        let without_objects = declared
            .flat_map(|(_, section)| section.entries())
            .map(|(name, _)| name)
            .chain(&resolved.disabled)
            .cloned()
            .collect();
        Self { resolved, with_objects, aliases: generator.aliases.clone().into_iter().collect(), without_objects }
    }

    /// Whether the name stands for anything to wait for. `Kind/name` is left to the engine.
    pub fn check(&self, name: &str) -> Result<bool, Diagnostic> {
        let stacks = &self.resolved.description.stacks;
        if name.contains('/')
            || self.with_objects.contains(name)
            || self.aliases.contains_key(name)
            || stacks.contains_key(name)
        {
            return Ok(true);
        }
        if self.without_objects.contains(name) {
            return Ok(false);
        }
        let choices = self.with_objects.union(&self.without_objects);
        let error = Diagnostic::new(format!("nothing is named `{name}`"))
            .detail("an object from a manifest goes by `Kind/name`");
        Err(error.hint(suggest(name, choices)))
    }

    pub fn keep(&self, names: &[At<String>], problems: &mut Problems) -> Vec<String> {
        let mut kept = IndexSet::new();
        for name in names.iter().take_while(|_| budget::remains()) {
            if problems.take(self.check(name).map_err(|error| name.mark.locate(error))) == Some(true) {
                kept.insert(name.value.clone());
            }
        }
        kept.into_iter().collect()
    }

    pub fn check_drafts(&self, drafts: &[Draft], problems: &mut Problems) {
        drafts.iter().for_each(|draft| _ = self.keep(&draft.needs, problems));
    }

    pub fn stacks(&self, problems: &mut Problems) -> BTreeMap<String, Stack> {
        let app = &self.resolved.description;
        let alias = |(name, members): (&String, &Vec<String>)| {
            (name.clone(), Stack { members: members.clone(), ..Stack::default() })
        };
        let mut stacks: BTreeMap<_, _> = self.aliases.iter().map(alias).collect();
        for (name, entry) in &app.stacks {
            let keys = stack_keys(entry);
            if self.with_objects.contains(name) || self.aliases.contains_key(name) {
                problems.error(
                    entry
                        .mark
                        .error(format!("`{name}` names both a stack and something else"))
                        .hint("rename the stack"),
                );
            }
            for file in keys.files.iter().filter(|file| !file.mark.folder().join(&file.value).exists()) {
                problems.error(
                    file.mark
                        .error(format!("the stack `{name}` requires the file {}", file.value))
                        .hint("create it, or correct the path"),
                );
            }
            let on_failure = keys.on_failure.filter(|command| {
                !self.resolved.disabled.contains(&command.value) || app.commands.contains_key(&command.value)
            });
            if let Some(command) = on_failure.as_ref().filter(|command| !app.commands.contains_key(&command.value)) {
                problems.error(
                    command
                        .mark
                        .error(format!("there is no command `{}`", command.value))
                        .hint(suggest(command, app.commands.keys())),
                );
            }
            let requires = keys.requires.iter().map(|object| format!("{}/{}", object.0.0, object.0.1)).collect();
            let members = self.keep(&keys.members, problems);
            stacks
                .insert(name.clone(), Stack { members, requires, on_failure: on_failure.map(|command| command.value) });
        }
        for (name, entry) in &app.stacks {
            let is_circular = members(&stacks, name).contains(name.as_str());
            if budget::spend(Cost::VALUE, &entry.mark).is_err() || !is_circular {
                continue;
            }
            problems.error(
                entry
                    .mark
                    .error(format!("the stack `{name}` contains itself"))
                    .hint("remove it from its own members, or from theirs"),
            );
        }
        stacks
    }

    pub fn commands(&self, problems: &mut Problems) -> Vec<Command> {
        let mut commands = Vec::new();
        for (name, keys) in
            self.resolved.description.commands.iter().filter(|(_, keys)| keys.is_valid && keys.enabled != Some(false))
        {
            if [&keys.create, &keys.update, &keys.delete, &keys.run].iter().all(|arguments| arguments.is_empty()) {
                problems.error(
                    keys.mark
                        .error(format!("the command `{name}` runs nothing"))
                        .hint("give it `create`, `update`, `delete` or `run`"),
                );
            }
            // A command whose workload is gone must never run on this machine instead.
            let workload = keys.r#in.as_ref().map(|workload| {
                let host = self.aliases.get(&workload.value).and_then(|hosts| hosts.first()).unwrap_or(workload);
                let workloads = &self.resolved.description.workloads;
                if !host.contains('/')
                    && !workloads.contains_key(host)
                    && (host != "mono" || self.resolved.description.mono.is_none())
                {
                    problems.error(
                        workload
                            .mark
                            .error(format!("there is no enabled workload `{host}`"))
                            .hint(suggest(host, workloads.keys())),
                    );
                }
                host.clone()
            });
            if workload.is_none() && keys.container.is_some() {
                problems.error(keys.mark.error("`container` goes with `in`").hint("name the workload"));
            }
            let folder = Some(keys.mark.folder()).filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".into());
            commands.push(Command {
                name: name.clone(),
                folder: workload.is_none().then(|| folder.display().to_string()),
                workload,
                container: keys.container.as_deref().cloned(),
                create: keys.create.clone(),
                update: keys.update.clone(),
                delete: keys.delete.clone(),
                run: keys.run.clone(),
                needs: self.keep(&keys.needs, problems),
                variables: Vec::new(),
                place: Some(keys.mark.place()),
            });
        }
        commands
    }
}

/// All that a stack holds, through nested stacks too.
pub(super) fn members<'s>(stacks: &'s BTreeMap<String, Stack>, name: &'s str) -> BTreeSet<&'s str> {
    let (mut found, mut open) = (BTreeSet::new(), vec![name]);
    while let Some(name) = open.pop() {
        let members = stacks.get(name).map_or(&[][..], |stack| &stack.members);
        if budget::spend_unplaced(Cost::values(members.len())).is_err() {
            break;
        }
        open.extend(members.iter().map(String::as_str).filter(|member| found.insert(*member)));
    }
    found
}
