//! Where a canary stands among the objects and commands of a graph.
//!
//! ```text
//! clear ─▶ prepare ─▶ what the canary needs ─▶ its steps ─▶ promote ─▶ all else ─▶ finish
//! ```

use std::collections::{BTreeMap, BTreeSet};

use towline_render::{Diagnostic, ObjectId};

use super::Work;
use super::dag::{Dag, NodeId, Until};
use crate::object::kinds;
use crate::plan::canary::{Canaries, CanaryPlan, CanaryWork, Clearing};
use crate::plan::write::is_config;
use crate::report::Action;

pub(super) fn order_canary(graph: &mut Dag<Work>, canaries: &mut Canaries) -> Result<(), Diagnostic> {
    let is_finished = canaries.plan.is_some() || canaries.clearing == Some(Clearing::OnceStableServes);
    if !is_finished && canaries.clearing.is_none() {
        return Ok(());
    }
    let (mut late, mut stages) = (graph.matching(|_| true), Vec::new());
    let own = |graph: &mut Dag<Work>, work| vec![graph.add(Work::Canary(work))];
    if canaries.clearing == Some(Clearing::First) {
        stages.push(own(graph, CanaryWork::Clear));
    }
    if let Some(plan) = canaries.plan.as_mut().filter(|plan| plan.record.progress.is_on_trial()) {
        let early = ahead_of_canary(graph, plan)?;
        late.retain(|node| !early.contains(node));
        stages.extend([own(graph, CanaryWork::Prepare), Vec::from_iter(early)]);
        stages.extend(plan.steps().into_iter().map(|step| own(graph, step)));
    }
    stages.extend(is_finished.then(|| own(graph, CanaryWork::Promote)));
    stages.push(late);
    stages.extend(is_finished.then(|| own(graph, CanaryWork::Finish)));
    stages.retain(|stage| !stage.is_empty());
    for pair in stages.windows(2) {
        pair[1].iter().for_each(|waiter| pair[0].iter().for_each(|on| graph.wait(*waiter, *on, Until::Done)));
    }
    Ok(())
}

fn written(work: &Work) -> Option<&ObjectId> {
    if let Work::Write(write) = work { Some(&write.desired.id) } else { None }
}

/// What the canary needs and stable can bear. These no longer wait for anything that is held back.
fn ahead_of_canary(graph: &mut Dag<Work>, plan: &mut CanaryPlan) -> Result<BTreeSet<NodeId>, Diagnostic> {
    let stables = plan.record.progress.workloads.iter().map(|workload| workload.stable.clone());
    let roots = BTreeSet::from_iter(stables.chain(plan.needed_by_checks()));
    let roots = graph.matching(|work| written(work).is_some_and(|id| roots.contains(id)));
    let needed = BTreeSet::from_iter(roots.iter().flat_map(|root| graph.before(*root)).chain(roots.iter().copied()));

    // Each node that is held back, with the objects that are the reason.
    let mut held: BTreeMap<NodeId, BTreeSet<ObjectId>> = BTreeMap::new();
    // As `held`, for groups, which only pass that on.
    let (mut passed_on, mut early) = (held.clone(), BTreeSet::new());
    for node in graph.sorted().into_iter().filter(|node| needed.contains(node)) {
        let work = &graph[node].work;
        let awaited = graph[node].after().filter_map(|edge| held.get(&edge.on).or(passed_on.get(&edge.on)));
        let reasons = BTreeSet::from_iter(awaited.flatten().cloned());
        let change = work.change().filter(|change| change.action.is_change());
        let own = match work {
            Work::Write(write) => Some(&write.desired.id).filter(|id| plan.held.contains(id)),
            Work::LetGo(write) => Some(&write.desired.id),
            Work::Remove(removal) => Some(&removal.item.id),
            _ => None,
        };
        match (own, change, reasons.iter().find(|id| !is_config(id)).or(reasons.first())) {
            // Its copy stands in for it.
            (Some(own), ..) if own.group_kind() == kinds::NETWORK_POLICY => {}
            (Some(own), ..) => drop(held.insert(node, [own.clone()].into())),
            (_, Some(change), Some(_))
                if written(work).is_some_and(|id| !kinds::is_workload(id))
                    || change.object.group_kind() == kinds::CRON_JOB =>
            {
                held.insert(node, reasons);
            }
            (_, Some(change), Some(reason)) => {
                let id = change.object.clone();
                match graph.work_mut(node) {
                    Work::Write(write) if write.desired.is_job() && is_config(reason) => {
                        write.runs_as_copy = write.decision.change.action != Action::Update;
                        if write.runs_as_copy {
                            write
                                .decision
                                .change
                                .remark("runs ahead of the canary, as a copy that reads the new config");
                            plan.copy_job(&id);
                            early.insert(node);
                        } else {
                            held.insert(node, reasons);
                        }
                    }
                    _ => return Err(cannot_go_ahead(&id, reason)),
                }
            }
            _ => {
                passed_on.extend(matches!(work, Work::Group).then_some((node, reasons)));
                early.insert(node);
            }
        }
    }
    for node in &early {
        if let Work::Write(write) = graph.work_mut(*node)
            && matches!(write.decision.change.action, Action::Update | Action::Replace)
            && !write.desired.is_job()
        {
            write.decision.change.remark("goes ahead of the canary, which needs it, and stays if that is aborted");
        }
    }
    early.iter().for_each(|node| graph.keep_edges(*node, |on| early.contains(&on)));
    Ok(early)
}

fn cannot_go_ahead(needed: &ObjectId, held: &ObjectId) -> Diagnostic {
    Diagnostic::new(format!("the canary needs the change of {needed}, which waits for that of {held}"))
        .detail(format!("{held} stays as it is until the canary has passed"))
        .hint(format!("deliver the change of {needed} in a run of its own, or pass --no-canary"))
}
