//! `towline shell`

use super::exec::{PlaceArgs, exec};
use crate::context::Context;
use crate::failure::Failure;

/// Decided in the container, since a bash that is missing and one that exits with 127 look alike from here.
const BEST_SHELL: [&str; 3] = ["sh", "-c", "command -v bash >/dev/null 2>&1 && exec bash; exec sh"];

/// Open bash, or else sh, in a ready pod
#[derive(clap::Args)]
pub struct ShellArgs {
    #[command(flatten)]
    place: PlaceArgs,
}

pub async fn cmd_shell(args: ShellArgs, context: &Context) -> Result<(), Failure> {
    exec(&args.place, &BEST_SHELL.map(String::from), context).await
}
