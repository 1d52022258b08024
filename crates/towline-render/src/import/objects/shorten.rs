//! Takes the keys out of an entry that say what Towline would do anyway. A render decides, so this knows no rule.

use super::fit::{Proposal, Surroundings};
use super::trial::Rendered;
use crate::import::Tree;

/// The keys worth a try, since each costs a render. `*` is any key, and `=` limits it to that value.
const CANDIDATES: &str = "selector replicas=1 replicas=2 spread token=false restart=Never concurrency=Forbid rollout \
    rollout/strategy rollout/surge=100% rollout/unavailable=0 rollout/deadline=15m rollout/grace=45s \
    rollout/preStop=5s probe probe/port probe/period=2s probe/timeout=3s probe/failures=5 probe/*/period=2s \
    probe/liveness/period=10s probe/liveness/failures=3 probe/readiness/failures=5 probe/startup/failures=150 \
    probe/startup=true service/headless service/ports service ports rules subjects tolerations mounts/*/name \
    init/*/mounts/*/name sidecars/*/mounts/*/name";
/// Without settings, these mean something else than when they are absent.
const SWITCHES: [&str; 4] = ["probe", "liveness", "startup", "service"];

pub(super) fn shorten(mut proposal: Proposal, rendered: &[Rendered], around: &Surroundings) -> Proposal {
    for candidate in CANDIDATES.split(' ') {
        let (pattern, value) = candidate.split_once('=').map_or((candidate, None), |(path, value)| (path, Some(value)));
        for path in matches(&proposal.keys, &Vec::from_iter(pattern.split('/')), value) {
            let mut shorter = proposal.clone();
            remove(&mut shorter.keys, &path);
            if shorter.render(around).is_some_and(|again| again == rendered) {
                proposal = shorter;
            }
        }
    }
    proposal
}

fn matches(tree: &Tree, pattern: &[&str], value: Option<&str>) -> Vec<Vec<String>> {
    let Some((first, rest)) = pattern.split_first() else {
        let is = |wanted: &str| matches!(tree, Tree::Scalar(own) if own.to_string().trim_matches('"') == wanted);
        return Vec::from_iter(value.is_none_or(is).then(Vec::new));
    };
    let children = tree.entries().filter(|(key, _)| *first == "*" || key == first);
    let below = |(key, child): (&String, &Tree)| {
        Vec::from_iter(matches(child, rest, value).into_iter().map(|path| [vec![key.clone()], path].concat()))
    };
    children.flat_map(below).collect()
}

fn remove(tree: &mut Tree, path: &[String]) {
    let [key, rest @ ..] = path else { return };
    if !rest.is_empty() {
        remove(tree.at(key), rest);
    }
    match tree.get(key).is_some_and(Tree::is_empty) {
        true if SWITCHES.contains(&key.as_str()) => tree.set(key, true),
        false if !rest.is_empty() => {}
        _ => _ = tree.remove(key),
    }
}
