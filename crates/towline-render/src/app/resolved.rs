//! A description with its references filled in and its keys typed.

use std::collections::{BTreeMap, BTreeSet};

use super::load::Files;
use crate::description::decode::Decoder;
use crate::description::keys::Description;
use crate::description::references::{Resolver, Stage, collect_texts};
use crate::problems::Problems;
use crate::yaml::{Mark, Node};
use crate::{Diagnostic, Error, Facts, Input, Need, secrecy};

/// The description under one set of facts.
pub(super) struct Resolved {
    pub tree: Node,
    pub description: Description,
    pub inputs: BTreeMap<String, Input>,
    pub sensitive: BTreeSet<String>,
    pub disabled: BTreeSet<String>,
    pub needs: Vec<Need>,
}

impl Resolved {
    pub fn new(files: &Files, facts: &Facts, stage: Stage, problems: &mut Problems) -> Self {
        let mut resolver = Resolver::new(&files.layered.tree, &files.inputs, &files.header, facts, stage);
        let tree = resolver.description();
        let Resolver { inputs, sensitive, disabled, lookup, problems: found, .. } = resolver;
        problems.errors.extend(found.errors);
        let mut decoder = Decoder::resolved(problems);
        let description = decoder.keys(&tree);
        let pending = decoder.pending;
        // An entry with a pending value makes no objects, and an apply would prune those that it had made.
        if stage == Stage::Final && problems.errors.is_empty() {
            let unknown = |mark: &Mark| mark.error("this reference has no value").hint("write the value out");
            problems.errors.extend(pending.iter().map(unknown));
        }
        Self { tree, description, inputs, sensitive, disabled, needs: lookup.needs }
    }

    /// The warnings, or else the errors, with secret values masked, since a message may quote one.
    pub fn finish(&self, mut problems: Problems) -> Result<Vec<Diagnostic>, Error> {
        for diagnostic in problems.errors.iter_mut().chain(&mut problems.warnings) {
            secrecy::mask_diagnostic(diagnostic, &self.sensitive);
        }
        problems.finish()
    }

    /// The name of an encrypted input that this text holds.
    pub fn decrypted_input_in(&self, text: &str) -> Option<&str> {
        let is_in_text = |input: &Input| {
            let mut secrets = BTreeSet::new();
            collect_texts(&input.value, &mut secrets);
            secrecy::holds(text, &secrets)
        };
        self.inputs.iter().find(|(_, input)| input.decrypted && is_in_text(input)).map(|(name, _)| name.as_str())
    }
}
