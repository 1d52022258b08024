//! Which objects a run on targets covers.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use towline_render::{Bundle, Diagnostic, Entry, ObjectId, Stack};

use super::commands::{as_entries, command_id};
use crate::kinds;
use crate::record::{Record, Verb};
use crate::request::is_named;

/// The meaning of target names.
#[derive(Clone, Default)]
pub(crate) struct Names {
    stacks: BTreeMap<String, Stack>,
}

/// Targets with their stacks spelled out.
#[derive(Clone)]
pub(crate) struct Selection(BTreeSet<String>);

impl Names {
    pub fn new(stacks: &BTreeMap<String, Stack>) -> Self {
        Self { stacks: stacks.clone() }
    }

    pub fn expand<'a>(&'a self, targets: impl IntoIterator<Item = &'a String>) -> Selection {
        let mut pending: Vec<&String> = targets.into_iter().collect();
        let mut names = BTreeSet::new();
        while let Some(name) = pending.pop() {
            if names.insert(name.clone()) {
                pending.extend(self.stacks.get(name).into_iter().flat_map(|stack| &stack.members));
            }
        }
        Selection(names)
    }

    /// As [`Self::expand`], and a target that names nothing is an error that lists the choices.
    pub fn select<'a>(
        &self,
        targets: &[String],
        known: impl Iterator<Item = (&'a ObjectId, Option<&'a str>)> + Clone,
    ) -> Result<Selection, Diagnostic> {
        for target in targets.iter().filter(|target| !self.stacks.contains_key(*target)) {
            if !known.clone().any(|(id, origin)| origin == Some(target) || is_named(id, target)) {
                let is_choice =
                    |id: &ObjectId| kinds::is_workload(id) || id.name == target.rsplit('/').next().unwrap_or_default();
                let choices = known.filter_map(|(id, origin)| {
                    origin.map(Into::into).or_else(|| is_choice(id).then(|| id.to_string()))
                });
                let choices: BTreeSet<String> = choices.chain(self.stacks.keys().cloned()).collect();
                let mut shown: Vec<_> = choices.into_iter().take(40).collect();
                shown.push("or any object as Kind/name".into());
                return Err(Diagnostic::new(format!("the app has no target `{target}`"))
                    .hint(format!("choose from: {}", shown.join(", "))));
            }
        }
        Ok(self.expand(targets))
    }
}

impl Selection {
    pub fn covers(&self, id: &ObjectId, origin: Option<&str>) -> bool {
        origin.is_some_and(|origin| self.0.contains(origin)) || self.0.iter().any(|name| is_named(id, name))
    }

    pub fn includes(&self, name: &str) -> bool {
        self.0.contains(name)
    }
}

/// Which objects a run writes, and which recorded ones it lets go of.
pub(super) struct Scope {
    /// `None` for the whole app.
    selection: Option<Selection>,
    writes: BTreeSet<ObjectId>,
    retires: BTreeSet<ObjectId>,
}

impl Scope {
    pub fn new(
        bundle: &Bundle,
        record: &Record,
        names: &Names,
        targets: &[String],
        verb: Verb,
    ) -> Result<Self, Diagnostic> {
        let commands = as_entries(&bundle.commands);
        let entries: Vec<_> = bundle.entries.iter().chain(&commands).collect();
        let rendered: BTreeMap<_, _> =
            entries.iter().map(|entry| (entry.object.id(), entry.origin.name.as_deref())).collect();
        let recorded_commands: Vec<_> = record.commands.iter().map(|item| command_id(&item.command.name)).collect();
        let recorded = record.inventory.iter().map(|item| (&item.id, item.origin.as_deref()));
        let recorded = recorded.chain(recorded_commands.iter().map(|id| (id, Some(id.name.as_str()))));
        let known = rendered.iter().map(|(id, origin)| (id, *origin)).chain(recorded.clone());
        let selection = (!targets.is_empty()).then(|| names.select(targets, known)).transpose()?;
        let is_covered =
            |id: &ObjectId, origin| selection.as_ref().is_none_or(|selection| selection.covers(id, origin));
        let mut writes =
            rendered.iter().filter(|(id, origin)| is_covered(id, **origin)).map(|(id, _)| id.clone()).collect();
        // The other verbs would refuse, delete or take back what the user has not named.
        if selection.is_some() && verb == Verb::Apply {
            writes = with_prerequisites(&entries, names, writes);
        } else if selection.is_some() && verb != Verb::Rollback {
            let needed = with_prerequisites(&entries, names, writes.clone());
            writes.extend(needed.into_iter().filter(|id| record.item(id).is_none() && !recorded_commands.contains(id)));
        }
        let retires = recorded
            .filter(|(id, origin)| !rendered.contains_key(id) && is_covered(id, *origin))
            .map(|(id, _)| id.clone())
            .collect();
        Ok(Self { selection, writes, retires })
    }

    pub fn writes(&self, id: &ObjectId) -> bool {
        self.writes.contains(id)
    }

    pub fn retires(&self, id: &ObjectId) -> bool {
        self.retires.contains(id)
    }

    /// The whole app after this run: the entries that it writes, and the others as they were.
    pub fn carry_forward(&self, rendered: &Bundle, previous: Bundle) -> Bundle {
        let mut whole = rendered.clone();
        whole.entries.retain(|entry| self.writes(&entry.object.id()));
        let is_untouched = |entry: &Entry| !self.writes(&entry.object.id()) && !self.retires(&entry.object.id());
        whole.entries.extend(previous.entries.into_iter().filter(is_untouched));
        whole.commands.retain(|command| self.writes(&command_id(&command.name)));
        let is_untouched = |id: ObjectId| !self.writes(&id) && !self.retires(&id);
        whole.commands.extend(previous.commands.into_iter().filter(|command| is_untouched(command_id(&command.name))));
        whole.sensitive.extend(previous.sensitive);
        whole.sensitive.sort();
        whole.sensitive.dedup();
        whole
    }

    /// The objects that the stacks of this run require, with the name of the stack.
    pub fn required<'a>(&self, bundle: &'a Bundle) -> Vec<(&'a String, &'a String)> {
        let is_included = |name: &str| {
            !self.writes.is_empty() && self.selection.as_ref().is_none_or(|selection| selection.includes(name))
        };
        let stacks = bundle.stacks.iter().filter(|(name, _)| is_included(name));
        stacks.flat_map(|(name, stack)| stack.requires.iter().map(move |object| (name, object))).collect()
    }
}

/// The entries that these targets name: all of them if there are no targets.
pub fn select_targets<'a>(bundle: &'a Bundle, targets: &[String]) -> Result<Vec<&'a Entry>, Diagnostic> {
    let ids: Vec<_> = bundle.entries.iter().map(|entry| entry.object.id()).collect();
    let known = ids.iter().zip(&bundle.entries);
    let commands: Vec<_> = bundle.commands.iter().map(|command| command_id(&command.name)).collect();
    let named = known.clone().map(|(id, entry)| (id, entry.origin.name.as_deref()));
    let named = named.chain(commands.iter().map(|id| (id, Some(id.name.as_str()))));
    let selection = Names::new(&bundle.stacks).select(targets, named)?;
    let selected = known.filter(|(id, entry)| targets.is_empty() || selection.covers(id, entry.origin.name.as_deref()));
    Ok(selected.map(|(_, entry)| entry).collect())
}

/// A need of `Kind/name` that names nothing would silently order nothing.
pub(super) fn check_needs(bundle: &Bundle, names: &Names) -> Result<(), Diagnostic> {
    let commands = as_entries(&bundle.commands);
    let entries = || bundle.entries.iter().chain(&commands);
    for entry in entries().filter(|entry| !entry.needs.is_empty()) {
        let Selection(needs) = names.expand(&entry.needs);
        let is_declared = |need: &str| {
            entries().any(|other| need.ends_with(other.object.name()) && is_named(&other.object.id(), need))
        };
        if let Some(need) = needs.iter().find(|need| need.contains('/') && !is_declared(need)) {
            return Err(Diagnostic::new(format!("{} needs {need}, which is not part of the app", entry.object.id()))
                .at(entry.origin.place.clone())
                .hint("correct the name, or remove the need"));
        }
    }
    Ok(())
}

/// The selected entries, what they need or refer to, and their autoscalers.
fn with_prerequisites(entries: &[&Entry], names: &Names, mut selected: BTreeSet<ObjectId>) -> BTreeSet<ObjectId> {
    let entries: HashMap<ObjectId, &Entry> = entries.iter().map(|entry| (entry.object.id(), *entry)).collect();
    let mut providers: HashMap<ObjectId, Vec<ObjectId>> = HashMap::new();
    let mut definitions = HashMap::new();
    for (id, entry) in &entries {
        let object = entry.object.json();
        let provided =
            super::autoscale::target(id, object).into_iter().chain(super::preflight::produced_secret(id, object));
        provided.for_each(|provided| providers.entry(provided).or_default().push(id.clone()));
        if id.group_kind() == kinds::CRD {
            definitions.insert(kinds::defined_kind(object), id);
        }
    }
    let mut pending: Vec<ObjectId> = selected.iter().cloned().collect();
    while let Some(id) = pending.pop() {
        let mut more = providers.get(&id).cloned().unwrap_or_default();
        if let Some(entry) = entries.get(&id) {
            let object = entry.creation.as_ref().unwrap_or(&entry.object).json();
            more.extend(kinds::references(&id, object).into_iter().map(|reference| reference.target));
            more.extend(definitions.get(&id.group_kind()).copied().cloned());
            let needed = names.expand(&entry.needs);
            let is_needed = |(id, other): &(&ObjectId, &&Entry)| needed.covers(id, other.origin.name.as_deref());
            more.extend(entries.iter().filter(|_| !entry.needs.is_empty()).filter(is_needed).map(|(id, _)| id.clone()));
        }
        pending.extend(more.into_iter().filter(|id| selected.insert(id.clone())));
    }
    selected.retain(|id| entries.contains_key(id));
    selected
}
