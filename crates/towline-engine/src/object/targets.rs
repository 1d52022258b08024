//! What the names that users give as targets and `needs` stand for.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use towline_render::{Bundle, Diagnostic, Entry, ObjectId, Stack};

use super::kinds;

/// An app's stacks, by which target names are spelled out.
#[derive(Clone, Copy)]
pub(crate) struct Stacks<'a>(pub &'a BTreeMap<String, Stack>);

/// Names with their stacks spelled out.
#[derive(Clone, Default)]
pub(crate) struct Selection {
    names: BTreeSet<String>,
    /// Those of the form `Kind/name`, by their last part.
    objects: HashMap<String, Vec<String>>,
    is_whole_app: bool,
}

/// Finds the positions of a list's objects by a name, without going through the list.
#[derive(Default)]
pub(crate) struct Directory<'a> {
    by_origin: HashMap<&'a str, Vec<usize>>,
    by_name: HashMap<&'a str, Vec<(usize, &'a ObjectId)>>,
}

impl<'a> Directory<'a> {
    /// Each object with the name in the description that it came from.
    pub fn new(objects: impl IntoIterator<Item = (&'a ObjectId, Option<&'a str>)>) -> Self {
        let mut directory = Self::default();
        for (position, (id, origin)) in objects.into_iter().enumerate() {
            origin.into_iter().for_each(|origin| directory.by_origin.entry(origin).or_default().push(position));
            directory.by_name.entry(&id.name).or_default().push((position, id));
        }
        directory
    }

    /// What [`Selection::covers`] takes this one name to mean. A stack is not spelled out.
    pub fn find(&self, name: &str) -> impl Iterator<Item = usize> {
        let alike = name.split_once('/').and_then(|(_, last)| self.by_name.get(last)).into_iter().flatten();
        let named = alike.filter(move |(_, id)| is_named(id, name)).map(|(position, _)| position);
        self.by_origin.get(name).into_iter().flatten().chain(named).copied()
    }
}

impl<'a> Stacks<'a> {
    pub fn expand<'n>(self, names: impl IntoIterator<Item = &'n String>) -> Selection {
        let mut selection = Selection::default();
        for name in self.unseen(names, &mut BTreeSet::new()) {
            if let Some((_, last)) = name.split_once('/') {
                selection.objects.entry(last.into()).or_default().push(name.into());
            }
            selection.names.insert(name.into());
        }
        selection
    }

    /// The names with their stacks spelled out, less those in `seen`, to which they are added. Many lists of names
    /// then cost no more than their stacks are long.
    pub fn unseen<'s, 'n: 's>(
        self,
        names: impl IntoIterator<Item = &'n String>,
        seen: &mut BTreeSet<&'s str>,
    ) -> BTreeSet<&'s str>
    where
        'a: 's,
    {
        let mut pending: Vec<&'s str> = names.into_iter().map(String::as_str).collect();
        let mut found = BTreeSet::new();
        while let Some(name) = pending.pop() {
            if seen.insert(name) {
                found.insert(name);
                pending.extend(self.0.get(name).into_iter().flat_map(|stack| &stack.members).map(String::as_str));
            }
        }
        found
    }

    /// As [`Self::expand`], but no targets at all mean the whole app.
    pub fn targets(self, targets: &[String]) -> Selection {
        Selection { is_whole_app: targets.is_empty(), ..self.expand(targets) }
    }

    /// As [`Self::targets`], and a target that names nothing is an error that lists the choices.
    pub fn select<'k>(
        self,
        targets: &[String],
        known: impl Iterator<Item = (&'k ObjectId, Option<&'k str>)> + Clone,
    ) -> Result<Selection, Diagnostic> {
        let is_known =
            |target: &String| known.clone().any(|(id, origin)| origin == Some(target) || is_named(id, target));
        let Some(target) = targets.iter().find(|target| !self.0.contains_key(*target) && !is_known(target)) else {
            return Ok(self.targets(targets));
        };
        let name = target.rsplit('/').next().unwrap_or_default();
        let by_id = |id: &ObjectId| (kinds::is_workload(id) || id.name == name).then(|| id.to_string());
        let choices = known.filter_map(|(id, origin)| origin.map(Into::into).or_else(|| by_id(id)));
        let choices: BTreeSet<String> = choices.chain(self.0.keys().cloned()).collect();
        let shown: Vec<_> = choices.into_iter().take(40).chain(["or any object as Kind/name".into()]).collect();
        let hint = format!("choose from: {}", shown.join(", "));
        Err(Diagnostic::new(format!("the app has no target `{target}`")).hint(hint))
    }
}

impl Selection {
    /// `origin` is the name in the description that the object came from.
    pub fn covers(&self, id: &ObjectId, origin: Option<&str>) -> bool {
        self.is_whole_app
            || origin.is_some_and(|origin| self.names.contains(origin))
            || self.objects.get(&id.name).into_iter().flatten().any(|name| is_named(id, name))
    }

    pub fn covers_entry(&self, entry: &Entry) -> bool {
        self.covers(&entry.object.id(), entry.origin.name.as_deref())
    }

    pub fn includes_stack(&self, name: &str) -> bool {
        self.is_whole_app || self.names.contains(name)
    }
}

/// Whether `Kind/name` or `Kind.group/name` means this object. The kind may be in any case.
pub(crate) fn is_named(id: &ObjectId, text: &str) -> bool {
    text.split_once('/').is_some_and(|(kind, name)| {
        let (kind, group) = kind.split_once('.').unwrap_or((kind, &id.group));
        name == id.name && group == id.group && kind.eq_ignore_ascii_case(&id.kind)
    })
}

/// What stands for a command wherever an object's identity is expected. It prints as `Command/name`.
pub(crate) fn command_id(name: &str) -> ObjectId {
    ObjectId::new("towline", "Command", None, name)
}

/// The same for a check.
pub(crate) fn check_id(name: &str) -> ObjectId {
    ObjectId::new("towline", "Check", None, name)
}

/// What stands for many objects that many others wait for. It prints as `Group/name`.
pub(crate) fn group_id(name: &str) -> ObjectId {
    ObjectId::new("towline", "Group", None, name)
}

/// The entries that these targets name: all of them if there are no targets.
///
/// # Errors
/// A diagnostic with the choices, if a target names nothing.
pub fn select_targets<'a>(bundle: &'a Bundle, targets: &[String]) -> Result<Vec<&'a Entry>, Diagnostic> {
    let objects = bundle.entries.iter().map(|entry| (entry.object.id(), entry.origin.name.as_deref()));
    let commands = bundle.commands.iter().map(|command| (command_id(&command.name), Some(command.name.as_str())));
    let known: Vec<_> = objects.chain(commands).collect();
    let selection = Stacks(&bundle.stacks).select(targets, known.iter().map(|(id, origin)| (id, *origin)))?;
    Ok(bundle.entries.iter().filter(|entry| selection.covers_entry(entry)).collect())
}
