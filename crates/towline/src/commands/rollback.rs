//! `towline rollback`

use towline_engine::Intent;
use towline_render::Diagnostic;

use crate::args::{ConsentArgs, RunArgs};
use crate::context::Context;
use crate::delivery::deliver;
use crate::failure::Failure;
use crate::fleet;
use crate::ui::listed;

/// Go back to a stored revision
///
/// Plans that revision against the live cluster, as an apply would, and records the result as a new one. Of several
/// environments, those go back that the newest release has reached.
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
    context.warn_of_inputs("a revision comes back with the values that it had");
    if let Some(waves) = context.waves()? {
        if args.revision.is_some() {
            let problem = Diagnostic::new("each environment numbers its own revisions");
            return Err(problem.hint("leave the number out, or name one environment").into());
        }
        let parallel = waves.iter().flat_map(|wave| &wave.fleet).map(|fleet| fleet.parallel).min().unwrap_or(1);
        let members = context.members(&waves).await?;
        let environments = members.plan_rollback(parallel, &options).await.map_err(fleet::failure)?;
        let going_back = Vec::from_iter(environments.waves().iter().flat_map(|wave| &wave.environments));
        let left =
            Vec::from_iter(waves.iter().flat_map(|wave| &wave.environments).filter(|name| !going_back.contains(name)));
        if !left.is_empty() {
            context.ui.warn(&format!(
                "these are left as they are, since the newest release has not reached them: {}",
                listed(&left)
            ));
        }
        return fleet::deliver_among(context, &environments, &members, &args.run.options(), args.run.yes).await;
    }
    let intent = Intent::rollback(context.header()?, args.revision);
    deliver(context, &intent, &options, &args.run.options(), args.run.yes).await.map(drop)
}
