//! `towline canary`

use std::time::Instant;

use serde_json::json;
use towline_engine::{DeliverOptions, Intent, PlanOptions, Source};
use towline_render::{App, Diagnostic, Header};

use crate::context::Context;
use crate::delivery::deliver;
use crate::failure::{Failure, Wrote};
use crate::fleet;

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
    let (CanaryCommand::Abort { which } | CanaryCommand::Continue { which, .. }) = &command;
    let mut options = DeliverOptions::default();
    options.rollback_on_failure = matches!(command, CanaryCommand::Continue { rollback_on_failure: true, .. });
    let intent = |header: Header| {
        let load = context.load_of(header.environment.as_ref()).ok().filter(|_| context.has_files());
        Intent::continue_canary(header, which.revision, load.and_then(|load| App::load(&load).ok()).map(Source::from))
    };
    let Some(waves) = context.waves()? else {
        return match command {
            CanaryCommand::Abort { .. } => abort(context, &context.header()?, which.revision).await,
            CanaryCommand::Continue { yes, .. } => {
                deliver(context, &intent(context.header()?), &PlanOptions::default(), &options, yes).await.map(drop)
            }
        };
    };
    if which.revision.is_some() {
        let problem = Diagnostic::new("each environment numbers its own revisions");
        return Err(problem.hint("leave out --revision, or name one environment").into());
    }
    let all = context.members(&waves).await?;
    let members = all.with_canary().await;
    if members.headers().next().is_none() {
        return Err(Failure::cluster(Diagnostic::new("none of these environments has a canary")));
    } else if matches!(command, CanaryCommand::Continue { .. }) {
        let environments =
            fleet::plan(context, members.headers().cloned().map(intent).collect(), waves, &PlanOptions::default())
                .await?;
        return fleet::deliver_among(context, &environments, &all, &options, true).await;
    }
    let results = members.each(|session, header| async move { session.abort_canary(&header, None).await }).await;
    context.ui.end_progress();
    context.ui.overview(&all.status(&[]).await, (&[], &[]));
    fleet::conclude(results, Wrote::Something, |_, _| Ok(()))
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
