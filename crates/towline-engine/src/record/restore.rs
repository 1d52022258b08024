//! The state that a rollback goes back to.

use std::collections::BTreeSet;

use towline_render::{Bundle, Diagnostic, Entry};

use super::format::Record;
use super::store::Store;
use crate::object::{Stacks, kinds};
use crate::report::{Error, Revision};

/// The revision with this number as it was, or else the last good one before the current.
pub(crate) async fn read_restored(
    store: &Store<'_>,
    record: &Record,
    number: Option<u64>,
    targets: &[String],
) -> Result<(u64, Bundle), Error> {
    let revision = choose(record, number)?;
    let mut bundle = store.read_bundle(revision).await?;
    if number.is_none() && !revision.unproven.is_empty() {
        leave_out_failures(|revision| store.read_bundle(revision), record, revision, &mut bundle, targets).await?;
    }
    Ok((revision.number, bundle))
}

fn choose(record: &Record, number: Option<u64>) -> Result<&Revision, Diagnostic> {
    let restorable = record.revisions.iter().filter(|revision| revision.is_restorable());
    let found = match number {
        Some(number) => restorable.clone().find(|revision| revision.number == number),
        None => record.revisions.iter().rev().skip(1).find(|revision| revision.is_good()),
    };
    found.ok_or_else(|| {
        let stored: Vec<_> = restorable.map(|revision| revision.number.to_string()).collect();
        let wanted = number.map_or("no earlier revision that ended well".into(), |number| {
            format!("no revision {number} to go back to")
        });
        Diagnostic::new(format!("the app has {wanted}"))
            .hint(format!("its stored revisions are: {}", stored.join(", ")))
    })
}

/// A run on targets ends well whatever an earlier one did to the rest. Those objects go back to before that failure.
async fn leave_out_failures<'r, F: Future<Output = Result<Bundle, Error>>>(
    read_bundle: impl Fn(&'r Revision) -> F,
    record: &'r Record,
    restored: &Revision,
    bundle: &mut Bundle,
    targets: &[String],
) -> Result<(), Error> {
    let mut unproven: BTreeSet<_> = restored.unproven.iter().collect();
    let selection = Stacks(&bundle.stacks).targets(targets);
    let names = |entries: &mut dyn Iterator<Item = &Entry>| {
        let covered = entries.filter(|entry| selection.covers_entry(entry));
        let names: BTreeSet<_> = covered.map(|entry| entry.object.id().to_string()).collect();
        (!names.is_empty()).then(|| Vec::from_iter(names).join(", "))
    };
    let sound = bundle.entries.iter().filter(|entry| !unproven.contains(&entry.object.id()));
    let references = sound.flat_map(|entry| kinds::references(&entry.object.id(), entry.object.json()));
    let needed: BTreeSet<_> = references.map(|reference| reference.target).collect();
    let earlier = record.revisions.iter().rev().filter(|revision| revision.number < restored.number);
    for (steps, revision) in (1..).zip(earlier).filter(|(_, revision)| revision.result.is_success()) {
        let proven: BTreeSet<_> = unproven.extract_if(.., |id| !revision.unproven.contains(id)).collect();
        if proven.is_empty() {
            continue;
        }
        let Bundle { mut entries, sensitive, .. } = read_bundle(revision).await?;
        entries.retain(|entry| proven.contains(&entry.object.id()));
        let replaced: BTreeSet<_> = entries.iter().map(|entry| entry.object.id()).collect();
        // What it lacks came with the failure, unless a revision that has been trimmed since brought it.
        let has_gap = restored.number - revision.number > steps;
        unproven.extend(proven.iter().filter(|id| has_gap && !replaced.contains(**id)));
        let goes = |entry: &mut Entry| {
            let id = entry.object.id();
            replaced.contains(&id) || (proven.contains(&id) && !has_gap && !needed.contains(&id))
        };
        let gone: Vec<_> = bundle.entries.extract_if(.., goes).collect();
        if let Some(names) = names(&mut gone.iter().chain(&entries)) {
            let (number, further) = (restored.number, revision.number);
            bundle.warnings.push(Diagnostic::new(format!(
                "revision {number} holds these as a failed run left them, so they go back to revision {further}: {names}"
            )));
        }
        bundle.entries.extend(entries);
        bundle.sensitive.extend(sensitive);
    }
    if let Some(names) = names(&mut bundle.entries.iter().filter(|entry| unproven.contains(&entry.object.id()))) {
        let message = format!("these stay as a failed run left them, since no earlier state is stored: {names}");
        bundle.warnings.push(Diagnostic::new(message));
    }
    bundle.sensitive.sort();
    bundle.sensitive.dedup();
    Ok(())
}

#[cfg(test)]
mod tests;
