//! From drafts to the bundle: transforms, delivery rules and settings.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;

use super::App;
use super::checks::Objects;
use super::resolved::Resolved;
use super::rules::{RuleList, Scope};
use super::targets::{self, Targets, stack_keys};
use crate::budget::{self, Cost};
use crate::description::decode::{At, Or};
use crate::description::keys::{Delivery, Description, Transform};
use crate::generate::{Draft, Generator};
use crate::manifest::{self, Seed};
use crate::problems::Problems;
use crate::transform::{Compiled, Compiler, Reach};
use crate::{Bundle, Diagnostic, Entry, Origin, Pipeline, Policy, Role, Scenario, Secret, Settings, Stack};

/// When a transform runs, and its steps.
type Change = (Option<Scenario>, Compiled);

struct Rules<'a> {
    home: &'a str,
    targets: Targets<'a>,
    transforms: RuleList<Change>,
    delivery: RuleList<(Delivery, Vec<String>)>,
}

pub(super) fn bundle(
    app: &App,
    resolved: &Resolved,
    generator: Generator,
    home: &str,
    problems: &mut Problems,
) -> Bundle {
    let description = &resolved.description;
    let targets = Targets::new(resolved, &generator);
    let (stacks, commands) = (targets.stacks(problems), targets.commands(problems));
    let mut rules = Rules { home, targets, transforms: RuleList::new(), delivery: RuleList::new() };
    rules.gather(&app.steps, &app.transforms, description, &stacks, problems);

    let (mut entries, mut seen) = (Vec::new(), HashMap::new());
    let mut secrets = resolved.secrets.clone();
    secrets.extend(generator.drafts.iter().flat_map(Draft::secret_texts));
    let has_decrypted = resolved.inputs.values().any(|input| input.decrypted)
        || generator.drafts.iter().any(|draft| !draft.decrypted.is_empty() || !draft.secret_values.is_empty());
    for draft in generator.drafts.into_iter().take_while(|_| budget::remains()) {
        let mark = draft.mark.clone();
        let Some(entry) = rules.entry(draft, problems) else { continue };
        let mut id = entry.object.id();
        id.namespace.get_or_insert_with(|| home.into());
        if let Some((first, index)) = seen.insert(id, (mark.place(), entries.len()))
            && !entries.get(index).is_some_and(|earlier: &Entry| earlier.policy.may_share_name(&entry.policy))
        {
            let error = mark.error(format!("{} is declared twice", entry.object.id()));
            problems.error(error.detail(format!("it is also at {first}")).hint("remove or rename one of them"));
        }
        entries.push(entry);
    }
    let has_steps = description.commands.values().any(|command| !command.create.is_empty());
    if entries.is_empty() && !has_steps && problems.errors.is_empty() {
        problems.error(
            Diagnostic::new("the input holds no objects")
                .hint("check the paths; to remove an app, use `towline delete`"),
        );
    }
    // After an error, the objects that a rule is for may be missing.
    let (mut checks, mut canary) = (Vec::new(), None);
    if problems.errors.is_empty() {
        problems.errors.extend(rules.idle(&resolved.disabled));
        super::images::replace(&description.images, &app.images, &mut entries, problems);
        checks = super::checks::read(description, &mut entries, &stacks, problems);
        super::checks::refuse_needs(&entries, &commands, problems);
        canary = super::canary::read(description, &Objects { entries: &entries, stacks: &stacks }, home, problems);
    }
    Bundle {
        settings: settings(description, problems),
        entries,
        commands,
        checks: Secret::new(checks),
        canary,
        stacks,
        inputs: resolved.inputs.clone(),
        secrets,
        is_traced: true,
        given_images: app.images.clone(),
        has_decrypted,
        files_without_objects: generator.files_without_objects,
        ..Bundle::default()
    }
}

impl Rules<'_> {
    /// `steps` and `in_code` are the named steps and the transforms that a library user has added.
    ///
    /// Transforms run from the narrowest scope to the widest. Of delivery rules, the last wins.
    fn gather(
        &mut self,
        steps: &BTreeMap<String, Pipeline>,
        in_code: &[(Option<Scenario>, Pipeline)],
        description: &Description,
        stacks: &BTreeMap<String, Stack>,
        problems: &mut Problems,
    ) {
        let compiler = Compiler { declared: &description.pipelines, registered: steps, compiled: Default::default() };
        description.pipelines.values().for_each(|steps| _ = problems.take(compiler.compile(steps)));
        let mut add = |scope: Scope, transforms: &[At<Transform>]| {
            for keys in transforms.iter().filter(|keys| keys.is_valid && keys.enabled != Some(false)) {
                let mut compiled = problems.take(compiler.compile(&keys.steps)).unwrap_or_default();
                if keys.optional {
                    compiled = Compiled { pipeline: compiled.pipeline, ..Compiled::default() };
                }
                self.transforms.add(scope, keys.r#match.as_ref(), (keys.when, compiled)).is_optional = keys.optional;
            }
        };
        let workloads = description.workloads.iter().map(|(name, keys)| (name.as_str(), keys));
        let workloads = workloads.filter(|(_, keys)| description.mono.is_none() || keys.components.is_empty());
        for (name, keys) in workloads.chain(description.mono.iter().map(|keys| ("mono", keys))) {
            add(Scope::Workload(name), &keys.transforms);
        }
        let saving = |save_config| (Delivery { save_config, ..Delivery::default() }, Vec::new());
        self.delivery.add(Scope::App, None, saving(description.save_config));
        for (name, entry) in &description.stacks {
            let keys = stack_keys(entry);
            if !keys.transforms.is_empty() || keys.save_config.is_some() {
                let members = targets::members(stacks, name);
                add(Scope::Members(&members), &keys.transforms);
                self.delivery.add(Scope::Members(&members), None, saving(keys.save_config));
            }
        }
        add(Scope::App, &description.transforms);
        for (when, pipeline) in in_code.iter().cloned() {
            self.transforms.add(Scope::App, None, (when, Compiled { pipeline, ..Compiled::default() }));
        }
        for keys in description.delivery.iter().filter(|keys| keys.is_valid && keys.enabled != Some(false)) {
            let action = (keys.policy.clone(), self.targets.keep(&keys.needs, problems));
            self.delivery.add(Scope::App, keys.r#match.as_ref(), action).is_optional = keys.optional;
        }
    }

    /// The rules and steps that have had nothing to do.
    fn idle(&self, disabled: &BTreeSet<String>) -> Vec<Diagnostic> {
        let steps: Vec<_> = self.transforms.actions().flat_map(|(_, compiled)| &compiled.reaches).collect();
        self.transforms.unused(disabled).chain(self.delivery.unused(disabled)).chain(Reach::idle(&steps)).collect()
    }

    fn entry(&self, draft: Draft, problems: &mut Problems) -> Option<Entry> {
        let is_own = draft.role == Role::Own;
        let transforms = if is_own { self.transforms.applying_to(&draft, self.home) } else { Vec::new() };
        let (mut policy, mut seeds) = (Policy { role: draft.role, ..Policy::default() }, Vec::new());
        let mut needs = self.targets.keep(&draft.needs, problems);
        for (delivery, more) in if is_own { self.delivery.applying_to(&draft, self.home) } else { Vec::new() } {
            let copied = Cost::values(1 + delivery.seed.len()) + more.iter().map(|need| Cost::text(need)).sum();
            budget::spend(copied, &draft.mark).ok()?;
            overlay(&mut policy, &mut seeds, delivery);
            needs.extend(more.iter().cloned());
        }
        draft.delivery.iter().for_each(|delivery| overlay(&mut policy, &mut seeds, delivery));

        let decrypted = !draft.decrypted.is_empty();
        let seed_steps: Vec<_> =
            transforms.iter().filter(|_| draft.is_workload).flat_map(|(_, steps)| &steps.seeds).collect();
        let untransformed = if seed_steps.is_empty() { Value::Null } else { draft.object.clone() };
        let Draft { object, name, mark, generated, file, release, default_probe, .. } = draft;
        let mut payload = |mut json: Value, scenario| {
            let id = format!(
                "{}/{}: ",
                json["kind"].as_str().unwrap_or("?"),
                json["metadata"]["name"].as_str().unwrap_or("?")
            );
            for (_, Compiled { pipeline, .. }) in
                transforms.iter().filter(|(when, ..)| when.is_none_or(|when| when == scenario))
            {
                problems.take(pipeline.change(&mut json).map_err(|mut error| {
                    error.message.insert_str(0, &id);
                    mark.locate(error)
                }))?;
            }
            if let Some(probe) = default_probe {
                probe.add_to(&mut json);
            }
            // Manifests were cleaned as they were read.
            if !generated && transforms.is_empty() {
                return problems.take(json.try_into());
            }
            manifest::clean(json, &|_, diagnostic| mark.locate(diagnostic), problems)
        };
        let differs = transforms.iter().any(|(when, ..)| when.is_some());
        let creation = if differs { Some(payload(object.clone(), Scenario::Create)?) } else { None };
        let object = payload(object, Scenario::Apply)?;
        if creation.as_ref().is_some_and(|creation| creation.id() != object.id()) {
            problems.error(
                mark.error(format!("a transform with `when` changes which object {} is", object.id()))
                    .hint("remove its `when`"),
            );
        }
        budget::spend(Cost::of(&untransformed).visited() * seed_steps.len(), &mark).ok()?;
        let payloads: Vec<_> = creation.iter().chain([&object]).map(|payload| payload.json()).collect();
        problems
            .errors
            .extend(seed_steps.iter().filter_map(|step| step.refuse_if_ineffective(&untransformed, &payloads)));
        let creation = creation.filter(|creation| *creation != object);
        policy.hook = release.as_ref().and_then(|_| crate::Hook::of(object.json()));
        policy.release = release;
        let mut entry = Entry {
            object,
            creation,
            policy,
            origin: Origin { name, place: Some(mark.place()), file, generated, decrypted, ..Origin::default() },
            needs,
        };
        manifest::apply_policy(&mut entry, seeds, problems);
        budget::spend(entry.creation.iter().map(|creation| Cost::of(creation.json())).sum(), &mark).ok()?;
        let mut listed = BTreeSet::new();
        entry.needs.retain(|need| {
            listed.insert(need.clone())
                && problems.take(self.targets.check(need).map_err(|error| mark.locate(error))) == Some(true)
        });
        Some(entry)
    }
}

fn overlay(policy: &mut Policy, seeds: &mut Vec<Seed>, keys: &Delivery) {
    policy.method = keys.method.unwrap_or(policy.method);
    policy.update = keys.update.unwrap_or(policy.update);
    policy.save_config = keys.save_config.unwrap_or(policy.save_config);
    policy.keep = keys.keep.unwrap_or(policy.keep);
    policy.drain = keys.drain.unwrap_or(policy.drain);
    policy.roll_on_config = keys.roll_on_config.unwrap_or(policy.roll_on_config);
    policy.field_manager = keys.field_manager.as_deref().cloned().or(policy.field_manager.take());
    policy.ready = keys.ready.as_deref().cloned().or(policy.ready.take());
    policy.timeout_seconds = keys.timeout.as_deref().copied().or(policy.timeout_seconds);
    seeds.extend(keys.seed.iter().map(|seed| seed.0.clone()));
}

fn settings(keys: &Description, problems: &mut Problems) -> Settings {
    if let Some(history) = keys.history.as_ref().filter(|history| history.value == 0) {
        problems.error(
            history
                .mark
                .error("at least one revision must be kept")
                .hint("the newest says which objects are the app's"),
        );
    }
    let usual = Settings::default();
    Settings {
        field_manager: keys.field_manager.as_deref().cloned().unwrap_or(usual.field_manager),
        conflicts: keys.conflicts.unwrap_or(usual.conflicts),
        editors: keys.editors.clone().unwrap_or(usual.editors),
        failure_grace_seconds: keys.health.grace.as_deref().copied().unwrap_or(usual.failure_grace_seconds),
        status_wait_seconds: keys.health.status_wait.as_deref().copied().unwrap_or(usual.status_wait_seconds),
        steady_seconds: keys.health.steady.as_deref().copied(),
        history: keys.history.as_ref().map_or(usual.history, |history| history.value as usize),
        ephemeral_seconds: keys.ephemeral.as_deref().copied(),
        cluster_domain: keys.cluster.domain.as_deref().cloned().unwrap_or(usual.cluster_domain),
        pin_images: match &keys.pin_images {
            Some(Or::Short(true)) => vec!["*".into()],
            Some(Or::Full(names)) => names.clone(),
            _ => Vec::new(),
        },
    }
}
