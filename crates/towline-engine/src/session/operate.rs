//! The calls that act on a delivered app without a plan.

use std::time::Duration;

use towline_render::Header;

use super::{DEFAULT_TIMEOUT, Session};
use crate::operate::{
    Adjusted, Forward, JOBS, JobOutcome, LogLine, PortSpec, ScaleOptions, Task, Verification, forward, launch,
    prepare_job, restart, scale, set_hold, unlock, verify,
};
use crate::process::{Streams, exec};
use crate::record::Deployed;
use crate::report::{CommandOutcome, Error, Hold, OperationKind, Pod};
use crate::source::Source;

impl Session {
    /// Sets the replica count of one workload. It warns where an autoscaler or the next apply would undo that.
    ///
    /// # Errors
    /// [The usual](Session#errors), [`Error::Blocked`] if claims would be lost, and [`Error::Incomplete`] if the wait fails.
    pub async fn scale(
        &self,
        header: &Header,
        target: &str,
        replicas: u32,
        options: &ScaleOptions,
    ) -> Result<Adjusted, Error> {
        scale(&Deployed::read(&self.begin(header), header).await?, target, replicas, options).await
    }

    /// Replaces the pods of these workloads by a rollout. No targets means all of the app's.
    ///
    /// # Errors
    /// [The usual](Session#errors), [`Error::Unavailable`] if one would not roll, and [`Error::Incomplete`] if the wait fails.
    pub async fn restart(&self, header: &Header, targets: &[String], wait: bool) -> Result<Vec<Adjusted>, Error> {
        restart(&Deployed::read(&self.begin(header), header).await?, targets, wait).await
    }

    /// Runs a program with exactly these arguments, and returns its exit code. No shell reads them.
    ///
    /// It has no deadline unless the session has a timeout.
    ///
    /// # Errors
    /// [The usual](Session#errors), and [`Error::Unavailable`] if the program cannot start or its exit code is lost.
    pub async fn exec(
        &self,
        pod: &Pod,
        container: Option<&str>,
        arguments: &[String],
        streams: Streams<'_>,
    ) -> Result<i32, Error> {
        let api = self.begin_open_ended(&Header::default()).hiding(&pod.secrets);
        api.bounded("the program", exec(&api, pod, container, arguments, streams)).await
    }

    /// Listens for these ports of a workload or a Service. No ports means all that it declares.
    ///
    /// # Errors
    /// [The usual](Session#errors), [`Error::Unavailable`] without a ready pod, and [`Error::System`] if a port is taken.
    pub async fn forward(&self, header: &Header, target: &str, ports: &[PortSpec]) -> Result<Forward, Error> {
        forward(&Deployed::read(&self.begin_open_ended(header), header).await?, target, ports).await
    }

    /// Runs a Job as the current revision has it, in place of the earlier one, or runs a CronJob now.
    ///
    /// `on_line` gets its log. At the deadline, which is the Job's `timeout` by default, the Job is stopped.
    ///
    /// # Errors
    /// [The usual](Session#errors), [`Error::Held`], and [`Error::Unavailable`] if the earlier one still runs. A Job that
    /// fails is no error.
    pub async fn run_job(
        &self,
        header: &Header,
        target: &str,
        on_line: impl Fn(LogLine) + Send + Sync,
    ) -> Result<JobOutcome, Error> {
        // A run that is under way may be waiting for this very Job.
        let app = Deployed::read_after_other_runs(&self.begin(header), header).await?;
        let item = app.select_one(target, JOBS)?;
        app.record.check_hold()?;
        let job = app.api.unless_cancelled(prepare_job(&app, item)).await?;
        let timeout = self.timeout.or(item.policy.timeout_seconds.map(Duration::from_secs));
        app.note(OperationKind::Run, &item.id.to_string()).await;
        launch(&app.api.with_deadline(timeout.unwrap_or(DEFAULT_TIMEOUT)), job, &on_line).await
    }

    /// The task of this name, or `None` if it names a Job or a CronJob instead.
    ///
    /// Tasks come from `source`. Without one they come from the record, and only those that run in a pod.
    ///
    /// # Errors
    /// [The usual](Session#errors), [`Error::Held`], and [`Error::Input`] if there is no such task.
    pub async fn task(&self, header: &Header, source: Option<&Source>, name: &str) -> Result<Option<Task>, Error> {
        let api = self.begin(header);
        api.unless_cancelled(Task::find(&api, header, source, name)).await
    }

    /// Runs a task with `more` after its own arguments, without input. Its output comes as events, and in the result.
    ///
    /// # Errors
    /// [The usual](Session#errors), and [`Error::Unavailable`] or [`Error::System`] if it cannot be started.
    pub async fn run_task(&self, task: &Task, more: &[String]) -> Result<CommandOutcome, Error> {
        task.capture(self.begin_open_ended(&task.header), more).await
    }

    /// Runs a task interactively, and returns its exit code.
    ///
    /// `streams` serve a task in a pod. One on this machine shares the streams of this process, and its Ctrl-C.
    /// Cancelling the session asks that one to end, and still waits for its code. The app's secrets are hidden in any
    /// output that goes to no terminal.
    ///
    /// # Errors
    /// [The usual](Session#errors), and [`Error::Unavailable`] or [`Error::System`] if it cannot be started.
    pub async fn attach_task(&self, task: &Task, more: &[String], streams: Streams<'_>) -> Result<i32, Error> {
        task.attach(self.begin_open_ended(&task.header), more, streams).await
    }

    /// Runs these checks now, and records their results. No names means those under `verify`, or else all.
    ///
    /// Checks come from `source`. Without one they come from the current revision, and none may run on this machine.
    ///
    /// # Errors
    /// [The usual](Session#errors), and [`Error::Input`] if there is no such check. A check that fails is no error.
    pub async fn verify(
        &self,
        header: &Header,
        source: Option<&Source>,
        names: &[String],
    ) -> Result<Verification, Error> {
        let api = self.begin(header);
        api.unless_cancelled(Box::pin(verify(&api, header, source, names))).await
    }

    /// Refuses every run but a rollback, with this reason, until it is called with none. Returns the earlier hold.
    ///
    /// # Errors
    /// [The usual](Session#errors), and [`Error::Locked`] if a run that is under way does not end in time.
    pub async fn hold(&self, header: &Header, reason: Option<&str>) -> Result<Option<Hold>, Error> {
        set_hold(&Deployed::read(&self.begin(header), header).await?, reason).await
    }

    /// Takes the lock away, and says who held it. A holder that is still alive stops writing within three seconds.
    ///
    /// # Errors
    /// [The usual](Session#errors), but it needs no record: a first apply holds the lock before there is one.
    pub async fn unlock(&self, header: &Header) -> Result<Option<String>, Error> {
        unlock(&self.begin(header), header).await
    }
}
