//! Chooses the entries of the description, and checks them together.

use std::collections::BTreeSet;

use serde_json::Value;

use super::fit::{Proposal, Surroundings};
use super::propose::{self, Input};
use super::templates::with_templates;
use super::trial::Trial;
use crate::import::Tree;
use crate::import::json::{entries, remove};
use crate::yaml::{self, Dialect, Node, Source};

/// With fewer objects, a transform is longer than the labels that it saves.
const LEAST_FOR_TRANSFORM: usize = 5;

/// A description that renders exactly the objects that its entries stand for.
pub(super) struct Assembly<'a> {
    trial: Trial<'a>,
    objects: &'a [Value],
    /// What holds for all objects.
    frame: Tree,
    pub entries: Vec<Proposal>,
}

impl<'a> Assembly<'a> {
    /// The objects in `reserved` stay manifests.
    pub fn new(objects: &'a [Value], reserved: &BTreeSet<usize>, trial: Trial<'a>) -> Self {
        let (frame, unlabelled) = common_labels(objects);
        let mut this = Self { trial, objects, frame, entries: Vec::new() };
        let mut input = Input { objects: &unlabelled, home: trial.home, taken: reserved.clone() };
        for index in propose::order(objects) {
            let proposals = if input.taken.contains(&index) { Vec::new() } else { propose::entries(index, &input) };
            let is_free =
                |new: &Proposal| this.entries.iter().all(|old| (old.section, &old.name) != (new.section, &new.name));
            let fit = |proposal: Proposal| {
                let around = this.surroundings(&proposal);
                proposal.fit(objects, &around)
            };
            if let Some(entry) = proposals.into_iter().filter(is_free).find_map(fit) {
                input.taken.extend(entry.objects.iter().map(|(index, _)| index));
                this.entries.push(entry);
            }
        }
        // Entries that are right alone may be wrong together. Each round gives up at least one.
        while let Err(wrong) = this.check(&this.plain()) {
            let mut indices = 0..;
            this.entries.retain(|_| indices.next().is_some_and(|index| !wrong.is_empty() && !wrong.contains(&index)));
        }
        this
    }

    /// With templates, if they change nothing.
    pub fn description(&self) -> Tree {
        let plain = self.plain();
        Some(with_templates(&plain)).filter(|short| *short == plain || self.check(short).is_ok()).unwrap_or(plain)
    }

    pub fn entry_of(&self, object: usize) -> Option<&Proposal> {
        self.entries.iter().find(|entry| entry.objects.iter().any(|(index, _)| *index == object))
    }

    fn plain(&self) -> Tree {
        let mut description = self.frame.clone();
        self.entries.iter().for_each(|entry| entry.add_to(&mut description));
        description
    }

    fn surroundings(&self, proposal: &Proposal) -> Surroundings<'a> {
        let mut around = Surroundings { trial: self.trial, description: self.frame.clone(), manifests: Vec::new() };
        for index in BTreeSet::from_iter(&proposal.reads) {
            match self.entry_of(*index) {
                Some(entry) => entry.add_to(&mut around.description),
                None => around.manifests.push(&self.objects[*index]),
            }
        }
        around
    }

    /// The error holds the entries that are to blame, as far as that can be told.
    fn check(&self, description: &Tree) -> Result<(), BTreeSet<usize>> {
        if self.entries.is_empty() {
            return Ok(());
        }
        let read = BTreeSet::from_iter(self.entries.iter().flat_map(|entry| &entry.reads));
        let manifests: Vec<_> = read
            .into_iter()
            .filter(|index| self.entry_of(**index).is_none())
            .map(|index| &self.objects[*index])
            .collect();
        let rendered = self.trial.render(description, &manifests).map_err(|error| {
            let lines = error.diagnostics.iter().filter_map(|diagnostic| Some(diagnostic.place.as_ref()?.line));
            self.entries_at(description, lines)
        })?;
        let is_rendered = |index: usize| rendered.iter().any(|one| one.declared == self.objects[index]);
        let is_wrong = |at: &usize| !self.entries[*at].objects.iter().all(|(index, _)| is_rendered(*index));
        let wrong: BTreeSet<_> = (0..self.entries.len()).filter(is_wrong).collect();
        let expected = manifests.len() + self.entries.iter().map(|entry| entry.objects.len()).sum::<usize>();
        if wrong.is_empty() && rendered.len() == expected { Ok(()) } else { Err(wrong) }
    }

    fn entries_at(&self, description: &Tree, lines: impl Iterator<Item = usize>) -> BTreeSet<usize> {
        let source = Source::decode("", self.trial.text(description).as_bytes()).ok();
        let documents = source.and_then(|source| yaml::read(&source, Dialect::Description).ok()).unwrap_or_default();
        let start = |(at, entry): (usize, &Proposal)| {
            let section = entry.section.iter().try_fold(documents.first()?, |node, key| Node::get(node, key))?;
            Some((section.get(&entry.name)?.key_mark.line as usize, at))
        };
        let starts: Vec<_> = self.entries.iter().enumerate().filter_map(start).collect();
        lines.filter_map(|line| Some(starts.iter().filter(|(start, _)| *start <= line).max()?.1)).collect()
    }
}

/// A transform that sets the labels which all objects have, and the objects without those.
fn common_labels(objects: &[Value]) -> (Tree, Vec<Value>) {
    let first = objects.first().filter(|_| objects.len() >= LEAST_FOR_TRANSFORM);
    let is_common =
        |(key, value): &(&String, &Value)| objects.iter().all(|object| object["metadata"]["labels"][key] == **value);
    let labels: Tree =
        first.into_iter().flat_map(|first| entries(&first["metadata"]["labels"])).filter(is_common).collect();
    let mut unlabelled = objects.to_vec();
    for object in &mut unlabelled {
        remove(object, "metadata.labels", |key, _| labels.get(key).is_some());
        remove(object, "metadata", |key, value| key == "labels" && entries(value).next().is_none());
    }
    let transform = |labels| Tree::default().with("steps", vec![Tree::default().with("setLabel", labels)]);
    (Tree::default().with("transforms", (!labels.is_empty()).then(|| vec![transform(labels)])), unlabelled)
}
