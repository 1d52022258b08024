//! `towline sandbox`: a local cluster to try things on.

use serde_json::json;
use towline_render::Diagnostic;
use towline_sandbox::{Cluster, Sandbox, Started, Status};

use crate::failure::Failure;
use crate::sandbox::{NO_CONTAINERS, blocking, failure, start};
use crate::ui::Ui;

/// Manage a local cluster: a real control plane with a simulated node
#[derive(clap::Args)]
pub struct SandboxArgs {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Start the sandbox, unless it is running
    Up {
        /// Leave out the stand-ins for the Gateway API and cert-manager
        #[arg(long)]
        bare: bool,
    },
    /// Stop the sandbox and remove everything in it
    Down,
    /// Say whether the sandbox is running; exits 1 if it is not
    Status,
    /// Print the line that points kubectl at the sandbox: eval "$(towline sandbox env)"
    Env,
    /// Host the sandbox that `up` has prepared
    #[command(hide = true)]
    Serve,
}

pub async fn cmd_sandbox(args: SandboxArgs, ui: &Ui) -> Result<(), Failure> {
    let sandbox = Sandbox::from_env().map_err(failure)?;
    match args.action {
        Action::Up { bare } => {
            let Started { cluster, reused, .. } = start(sandbox, bare, ui).await?;
            if reused && bare && !cluster.bare {
                let message = Diagnostic::new("the sandbox is already running, with the stand-ins");
                return Err(Failure::usage(message.hint("run `towline sandbox down` first, which empties it")));
            }
            describe(&cluster, ui);
        }
        Action::Down => {
            let stopped = blocking(ui, move |progress| sandbox.down(progress)).await?;
            match stopped {
                _ if ui.json() => ui.print_json(&json!({"state": "down", "stopped": stopped})),
                true => ui.print("The sandbox is stopped and its data is removed."),
                false => ui.print("The sandbox is not running."),
            }
        }
        Action::Status => match sandbox.status().map_err(failure)? {
            Status::Running(cluster) => describe(&cluster, ui),
            status => {
                if ui.json() {
                    ui.print_json(&status);
                }
                return Err(not_running(&status));
            }
        },
        Action::Env => match sandbox.status().map_err(failure)? {
            Status::Running(cluster) if ui.json() => ui.print_json(&json!({"KUBECONFIG": cluster.kubeconfig})),
            Status::Running(cluster) => {
                let quoted = shell_escape::unix::escape(cluster.kubeconfig.to_string_lossy());
                ui.print(&format!("export KUBECONFIG={quoted}"));
            }
            status => return Err(not_running(&status)),
        },
        Action::Serve => blocking(ui, move |_| sandbox.serve()).await?,
    }
    Ok(())
}

fn describe(cluster: &Cluster, ui: &Ui) {
    if ui.json() {
        return ui.print_json(&Status::Running(cluster.clone()));
    }
    ui.print(&format!("The sandbox is running Kubernetes {} at {}.", cluster.kubernetes, cluster.server));
    ui.print(NO_CONTAINERS);
    ui.print(&format!("  kubeconfig  {}", cluster.kubeconfig.display()));
    ui.print(&format!("  logs        {}", cluster.folder.display()));
    ui.print(&format!("  stand-ins   {}", if cluster.bare { "none" } else { "Gateway API, cert-manager" }));
}

fn not_running(status: &Status) -> Failure {
    Failure::cluster(match status {
        Status::Starting => Diagnostic::new("the sandbox is still starting").hint("`towline sandbox up` waits for it"),
        Status::Dead { reason, folder, .. } => Diagnostic::new(format!("the sandbox is not running: {reason}"))
            .detail(format!("Its logs are in {}.", folder.display()))
            .hint("run `towline sandbox up` for a new one"),
        _ => Diagnostic::new("the sandbox is not running").hint("run `towline sandbox up`"),
    })
}
