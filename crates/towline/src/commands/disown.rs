//! `towline disown`

use towline_engine::{DeliverOptions, Intent, PlanOptions};

use crate::context::Context;
use crate::delivery::deliver;
use crate::failure::Failure;

/// Leave objects running, with nothing of Towline's on them
///
/// Removes the app's labels and its record, and hands its fields to the tool that carries on. Objects of charts go to
/// Helm. The others are left as `kubectl apply` would have left them, which suits Argo CD and Flux too. No pod restarts.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  towline disown --app shop -n shop
  towline disown db
  towline disown --helm-release shop")]
pub struct DisownArgs {
    /// Names from the description, stacks, or Kind/name [default: the whole app]
    #[arg(value_name = "TARGET")]
    targets: Vec<String>,
    /// Hand the objects of no chart to this Helm release, such as one of an exported chart
    #[arg(long, value_name = "NAME")]
    helm_release: Option<String>,
    /// Do not ask for confirmation
    #[arg(short, long, env = "TOWLINE_YES", value_parser = clap::builder::BoolishValueParser::new())]
    yes: bool,
}

pub async fn cmd_disown(args: DisownArgs, context: &Context) -> Result<(), Failure> {
    let mut options = PlanOptions::default();
    options.targets = args.targets;
    let intent = Intent::disown(context.header()?, args.helm_release);
    deliver(context, &intent, &options, &DeliverOptions::default(), args.yes).await.map(drop)
}
