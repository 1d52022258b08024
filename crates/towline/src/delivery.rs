//! What all verbs that change an app share: show the plan, confirm, deliver, sum up.

use std::cell::Cell;
use std::io::IsTerminal as _;
use std::time::Instant;

use towline_engine::{
    DeliverOptions, EnvironmentError, Environments, Error, Intent, Outcome, Plan, PlanOptions, Source,
};
use towline_render::Diagnostic;

use crate::args::DeliverArgs;
use crate::commands::canary::abort;
use crate::context::Context;
use crate::failure::{Failure, Wrote};
use crate::ui::{Detail, Ui};

/// For `apply`, `create` and `recreate`.
pub async fn deliver_files(context: &Context, args: DeliverArgs, verb: fn(Source) -> Intent) -> Result<(), Failure> {
    let intents: Vec<_> = context.apps()?.into_iter().map(|(_, app)| verb(app.into())).collect();
    let (mut plan, run) = (args.consent.options(args.targets.clone()), run_options(&args));
    plan.checkout = context.checkout().await;
    match &intents[..] {
        [intent] => deliver(context, intent, &plan, &run, args.run.yes).await.map(drop),
        _ => deliver_in_order(context, intents, (&plan, &run), args.run.yes).await,
    }
}

/// One plan for each environment. None is delivered unless all can be.
async fn deliver_in_order(
    context: &Context,
    intents: Vec<Intent>,
    options: (&PlanOptions, &DeliverOptions),
    yes: bool,
) -> Result<(), Failure> {
    let ui = &context.ui;
    let environments = plan_each(context, intents, options.0).await?;
    show_plans(ui, environments.plans(), Detail::Brief);
    if let Err(EnvironmentError { environment, error, .. }) = environments.check() {
        ui.note(&format!("Environment {environment} cannot be delivered, so none was."));
        return Err((*error).into());
    }
    if !yes && environments.plans().any(Plan::has_changes) {
        if !can_ask() {
            return Err(no_terminal());
        }
        let names: Vec<_> = environments.plans().filter_map(|plan| plan.summary().environment.as_deref()).collect();
        let question = format!("Go ahead with {}?", names.join(", then "));
        if context.cancellation().run_until_cancelled(ui.confirm(&question)).await != Some(true) {
            return Err(Error::Declined.into());
        }
    }
    let started = Cell::new(Instant::now());
    let confirm = |plan: &Plan| {
        ui.note("The plan has changed since it was shown.");
        confirm(ui, plan, yes, &started)
    };
    let on_outcome = |outcome: &Outcome| ui.outcome(outcome, started.replace(Instant::now()).elapsed());
    let Err(stopped) = environments.deliver(options.1, confirm, on_outcome).await else { return Ok(()) };
    if !stopped.not_delivered.is_empty() {
        ui.note(&format!("Stopped at {}. Not delivered: {}.", stopped.environment, stopped.not_delivered.join(", ")));
    }
    Err(explain(*stopped.error).after(if stopped.has_written { Wrote::Something } else { Wrote::Nothing }))
}

pub async fn plan_each(
    context: &Context,
    intents: Vec<Intent>,
    options: &PlanOptions,
) -> Result<Environments, Failure> {
    let is_several = intents.len() > 1;
    let name_it = |name: &str| {
        if is_several {
            context.ui.note(&format!("Environment {name} cannot be planned."));
        }
    };
    let mut each = Vec::new();
    for intent in intents {
        let name = intent.header().environment.as_deref().unwrap_or_default();
        each.push((context.session(intent.header()).await.inspect_err(|_| name_it(name))?, intent));
    }
    let planned = Environments::plan(each, options).await;
    planned.inspect_err(|stopped| name_it(&stopped.environment)).map_err(|stopped| (*stopped.error).into())
}

pub fn show_plans<'a>(ui: &Ui, plans: impl Iterator<Item = &'a Plan>, detail: Detail) {
    for (index, plan) in plans.enumerate() {
        if index > 0 && !ui.json() {
            ui.print("");
        }
        ui.set_home(&plan.summary().app.namespace);
        ui.plan(plan, detail);
    }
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
            "y" | "yes" => Intent::continue_canary(header, paused.revision, intent.source().cloned()),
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
fn confirm<'a>(ui: &'a Ui, plan: &Plan, yes: bool, started: &'a Cell<Instant>) -> impl Future<Output = bool> + use<'a> {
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

fn explain(error: Error) -> Failure {
    if matches!(error, Error::Declined) && !can_ask() { no_terminal() } else { error.into() }
}

fn can_ask() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

fn no_terminal() -> Failure {
    Diagnostic::new("there is no terminal to confirm the plan on, so nothing was written")
        .hint("pass --yes to go ahead")
        .into()
}
