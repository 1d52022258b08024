//! `towline unlock`

use serde_json::json;

use crate::context::Context;
use crate::failure::Failure;

/// Take the app's lock away from the run that holds it
///
/// That run stops writing within three seconds. A dead run's lock needs no help: it expires after 15 seconds.
#[derive(clap::Args)]
pub struct UnlockArgs {}

pub async fn cmd_unlock(UnlockArgs {}: UnlockArgs, context: &Context) -> Result<(), Failure> {
    let (ui, header) = (&context.ui, context.header()?);
    let holder = context.session(&header).await?.unlock(&header).await?;
    match holder {
        _ if ui.json() => ui.print_json(&json!({"holder": holder})),
        Some(holder) => ui.print(&format!("Took the lock away from {holder}.")),
        None => ui.print(&format!("App {} was not locked.", header.app)),
    }
    Ok(())
}
