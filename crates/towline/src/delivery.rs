//! What all verbs that change an app share: show the plan, confirm, deliver, sum up.

use std::io::IsTerminal as _;

use serde_json::json;
use towline_engine::{Action, DeliverOptions, Error, Intent, Plan, PlanOptions, Session, Source, Summary};
use towline_render::{Diagnostic, ObjectId};

use crate::args::DeliverArgs;
use crate::context::Context;
use crate::failure::{Failure, Wrote};
use crate::ui::{Detail, Text, Ui, style};

/// For `apply`, `create` and `recreate`.
pub async fn deliver_files(context: &Context, args: DeliverArgs, verb: fn(Source) -> Intent) -> Result<(), Failure> {
    let intents: Vec<_> = context.apps()?.into_iter().map(|(_, app)| verb(app.into())).collect();
    let (plan, run) = (args.consent.options(args.targets.clone()), run_options(context, &args));
    match &intents[..] {
        [intent] => deliver(context, intent, &plan, &run, args.run.yes).await.map(drop),
        _ => deliver_in_order(context, &intents, (&plan, &run), args.run.yes).await,
    }
}

/// One plan for each environment. None is delivered unless all can be.
async fn deliver_in_order(
    context: &Context,
    intents: &[Intent],
    options: (&PlanOptions, &DeliverOptions),
    yes: bool,
) -> Result<(), Failure> {
    let ui = &context.ui;
    let planned = plan_each(context, intents, options.0).await?;
    show_plans(ui, planned.iter().map(|(_, plan)| plan), Detail::Brief);
    for summary in planned.iter().map(|(_, plan)| plan.summary()) {
        let refusal = match &summary.hold {
            _ if !summary.blockers.is_empty() => Error::Blocked(summary.blockers.clone()),
            Some(hold) => Error::Held(hold.clone()),
            None => continue,
        };
        let name = summary.environment.as_deref().unwrap_or_default();
        ui.note(&format!("Environment {name} cannot be delivered, so none was."));
        return Err(refusal.into());
    }
    let names: Vec<_> = intents.iter().filter_map(|intent| intent.header().environment.as_deref()).collect();
    if !yes && planned.iter().any(|(_, plan)| plan.has_changes()) {
        if !can_ask() {
            return Err(no_terminal());
        }
        let question = format!("Go ahead with {}?", names.join(", then "));
        if context.cancellation().run_until_cancelled(ui.confirm(&question)).await != Some(true) {
            return Err(Error::Declined.into());
        }
    }
    let mut wrote = Wrote::Nothing;
    for (index, (intent, (session, plan))) in intents.iter().zip(&planned).enumerate() {
        ui.set_home(&plan.summary().app.namespace);
        if !ui.stream(&json!({"event": "environment", "name": names[index]})) {
            ui.print_text(&Text::styled(style::BOLD, &format!("\nEnvironment {}", names[index])));
        }
        let result = run(ui, session, intent, options, yes, Some(plan)).await;
        if result.is_err() && index + 1 < names.len() {
            ui.note(&format!("Stopped at {}. Not delivered: {}.", names[index], names[index + 1..].join(", ")));
        }
        wrote = wrote.max(result.map_err(|failure| failure.after(wrote))?);
    }
    Ok(())
}

/// Refuses environments that are one and the same app, since the second would prune the first.
pub async fn plan_each(
    context: &Context,
    intents: &[Intent],
    options: &PlanOptions,
) -> Result<Vec<(Session, Plan)>, Failure> {
    let mut planned: Vec<(Session, Plan)> = Vec::new();
    for intent in intents {
        let plan_one = async {
            let session = context.session(intent.header()).await?;
            let plan = session.plan(intent, options).await?;
            Ok::<_, Failure>((session, plan))
        };
        let name = intent.header().environment.as_deref().unwrap_or_default();
        let (session, plan) = plan_one.await.inspect_err(|_| {
            if intents.len() > 1 {
                context.ui.note(&format!("Environment {name} cannot be planned."));
            }
        })?;
        let this = plan.summary();
        let is_same = |other: &&Summary| {
            let ids = this.cluster.id.as_ref().zip(other.cluster.id.as_ref());
            other.app == this.app && ids.map_or(this.cluster.server == other.cluster.server, |(a, b)| a == b)
        };
        if let Some(other) = planned.iter().map(|(_, plan)| plan.summary()).find(is_same) {
            let other = other.environment.as_deref().unwrap_or_default();
            return Err(Diagnostic::new(format!(
                "environments `{other}` and `{name}` are both app {} of one cluster",
                this.app
            ))
            .hint("give each its own namespace or cluster; -n and --context apply to all of them")
            .into());
        }
        planned.push((session, plan));
    }
    Ok(planned)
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
    delivery: &DeliverOptions,
    yes: bool,
) -> Result<Wrote, Failure> {
    run(&context.ui, &context.session(intent.header()).await?, intent, (plan, delivery), yes, None).await
}

/// A plan with the same changes as the `confirmed` one is neither shown nor asked about again.
async fn run(
    ui: &Ui,
    session: &Session,
    intent: &Intent,
    options: (&PlanOptions, &DeliverOptions),
    yes: bool,
    confirmed: Option<&Plan>,
) -> Result<Wrote, Failure> {
    let can_ask = can_ask();
    let started = std::cell::Cell::new(std::time::Instant::now());
    let confirm = |plan: &Plan| {
        let is_confirmed = confirmed.is_some_and(|confirmed| effects(confirmed).eq(effects(plan)));
        if !is_confirmed {
            confirmed.inspect(|_| ui.note("The plan has changed since it was shown."));
            ui.plan(plan, Detail::Brief);
        }
        let is_refused_anyway = !plan.summary().blockers.is_empty()
            || (plan.summary().hold.is_some() && !matches!(intent, Intent::Rollback { .. }));
        let must_ask = !yes && !is_confirmed && plan.has_changes() && !is_refused_anyway;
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
    let result = session.run(intent, options, confirm).await;
    match &result {
        Ok(outcome) => ui.outcome(outcome, started.get().elapsed()),
        Err(Error::Failed(outcome)) => ui.outcome(outcome, started.get().elapsed()),
        Err(Error::Declined) if !can_ask => return Err(no_terminal()),
        Err(_) => {}
    }
    Ok(if result?.revision.is_some() { Wrote::Something } else { Wrote::Nothing })
}

fn effects(plan: &Plan) -> impl Iterator<Item = (&ObjectId, Action, &str)> {
    let changes = plan.changes().filter(|change| change.action.is_change());
    changes.map(|change| (&change.object, change.action, change.diff.as_str()))
}

fn can_ask() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

fn no_terminal() -> Failure {
    Diagnostic::new("there is no terminal to confirm the plan on, so nothing was written")
        .hint("pass --yes to go ahead")
        .into()
}
