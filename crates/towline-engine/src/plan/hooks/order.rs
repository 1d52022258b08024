//! Where a chart's hooks stand among the objects and commands of a plan.

use std::collections::BTreeSet;

use towline_render::{HookEvent, ObjectId, Policy};

use super::{Desired, Hooks, Phase, runs};
use crate::charts::{is_foundation, release_of};
use crate::kinds;
use crate::plan::scope::Selection;
use crate::plan::{Commands, Edge, Names, Node, Until, Write, command_id};

/// By weight. Among equals, what a Job may need comes before it, and a role before its binding.
pub(super) fn rank<'a>(id: &'a ObjectId, policy: &Policy) -> (i64, u8, &'a str, &'a str) {
    let class = match id {
        id if is_foundation(id) => 0,
        id if runs(id) => 3,
        id if id.kind.ends_with("RoleBinding") => 2,
        _ => 1,
    };
    (policy.hook.as_ref().map_or(0, |hook| hook.weight), class, &id.name, &id.kind)
}

/// Who waits for whom. The objects come first, then the commands, then the phases.
struct Graph(Vec<Vec<usize>>);

impl Graph {
    /// Returns false, and adds nothing, where the two would wait for each other.
    fn add(&mut self, waiter: usize, on: usize) -> bool {
        let (mut seen, mut pending) = (BTreeSet::from([on]), vec![on]);
        while let Some(vertex) = pending.pop() {
            pending.extend(self.0[vertex].iter().filter(|next| seen.insert(**next)));
        }
        let is_safe = !seen.contains(&waiter);
        self.0[waiter].extend(is_safe.then_some(on));
        is_safe
    }
}

impl Phase {
    fn is_early(&self) -> bool {
        matches!(self.event, HookEvent::PreInstall | HookEvent::PreUpgrade | HookEvent::PreRollback)
    }

    /// It has its place beside the prune, and none in the graph.
    pub fn is_farewell(&self) -> bool {
        matches!(self.event, HookEvent::PreDelete | HookEvent::PostDelete)
    }

    fn has(&self, desired: &Desired) -> bool {
        release_of(&desired.policy).as_ref() == Some(&self.release)
    }

    fn is_among(&self, needs: &Selection) -> bool {
        self.hooks.iter().any(|hook| needs.covers(&hook.desired.id, hook.desired.origin.name.as_deref()))
    }
}

impl Hooks {
    /// Whether a hook of the object's chart runs before it, and so may make what it needs.
    pub fn prepare(&self, desired: &Desired) -> bool {
        self.phases.iter().any(|phase| phase.is_early() && phase.has(desired))
    }

    pub(in crate::plan) fn order(&mut self, nodes: &[Node<Write>], commands: &Commands, names: &Names) {
        let (first_command, first_phase) = (nodes.len(), nodes.len() + commands.nodes.len());
        let vertices = |objects: &[Edge], commands: &[Edge]| {
            objects.iter().map(|edge| edge.on).chain(commands.iter().map(|edge| first_command + edge.on)).collect()
        };
        let of_objects = nodes.iter().zip(&commands.gates).map(|(node, gates)| vertices(&node.after, gates));
        let of_commands = commands.nodes.iter().map(|node| vertices(&node.after.objects, &node.after.commands));
        let mut graph = Graph(of_objects.chain(of_commands).chain(self.phases.iter().map(|_| Vec::new())).collect());
        let objects = || nodes.iter().map(|node| &*node.work.desired).enumerate();
        let placed: Vec<_> = (0..self.phases.len()).filter(|index| !self.phases[*index].is_farewell()).collect();

        // The order within each chart goes first, since it cannot give way.
        for &index in &placed {
            let (earlier, rest) = self.phases.split_at_mut(index);
            let (phase, vertex) = (&mut rest[0], first_phase + index);
            if earlier.last().is_some_and(|last| last.release == phase.release) && graph.add(vertex, vertex - 1) {
                phase.after_phases.push(index - 1);
            }
            for (object, desired) in objects() {
                if !phase.has(desired) {
                    continue;
                }
                if !phase.is_early() {
                    phase
                        .after
                        .objects
                        .extend(graph.add(vertex, object).then_some(Edge { on: object, until: Until::Healthy }));
                } else if !is_foundation(&desired.id) && graph.add(object, vertex) {
                    phase.holds.0.insert(object);
                }
            }
        }
        for &index in &placed {
            let vertex = first_phase + index;
            let hooks: Vec<_> = self.phases[index].hooks.iter().map(|hook| hook.desired.clone()).collect();
            let needed = names.expand(hooks.iter().flat_map(|hook| &hook.needs));
            let is_awaited =
                |other: &usize| self.phases[*other].event != HookEvent::Test && self.phases[*other].is_among(&needed);
            let awaited: Vec<_> = placed.iter().copied().filter(is_awaited).collect();
            let phase = &mut self.phases[index];
            phase.after_phases.extend(awaited.into_iter().filter(|other| graph.add(vertex, first_phase + other)));
            let references = hooks.iter().flat_map(|hook| kinds::references(&hook.id, hook.creation()));
            let referred: BTreeSet<_> = references.map(|reference| reference.target).collect();
            for (on, desired) in objects() {
                let is_definition = desired.id.group_kind() == kinds::CRD && phase.has(desired);
                let until = match () {
                    () if is_definition || needed.covers(&desired.id, desired.origin.name.as_deref()) => Until::Needed,
                    () if referred.contains(&desired.id) => Until::Written,
                    () => continue,
                };
                phase.after.objects.extend(graph.add(vertex, on).then_some(Edge { on, until }));
            }
            for (on, command) in commands.nodes.iter().map(|node| &node.work.command).enumerate() {
                if needed.covers(&command_id(&command.name), Some(&command.name))
                    && graph.add(vertex, first_command + on)
                {
                    phase.after.commands.push(Edge { on, until: Until::Needed });
                }
            }
        }
        for index in placed {
            let (phase, vertex) = (&mut self.phases[index], first_phase + index);
            if phase.event == HookEvent::Test {
                continue;
            }
            for (object, node) in nodes.iter().enumerate() {
                // A hook often gives the chart's webhook its certificate.
                let is_admitted = node
                    .after
                    .iter()
                    .map(|edge| &nodes[edge.on].work.desired)
                    .any(|on| on.id.group == kinds::ADMISSION && phase.has(on));
                let waits = is_admitted || phase.is_among(&names.expand(&node.work.desired.needs));
                if waits && !phase.has(&node.work.desired) && graph.add(object, vertex) {
                    phase.holds.0.insert(object);
                }
            }
            for (command, node) in commands.nodes.iter().enumerate() {
                if phase.is_among(&names.expand(&node.work.command.needs)) && graph.add(first_command + command, vertex)
                {
                    phase.holds.1.insert(command);
                }
            }
        }
    }
}
