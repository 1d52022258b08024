//! Which of the app's commands a run starts, and with which arguments. Nothing is run here.

use serde_json::json;
use towline_render::{Command, Diagnostic, ObjectId};

use super::canary::needs_files;
use super::read::{Input, command_needs};
use super::rules::Existing;
use crate::object::{Digest, Selection, command_id};
use crate::record::CommandItem;
use crate::report::{Action, Change, Findings};

/// One command of a plan.
#[derive(Clone)]
pub(crate) struct Invocation {
    pub id: ObjectId,
    pub command: Command,
    pub purpose: Purpose,
    pub needs: Vec<String>,
    /// Empty if nothing is to be run.
    pub arguments: Vec<String>,
    /// `None` for a command that has no part in deliveries.
    pub change: Option<Change>,
}

#[derive(Clone)]
pub(crate) enum Purpose {
    /// Its `create` or `update`. The record gets this digest once it has succeeded.
    Deliver(Digest),
    /// Its `delete`, since it is no longer declared.
    Delete,
    /// Its `run`, if one of these members of a stack fails.
    OnFailure(Selection),
}

#[derive(Default)]
pub(super) struct Commands {
    pub invocations: Vec<Invocation>,
    /// As they must be recorded before the first write.
    pub items: Vec<CommandItem>,
    pub findings: Findings,
}

impl Commands {
    pub fn plan(input: &Input<'_>) -> Result<Self, Diagnostic> {
        let mut commands = Self { items: input.base.commands.clone(), ..Self::default() };
        for command in input.bundle.commands.iter().filter(|command| input.scope.writes(&command_id(&command.name))) {
            let item =
                commands.items.extract_if(.., |item| item.command.name == command.name).last().unwrap_or_default();
            let mut command = anchored(command);
            if input.rules.is_stored {
                command.folder.clone_from(&item.command.folder);
            }
            let invocation = to_deliver(input, &command, &item)?;
            if input.rules.continues
                && input.rules.is_stored
                && command.workload.is_none()
                && !invocation.arguments.is_empty()
            {
                return Err(needs_files(&format!("command `{}`", command.name)));
            }
            commands.invocations.push(invocation);
            commands.items.push(CommandItem { command, ..item });
        }
        commands.items.sort_by(|one, other| one.command.name.cmp(&other.command.name));
        for item in input.base.commands.iter().filter(|item| input.scope.retires(&command_id(&item.command.name))) {
            commands.retire(input, item)?;
        }
        for (name, stack) in input.bundle.stacks.iter().filter(|_| input.rules.handles_failures) {
            commands
                .invocations
                .extend(stack.on_failure.as_ref().map(|handler| on_failure(input, name, handler)).transpose()?);
        }
        Ok(commands)
    }

    fn retire(
        &mut self,
        input: &Input<'_>,
        CommandItem { command, created, .. }: &CommandItem,
    ) -> Result<(), Diagnostic> {
        let has_something_to_undo = !command.delete.is_empty() && (*created || command.create.is_empty());
        let may_run = command.workload.is_some() || input.rules.runs_local_delete_commands;
        if !has_something_to_undo || !may_run || input.options.skip_delete_commands {
            let skipped = Diagnostic::new(format!("the `delete` of command `{}` is not run", command.name));
            self.findings.warnings.extend(has_something_to_undo.then_some(skipped));
            self.items.retain(|item| item.command.name != command.name);
        } else if input.rules.runs_jobs {
            let invocation = Invocation::idle(command, Purpose::Delete);
            self.invocations.push(invocation.running(input, Action::Delete, &command.delete, "runs")?);
        }
        Ok(())
    }
}

fn to_deliver(input: &Input<'_>, command: &Command, item: &CommandItem) -> Result<Invocation, Diagnostic> {
    let digest = input.base.key.digest([&json!([command.workload, command.container, command.create, command.update])]);
    let (action, arguments) = match (item.created, input.rules.existing) {
        (false, _) if !command.create.is_empty() => (Action::Create, &command.create),
        (_, Existing::Recreate) if !command.create.is_empty() => (Action::Replace, &command.create),
        _ if item.succeeded.as_ref() == Some(&digest) => (Action::Unchanged, &Vec::new()),
        _ if command.update.is_empty() => (Action::Update, &command.create),
        _ => (Action::Update, &command.update),
    };
    let mut invocation = Invocation::idle(command, Purpose::Deliver(digest));
    if command.create.is_empty() && command.update.is_empty() {
        invocation.change = None;
    } else if !arguments.is_empty() && input.rules.runs_jobs {
        return invocation.running(input, action, arguments, "runs");
    } else if !arguments.is_empty() {
        invocation.change.iter_mut().for_each(|change| change.remark("a rollback runs no command"));
    }
    Ok(invocation)
}

fn on_failure(input: &Input<'_>, stack: &String, handler: &str) -> Result<Invocation, Diagnostic> {
    let command = input.bundle.commands.iter().find(|command| command.name == handler && !command.run.is_empty());
    let command = command.ok_or_else(|| {
        Diagnostic::new(format!("stack `{stack}` has `{handler}` for failures, which is no command with `run`"))
            .hint("give that command a `run` list")
    })?;
    let invocation = Invocation::idle(&anchored(command), Purpose::OnFailure(input.stacks().expand([stack])));
    invocation.running(input, Action::Unchanged, &command.run, &format!("if a member of `{stack}` fails, runs"))
}

impl Invocation {
    fn idle(command: &Command, purpose: Purpose) -> Self {
        let (id, needs) = (command_id(&command.name), command_needs(command));
        let change = Some(Change::new(&id, Some(&command.name), Action::Unchanged));
        Self { id, command: command.clone(), purpose, needs, arguments: Vec::new(), change }
    }

    fn running(self, input: &Input<'_>, action: Action, arguments: &[String], when: &str) -> Result<Self, Diagnostic> {
        let name = &self.command.name;
        let place = match &self.command.workload {
            Some(workload) => format!("in {workload}"),
            None if input.options.read_only || input.api.cluster.server().is_some() => "on this machine".into(),
            None => {
                let message = format!("command `{name}` needs a kubeconfig, which a client cannot give");
                return Err(Diagnostic::new(message).hint("use `Cluster::connect` instead of `Cluster::from_client`"));
            }
        };
        // Quoted as a shell would need it, so that a reader sees where each argument ends.
        let quoted = |word: &String| shell_escape::unix::escape(input.api.events.redactor.scrub(word).into());
        let words = arguments.iter().map(quoted).collect::<Vec<_>>().join(" ");
        let mut change = Change::new(&self.id, Some(name), action);
        change.remark(format!("{when} {place}: {words}"));
        Ok(Self { arguments: arguments.to_vec(), change: Some(change), ..self })
    }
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
