//! Objects that could be deleted for all that they are themselves, and must stay because another one does.

use std::collections::VecDeque;

use serde_json::Value;
use towline_render::ObjectId;

use super::guards::{self, Guard};
use super::prune::{self, Fate, Found, Leftover, Removal, Staying};
use super::replica_claims;
use crate::cluster::Listed;
use crate::kinds::{self, Meta};
use crate::record::{Item, Standing};

/// An object that stays.
struct Survivor<'a> {
    id: &'a ObjectId,
    /// For one that is no longer declared.
    leftover: Option<(&'a Item, &'a Value)>,
    /// Nobody has asked for it to stop, so it must be able to go on working.
    is_at_work: bool,
}

/// Keeps what would take a survivor along or leave it broken, and then whatever that holds or needs in turn.
pub(super) fn keep(removals: &mut [Removal], leftovers: &[Leftover], staying: &Staying<'_>) {
    let mut pending: VecDeque<_> =
        staying.objects.iter().map(|id| Survivor { id, leftover: None, is_at_work: false }).collect();
    let mut doomed = Vec::new();
    for (index, (removal, Leftover { item, found })) in removals.iter().zip(leftovers).enumerate() {
        let live = if let Found::Live(_, live) = found { live } else { &Value::Null };
        match removal.fate {
            Fate::Delete { .. } => doomed.push((index, item, live)),
            Fate::Stay(standing) => {
                let is_at_work =
                    standing == Standing::Retired || removal.item.adoption.is_some_and(|adoption| adoption.undone);
                pending.push_back(Survivor { id: &item.id, leftover: Some((item, live)), is_at_work });
            }
            Fate::Release { .. } | Fate::Forget => {}
        }
    }
    while let Some(survivor) = pending.pop_front().filter(|_| !doomed.is_empty()) {
        let held = survivor.id;
        let mut owners = staying.live.objects.get(held).map(Listed::owner_uids).unwrap_or_default();
        // The garbage collector takes only what has no owner left.
        if !owners.iter().all(|owner| doomed.iter().any(|(_, _, live)| live.uid() == owner)) {
            owners.clear();
        }
        doomed.retain(|&(index, item, live)| {
            let is_at_work = survivor.needs(item, live);
            let guard = if guards::contains((&item.id, live), held) {
                Guard::firm(format!("it still holds {held}"))
            } else if owners.iter().any(|owner| owner == live.uid()) {
                Guard::owner_of(held)
            } else if is_at_work {
                Guard::firm(format!("{held} stays, and needs it"))
            } else {
                return true;
            };
            removals[index] = prune::keep(item, guard);
            pending.push_back(Survivor { id: &item.id, leftover: Some((item, live)), is_at_work });
            false
        });
    }
}

impl Survivor<'_> {
    fn needs(&self, other: &Item, other_live: &Value) -> bool {
        let Some((item, live)) = self.leftover else { return false };
        let is_its_claim = replica_claims::is_recorded(other, other_live) && item.needs.contains(&other.id.to_string());
        let names_it = || kinds::references(self.id, live).iter().any(|reference| reference.target == other.id);
        let is_subject = |subject: &Value| {
            let namespace = subject["namespace"].as_str().or(other.id.namespace.as_deref());
            *self.id == ObjectId::new("", subject["kind"].text(), namespace, subject["name"].text())
        };
        let gives_it_rights = || other.id.group == kinds::RBAC && other_live["subjects"].items().iter().any(is_subject);
        is_its_claim || (self.is_at_work && (names_it() || gives_it_rights()))
    }
}
