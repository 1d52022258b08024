//! The entries of an app's history. Records store them as they are serialised here.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use towline_render::ObjectId;

use super::change::Action;
use super::effect::ImageChange;

/// A stop on applies.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Hold {
    /// As it was given.
    pub reason: String,
    /// The actor who set it.
    pub by: String,
    /// When it was set.
    pub since: Timestamp,
}

/// One run that wrote.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Revision {
    /// Counts up from 1.
    pub number: u64,
    /// What the run was asked to do.
    pub verb: Verb,
    /// How it ended.
    pub result: RevisionResult,
    /// The actor who ran it.
    pub by: String,
    /// When it took the lock.
    pub started: Timestamp,
    /// `None` while it runs, or if it was killed.
    pub finished: Option<Timestamp>,
    /// The git commit of the files.
    pub commit: Option<String>,
    /// The files had changes that were not committed.
    #[serde(default)]
    pub dirty: bool,
    /// The revision that a rollback went back to. 0 stands for what ran before the app adopted it.
    pub restores: Option<u64>,
    /// Empty for the whole app.
    pub targets: Vec<String>,
    /// What its plan was to do.
    pub changes: Counts,
    /// Why it failed, in one line.
    pub error: Option<String>,
    /// Objects outside its targets that an earlier run failed to deliver, and that no run has delivered since.
    #[serde(default)]
    pub unproven: Vec<ObjectId>,
    /// The latest result of each check that has judged it.
    #[serde(default)]
    pub checks: Vec<CheckResult>,
    /// What it is about.
    #[serde(flatten)]
    pub about: Description,
    /// The run over several environments that it was part of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) release: Option<Release>,
    /// The Secrets that hold its objects.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) parts: Vec<String>,
    /// The Secrets that hold the objects which it adopted, as they were before.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) adopted: Vec<String>,
    /// One of its `parts` has been deleted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) lost: bool,
    /// The caller named the revision that this one `restores`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) named: bool,
    /// The earlier revision that declared the very same, where this one only took back drift or changed no object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) repeats: Option<u64>,
    /// Of its commit, or of a later one that had nothing to change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) lineage: Option<Lineage>,
}

/// What tells people one revision from another. It holds no secret.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Description {
    /// As it was given, or else the subject of its commit.
    pub message: Option<String>,
    /// To the CI run that made it.
    pub link: Option<String>,
    /// Its remembered inputs, or else its images' tags, with a short digest where images are pinned.
    pub version: Option<String>,
    /// The images that it was to replace, each pair once.
    pub images: Vec<ImageChange>,
    /// The inputs that differ from those of the last revision that ended well.
    pub inputs: Vec<InputChange>,
    /// Where a promotion came from.
    pub promoted_from: Option<Promotion>,
}

/// An input that has got another value. Neither value is given if it is secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct InputChange {
    /// As the description declares it.
    pub name: String,
    /// As text. `None` too if it is new.
    pub from: Option<String>,
    /// As text.
    pub to: Option<String>,
}

/// A revision of another environment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Promotion {
    /// Its name.
    pub environment: String,
    /// In that environment's history.
    pub revision: u64,
}

/// One change on its way through several environments, however many runs that takes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Release {
    pub id: String,
    /// Those that it was to change.
    pub environments: Vec<String>,
}

/// Something that was done to a running app, and that made no revision.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Operation {
    /// What kind of thing it was.
    pub operation: OperationKind,
    /// What it was done to, for people.
    pub detail: String,
    /// The revision that was current.
    pub revision: u64,
    /// The actor who ran it.
    pub by: String,
    /// When it was begun.
    pub time: Timestamp,
    /// As it was given.
    pub message: Option<String>,
    /// To the CI run that did it.
    pub link: Option<String>,
}

/// The kinds of [`Operation`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum OperationKind {
    /// A replica count was set.
    Scale,
    /// Pods were replaced.
    Restart,
    /// A Job or a task was started.
    Run,
    /// The app was put on hold.
    Hold,
    /// Its hold was ended.
    Release,
    /// Its lock was taken away.
    Unlock,
}

/// What one run of a check has found. It holds no secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CheckResult {
    /// Its key under `checks`.
    pub name: String,
    /// False too if it could not be run, or had no data.
    pub passed: bool,
    /// What it saw, in one line for people.
    pub finding: String,
    /// When it ended.
    pub time: Timestamp,
}

/// What tells whether another commit is older, where git does not have this one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Lineage {
    pub commit: String,
    /// When it was committed, in seconds since the epoch.
    pub time: i64,
    pub branch: Option<String>,
    /// Short ids, the nearest first.
    pub ancestors: Vec<String>,
    /// The whole app is as this commit has it. Where that is not stored, the revision's own keys tell.
    #[serde(default, rename = "exact", skip_serializing_if = "Option::is_none")]
    pub is_exact: Option<bool>,
}

impl Revision {
    /// Whether it is a state to go back to.
    pub fn is_good(&self) -> bool {
        !self.verb.removes() && self.result.is_success() && !self.lost
    }

    /// The newest commit that is known to declare it.
    pub(crate) fn newest_commit(&self) -> Option<&String> {
        self.lineage.as_ref().map(|lineage| &lineage.commit).or(self.commit.as_ref())
    }

    /// The commit whose files, with no change and as a whole, give this revision.
    pub(crate) fn exact_commit(&self) -> Option<&String> {
        let is_exact = self.lineage.as_ref().and_then(|lineage| lineage.is_exact);
        self.newest_commit().filter(|_| is_exact.unwrap_or(!self.dirty && self.targets.is_empty()))
    }

    /// Whether it has objects to restore, which a delete of the whole app has not.
    pub(crate) fn is_restorable(&self) -> bool {
        !self.lost && (!self.verb.removes() || !self.targets.is_empty())
    }

    /// Whether it went back to an earlier revision, which leaves commands as they are on purpose.
    pub(crate) fn is_finished_rollback(&self) -> bool {
        self.restores.is_some() && self.result.is_success()
    }

    /// Whether all that it holds has reached the cluster.
    pub(crate) fn is_delivered(&self) -> bool {
        self.result.is_success() && self.unproven.is_empty()
    }

    /// For callers, to whom the way in which it is stored is no promise.
    pub(crate) fn shown(&self) -> Self {
        Self {
            parts: Vec::new(),
            adopted: Vec::new(),
            lost: false,
            named: false,
            repeats: None,
            lineage: None,
            release: None,
            ..self.clone()
        }
    }
}

impl CheckResult {
    /// Puts it in place of the earlier result of the same check.
    pub(crate) fn replace_in(self, results: &mut Vec<Self>) {
        results.retain(|earlier| earlier.name != self.name);
        results.push(self);
    }
}

/// The kind of run that made a revision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Verb {
    /// Brings the cluster to the declared state.
    Apply,
    /// An apply that refuses objects which exist.
    Create,
    /// Deletes each object and creates it again.
    Recreate,
    /// Applies a stored revision.
    Rollback,
    /// An apply with the inputs and images that another environment has proved.
    Promote,
    /// Goes on with the revision whose canary had stopped.
    Continue,
    /// Deletes what the record lists.
    Delete,
    /// Leaves what the record lists running, as nobody's.
    Disown,
}

impl Verb {
    /// Whether it takes objects out of the app, and declares none.
    pub(crate) fn removes(self) -> bool {
        matches!(self, Self::Delete | Self::Disown)
    }
}

/// How the run that made a revision ended, if it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum RevisionResult {
    /// Under way, or killed and not yet followed by another run.
    Running,
    /// Everything was written and became healthy.
    Succeeded,
    /// Everything was written, and the run did not wait for health.
    Unverified,
    /// Something was refused, did not become healthy, or ran out of time.
    Failed,
    /// It was cancelled or killed, or lost its lock.
    Interrupted,
    /// Its canary stopped at an `approve` step.
    Paused,
}

impl RevisionResult {
    pub(crate) fn is_success(self) -> bool {
        matches!(self, Self::Succeeded | Self::Unverified)
    }
}

/// How many objects a plan treats in each way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Counts {
    /// New objects.
    pub create: usize,
    /// Objects that are changed in place, or whose fields are given up.
    pub update: usize,
    /// Objects that are deleted and created again.
    pub replace: usize,
    /// Objects that go.
    pub delete: usize,
    /// Objects that are no longer declared, and that a guard keeps.
    pub keep: usize,
    /// Objects that are as declared.
    pub unchanged: usize,
}

impl Counts {
    pub(crate) fn of(actions: impl Iterator<Item = Action>) -> Self {
        let mut counts = Self::default();
        for action in actions {
            *match action {
                Action::Create => &mut counts.create,
                Action::Update | Action::Release => &mut counts.update,
                Action::Replace => &mut counts.replace,
                Action::Delete => &mut counts.delete,
                Action::Keep => &mut counts.keep,
                Action::Unchanged => &mut counts.unchanged,
            } += 1;
        }
        counts
    }
}
