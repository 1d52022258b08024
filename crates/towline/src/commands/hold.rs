//! `towline hold`

use serde_json::json;
use towline_engine::Hold;

use crate::context::Context;
use crate::failure::{Failure, Wrote};
use crate::fleet;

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
    let (ui, reason) = (&context.ui, args.reason.as_deref());
    let words = |what: &str, earlier: Option<&Hold>| match earlier {
        _ if !args.release => format!("{what} is on hold until `towline hold --release`."),
        Some(hold) => format!("{what}: released the hold of {}: {}", hold.by, hold.reason),
        None => format!("{what} was not on hold."),
    };
    let Some(waves) = context.waves()? else {
        let header = context.header()?;
        let earlier = context.session(&header).await?.hold(&header, reason).await?;
        match ui.json() {
            true => ui.print_json(&json!({"held": !args.release, "earlier": earlier})),
            false => ui.print(&words(&format!("App {}", header.app), earlier.as_ref())),
        }
        return Ok(());
    };
    let members = context.members(&waves).await?;
    let results = members.each(|session, header| async move { session.hold(&header, reason).await }).await;
    ui.begin_stream();
    fleet::conclude(results, Wrote::Something, |name, earlier| {
        if !ui.stream(&json!({"event": "hold", "environment": name, "held": !args.release, "earlier": earlier})) {
            ui.print(&words(&format!("Environment {name}"), earlier.as_ref()));
        }
        Ok(())
    })
}
