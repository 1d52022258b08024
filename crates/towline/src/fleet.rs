//! What all commands share when they are given several environments.

use std::cell::Cell;
use std::time::Instant;

use towline_engine::{
    DeliverOptions, EnvironmentError, Environments, Error, Intent, Members, Outcome, Plan, PlanOptions,
};
use towline_render::{Diagnostic, Wave};

use crate::context::Context;
use crate::delivery::{can_ask, confirm, explain, no_terminal};
use crate::failure::{Failure, Wrote};
use crate::ui::{Detail, listed};

pub async fn plan(
    context: &Context,
    intents: Vec<Intent>,
    waves: Vec<Wave>,
    options: &PlanOptions,
) -> Result<Environments, Failure> {
    if options.rename_environment {
        let problem = Diagnostic::new("--rename-environment takes one environment");
        return Err(problem.hint("rename each in a run of its own").into());
    }
    let headers = Vec::from_iter(intents.iter().map(Intent::header));
    let sessions = context.sessions(&headers).await?;
    context.ui.begin_fleet(headers);
    Environments::plan_waves(sessions.into_iter().zip(intents).collect(), waves, options).await.map_err(failure)
}

pub async fn deliver(
    context: &Context,
    environments: &Environments,
    options: &DeliverOptions,
    yes: bool,
) -> Result<(), Failure> {
    deliver_among(context, environments, &environments.members(), options, yes).await
}

/// Shows the plans, asks once, delivers, and ends with how each of `all` is.
pub async fn deliver_among(
    context: &Context,
    environments: &Environments,
    all: &Members,
    options: &DeliverOptions,
    yes: bool,
) -> Result<(), Failure> {
    let ui = &context.ui;
    ui.plans(environments, Detail::Brief);
    if let Err(refused) = environments.check() {
        let names =
            Vec::from_iter([&refused.environment].into_iter().chain(refused.others.iter().map(|(name, _)| name)));
        let plural = if names.len() > 1 { "s" } else { "" };
        ui.note(&format!("Environment{plural} {} cannot be delivered, so none was.", listed(&names)));
        return Err(failure(refused));
    }
    let changing = environments.plans().filter(|plan| plan.has_changes());
    let changing = Vec::from_iter(changing.filter_map(|plan| plan.summary().environment.as_deref()));
    if !yes && !changing.is_empty() {
        if !can_ask() {
            return Err(no_terminal());
        }
        let question = format!("Go ahead with {}?", listed(&changing));
        if context.cancellation().run_until_cancelled(ui.confirm(&question)).await != Some(true) {
            return Err(Error::Declined.into());
        }
    }
    let asked = Cell::new(Instant::now());
    let confirm = |plan: &Plan| {
        ui.note("The plan has changed since it was shown.");
        confirm(ui, plan, yes, &asked)
    };
    ui.show_environments(&changing);
    let result = environments.deliver(options, confirm, |outcome: &Outcome| ui.environment_outcome(outcome)).await;
    ui.end_progress();
    let (rolled_back, left) =
        result.as_ref().err().map(|end| (end.rolled_back.clone(), end.not_delivered.clone())).unwrap_or_default();
    ui.overview(&all.status(&[]).await, (&rolled_back, &left));
    result.map_err(failure)
}

pub fn failure(EnvironmentError { environment, error, others, has_written, .. }: EnvironmentError) -> Failure {
    let all = [(environment, *error)].into_iter().chain(others).map(|(name, error)| (name, explain(error)));
    let failure = Failure::of_each(all.collect()).unwrap_or_else(|| Failure::silent(1));
    failure.after(if has_written { Wrote::Something } else { Wrote::Nothing })
}

/// Calls `show` for each result, and then fails with all errors. `wrote` is what the results have done.
pub fn conclude<T>(
    results: Vec<(String, Result<T, Error>)>,
    wrote: Wrote,
    mut show: impl FnMut(&str, T) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let wrote = if results.iter().any(|(_, result)| result.is_ok()) { wrote } else { Wrote::Nothing };
    let failure = |(name, result): (String, Result<T, Error>)| {
        let failure = result.map_err(Failure::from).and_then(|value| show(&name, value)).err()?;
        Some((name, failure))
    };
    Failure::of_each(results.into_iter().filter_map(failure).collect())
        .map_or(Ok(()), |failure| Err(failure.after(wrote)))
}
