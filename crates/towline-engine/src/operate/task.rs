//! The app's named tasks: commands with a `run` list.

use tokio::time::timeout_at;
use towline_render::{Command, Diagnostic, Header};

use super::job::JOBS;
use crate::cluster::Api;
use crate::plan::anchored;
use crate::process::{self, Attachment, Hiding, Streams, run_in_pod, run_locally};
use crate::record::{Baseline, Deployed, Record, Store};
use crate::report::{CommandOutcome, Error, OperationKind};
use crate::source::Source;

/// A command with a `run` list, ready to be started.
#[derive(Clone)]
pub struct Task {
    app: Deployed,
    pub(crate) header: Header,
    command: Command,
    hiding: Hiding,
}

impl Task {
    /// The workload that it runs in. `None` for this machine.
    pub fn workload(&self) -> Option<&str> {
        self.command.workload.as_deref()
    }

    /// Lets [`Session::attach_task`](crate::Session::attach_task) pass its output on byte for byte, as a backup needs.
    #[must_use]
    pub fn showing_secrets(self) -> Self {
        Self { hiding: Hiding::Off, ..self }
    }

    /// Makes [`Session::attach_task`](crate::Session::attach_task) fail, once the task has ended, if a secret was hidden
    /// in its standard output. That is for output which is stored as data.
    #[must_use]
    pub fn failing_if_hidden(self) -> Self {
        Self { hiding: Hiding::Strict, ..self }
    }

    /// `None` if the name is that of a Job or a CronJob.
    pub(crate) async fn find(
        api: &Api,
        header: &Header,
        source: Option<&Source>,
        name: &str,
    ) -> Result<Option<Self>, Error> {
        let baseline = Baseline::read(api, header).await?;
        let is_new = source.is_some() && baseline.stored.is_none();
        let record = if is_new { Record::new()? } else { baseline.require_record()?.clone() };
        let app = Deployed::new(api, &baseline.app, record);
        if app.select(&[name.into()], JOBS).is_ok() {
            return Ok(None);
        }
        app.record.check_hold()?;
        let commands: Vec<_> = match source {
            Some(source) => {
                let bundle = source.render(api, &baseline).await?;
                api.events.redactor.learn_app(&bundle);
                Store::new(api, &app.app).learn_secrets(&app.record).await?;
                bundle.commands.iter().map(anchored).collect()
            }
            None => {
                app.read_revision().await?;
                app.record.commands.iter().map(|item| item.command.clone()).collect()
            }
        };
        let tasks = commands.into_iter().filter(|command| !command.run.is_empty());
        match tasks.clone().find(|command| command.name == name) {
            // Nobody is shown a plan here, and whoever can write the record must not run programs on this machine.
            Some(command) if source.is_none() && command.workload.is_none() => {
                let message = format!("task `{name}` runs on this machine, so it needs the app's files");
                Err(Diagnostic::new(message).hint("run it in their folder, or name them with -f").into())
            }
            Some(command) => Ok(Some(Self { app, header: header.clone(), command, hiding: Hiding::On })),
            None => {
                let choices: Vec<_> = app.names(JOBS).into_iter().chain(tasks.map(|command| command.name)).collect();
                let hint = match choices.join(", ") {
                    choices if choices.is_empty() => "it has none; a Job can be run once it has been applied".into(),
                    choices => format!("choose from: {choices}"),
                };
                Err(Diagnostic::new(format!("the app has no Job, CronJob or task `{name}`")).hint(hint).into())
            }
        }
    }

    pub(crate) async fn capture(&self, api: Api, more: &[String]) -> Result<CommandOutcome, Error> {
        let (app, arguments) = self.prepare(api, more).await;
        app.api.bounded("the task", process::capture(&app, &self.command, &arguments)).await
    }

    pub(crate) async fn attach(&self, api: Api, more: &[String], streams: Streams<'_>) -> Result<i32, Error> {
        let (app, arguments) = self.prepare(api, more).await;
        let Api { cancel, deadline, .. } = &app.api;
        match self.workload() {
            Some(workload) => {
                let run = run_in_pod(&app, workload, (&self.command, &arguments), streams, self.hiding);
                app.api.bounded("the task", run).await
            }
            None if cancel.is_cancelled() => Err(Error::Cancelled),
            None => {
                let run =
                    run_locally(&app, &self.command, &arguments, Attachment::Shared { cancel, hiding: self.hiding });
                let killed = |_| Error::system("the task was still running at the deadline, and was killed");
                timeout_at(deadline.at(), run).await.map_err(killed)?
            }
        }
    }

    /// Its arguments are not recorded, since they may be secret.
    async fn prepare(&self, api: Api, more: &[String]) -> (Deployed, Vec<String>) {
        let api = api.hiding(&self.app.api.events.redactor);
        let app = Deployed { api, ..self.app.clone() };
        if app.record.current().is_some() {
            app.note(OperationKind::Run, &self.command.name).await;
        }
        (app, [&self.command.run, more].concat())
    }
}
