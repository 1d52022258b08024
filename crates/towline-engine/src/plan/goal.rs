//! From an intent to the state that its plan must lead to.

use jiff::Timestamp;
use towline_render::{Bundle, Diagnostic, Header};

use super::intent::{Intent, PlanOptions};
use super::rules::{Existing, Rules};
use crate::cluster::Api;
use crate::guard::Consent;
use crate::object::Key;
use crate::record::{Baseline, Record, Store, read_restored};
use crate::report::{Error, Verb};
use crate::source::Source;

pub(crate) struct Goal {
    /// Empty for a delete.
    pub bundle: Bundle,
    pub rules: Rules,
    pub options: PlanOptions,
    /// Only to be shown and recorded: what it means is in the rules.
    pub verb: Verb,
    /// The revision that a rollback goes back to.
    pub restores: Option<u64>,
    /// For the digests of a saved plan.
    pub salt: Key,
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
            Intent::Delete(_) => (Verb::Delete, Rules::delete(&options), nothing(baseline.require_record()?, header)),
            Intent::Expire(_) => {
                let record = baseline.require_record()?;
                if record.expires().is_none_or(|expires| expires > Timestamp::now()) {
                    return Err(Diagnostic::new(format!("app {} has not expired", baseline.app)).into());
                }
                let PlanOptions { skip_delete_commands, skip_hooks, .. } = options;
                options = PlanOptions { skip_delete_commands, skip_hooks, ..PlanOptions::default() };
                options.allow_data_loss = Consent::All;
                (Verb::Delete, Rules::expire(&options), nothing(record, header))
            }
            Intent::Rollback { revision, .. } => {
                let (store, record) = (Store::new(api, &baseline.app), baseline.require_record()?);
                let (number, bundle) = read_restored(&store, record, *revision, &options.targets).await?;
                restores = Some(number);
                (Verb::Rollback, Rules::rollback(&options), bundle)
            }
            Intent::Saved { plan, source } => return plan.goal(api, baseline, source.as_ref()).await,
        };
        Ok(Self { bundle, rules, options, verb, restores, salt: Key::generate()? })
    }
}

/// The app without any objects.
fn nothing(record: &Record, header: &Header) -> Bundle {
    let mut bundle = Bundle::default();
    bundle.header = header.clone();
    bundle.header.environment.clone_from(&record.declaration.environment);
    bundle.settings = record.declaration.settings.clone();
    bundle.stacks = record.declaration.stacks.clone();
    bundle
}
