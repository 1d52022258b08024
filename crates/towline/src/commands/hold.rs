//! `towline hold`

use serde_json::json;

use crate::context::Context;
use crate::failure::Failure;

/// Refuse applies until released, so that CI cannot undo an incident's fix
///
/// A rollback still works.
#[derive(clap::Args)]
pub struct HoldArgs {
    /// What a refused run will be told
    #[arg(required_unless_present = "release", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    reason: Option<String>,
    /// End the hold
    #[arg(long, conflicts_with = "reason")]
    release: bool,
}

pub async fn cmd_hold(args: HoldArgs, context: &Context) -> Result<(), Failure> {
    let (ui, header) = (&context.ui, context.header()?);
    let earlier = context.session(&header).await?.hold(&header, args.reason.as_deref()).await?;
    match earlier {
        _ if ui.json() => ui.print_json(&json!({"held": !args.release, "earlier": earlier})),
        _ if !args.release => ui.print(&format!("App {} is on hold until `towline hold --release`.", header.app)),
        Some(hold) => ui.print(&format!("Released the hold of {}: {}", hold.by, hold.reason)),
        None => ui.print(&format!("App {} was not on hold.", header.app)),
    }
    Ok(())
}
