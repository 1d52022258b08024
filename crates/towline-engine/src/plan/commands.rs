//! Which of the app's commands a run starts, and with which arguments. Nothing is run here.

use serde_json::{Value, json};
use towline_render::{Bundle, Command, Diagnostic, Entry, Object, ObjectId};

use super::change::{Action, Change, Note};
use super::order::{self, Edge, Vertex};
use super::scope::{Names, Scope, Selection};
use crate::cluster::Api;
use crate::digest::Digest;
use crate::kinds;
use crate::record::{CommandItem, Record, Verb};
use crate::request::PlanOptions;

/// What stands for a command wherever an object's identity is expected. It prints as `Command/name`.
pub(crate) fn command_id(name: &str) -> ObjectId {
    ObjectId::new("towline", "Command", None, name)
}

/// With a folder that means the same wherever a later run is started.
pub(crate) fn anchored(command: &Command) -> Command {
    let mut command = command.clone();
    let folder = std::path::absolute(command.folder.as_deref().unwrap_or(".")).ok();
    command.folder = folder.filter(|_| command.workload.is_none()).map(|folder| folder.display().to_string());
    // A line that has moved in the file is no reason to write the record.
    command.place = None;
    command
}

/// A command waits for the workload that it runs in.
fn needs(command: &Command) -> Vec<String> {
    let is_part_of_runs = !command.create.is_empty() || !command.update.is_empty();
    command.needs.iter().chain(command.workload.iter().filter(|_| is_part_of_runs)).cloned().collect()
}

/// Commands in the shape of entries, so that targets and `needs` treat both alike.
pub(super) fn as_entries<'a>(commands: impl IntoIterator<Item = &'a Command>) -> Vec<Entry> {
    let entry = |command: &Command| {
        let object = json!({"apiVersion": "towline/v1", "kind": "Command", "metadata": {"name": command.name}});
        let mut entry = Entry::new(Object::try_from(object).ok()?);
        entry.needs = needs(command);
        (entry.origin.name, entry.origin.place) = (Some(command.name.clone()), command.place.clone());
        Some(entry)
    };
    commands.into_iter().filter_map(entry).collect()
}

/// Commands as vertices of the graph. It holds what they borrow.
pub(super) struct Vertices(Vec<(ObjectId, Entry)>);

impl Vertices {
    pub fn new<'a>(commands: impl IntoIterator<Item = &'a Command>) -> Self {
        Self(as_entries(commands).into_iter().map(|entry| (entry.object.id(), entry)).collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = Vertex<'_>> {
        self.0.iter().map(|(id, Entry { origin, needs, .. })| Vertex {
            id,
            object: &Value::Null,
            origin: origin.name.as_deref(),
            needs,
            place: origin.place.as_ref(),
        })
    }
}

/// One command of a plan.
#[derive(Clone)]
pub(crate) struct Invocation {
    pub command: Command,
    /// Empty if nothing is to be run.
    pub arguments: Vec<String>,
    /// `None` for a command that has no part in deliveries.
    pub change: Option<Change>,
}

#[derive(Clone)]
pub(crate) struct CommandNode {
    pub work: Invocation,
    /// What the record gets once it has succeeded.
    pub digest: Digest,
    pub after: Waits,
}

#[derive(Clone, Default)]
pub(crate) struct Waits {
    pub objects: Vec<Edge>,
    pub commands: Vec<Edge>,
}

/// The commands of a plan.
#[derive(Clone, Default)]
pub(crate) struct Commands {
    pub nodes: Vec<CommandNode>,
    /// For each object of the plan, the commands that it waits for.
    pub gates: Vec<Vec<Edge>>,
    /// The `delete` of entries that go, in order. They run before the prune, while their workloads still do.
    pub farewells: Vec<Invocation>,
    /// What runs when an object among these members fails.
    pub on_failure: Vec<(Selection, Invocation)>,
    /// As they must be recorded before the first write.
    pub items: Vec<CommandItem>,
    pub warnings: Vec<Diagnostic>,
}

impl Commands {
    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        let standby = self.on_failure.iter().map(|(_, invocation)| invocation);
        let all = self.nodes.iter().map(|node| &node.work).chain(&self.farewells).chain(standby);
        all.filter_map(|invocation| invocation.change.as_ref())
    }
}

pub(super) struct CommandPlanner<'a> {
    pub api: &'a Api,
    pub bundle: &'a Bundle,
    pub base: &'a Record,
    pub scope: &'a Scope,
    pub names: &'a Names,
    pub verb: Verb,
    pub options: &'a PlanOptions,
    /// Nobody who knows the app is watching, as when an expired environment is cleared away.
    pub is_unattended: bool,
}

impl CommandPlanner<'_> {
    pub fn covered(&self) -> impl Iterator<Item = &Command> {
        self.bundle.commands.iter().filter(|command| self.scope.writes(&command_id(&command.name)))
    }

    /// `edges` is for the objects followed by [`Self::covered`]. It is left with the objects' own.
    pub fn plan(&self, edges: &mut Vec<Vec<Edge>>) -> Result<Commands, Diagnostic> {
        let objects = edges.len().saturating_sub(self.covered().count());
        let split = |edges: &[Edge]| {
            let commands = edges.iter().filter_map(|edge| Some(Edge { on: edge.on.checked_sub(objects)?, ..*edge }));
            Waits {
                objects: edges.iter().filter(|edge| edge.on < objects).copied().collect(),
                commands: commands.collect(),
            }
        };
        let mut commands = Commands { items: self.base.commands.clone(), ..Commands::default() };
        for (command, edges) in self.covered().zip(edges.split_off(objects)) {
            let item = commands.items.iter().position(|item| item.command.name == command.name);
            let item = item.map(|index| commands.items.remove(index)).unwrap_or_default();
            let mut command = anchored(command);
            if self.verb == Verb::Rollback {
                // A stored revision's folder is relative to wherever it was applied from.
                command.folder.clone_from(&item.command.folder);
            }
            commands.nodes.push(self.node(&command, &item, split(&edges))?);
            commands.items.push(CommandItem { command, ..item });
        }
        for edges in edges {
            let waits = split(edges);
            *edges = waits.objects;
            commands.gates.push(waits.commands);
        }
        commands.items.sort_by(|one, other| one.command.name.cmp(&other.command.name));
        self.take_leave(&mut commands)?;
        self.stand_by(&mut commands)?;
        Ok(commands)
    }

    fn spares_all(&self) -> bool {
        self.verb == Verb::Rollback && !self.options.run_jobs
    }

    fn node(&self, command: &Command, item: &CommandItem, after: Waits) -> Result<CommandNode, Diagnostic> {
        let digest =
            self.base.key.digest([&json!([command.workload, command.container, command.create, command.update])]);
        let (action, arguments) = match (item.created, self.verb) {
            (false, _) if !command.create.is_empty() => (Action::Create, &command.create),
            (_, Verb::Recreate) if !command.create.is_empty() => (Action::Replace, &command.create),
            _ if item.succeeded.as_ref() == Some(&digest) => (Action::Unchanged, &Vec::new()),
            _ if command.update.is_empty() => (Action::Update, &command.create),
            _ => (Action::Update, &command.update),
        };
        let mut work = match (arguments.is_empty(), self.spares_all()) {
            (true, _) => idle(command, None),
            (false, true) => idle(command, Some("a rollback runs no command")),
            (false, false) => self.invoke(command, action, arguments, "runs")?,
        };
        if command.create.is_empty() && command.update.is_empty() {
            work.change = None;
        }
        Ok(CommandNode { work, digest, after })
    }

    fn take_leave(&self, commands: &mut Commands) -> Result<(), Diagnostic> {
        let mut leaving = Vec::new();
        for item in self.base.commands.iter().filter(|item| self.scope.retires(&command_id(&item.command.name))) {
            let CommandItem { command, created, .. } = item;
            let has_something_to_undo = !command.delete.is_empty() && (*created || command.create.is_empty());
            // Whoever can write one app's record must not get to run programs where all apps are cleared away.
            let is_skipped = self.options.skip_delete_commands || (self.is_unattended && command.workload.is_none());
            if has_something_to_undo && !is_skipped {
                if !self.spares_all() {
                    leaving.push(command);
                }
            } else {
                let skipped = Diagnostic::new(format!("the `delete` of command `{}` is not run", command.name));
                commands.warnings.extend(has_something_to_undo.then_some(skipped));
                commands.items.retain(|item| item.command.name != command.name);
            }
        }
        let vertices = Vertices::new(leaving.iter().copied());
        let waits = order::for_deletion(&vertices.iter().collect::<Vec<_>>(), self.names);
        let mut done = vec![false; waits.len()];
        while let Some(next) = (0..done.len()).find(|one| !done[*one] && waits[*one].iter().all(|edge| done[edge.on])) {
            done[next] = true;
            commands.farewells.push(self.invoke(leaving[next], Action::Delete, &leaving[next].delete, "runs")?);
        }
        Ok(())
    }

    fn stand_by(&self, commands: &mut Commands) -> Result<(), Diagnostic> {
        if matches!(self.verb, Verb::Delete | Verb::Rollback) {
            return Ok(());
        }
        for (name, stack) in &self.bundle.stacks {
            let Some(handler) = &stack.on_failure else { continue };
            let command = self.bundle.commands.iter().find(|command| command.name == *handler);
            let command = command.filter(|command| !command.run.is_empty()).ok_or_else(|| {
                Diagnostic::new(format!("stack `{name}` has `{handler}` for failures, which is no command with `run`"))
                    .hint("give that command a `run` list")
            })?;
            let when = format!("if a member of `{name}` fails, runs");
            let invocation = self.invoke(&anchored(command), Action::Unchanged, &command.run, &when)?;
            commands.on_failure.push((self.names.expand([name]), invocation));
        }
        Ok(())
    }

    fn invoke(
        &self,
        command: &Command,
        action: Action,
        arguments: &[String],
        when: &str,
    ) -> Result<Invocation, Diagnostic> {
        let name = &command.name;
        let place = match &command.workload {
            Some(workload) => format!("in {workload}"),
            None if self.options.read_only || self.api.cluster.server().is_some() => "on this machine".into(),
            None => {
                return Err(Diagnostic::new(format!(
                    "command `{name}` needs a kubeconfig, which a client cannot give"
                ))
                .hint("use `Cluster::connect` instead of `Cluster::from_client`"));
            }
        };
        let words = arguments.iter().map(|word| quoted(&self.api.events.redactor.scrub(word)));
        let note = Note::remark(format!("{when} {place}: {}", words.collect::<Vec<_>>().join(" ")));
        let change = change(command, action, Some(note));
        Ok(Invocation { command: command.clone(), arguments: arguments.to_vec(), change: Some(change) })
    }
}

/// A name or a workload that means nothing would be found out only after objects have been written.
pub(super) fn check(bundle: &Bundle, names: &Names) -> Result<(), Diagnostic> {
    for (index, command) in bundle.commands.iter().enumerate() {
        let refuse = |message: String, hint: &str| Err(Diagnostic::new(message).at(command.place.clone()).hint(hint));
        if command.name.is_empty() || bundle.commands[..index].iter().any(|other| other.name == command.name) {
            return refuse(format!("{:?} cannot name a command", command.name), "give each a name of its own");
        }
        let Some(workload) = &command.workload else { continue };
        let selection = names.expand([workload]);
        let is_it = |entry: &Entry| {
            let id = entry.object.id();
            kinds::is_workload(&id) && selection.covers(&id, entry.origin.name.as_deref())
        };
        if !bundle.entries.iter().any(is_it) {
            let message = format!("command `{}` runs in `{workload}`, which is no workload of the app", command.name);
            return refuse(message, "name a workload, or leave `in` out to run it on this machine");
        }
    }
    Ok(())
}

fn idle(command: &Command, why: Option<&str>) -> Invocation {
    let change = change(command, Action::Unchanged, why.map(Note::remark));
    Invocation { command: command.clone(), arguments: Vec::new(), change: Some(change) }
}

fn change(command: &Command, action: Action, note: Option<Note>) -> Change {
    let (object, target) = (command_id(&command.name), Some(command.name.clone()));
    Change { object, target, action, diff: String::new(), notes: note.into_iter().collect() }
}

/// As a shell would need it, so that a reader sees where each argument ends.
fn quoted(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:=@,+%".contains(c));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
