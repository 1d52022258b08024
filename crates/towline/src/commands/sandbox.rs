//! `towline sandbox`: a local cluster to try things on.

use std::path::PathBuf;
use std::process::Command;

use clap::CommandFactory as _;
use serde_json::json;
use towline_render::Diagnostic;
use towline_sandbox::{Cluster, Options, Programs, Progress, Sandbox, Started, Status};

use crate::cli::Cli;
use crate::failure::Failure;
use crate::ui::Ui;

const NO_CONTAINERS: &str = "Its node is simulated: pods report as running, but no containers run.";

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

/// The sandbox's kubeconfig, after starting the sandbox if need be.
pub async fn ensure_sandbox(ui: &Ui) -> Result<PathBuf, Failure> {
    let started = start(Sandbox::from_env().map_err(failure)?, false, ui).await?;
    if !started.reused {
        ui.note(&format!("The sandbox is up until `towline sandbox down`. {NO_CONTAINERS}"));
    }
    Ok(started.cluster.kubeconfig)
}

async fn start(sandbox: Sandbox, bare: bool, ui: &Ui) -> Result<Started, Failure> {
    let program = std::env::current_exe()
        .map_err(|error| Failure::cluster(Diagnostic::new(format!("cannot find Towline's own program: {error}"))))?;
    let mut supervisor = Command::new(program);
    supervisor.args(["sandbox", "serve"]);
    // The variables that stand for flags were meant for this command, and the supervisor might refuse them.
    for variable in Cli::command().get_arguments().filter_map(clap::Arg::get_env) {
        supervisor.env_remove(variable);
    }
    let mut options = Options::default();
    options.bare = bare;
    blocking(ui, move |progress| sandbox.up(&options, &Programs::from_env()?, supervisor, progress)).await
}

/// Runs `work` off the runtime's thread, and shows its progress.
async fn blocking<T: Send + 'static>(
    ui: &Ui,
    work: impl FnOnce(&mut dyn FnMut(Progress)) -> Result<T, towline_sandbox::Error> + Send + 'static,
) -> Result<T, Failure> {
    let (sender, mut steps) = tokio::sync::mpsc::unbounded_channel();
    let worker = std::thread::spawn(move || work(&mut |step| drop(sender.send(step))));
    while let Some(step) = steps.recv().await {
        ui.note(&step.to_string());
    }
    worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).map_err(failure)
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

fn failure(error: towline_sandbox::Error) -> Failure {
    let mut diagnostic = Diagnostic::new(error.message);
    (diagnostic.details, diagnostic.hint) = (error.details, error.hint);
    if error.bad_setting { Failure::usage(diagnostic) } else { Failure::cluster(diagnostic) }
}
