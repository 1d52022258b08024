//! What can be run by hand: the app's Jobs and CronJobs, and its named tasks.

use std::time::Duration;

use tokio::time::timeout_at;
use towline_render::{Command, Diagnostic, Header, ObjectId};

use super::command::{Attachment, CommandOutcome};
use super::exec::Streams;
use super::job::{JobOutcome, Launch, from_schedule};
use super::logs::LogLine;
use super::target::{Fit, Site, collection_of};
use crate::app::AppId;
use crate::cluster::Api;
use crate::kinds;
use crate::plan::{Desired, anchored, secrets};
use crate::record::{Item, Record, RevisionResult, wait_for_other_runs};
use crate::session::{DEFAULT_TIMEOUT, check_environment, render};
use crate::{Error, Session, Source};

const JOBS: Fit = Fit { what: "Job or CronJob", test: |id| matches!(id.group_kind(), kinds::JOB | kinds::CRON_JOB) };

/// A command with a `run` list, ready to be started.
#[derive(Clone)]
pub struct Task {
    app: AppId,
    record: Record,
    command: Command,
}

impl Task {
    /// The workload that it runs in. `None` for this machine.
    pub fn workload(&self) -> Option<&str> {
        self.command.workload.as_deref()
    }

    fn site<'a>(&'a self, api: &'a Api) -> Site<'a> {
        Site { api, app: &self.app, record: &self.record }
    }

    fn arguments(&self, more: &[String]) -> Vec<String> {
        [&self.command.run, more].concat()
    }
}

impl Session {
    /// Runs a Job as the current revision has it, in place of the earlier one, or runs a CronJob now. An earlier one
    /// that is still running is left alone, and is an error.
    ///
    /// `on_line` gets its log. At the deadline, which is the Job's `timeout` by default, the Job is stopped.
    pub async fn run_job(
        &self,
        header: &Header,
        target: &str,
        on_line: impl Fn(LogLine) + Send + Sync,
    ) -> Result<JobOutcome, Error> {
        let api = self.begin();
        let find = async {
            let deployed = self.deployed(&api, header).await?;
            if deployed.record.current().is_none_or(|revision| revision.result != RevisionResult::Running) {
                return Ok(deployed);
            }
            // That run may be waiting for this very Job.
            wait_for_other_runs(&api, &deployed.app).await?;
            self.deployed(&api, header).await
        };
        let deployed = self.unless_cancelled(find).await?;
        let site = deployed.site(&api);
        let item = site.select_one(target, JOBS)?;
        let manager = item.policy.field_manager.as_ref().unwrap_or(&deployed.record.declaration.settings.field_manager);
        let launch = self.unless_cancelled(site.launch(item, manager)).await?;
        let api = self.begin_with_default(item.policy.timeout_seconds.map_or(DEFAULT_TIMEOUT, Duration::from_secs));
        self.launch(&api, launch, &on_line).await
    }

    /// The task of this name, or `None` if it names a Job or a CronJob instead.
    ///
    /// Tasks come from `source`. Without one they come from the record, and only those that run in a pod.
    pub async fn task(&self, header: &Header, source: Option<&Source>, name: &str) -> Result<Option<Task>, Error> {
        let api = self.begin();
        let ground = self.unless_cancelled(self.ground(&api, header)).await?;
        let (app, stored) = (ground.app.clone(), ground.record().ok());
        check_environment(&app, stored, header, false)?;
        let record = if source.is_some() && stored.is_none() { Record::new()? } else { ground.record()?.clone() };
        let site = Site { api: &api, app: &app, record: &record };
        if site.select(&[name.into()], JOBS).is_ok() {
            return Ok(None);
        }
        let commands: Vec<_> = match source {
            Some(source) => {
                let bundle = self.unless_cancelled(render(&api, &ground, source)).await?;
                secrets::learn(&api, &bundle, &record);
                bundle.commands.iter().map(anchored).collect()
            }
            None => {
                site.read_revision().await?;
                record.commands.iter().map(|item| item.command.clone()).collect()
            }
        };
        let tasks = commands.into_iter().filter(|command| !command.run.is_empty());
        match tasks.clone().find(|command| command.name == name) {
            // Nobody is shown a plan here, and whoever can write the record must not run programs on this machine.
            Some(command) if source.is_none() && command.workload.is_none() => {
                let problem =
                    Diagnostic::new(format!("task `{name}` runs on this machine, so it needs the app's files"));
                Err(problem.hint("run it in their folder, or name them with -f").into())
            }
            Some(command) => Ok(Some(Task { app, record, command })),
            None => {
                let choices: Vec<_> = site.names(JOBS).into_iter().chain(tasks.map(|command| command.name)).collect();
                let hint = match choices.join(", ") {
                    choices if choices.is_empty() => "it has none; a Job can be run once it has been applied".into(),
                    choices => format!("choose from: {choices}"),
                };
                Err(Diagnostic::new(format!("the app has no Job, CronJob or task `{name}`")).hint(hint).into())
            }
        }
    }

    /// Runs a task with `more` after its own arguments, without input. Its output comes as events, and in the result.
    pub async fn run_task(&self, task: &Task, more: &[String]) -> Result<CommandOutcome, Error> {
        let (api, arguments) = (self.begin_open_ended(), task.arguments(more));
        self.bounded(&api, "the task", task.site(&api).capture(&task.command, &arguments)).await
    }

    /// Runs a task interactively, and returns its exit code.
    ///
    /// `streams` serve a task in a pod. One on this machine shares the streams of this process, and its Ctrl-C.
    /// Cancelling the session asks that one to end, and still waits for its code.
    pub async fn attach_task(&self, task: &Task, more: &[String], streams: Streams<'_>) -> Result<i32, Error> {
        let (api, arguments) = (self.begin_open_ended(), task.arguments(more));
        let site = task.site(&api);
        match task.workload() {
            Some(workload) => {
                self.bounded(&api, "the task", site.exec_in(workload, &task.command, &arguments, streams)).await
            }
            None if self.cancel.is_cancelled() => Err(Error::Cancelled),
            None => {
                let run = site.exec_here(&task.command, &arguments, Attachment::Shared(&self.cancel));
                let killed = |_| Error::system("the task was still running at the deadline, and was killed");
                timeout_at(api.deadline.at(), run).await.map_err(killed)?
            }
        }
    }
}

impl Site<'_> {
    async fn launch<'a>(self, item: &Item, manager: &'a str) -> Result<Launch<'a>, Error> {
        let (id, bundle) = (&item.id, self.read_revision().await?);
        let jobs = collection_of(&ObjectId { kind: kinds::JOB.1.into(), ..id.clone() });
        if id.group_kind() == kinds::CRON_JOB {
            return Ok(Launch { jobs, job: from_schedule(&self.live(item).await?), manager, earlier: None });
        }

        let is_own = item.policy.role == towline_render::Role::Own;
        let entry = bundle.entries.into_iter().find(|entry| is_own && entry.object.id() == *id).ok_or_else(|| {
            Diagnostic::new(format!("{id} is not one of the current revision's own objects"))
                .hint("declare and apply it first")
        })?;
        let job = (**Desired::new(entry, jobs.clone(), self.app, &bundle.settings, Some(item))?.creation()).clone();
        Ok(Launch { jobs, job, manager, earlier: self.find(item).await? })
    }
}
