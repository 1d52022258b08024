//! `towline forward`

use serde_json::json;
use towline_engine::{Forwarded, PortSpec};

use crate::context::Context;
use crate::failure::Failure;

/// Reach a workload or a Service on a local port, also across rollouts
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  towline forward web\n  towline forward db 15432:sql")]
pub struct ForwardArgs {
    /// A name from the description, or Kind/name
    target: String,
    /// A port's name or number, after `LOCAL:` to choose the local port [default: all]
    #[arg(value_name = "[LOCAL:]PORT")]
    ports: Vec<PortSpec>,
}

pub async fn cmd_forward(args: ForwardArgs, context: &Context) -> Result<(), Failure> {
    let (ui, header) = (&context.ui, context.header()?);
    let forward = context.session(&header).await?.forward(&header, &args.target, &args.ports).await?;
    if !ui.stream(&json!({"event": "forwarding", "ports": forward.ports().collect::<Vec<_>>()})) {
        for Forwarded { local, port, port_name, .. } in forward.ports() {
            let port = port_name.clone().unwrap_or_else(|| port.to_string());
            ui.print(&format!("{local} → {} port {port}", args.target));
        }
        ui.note("Press Ctrl-C to stop.");
    }
    forward.serve().await;
    Ok(())
}
