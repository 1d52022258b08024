//! An object must not be deleted if that would delete or break another one which stays.
//!
//! For instance a Namespace that holds a kept claim, or the config of a Job that is left running.

use std::collections::{HashMap, VecDeque};

use serde_json::Value;
use towline_render::ObjectId;

use super::{Guard, contains};
use crate::object::{Meta, kinds};

/// An object that a delete may affect, or that is to be deleted itself.
pub(crate) struct Related<'a> {
    pub id: &'a ObjectId,
    /// Null where only its name and owners matter.
    pub live: &'a Value,
    pub owner_uids: Vec<String>,
    /// The claims of a StatefulSet that are to be deleted after it.
    pub claims: Vec<&'a ObjectId>,
    /// It must go on working, so the config and the rights that it uses stay with it.
    pub is_in_use: bool,
}

impl<'a> Related<'a> {
    pub fn new(id: &'a ObjectId, live: &'a Value) -> Self {
        let owners = live["metadata"]["ownerReferences"].items().iter();
        let owner_uids = owners.map(|owner| owner["uid"].text().into()).collect();
        Self { id, live, owner_uids, claims: Vec::new(), is_in_use: false }
    }

    fn needs(&self, other: &Related<'_>) -> bool {
        let names_it = || kinds::references(self.id, self.live).iter().any(|reference| reference.target == *other.id);
        let is_subject = |subject: &Value| {
            let namespace = subject["namespace"].as_str().or(other.id.namespace.as_deref());
            *self.id == ObjectId::new("", subject["kind"].text(), namespace, subject["name"].text())
        };
        let gives_it_rights = || other.id.group == kinds::RBAC && other.live["subjects"].items().iter().any(is_subject);
        self.claims.contains(&other.id) || (self.is_in_use && (names_it() || gives_it_rights()))
    }
}

/// Those of `leaving` that must stay for the sake of a survivor. Each of them is then a survivor in turn.
pub(crate) fn for_survivors<'a>(
    survivors: Vec<Related<'a>>,
    mut leaving: Vec<Related<'a>>,
) -> HashMap<ObjectId, Guard> {
    let (mut pending, mut guards) = (VecDeque::from(survivors), HashMap::new());
    while let Some(survivor) = pending.pop_front() {
        let id = survivor.id;
        // The garbage collector takes only what has no owner left.
        let loses_all_owners = survivor.owner_uids.iter().all(|uid| leaving.iter().any(|one| one.live.uid() == uid));
        let must_stay = |one: &mut Related<'a>| {
            let is_needed = survivor.needs(one);
            let guard = if contains((one.id, one.live), id) {
                Guard::firm(format!("it still holds {id}"))
            } else if loses_all_owners && survivor.owner_uids.iter().any(|uid| uid == one.live.uid()) {
                Guard::owner_of(id)
            } else if is_needed {
                Guard::firm(format!("{id} stays, and needs it"))
            } else {
                return false;
            };
            one.is_in_use = is_needed;
            guards.insert(one.id.clone(), guard);
            true
        };
        pending.extend(leaving.extract_if(.., must_stay));
    }
    guards
}
