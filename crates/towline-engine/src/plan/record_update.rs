//! What a run records before its first write, so that a crash orphans nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;
use towline_render::{Bundle, ObjectId};

use super::prune::Prune;
use super::read::{Input, Live};
use super::write::Write;
use crate::object::kinds;
use crate::record::{CommandItem, Declaration, Item, Record, Stored};
use crate::report::{Action, Note, Redactor};

#[derive(Clone)]
pub(crate) struct RecordUpdate {
    /// The record that the plan was made against.
    pub base: Option<Stored>,
    /// The record as it must stand before the first write, less the new revision.
    pub next: Arc<Record>,
    /// The inputs to remember if the run ends well.
    pub remembered: BTreeMap<String, Value>,
    /// The objects that stop being unproven if the run ends well. `None` for all.
    pub proves: Option<BTreeSet<ObjectId>>,
    /// It must be written even if no object is.
    pub is_due: bool,
}

impl RecordUpdate {
    pub(super) fn new(
        input: &Input<'_>,
        live: &Live,
        writes: &[Write],
        prune: &Prune,
        hooks: Vec<Item>,
        commands: Vec<CommandItem>,
    ) -> Self {
        let Input { base, bundle, .. } = input;
        let mut inventory: Vec<_> = writes.iter().map(|write| pending_item(write, base.next_number())).collect();
        let has_unproven = inventory.iter().any(|item| item.unproven);
        inventory.extend(prune.removals.iter().filter_map(|(removal, _)| removal.pending_item()).chain(hooks));
        let proves =
            (!input.options.targets.is_empty()).then(|| inventory.iter().map(|item| item.id.clone()).collect());
        inventory.extend(input.untouched().cloned());
        inventory.sort_by(|one, other| one.id.cmp(&other.id));
        let (mut declaration, mut remembered) = (base.declaration.clone(), base.remembered.clone());
        if input.rules.declares_app {
            let (settings, stacks) = (bundle.settings.clone(), bundle.stacks.clone());
            declaration = Declaration { environment: bundle.header.environment.clone(), settings, stacks };
            remembered = remembered_inputs(bundle);
        }
        let next = Record { inventory, declaration, commands, sensitive: exposed(input, live, writes), ..base.clone() };
        let is_due = has_unproven || next.says_more_than(base) || remembered != base.remembered;
        Self { base: input.baseline.stored.clone(), next: next.into(), remembered, proves, is_due }
    }
}

pub(crate) fn remembered_inputs(bundle: &Bundle) -> BTreeMap<String, Value> {
    let inputs = bundle.inputs.iter().filter(|(_, input)| input.remember);
    inputs.map(|(name, input)| (name.clone(), input.value.clone())).collect()
}

/// `revision` is the number that the run will have.
fn pending_item(Write { desired, decision, .. }: &Write, revision: u64) -> Item {
    let (mut item, change) = (desired.pending_item(), &decision.change);
    item.adoption.take_if(|adoption| adoption.undone && change.action == Action::Create);
    item.declare_in(revision, change.notes.iter().any(|note| matches!(note, Note::Adopted { .. })));
    item.unproven |= change.action.is_change();
    item.written.carried.clone_from(&decision.carried);
    item.workload.containers.clone_from(&decision.containers);
    // A Job that starts anew has not succeeded until it says so.
    item.workload.succeeded.take_if(|_| matches!(change.action, Action::Create | Action::Replace));
    item
}

/// The secret text that objects other than Secrets hold now, or will after this run.
fn exposed(Input { base, bundle, options, .. }: &Input<'_>, live: &Live, writes: &[Write]) -> BTreeSet<String> {
    if bundle.sensitive.is_empty() && base.sensitive.is_empty() {
        return BTreeSet::new();
    }
    let mut texts = Vec::new();
    for Write { desired, .. } in writes.iter().filter(|write| write.desired.id.group_kind() != kinds::SECRET) {
        texts.extend(live.of(desired).iter().chain([&*desired.payload, &**desired.creation()]).map(Value::to_string));
    }
    let is_exposed = |secret: &&String| {
        let redactor = Redactor::default();
        redactor.learn(secret.as_bytes());
        let whole = Value::from(secret.as_str()).to_string();
        texts.iter().any(|text| redactor.finds(text) || text.contains(&whole))
    };
    // A run on targets sees only some objects, and so forgets nothing.
    let unseen = base.sensitive.iter().filter(|_| !options.targets.is_empty());
    bundle.sensitive.iter().chain(&base.sensitive).filter(is_exposed).chain(unseen).cloned().collect()
}
