//! `towline rollback`

use towline_engine::Intent;

use crate::args::{ConsentArgs, RunArgs};
use crate::context::Context;
use crate::delivery::deliver;
use crate::failure::Failure;

/// Go back to a stored revision
///
/// Plans that revision against the live cluster, as an apply would, and records the result as a new one.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  towline rollback
  towline rollback 12 --only web")]
pub struct RollbackArgs {
    /// [default: the last good one before the current, or after such a rollback the same one again]
    revision: Option<u64>,
    /// Take back this target alone
    #[arg(long, value_name = "TARGET")]
    only: Vec<String>,
    /// Also run the Jobs that differ
    #[arg(long)]
    run_jobs: bool,
    #[command(flatten)]
    consent: ConsentArgs,
    #[command(flatten)]
    run: RunArgs,
}

pub async fn cmd_rollback(args: RollbackArgs, context: &Context) -> Result<(), Failure> {
    let mut options = args.consent.options(args.only);
    options.run_jobs = args.run_jobs;
    let intent = Intent::rollback(context.header()?, args.revision);
    context.warn_of_inputs("a revision comes back with the values that it had");
    deliver(context, &intent, &options, &args.run.options(), args.run.yes).await.map(drop)
}
