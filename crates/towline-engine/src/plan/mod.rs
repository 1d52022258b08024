//! From a baseline and a goal to a plan. Nothing here writes.
//!
//! `build` has the stages in order. Each of them is a folder or a file beside it.

mod build;
mod canary;
mod checks;
mod commands;
mod describe;
mod exclusive;
mod goal;
mod graph;
mod hazards;
mod hooks;
mod inspect;
mod intent;
mod other_work;
mod preconditions;
mod promotion;
mod prune;
mod read;
mod record_update;
mod remembered;
mod review;
mod rules;
mod saved;
mod saved_key;
mod skipped_needs;
mod snapshot;
mod write;

use std::collections::HashMap;
use std::sync::Arc;

use towline_render::{Diagnostic, ObjectId};

pub(crate) use self::build::make_plan;
pub(crate) use self::canary::{CanaryPlan, CanaryWork};
pub(crate) use self::commands::{Invocation, Purpose, anchored};
pub(crate) use self::graph::{Dag, Edge, NodeId, Until, Work, is_early};
pub use self::graph::{Dependency, Graph, Wait};
pub(crate) use self::hooks::{Disposal, HookRun, disposal};
pub(crate) use self::inspect::{Inspection, inspect};
pub use self::intent::{Intent, PlanOptions};
pub use self::promotion::Proof;
pub(crate) use self::prune::{Fate, Removal};
pub(crate) use self::read::{CONFIG_MARK, Desired, Home, locate, set_namespace};
pub(crate) use self::record_update::RecordUpdate;
pub use self::saved::SavedPlan;
use self::snapshot::Snapshot;
pub(crate) use self::write::{
    Decision, Pin, Planner, Round, Seen, Step, Terms, Write, content_digest, declared_fields, is_config, unified,
};
use crate::cluster::Listed;
use crate::report::{Change, Error, Redactor, Summary};

/// What a run will do, down to the payloads that it will send.
#[derive(Clone)]
pub struct Plan {
    pub(crate) summary: Summary,
    pub(crate) graph: Dag<Work>,
    pub(crate) canary: Option<Arc<CanaryPlan>>,
    /// For planning an object again that changes during the run.
    pub(crate) terms: Arc<Terms>,
    pub(crate) record: RecordUpdate,
    pub(crate) snapshot: Snapshot,
    pub(crate) described: describe::Described,
    pub(crate) home: Home,
    /// The Services, routes and the like as they were read, for a run that changes nothing.
    pub(crate) with_endpoints: Arc<HashMap<ObjectId, Listed>>,
    /// What planning has learned to be secret, which the delivery must hide too.
    pub(crate) secrets: Redactor,
    saved_key: saved_key::SavedKey,
}

impl Plan {
    /// What it says about the run as a whole.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// One for each object, command and hook that the plan covers, the unchanged ones too.
    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.graph.works().filter_map(Work::change)
    }

    /// Whether any object would be written or deleted.
    pub fn has_changes(&self) -> bool {
        let has_canary = self.summary.canary.is_some() || self.summary.removes_canary.is_some();
        has_canary || self.changes().any(|change| change.action.is_change())
    }

    /// Pairs of a change and one that it waits for directly.
    pub fn dependencies(&self) -> impl Iterator<Item = (&Change, &Change)> {
        let change = |id| self.graph[id].work.change();
        let through_groups = move |(waiter, edge): (NodeId, Edge)| {
            let is_group = matches!(self.graph[edge.on].work, Work::Group);
            let members = is_group.then(|| self.graph[edge.on].after()).into_iter().flatten();
            members.chain([edge]).filter_map(move |edge| change(waiter).zip(change(edge.on)))
        };
        self.graph.edges().flat_map(through_groups)
    }

    /// Whether it may be delivered. Every delivery asks this first.
    ///
    /// # Errors
    /// [`Error::Held`], [`Error::Blocked`], or [`Error::Input`] for a plan that was made read-only.
    pub fn check(&self) -> Result<(), Error> {
        let Summary { approximate, hold, blockers, .. } = &self.summary;
        match hold.as_ref().filter(|_| self.terms.rules.obeys_hold) {
            _ if *approximate => Err(Diagnostic::new("a read-only plan cannot be delivered").into()),
            Some(hold) => Err(Error::Held(hold.clone())),
            None if blockers.is_empty() => Ok(()),
            None => Err(Error::Blocked(blockers.clone())),
        }
    }

    pub(crate) fn writes(&self) -> impl Iterator<Item = (NodeId, &Write)> {
        self.graph
            .iter()
            .filter_map(|(id, node)| if let Work::Write(write) = &node.work { Some((id, write)) } else { None })
    }
}

impl std::fmt::Debug for Plan {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Plan").field("summary", &self.summary).finish_non_exhaustive()
    }
}
