//! `towline restart`

use crate::context::Context;
use crate::failure::Failure;

/// Replace the pods of workloads by a rollout, and wait for it
#[derive(clap::Args)]
pub struct RestartArgs {
    /// Names from the description, stacks, or Kind/name
    #[arg(value_name = "TARGET", required = true)]
    targets: Vec<String>,
    /// Do not wait for the new pods
    #[arg(long)]
    no_wait: bool,
}

pub async fn cmd_restart(args: RestartArgs, context: &Context) -> Result<(), Failure> {
    let (ui, header) = (&context.ui, context.header()?);
    let restarted = context.session(&header).await?.restart(&header, &args.targets, !args.no_wait).await?;
    super::scale::report(ui, &restarted, "was restarted");
    Ok(())
}
