//! The executor for commands.

use std::collections::BTreeSet;
use std::time::Duration;

use super::run::Run;
use crate::cluster::Api;
use crate::plan::{Invocation, NodeId, Purpose, Work};
use crate::process;
use crate::record::{CommandItem, Deployed};
use crate::report::{Failure, Progress};

/// What a failure's handler gets, since the failure may be that the run's own deadline has passed.
const HANDLER_TIMEOUT: Duration = Duration::from_secs(5 * 60);

impl Run<'_> {
    pub(super) async fn run_command(&self, node: NodeId, invocation: &Invocation) -> Result<(), Failure> {
        let (name, app) = (&invocation.command.name, self.deployed(self.api));
        let perform = async {
            self.set(node, Progress::Started);
            self.invoke(&app, invocation).await?;
            invocation.change.iter().for_each(|change| self.api.events.done(&change.object, change.action));
            Ok(())
        };
        let note = |change: &dyn Fn(&mut CommandItem)| {
            self.state.lock().commands.iter_mut().filter(|item| item.command.name == *name).for_each(change);
        };
        match &invocation.purpose {
            Purpose::Deliver(digest) if !invocation.arguments.is_empty() => {
                // What it did before it failed is unknown, so not even its earlier form counts as done any more.
                note(&|item| item.succeeded = None);
                perform.await?;
                note(&|item| (item.created, item.succeeded) = (true, Some(digest.clone())));
            }
            Purpose::Delete => {
                match process::lacks_workload(&app, &invocation.command).await {
                    true => self
                        .api
                        .events
                        .warn(&format!("the `delete` of command `{name}` is not run: its workload is gone")),
                    false => perform.await?,
                }
                self.state.lock().commands.retain(|item| item.command.name != *name);
            }
            Purpose::Deliver(_) | Purpose::OnFailure(_) => {}
        }
        Ok(())
    }

    /// Runs the handler of each stack with a failed member, once however many stacks share it.
    pub(super) async fn handle_failures(&self) {
        let failed: Vec<_> = self.state.lock().failures.iter().filter_map(|failure| failure.object.clone()).collect();
        let failed: Vec<_> = self.plan.changes().filter(|change| failed.contains(&change.object)).collect();
        let mut handled = BTreeSet::new();
        for work in self.plan.graph.works() {
            if let Work::Command(handler @ Invocation { purpose: Purpose::OnFailure(members), .. }) = work
                && failed.iter().any(|change| members.covers(&change.object, change.target.as_deref()))
                && handled.insert(&handler.id)
            {
                let app = self.deployed(&self.api.with_deadline(HANDLER_TIMEOUT));
                if let Some(Err(failure)) = self.api.cancel.run_until_cancelled(self.invoke(&app, handler)).await {
                    self.fail(failure);
                }
            }
        }
    }

    pub(super) fn deployed(&self, api: &Api) -> Deployed {
        Deployed::new(api, &self.plan.summary.app, self.plan.record.next.clone())
    }

    async fn invoke(
        &self,
        app: &Deployed,
        Invocation { id, command, arguments, .. }: &Invocation,
    ) -> Result<(), Failure> {
        let events = &self.api.events;
        events.step(id, "run");
        let outcome = Box::pin(process::capture(app, command, arguments)).await;
        let outcome = outcome
            .map_err(|error| Failure::new(id, events.redactor.scrub(&format!("{id} did not succeed: {error}"))))?;
        self.state.lock().command_outcomes.push(outcome.clone());
        if outcome.exit_code == 0 {
            return Ok(());
        }
        let log = outcome.last_lines();
        Err(Failure { log, ..Failure::new(id, format!("{id} ended with exit code {}", outcome.exit_code)) })
    }
}
