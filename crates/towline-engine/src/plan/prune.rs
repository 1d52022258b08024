//! The plan for recorded objects that are no longer declared.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use serde_json::Value;
use towline_render::{Diagnostic, ObjectId, Role};

use super::Node;
use super::change::{Action, Blocker, Change, Note, Obstacle};
use super::decide::Terms;
use super::guards::{self, Guard};
use super::live::Live;
use super::order::{self, Vertex};
use super::scope::Names;
use super::step::Seen;
use super::{entangled, replica_claims};
use crate::app::{AppId, CREATED_FOR};
use crate::cluster::{Api, Collection, Commit, Precondition, Propagation, Result};
use crate::fields::owners;
use crate::health;
use crate::kinds::{self, Meta};
use crate::record::{Adoption, Item, Standing, Verb};

#[derive(Clone)]
pub(crate) struct Removal {
    pub item: Item,
    pub fate: Fate,
    /// `None` for an object that only leaves the record.
    pub change: Option<Change>,
}

#[derive(Clone)]
pub(crate) enum Fate {
    Delete {
        collection: Collection,
        seen: Seen,
        propagation: Propagation,
    },
    /// Give up our fields on someone else's object.
    Release {
        collection: Collection,
    },
    /// Stay in the cluster and in the record.
    Stay(Standing),
    /// It is gone, or no longer ours.
    Forget,
}

/// A recorded object that is no longer declared, and what the cluster has of it.
pub(super) struct Leftover {
    pub item: Item,
    pub found: Found,
}

pub(super) enum Found {
    Live(Collection, Value),
    Absent,
    /// Its API group cannot be read, which is not the same as absent.
    Unknown,
}

/// What the run leaves in the cluster, which no delete may take with it.
pub(super) struct Staying<'a> {
    pub objects: Vec<&'a ObjectId>,
    pub live: &'a Live,
    /// What was adopted after the state that a rollback goes back to.
    pub adopted_since: BTreeSet<&'a ObjectId>,
    /// One stored object can go by two names, in two API groups.
    pub uids: BTreeSet<String>,
    /// Whether the app's own record stays.
    pub record: bool,
    /// Whether the claims of deleted StatefulSets stay.
    pub replica_claims: bool,
}

/// A workload stays until its pods are gone, so that "deleted" means "no longer serving".
pub(super) fn propagation(id: &ObjectId) -> Propagation {
    if kinds::is_workload(id) && id.group_kind() != kinds::POD {
        Propagation::Foreground
    } else {
        Propagation::Background
    }
}

pub(super) struct Pruning {
    pub nodes: Vec<Node<Removal>>,
    pub blockers: Vec<Blocker>,
    pub warnings: Vec<Diagnostic>,
}

pub(super) async fn plan(
    api: &Api,
    terms: &Terms,
    leftovers: Vec<Leftover>,
    staying: Staying<'_>,
    names: &Names,
) -> Result<Pruning> {
    let mut removals = try_join_all(leftovers.iter().map(|leftover| decide(api, terms, leftover, &staying))).await?;
    entangled::keep(&mut removals, &leftovers, &staying);
    let mut warnings = Vec::new();
    for (removal, Leftover { item, found }) in removals.iter().zip(&leftovers) {
        if let (Fate::Forget, Found::Live(_, live)) = (&removal.fate, found)
            && item.policy.role == Role::Own
            && !terms.app.owns(live)
            // A home namespace that an expired environment was only given has never been ours.
            && !item.managers.is_empty()
        {
            let whose = AppId::of(live)
                .map_or("no longer carries this app's labels".into(), |app| format!("now belongs to app {app}"));
            warnings.push(Diagnostic::new(format!("{} {whose}, and is left alone", item.id)));
        }
    }
    let blockers =
        try_join_all(removals.iter().map(|removal| check(api, terms, removal))).await?.into_iter().flatten().collect();
    let vertices: Vec<_> = leftovers
        .iter()
        .map(|Leftover { item, found }| {
            let object = if let Found::Live(_, live) = found { live } else { &Value::Null };
            Vertex { id: &item.id, object, origin: item.origin.as_deref(), needs: &item.needs, place: None }
        })
        .collect();
    let nodes = removals
        .into_iter()
        .zip(order::for_deletion(&vertices, names))
        .map(|(work, after)| Node { work, after })
        .collect();
    Ok(Pruning { nodes, blockers, warnings })
}

async fn decide(
    api: &Api,
    terms: &Terms,
    Leftover { item, found }: &Leftover,
    staying: &Staying<'_>,
) -> Result<Removal> {
    let (id, app) = (&item.id, &terms.app);
    let forget = || Removal { item: item.clone(), fate: Fate::Forget, change: None };
    let (collection, live) = match found {
        Found::Live(collection, live) => (collection.clone(), live),
        Found::Absent => return Ok(forget()),
        Found::Unknown => {
            let guard = Guard::firm(format!("the API group {} cannot be read; the next run tries again", id.group));
            return Ok(Removal { fate: Fate::Stay(Standing::Retired), ..keep(item, guard) });
        }
    };
    let is_home = id.group_kind() == kinds::NAMESPACE && id.name == app.namespace;
    match item.policy.role {
        Role::Own if app.owns(live) && !staying.uids.contains(live.uid()) => {}
        Role::Own if is_home && AppId::of(live).is_none() && live.annotation(CREATED_FOR) == Some(&app.name) => {}
        Role::Own if replica_claims::is_recorded(item, live) => {}
        Role::Amend if owners(live).any(|owner| item.managers.iter().any(|manager| owner.is_applier(manager))) => {
            return Ok(Removal {
                item: item.clone(),
                fate: Fate::Release { collection },
                change: Some(change(item, Action::Release)),
            });
        }
        _ => return Ok(forget()),
    }
    let is_undone = |adoption: &Adoption| adoption.undone || staying.adopted_since.contains(id);
    if let Some(adoption) = item.adoption.filter(is_undone) {
        let item = Item { adoption: Some(Adoption { undone: true, ..adoption }), ..item.clone() };
        let reason = format!("it existed before revision {} adopted it, which was rolled back", adoption.revision);
        return Ok(keep(&item, Guard::firm(reason)));
    }
    // A deadline may have set this rollback off, and a deadline never kills a Job.
    if terms.verb == Verb::Rollback && id.group_kind() == kinds::JOB && health::is_running_job(live) {
        let guard = Guard::firm("it is still running; the next apply deletes it");
        return Ok(Removal { fate: Fate::Stay(Standing::Retired), ..keep(item, guard) });
    }
    let guard = if is_home && staying.record {
        Some(Guard::firm("it holds the app's record"))
    } else {
        guards::against_deletion(api, app, id, &item.policy, live, &terms.options.allow_data_loss).await?
    };
    Ok(match guard {
        Some(guard) => keep(item, guard),
        None => {
            let fate = Fate::Delete { collection, seen: Seen::new(&terms.key, live), propagation: propagation(id) };
            let mut change = change(item, Action::Delete);
            if staying.replica_claims {
                change.notes.extend(replica_claims::left_behind(api, id, live).await);
            }
            Removal { item: item.clone(), fate, change: Some(change) }
        }
    })
}

fn change(item: &Item, action: Action) -> Change {
    Change { object: item.id.clone(), target: item.origin.clone(), action, diff: String::new(), notes: Vec::new() }
}

pub(super) fn keep(item: &Item, Guard { reason, needs_consent }: Guard) -> Removal {
    let change = Change { notes: vec![Note::Kept { reason, needs_consent }], ..change(item, Action::Keep) };
    Removal { item: item.clone(), fate: Fate::Stay(Standing::Kept), change: Some(change) }
}

/// Missing rights are found before any write. A webhook's objection may well be gone once other deletes are done.
async fn check(api: &Api, terms: &Terms, removal: &Removal) -> Result<Option<Blocker>> {
    let (id, Fate::Delete { collection, seen, propagation }) = (&removal.item.id, &removal.fate) else {
        return Ok(None);
    };
    if terms.options.read_only {
        return Ok(None);
    }
    match api
        .delete(collection, (&id.name, Precondition { uid: &seen.uid, version: None }), *propagation, Commit::DryRun)
        .await
    {
        Err(error) if error.refusal().is_some_and(|refusal| refusal.code == 403 && !refusal.is_denial()) => {
            let diagnostic =
                Diagnostic::new(format!("the server refuses to delete {id}")).detail(error.cause.to_string());
            Ok(Some(Blocker { object: id.clone(), obstacle: Obstacle::Refused, diagnostic }))
        }
        Err(error) if error.refusal().is_none() => Err(error),
        _ => Ok(None),
    }
}
