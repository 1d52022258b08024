//! Runs a Job now, and follows it to its end.

use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};
use tokio::time::sleep_until;
use towline_render::{Diagnostic, ObjectId, Role};

use super::logs::{LogOptions, OnLine, Reader};
use crate::cluster::{Api, Collection, Commit, Expect, Filter, PodQuery, Propagation, WatchEvent, Watcher};
use crate::object::{Health, Meta, State, health, kinds};
use crate::observe::await_gone;
use crate::plan::Desired;
use crate::record::{Deployed, Item, KindFilter, Store};
use crate::report::{Cause, Error};

/// How long stopping a Job may take, once the deadline has passed.
const STOPPING: Duration = Duration::from_secs(60);

pub(crate) const JOBS: KindFilter =
    KindFilter { what: "Job or CronJob", test: |id| matches!(id.group_kind(), kinds::JOB | kinds::CRON_JOB) };

/// How a Job ended. A failure is a value, not an error.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct JobOutcome {
    /// The Job that ran.
    pub job: ObjectId,
    /// How it ended.
    pub result: JobResult,
    /// For people; its wording may change.
    pub reason: String,
}

/// The end of a Job, by its conditions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum JobResult {
    /// It has completed.
    Succeeded,
    /// It has used up its attempts, or its policy has ended it.
    Failed,
    /// The session's deadline or the Job's own passed, and it was stopped.
    TimedOut,
    /// The session was cancelled, which does not stop a Job.
    StillRunning,
}

/// A Job to start.
pub(crate) struct Launch<'a> {
    pub jobs: Collection,
    pub job: Value,
    pub manager: &'a str,
    /// The Job of the same name that it replaces, unless that is still running. The caller has checked whose it is.
    pub earlier: Option<Value>,
}

pub(crate) async fn launch(api: &Api, launch: Launch<'_>, on_line: OnLine<'_>) -> Result<JobOutcome, Error> {
    let (jobs, id) = (launch.jobs.clone(), launch.jobs.id(launch.job.name()));
    let job = api.bounded(&format!("{id} to start"), start(api, launch)).await?;
    // Longer than the wait, so that the last lines can still be read when that has timed out.
    let logs = api.with_deadline(Duration::MAX);
    let reader = Reader { api: &logs, options: &LogOptions::default(), on_line };
    let (ended, has_ended) = tokio::sync::oneshot::channel::<()>();
    let wait = async {
        let verdict = tokio::select! {
            biased;
            () = api.cancel.cancelled() => Ok((JobResult::StillRunning, "interrupted; the Job goes on".into())),
            () = sleep_until(api.deadline.at()) => stop(api, &jobs, &job).await,
            verdict = conclusion(&logs, &jobs, &job) => verdict,
        };
        drop(ended);
        verdict
    };
    let queries = Vec::from_iter(PodQuery::of(&id, &job));
    let (verdict, followed) = futures::join!(wait, reader.follow(&queries, has_ended));
    // A log that cannot be read changes no outcome.
    if let Err(error) = followed {
        api.events.warn(&error.to_string());
    }
    let (result, reason) = verdict?;
    Ok(JobOutcome { job: id, result, reason })
}

/// The app's Job of this name as its current revision has it, or a run of its CronJob.
pub(crate) async fn prepare_job<'a>(app: &'a Deployed, item: &'a Item) -> Result<Launch<'a>, Error> {
    let (id, bundle) = (&item.id, Store::new(&app.api, &app.app).read_current(&app.record).await?);
    let jobs = Collection::of(&ObjectId { kind: kinds::JOB.1.into(), ..id.clone() });
    let manager = item.policy.field_manager.as_ref().unwrap_or(&app.record.declaration.settings.field_manager);
    if id.group_kind() == kinds::CRON_JOB {
        return Ok(Launch { jobs, job: from_schedule(&app.live(item).await?), manager, earlier: None });
    }
    let entry = bundle.entries.into_iter().find(|entry| item.policy.role == Role::Own && entry.object.id() == *id);
    let entry = entry.ok_or_else(|| {
        Diagnostic::new(format!("{id} is not one of the current revision's own objects"))
            .hint("declare and apply it first")
    })?;
    let mut desired = Desired::new(entry, jobs.clone(), &app.app, &bundle.settings, Some(item))?;
    // Without its mark, the next apply would take it for another Job and run that.
    item.workload.mark.iter().for_each(|mark| desired.mark_with(mark));
    let job = (**desired.creation()).clone();
    Ok(Launch { jobs, job, manager, earlier: app.find(item).await? })
}

async fn start(api: &Api, Launch { jobs, mut job, manager, earlier }: Launch<'_>) -> Result<Value, Error> {
    if job["spec"]["suspend"] == true {
        job.put(&["spec", "suspend"], false);
    }
    let id = jobs.id(job.name());
    if let Some(earlier) = earlier {
        if health::assess(&id, &earlier, health::Context::default()).state == State::Progressing {
            let namespace = earlier.meta("namespace");
            let hint = format!("wait until it has ended, or stop it with `kubectl delete -n {namespace} {id}`");
            return Err(Error::Unavailable(Diagnostic::new(format!("{id} is still running")).hint(hint)));
        }
        // The earlier Job, and its log, must not be lost to one that the server then refuses.
        match api.create(&jobs, &job, manager, Commit::DryRun).await {
            Err(error) if !error.is_conflict() => return Err(error.into()),
            _ => {}
        }
        api.events.step(&id, "delete the earlier one");
        delete(api, &jobs, &earlier).await?;
    }
    api.events.step(&id, "create");
    Ok(api.apply(&jobs, (&job, Expect::Absent), (manager, false), Commit::Store).await?)
}

/// With its pods, so that two runs never overlap.
async fn delete(api: &Api, jobs: &Collection, job: &Value) -> Result<(), Error> {
    match api.delete_exactly(jobs, job, Propagation::Foreground).await? {
        Some(lingering) => await_gone(api, jobs, lingering).await,
        None => Ok(()),
    }
}

async fn stop(api: &Api, jobs: &Collection, job: &Value) -> Result<(JobResult, String), Error> {
    let reason = match delete(&api.with_deadline(STOPPING), jobs, job).await {
        Ok(()) => "it was still running at the deadline, and was stopped".into(),
        Err(Error::Request(error)) if matches!(error.cause, Cause::Deadline(_)) => {
            format!("it was still running at the deadline, and was not seen to stop: {error}")
        }
        Err(error) => return Err(error),
    };
    Ok((JobResult::TimedOut, reason))
}

/// Only the Job's conditions decide: a failed pod may be retried, and one success may not be enough.
async fn conclusion(api: &Api, jobs: &Collection, started: &Value) -> Result<(JobResult, String), Error> {
    let id = jobs.id(started.name());
    let mut watcher = Watcher::new(api, jobs.clone(), Filter::name(&id.name));
    let mut reported = None;
    loop {
        let (job, is_gone) = match watcher.next().await? {
            WatchEvent::Listed { objects, .. } => (objects.first().map(|job| job.parse(&jobs.resource)), false),
            WatchEvent::Changed(job) => (Some(job), false),
            WatchEvent::Deleted(job) => (Some(job), true),
        };
        let deleted = || Error::Unavailable(Diagnostic::new(format!("{id} was deleted before it was seen to end")));
        let job = job.filter(|job| job.uid() == started.uid()).ok_or_else(deleted)?;
        let health = health::assess(&id, &job, health::Context::default());
        let health = Health { reason: api.events.redactor.scrub(&health.reason), ..health };
        if reported.replace(health.clone()).as_ref() != Some(&health) && health.state == State::Progressing {
            api.events.health(&id, &health);
        }
        let failure = job.holds("Failed").or(job.holds("FailureTarget"));
        let result = match health.state {
            State::Ready => JobResult::Succeeded,
            State::Failed if failure.is_some_and(|failure| failure["reason"] == "DeadlineExceeded") => {
                JobResult::TimedOut
            }
            State::Failed => JobResult::Failed,
            _ if is_gone => return Err(deleted()),
            _ => continue,
        };
        return Ok((result, health.reason));
    }
}

/// A run outside the schedule. The CronJob owns it, so it is cleared away with the others.
fn from_schedule(cron_job: &Value) -> Value {
    let template = &cron_job["spec"]["jobTemplate"];
    let mut job = json!({"apiVersion": "batch/v1", "kind": "Job", "spec": template["spec"]});
    for key in ["labels", "annotations"] {
        template["metadata"][key].entries().for_each(|(name, value)| job.put(&["metadata", key, name], value.clone()));
    }
    job.put(&["metadata", "name"], format!("{}-now-{:06}", cron_job.name(), fastrand::u32(..1_000_000)));
    job.put(&["metadata", "annotations", "cronjob.kubernetes.io/instantiate"], "manual");
    let (name, uid) = (cron_job.name(), cron_job.uid());
    let owner = json!({"apiVersion": "batch/v1", "kind": "CronJob", "name": name, "uid": uid, "controller": true});
    job.put(&["metadata", "ownerReferences"], vec![owner]);
    job
}
