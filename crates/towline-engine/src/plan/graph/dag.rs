//! A list of nodes, each with the nodes that it waits for.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Index;

/// Means something only to the graph that gave it out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct NodeId(usize);

#[derive(Clone)]
pub(crate) struct Node<W> {
    pub work: W,
    after: BTreeMap<NodeId, Until>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Edge {
    pub on: NodeId,
    pub until: Until,
}

/// How far the node at the end of an edge must have come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Until {
    Written,
    /// As `Done`, or its pods have long been in their init containers, which may be waiting for what comes next.
    Stalled,
    /// It has ended well. For an object that means healthy, if the run waits for its health.
    Done,
    /// As `Done`, and the run waits for its health even if it waits for no other.
    Healthy,
}

#[derive(Clone)]
pub(crate) struct Dag<W>(Vec<Node<W>>);

impl NodeId {
    pub fn position(self) -> usize {
        self.0
    }
}

impl<W> Node<W> {
    pub fn after(&self) -> impl Iterator<Item = Edge> {
        self.after.iter().map(|(on, until)| Edge { on: *on, until: *until })
    }
}

impl<W> FromIterator<W> for Dag<W> {
    fn from_iter<I: IntoIterator<Item = W>>(works: I) -> Self {
        Self(works.into_iter().map(|work| Node { work, after: BTreeMap::new() }).collect())
    }
}

impl<W> Index<NodeId> for Dag<W> {
    type Output = Node<W>;

    fn index(&self, id: NodeId) -> &Node<W> {
        &self.0[id.0]
    }
}

impl<W> Dag<W> {
    pub fn iter(&self) -> impl Iterator<Item = (NodeId, &Node<W>)> {
        self.0.iter().enumerate().map(|(position, node)| (NodeId(position), node))
    }

    pub fn works(&self) -> impl Iterator<Item = &W> {
        self.0.iter().map(|node| &node.work)
    }

    /// Each with the node that waits.
    pub fn edges(&self) -> impl Iterator<Item = (NodeId, Edge)> {
        self.iter().flat_map(|(id, node)| node.after().map(move |edge| (id, edge)))
    }

    pub fn matching(&self, test: impl Fn(&W) -> bool) -> Vec<NodeId> {
        self.iter().filter(|(_, node)| test(&node.work)).map(|(id, _)| id).collect()
    }

    pub fn add(&mut self, work: W) -> NodeId {
        self.0.push(Node { work, after: BTreeMap::new() });
        NodeId(self.0.len() - 1)
    }

    /// Of two edges between the same nodes, the stricter one stays.
    pub fn wait(&mut self, waiter: NodeId, on: NodeId, until: Until) {
        if waiter != on {
            let known = self.0[waiter.0].after.entry(on).or_insert(until);
            *known = until.max(*known);
        }
    }

    pub fn work_mut(&mut self, id: NodeId) -> &mut W {
        &mut self.0[id.0].work
    }

    /// Lets a node wait only for those that pass the test.
    pub fn keep_edges(&mut self, waiter: NodeId, test: impl Fn(NodeId) -> bool) {
        self.0[waiter.0].after.retain(|on, _| test(*on));
    }

    /// Makes each of `waiters` wait, except those that `on` itself waits for.
    pub fn prefer(&mut self, waiters: &[NodeId], on: NodeId, until: Until) {
        let before = if waiters.is_empty() { BTreeSet::new() } else { self.before(on) };
        waiters.iter().filter(|waiter| !before.contains(waiter)).for_each(|waiter| self.wait(*waiter, on, until));
    }

    /// All that a node waits for, directly or not.
    pub fn before(&self, id: NodeId) -> BTreeSet<NodeId> {
        let (mut before, mut pending) = (BTreeSet::new(), vec![id]);
        while let Some(id) = pending.pop() {
            pending.extend(self[id].after.keys().filter(|on| before.insert(**on)));
        }
        before
    }

    /// Adds another graph that starts once `start` is done, and a node that waits for both. Returns that node.
    pub fn append(&mut self, start: NodeId, other: Dag<W>, end: W) -> NodeId {
        let first = self.0.len();
        for Node { work, after } in other.0 {
            let after = after.into_iter().map(|(on, until)| (NodeId(first + on.0), until));
            self.0.push(Node { work, after: after.chain([(start, Until::Done)]).collect() });
        }
        let after = (first..self.0.len()).map(NodeId).chain([start]).map(|on| (on, Until::Done)).collect();
        self.0.push(Node { work: end, after });
        NodeId(self.0.len() - 1)
    }

    /// The same edges between other works, which are given in the order of the nodes.
    pub fn with<V>(self, works: impl IntoIterator<Item = V>) -> Dag<V> {
        Dag(self.0.into_iter().zip(works).map(|(node, work)| Node { work, after: node.after }).collect())
    }

    pub fn map<V>(self, change: impl Fn(W) -> V) -> Dag<V> {
        Dag(self.0.into_iter().map(|node| Node { work: change(node.work), after: node.after }).collect())
    }

    /// Each node waits until those that waited for it are done.
    pub fn reversed(mut self) -> Self {
        let edges: Vec<_> = self.edges().collect();
        self.0.iter_mut().for_each(|node| node.after.clear());
        edges.into_iter().for_each(|(waiter, edge)| self.wait(edge.on, waiter, Until::Done));
        self
    }

    /// Every node that is not part of a cycle or behind one, each after those that it waits for.
    pub fn sorted(&self) -> Vec<NodeId> {
        let mut open: Vec<usize> = self.0.iter().map(|node| node.after.len()).collect();
        let mut waiters = vec![Vec::new(); open.len()];
        self.edges().for_each(|(waiter, edge)| waiters[edge.on.0].push(waiter));
        let mut free: BTreeSet<_> = self.iter().filter(|(id, _)| open[id.0] == 0).map(|(id, _)| id).collect();
        let mut sorted = Vec::new();
        while let Some(id) = free.pop_first() {
            sorted.push(id);
            for waiter in &waiters[id.0] {
                open[waiter.0] -= 1;
                free.extend((open[waiter.0] == 0).then_some(waiter));
            }
        }
        sorted
    }

    /// A cycle, with its first node repeated at the end.
    pub fn cycle(&self) -> Option<Vec<NodeId>> {
        let sorted: HashSet<_> = self.sorted().into_iter().collect();
        // Whatever is left waits for something else that is left, so following it must come round.
        let mut path = vec![self.iter().map(|(id, _)| id).find(|id| !sorted.contains(id))?];
        loop {
            let next = *self[*path.last()?].after.keys().find(|on| !sorted.contains(on))?;
            let seen = path.iter().position(|id| *id == next);
            path.push(next);
            if let Some(start) = seen {
                return Some(path.split_off(start));
            }
        }
    }

    pub fn break_cycles(&mut self) {
        while let Some([first, second, ..]) = self.cycle().as_deref() {
            self.0[first.0].after.remove(second);
        }
    }
}
