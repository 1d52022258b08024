//! The key of a saved plan's digests. The file holds only a part of it, so that it lets no guess at a secret be tested.

use serde::{Deserialize, Serialize};

use crate::cluster::{Api, Collection};
use crate::object::{Key, Meta};
use crate::record::Baseline;
use crate::report::Error;

/// Where the other part of the key is.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum KeyedBy {
    /// The record's key. Format 1 knows no other, and has the salt alone before a first install.
    #[default]
    Record,
    /// Before a first install, the uid of the namespace `default`, which Towline never prints.
    Namespace,
    /// This account may not read that, so the digests leave the secrets out.
    Nothing,
}

#[derive(Clone)]
pub(crate) struct SavedKey {
    pub salt: Key,
    pub keyed_by: KeyedBy,
    pub key: Key,
}

impl SavedKey {
    pub async fn generate(api: &Api, baseline: &Baseline, has_secrets: bool) -> Result<Self, Error> {
        let keyed_by = if baseline.stored.is_none() && has_secrets { KeyedBy::Namespace } else { KeyedBy::Record };
        let salt = Key::generate()?;
        match Self::restore(api, baseline, salt.clone(), keyed_by).await {
            Err(Error::Request(error)) if error.is_forbidden() => {
                Self::restore(api, baseline, salt, KeyedBy::Nothing).await
            }
            result => result,
        }
    }

    pub async fn restore(api: &Api, baseline: &Baseline, salt: Key, keyed_by: KeyedBy) -> Result<Self, Error> {
        let (keyed_by, other) = match keyed_by {
            KeyedBy::Record => (keyed_by, baseline.record().map(|record| record.key.clone())),
            KeyedBy::Namespace => match api.get(&Collection::namespaces(), "default").await? {
                Some(namespace) => (keyed_by, Some(Key::from(namespace.uid()))),
                None => (KeyedBy::Nothing, None),
            },
            KeyedBy::Nothing => (keyed_by, None),
        };
        Ok(Self { key: other.map_or_else(|| salt.clone(), |other| salt.with(&other)), salt, keyed_by })
    }
}
