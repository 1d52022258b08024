//! `towline forward`

use futures::future::join_all;
use serde_json::json;
use towline_engine::{Forwarded, PortSpec};
use towline_render::Diagnostic;

use crate::context::Context;
use crate::failure::Failure;

/// Reach workloads or Services on local ports, also across rollouts
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  towline forward web\n  towline forward db 15432:sql\n  towline forward web + db 15432:sql"
)]
pub struct ForwardArgs {
    /// A name from the description, or Kind/name
    target: String,
    /// A port's name or number, after `LOCAL:` to choose the local port [default: all]. After a + comes another target
    #[arg(value_name = "[LOCAL:]PORT")]
    ports: Vec<String>,
}

pub async fn cmd_forward(args: ForwardArgs, context: &Context) -> Result<(), Failure> {
    let words = [vec![args.target], args.ports].concat();
    let targets = words.split(|word| word == "+").map(target_and_ports).collect::<Result<Vec<_>, _>>()?;
    let (ui, header) = (&context.ui, context.header()?);
    let (session, mut forwards) = (context.session(&header).await?, Vec::new());
    // One after the other, so that of two that want one local port the first gets it.
    for (target, ports) in &targets {
        forwards.push(session.forward(&header, target, ports).await?);
    }
    for ((target, _), forward) in targets.iter().zip(&forwards) {
        if !ui.stream(&json!({"event": "forwarding", "target": target, "ports": Vec::from_iter(forward.ports())})) {
            for Forwarded { local, port, port_name, .. } in forward.ports() {
                ui.print(&format!("{local} → {target} port {}", port_name.clone().unwrap_or_else(|| port.to_string())));
            }
        }
    }
    if !ui.json() {
        ui.note("Press Ctrl-C to stop.");
    }
    join_all(forwards.into_iter().map(|forward| forward.serve())).await;
    Ok(())
}

fn target_and_ports(words: &[String]) -> Result<(&String, Vec<PortSpec>), Diagnostic> {
    let problem = |what: String| Diagnostic::new(what).hint("write it like `towline forward web + db 15432:sql`");
    let (target, ports) = words.split_first().ok_or_else(|| problem("a + has no target after it".into()))?;
    let port = |word: &String| word.parse().map_err(|error| problem(format!("`{word}` is no port: {error}")));
    Ok((target, ports.iter().map(port).collect::<Result<_, _>>()?))
}
