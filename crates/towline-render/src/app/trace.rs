//! Follows secret values through a render: back from Secrets to the inputs that fill them, and forward to every field
//! that they reach.

use std::collections::{BTreeSet, HashMap, VecDeque};

use serde_json::Value;

use super::resolved::Resolved;
use super::{App, Pass, charts};
use crate::budget;
use crate::check::Test;
use crate::description::references::{Resolver, Stage};
use crate::problems::Problems;
use crate::scalars::spelling;
use crate::secrecy::{Probe, SecretFields, SecretSearch, StandIns, Suspects, Swap, is_secret_object};
use crate::{Bundle, ChartRequest, Command, Diagnostic, Entry, Facts};

/// How many renders may go into telling suspects apart, before the rest count as secret.
const PASSES: usize = 32;

/// The real render with its secrets marked, and the renders under stand-ins that showed them.
pub(super) struct Traced {
    pub real: Pass,
    pub probes: Vec<(Probe, Pass)>,
}

impl App {
    pub(super) fn trace(&self, facts: &Facts) -> Traced {
        let mut real = self.pass_with_secret_inputs(facts);
        let has_read_secrets = real.resolved.reads_secrets || real.bundle.has_decrypted;
        let has_chart_secrets = facts.charts.values().any(|output| output.secrets.objects.is_some());
        let mut probes = Vec::new();
        for probe in [Probe::Texts, Probe::Flags] {
            let stand_ins = real.resolved.stand_ins(probe, &self.files.inputs);
            if !stand_ins.inputs.is_empty() || has_read_secrets || (has_chart_secrets && probe == Probe::Texts) {
                let other = self.pass(facts, &stand_ins);
                mark_fields(&mut real.bundle, &other.bundle, probe);
                refuse_secret_arguments(&mut real, &other.bundle);
                probes.push((probe, other));
            }
        }
        Traced { real, probes }
    }

    /// The real render, in which every input that flows into a Secret counts as secret.
    fn pass_with_secret_inputs(&self, facts: &Facts) -> Pass {
        let mut real = self.pass(facts, &StandIns::default());
        let (suspects, stand_ins) = self.suspects(&real.resolved);
        let mut found: BTreeSet<_> = facts.charts.values().flat_map(|output| output.secrets.inputs.clone()).collect();
        let suspected = Vec::from_iter(&suspects.in_secrets(payloads(&real.bundle)) | &found);
        let (mut open, mut published, mut passes) = (vec![&suspected[..]], BTreeSet::new(), 0);
        while let Some(some) = open.pop().filter(|some| !some.is_empty()) {
            let inputs = some.iter().filter_map(|name| Some((name.clone(), stand_ins.inputs.get(name)?.clone())));
            let other = self.pass(facts, &StandIns { probe: None, inputs: inputs.collect() }).bundle;
            passes += 1;
            // An input that chooses a Secret's file leaves nothing to compare, and must not take the others along.
            match some.len() > 1 && count_secrets(&other) < count_secrets(&real.bundle) {
                true if passes < PASSES => open.extend(some.chunks(some.len().div_ceil(2))),
                true => found.extend(some.iter().cloned()),
                false => {
                    found.extend(suspects.confirmed(payloads(&real.bundle), payloads(&other)));
                    published.extend(suspects.in_names(payloads(&real.bundle), payloads(&other)));
                }
            }
        }
        let mut found = &real.resolved.with_what_they_read(found) - &real.resolved.with_what_they_read(published);
        let undecided = self.undecided_inputs(&real.resolved);
        found.retain(|name| undecided.contains(name));
        real.resolved.mark_secret(found);
        real.bundle.inputs.clone_from(&real.resolved.inputs);
        real.bundle.secrets.extend(real.resolved.secrets.expose().iter().cloned());
        real
    }

    pub(super) fn suspects(&self, resolved: &Resolved) -> (Suspects, StandIns) {
        let undecided = self.undecided_inputs(resolved);
        let inputs = resolved.inputs.iter().filter(|(name, _)| undecided.contains(*name));
        let (suspects, inputs) = Suspects::among(inputs.map(|(name, input)| (name, input.value.expose())));
        (suspects, StandIns { probe: None, inputs })
    }

    /// Those that are declared neither secret nor public. One that names the app or its namespace is published.
    fn undecided_inputs(&self, resolved: &Resolved) -> BTreeSet<String> {
        let (files, facts, none) = (&self.files, Facts::default(), StandIns::default());
        let mut header = Resolver::new(&files.layered.tree, &files.inputs, &files.header, &facts, Stage::Header, &none);
        for node in ["app", "namespace"].into_iter().filter_map(|key| files.layered.tree.get(key)) {
            header.value(node, None);
        }
        let is_undecided = |name: &&String| {
            !header.inputs.contains_key(*name)
                && !resolved.secret_sources.contains(*name)
                && files.inputs.get(*name).is_some_and(|slot| slot.declaration.secret.is_none())
        };
        resolved.inputs.keys().filter(is_undecided).cloned().collect()
    }

    /// What the app asks of `helm`. Each request says which of its values are secret, and which come from an input that
    /// may turn out to be.
    pub(super) fn chart_requests(&self, facts: &Facts) -> Vec<ChartRequest> {
        let resolve = |stand_ins: &StandIns| {
            budget::apart(|| Resolved::new(&self.files, facts, Stage::Final, stand_ins, &mut Problems::default()))
        };
        let mut resolved = resolve(&StandIns::default());
        let mut requests =
            budget::apart(|| charts::requests(&resolved.description, (self.home(facts), &self.lock_file())));
        if requests.is_empty() {
            return requests;
        }
        if !self.undecided_inputs(&resolved).is_empty() {
            resolved = self.pass_with_secret_inputs(facts).resolved;
        }
        let swaps = |requests: &[ChartRequest], stand_ins: &StandIns| {
            let other = resolve(stand_ins);
            let values =
                |request: &ChartRequest| charts::values_under(&request.name, &resolved, &other, stand_ins.probe);
            let swaps = requests.iter().map(|request| Swap::between(request.values.expose(), &values(request)));
            budget::apart(|| swaps.collect::<Vec<_>>())
        };
        let (suspects, stand_ins) = self.suspects(&resolved);
        let [texts, flags] =
            [Probe::Texts, Probe::Flags].map(|probe| swaps(&requests, &resolved.stand_ins(probe, &self.files.inputs)));
        let of_inputs = swaps(&requests, &stand_ins);
        for (request, ((texts, flags), of_inputs)) in
            requests.iter_mut().zip(texts.into_iter().zip(flags).zip(of_inputs))
        {
            let with_suspects = |swap: Swap| {
                let value = request.values.expose().pointer(&swap.pointer).map(spelling).unwrap_or_default();
                let found = suspects.in_text(&value, Some(&spelling(&swap.stand_in))).into_iter().cloned().collect();
                (swap, found)
            };
            request.swaps.suspects = of_inputs.into_iter().map(with_suspects).collect();
            (request.swaps.texts, request.swaps.flags) = (texts, flags);
            if self.files.is_chart {
                request.swaps.suspects = Suspects::each_value(request.values.expose());
                request.integers.clone_from(&self.files.integers);
            }
        }
        requests
    }
}

impl Traced {
    /// The warnings, or else the errors. A message that a render under stand-ins has too quotes no secret.
    pub fn finish(&mut self) -> Result<Vec<Diagnostic>, crate::Error> {
        let all = |problems: &Problems| problems.errors.iter().chain(&problems.warnings).map(wording).collect();
        let public: BTreeSet<_> = self.probes.first().map(|(_, other)| all(&other.problems)).unwrap_or_default();
        let mut problems = std::mem::take(&mut self.real.problems);
        if !problems.errors.is_empty() || !problems.warnings.is_empty() {
            let search = SecretSearch::of(self.real.resolved.secrets.expose());
            for diagnostic in problems.errors.iter_mut().chain(&mut problems.warnings) {
                if diagnostic.excerpt.as_ref().is_some_and(|line| search.finds(line))
                    || !public.contains(&wording(diagnostic))
                {
                    search.mask(diagnostic);
                }
            }
        }
        problems.finish()
    }
}

fn wording(diagnostic: &Diagnostic) -> (String, Vec<String>, Option<String>) {
    (diagnostic.message.clone(), diagnostic.details.clone(), diagnostic.hint.clone())
}

fn payloads(bundle: &Bundle) -> impl Iterator<Item = &Value> {
    bundle.entries.iter().map(|entry| entry.creation.as_ref().unwrap_or(&entry.object).json())
}

fn count_secrets(bundle: &Bundle) -> usize {
    payloads(bundle).filter(|object| is_secret_object(object)).count()
}

fn mark_fields(bundle: &mut Bundle, other: &Bundle, probe: Probe) {
    let ids: BTreeSet<_> = bundle.entries.iter().map(|entry| entry.object.id()).collect();
    let by_id: HashMap<_, _> = other.entries.iter().map(|entry| (entry.key(), entry)).collect();
    // An object whose name depends on a secret is known by where it is declared.
    let source = |entry: &Entry| (entry.object.kind().to_owned(), entry.origin.place.as_ref().map(ToString::to_string));
    let mut renamed: HashMap<_, VecDeque<_>> = HashMap::new();
    for entry in other.entries.iter().filter(|entry| !ids.contains(&entry.object.id())) {
        renamed.entry(source(entry)).or_default().push_back(entry);
    }
    let secrets = bundle.secrets.expose();
    for entry in &mut bundle.entries {
        let other = by_id.get(&entry.key()).copied().or_else(|| renamed.get_mut(&source(entry))?.pop_front());
        let others = other.map(|other| [&other.object, other.creation.as_ref().unwrap_or(&other.object)]);
        let own = [&entry.object].into_iter().chain(&entry.creation);
        for (index, object) in own.map(crate::Object::json).enumerate() {
            entry.origin.secret_fields.add(&match others {
                Some(others) => SecretFields::differing(object, others[index].json(), probe),
                None if probe == Probe::Flags => SecretFields::default(),
                None if entry.policy.release.is_some() => SecretFields::all(object),
                // The stand-in was refused, as where one of a few words is expected. A description only copies text.
                None => SecretFields::matching(object, &|text| secrets.iter().any(|secret| text.contains(secret))),
            });
        }
    }
}

fn programs(bundle: &Bundle) -> impl Iterator<Item = (&'static str, &Command)> {
    let of_checks = bundle
        .checks
        .expose()
        .iter()
        .filter_map(|one| if let Test::Run(command) = &one.test { Some(("check", command)) } else { None });
    bundle.commands.iter().map(|command| ("command", command)).chain(of_checks)
}

fn refuse_secret_arguments(real: &mut Pass, other: &Bundle) {
    let others: HashMap<_, _> = programs(other).map(|(key, command)| ((key, &command.name), command)).collect();
    for (kind, command) in programs(&real.bundle) {
        let secrets = real.bundle.secrets.expose();
        let argument = match others.get(&(kind, &command.name)) {
            Some(other) => {
                command.arguments().zip(other.arguments()).find(|(one, other)| one != other).map(|pair| pair.0)
            }
            None => command.arguments().find(|word| secrets.iter().any(|secret| word.contains(secret))),
        };
        if let Some(argument) = argument {
            let error = Diagnostic::new(format!(
                "the {kind} `{}` has {} in its arguments",
                command.name,
                source(&real.resolved, argument)
            ))
            .at(command.place.clone())
            .detail("other users of a machine can read a process's arguments, and audit logs keep them")
            .detail("an input that goes into a Secret is secret, unless it is declared with `secret: false`");
            real.problems.error(error.hint(
                "let a local command read it from a variable, or run the command `in` a workload that has it in its `env`",
            ));
        }
    }
}

/// Names the secret that a text holds, for a message.
fn source(resolved: &Resolved, text: &str) -> String {
    let mut sources = resolved.secret_sources.iter().filter_map(|name| resolved.inputs.get_key_value(name));
    match sources.find(|(_, input)| input.value.expose().as_str().is_some_and(|value| text.contains(value))) {
        Some((name, input)) => format!("the {} input `{name}`", if input.decrypted { "encrypted" } else { "secret" }),
        None => "a secret".into(),
    }
}
