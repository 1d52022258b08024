//! `towline delete`

use towline_engine::{AppSummary, DeliverOptions, Error, Intent, PlanOptions};
use towline_render::internal::is_undescribed;
use towline_render::{App, Diagnostic, Load, ObjectId};

use super::list;
use crate::args::{DataLossArgs, RunArgs};
use crate::context::Context;
use crate::delivery::deliver;
use crate::failure::{Failure, Wrote};
use crate::ui::counted;

const MOST_NAMES: usize = 12;

/// Delete the app, or parts of it, and wait until they are gone
///
/// Deletes only what the record lists and what still carries the app's labels, in the reverse order of delivery.
/// Claims, volumes, namespaces and CRDs stay unless --allow-data-loss is given.
///
/// -f only says which app is meant. With no TARGET, plain manifests must declare all that would be deleted.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  towline delete --app shop -n shop
  towline delete db --allow-data-loss=PersistentVolumeClaim/data
  towline delete --expired -A --yes")]
pub struct DeleteArgs {
    /// Names from the description, stacks, or Kind/name [default: the whole app]
    #[arg(value_name = "TARGET")]
    targets: Vec<String>,
    /// Delete every ephemeral environment that has expired, with its data; --app, -f and -e narrow them
    #[arg(long, conflicts_with_all = ["targets", "allow_data_loss"])]
    expired: bool,
    /// Look for expired environments in all namespaces
    #[arg(short = 'A', long, requires = "expired")]
    all_namespaces: bool,
    #[command(flatten)]
    data_loss: DataLossArgs,
    #[command(flatten)]
    run: RunArgs,
}

pub async fn cmd_delete(args: DeleteArgs, context: &Context) -> Result<(), Failure> {
    let (plan, run) = (args.data_loss.options(args.targets), args.run.options());
    if args.expired {
        return delete_expired(context, args.all_namespaces, (&plan, &run), args.run.yes).await;
    }
    let load = context.load()?;
    let intent = Intent::Delete(load.header()?);
    if plan.targets.is_empty() && is_undescribed(&load)? {
        check_declares_all(context, &load, &intent, &plan).await?;
    }
    deliver(context, &intent, &plan, &run, args.run.yes).await.map(drop)
}

/// Whoever knows `kubectl delete -f` expects nothing to go that the files do not declare.
async fn check_declares_all(
    context: &Context,
    load: &Load,
    intent: &Intent,
    options: &PlanOptions,
) -> Result<(), Failure> {
    let (app, session) = (App::load(load)?, context.session(intent.header()).await?);
    let plan = session.plan(intent, options).await?;
    let declared: Vec<_> = session.render(&app.into()).await?.entries.iter().map(|entry| entry.object.id()).collect();
    let home = &plan.summary().app.namespace;
    let is_declared = |id: &ObjectId| {
        declared.iter().any(|one| {
            let namespace = one.namespace.as_ref().unwrap_or(home);
            (one.group_kind(), &one.name) == (id.group_kind(), &id.name)
                && id.namespace.as_ref().is_none_or(|own| own == namespace)
        })
    };
    let others: Vec<_> =
        plan.changes().filter(|change| change.action.is_change() && !is_declared(&change.object)).collect();
    if others.is_empty() {
        return Ok(());
    }
    let mut problem = Diagnostic::new(format!(
        "this would delete all of app {}, with {} that the files do not declare",
        plan.summary().app,
        counted(others.len(), "object")
    ));
    problem.details = others.iter().take(MOST_NAMES).map(|change| context.ui.name(&change.object)).collect();
    Err(problem.hint("name what is to go as Kind/name, or leave out -f to delete the whole app").into())
}

async fn delete_expired(
    context: &Context,
    all_namespaces: bool,
    (plan, run): (&PlanOptions, &DeliverOptions),
    yes: bool,
) -> Result<(), Failure> {
    let listed = list::wanted(context)?;
    let mut apps = list::apps(context, &listed, all_namespaces).await?;
    apps.retain(AppSummary::has_expired);
    if apps.is_empty() {
        context.ui.note("No environment has expired.");
    }
    let (mut wrote, mut failures) = (Wrote::Nothing, Vec::new());
    // One that is stuck must not keep the others alive.
    for AppSummary { app, .. } in apps {
        let name = format!("app {app}");
        if context.cancellation().is_cancelled() {
            failures.push((name, Error::Cancelled.into()));
            break;
        }
        // With the context and the pin by which it was found.
        let mut header = listed.clone();
        (header.app, header.namespace) = (app.name, Some(app.namespace));
        match deliver(context, &Intent::Expire(header), plan, run, yes).await {
            Ok(this) => wrote = wrote.max(this),
            Err(failure) => failures.push((name, failure)),
        }
    }
    Failure::of_each(failures).map_or(Ok(()), |failure| Err(failure.after(wrote)))
}
