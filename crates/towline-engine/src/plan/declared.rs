//! The plans of all declared objects, made side by side.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use futures::{StreamExt as _, TryStreamExt as _};
use towline_render::Role;

use super::live::Live;
use super::{Decision, Desired, Planner, Round, Terms, mark};
use crate::Error;
use crate::cluster::{Api, Discovery, Lookup};
use crate::digest::Key;
use crate::kinds;

/// How many objects are decided at once. Each holds several parsed copies of its object meanwhile.
const AT_ONCE: usize = crate::cluster::MOST_IN_FLIGHT;

pub(super) fn mark_pods(desired: &mut [Desired], live: &Live, key: &Key) {
    for (index, reads) in mark::reads(desired, key).into_iter().enumerate() {
        let Some(reads) = reads else { continue };
        let is_new_to_us = desired[index].item.as_ref().is_none_or(|item| item.policy.role != Role::Own);
        let config_changes = || {
            desired.iter().any(|config| {
                reads.sources.contains(&config.id) && mark::content_differs(config, live.of(config).as_ref())
            })
        };
        match is_new_to_us.then(|| live.of(&desired[index])).flatten().filter(|_| !config_changes()) {
            Some(running) => reads.spare(&mut desired[index], &running, key),
            None => reads.mark(&mut desired[index], key),
        }
    }
}

/// CRDs go first: whether one changes decides whether the server can judge its resources.
pub(super) async fn decide_all(
    api: &Api,
    terms: &Terms,
    desired: &[Desired],
    live: &Live,
    discovery: &Discovery,
) -> Result<Vec<Decision>, Error> {
    let decide = async |index: usize, round| {
        let desired = &desired[index];
        Planner { api, terms, desired, round }.decide(live.of(desired)).await.map(|decision| (index, decision))
    };
    let (definitions, others): (Vec<_>, Vec<_>) =
        (0..desired.len()).partition(|index| desired[*index].id.group_kind() == kinds::CRD);
    let mut decisions = Vec::new();
    for some in definitions.chunks(AT_ONCE / 8) {
        decisions.extend(try_join_all(some.iter().map(|index| decide(*index, Round::First))).await?);
    }
    let changing = decisions.iter().filter(|(_, decision)| decision.change.action.is_change());
    let changing: BTreeSet<_> = changing.map(|(index, _)| kinds::defined_kind(&desired[*index].payload)).collect();
    let round = |desired: &Desired| {
        let is_served =
            matches!(discovery.find(&desired.collection.resource.api_version(), &desired.id.kind), Lookup::Served(_));
        if is_served && !changing.contains(&desired.id.group_kind()) {
            Round::First
        } else {
            Round::BeforeItsDefinition
        }
    };
    let rounds: Vec<_> = others.into_iter().map(|index| (index, round(&desired[index]))).collect();
    let others =
        futures::stream::iter(rounds).map(|(index, round)| Box::pin(decide(index, round))).buffer_unordered(AT_ONCE);
    decisions.extend(others.try_collect::<Vec<_>>().await?);
    decisions.sort_by_key(|(index, _)| *index);
    Ok(decisions.into_iter().map(|(_, decision)| decision).collect())
}
