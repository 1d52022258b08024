//! What all verbs that change an app share: show the plan, confirm, deliver, sum up.

use std::io::IsTerminal as _;

use towline_engine::{DeliverOptions, Error, Intent, Plan, PlanOptions, Source};
use towline_render::Diagnostic;

use crate::args::DeliverArgs;
use crate::context::Context;
use crate::failure::Failure;
use crate::ui::Detail;

/// For `apply`, `create` and `recreate`.
pub async fn deliver_files(context: &Context, args: DeliverArgs, verb: fn(Source) -> Intent) -> Result<(), Failure> {
    let intent = verb(context.app()?.into());
    deliver(context, &intent, &args.consent.options(args.targets.clone()), &run_options(context, &args), args.run.yes)
        .await
}

pub fn run_options(context: &Context, args: &DeliverArgs) -> DeliverOptions {
    let mut options = args.run.options();
    options.rollback_on_failure = args.rollback_on_failure;
    options.commit = context.git_commit();
    options
}

pub async fn deliver(
    context: &Context,
    intent: &Intent,
    plan: &PlanOptions,
    run: &DeliverOptions,
    yes: bool,
) -> Result<(), Failure> {
    let ui = &context.ui;
    ui.begin_stream();
    let session = context.session(intent.header()).await?;
    let can_ask = std::io::stdin().is_terminal() && std::io::stderr().is_terminal();
    let started = std::cell::Cell::new(std::time::Instant::now());
    let confirm = |plan: &Plan| {
        ui.plan(plan, Detail::Brief);
        let is_refused_anyway = !plan.summary().blockers.is_empty()
            || (plan.summary().hold.is_some() && !matches!(intent, Intent::Rollback { .. }));
        let must_ask = !yes && plan.has_changes() && !is_refused_anyway;
        let started = &started;
        async move {
            if !must_ask {
                return true;
            }
            let answer = can_ask && ui.confirm("Go ahead?").await;
            started.set(std::time::Instant::now());
            answer
        }
    };
    let result = session.run(intent, (plan, run), confirm).await;
    match &result {
        Ok(outcome) => ui.outcome(outcome, started.get().elapsed()),
        Err(Error::Failed(outcome)) => ui.outcome(outcome, started.get().elapsed()),
        Err(Error::Declined) if !can_ask => {
            return Err(Diagnostic::new("there is no terminal to confirm the plan on, so nothing was written")
                .hint("pass --yes to go ahead")
                .into());
        }
        Err(_) => {}
    }
    Ok(result.map(drop)?)
}
