//! What only one object can have, and passes from one of the app's objects to another within a run.
//!
//! This stage finds who takes what from whom, and `graph/transfers.rs` makes the holder let go first.

mod collisions;
mod parties;
mod room;
#[cfg(test)]
mod tests;
mod things;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;
use towline_render::{Diagnostic, HookEvent, ObjectId, Role};

use self::collisions::{Certainty, Collisions};
use self::parties::{Demand, Party, demands, has_started, in_two_writes};
use self::things::{Thing, Things, can_hold, held_by, leave_out, rename_ports};
use super::commands::{Invocation, Purpose};
use super::hooks::HookRun;
use super::other_work::OtherWork;
use super::prune::{Fate, Removal};
use super::read::{Desired, Input, Live};
use super::write::{Planner, Round, Step, Terms, Write};
use crate::object::{kinds, release_of, runs_to_an_end};
use crate::report::{Action, Note, Obstacle, Result};

/// A write's part in the transfers of a run.
#[derive(Clone, Default)]
pub(crate) struct Transfers {
    /// The objects that must let go of something before it is written, and whether they are sure to be in its way.
    pub from: BTreeMap<ObjectId, bool>,
    /// An earlier write of the same object, which lets go of what others take and takes nothing yet.
    pub first_half: Option<Box<Write>>,
}

pub(super) async fn plan_transfers(
    input: &Input<'_>,
    terms: &Terms,
    live: &Live,
    mut writes: Vec<Write>,
    others: OtherWork<'_>,
) -> Result<Vec<Write>> {
    let may_ask = |Write { desired, decision, .. }: &Write| {
        (decision.change.action.is_change() || is_unproven(desired))
            && !held_by(&desired.id, desired.creation()).is_empty()
    };
    if !writes.iter().any(may_ask) {
        return Ok(writes);
    }
    // A declared party has the position of its write.
    let declared = writes.iter().map(|write| declared_party(write, live));
    let parties: Vec<_> = declared.chain(others.removals.iter().filter_map(|one| others.party(input, one))).collect();
    let (mut collisions, mut transfers) = (Collisions::new(input.api, &parties), Vec::new());
    let demands = demands(&parties);
    for all in demands.chunk_by(|one, other| one.successor == other.successor) {
        let write = &mut writes[all[0].successor];
        let found = collisions.find(write, all).await?;
        let things: Things = found.iter().map(|(demand, _)| demand.thing.clone()).collect();
        if !things.is_empty() && !write.decision.blockers.is_empty() && !kinds::is_workload(&write.desired.id) {
            let live = &parties[all[0].successor].live;
            let without = changed(&write.desired, |object| leave_out(object, &things, live));
            let planner = Planner { api: input.api, terms, desired: &write.desired, round: Round::First };
            Box::pin(planner.ask_without(&without, live, &mut write.decision)).await?;
        }
        transfers.extend(found.into_iter().filter_map(|(demand, certainty)| note(write, &parties, demand, certainty)));
    }
    refuse_rivals(&mut writes, &demands);
    for holder in in_two_writes(&parties, &transfers) {
        let things = |test: &dyn Fn(&Demand) -> bool| -> Things {
            transfers.iter().filter(|demand| test(demand)).map(|demand| demand.thing.clone()).collect()
        };
        let (taken, given) = (things(&|one| one.successor == holder), things(&|one| one.holders.contains(&holder)));
        Box::pin(split(input, terms, &mut writes[holder], &parties[holder].live, (&taken, &given))).await?;
    }
    Ok(writes)
}

/// Each passes its own dry run, and the second would fail only after the holder has gone.
fn refuse_rivals(writes: &mut [Write], demands: &[Demand]) {
    let mut first = BTreeMap::new();
    for Demand { successor, thing, .. } in
        demands.iter().filter(|one| matches!(one.thing, Thing::NodePort(_) | Thing::ClusterIp(_)))
    {
        let rival = *first.entry(thing).or_insert(*successor);
        if rival != *successor {
            let (desired, rival) = (writes[*successor].desired.clone(), writes[rival].desired.clone());
            let thing = thing.describe([&desired, &rival].iter().any(|one| !one.origin.secret_fields.is_empty()));
            let diagnostic = Diagnostic::new(format!("both {} and {} ask for {thing}", rival.id, desired.id));
            let blocker = desired.blocker(Obstacle::Invalid, diagnostic.hint("give one of them another"));
            writes[*successor].decision.blockers.push(blocker);
        }
    }
}

fn is_unproven(desired: &Desired) -> bool {
    desired.item.as_ref().is_some_and(|item| item.unproven)
}

fn declared_party(Write { desired, decision, .. }: &Write, live: &Live) -> Party {
    let (id, is_party) = (&desired.id, can_hold(&desired.id) && desired.policy.role == Role::Own);
    let live = is_party.then(|| live.of(desired)).flatten().unwrap_or_default();
    let mut party = match decision.change.action {
        _ if !is_party => return Party::new(id, Value::Null, &Value::Null),
        Action::Create | Action::Replace => {
            Party::new(id, live, decision.steps.iter().find_map(Step::payload).unwrap_or(desired.creation()))
        }
        _ if decision.converges && !runs_to_an_end(id) => {
            let mut declared = (*desired.payload).clone();
            desired.ceded.iter().for_each(|path| path.copy(&live, &mut declared));
            let managers = desired.item.as_ref().map_or(&[][..], |item| &item.written.managers);
            Party::updated(id, live, &declared, managers)
        }
        _ => Party::new(id, live.clone(), &live),
    };
    // A run that did not prune may have left its pods waiting for the holder.
    if kinds::is_workload(id) && is_unproven(desired) && !has_started(&party.live) {
        party.before = &party.before - &party.after;
    }
    party
}

impl OtherWork<'_> {
    fn party(self, input: &Input<'_>, (removal, live): &(Removal, Value)) -> Option<Party> {
        let (item, id) = (&removal.item, &removal.item.id);
        let obstacle = match removal.fate {
            _ if !can_hold(id) => return None,
            Fate::Delete { .. } => {
                let uses_it = |one: &&Invocation| {
                    let names = input.stacks().expand(one.needs.iter().chain(&one.command.workload));
                    let runs = matches!(one.purpose, Purpose::Delete) && !one.arguments.is_empty();
                    runs && names.covers(id, item.origin.as_deref())
                };
                let precedes_it = |hook: &&HookRun| {
                    hook.event == HookEvent::PreDelete && release_of(&hook.desired.policy) == release_of(&item.policy)
                };
                let command = self.commands.iter().find(uses_it).map(|command| &command.id);
                let program = command.or_else(|| self.hooks.iter().find(precedes_it).map(|hook| &hook.desired.id));
                program.map(|program| format!("it is deleted only after {program} has run"))
            }
            // One that is left to end lets go by itself.
            Fate::Stay(_) if !runs_to_an_end(id) => {
                let notes = removal.change.iter().flat_map(|change| &change.notes);
                let mut reasons = notes.filter(|note| matches!(note, Note::Kept { .. }));
                Some(reasons.next().map_or_else(|| "it is kept".into(), |note| format!("it is {note}")))
            }
            _ => return None,
        };
        (!live.is_null()).then(|| Party { obstacle, ..Party::new(id, live.clone(), &Value::Null) })
    }
}

/// Puts a collision into the successor's plan. Returns it if its holders can let go.
fn note(write: &mut Write, parties: &[Party], demand: Demand, certainty: Certainty) -> Option<Demand> {
    let (desired, is_sure) = (&write.desired, certainty == Certainty::Sure);
    let thing = demand.thing.describe(!desired.origin.secret_fields.is_empty());
    let holders = || demand.holders.iter().map(|holder| &parties[*holder]);
    if let Some((holder, obstacle)) = holders().find_map(|holder| Some((&holder.id, holder.obstacle.as_ref()?))) {
        let diagnostic = Diagnostic::new(format!("{} needs {thing}, which {holder} holds", desired.id))
            .detail(format!("{holder} cannot let go first: {obstacle}"))
            .hint(format!("delete {holder} first, or give {} another", desired.id));
        write.decision.blockers.extend(is_sure.then(|| desired.blocker(Obstacle::Refused, diagnostic)));
        return None;
    }
    for Party { id, .. } in holders() {
        *write.transfers.from.entry(id.clone()).or_default() |= is_sure;
        write.decision.change.remark(format!("takes {thing} from {id}, which lets go first: there will be a gap"));
    }
    Some(demand)
}

/// Gives a holder a first write, which frees `given` and does not ask for `taken`.
async fn split(
    input: &Input<'_>,
    terms: &Terms,
    write: &mut Write,
    live: &Value,
    (taken, given): (&Things, &Things),
) -> Result<()> {
    let meanwhile = changed(&write.desired, |object| {
        leave_out(object, taken, live);
        rename_ports(object, given, live);
    });
    let planner = Planner { api: input.api, terms, desired: &meanwhile, round: Round::First };
    let mut decision = planner.decide(Some(live.clone())).await?;
    if decision.change.action != Action::Update || !decision.blockers.is_empty() {
        let mut diagnostic = Diagnostic::new(format!("{} cannot let go of what another object needs", meanwhile.id));
        diagnostic.details = decision.blockers.into_iter().flat_map(|blocker| blocker.diagnostic.details).collect();
        let diagnostic = diagnostic.hint("free it in one run, and give it to the other object in the next");
        write.decision.blockers.push(meanwhile.blocker(Obstacle::Refused, diagnostic));
        return Ok(());
    }
    // The second write is the one that is reported.
    (decision.change.action, write.decision.change.action) = (Action::Unchanged, Action::Update);
    write.decision.change.remark("is written twice, first to let go of what another object takes");
    write.transfers.first_half = Some(Write { desired: meanwhile.into(), decision, ..write.clone() }.into());
    Ok(())
}

fn changed(desired: &Desired, change: impl Fn(&mut Value)) -> Desired {
    let mut desired = desired.clone();
    desired.creation.iter_mut().chain([&mut desired.payload]).for_each(|object| change(Arc::make_mut(object)));
    desired
}
