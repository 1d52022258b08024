//! What a run records before its first write, so that a crash orphans nothing.

use std::collections::BTreeSet;
use std::sync::Arc;

use towline_render::internal::{SecretTexts, secret_data};
use towline_render::{Entry, Object, ObjectId, Role};

use super::prune::Prune;
use super::read::{Input, Live};
use super::snapshot::{Snapshot, encode};
use super::write::{Write, visible};
use crate::object::{kinds, runs_to_an_end};
use crate::record::{Adoption, CommandItem, Declaration, Item, Record, Standing, Store, Stored};
use crate::report::{Action, Error, Lineage, Note, Revision, texts_in};

#[derive(Clone)]
pub(crate) struct RecordUpdate {
    /// The record that the plan was made against.
    pub base: Option<Stored>,
    /// The record as it must stand before the first write, less the new revision.
    pub next: Arc<Record>,
    /// The objects that the run adopts, as they are before it.
    pub adopted: Option<Arc<[u8]>>,
    pub files: Files,
    /// A rollback's revision was chosen by the caller.
    pub is_named: bool,
    /// As [`Revision::repeats`].
    pub repeats: Option<u64>,
    /// The objects that stop being unproven if the run ends well. `None` for all.
    pub proves: Option<BTreeSet<ObjectId>>,
    /// It must be written even if no object is.
    pub is_due: bool,
}

/// Which commit the new revision's objects are from.
#[derive(Clone, Default)]
pub(crate) struct Files {
    pub commit: Option<String>,
    pub dirty: bool,
    pub lineage: Option<Lineage>,
}

impl Files {
    fn of(Input { base, options, restores, rules, .. }: &Input<'_>) -> Self {
        let restored = restores.as_ref().and_then(|restores| base.revision(restores.revision));
        let restored = restored.or(base.current().filter(|_| rules.continues));
        match (&options.checkout, restored.cloned()) {
            (_, Some(restored)) => {
                let is_exact = Some(restored.exact_commit().is_some() && options.targets.is_empty());
                let Revision { commit, dirty, lineage, .. } = restored;
                Self { commit, dirty, lineage: lineage.map(|lineage| Lineage { is_exact, ..lineage }) }
            }
            (Some(checkout), _) => {
                let is_exact = Some(!checkout.dirty && options.targets.is_empty());
                let lineage = Some(Lineage { is_exact, ..checkout.lineage_after(base.last_from_files()) });
                Self { commit: Some(checkout.lineage.commit.clone()), dirty: checkout.dirty, lineage }
            }
            (None, None) => Self::default(),
        }
    }
}

impl RecordUpdate {
    /// `lost` are the revisions whose objects have been deleted, and `old_secrets` the values of the current one.
    pub(super) fn new(
        input: &Input<'_>,
        live: &Live,
        writes: &[Write],
        prune: &Prune,
        (mut hooks, commands): (Vec<Item>, Vec<CommandItem>),
        (snapshot, lost, mut old_secrets): (&Snapshot, &[u64], SecretTexts),
    ) -> Result<Self, Error> {
        let Input { base, bundle, .. } = input;
        let mut inventory: Vec<_> = writes.iter().map(|write| pending_item(input, write)).collect();
        for item in &mut inventory {
            item.hook = hooks.extract_if(.., |hook| hook.id == item.id).next().and_then(|hook| hook.hook);
        }
        let adopted = before_adoption(live, writes, &inventory, base.next_number())?;
        let has_unproven = inventory.iter().any(|item| item.unproven);
        inventory.extend(prune.removals.iter().filter_map(|(removal, _)| removal.pending_item()).chain(hooks));
        let proves =
            (!input.options.targets.is_empty()).then(|| inventory.iter().map(|item| item.id.clone()).collect());
        inventory.extend(input.untouched().cloned());
        inventory.sort_by(|one, other| one.id.cmp(&other.id));
        let mut next = Record { inventory, commands, remembered_secrets: base.secret_inputs(), ..base.clone() };
        old_secrets.extend(std::mem::take(&mut next.sensitive).expose().iter().cloned());
        old_secrets.extend(writes.iter().flat_map(|write| set_by_hand(write, live)));
        next.past_secrets.replace(&base.key, base.next_number() - 1, &old_secrets, &snapshot.secrets);
        next.revisions.iter_mut().for_each(|revision| revision.lost = lost.contains(&revision.number));
        if input.rules.declares_app {
            let (settings, stacks) = (bundle.settings.clone(), bundle.stacks.clone());
            let (environment, checks) = (bundle.header.environment.clone(), snapshot.checks.clone());
            next.declaration = Declaration { environment, settings, stacks, checks };
        } else {
            // What tells which inputs go back with some targets is gone once the run has begun.
            next.remembered.clone_from(&snapshot.remembered.values);
            next.remembered_secrets.clone_from(&snapshot.remembered.secrets);
            next.unsettled.clone_from(&snapshot.remembered.unsettled);
        }
        let is_lost = next.current().is_some_and(|current| current.lost);
        let has_new_inputs =
            snapshot.remembered.values != base.remembered || snapshot.remembered.unsettled != base.unsettled;
        let is_due = has_unproven
            || is_lost
            || has_new_inputs
            || input.baseline.renamed_from.is_some()
            || next.says_more_than(base);
        let is_named = input.restores.as_ref().is_some_and(|restores| restores.is_named);
        let is_as_before = |Write { desired, .. }: &Write| {
            desired.item.as_ref().is_some_and(|item| item.written.payload == Some(desired.digest(&base.key)))
        };
        let repeated = base.current().filter(|current| {
            let is_plain = current.is_good() && current.is_delivered() && current.restores.is_none();
            let prunes = prune.removals.iter().any(|(removal, _)| removal.item.standing == Standing::Declared);
            is_due && is_plain && !has_new_inputs && !prunes && writes.iter().all(is_as_before)
        });
        Ok(Self {
            repeats: repeated.filter(|_| input.restores.is_none()).map(|one| one.repeats.unwrap_or(one.number)),
            base: input.baseline.stored.clone(),
            next: next.into(),
            adopted,
            files: Files::of(input),
            is_named,
            proves,
            is_due,
        })
    }
}

/// A Job would run again, and what holds data or other objects is never taken back. `items` are those of `writes`.
fn before_adoption(live: &Live, writes: &[Write], items: &[Item], revision: u64) -> Result<Option<Arc<[u8]>>, Error> {
    let mut entries = Vec::new();
    for (Write { desired, .. }, item) in writes.iter().zip(items) {
        let is_adopted = item.adoption == Some(Adoption { revision, undone: false });
        let goes_back = is_adopted && !runs_to_an_end(&item.id) && !kinds::holds_data(&item.id);
        if let Some(live) = goes_back.then(|| live.of(desired)).flatten() {
            let mut entry = Entry::new(Object::try_from(visible(desired, &live))?);
            (entry.policy, entry.origin) = (desired.policy.clone(), desired.origin.clone());
            entry.policy.roll_on_config = false;
            entries.push(entry);
        }
    }
    (!entries.is_empty()).then(|| encode(&entries)).transpose()
}

fn pending_item(input: &Input<'_>, Write { desired, decision, held, .. }: &Write) -> Item {
    let (mut item, change) = (desired.pending_item(), &decision.change);
    decision.fields.iter().filter(|_| !decision.steps.is_empty()).for_each(|fields| item.written.expect(fields));
    item.adoption.take_if(|adoption| adoption.undone && change.action == Action::Create);
    if input.unadopts(&item.id) {
        item.adoption.iter_mut().for_each(|adoption| adoption.undone = true);
        item.standing = Standing::Kept;
    } else {
        // What has the app's labels and is new to the record, as after the loss of one, was there before too.
        let existed = desired.item.is_none()
            && desired.policy.role == Role::Own
            && decision.seen.is_some()
            && change.action != Action::Create;
        let is_adopted = existed || change.notes.iter().any(|note| matches!(note, Note::Adopted { .. }));
        item.declare_in(input.base.next_number(), is_adopted);
    }
    item.written.held = held.as_ref().map(|held| held.keys.clone()).unwrap_or_default();
    match change.action {
        Action::Create => item.secret = Some(desired.origin.secret_fields.clone()),
        Action::Unchanged if decision.converges => item.secret = Some(desired.origin.secret_fields.clone()),
        _ => item.secret.iter_mut().for_each(|fields| fields.add(&desired.origin.secret_fields)),
    }
    item.unproven |= change.action.is_change();
    item.written.carried.clone_from(&decision.carried);
    item.workload.containers.clone_from(&decision.containers);
    // A Job that starts anew has not succeeded until it says so.
    item.workload.succeeded.take_if(|_| matches!(change.action, Action::Create | Action::Replace));
    item
}

/// The secret values of the current revision, if the run changes any. It hides them from here on.
pub(super) async fn read_old_secrets(store: &Store<'_>, base: &Record, new: &Snapshot) -> Result<SecretTexts, Error> {
    match base.current().filter(|_| !base.past_secrets.are_current(&base.key, &new.secrets)) {
        Some(current) => store.read_for_secrets(current).await,
        None => Ok(SecretTexts::default()),
    }
}

/// The secret values that a write replaces, and that no revision has.
fn set_by_hand(Write { desired, decision, .. }: &Write, live: &Live) -> Vec<String> {
    let fields = &desired.origin.secret_fields;
    let has_secrets = !fields.is_empty() || desired.id.group_kind() == kinds::SECRET;
    // The values of somebody else's object are not for the record.
    let is_replaced = has_secrets && decision.change.action.is_change() && desired.policy.role == Role::Own;
    let Some(live) = is_replaced.then(|| live.of(desired)).flatten() else { return Vec::new() };
    let declared: BTreeSet<_> = secret_data(&desired.payload).map(|(key, _)| key).collect();
    let data = secret_data(&live).filter(|(key, _)| declared.contains(key)).map(|(_, text)| text);
    let unchanged = BTreeSet::from_iter(texts_in(&desired.payload, fields));
    data.chain(texts_in(&live, fields).into_iter().filter(|text| !unchanged.contains(text))).collect()
}
