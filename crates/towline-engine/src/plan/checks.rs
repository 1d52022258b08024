//! Which of the app's checks a run ends with. Nothing is run here.

use serde_json::{Value, json};
use towline_render::internal::{Check, Test};
use towline_render::{Bundle, Diagnostic, Object};

use super::canary::{CanaryPlan, needs_files};
use super::read::{Desired, Input};
use super::write::{Decision, Planner, Round, Terms};
use crate::check::Prepared;
use crate::cluster::Collection;
use crate::object::{Digest, Key};
use crate::report::{Action, Effect, EffectKind, Error, Findings};

#[derive(Default)]
pub(super) struct Checks {
    pub due: Vec<Prepared>,
    pub findings: Findings,
}

impl Checks {
    /// Before the entries leave the bundle. Checks that are not due are prepared too, for their errors.
    pub fn select(input: &Input<'_>) -> Result<Self, Diagnostic> {
        let mut checks = Self::default();
        for check in input.bundle.checks.expose().iter().filter(|_| input.rules.runs_checks) {
            let prepared = Prepared::new(check, &input.bundle, !input.rules.is_stored)?;
            let is_program = matches!(check.test, Test::Job(_) | Test::Run(_));
            if check.verifies && input.rules.continues && prepared.needs_files() {
                return Err(needs_files(&format!("check `{}`", check.name)));
            } else if check.verifies && ((is_program && !input.rules.runs_jobs) || prepared.needs_files()) {
                let message = format!("the check `{}` is not run by this rollback", check.name);
                checks.findings.warnings.push(Diagnostic::new(message).hint("run it afterwards with `towline verify`"));
            } else if check.verifies {
                checks.due.push(prepared);
            }
        }
        Ok(checks)
    }

    /// Asks the server about their Jobs, and returns what the plan says of them all.
    pub async fn confirm(
        &mut self,
        input: &Input<'_>,
        terms: &Terms,
        canary: Option<&CanaryPlan>,
    ) -> Result<Vec<Effect>, Error> {
        let of_canary = canary.into_iter().flat_map(|canary| canary.checks.values());
        let of_canary = of_canary.filter(|check| self.due.iter().all(|due| due.id != check.id));
        let all = Vec::from_iter(of_canary.chain(&self.due));
        for check in &all {
            let Some((entry, job)) = check.job() else { continue };
            let mut entry = entry.clone();
            (entry.object, entry.creation) = (Object::try_from(job)?, None);
            let jobs = Collection::of(&entry.object.id());
            let desired = Desired::new(entry, jobs, input.app(), &input.bundle.settings, None)?;
            let (planner, mut decision) = (
                Planner { api: input.api, terms, desired: &desired, round: Round::First },
                Decision::new(&desired, Action::Create),
            );
            planner.check_creation(desired.creation(), None, &mut decision).await?;
            self.findings.blockers.extend(decision.blockers);
        }
        let details = |check: &Prepared| vec![input.api.events.redactor.scrub(&check.describe())];
        Ok(all.iter().map(|check| Effect::new(EffectKind::Runs, &check.id, details(check))).collect())
    }
}

/// Without what differs between two checkouts of the same files.
pub(super) fn checks_digest(key: &Key, bundle: &Bundle) -> Option<Digest> {
    let portable = |check: &Check| {
        let mut check = Check { place: None, ..check.clone() };
        if let Test::Run(command) = &mut check.test {
            (command.folder, command.place) = (None, None);
        }
        json!(check)
    };
    let checks: Value = bundle.checks.expose().iter().map(portable).collect();
    let jobs = bundle.entries.iter().filter(|entry| entry.policy.is_check).map(|entry| &entry.object.json()["spec"]);
    (!bundle.checks.expose().is_empty()).then(|| key.digest(jobs.chain([&checks])))
}
