//! Hooks in the graph of a first delivery, which is drawn without a cluster.

use std::collections::BTreeSet;

use towline_render::{HookEvent, ObjectId, Policy};

use super::order::rank;
use crate::charts::{is_foundation, release_of};
use crate::plan::{Edge, Until};

fn runs_at(policy: &Policy, event: HookEvent) -> bool {
    policy.hook.as_ref().is_some_and(|hook| hook.events.contains(&event))
}

pub(in crate::plan) fn is_installed(policy: &Policy) -> bool {
    policy.hook.is_none() || runs_at(policy, HookEvent::PreInstall) || runs_at(policy, HookEvent::PostInstall)
}

/// Puts each chart's hooks in their turn. One that runs both before and after the objects is shown before them.
pub(in crate::plan) fn place(objects: &[(&ObjectId, &Policy)], waits: &mut [Vec<Edge>]) {
    let releases: BTreeSet<_> = objects.iter().filter_map(|(_, policy)| release_of(policy)).collect();
    for release in releases {
        let members = (0..objects.len()).filter(|index| release_of(objects[*index].1).as_ref() == Some(&release));
        let (mut hooks, others): (Vec<_>, Vec<_>) = members.partition(|index| objects[*index].1.hook.is_some());
        hooks.sort_by_key(|index| rank(objects[*index].0, objects[*index].1));
        for index in &hooks {
            waits[*index].retain(|edge| !hooks.contains(&edge.on) && !others.contains(&edge.on));
        }
        others.iter().for_each(|index| waits[*index].retain(|edge| !hooks.contains(&edge.on)));
        let (early, late): (Vec<_>, Vec<_>) =
            hooks.into_iter().partition(|index| runs_at(objects[*index].1, HookEvent::PreInstall));
        let (foundation, rest): (Vec<_>, Vec<_>) =
            others.into_iter().partition(|index| is_foundation(objects[*index].0));
        let turns = [&foundation[..]].into_iter().chain(early.chunks(1)).chain([&rest[..]]).chain(late.chunks(1));
        let turns: Vec<_> = turns.filter(|turn| !turn.is_empty()).collect();
        let has_hook = |pair: &&[&[usize]]| pair.iter().any(|turn| objects[turn[0]].1.hook.is_some());
        for pair in turns.windows(2).filter(has_hook) {
            for index in pair[1] {
                waits[*index].extend(pair[0].iter().map(|on| Edge { on: *on, until: Until::Healthy }));
            }
        }
    }
}
