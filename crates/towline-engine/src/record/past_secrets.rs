//! The secret values that an app has had and no longer has. Its old pods may still print them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;
use towline_render::internal::{SecretTexts, exposed};

use crate::object::{Digest, Key};

/// Kept in the head of the record, so that no command needs to read the earlier revisions.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct PastSecrets {
    /// Of the current revision's values. It tells a run whether any of them goes.
    current: Option<Digest>,
    /// The first revision whose values are accounted for. Those that format 1 stored are not.
    since: Option<u64>,
    /// By the last revision that had them.
    values: BTreeMap<u64, Values>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
struct Values(#[serde(with = "exposed")] SecretTexts);

impl PastSecrets {
    pub fn texts(&self) -> impl Iterator<Item = &String> {
        self.values.values().flat_map(|values| values.0.expose())
    }

    pub fn are_current(&self, key: &Key, texts: &SecretTexts) -> bool {
        self.current == Some(key.digest([&json!(texts.expose())]))
    }

    pub fn covers(&self, revision: u64) -> bool {
        self.since.is_some_and(|since| since <= revision)
    }

    /// The state once `new` has taken the place of `old`, which the revision of this number had.
    pub fn replace(&mut self, key: &Key, revision: u64, old: &SecretTexts, new: &SecretTexts) {
        self.values.entry(revision).or_default().0.extend(old.expose().difference(new.expose()).cloned());
        self.values.retain(|_, values| !values.0.is_empty());
        self.current = Some(key.digest([&json!(new.expose())]));
        self.since.get_or_insert(revision);
    }

    /// A value may also be in a revision before the last that had it. `oldest` is the first that is kept.
    pub fn trim(&mut self, oldest: u64) {
        // What ran before the first revision counts with that one.
        self.values.retain(|revision, _| (*revision).max(1) >= oldest);
    }
}
