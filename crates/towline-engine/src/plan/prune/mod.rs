//! The plan for recorded objects that are no longer declared.

mod emptied;
mod removal;

use std::collections::{BTreeSet, HashMap};

use futures::future::try_join_all;
use serde_json::Value;
use towline_render::{Diagnostic, ObjectId, Policy, Role};

pub(crate) use self::emptied::refuse_emptied_files;
pub(crate) use self::removal::{Fate, Removal};
use super::read::{Desired, Input, Live};
use super::write::{Seen, propagation};
use crate::cluster::{Collection, Commit, Listed, Lookup, Precondition};
use crate::guard::{self, Guard, Related};
use crate::object::{AppId, HELM_NAMESPACE, HELM_RELEASE, Meta, Successor, health, kinds, owners, release_of};
use crate::record::{Item, Ownership, Standing};
use crate::report::{Action, Blocker, Findings, Obstacle, Result, Revision, RevisionResult};

pub(crate) struct Prune {
    /// Each with its live object, from which their order follows. That is null for one that is not there.
    pub removals: Vec<(Removal, Value)>,
    pub deleted: BTreeSet<ObjectId>,
    pub findings: Findings,
}

/// A recorded object that is no longer declared, and what the cluster has of it.
type Leftover = (Item, Option<(Collection, Value)>);

impl Prune {
    pub async fn plan(input: &Input<'_>, retiring: Vec<Item>, declared: &[Desired], live: &Live) -> Result<Self> {
        let with_live = |item| (live.of_item(&item, &input.baseline.discovery), item);
        let mut leftovers: Vec<_> = retiring.into_iter().map(with_live).map(|(found, item)| (item, found)).collect();
        if input.rules.deletes_replica_claims {
            leftovers = with_replica_claims(input, leftovers).await?;
        }
        // One stored object can go by two names, in two API groups.
        let declared_uids = declared.iter().filter_map(|one| Some(live.objects.get(&one.id)?.uid())).collect();
        let decisions = leftovers.iter().map(|leftover| decide(input, leftover, &declared_uids));
        let (removals, warnings): (Vec<_>, Vec<_>) = try_join_all(decisions).await?.into_iter().unzip();
        let objects = leftovers.into_iter().map(|(_, found)| found.map(|(_, object)| object).unwrap_or_default());
        let mut removals: Vec<_> = removals.into_iter().zip(objects).collect();

        let staying = declared.iter().map(|one| &one.id).chain(input.untouched().map(|item| &item.id));
        let mut guards = guard_survivors(&removals, staying, live);
        for (removal, _) in &mut removals {
            if let Some(guard) = guards.remove(&removal.item.id) {
                *removal = Removal::keep(removal.item.clone(), Standing::Kept, guard);
            }
        }
        let blockers = try_join_all(removals.iter().map(|(removal, _)| dry_run(input, removal))).await?;
        let (blockers, warnings) = (blockers.into_iter().flatten().collect(), warnings.into_iter().flatten().collect());
        let deleted = removals.iter().filter(|(one, _)| one.deletes()).map(|(one, _)| one.item.id.clone()).collect();
        Ok(Self { removals, deleted, findings: Findings { blockers, warnings } })
    }
}

/// Adds the claims of StatefulSets, each to go after its StatefulSet.
async fn with_replica_claims(input: &Input<'_>, mut leftovers: Vec<Leftover>) -> Result<Vec<Leftover>> {
    let (mut known, mut added): (BTreeSet<_>, _) =
        (leftovers.iter().map(|(item, _)| item.id.clone()).collect(), Vec::new());
    for (item, found) in &mut leftovers {
        let is_ours = |(_, set): &&(_, Value)| input.app().owns(set) && guard::marked_keep(&item.policy, set).is_none();
        let Some((_, set)) = found.as_ref().filter(is_ours) else { continue };
        let claims = Collection::claims(item.id.namespace.as_deref());
        for (_, claim) in guard::claims_of(input.api, &item.id, set).await? {
            let mut own = Item::new(claims.id(claim.name()), "v1".into(), Policy::default());
            item.needs.push(own.id.to_string());
            if AppId::of(&claim).is_none() && known.insert(own.id.clone()) {
                own.written.uid = Some(claim.uid().into());
                added.push((own, Some((claims.clone(), claim))));
            }
        }
    }
    Ok([leftovers, added].concat())
}

/// Also returns a warning for an object that has stopped being the app's.
async fn decide(
    input: &Input<'_>,
    (item, found): &Leftover,
    declared_uids: &BTreeSet<String>,
) -> Result<(Removal, Option<Diagnostic>)> {
    let (id, forget) = (&item.id, || Removal { item: item.clone(), fate: Fate::Forget, change: None });
    let Some((collection, live)) = found else {
        // A write that a cut-off run had sent may still arrive.
        let was_cut_off =
            |last: &Revision| matches!(last.result, RevisionResult::Running | RevisionResult::Interrupted);
        let is_unconfirmed =
            item.standing == Standing::Declared && item.written.uid.is_none() && item.policy.hook.is_none();
        if is_unconfirmed && !input.rules.removes_record && input.base.current().is_some_and(was_cut_off) {
            return Ok((Removal { fate: Fate::Stay(Standing::Retired), ..forget() }, None));
        }
        let is_unknown = matches!(input.baseline.discovery.find(&item.api_version, &id.kind), Lookup::Broken);
        let guard = Guard::firm(format!("the API group {} cannot be read; the next run tries again", id.group));
        return Ok((if is_unknown { Removal::keep(item.clone(), Standing::Retired, guard) } else { forget() }, None));
    };
    let managers = &item.written.managers;
    let has_our_fields = || owners(live).any(|owner| managers.iter().any(|manager| owner.is_applier(manager)));
    let whose = match (item.policy.role, Ownership::of(input.app(), Some(item), live)) {
        (Role::Own, _) if declared_uids.contains(live.uid()) => None,
        (Role::Own, Ownership::Ours | Ownership::Unlabelled) if input.rules.disowns => {
            return Ok((disown(input, item, collection, live), None));
        }
        (Role::Own, _) if input.rules.disowns => None,
        _ if input.rules.disowns && owners(live).any(|owner| managers.iter().any(|ours| owner.manager() == ours)) => {
            return Ok((disown(input, item, collection, live), None));
        }
        (Role::Own, ownership) if ownership.allows_deletion() => {
            return Ok((delete_unless_guarded(input, item, collection, live).await?, None));
        }
        (Role::Amend, _) if has_our_fields() => {
            return Ok((Removal::new(item.clone(), Fate::Release(collection.clone()), Action::Release), None));
        }
        (Role::Own, Ownership::OtherApp(app)) => Some(format!("now belongs to app {app}")),
        (Role::Own, _) => Some("no longer carries this app's labels".into()),
        _ => None,
    };
    // A home namespace that an expired environment was only given has never been ours.
    let whose = whose.filter(|_| !managers.is_empty());
    Ok((forget(), whose.map(|whose| Diagnostic::new(format!("{id} {whose}, and is left alone")))))
}

fn disown(input: &Input<'_>, item: &Item, collection: &Collection, live: &Value) -> Removal {
    let named = input.rules.helm_release.clone().map(|name| (input.app().namespace.clone(), name));
    let marked = live.annotation(HELM_NAMESPACE).zip(live.annotation(HELM_RELEASE));
    let release =
        release_of(&item.policy).or(named).or(marked.map(|(namespace, name)| (namespace.into(), name.into())));
    let is_declared =
        item.policy.role == Role::Own && item.standing == Standing::Declared && !item.written.managers.is_empty();
    let (successor, remark) = match release {
        _ if !is_declared => (Successor::Nobody, None),
        Some(release) => (Successor::Helm(release.clone()), Some(format!("for Helm's release `{}`", release.1))),
        None => (Successor::Kubectl, None),
    };
    Removal::new(item.clone(), Fate::Disown(collection.clone(), successor), Action::Release).with_remark(remark)
}

async fn delete_unless_guarded(
    input: &Input<'_>,
    item: &Item,
    collection: &Collection,
    live: &Value,
) -> Result<Removal> {
    let Input { api, rules, options, base, .. } = input;
    let (id, mut item) = (&item.id, item.clone());
    let precedes_adoption =
        input.restores.as_ref().is_some_and(|restores| base.precedes_adoption(restores.revision, &item));
    if let Some(adoption) = item.adoption.as_mut().filter(|adoption| adoption.undone || precedes_adoption) {
        adoption.undone = true;
        let reason = adoption.why_kept();
        return Ok(Removal::keep(item, Standing::Kept, Guard::firm(reason)));
    }
    if !rules.stops_jobs && id.group_kind() == kinds::JOB && health::is_running_job(live) {
        return Ok(Removal::keep(
            item,
            Standing::Retired,
            Guard::firm("it is still running; the next apply deletes it"),
        ));
    }
    let guard = if *id == input.app().home() && !(rules.removes_record && options.targets.is_empty()) {
        Some(Guard::firm("it holds the app's record"))
    } else {
        guard::against_deletion(api, Some(input.app()), id, &item.policy, live, &options.allow_data_loss).await?
    };
    if let Some(guard) = guard {
        return Ok(Removal::keep(item, Standing::Kept, guard));
    }
    let keeps_claims = live["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] != "Delete";
    let claims = match keeps_claims && !rules.deletes_replica_claims {
        true => guard::claims_of(api, id, live).await.unwrap_or_default(),
        false => Vec::new(),
    };
    let claims: Vec<_> = claims.iter().map(|(_, claim)| claim.name()).collect();
    let remark = (!claims.is_empty()).then(|| format!("its claims stay, with their data: {}", claims.join(", ")));
    let (collection, seen) = (collection.clone(), Seen::new(&base.key, live));
    let fate = Fate::Delete { collection, seen, propagation: propagation(id) };
    Ok(Removal::new(item, fate, Action::Delete).with_remark(remark))
}

/// What must stay for the sake of `staying`, or of another removal that stays.
fn guard_survivors<'a>(
    removals: &'a [(Removal, Value)],
    staying: impl Iterator<Item = &'a ObjectId>,
    live: &Live,
) -> HashMap<ObjectId, Guard> {
    if !removals.iter().any(|(removal, _)| removal.deletes()) {
        return HashMap::new();
    }
    let owner_uids = |id| live.objects.get(id).map(Listed::owner_uids).unwrap_or_default();
    let mut survivors: Vec<_> =
        staying.map(|id| Related { owner_uids: owner_uids(id), ..Related::new(id, &Value::Null) }).collect();
    let is_replica_claim = |item: &&Item| item.id.group_kind() == kinds::CLAIM && item.written.managers.is_empty();
    let claims: Vec<_> = removals.iter().map(|(removal, _)| &removal.item).filter(is_replica_claim).collect();
    let mut leaving = Vec::new();
    for (Removal { item, fate, .. }, object) in removals {
        let claims = claims.iter().map(|claim| &claim.id).filter(|id| item.needs.contains(&id.to_string())).collect();
        let related = Related { claims, ..Related::new(&item.id, object) };
        match fate {
            Fate::Delete { .. } => leaving.push(related),
            // Nobody has asked for these to stop.
            Fate::Stay(standing) => {
                let is_in_use = *standing == Standing::Retired || item.adoption.is_some_and(|adoption| adoption.undone);
                survivors.push(Related { is_in_use, ..related });
            }
            _ => {}
        }
    }
    guard::for_survivors(survivors, leaving)
}

/// Missing rights are found before any write. A webhook's objection may well be gone once other deletes are done.
async fn dry_run(input: &Input<'_>, Removal { item: Item { id, .. }, fate, .. }: &Removal) -> Result<Option<Blocker>> {
    let (Fate::Delete { collection, seen, propagation }, false) = (fate, input.options.read_only) else {
        return Ok(None);
    };
    let target = (id.name.as_str(), Precondition { uid: &seen.uid, version: None });
    match input.api.delete(collection, target, *propagation, Commit::DryRun).await {
        Err(error) if error.refusal().is_some_and(|refusal| refusal.code == 403 && !refusal.is_denial()) => {
            let diagnostic =
                Diagnostic::new(format!("the server refuses to delete {id}")).detail(error.cause.to_string());
            Ok(Some(Blocker { object: id.clone(), obstacle: Obstacle::Refused, diagnostic }))
        }
        Err(error) if error.refusal().is_none() => Err(error),
        _ => Ok(None),
    }
}
