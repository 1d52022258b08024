//! Many nodes that wait for many others. One node between them keeps the edges from being their product.

use super::dag::{Dag, NodeId, Until};
use super::order::Vertex;

/// With no more than this on one side, direct edges are few enough, and a drawing of them says more.
const FEW: usize = 32;

/// Makes each of `waiters` wait for each of `members` but itself. Both are in ascending order.
pub(super) fn wait_for_all<'a>(
    graph: &mut Dag<Vertex<'a>>,
    waiters: &[NodeId],
    (name, members): (&'a str, &[NodeId]),
    until: Until,
) {
    let (mut direct, mut grouped): (Vec<_>, Vec<_>) =
        waiters.iter().copied().partition(|waiter| members.binary_search(waiter).is_ok());
    // Through the group, a member would wait for itself. Two members wait for each other anyway, which is a cycle.
    if direct.len() > 1 && waiters.len().min(members.len()) > FEW {
        grouped.extend(direct.drain(2..));
    }
    if grouped.len().min(members.len()) <= FEW {
        direct.append(&mut grouped);
    }
    for waiter in direct {
        members.iter().for_each(|member| graph.wait(waiter, *member, until));
    }
    if !grouped.is_empty() {
        let group = graph.add(Vertex::of_group(name));
        members.iter().for_each(|member| graph.wait(group, *member, until));
        grouped.into_iter().for_each(|waiter| graph.wait(waiter, group, until));
    }
}
