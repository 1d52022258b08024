//! `towline promote`

use towline_engine::Intent;
use towline_render::{App, Diagnostic};

use crate::args::{ConsentArgs, RunArgs};
use crate::context::Context;
use crate::delivery::deliver;
use crate::failure::Failure;
use crate::fleet;

/// Deliver to one environment what another has proved
///
/// Renders TO with the remembered inputs and the image digests of FROM's current revision, and delivers it as an apply
/// would. That revision must have succeeded, have passed its checks and be healthy, and the files must be at its commit.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  towline promote staging production
  towline promote staging world --yes --rollback-on-failure")]
pub struct PromoteArgs {
    /// The environment that has the version
    from: String,
    /// The environment or the fleet that gets it
    to: String,
    #[command(flatten)]
    consent: ConsentArgs,
    #[command(flatten)]
    run: RunArgs,
    /// After a failure, go back to the last good revision
    #[arg(long)]
    rollback_on_failure: bool,
}

pub async fn cmd_promote(args: PromoteArgs, context: &Context) -> Result<(), Failure> {
    let PromoteArgs { from, to, .. } = &args;
    if context.typed.locators.contains(&"-e") || from == to {
        return Err(Diagnostic::new("a promotion takes two different environments, and no -e")
            .hint("write it like `towline promote staging production`")
            .into());
    }
    let (mut plan, mut run) = (args.consent.options(Vec::new()), args.run.options());
    run.rollback_on_failure = args.rollback_on_failure;
    let (source, waves) = (context.load_of(Some(from))?.header()?, context.waves_of(std::slice::from_ref(to))?);
    let apps = match &waves {
        Some(waves) => context.apps(waves)?,
        None => vec![App::load(&context.load_of(Some(to))?)?],
    };
    let proof = context.session(&source).await?.prove(&source).await?;
    plan.checkout = context.checkout().await;
    let intents = Vec::from_iter(apps.into_iter().map(|app| Intent::promote(app, proof.clone())));
    match waves {
        Some(waves) => {
            fleet::deliver(context, &fleet::plan(context, intents, waves, &plan).await?, &run, args.run.yes).await
        }
        None => deliver(context, &intents[0], &plan, &run, args.run.yes).await.map(drop),
    }
}
