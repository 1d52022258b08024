//! What all verbs that change an app share: show the plan, confirm, deliver, sum up.

use std::cell::Cell;
use std::io::IsTerminal as _;
use std::time::Instant;

use towline_engine::{DeliverOptions, Error, Intent, Plan, PlanOptions, Source};
use towline_render::Diagnostic;

use crate::args::DeliverArgs;
use crate::commands::canary::abort;
use crate::context::Context;
use crate::failure::{Failure, Wrote};
use crate::fleet;
use crate::ui::{Detail, Ui};

/// For `apply`, `create` and `recreate`.
pub async fn deliver_files(context: &Context, args: DeliverArgs, verb: fn(Source) -> Intent) -> Result<(), Failure> {
    let (mut plan, run) = (args.consent.options(args.targets.clone()), run_options(&args));
    let Some(waves) = context.waves()? else {
        let intent = verb(context.app()?.into());
        plan.checkout = context.checkout().await;
        return deliver(context, &intent, &plan, &run, args.run.yes).await.map(drop);
    };
    let intents = context.apps(&waves)?.into_iter().map(|app| verb(app.into())).collect();
    plan.checkout = context.checkout().await;
    fleet::deliver(context, &fleet::plan(context, intents, waves, &plan).await?, &run, args.run.yes).await
}

pub fn run_options(args: &DeliverArgs) -> DeliverOptions {
    let mut options = args.run.options();
    options.rollback_on_failure = args.rollback_on_failure;
    options
}

pub async fn deliver(
    context: &Context,
    intent: &Intent,
    plan: &PlanOptions,
    delivery: &DeliverOptions,
    yes: bool,
) -> Result<Wrote, Failure> {
    let (ui, session) = (&context.ui, context.session(intent.header()).await?);
    let started = Cell::new(Instant::now());
    let mut intent = intent.clone();
    loop {
        // To continue is to approve, and the plan was confirmed when the canary began.
        let is_confirmed = yes || matches!(intent, Intent::Continue { .. });
        let result = session.run(&intent, (plan, delivery), |plan| confirm(ui, plan, is_confirmed, &started)).await;
        let outcome = result.as_ref().map_or_else(|error| error.outcome(), Some);
        outcome.into_iter().for_each(|outcome| ui.outcome(outcome, started.get().elapsed()));
        let paused = match result {
            Err(Error::Paused(outcome)) if !yes && can_ask() => outcome,
            result => {
                return Ok(if result.map_err(explain)?.revision.is_some() { Wrote::Something } else { Wrote::Nothing });
            }
        };
        let question = ui.ask("Go on with the canary, abort it, or leave it as it is?", "y/abort/N");
        let answer = context.cancellation().run_until_cancelled(question).await.flatten().unwrap_or_default();
        let header = intent.header().clone();
        intent = match answer.to_lowercase().as_str() {
            "y" | "yes" => Intent::continue_canary(header, paused.revision, intent.source()),
            "a" | "abort" => {
                abort(context, &header, paused.revision).await?;
                return Err(Failure::cluster(Diagnostic::new(
                    "the canary was aborted, so the new version is not delivered",
                )));
            }
            _ => return Err(Error::Paused(paused).into()),
        };
        started.set(Instant::now());
    }
}

/// Shows a plan, and asks if there is something to decide. The time at the prompt is taken off the clock `started`.
pub fn confirm<'a>(
    ui: &'a Ui,
    plan: &Plan,
    yes: bool,
    started: &'a Cell<Instant>,
) -> impl Future<Output = bool> + use<'a> {
    ui.plan(plan, Detail::Brief);
    let must_ask = !yes && plan.has_changes() && plan.check().is_ok();
    async move {
        if !must_ask {
            return true;
        }
        let answer = can_ask() && ui.confirm("Go ahead?").await;
        started.set(Instant::now());
        answer
    }
}

pub fn explain(error: Error) -> Failure {
    if matches!(error, Error::Declined) && !can_ask() { no_terminal() } else { error.into() }
}

pub fn can_ask() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

pub fn no_terminal() -> Failure {
    Diagnostic::new("there is no terminal to confirm the plan on, so nothing was written")
        .hint("pass --yes to go ahead")
        .into()
}
