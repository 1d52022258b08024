//! Starts the local cluster, for `towline sandbox` and for `--sandbox`.

use std::path::PathBuf;
use std::process::Command;

use clap::Args as _;
use towline_render::Diagnostic;
use towline_sandbox::{Options, Programs, Progress, Sandbox, Started};

use crate::args::GlobalArgs;
use crate::failure::Failure;
use crate::ui::Ui;

pub const NO_CONTAINERS: &str = "Its node is simulated: pods report as running, but no containers run.";

/// The sandbox's kubeconfig, after starting the sandbox if need be.
pub async fn ensure_sandbox(ui: &Ui) -> Result<PathBuf, Failure> {
    let started = start(Sandbox::from_env().map_err(failure)?, false, ui).await?;
    if !started.reused {
        ui.note(&format!("The sandbox is up until `towline sandbox down`. {NO_CONTAINERS}"));
    }
    Ok(started.cluster.kubeconfig)
}

pub async fn start(sandbox: Sandbox, bare: bool, ui: &Ui) -> Result<Started, Failure> {
    let program = std::env::current_exe()
        .map_err(|error| Failure::cluster(Diagnostic::new(format!("cannot find Towline's own program: {error}"))))?;
    let mut supervisor = Command::new(program);
    supervisor.args(["sandbox", "serve"]);
    // The variables that stand for flags were meant for this command, and the supervisor might refuse them.
    let flags = GlobalArgs::augment_args(clap::Command::new("towline"));
    for variable in flags.get_arguments().filter_map(clap::Arg::get_env) {
        supervisor.env_remove(variable);
    }
    let mut options = Options::default();
    options.bare = bare;
    blocking(ui, move |progress| sandbox.up(&options, &Programs::from_env()?, supervisor, progress)).await
}

/// Runs `work` off the runtime's thread, and shows its progress.
pub async fn blocking<T: Send + 'static>(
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

pub fn failure(error: towline_sandbox::Error) -> Failure {
    let mut diagnostic = Diagnostic::new(error.message);
    (diagnostic.details, diagnostic.hint) = (error.details, error.hint);
    if error.bad_setting { Failure::usage(diagnostic) } else { Failure::cluster(diagnostic) }
}
