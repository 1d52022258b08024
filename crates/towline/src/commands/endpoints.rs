//! `towline endpoints`

use serde_json::json;
use towline_render::endpoints::{Endpoint, Via};

use crate::context::Context;
use crate::failure::Failure;
use crate::ui::{Table, Text, style};

/// Show where the app can be reached, from inside the cluster and from outside
#[derive(clap::Args)]
pub struct EndpointsArgs {
    /// Names from the description, stacks, or Kind/name [default: the whole app]
    #[arg(value_name = "TARGET")]
    targets: Vec<String>,
}

pub async fn cmd_endpoints(args: EndpointsArgs, context: &Context) -> Result<(), Failure> {
    let (ui, header) = (&context.ui, context.header()?);
    let endpoints = context.session(&header).await?.endpoints(&header, &args.targets).await?;
    if ui.json() {
        ui.print_json(&json!({"endpoints": endpoints}));
    } else if endpoints.is_empty() {
        ui.note("No Service, Ingress or route has an address.");
    } else {
        let mut table = Table::new(&["OBJECT", "", "ENDPOINT", "VIA"]);
        for of_object in endpoints.chunk_by(|one, other| one.object == other.object) {
            for (index, endpoint) in of_object.iter().enumerate() {
                table.row([
                    Text::plain(&if index == 0 { ui.name(&endpoint.object) } else { String::new() }),
                    Text::styled(style::GOOD, if endpoint.best { "*" } else { "" }),
                    Text::styled(if endpoint.best { style::BOLD } else { style::PLAIN }, &endpoint.to_string()),
                    Text::styled(style::DIM, via(endpoint)),
                ]);
            }
        }
        table.print(ui);
        ui.print_text(&Text::styled(style::DIM, "* the best one of each object"));
    }
    Ok(())
}

fn via(endpoint: &Endpoint) -> &'static str {
    match endpoint.via {
        Via::ClusterIp => "cluster IP",
        Via::ClusterDns => "cluster DNS",
        Via::ExternalIp => "external IP",
        Via::NodePort => "node port",
        Via::LoadBalancer => "load balancer",
        Via::Ingress => "ingress",
        Via::Gateway => "gateway",
        _ => "",
    }
}
