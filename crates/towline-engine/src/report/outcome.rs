//! What a run did, and what it did not.

use std::collections::BTreeMap;

use serde::Serialize;
use towline_render::ObjectId;
use towline_render::endpoints::Endpoint;

use super::canary::Canary;
use super::change::{Action, Blocker};
use super::error::Error;
use super::request::RequestError;
use super::revision::{CheckResult, RevisionResult, Verb};
use crate::object::{AppId, Health};

/// What a delivery did, and what it did not.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Outcome {
    /// The app that was delivered.
    pub app: AppId,
    /// The environment that the record names.
    pub environment: Option<String>,
    /// What was asked for.
    pub verb: Verb,
    /// The revision that the run made. `None` if it had nothing to write.
    pub revision: Option<u64>,
    /// How the run ended.
    pub result: RevisionResult,
    /// What stopped the run from outside, if anything did.
    pub halt: Option<Halt>,
    /// Each object, command and hook of the plan.
    pub objects: Vec<ObjectOutcome>,
    /// The commands that ran to their end, in that order.
    pub commands: Vec<CommandOutcome>,
    /// The checks that ran to their end, in that order.
    pub checks: Vec<CheckResult>,
    /// The run's canary, as it has left it.
    pub canary: Option<Canary>,
    /// Where the app can be reached, after a run that ended well. Empty if it wrote without waiting.
    pub endpoints: Vec<Endpoint>,
    /// After a run that ended well, the notes of each chart that it changed, by the chart's name. Secrets are hidden.
    pub notes: BTreeMap<String, String>,
    /// Empty if it ended well.
    pub failures: Vec<Failure>,
    /// The revision that a rollback would go back to. 0 stands for what ran before the app adopted it.
    pub last_good: Option<u64>,
    /// The rollback that followed a failure.
    pub rollback: Option<Box<Outcome>>,
}

/// What can stop a delivery from outside.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Halt {
    /// The run's time was up.
    Deadline,
    /// The session's token was cancelled.
    Cancelled,
    /// Another run or `unlock` took the lock away.
    LockLost,
}

/// What became of one object.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ObjectOutcome {
    /// The object. A command has the kind `Command`.
    pub object: ObjectId,
    /// What the plan was to do, or `Keep` if a second look spared it.
    pub action: Action,
    /// How far that got.
    pub progress: Progress,
    /// As last seen, for an object that was waited for.
    pub health: Option<Health>,
}

/// How far a delivery got with one object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Progress {
    /// Nothing was sent for it.
    NotStarted,
    /// A write was sent, and the run ended before it was confirmed.
    Started,
    /// It is written, and was not seen to become healthy.
    Written,
    /// All that was planned for it has happened.
    Done,
    /// Its write or its delete was refused.
    Refused,
    /// It is written, and has failed.
    Unhealthy,
}

/// Why an object, or the run, has failed. No part of it holds a secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Failure {
    /// `None` if it is about the run as a whole.
    pub object: Option<ObjectId>,
    /// What went wrong, in one line.
    pub message: String,
    /// The pod and container at fault, or the server's own words.
    pub cause: Option<String>,
    /// The last lines of that container's log.
    pub log: Vec<String>,
    /// The latest warning events.
    pub events: Vec<String>,
    /// What this means for the app's users.
    pub consequence: Option<String>,
}

impl Failure {
    pub(crate) fn of_run(message: String) -> Self {
        Self { object: None, message, cause: None, log: Vec::new(), events: Vec::new(), consequence: None }
    }

    pub(crate) fn new(id: &ObjectId, message: String) -> Self {
        Self { object: Some(id.clone()), ..Self::of_run(message) }
    }

    pub(crate) fn describe_all(failures: &[Self]) -> String {
        failures.iter().map(|failure| failure.message.as_str()).collect::<Vec<_>>().join("\n")
    }

    pub(crate) fn of_request(id: &ObjectId, error: &RequestError) -> Self {
        Self::new(id, error.to_string())
    }

    pub(crate) fn of_blocker(Blocker { object, diagnostic, .. }: &Blocker) -> Self {
        let cause = Some(diagnostic.details.join("\n")).filter(|details| !details.is_empty());
        Self { cause, ..Self::new(object, diagnostic.message.clone()) }
    }
}

impl Outcome {
    /// Also true for a run that wrote everything and did not wait for health.
    pub fn is_success(&self) -> bool {
        self.result.is_success()
    }

    pub(crate) fn fail(&mut self, failure: Failure) {
        if self.is_success() || self.result == RevisionResult::Paused {
            self.result = RevisionResult::Failed;
        }
        self.failures.push(failure);
    }

    pub(crate) fn into_result(self) -> Result<Self, Error> {
        match self.result {
            RevisionResult::Paused => Err(Error::Paused(self.into())),
            _ if self.is_success() => Ok(self),
            _ => Err(Error::Failed(self.into())),
        }
    }
}

/// What a command said, and how it ended. No part of it holds a secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CommandOutcome {
    /// The command's name in the description.
    pub name: String,
    /// As a shell reports it.
    pub exit_code: i32,
    /// The last 64 KiB.
    pub stdout: String,
    /// The last 64 KiB.
    pub stderr: String,
}

impl CommandOutcome {
    /// What is most likely to say why it has failed.
    pub(crate) fn last_lines(&self) -> Vec<String> {
        const LINES: usize = 10;
        let said = if self.stderr.trim().is_empty() { &self.stdout } else { &self.stderr };
        said.lines().skip(said.lines().count().saturating_sub(LINES)).map(String::from).collect()
    }
}
