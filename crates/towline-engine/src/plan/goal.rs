//! From an intent to the state that its plan must lead to.

use std::collections::BTreeSet;

use jiff::Timestamp;
use towline_render::{Bundle, Diagnostic, ObjectId};

use super::canary::continued_bundle;
use super::intent::{Intent, PlanOptions};
use super::rules::{Existing, Rules};
use super::saved_key::SavedKey;
use crate::cluster::Api;
use crate::guard::Consent;
use crate::object::AppId;
use crate::record::{Baseline, Store, read_restored, read_unadopted};
use crate::report::{CanaryPhase, Error, HazardName, Verb};
use crate::source::Source;

pub(crate) struct Goal {
    /// Empty for a delete.
    pub bundle: Bundle,
    pub rules: Rules,
    pub options: PlanOptions,
    /// Only to be shown and recorded: what it means is in the rules.
    pub verb: Verb,
    pub restores: Option<Restores>,
    /// That of the saved plan which this is.
    pub saved_key: Option<SavedKey>,
}

/// What a rollback goes back to.
#[derive(Clone)]
pub(crate) struct Restores {
    pub revision: u64,
    /// The caller has chosen it.
    pub is_named: bool,
    /// The objects of the goal that go back to how they were before their adoption, and are then no longer declared.
    pub unadopted: BTreeSet<ObjectId>,
}

impl Goal {
    pub async fn of(api: &Api, baseline: &Baseline, intent: &Intent, options: &PlanOptions) -> Result<Self, Error> {
        let (header, mut options, mut restores) = (intent.header(), options.clone(), None);
        let render = async |source: &Source| {
            baseline.check_files(header)?;
            source.render(api, baseline).await
        };
        let (verb, rules, bundle) = match intent {
            Intent::Apply(source) => (Verb::Apply, Rules::apply(&options), render(source).await?),
            Intent::Create(source) => (Verb::Create, Rules::create(Existing::Refuse, &options), render(source).await?),
            Intent::Recreate(source) => {
                (Verb::Recreate, Rules::create(Existing::Recreate, &options), render(source).await?)
            }
            Intent::Promote { app, proof } => {
                let rules = Rules { may_be_saved: false, ..Rules::apply(&options) };
                (Verb::Promote, rules, proof.render(api, baseline, app, &options).await?)
            }
            Intent::Delete(_) => {
                (Verb::Delete, Rules::delete(&options), baseline.require_record()?.without_objects(header))
            }
            Intent::Disown { helm_release, .. } => {
                let record = baseline.require_record()?;
                helm_release.iter().try_for_each(|name| AppId::new(name, &baseline.app.namespace).map(drop))?;
                if record.canary.is_some() {
                    let problem = Diagnostic::new("the app has a canary, which nobody would end");
                    return Err(Error::Unavailable(problem.hint("end it with `towline canary continue` or `abort`")));
                }
                options.skip_delete_commands = true;
                (Verb::Disown, Rules::disown(&options, helm_release.clone()), record.without_objects(header))
            }
            Intent::Expire(_) => {
                let record = baseline.require_record()?;
                if record.expires().is_none_or(|expires| expires > Timestamp::now()) {
                    return Err(Diagnostic::new(format!("app {} has not expired", baseline.app)).into());
                }
                let PlanOptions { skip_delete_commands, skip_hooks, .. } = options;
                options = PlanOptions { skip_delete_commands, skip_hooks, ..PlanOptions::default() };
                (options.allow_data_loss, options.allow_hazards) = (Consent::All, HazardName::ALL.into());
                (Verb::Delete, Rules::expire(&options), record.without_objects(header))
            }
            Intent::Rollback { revision, .. } => {
                let (store, record) = (Store::new(api, &baseline.app), baseline.require_record()?);
                let (number, mut bundle) = read_restored(&store, record, header, *revision, &options.targets).await?;
                let entries = read_unadopted(&store, record, number, &bundle).await?;
                let unadopted = entries.iter().map(|entry| entry.object.id()).collect();
                bundle.entries.extend(entries);
                // The revision may be from before a field was known to be secret.
                for entry in &mut bundle.entries {
                    let known = record.item(&entry.object.id()).and_then(|item| item.secret.as_ref());
                    known.inspect(|fields| entry.origin.secret_fields.add(fields));
                }
                for (name, input) in &mut bundle.inputs {
                    input.secret |= record.inputs.get(name).is_some_and(|known| known.text.is_none());
                }
                // The environment may have been renamed since.
                bundle.header.environment.clone_from(&record.declaration.environment);
                restores = Some(Restores { revision: number, is_named: revision.is_some(), unadopted });
                options.checkout = None;
                (Verb::Rollback, Rules::rollback(&options), bundle)
            }
            Intent::Continue { revision, source, .. } => {
                let canary = baseline.require_record()?.require_canary(*revision)?;
                if canary.progress.phase == CanaryPhase::Aborting {
                    let problem = Diagnostic::new("the canary is being removed, so it cannot go on");
                    return Err(Error::Unavailable(
                        problem.hint("finish that with `towline canary abort`, or apply again"),
                    ));
                }
                if let Some(earlier) = revision.filter(|revision| *revision < canary.paused_in) {
                    let problem = format!(
                        "the step at which revision {earlier} stopped is done, and the canary waits at a later one"
                    );
                    return Err(Error::Unavailable(
                        Diagnostic::new(problem).hint(format!("to approve that, name revision {}", canary.paused_in)),
                    ));
                }
                let stored = serde_json::from_value(canary.options.clone());
                options = PlanOptions { checkout: None, read_only: options.read_only, ..stored.unwrap_or_default() };
                let (bundle, has_files) = continued_bundle(api, baseline, source.as_ref()).await?;
                (Verb::Continue, Rules::continuation(&options, has_files), bundle)
            }
            Intent::Saved { plan, source } => return plan.goal(api, baseline, source.as_ref()).await,
        };
        if let Some(checkout) = options.checkout.as_mut().filter(|checkout| !checkout.dirty) {
            checkout.dirty = !checkout.lacks(&bundle.files).await.is_empty();
        }
        Ok(Self { bundle, rules, options, verb, restores, saved_key: None })
    }
}
