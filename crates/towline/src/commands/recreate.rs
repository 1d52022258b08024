//! `towline recreate`

use towline_engine::Intent;

use crate::args::DeliverArgs;
use crate::context::Context;
use crate::delivery::deliver_files;
use crate::failure::Failure;

/// Delete objects and create them again, with fresh seeds
///
/// Every object is rendered and checked before the first is deleted. What holds data is updated in place, unless
/// --allow-data-loss names it.
#[derive(clap::Args)]
pub struct RecreateArgs {
    #[command(flatten)]
    deliver: DeliverArgs,
}

pub async fn cmd_recreate(args: RecreateArgs, context: &Context) -> Result<(), Failure> {
    deliver_files(context, args.deliver, Intent::Recreate).await
}
