//! `towline create`

use towline_engine::Intent;

use crate::args::DeliverArgs;
use crate::context::Context;
use crate::delivery::deliver_files;
use crate::failure::Failure;

/// As apply, but refuse if any of the objects exists
#[derive(clap::Args)]
pub struct CreateArgs {
    #[command(flatten)]
    deliver: DeliverArgs,
}

pub async fn cmd_create(args: CreateArgs, context: &Context) -> Result<(), Failure> {
    deliver_files(context, args.deliver, Intent::Create).await
}
