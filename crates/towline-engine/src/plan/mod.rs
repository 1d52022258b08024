//! From a bundle and the live cluster to a plan. Nothing here writes.

mod autoscale;
mod build;
mod cascade;
mod change;
mod commands;
mod conflicts;
mod create;
mod decide;
mod declared;
mod desired;
mod diff;
mod effects;
mod entangled;
mod graph;
mod guards;
pub(crate) mod hooks;
mod ledger;
mod live;
mod mark;
mod order;
mod preflight;
mod prune;
mod quota;
mod read;
mod rehearse;
mod replace;
pub(crate) mod replica_claims;
mod saved;
mod scope;
pub(crate) mod secrets;
mod settle;
mod step;
mod tenants;
mod update;
mod view;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;
use towline_render::{Diagnostic, InputOrigin};

pub(crate) use self::build::{Goal, Ground, build};
pub use self::change::{Action, Blocker, Change, Conflict, Note, Obstacle};
pub(crate) use self::commands::{CommandNode, Commands, Invocation, anchored, command_id};
pub(crate) use self::decide::{Decision, Planner, Round, Terms};
pub(crate) use self::desired::Desired;
pub use self::diff::without_secrets;
pub use self::graph::{Dependency, Graph, Wait};
pub(crate) use self::guards::{Guard, against_deletion, contains, depends_on_others};
pub(crate) use self::live::Home;
pub(crate) use self::order::{Edge, Until};
pub(crate) use self::prune::{Fate, Removal};

pub use self::saved::SavedPlan;
pub(crate) use self::scope::Names;
pub use self::scope::select_targets;
pub(crate) use self::settle::{confirm_unknown, locate};
pub(crate) use self::step::{Pin, Seen, Step};
pub(crate) use self::view::content_digest;
use crate::app::AppId;
use crate::digest::Key;
use crate::record::{Counts, Hold, Record, Stored, Verb};

/// What a run will do, down to the payloads that it will send.
#[derive(Clone)]
pub struct Plan {
    pub(crate) summary: Summary,
    pub(crate) terms: Arc<Terms>,
    /// Each starts when its own prerequisites are done.
    pub(crate) nodes: Vec<Node<Write>>,
    /// These start when all nodes are healthy, unless a node takes one over.
    pub(crate) removals: Vec<Node<Removal>>,
    pub(crate) commands: Commands,
    pub(crate) hooks: hooks::Hooks,
    /// The record that the plan was made against.
    pub(crate) base: Option<Stored>,
    /// The record as it must stand before the first write, less the new revision.
    pub(crate) next: Record,
    /// The render as JSON, for a saved plan.
    pub(crate) rendered: Arc<[u8]>,
    /// What charts made up in that render.
    pub(crate) generated: Vec<String>,
    /// The whole app as JSON, to be stored with the revision.
    pub(crate) bundle: Arc<[u8]>,
    /// The inputs to remember if the run ends well.
    pub(crate) remembered: BTreeMap<String, Value>,
    pub(crate) home: Home,
    pub(crate) salt: Key,
    /// It was made from a saved plan, and must not do anything that the saved one did not show.
    pub(crate) is_saved: bool,
    /// The record must be written even if no object is.
    pub(crate) record_differs: bool,
}

#[derive(Clone)]
pub(crate) struct Node<T> {
    pub work: T,
    /// Indices into the list that holds this node.
    pub after: Vec<Edge>,
}

/// A declared object, and how it gets to its declared state.
#[derive(Clone)]
pub(crate) struct Write {
    pub desired: Arc<Desired>,
    pub decision: Decision,
    /// Indices of removals that go first: our autoscalers, before the replica count is taken back.
    pub preceded_by: Vec<usize>,
}

/// What a plan says about the run as a whole.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Summary {
    pub app: AppId,
    pub environment: Option<String>,
    pub cluster: ClusterInfo,
    pub verb: Verb,
    /// The revision that the plan was made against.
    pub base_revision: Option<u64>,
    /// The revision that a rollback goes back to.
    pub restores: Option<u64>,
    pub targets: Vec<String>,
    pub inputs: Vec<PlannedInput>,
    /// The home namespace is missing, and the app does not declare it.
    pub creates_home: bool,
    /// Made without dry runs.
    pub approximate: bool,
    pub hold: Option<Hold>,
    pub counts: Counts,
    pub warnings: Vec<Diagnostic>,
    /// A plan with any of these cannot be delivered.
    pub blockers: Vec<Blocker>,
}

/// Which cluster a session reaches.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct ClusterInfo {
    pub context: Option<String>,
    pub server: Option<String>,
    /// The uid of `kube-system`, if it may be read.
    pub id: Option<String>,
}

/// An input as a plan may show it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PlannedInput {
    pub name: String,
    /// `None` for a secret.
    pub value: Option<Value>,
    #[serde(flatten, serialize_with = "towline_render::internal::origin_as_fields")]
    pub origin: InputOrigin,
}

impl Plan {
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// One for each object that the plan covers, the unchanged ones too.
    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        let removals = self.removals.iter().filter_map(|node| node.work.change.as_ref());
        self.nodes
            .iter()
            .map(|node| &node.work.decision.change)
            .chain(self.commands.changes())
            .chain(self.hooks.changes())
            .chain(removals)
    }

    /// Whether any object would be written or deleted.
    pub fn has_changes(&self) -> bool {
        self.changes().any(|change| change.action.is_change())
    }

    /// Pairs of an object and one that it waits for.
    pub fn dependencies(&self) -> impl Iterator<Item = (&Change, &Change)> {
        let change = |index: usize| &self.nodes[index].work.decision.change;
        let command = |edge: &Edge| self.commands.nodes[edge.on].work.change.as_ref();
        let of_objects =
            self.nodes.iter().zip(&self.commands.gates).enumerate().flat_map(move |(index, (node, gates))| {
                let waits = node.after.iter().map(move |edge| change(edge.on)).chain(gates.iter().filter_map(command));
                waits.map(move |on| (change(index), on))
            });
        let of_commands = self.commands.nodes.iter().flat_map(move |CommandNode { work, after, .. }| {
            let objects = after.objects.iter().map(move |edge| change(edge.on));
            objects.chain(after.commands.iter().filter_map(command)).filter_map(|on| Some((work.change.as_ref()?, on)))
        });
        of_objects.chain(of_commands)
    }
}

impl std::fmt::Debug for Plan {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Plan").field("summary", &self.summary).finish_non_exhaustive()
    }
}
