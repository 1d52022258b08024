//! The one graph of a plan. Its phases are barriers between its nodes:
//!
//! ```text
//! objects, commands and hooks ─▶ verdict ─▶ checks ─▶ `delete` commands ─▶ pre-delete hooks ─▶ prune
//!     ─▶ post-delete hooks ─▶ verdict ─▶ held keys ─▶ Helm's records ─▶ the home namespace
//! ```

mod canary;
mod dag;
mod extensions;
mod groups;
mod hooks;
mod offline;
mod order;
mod transfers;

use std::collections::BTreeMap;

use serde_json::Value;
use towline_render::{Diagnostic, HookEvent, ObjectId};

use self::canary::order_canary;
pub(crate) use self::dag::{Dag, Edge, NodeId, Until};
pub(crate) use self::hooks::{in_batches, is_early};
pub use self::offline::{Dependency, Graph, Wait};
use self::order::{Order, Vertex};
use self::transfers::order_transfers;
use super::canary::{Canaries, CanaryWork};
use super::commands::{Invocation, Purpose};
use super::hooks::HookRun;
use super::prune::Removal;
use super::write::Write;
use crate::check::Prepared;
use crate::object::{AppId, Stacks};
use crate::report::Change;

/// What one node of a plan does.
#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "nearly all nodes are writes")]
pub(crate) enum Work {
    Write(Write),
    Remove(Removal),
    Command(Invocation),
    Hook(HookRun),
    /// Writes a ConfigMap or Secret without the keys that were held for old pods.
    DropKeys(Write),
    /// Writes a Service or an Ingress without what another one takes, ahead of its own write.
    LetGo(Write),
    /// One of the description's checks.
    Check(Prepared),
    Canary(CanaryWork),
    /// Gives the verdict on all objects at once.
    Verdict,
    /// Does nothing. What comes after it waits for all that comes before it.
    Barrier,
    /// Does nothing. It stands between many nodes and many others that wait for them all.
    Group,
}

/// The parts of a run, in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Deliver,
    Checks,
    DeleteCommands,
    PreDeleteHooks,
    PostDeleteHooks,
    HelmRecords,
    /// Never started by the graph, only by a failure.
    OnFailure,
}

impl Work {
    /// What the plan shows of it.
    pub fn change(&self) -> Option<&Change> {
        match self {
            Self::Write(write) => Some(&write.decision.change),
            Self::Remove(Removal { change, .. }) | Self::Command(Invocation { change, .. }) => change.as_ref(),
            Self::Hook(hook) => Some(&hook.change),
            Self::DropKeys(_)
            | Self::LetGo(_)
            | Self::Check(_)
            | Self::Canary(_)
            | Self::Verdict
            | Self::Barrier
            | Self::Group => None,
        }
    }

    fn second_half(&self) -> Option<Self> {
        let Self::Write(write @ Write { held: Some(held), .. }) = self else { return None };
        Some(Self::DropKeys(Write { desired: held.declared.clone(), ..write.clone() }))
    }

    fn phase(&self) -> Phase {
        match self {
            Self::Command(Invocation { purpose: Purpose::Delete, .. }) => Phase::DeleteCommands,
            Self::Command(Invocation { purpose: Purpose::OnFailure(_), .. }) => Phase::OnFailure,
            Self::Hook(HookRun { event: HookEvent::PreDelete, .. }) => Phase::PreDeleteHooks,
            Self::Hook(HookRun { event: HookEvent::PostDelete, .. }) => Phase::PostDeleteHooks,
            Self::Check(_) => Phase::Checks,
            Self::Remove(_) => Phase::HelmRecords,
            _ => Phase::Deliver,
        }
    }

    fn vertex(&self) -> Option<Vertex<'_>> {
        match self {
            Self::Write(write) => Some(Vertex::of_desired(&write.desired, None)),
            Self::Hook(hook) => Some(Vertex::of_desired(&hook.desired, Some(hook.event))),
            Self::Command(Invocation { id, command, needs, .. }) => Some(Vertex::of_command(id, command, needs)),
            Self::Remove(_)
            | Self::DropKeys(_)
            | Self::LetGo(_)
            | Self::Check(_)
            | Self::Canary(_)
            | Self::Verdict
            | Self::Barrier
            | Self::Group => None,
        }
    }
}

/// `pruned` are the removals of recorded objects, each with its live state. In each of `waits`, the first object is
/// written once the second is done, unless that would make a cycle.
pub(crate) fn assemble(
    works: Vec<Work>,
    mut pruned: Vec<(Removal, Value)>,
    waits: &[(ObjectId, ObjectId)],
    canaries: &mut Canaries,
    app: &AppId,
    stacks: Stacks<'_>,
) -> Result<Dag<Work>, Diagnostic> {
    let mut phases: BTreeMap<Phase, Vec<Work>> = BTreeMap::new();
    works.into_iter().for_each(|work| phases.entry(work.phase()).or_default().push(work));
    let mut take = |phase| phases.remove(&phase).unwrap_or_default();
    let in_order = |works: Vec<Work>| {
        Ok::<_, Diagnostic>(filled(order::for_writing(works.iter().filter_map(Work::vertex), stacks)?, works))
    };
    let mut graph = in_order(take(Phase::Deliver))?;
    delete_former_autoscalers_first(&mut graph, &mut pruned);
    order_transfers(&mut graph, &mut pruned)?;
    for pair in waits {
        let [waiters, awaited] = [&pair.0, &pair.1]
            .map(|id| graph.matching(|work| matches!(work, Work::Write(write) if write.desired.id == *id)));
        awaited.into_iter().for_each(|on| graph.prefer(&waiters, on, Until::Done));
    }
    order_canary(&mut graph, canaries)?;
    let (all, verdict) = (graph.matching(|_| true), graph.add(Work::Verdict));
    all.into_iter().for_each(|on| graph.wait(verdict, on, Until::Done));
    // One at a time, since one may judge the traffic that an earlier one has made.
    let mut checks: Dag<_> = take(Phase::Checks).into_iter().collect();
    checks.matching(|_| true).windows(2).for_each(|pair| checks.wait(pair[1], pair[0], Until::Done));

    // They run while their workloads still do, one at a time, so that the first failure stops the rest.
    let commands = take(Phase::DeleteCommands);
    let mut commands = filled(order::for_deletion(commands.iter().filter_map(Work::vertex), stacks), commands);
    commands.sorted().windows(2).for_each(|pair| commands.wait(pair[1], pair[0], Until::Done));
    // The home namespace takes record and lock with it.
    let (home, pruned): (Vec<_>, Vec<_>) =
        pruned.into_iter().partition(|(one, _)| one.deletes() && one.item.id == app.home());
    let prune = order::for_deletion(pruned.iter().map(|(removal, live)| Vertex::of_item(&removal.item, live)), stacks);
    let middle = [
        checks,
        commands,
        in_order(take(Phase::PreDeleteHooks))?,
        filled(prune, pruned.into_iter().map(|(removal, _)| Work::Remove(removal))),
        in_order(take(Phase::PostDeleteHooks))?,
    ];
    // Checks and a prune take time, and a prune may take along what the app still declares.
    let takes_time =
        |work: &Work| matches!(work, Work::Check(_)) || work.change().is_some_and(|one| one.action.is_change());
    let acts = middle.iter().flat_map(Dag::works).any(takes_time);
    let last = [
        acts.then_some(Work::Verdict).into_iter().collect(),
        graph.works().filter_map(Work::second_half).collect(),
        // Only now, so that a takeover that fails leaves Helm able to go on.
        take(Phase::HelmRecords).into_iter().collect(),
        home.into_iter().map(|(removal, _)| Work::Remove(removal)).collect(),
    ];
    middle.into_iter().chain(last).fold(verdict, |start, phase| graph.append(start, phase, Work::Barrier));
    take(Phase::OnFailure).into_iter().for_each(|handler| _ = graph.add(handler));
    Ok(graph)
}

/// `works` are those whose vertices were ordered.
fn filled(order: Order, works: impl IntoIterator<Item = Work>) -> Dag<Work> {
    order.with(works.into_iter().chain(std::iter::repeat(Work::Group)))
}

/// Each goes when its workload is otherwise ready to be written.
fn delete_former_autoscalers_first(graph: &mut Dag<Work>, pruned: &mut Vec<(Removal, Value)>) {
    for id in graph.matching(|work| matches!(work, Work::Write(write) if !write.former_autoscalers.is_empty())) {
        let Work::Write(write) = &graph[id].work else { continue };
        let (former, edges) = (write.former_autoscalers.clone(), Vec::from_iter(graph[id].after()));
        for (removal, _) in pruned.extract_if(.., |(removal, _)| former.contains(&removal.item.id)) {
            let removal = graph.add(Work::Remove(removal));
            edges.iter().for_each(|edge| graph.wait(removal, edge.on, edge.until));
            graph.wait(id, removal, Until::Done);
        }
    }
}
