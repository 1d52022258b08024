//! `towline delete`

use towline_engine::{AppSummary, Intent};
use towline_render::Header;

use crate::args::{DataLossArgs, RunArgs};
use crate::context::Context;
use crate::delivery::deliver;
use crate::failure::Failure;

/// Delete the app, or parts of it, and wait until they are gone
///
/// Deletes only what the record lists and what still carries the app's labels, in the reverse order of delivery.
/// Claims, volumes, namespaces and CRDs stay unless --allow-data-loss is given.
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
    /// Delete every ephemeral environment that has expired, with its data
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
    if !args.expired {
        return deliver(context, &Intent::Delete(context.header()?), &plan, &run, args.run.yes).await;
    }
    let mut apps = super::list::apps(context, args.all_namespaces).await?;
    apps.retain(|summary| {
        summary.has_expired() && context.args.app.app.as_ref().is_none_or(|name| *name == summary.app.name)
    });
    if apps.is_empty() {
        context.ui.note("No environment has expired.");
    }
    let mut code = 0;
    // One that is stuck must not keep the others alive.
    for AppSummary { app, .. } in apps.into_iter().take_while(|_| !context.cancellation().is_cancelled()) {
        let mut header = Header::default();
        (header.app, header.namespace) = (app.name, Some(app.namespace));
        if let Err(failure) = deliver(context, &Intent::Expire(header), &plan, &run, args.run.yes).await {
            code = failure.report(&context.ui);
        }
    }
    if code == 0 { Ok(()) } else { Err(Failure::silent(code)) }
}
