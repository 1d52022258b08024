//! The stored form of a record. Every later version must read what an earlier one wrote.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use towline_render::internal::{SecretTexts, exposed};
use towline_render::{Bundle, Command, Diagnostic, Header, ObjectId, Settings, Stack};

use super::canary::CanaryRecord;
use super::item::{Item, Standing};
use super::past_secrets::PastSecrets;
use crate::object::{Digest, Key};
use crate::report::{Error, Hold, Revision, RevisionResult};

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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub canary: Option<CanaryRecord>,
    /// Oldest first.
    pub revisions: Vec<Revision>,
    /// Every object that may exist because of this app, ordered by identity.
    pub inventory: Vec<Item>,
    /// Ordered by name. One that is no longer declared stays until its `delete` has run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<CommandItem>,
    /// Of the last good revision, to tell what the next one changes.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub inputs: BTreeMap<String, KnownInput>,
    /// The remembered inputs of the last good revision.
    #[serde(default)]
    pub remembered: BTreeMap<String, Value>,
    /// The names of those that are secret, which a value does not show once it has left its encrypted file.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub remembered_secrets: BTreeSet<String>,
    /// The names of those that a rollback of some targets may have gone back on. The next apply must be given them.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub unsettled: BTreeSet<String>,
    #[serde(default)]
    pub past_secrets: PastSecrets,
    /// What format 1 kept in place of the two above: secret text that objects other than Secrets held. The next run
    /// moves it to the past secrets.
    #[serde(default, skip_serializing_if = "SecretTexts::is_empty", with = "exposed")]
    pub sensitive: SecretTexts,
}

impl Record {
    pub fn new() -> Result<Self, Error> {
        Ok(Self {
            key: Key::generate()?,
            declaration: Declaration::default(),
            hold: None,
            canary: None,
            revisions: Vec::new(),
            inventory: Vec::new(),
            commands: Vec::new(),
            inputs: BTreeMap::new(),
            remembered: BTreeMap::new(),
            remembered_secrets: BTreeSet::new(),
            unsettled: BTreeSet::new(),
            past_secrets: PastSecrets::default(),
            sensitive: SecretTexts::default(),
        })
    }

    /// The names of the remembered inputs that are secret.
    pub fn secret_inputs(&self) -> BTreeSet<String> {
        let is_secret = |(name, value): &(&String, &Value)| {
            self.remembered_secrets.contains(*name)
                || self.sensitive.expose().contains(value.as_str().unwrap_or(&value.to_string()))
        };
        self.remembered.iter().filter(is_secret).map(|(name, _)| name.clone()).collect()
    }

    pub fn item(&self, id: &ObjectId) -> Option<&Item> {
        self.inventory.binary_search_by(|item| item.id.cmp(id)).ok().map(|index| &self.inventory[index])
    }

    pub fn current(&self) -> Option<&Revision> {
        self.revisions.last()
    }

    /// The revision whose files the app was last brought to, as a whole or in part.
    pub fn last_from_files(&self) -> Option<&Revision> {
        let only_takes_back = |revision: &Revision| revision.restores.is_some() || revision.verb.removes();
        self.revisions.iter().rfind(|revision| revision.targets.is_empty() || !only_takes_back(revision))
    }

    pub fn revision(&self, number: u64) -> Option<&Revision> {
        self.revisions.iter().find(|revision| revision.number == number)
    }

    /// Where a rollback goes that names no revision. It is 0 for what ran before an adoption, if nothing else is good.
    ///
    /// The same command again has the same goal, and so never leads back to what the first one left.
    pub fn way_back(&self) -> Option<u64> {
        let current = self.current()?;
        let is_stored = |number: &u64| *number == 0 || self.revision(*number).is_some_and(Revision::is_restorable);
        let good_before = |number: u64| {
            self.revisions.iter().rfind(|one| one.number < number && one.is_good()).map(|good| good.number)
        };
        // To go back to a revision that declares the same would change nothing.
        let first = current.repeats.filter(|_| current.is_good());
        let last_good = || first.and_then(good_before).or_else(|| good_before(current.number));
        current
            .restores
            .filter(|_| !current.named)
            .filter(is_stored)
            .or_else(last_good)
            .or(self.began_by_adopting().then_some(0))
    }

    /// Whether there is a state before the first revision to go back to.
    pub fn began_by_adopting(&self) -> bool {
        let untrimmed = (1..).zip(&self.revisions).take_while(|(number, revision)| revision.number == *number);
        let mut decisive =
            untrimmed.map(|(_, revision)| revision).filter(|one| !one.adopted.is_empty() || one.result.is_success());
        decisive.next().is_some_and(|revision| !revision.adopted.is_empty())
    }

    /// Whether a run is under way, or was killed.
    pub fn is_open(&self) -> bool {
        self.current().is_some_and(|revision| revision.result == RevisionResult::Running)
    }

    /// `revision` is one that the caller has seen try it.
    pub fn require_canary(&self, revision: Option<u64>) -> Result<&CanaryRecord, Error> {
        let refuse = |message: String| {
            Error::Unavailable(Diagnostic::new(message).hint("`towline history` shows what has happened"))
        };
        let canary = self.canary.as_ref().ok_or_else(|| refuse("the app has no canary".into()))?;
        let own = canary.progress.revision;
        match revision.filter(|revision| !(own..self.next_number()).contains(revision)) {
            Some(other) => Err(refuse(format!("the canary is that of revision {own}, and not of {other}"))),
            None => Ok(canary),
        }
    }

    pub fn check_hold(&self) -> Result<(), Error> {
        self.hold.clone().map_or(Ok(()), |hold| Err(Error::Held(hold)))
    }

    /// The app as the record declares it, with nothing in it.
    pub fn without_objects(&self, header: &Header) -> Bundle {
        let mut bundle = Bundle::default();
        bundle.header = header.clone();
        bundle.header.environment.clone_from(&self.declaration.environment);
        bundle.settings = self.declaration.settings.clone();
        bundle.stacks = self.declaration.stacks.clone();
        bundle
    }

    pub fn next_number(&self) -> u64 {
        self.current().map_or(0, |revision| revision.number).saturating_add(1)
    }

    /// Whether to restore this revision is to go back to before the object was adopted.
    pub fn precedes_adoption(&self, restored: u64, item: &Item) -> bool {
        let revision = |number| self.revision(number);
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
                || one.secret.clone().unwrap_or_default() != other.secret.clone().unwrap_or_default()
                // Where none is stored, as in format 1, the revision tells the file.
                || (other.file.is_some() && one.file != other.file)
        };
        // An ephemeral environment that is still being applied must not expire merely because nothing changes.
        let is_ageing =
            stored.expires().zip(self.declaration.settings.ephemeral_seconds).is_some_and(|(expires, lifetime)| {
                expires.duration_since(Timestamp::now()).as_secs_f64() < 0.9 * lifetime as f64
            });
        is_ageing
            || self.declaration != stored.declaration
            || !self.commands.iter().map(CommandItem::portable).eq(stored.commands.iter().map(CommandItem::portable))
            || self.certain().count() != stored.certain().count()
            || self.certain().zip(stored.certain()).any(differ)
    }

    /// Without the objects that are recorded only in case a late write creates them.
    fn certain(&self) -> impl Iterator<Item = &Item> {
        self.inventory
            .iter()
            .filter(|item| item.standing != Standing::Retired || item.written.uid.is_some() || item.unproven)
    }

    /// When an ephemeral environment may be deleted.
    pub fn expires(&self) -> Option<Timestamp> {
        let lifetime = std::time::Duration::from_secs(self.declaration.settings.ephemeral_seconds?);
        self.revisions.iter().rfind(|revision| !revision.verb.removes())?.started.checked_add(lifetime).ok()
    }

    /// Drops the oldest revisions, but never the last good one: a row of failures must not cost the way back.
    pub fn trim(&mut self) {
        let mut good = self.revisions.iter().rev().filter(|revision| revision.is_good());
        // A rollback looks further back for the objects that a revision holds unproven.
        let before_failure =
            good.clone().skip_while(|revision| revision.is_delivered()).find(|revision| revision.is_delivered());
        let [last_good, before_failure] = [good.next(), before_failure].map(|good| good.map(|good| good.number));
        let spared = [last_good, before_failure, self.way_back()];
        let first_kept = self.revisions.len().saturating_sub(self.declaration.settings.history.max(2));
        let mut position = 0;
        self.revisions.retain(|revision| {
            position += 1;
            let undoes_adoption = !revision.adopted.is_empty() && Some(revision.number) > last_good;
            position > first_kept || spared.contains(&Some(revision.number)) || undoes_adoption
        });
        self.past_secrets.trim(self.revisions.first().map_or(0, |oldest| oldest.number));
    }
}

/// What the newest revision says of the app as a whole, for commands that run without its files.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Declaration {
    pub environment: Option<String>,
    pub settings: Settings,
    pub stacks: BTreeMap<String, Stack>,
    /// Of the checks and their Jobs, so that a change of those alone makes a revision.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checks: Option<Digest>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct KnownInput {
    pub digest: Digest,
    /// The beginning of its value, unless that is secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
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
