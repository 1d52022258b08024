//! Where a chart's hooks stand among the objects and commands of a graph.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use towline_render::{HookEvent, ObjectId, Policy};

use super::dag::{Dag, Edge, NodeId, Until};
use super::order::{Vertex, objects};
use crate::object::{ReleaseId, Selection, Stacks, kinds, release_of, runs_to_an_end};

/// Whether hooks of this event run before their chart's objects are written.
pub(crate) fn is_early(event: HookEvent) -> bool {
    matches!(event, HookEvent::PreInstall | HookEvent::PreUpgrade | HookEvent::PreRollback)
}

/// Groups runs of hooks by chart and event. Those of one group run one after another, in the order returned.
pub(crate) fn in_batches<T>(
    mut runs: Vec<T>,
    about: impl Fn(&T) -> (&ObjectId, &Policy, HookEvent),
) -> BTreeMap<(ReleaseId, HookEvent), Vec<T>> {
    // By weight. Among equals, what a Job may need comes before it, and a role before its binding.
    runs.sort_by_cached_key(|run| {
        let (id, policy, _) = about(run);
        let class = (!kinds::is_container(id), runs_to_an_end(id), id.kind.ends_with("RoleBinding"));
        (policy.hook.as_ref().map_or(0, |hook| hook.weight), class, id.name.clone(), id.kind.clone())
    });
    let mut batches: BTreeMap<_, Vec<T>> = BTreeMap::new();
    for run in runs {
        let (_, policy, event) = about(&run);
        batches.entry((release_of(policy).unwrap_or_default(), event)).or_default().push(run);
    }
    batches
}

struct Batch<'a> {
    release: ReleaseId,
    event: HookEvent,
    hooks: Vec<Vertex<'a>>,
    first: NodeId,
    last: NodeId,
}

impl Batch<'_> {
    fn has(&self, vertex: &Vertex<'_>) -> bool {
        vertex.policy.and_then(release_of).as_ref() == Some(&self.release)
    }

    /// How far one of the chart's objects must have come before these later hooks. By default Helm waits for none, so a
    /// chart's pods may need its hooks.
    fn awaits(&self, vertex: &Vertex<'_>) -> Until {
        let references = kinds::references(vertex.id, vertex.object);
        match self.event {
            HookEvent::Test => Until::Done,
            _ if references.iter().any(|one| self.hooks.iter().any(|hook| *hook.id == one.target)) => Until::Written,
            _ => Until::Stalled,
        }
    }

    /// Nothing waits for a test.
    fn is_among(&self, needs: &Selection) -> bool {
        self.event != HookEvent::Test && self.hooks.iter().any(|hook| needs.covers(hook.id, hook.origin))
    }
}

/// An edge that would close a cycle is left out, so the orders that matter most are made first.
pub(super) fn place_hooks(graph: &mut Dag<Vertex<'_>>, stacks: Stacks<'_>) {
    let runs =
        graph.iter().filter_map(|(id, node)| Some((id, node.work, node.work.policy?, node.work.event?))).collect();
    let mut batches: Vec<Batch<'_>> = Vec::new();
    for ((release, event), runs) in in_batches(runs, |(_, hook, policy, event)| (hook.id, policy, *event)) {
        runs.windows(2).for_each(|pair| graph.wait(pair[1].0, pair[0].0, Until::Done));
        let (hooks, first, last) = (runs.iter().map(|run| run.1).collect(), runs[0].0, runs[runs.len() - 1].0);
        let batch = Batch { release, event, hooks, first, last };
        let own = objects(graph, |vertex| batch.has(vertex));
        if is_early(event) {
            // Even the first hook may need its chart's CRDs and Namespaces.
            let held: Vec<_> = own.into_iter().filter(|id| !kinds::is_container(graph[*id].work.id)).collect();
            graph.prefer(&held, last, Until::Done);
        } else {
            for on in own {
                let until = batch.awaits(&graph[on].work);
                graph.prefer(&[first], on, until);
            }
        }
        if let Some(earlier) = batches.last().filter(|earlier| earlier.release == batch.release)
            && !graph.before(first).contains(&earlier.last)
        {
            graph.prefer(&[first], earlier.last, Until::Done);
        }
        batches.push(batch);
    }
    for batch in &batches {
        let needs = stacks.expand(batch.hooks.iter().flat_map(|hook| hook.needs));
        for other in batches.iter().filter(|other| other.is_among(&needs)) {
            graph.prefer(&[batch.first], other.last, Until::Done);
        }
        let references = batch.hooks.iter().flat_map(|hook| kinds::references(hook.id, hook.object));
        let referred: BTreeSet<_> = references.map(|reference| reference.target).collect();
        let needed = objects(graph, |one| {
            needs.covers(one.id, one.origin) || (one.id.group_kind() == kinds::CRD && batch.has(one))
        });
        needed.into_iter().for_each(|on| graph.prefer(&[batch.first], on, Until::Healthy));
        let referred = objects(graph, |one| referred.contains(one.id));
        referred.into_iter().for_each(|on| graph.prefer(&[batch.first], on, Until::Written));
    }
    for batch in batches.iter().filter(|batch| batch.event != HookEvent::Test) {
        // A hook often gives its chart's webhook its certificate.
        let is_its_webhook =
            |edge: Edge| graph[edge.on].work.id.group == kinds::ADMISSION && batch.has(&graph[edge.on].work);
        let mut groups = graph.matching(|vertex| vertex.group.is_some());
        groups.retain(|id| graph[*id].after().any(is_its_webhook));
        let mut names_it = HashMap::new();
        let mut waiters = objects(graph, |vertex| !batch.has(vertex));
        waiters.retain(|id| {
            let is_among = |need| *names_it.entry(need).or_insert_with(|| batch.is_among(&stacks.expand([need])));
            graph[*id].after().any(|edge| is_its_webhook(edge) || groups.contains(&edge.on))
                || graph[*id].work.needs.iter().any(is_among)
        });
        graph.prefer(&waiters, batch.last, Until::Done);
    }
}
