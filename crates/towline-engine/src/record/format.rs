//! The stored form of a record. Every later version must read what an earlier one wrote.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use towline_render::{Command, ObjectId, Policy, Settings, Stack};

use crate::Error;
use crate::digest::{Digest, Key};

/// The head of a record: all that a plan needs, in one read.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Record {
    /// For all digests, and for the marks that roll pods.
    pub key: Key,
    #[serde(default)]
    pub declaration: Declaration,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hold: Option<Hold>,
    /// Oldest first.
    pub revisions: Vec<Revision>,
    /// Every object that may exist because of this app, ordered by identity.
    pub inventory: Vec<Item>,
    /// Ordered by name. One that is no longer declared stays until its `delete` has run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<CommandItem>,
    /// The remembered inputs of the last good revision.
    #[serde(default)]
    pub remembered: BTreeMap<String, Value>,
    /// Secret text that objects other than Secrets may hold, so that a diff still hides it once it is outdated.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub sensitive: BTreeSet<String>,
}

impl Record {
    pub fn new() -> Result<Self, Error> {
        Ok(Self {
            key: Key::generate()?,
            declaration: Declaration::default(),
            hold: None,
            revisions: Vec::new(),
            inventory: Vec::new(),
            commands: Vec::new(),
            remembered: BTreeMap::new(),
            sensitive: BTreeSet::new(),
        })
    }

    pub fn item(&self, id: &ObjectId) -> Option<&Item> {
        self.inventory.binary_search_by(|item| item.id.cmp(id)).ok().map(|index| &self.inventory[index])
    }

    pub fn current(&self) -> Option<&Revision> {
        self.revisions.last()
    }

    pub fn next_number(&self) -> u64 {
        self.current().map_or(0, |revision| revision.number).saturating_add(1)
    }

    /// Whether to restore this revision is to go back to before the object was adopted.
    pub fn precedes_adoption(&self, restored: u64, item: &Item) -> bool {
        let revision = |number| self.revisions.iter().find(|revision| revision.number == number);
        item.adoption.is_some_and(|adoption| {
            // What a failed run did is taken back, though runs on targets have carried it along since.
            let is_carried = revision(restored).is_some_and(|revision| revision.unproven.contains(&item.id))
                && revision(adoption.revision).is_some_and(|revision| !revision.result.is_success());
            restored < adoption.revision || is_carried
        })
    }

    /// Whether this must be stored even if no object is written. Digests only save requests, so they do not count.
    pub fn says_more_than(&self, stored: &Self) -> bool {
        let differ = |(one, other): (&Item, &Item)| {
            (&one.id, &one.api_version, one.standing, &one.origin, &one.needs, &one.policy)
                != (&other.id, &other.api_version, other.standing, &other.origin, &other.needs, &other.policy)
        };
        // An ephemeral environment that is still being applied must not expire merely because nothing changes.
        let is_ageing =
            stored.expires().zip(self.declaration.settings.ephemeral_seconds).is_some_and(|(expires, lifetime)| {
                expires.duration_since(Timestamp::now()).as_secs_f64() < 0.9 * lifetime as f64
            });
        is_ageing
            || self.declaration != stored.declaration
            || !self.commands.iter().map(CommandItem::portable).eq(stored.commands.iter().map(CommandItem::portable))
            || self.inventory.len() != stored.inventory.len()
            || self.inventory.iter().zip(&stored.inventory).any(differ)
    }

    /// When an ephemeral environment may be deleted.
    pub fn expires(&self) -> Option<Timestamp> {
        let lifetime = std::time::Duration::from_secs(self.declaration.settings.ephemeral_seconds?);
        self.revisions.iter().rfind(|revision| revision.verb != Verb::Delete)?.started.checked_add(lifetime).ok()
    }

    /// Drops the oldest revisions, but never the last good one: a row of failures must not cost the way back.
    pub fn trim(&mut self) {
        let mut good = self.revisions.iter().rev().filter(|revision| revision.is_good());
        // A rollback looks further back for the objects that a revision holds unproven.
        let before_failure =
            good.clone().skip_while(|revision| revision.is_delivered()).find(|revision| revision.is_delivered());
        let spared = [good.next(), before_failure].map(|revision| revision.map(|revision| revision.number));
        let first_kept = self.revisions.len().saturating_sub(self.declaration.settings.history.max(2));
        let mut position = 0;
        self.revisions.retain(|revision| {
            position += 1;
            position > first_kept || spared.contains(&Some(revision.number))
        });
    }
}

/// What the newest revision says of the app as a whole, for commands that run without its files.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Declaration {
    pub environment: Option<String>,
    pub settings: Settings,
    pub stacks: BTreeMap<String, Stack>,
}

/// One object of the inventory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Item {
    #[serde(flatten)]
    pub id: ObjectId,
    pub api_version: String,
    pub standing: Standing,
    /// The name in the description that it came from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub policy: Policy,
    /// The field managers that we wrote it as. There are several until a change of name has been carried out.
    pub managers: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    /// Of the payload and policy that were last delivered in full.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub payload: Option<Digest>,
    /// Of the object as that delivery left it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content: Option<Digest>,
    /// Of the payload with which this Job last succeeded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub succeeded: Option<Digest>,
    /// An autoscaler had the replica count.
    #[serde(default, skip_serializing_if = "is_default")]
    pub autoscaled: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unmarked: Option<Unmarked>,
    /// Live values of ceded fields, held while the object is replaced so that an interruption cannot lose them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub carried: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cue: Option<Cue>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adoption: Option<Adoption>,
    /// A run set out to change or delete it, and no run that covers it has ended well since.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unproven: bool,
}

/// The object existed before it was the app's, so going back to before that must not delete it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Adoption {
    pub revision: u64,
    /// A rollback has gone back past that revision. Nobody asked for a delete, so later runs keep the object too.
    pub undone: bool,
}

/// What tells whether a hook is due.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cue {
    /// Of its chart's inputs and objects, as last planned.
    pub chart: Option<Digest>,
    /// Of the hook's own images, which a transform or a pin may change by themselves.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub images: Option<Digest>,
    /// The events for which it was planned and has not yet succeeded.
    pub owes: Vec<towline_render::HookEvent>,
}

impl Item {
    /// A declared object of which nothing is known yet.
    pub fn new(id: ObjectId, api_version: String, policy: Policy) -> Self {
        Self {
            id,
            api_version,
            standing: Standing::Declared,
            origin: None,
            needs: Vec::new(),
            policy,
            managers: Vec::new(),
            uid: None,
            payload: None,
            content: None,
            succeeded: None,
            autoscaled: false,
            unmarked: None,
            carried: None,
            cue: None,
            adoption: None,
            unproven: false,
        }
    }

    /// Notes an adoption. To declare an object again whose adoption was rolled back is one too.
    pub fn declare_in(&mut self, revision: u64, is_adopted: bool) {
        if is_adopted || self.adoption.is_some_and(|adoption| adoption.undone) {
            self.adoption = Some(Adoption { revision, undone: false });
        }
    }
}

/// One of the description's commands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct CommandItem {
    pub command: Command,
    /// It has succeeded once, so a change runs `update` and its end runs `delete`.
    pub created: bool,
    /// Of the form in which it last ran, if that run succeeded.
    pub succeeded: Option<Digest>,
}

impl CommandItem {
    /// Without what differs between two checkouts of the same files.
    fn portable(&self) -> Command {
        let mut command = self.command.clone();
        command.folder = None;
        command
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Standing {
    Declared,
    /// No longer declared, and still to be deleted.
    Retired,
    /// No longer declared, and left in the cluster by a guard.
    Kept,
}

/// An adopted workload, whose pods must not restart merely to get our config mark.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Unmarked {
    /// Of its template and config at adoption. The first change of either ends this state.
    pub basis: Digest,
    /// The mark that it came with, if any.
    pub mark: Option<String>,
}

/// A stop on applies.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Hold {
    pub reason: String,
    pub by: String,
    pub since: Timestamp,
}

/// One run that wrote.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Revision {
    pub number: u64,
    pub verb: Verb,
    pub result: RevisionResult,
    pub by: String,
    pub started: Timestamp,
    pub finished: Option<Timestamp>,
    /// The git commit of the files.
    pub commit: Option<String>,
    /// The revision that a rollback went back to.
    pub restores: Option<u64>,
    pub targets: Vec<String>,
    pub changes: Counts,
    /// Why it failed, in one line.
    pub error: Option<String>,
    /// For a run on targets that ended well: the other objects that a run which did not had set out to change.
    #[serde(default)]
    pub unproven: Vec<ObjectId>,
    /// The Secrets that hold its objects.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) parts: Vec<String>,
}

impl Revision {
    /// Whether it is a state to go back to.
    pub fn is_good(&self) -> bool {
        self.verb != Verb::Delete && self.result.is_success()
    }

    /// Whether all that it holds has reached the cluster.
    pub(crate) fn is_delivered(&self) -> bool {
        self.result.is_success() && self.unproven.is_empty()
    }

    /// For callers, to whom the way in which it is stored is no promise.
    pub(crate) fn shown(&self) -> Self {
        Self { parts: Vec::new(), ..self.clone() }
    }
}

/// The kind of run that made a revision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Verb {
    Apply,
    Create,
    Recreate,
    Rollback,
    Delete,
}

/// How the run that made a revision ended, if it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum RevisionResult {
    /// Under way, or killed and not yet followed by another run.
    Running,
    Succeeded,
    /// Everything was written, and the run did not wait for health.
    Unverified,
    Failed,
    Interrupted,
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
    pub create: usize,
    pub update: usize,
    pub replace: usize,
    pub delete: usize,
    pub keep: usize,
    pub unchanged: usize,
}
