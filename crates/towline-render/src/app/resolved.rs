//! A description with its references filled in and its keys typed.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::load::Files;
use crate::description::decode::Decoder;
use crate::description::inputs::Inputs;
use crate::description::keys::Description;
use crate::description::references::{Resolver, Stage, collect_texts};
use crate::problems::Problems;
use crate::secrecy::{Probe, SHORTEST, SecretSearch, SecretTexts, StandIns};
use crate::yaml::{Mark, Node};
use crate::{Diagnostic, Error, Facts, Input, Need};

/// The description under one set of facts.
pub(super) struct Resolved {
    pub tree: Node,
    pub description: Description,
    pub inputs: BTreeMap<String, Input>,
    /// The text of the secret inputs, and of what was read from existing Secrets.
    pub secrets: SecretTexts,
    /// The inputs that are secret by themselves, and not only by being made from another.
    pub secret_sources: BTreeSet<String>,
    /// Whether a reference reads an existing Secret.
    pub reads_secrets: bool,
    /// Each reference that was followed, after the one whose value holds it.
    reads: BTreeSet<(String, String)>,
    short_uses: HashMap<String, BTreeSet<String>>,
    pub disabled: BTreeSet<String>,
    pub needs: Vec<Need>,
}

impl Resolved {
    pub fn new(files: &Files, facts: &Facts, stage: Stage, stand_ins: &StandIns, problems: &mut Problems) -> Self {
        let mut resolver = Resolver::new(&files.layered.tree, &files.inputs, &files.header, facts, stage, stand_ins);
        let tree = resolver.description();
        let Resolver { inputs, from_secrets, reads, short_uses, disabled, lookup, problems: found, .. } = resolver;
        problems.errors.extend(found.errors);
        let mut decoder = Decoder::resolved(problems);
        let description = decoder.keys(&tree);
        let pending = decoder.pending;
        // An entry with a pending value makes no objects, and an apply would prune those that it had made.
        if stage == Stage::Final && problems.errors.is_empty() {
            let unknown = |mark: &Mark| mark.error("this reference has no value").hint("write the value out");
            problems.errors.extend(pending.iter().map(unknown));
        }
        let mut secrets = BTreeSet::new();
        from_secrets.values().for_each(|value| collect_texts(value, &mut secrets));
        let declared = inputs.iter().filter(|(_, input)| input.secret).map(|(name, _)| name.clone());
        let (reads_secrets, sources) = (!from_secrets.is_empty(), declared.chain(from_secrets.into_keys()).collect());
        let (secrets, secret_sources, needs) = (SecretTexts::new(secrets), BTreeSet::new(), lookup.needs);
        let mut resolved = Self {
            tree,
            description,
            inputs,
            secrets,
            secret_sources,
            reads_secrets,
            reads,
            short_uses,
            disabled,
            needs,
        };
        resolved.mark_secret(sources);
        resolved
    }

    /// Makes these references secret, and with them every input that is made from one.
    pub fn mark_secret(&mut self, sources: BTreeSet<String>) {
        let mut texts = BTreeSet::new();
        for (name, input) in sources.iter().filter_map(|name| self.inputs.get_key_value(name)) {
            collect_texts(input.value.expose(), &mut texts);
            self.secret_sources.insert(name.clone());
        }
        self.secrets.extend(texts);
        for name in reachable(sources, self.reads.iter().map(|(reader, read)| (read, reader))) {
            self.secrets.extend(self.short_uses.remove(&name).into_iter().flatten());
            self.inputs.entry(name).and_modify(|input| input.secret = true);
        }
    }

    /// For inputs that may flow into a Secret, where an error keeps us from finding out. A short one is there by chance.
    pub fn hide_in_messages(&mut self, inputs: &BTreeSet<String>) {
        let mut texts = BTreeSet::new();
        inputs
            .iter()
            .filter_map(|name| self.inputs.get(name))
            .for_each(|input| collect_texts(input.value.expose(), &mut texts));
        self.secrets.extend(texts.into_iter().filter(|text| text.len() >= SHORTEST));
    }

    pub fn with_what_they_read(&self, names: BTreeSet<String>) -> BTreeSet<String> {
        reachable(names, self.reads.iter().map(|(reader, read)| (reader, read)))
    }

    /// Other values for the secret inputs that this probe is for.
    pub fn stand_ins(&self, probe: Probe, slots: &Inputs) -> StandIns {
        let stand_in = |name: &String| {
            let real = self.inputs.get(name)?.value.expose();
            let mut value = real.clone();
            probe.replace(&mut value, &|_| true);
            let choices = &slots.get(name)?.declaration.choices;
            let choice = choices.iter().find(|choice| real.as_str().is_some_and(|real| real != *choice));
            (value != *real).then(|| (name.clone(), choice.map_or(value, |choice| choice.as_str().into())))
        };
        StandIns { probe: Some(probe), inputs: self.secret_sources.iter().filter_map(stand_in).collect() }
    }

    /// The warnings, or else the errors, with secret values masked, since a message may quote one.
    pub fn finish(&self, mut problems: Problems) -> Result<Vec<Diagnostic>, Error> {
        let search = SecretSearch::of(self.secrets.expose());
        problems.errors.iter_mut().chain(&mut problems.warnings).for_each(|diagnostic| search.mask(diagnostic));
        problems.finish()
    }
}

fn reachable<'a>(
    mut found: BTreeSet<String>,
    edges: impl Iterator<Item = (&'a String, &'a String)>,
) -> BTreeSet<String> {
    let mut next: HashMap<_, Vec<_>> = HashMap::new();
    edges.for_each(|(from, to)| next.entry(from).or_default().push(to));
    let mut open = Vec::from_iter(found.clone());
    while let Some(name) = open.pop() {
        open.extend(next.remove(&name).into_iter().flatten().filter(|to| found.insert((*to).clone())).cloned());
    }
    found
}
