//! Runs a plan's commands in their turn.

use std::time::Duration;

use futures::future::{join_all, try_join_all, try_join3};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::outcome::{Failure, Halt, ObjectOutcome, Progress};
use super::run::{Run, Stage};
use crate::Event;
use crate::cluster::Api;
use crate::operate::{CommandOutcome, Site};
use crate::plan::{CommandNode, Edge, Invocation, Plan, command_id};
use crate::record::CommandItem;

/// What a failure's handler gets, since the failure may be that the run's own deadline has passed.
const HANDLER_TIMEOUT: Duration = Duration::from_secs(5 * 60);
const LOG_LINES: usize = 10;

/// How far the commands of a run have come.
pub(super) struct CommandLedger {
    pub nodes: Vec<Stage>,
    farewells: Vec<Stage>,
    items: Mutex<Vec<CommandItem>>,
    outcomes: Mutex<Vec<CommandOutcome>>,
}

impl CommandLedger {
    pub fn new(plan: &Plan) -> Self {
        let stages = |count| (0..count).map(|_| watch::Sender::new(Some(Progress::NotStarted))).collect();
        Self {
            nodes: stages(plan.commands.nodes.len()),
            farewells: stages(plan.commands.farewells.len()),
            items: Mutex::new(plan.next.commands.clone()),
            outcomes: Mutex::default(),
        }
    }

    pub fn items(&self) -> Vec<CommandItem> {
        self.items.lock().clone()
    }

    pub fn outcomes(&self) -> Vec<CommandOutcome> {
        self.outcomes.lock().clone()
    }

    pub fn progress<'a>(&'a self, plan: &'a Plan) -> impl Iterator<Item = ObjectOutcome> + 'a {
        let nodes = plan.commands.nodes.iter().map(|node| &node.work).zip(&self.nodes);
        nodes.chain(plan.commands.farewells.iter().zip(&self.farewells)).filter_map(|(invocation, stage)| {
            let change = invocation.change.as_ref()?;
            let progress = stage.borrow().unwrap_or(Progress::NotStarted);
            Some(ObjectOutcome { object: change.object.clone(), action: change.action, progress, health: None })
        })
    }

    fn note(&self, name: &str, change: impl FnOnce(&mut CommandItem)) {
        self.items.lock().iter_mut().find(|item| item.command.name == name).map(change);
    }
}

impl Run<'_> {
    /// Waits for the commands that an object needs. An error means that one will never succeed.
    pub(super) async fn commands_before(&self, object: usize) -> Result<(), ()> {
        self.all_reached(&self.commands.nodes, self.plan.commands.gates.get(object).map_or(&[], Vec::as_slice)).await
    }

    pub(super) async fn all_reached(&self, stages: &[Stage], edges: &[Edge]) -> Result<(), ()> {
        try_join_all(edges.iter().map(|edge| self.reached(stages, *edge))).await.map(drop)
    }

    /// A run that only checks health starts none.
    pub(super) async fn run_commands(&self, is_writing_run: bool) {
        let nodes = self.plan.commands.nodes.iter().zip(&self.commands.nodes).enumerate();
        join_all(nodes.map(|(index, (node, stage))| self.run_command((index, node), stage, is_writing_run))).await;
    }

    async fn run_command(
        &self,
        (index, CommandNode { work, digest, after }): (usize, &CommandNode),
        stage: &Stage,
        is_writing_run: bool,
    ) {
        let objects = self.all_reached(&self.writes, &after.objects);
        let commands = self.all_reached(&self.commands.nodes, &after.commands);
        let hooks = self.hooks_before(|phase| phase.holds.1.contains(&index));
        if is_writing_run && try_join3(objects, commands, hooks).await.is_err() {
            stage.send_replace(None);
        } else if !is_writing_run || work.arguments.is_empty() {
            stage.send_replace(Some(Progress::Done));
        } else {
            // What it did before it failed is unknown, so not even its earlier form counts as done any more.
            self.commands.note(&work.command.name, |item| item.succeeded = None);
            if self.perform(work, stage).await {
                let succeeded = Some(digest.clone());
                self.commands.note(&work.command.name, |item| (item.created, item.succeeded) = (true, succeeded));
            }
        }
        self.unwritten.send_modify(|count| *count -= 1);
    }

    pub(super) async fn run_farewells(&self) {
        for (farewell, stage) in self.plan.commands.farewells.iter().zip(&self.commands.farewells) {
            let name = &farewell.command.name;
            if self.site(self.api).lacks_workload(&farewell.command).await {
                self.api.events.warn(&format!("the `delete` of command `{name}` is not run: its workload is gone"));
                stage.send_replace(Some(Progress::Done));
            } else if !self.perform(farewell, stage).await {
                return;
            }
            self.commands.items.lock().retain(|item| item.command.name != *name);
        }
    }

    /// Runs the handler of each stack with a failed member, once however many stacks share it.
    pub async fn handle_failures(&self, cancel: &CancellationToken, halt: Option<Halt>) {
        if !matches!(halt, None | Some(Halt::Deadline)) {
            return;
        }
        let failed: Vec<_> = self.failures.borrow().iter().filter_map(|failure| failure.object.clone()).collect();
        let mut handled = Vec::new();
        for (members, handler) in &self.plan.commands.on_failure {
            let has_failed = self.plan.changes().any(|change| {
                failed.contains(&change.object) && members.covers(&change.object, change.target.as_deref())
            });
            if has_failed && !handled.contains(&&handler.command.name) {
                handled.push(&handler.command.name);
                let api = self.api.with_deadline(HANDLER_TIMEOUT);
                if let Some(Err(failure)) = cancel.run_until_cancelled(self.invoke(&api, handler)).await {
                    self.fail(failure);
                }
            }
        }
    }

    fn site<'a>(&'a self, api: &'a Api) -> Site<'a> {
        Site { api, app: &self.plan.summary.app, record: &self.plan.next }
    }

    async fn perform(&self, invocation: &Invocation, stage: &Stage) -> bool {
        stage.send_replace(Some(Progress::Started));
        let result = self.invoke(self.api, invocation).await;
        let has_succeeded = result.is_ok();
        match (result, &invocation.change) {
            (Err(failure), _) => self.fail(failure),
            (Ok(()), Some(change)) => {
                self.api.events.emit(Event::Done { object: change.object.clone(), action: change.action });
            }
            (Ok(()), None) => {}
        }
        stage.send_replace(Some(if has_succeeded { Progress::Done } else { Progress::Refused }));
        has_succeeded
    }

    async fn invoke(&self, api: &Api, Invocation { command, arguments, .. }: &Invocation) -> Result<(), Failure> {
        let id = command_id(&command.name);
        api.events.emit(Event::Step { object: id.clone(), step: "run".into() });
        let outcome = Box::pin(self.site(api).capture(command, arguments))
            .await
            .map_err(|error| Failure::new(&id, api.events.redactor.scrub(&format!("{id} did not succeed: {error}"))))?;
        self.commands.outcomes.lock().push(outcome.clone());
        if outcome.exit_code == 0 {
            return Ok(());
        }
        let said = if outcome.stderr.trim().is_empty() { &outcome.stdout } else { &outcome.stderr };
        let mut log: Vec<_> = said.lines().map(String::from).collect();
        let log = log.split_off(log.len().saturating_sub(LOG_LINES));
        Err(Failure { log, ..Failure::new(&id, format!("{id} ended with exit code {}", outcome.exit_code)) })
    }
}
