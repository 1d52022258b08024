//! Which objects a run on targets covers.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use towline_render::internal::{CanaryStep, Check, Test};
use towline_render::{Bundle, Diagnostic, Entry, ObjectId};

use super::needs::as_entries;
use crate::object::{Directory, Selection, Stacks, command_id, kinds};
use crate::plan::rules::Prerequisites;
use crate::record::Record;

/// Which objects a run writes, and which recorded ones it lets go of.
pub(crate) struct Scope {
    selection: Selection,
    writes: BTreeSet<ObjectId>,
    retires: BTreeSet<ObjectId>,
    /// What the targets need, and the run takes as it is.
    pub skipped: BTreeSet<ObjectId>,
}

impl Scope {
    pub fn new(
        bundle: &Bundle,
        record: &Record,
        targets: &[String],
        prerequisites: Prerequisites,
    ) -> Result<Self, Diagnostic> {
        let (stacks, commands) = (Stacks(&bundle.stacks), as_entries(&bundle.commands));
        let entries: Vec<_> = bundle.entries.iter().filter(|entry| !entry.policy.is_check).chain(&commands).collect();
        let rendered: BTreeMap<_, _> =
            entries.iter().map(|entry| (entry.object.id(), entry.origin.name.as_deref())).collect();
        let recorded_commands: Vec<_> = record.commands.iter().map(|item| command_id(&item.command.name)).collect();
        let recorded = record.inventory.iter().map(|item| (&item.id, item.origin.as_deref()));
        let recorded = recorded.chain(recorded_commands.iter().map(|id| (id, Some(id.name.as_str()))));
        let known = rendered.iter().map(|(id, origin)| (id, *origin)).chain(recorded.clone());
        let selection = stacks.select(targets, known)?;
        let covered = rendered.iter().filter(|(id, origin)| selection.covers(id, **origin));
        let mut writes: BTreeSet<_> = covered.map(|(id, _)| id.clone()).collect();
        let mut skipped = BTreeSet::new();
        if prerequisites == Prerequisites::Healthy {
            if targets.is_empty() {
                return Err(
                    Diagnostic::new("--skip-needs goes with targets").hint("name what is to be delivered alone")
                );
            }
            skipped = &with_prerequisites(&entries, stacks, writes.clone()) - &writes;
            entries
                .iter()
                .filter(|entry| entry.policy.hook.is_some())
                .for_each(|hook| _ = skipped.remove(&hook.object.id()));
        } else if !targets.is_empty() && prerequisites != Prerequisites::None {
            let is_recorded = |id: &ObjectId| record.item(id).is_some() || recorded_commands.contains(id);
            let wanted = writes.iter().cloned().chain(read_by_checks(bundle)).collect();
            let needed = with_prerequisites(&entries, stacks, wanted).into_iter();
            writes.extend(needed.filter(|id| prerequisites == Prerequisites::All || !is_recorded(id)));
        }
        let retires = recorded
            .filter(|(id, origin)| !rendered.contains_key(id) && selection.covers(id, *origin))
            .map(|(id, _)| id.clone())
            .collect();
        Ok(Self { selection, writes, retires, skipped })
    }

    pub fn writes(&self, id: &ObjectId) -> bool {
        self.writes.contains(id)
    }

    pub fn retires(&self, id: &ObjectId) -> bool {
        self.retires.contains(id)
    }

    pub fn leaves_alone(&self, id: &ObjectId) -> bool {
        !self.writes(id) && !self.retires(id)
    }

    /// The whole app after this run: the entries that it writes, and the others as they were.
    pub fn carry_forward(&self, rendered: &Bundle, previous: Bundle) -> Bundle {
        let mut whole = rendered.clone();
        whole.entries.retain(|entry| entry.policy.is_check || self.writes(&entry.object.id()));
        let checks = BTreeSet::from_iter(
            rendered.entries.iter().filter(|entry| entry.policy.is_check).map(|entry| entry.object.id()),
        );
        let previous_objects =
            previous.entries.into_iter().filter(|entry| !entry.policy.is_check && !checks.contains(&entry.object.id()));
        whole.entries.extend(previous_objects.filter(|entry| self.leaves_alone(&entry.object.id())));
        whole.commands.retain(|command| self.writes(&command_id(&command.name)));
        whole.commands.extend(previous.commands.into_iter().filter(|one| self.leaves_alone(&command_id(&one.name))));
        whole.secrets.extend(previous.secrets.expose().iter().cloned());
        whole
    }

    /// The objects that the stacks of this run require, with the name of the stack.
    pub fn required<'a>(&self, bundle: &'a Bundle) -> Vec<(&'a String, &'a String)> {
        let stacks =
            bundle.stacks.iter().filter(|(name, _)| !self.writes.is_empty() && self.selection.includes_stack(name));
        stacks.flat_map(|(name, stack)| stack.requires.iter().map(move |object| (name, object))).collect()
    }
}

/// Any run may have checks, whose Jobs must not find old files, or none.
fn read_by_checks(bundle: &Bundle) -> impl Iterator<Item = ObjectId> {
    let judges_canary = |check: &Check| {
        let mut steps = bundle.canary.iter().flat_map(|canary| &canary.steps);
        steps.any(|step| matches!(step, CanaryStep::Check(names, _) if names.contains(&check.name)))
    };
    let is_due = move |job: &&Entry| {
        let runs_it = |check: &Check| {
            (check.verifies || judges_canary(check)) && check.test == Test::Job(job.object.name().into())
        };
        job.policy.is_check && bundle.checks.expose().iter().any(runs_it)
    };
    let jobs = bundle.entries.iter().filter(is_due);
    jobs.flat_map(|job| kinds::references(&job.object.id(), job.object.json())).map(|reference| reference.target)
}

/// The selected entries, what they need or refer to, and their autoscalers.
fn with_prerequisites(entries: &[&Entry], stacks: Stacks<'_>, mut selected: BTreeSet<ObjectId>) -> BTreeSet<ObjectId> {
    let entries: HashMap<ObjectId, &Entry> = entries.iter().map(|entry| (entry.object.id(), *entry)).collect();
    let mut providers: HashMap<ObjectId, Vec<ObjectId>> = HashMap::new();
    let mut definitions = HashMap::new();
    for (id, entry) in &entries {
        let object = entry.object.json();
        let provided = kinds::scale_target(id, object).into_iter().chain(kinds::produced_secret(id, object));
        provided.for_each(|provided| providers.entry(provided).or_default().push(id.clone()));
        if id.group_kind() == kinds::CRD {
            definitions.insert(kinds::defined_kind(object), id);
        }
    }
    let ids: Vec<_> = entries.keys().collect();
    let directory = Directory::new(ids.iter().map(|id| (*id, entries[id].origin.name.as_deref())));
    let mut followed = BTreeSet::new();
    let mut pending: Vec<ObjectId> = selected.iter().cloned().collect();
    while let Some(id) = pending.pop() {
        let mut more = providers.get(&id).cloned().unwrap_or_default();
        if let Some(entry) = entries.get(&id) {
            let object = entry.creation.as_ref().unwrap_or(&entry.object).json();
            more.extend(kinds::references(&id, object).into_iter().map(|reference| reference.target));
            more.extend(definitions.get(&id.group_kind()).copied().cloned());
            let needed = stacks.unseen(&entry.needs, &mut followed).into_iter().flat_map(|name| directory.find(name));
            more.extend(needed.map(|position| ids[position].clone()));
        }
        pending.extend(more.into_iter().filter(|id| selected.insert(id.clone())));
    }
    selected.retain(|id| entries.contains_key(id));
    selected
}
