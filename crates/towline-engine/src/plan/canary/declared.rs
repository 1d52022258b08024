//! What the app says of its canary, and the app that `canary continue` goes on with.

use std::collections::BTreeMap;

use serde_json::json;
use towline_render::internal::{Canary as Keys, CanaryStep as Step, Test};
use towline_render::{Bundle, Command, Diagnostic, ObjectId, Secret};

use crate::check::Prepared;
use crate::cluster::Api;
use crate::object::Digest;
use crate::plan::checks::checks_digest;
use crate::plan::read::Input;
use crate::plan::saved::mask_generated;
use crate::record::{Baseline, Store};
use crate::report::{Canary, CanaryStep, Error, Findings};
use crate::source::Source;

pub(in crate::plan) struct Declared {
    /// Its workloads have their namespaces.
    pub canary: Keys,
    pub goal: Digest,
    checks: BTreeMap<String, Prepared>,
}

/// Without what differs between two checkouts of the same files.
fn portable(command: &Command) -> Command {
    let mut command = command.clone();
    (command.folder, command.place) = (None, None);
    command
}

impl Declared {
    pub(super) fn lists(input: &Input<'_>, id: &ObjectId) -> bool {
        let is_it = |listed: &ObjectId| {
            let namespace = listed.namespace.as_ref().or(Some(&input.app().namespace));
            (listed.group_kind(), namespace, &listed.name) == (id.group_kind(), id.namespace.as_ref(), &id.name)
        };
        input.bundle.canary.as_ref().is_some_and(|canary| canary.workloads.iter().any(is_it))
    }

    /// Before the entries leave the bundle. `None` if this run has no canary, whatever it changes.
    pub async fn read(input: &mut Input<'_>) -> Result<Option<Self>, Error> {
        let bundle = &input.bundle;
        let Some(mut canary) = bundle.canary.clone().filter(|_| input.rules.tries_canary) else { return Ok(None) };
        for workload in &mut canary.workloads {
            workload.namespace.get_or_insert_with(|| input.app().namespace.clone());
        }
        let mut checks = BTreeMap::new();
        for check in bundle.checks.expose() {
            if canary.steps.iter().any(|step| matches!(step, Step::Check(names, _) if names.contains(&check.name))) {
                checks.insert(check.name.clone(), Prepared::new(check, bundle, !input.rules.is_stored)?);
            }
        }
        let (key, commands) = (&input.base.key, Vec::from_iter(bundle.commands.iter().map(portable)));
        let objects = bundle.entries.iter().flat_map(|entry| entry.creation.iter().chain([&entry.object]));
        let rest = json!([commands, checks_digest(key, bundle), canary.workloads, canary.steps, input.options.targets]);
        let goal = key.digest(
            Vec::from_iter(objects.map(|object| mask_generated(&bundle.generated, object))).iter().chain([&rest]),
        );
        if !bundle.generated.is_empty() && input.base.canary.as_ref().is_some_and(|earlier| earlier.goal == goal) {
            keep_generated(input).await?;
        }
        Ok(Some(Self { canary, goal, checks }))
    }

    /// The checks that this run can make. A step that is still to come cannot do without its own.
    pub(super) fn into_checks(
        mut self,
        canary: &Canary,
        findings: &mut Findings,
    ) -> Result<BTreeMap<String, Prepared>, Diagnostic> {
        self.checks.retain(|_, _| canary.is_on_trial());
        for (name, _) in self.checks.extract_if(.., |_, check| check.needs_files()) {
            let has_it = |step: &CanaryStep| matches!(step, CanaryStep::Check { checks, .. } if checks.contains(&name));
            if canary.steps.iter().skip(canary.step).any(has_it) {
                return Err(needs_files(&format!("check `{name}`")));
            }
            let message = format!("check `{name}` is not run again, since that takes the app's files");
            findings.warnings.push(Diagnostic::new(message));
        }
        Ok(self.checks)
    }
}

/// What charts made up for the canary is in no object of the app yet, and so would be made up anew.
async fn keep_generated(input: &mut Input<'_>) -> Result<(), Error> {
    let stored = Store::new(input.api, input.app()).read_current(&input.base).await?;
    input.bundle.secrets.extend(stored.secrets.expose().iter().cloned());
    let mut stored = BTreeMap::from_iter(stored.entries.into_iter().map(|entry| (entry.key(), entry)));
    for entry in &mut input.bundle.entries {
        if let Some(earlier) = stored.remove(&entry.key()) {
            (entry.object, entry.creation) = (earlier.object, earlier.creation);
        }
    }
    Ok(())
}

/// Whoever can write the record must not get to run programs on this machine.
pub(in crate::plan) fn needs_files(what: &str) -> Diagnostic {
    Diagnostic::new(format!("{what} runs on this machine, so the canary cannot go on without the app's files"))
        .hint("run this in their folder, with the inputs that they need, or name them with -f")
}

/// The current revision, and whether the files vouch for all that it runs on this machine.
pub(in crate::plan) async fn continued_bundle(
    api: &Api,
    baseline: &Baseline,
    source: Option<&Source>,
) -> Result<(Bundle, bool), Error> {
    let mut bundle = Store::new(api, &baseline.app).read_current(baseline.require_record()?).await?;
    let mut checks = bundle.checks.expose().clone();
    let of_checks =
        checks.iter_mut().filter_map(|check| if let Test::Run(one) = &mut check.test { Some(one) } else { None });
    let local = Vec::from_iter(bundle.commands.iter_mut().chain(of_checks).filter(|one| one.workload.is_none()));
    let files = match source {
        _ if local.is_empty() => return Ok((bundle, true)),
        None => return Ok((bundle, false)),
        Some(source) => source.render(api, baseline).await,
    };
    let files =
        files.inspect_err(|error| api.events.warn(&format!("the files cannot be used: {error}"))).unwrap_or_default();
    let of_checks = files
        .checks
        .expose()
        .iter()
        .filter_map(|check| if let Test::Run(one) = &check.test { Some(one) } else { None });
    let in_files = Vec::from_iter(files.commands.iter().chain(of_checks));
    for command in local {
        let Some(same) = in_files.iter().find(|other| portable(other) == portable(command)) else {
            api.events.warn(&format!("the files do not have `{}` as it was applied", command.name));
            return Ok((bundle, false));
        };
        command.folder.clone_from(&same.folder);
    }
    bundle.checks = Secret::new(checks);
    Ok((bundle, true))
}
