//! Runs an app's checks by hand.

use std::time::Duration;

use serde::Serialize;
use towline_render::{Diagnostic, Header};

use crate::check::{Prepared, run_check};
use crate::cluster::Api;
use crate::plan::set_namespace;
use crate::record::{Baseline, Deployed, Store};
use crate::report::{CheckResult, Error, Failure};
use crate::source::Source;

/// What the checks have found. One that fails is a value, not an error.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Verification {
    /// In the order in which they ran.
    pub checks: Vec<CheckResult>,
    /// One for each check that has not passed, with its evidence.
    pub failures: Vec<Failure>,
}

pub(crate) async fn verify(
    api: &Api,
    header: &Header,
    source: Option<&Source>,
    names: &[String],
) -> Result<Verification, Error> {
    let baseline = Baseline::read(api, header).await?;
    let mut app = Deployed::new(api, &baseline.app, baseline.require_record()?.clone());
    // The current revision runs only there so far.
    app.canary = app.record.canary.clone().filter(|canary| canary.progress.is_on_trial()).map(Into::into);
    let mut bundle = app.read_revision().await?;
    if let Some(source) = source {
        baseline.check_files(header)?;
        bundle = source.render(api, &baseline).await?;
        api.events.redactor.learn_app(&bundle);
    }
    for job in bundle.entries.iter_mut().filter(|entry| entry.policy.is_check && entry.object.id().namespace.is_none())
    {
        set_namespace(job, Some(&app.app.namespace));
    }
    let all = bundle.checks.expose();
    let find = |name: &String| {
        let choices = Vec::from_iter(all.iter().map(|check| check.name.as_str())).join(", ");
        let error = Diagnostic::new(format!("the app has no check `{name}`")).hint(format!("choose from: {choices}"));
        all.iter().find(|check| check.name == *name).ok_or(error)
    };
    let chosen = match names {
        _ if all.is_empty() => Err(Diagnostic::new("the app has no checks").hint("declare some under `checks`"))?,
        [] => all.iter().filter(|check| check.verifies || all.iter().all(|other| !other.verifies)).collect(),
        names => names.iter().map(find).collect::<Result<Vec<_>, _>>()?,
    };
    let chosen = chosen.into_iter().map(|check| Prepared::new(check, &bundle, source.is_some()));
    let chosen = chosen.collect::<Result<Vec<_>, _>>()?;
    if let Some(local) = chosen.iter().find(|check| check.needs_files()) {
        let message = format!("check `{}` runs on this machine, so it needs the app's files", local.id.name);
        return Err(Diagnostic::new(message).hint("run it in their folder, or name them with -f").into());
    }
    let mut verification = Verification { checks: Vec::new(), failures: Vec::new() };
    for check in &chosen {
        let (result, failure) = run_check(&app, check, Duration::ZERO).await;
        verification.checks.push(result);
        verification.failures.extend(failure);
    }
    if let Err(error) = record(&app, &baseline, &verification.checks).await {
        api.events.warn(&format!("the results were not recorded: {error}"));
    }
    Ok(verification)
}

/// This needs no lock: a run that has begun meanwhile makes the write fail, and one that is open is left alone.
async fn record(app: &Deployed, baseline: &Baseline, results: &[CheckResult]) -> Result<(), Error> {
    let mut record = (*app.record).clone();
    if record.is_open() {
        return Err(Error::Stale("a run is under way".into()));
    }
    if let Some(revision) = record.revisions.last_mut() {
        results.iter().for_each(|result| result.clone().replace_in(&mut revision.checks));
    }
    Store::new(&app.api, &app.app).commit(record, baseline.stored.as_ref()).await.map(drop)
}
