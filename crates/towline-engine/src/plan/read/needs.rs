//! The names that objects and commands give of each other, which must all mean something.

use std::collections::BTreeSet;

use serde_json::json;
use towline_render::{Bundle, Command, Diagnostic, Entry, Object};

use crate::object::{Directory, Stacks, kinds};

/// A need of `Kind/name` that names nothing would silently order nothing.
pub(crate) fn check_needs(bundle: &Bundle) -> Result<(), Diagnostic> {
    let commands = as_entries(&bundle.commands);
    let entries = || bundle.entries.iter().chain(&commands);
    let ids: Vec<_> = entries().map(|entry| entry.object.id()).collect();
    let (directory, mut checked) = (Directory::new(ids.iter().map(|id| (id, None))), BTreeSet::new());
    for entry in entries() {
        let needs = Stacks(&bundle.stacks).unseen(&entry.needs, &mut checked);
        if let Some(need) = needs.iter().find(|need| need.contains('/') && directory.find(need).next().is_none()) {
            return Err(Diagnostic::new(format!("{} needs {need}, which is not part of the app", entry.object.id()))
                .at(entry.origin.place.clone())
                .hint("correct the name, or remove the need"));
        }
    }
    Ok(())
}

/// A name or a workload that means nothing would be found out only after objects have been written.
pub(super) fn check_commands(bundle: &Bundle) -> Result<(), Diagnostic> {
    let workloads = bundle.entries.iter().map(|entry| (entry.object.id(), entry.origin.name.as_deref()));
    let workloads: Vec<_> = workloads.filter(|(id, _)| kinds::is_workload(id)).collect();
    let (workloads, mut names) = (Directory::new(workloads.iter().map(|(id, origin)| (id, *origin))), BTreeSet::new());
    for command in &bundle.commands {
        let refuse = |message: String, hint: &str| Err(Diagnostic::new(message).at(command.place.clone()).hint(hint));
        if command.name.is_empty() || !names.insert(&command.name) {
            return refuse(format!("{:?} cannot name a command", command.name), "give each a name of its own");
        }
        let Some(workload) = &command.workload else { continue };
        let hosts = Stacks(&bundle.stacks).unseen([workload], &mut BTreeSet::new());
        if !hosts.into_iter().any(|host| workloads.find(host).next().is_some()) {
            let message = format!("command `{}` runs in `{workload}`, which is no workload of the app", command.name);
            return refuse(message, "name a workload, or leave `in` out to run it on this machine");
        }
    }
    Ok(())
}

/// Commands in the shape of entries, so that targets and `needs` treat both alike.
pub(super) fn as_entries(commands: &[Command]) -> Vec<Entry> {
    let entry = |command: &Command| {
        let object = json!({"apiVersion": "towline/v1", "kind": "Command", "metadata": {"name": command.name}});
        let mut entry = Entry::new(Object::try_from(object).ok()?);
        entry.needs = command_needs(command);
        (entry.origin.name, entry.origin.place) = (Some(command.name.clone()), command.place.clone());
        Some(entry)
    };
    commands.iter().filter_map(entry).collect()
}

/// A command waits for the workload that it runs in.
pub(crate) fn command_needs(command: &Command) -> Vec<String> {
    let is_part_of_runs = !command.create.is_empty() || !command.update.is_empty();
    command.needs.iter().chain(command.workload.iter().filter(|_| is_part_of_runs)).cloned().collect()
}
