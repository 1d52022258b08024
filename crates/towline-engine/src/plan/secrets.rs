//! Which text a run must hide.

use std::collections::BTreeSet;

use serde_json::Value;
use towline_render::Bundle;

use super::Desired;
use crate::cluster::Api;
use crate::kinds;
use crate::record::Record;
use crate::redact::Redactor;

/// Teaches the run's redactor every secret, and returns one that knows those that may be outside Secrets.
pub(super) fn learn(api: &Api, bundle: &Bundle, base: &Record) -> Redactor {
    let sensitive = Redactor::default();
    for text in bundle.sensitive.iter().chain(&base.sensitive) {
        sensitive.learn(text.as_bytes());
        api.events.redactor.learn(text.as_bytes());
    }
    let objects = bundle.entries.iter().flat_map(|entry| entry.creation.iter().chain([&entry.object]));
    objects
        .filter(|object| (object.group(), object.kind()) == kinds::SECRET)
        .for_each(|secret| api.events.redactor.learn_secret(secret.json()));
    sensitive
}

/// The secret text that objects other than Secrets hold now, or will after this run.
///
/// `objects` are the declared ones, each with its live state. A run on targets has only some, and so forgets nothing.
pub(super) fn exposed<'a>(
    bundle: &Bundle,
    base: &Record,
    objects: impl Iterator<Item = (&'a Desired, Option<Value>)>,
    is_partial: bool,
) -> BTreeSet<String> {
    if bundle.sensitive.is_empty() && base.sensitive.is_empty() {
        return BTreeSet::new();
    }
    let mut texts = Vec::new();
    for (desired, live) in objects.filter(|(desired, _)| desired.id.group_kind() != kinds::SECRET) {
        texts.extend(live.iter().chain([&*desired.payload, &**desired.creation()]).map(Value::to_string));
    }
    let is_exposed = |secret: &&String| {
        let redactor = Redactor::default();
        redactor.learn(secret.as_bytes());
        texts.iter().any(|text| redactor.finds(text))
    };
    let unseen = base.sensitive.iter().filter(|_| is_partial);
    bundle.sensitive.iter().chain(&base.sensitive).filter(is_exposed).chain(unseen).cloned().collect()
}
