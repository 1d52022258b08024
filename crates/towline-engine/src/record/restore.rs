//! The state that a rollback goes back to.

use std::collections::BTreeSet;

use towline_render::{Bundle, Diagnostic, Entry, Header};

use super::format::Record;
use super::item::Item;
use super::store::Store;
use crate::object::{Stacks, kinds};
use crate::report::{Error, Revision};

/// The revision with this number as it was, or else the record's way back.
pub(crate) async fn read_restored(
    store: &Store<'_>,
    record: &Record,
    header: &Header,
    number: Option<u64>,
    targets: &[String],
) -> Result<(u64, Bundle), Error> {
    let chosen = choose(record, number)?;
    let Some(revision) = record.revision(chosen) else { return Ok((chosen, record.without_objects(header))) };
    let mut bundle = store.read_bundle(revision).await?;
    if number.is_none() && !revision.unproven.is_empty() {
        leave_out_failures(|revision| store.read_bundle(revision), record, revision, &mut bundle, targets).await?;
    }
    if number.is_none()
        && record.current().is_some_and(|current| current.is_finished_rollback() && current.restores == Some(chosen))
    {
        let problem = Diagnostic::new("the last run was a rollback already, and this one has the same goal");
        bundle.warnings.push(problem.hint("to go elsewhere, name a revision from the history"));
    }
    Ok((chosen, bundle))
}

/// The objects that were adopted after the restored revision, as they were before that.
pub(crate) async fn read_unadopted(
    store: &Store<'_>,
    record: &Record,
    restored: u64,
    bundle: &Bundle,
) -> Result<Vec<Entry>, Error> {
    // Once a rollback has given an object back, it may have been changed by whoever has it now.
    let is_unfinished =
        record.current().is_some_and(|current| current.restores.is_some() && !current.result.is_success());
    let declared: BTreeSet<_> = bundle.entries.iter().map(|entry| entry.object.id()).collect();
    let mut entries = Vec::new();
    for revision in record.revisions.iter().filter(|revision| !revision.adopted.is_empty()) {
        let goes_back = |item: &Item| {
            item.adoption
                .is_some_and(|adoption| adoption.revision == revision.number && (is_unfinished || !adoption.undone))
                && record.precedes_adoption(restored, item)
                && !declared.contains(&item.id)
        };
        if record.inventory.iter().any(goes_back) {
            let adopted = store.read_adopted(revision).await?.into_iter();
            entries.extend(adopted.filter(|entry| record.item(&entry.object.id()).is_some_and(goes_back)));
        }
    }
    Ok(entries)
}

fn choose(record: &Record, number: Option<u64>) -> Result<u64, Diagnostic> {
    let restorable =
        record.revisions.iter().filter(|revision| revision.is_restorable()).map(|revision| revision.number);
    let restorable: Vec<_> = record.began_by_adopting().then_some(0).into_iter().chain(restorable).collect();
    number.or_else(|| record.way_back()).filter(|number| restorable.contains(number)).ok_or_else(|| {
        let stored: Vec<_> = restorable.iter().map(u64::to_string).collect();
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
    for (steps, revision) in (1..).zip(earlier).filter(|(_, revision)| revision.result.is_success() && !revision.lost) {
        let proven: BTreeSet<_> = unproven.extract_if(.., |id| !revision.unproven.contains(id)).collect();
        if proven.is_empty() {
            continue;
        }
        let Bundle { mut entries, secrets, .. } = read_bundle(revision).await?;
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
        bundle.secrets.extend(secrets.expose().iter().cloned());
    }
    if let Some(names) = names(&mut bundle.entries.iter().filter(|entry| unproven.contains(&entry.object.id()))) {
        let message = format!("these stay as a failed run left them, since no earlier state is stored: {names}");
        bundle.warnings.push(Diagnostic::new(message));
    }
    Ok(())
}

#[cfg(test)]
mod tests;
