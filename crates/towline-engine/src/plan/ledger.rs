//! What a run records before its first write.

use std::collections::BTreeMap;

use serde_json::Value;
use towline_render::{Bundle, Diagnostic};

use super::{Action, Fate, Note, Removal, Terms, Write};
use crate::record::{Declaration, Item, Record, Standing, Verb};

/// What the record will say of the app as a whole, and the inputs that it will remember if the run succeeds.
pub(super) fn declare(
    terms: &Terms,
    bundle: &Bundle,
    base: &Record,
    warnings: &mut Vec<Diagnostic>,
) -> (Declaration, BTreeMap<String, Value>) {
    let inputs = bundle.inputs.iter().filter(|(_, input)| input.remember);
    let remembered = inputs.map(|(name, input)| (name.clone(), input.value.clone())).collect();
    let is_partial_rollback = terms.verb == Verb::Rollback && !terms.options.targets.is_empty();
    if is_partial_rollback && remembered != base.remembered {
        warnings.push(
            Diagnostic::new("remembered inputs are not rolled back with single targets")
                .hint("give the earlier values to the next apply, or it will bring the newer ones back"),
        );
    }
    if is_partial_rollback || terms.verb == Verb::Delete {
        return (base.declaration.clone(), base.remembered.clone());
    }
    let (settings, stacks) = (bundle.settings.clone(), bundle.stacks.clone());
    (Declaration { environment: bundle.header.environment.clone(), settings, stacks }, remembered)
}

impl Write {
    /// `revision` is the number that the run will have.
    pub(super) fn pending_item(&self, revision: u64) -> Item {
        let (mut item, change) = (self.desired.pending_item(), &self.decision.change);
        let is_adopted = change.notes.iter().any(|note| matches!(note, Note::Adopted { .. }));
        item.adoption.take_if(|adoption| adoption.undone && change.action == Action::Create);
        item.declare_in(revision, is_adopted);
        item.unproven |= change.action.is_change();
        item.carried.clone_from(&self.decision.carried);
        if matches!(change.action, Action::Create | Action::Replace) {
            // A Job that starts anew has not succeeded until it says so.
            item.succeeded = None;
        }
        item
    }
}

impl Removal {
    pub(super) fn pending_item(&self) -> Option<Item> {
        let standing = match self.fate {
            Fate::Delete { .. } | Fate::Release { .. } => Standing::Retired,
            Fate::Stay(standing) => standing,
            Fate::Forget => return None,
        };
        let unproven = !matches!(self.fate, Fate::Stay(_));
        Some(Item { standing, unproven, ..self.item.clone() })
    }
}
