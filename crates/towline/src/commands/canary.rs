//! `towline canary`

use std::time::Instant;

use serde_json::json;
use towline_engine::{DeliverOptions, Intent, PlanOptions, Source};
use towline_render::Header;

use crate::context::Context;
use crate::delivery::deliver;
use crate::failure::Failure;

/// Go on with a canary that has stopped, or remove it
///
/// Neither needs the app's files, unless a check or a command that is still to come runs on this machine.
#[derive(clap::Args)]
pub struct CanaryArgs {
    #[command(subcommand)]
    command: CanaryCommand,
}

#[derive(clap::Subcommand)]
enum CanaryCommand {
    /// Judge the canary again, approve the step at which it waits, and go on
    Continue {
        #[command(flatten)]
        which: Which,
        /// Do not ask at a later `approve` step, but exit with 4
        #[arg(short, long, env = "TOWLINE_YES", value_parser = clap::builder::BoolishValueParser::new())]
        yes: bool,
        /// After a failure, go back to the last good revision [default: as the apply had it]
        #[arg(long)]
        rollback_on_failure: bool,
    },
    /// Give stable all traffic back, and remove the canary
    Abort {
        #[command(flatten)]
        which: Which,
    },
}

#[derive(clap::Args)]
struct Which {
    /// Refuse any canary but that of this revision
    #[arg(long, value_name = "REV")]
    revision: Option<u64>,
}

pub async fn cmd_canary(CanaryArgs { command }: CanaryArgs, context: &Context) -> Result<(), Failure> {
    let header = context.header()?;
    match command {
        CanaryCommand::Abort { which } => abort(context, &header, which.revision).await,
        CanaryCommand::Continue { which, yes, rollback_on_failure } => {
            let source = context.has_files().then(|| context.app().ok()).flatten().map(Source::from);
            let (intent, mut options) =
                (Intent::continue_canary(header, which.revision, source), DeliverOptions::default());
            options.rollback_on_failure = rollback_on_failure;
            deliver(context, &intent, &PlanOptions::default(), &options, yes).await.map(drop)
        }
    }
}

pub async fn abort(context: &Context, header: &Header, revision: Option<u64>) -> Result<(), Failure> {
    let (ui, started) = (&context.ui, Instant::now());
    let aborted = context.session(header).await?.abort_canary(header, revision).await;
    let aborted =
        aborted.inspect_err(|error| error.outcome().into_iter().for_each(|one| ui.outcome(one, started.elapsed())))?;
    ui.end_progress();
    if !ui.stream(
        &json!({"event": "outcome", "result": "succeeded", "canary": aborted.canary, "rollback": aborted.rollback}),
    ) {
        aborted.rollback.iter().for_each(|rollback| ui.outcome(rollback, started.elapsed()));
        ui.print("The canary is gone, and stable has all traffic.");
    }
    Ok(())
}
