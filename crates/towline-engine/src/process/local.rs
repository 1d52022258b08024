//! Runs a program on this machine, with a kubeconfig for the run's cluster.

use std::io::IsTerminal as _;
use std::path::Path;
use std::process::{ExitStatus, Stdio};

use tokio::process::Child;
use tokio_util::sync::CancellationToken;
use towline_render::{Command, Diagnostic};

use super::exec::{Streams, relay};
use super::hide::Hiding;
use crate::cluster::{Guardian, clear_cluster_variables};
use crate::record::Deployed;
use crate::report::Error;

/// A program may leave a process behind that holds its output open for ever.
const LAST_OUTPUT: std::time::Duration = std::time::Duration::from_secs(1);

/// How a program on this machine is joined to its caller.
pub(crate) enum Attachment<'a> {
    /// It shares the streams and the Ctrl-C of this process. The token asks it to end.
    Shared {
        cancel: &'a CancellationToken,
        /// For those of the streams that are no terminal.
        hiding: Hiding,
    },
    Captured(Streams<'a>),
}

pub(crate) async fn run_locally(
    app: &Deployed,
    command: &Command,
    arguments: &[String],
    attachment: Attachment<'_>,
) -> Result<i32, Error> {
    let (program, rest) = arguments.split_first().ok_or_else(|| Diagnostic::new("there is no program to run"))?;
    let failed = |error: std::io::Error| Error::system(format!("cannot run `{program}`: {error}"));
    let mut kubeconfig = app.api.cluster.share(&app.app.namespace).map_err(failed)?;
    // A recorded folder may not exist on this machine. Its relative paths must not then mean the user's files.
    let empty = kubeconfig.empty_folder().map_err(failed)?;
    let folder = command.folder.as_deref().map(Path::new).filter(|folder| folder.is_dir()).unwrap_or(empty.path());
    let path = if program.contains('/') { folder.join(program) } else { program.into() };
    let mut process = tokio::process::Command::new(path);
    process.args(rest).current_dir(folder).env("KUBECONFIG", kubeconfig.path()).kill_on_drop(true);
    process.envs(command.variables.iter().cloned());
    clear_cluster_variables(&mut process);
    let guardian = &mut kubeconfig.guardian;
    let status = match attachment {
        Attachment::Shared { cancel, hiding } => {
            let hides = hiding != Hiding::Off;
            let stream = |is_terminal: bool| if hides && !is_terminal { Stdio::piped() } else { Stdio::inherit() };
            process.stdout(stream(std::io::stdout().is_terminal())).stderr(stream(std::io::stderr().is_terminal()));
            let mut program = Running::start(&mut process, guardian).map_err(failed)?;
            let (stdout, stderr) = (program.child.stdout.take(), program.child.stderr.take());
            let output = hiding.relay((stdout, tokio::io::stdout()), (stderr, tokio::io::stderr()), &app.api.events);
            let (mut ended, mut output) = (std::pin::pin!(wait_attached(program, cancel)), std::pin::pin!(output));
            let (status, relayed) = tokio::select! {
                relayed = &mut output => (ended.await, relayed),
                // As in a shell's pipeline, the output ends when the last process has closed it.
                status = &mut ended => (status, last_output(output, cancel).await),
            };
            relayed?;
            status
        }
        Attachment::Captured(streams) => {
            #[cfg(unix)]
            process.process_group(0);
            process.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
            wait_captured(Running::start(&mut process, guardian).map_err(failed)?, streams).await
        }
    };
    status.map(exit_code).map_err(failed)
}

async fn last_output(output: impl Future<Output = Result<(), Error>>, cancel: &CancellationToken) -> Result<(), Error> {
    let mut output = std::pin::pin!(output);
    match cancel.run_until_cancelled(&mut output).await {
        Some(relayed) => relayed,
        None => tokio::time::timeout(LAST_OUTPUT, output).await.unwrap_or(Ok(())),
    }
}

/// The program decides when it ends, so that it can clean up and restore the terminal.
async fn wait_attached(mut program: Running<'_>, cancel: &CancellationToken) -> std::io::Result<ExitStatus> {
    if let Some(status) = cancel.run_until_cancelled(program.wait()).await {
        return status;
    }
    #[cfg(unix)]
    if let Some(process) = pid(&program.child) {
        let _ = rustix::process::kill_process(process, rustix::process::Signal::TERM);
    }
    #[cfg(not(unix))]
    let _ = program.child.start_kill();
    program.wait().await
}

/// It has none once it has been waited for.
#[cfg(unix)]
fn pid(child: &Child) -> Option<rustix::process::Pid> {
    rustix::process::Pid::from_raw(child.id()?.try_into().ok()?)
}

async fn wait_captured(mut program: Running<'_>, streams: Streams<'_>) -> std::io::Result<ExitStatus> {
    let (Streams { stdout, stderr, .. }, child) = (streams, &mut program.child);
    let output = futures::future::join(relay(child.stdout.take(), stdout), relay(child.stderr.take(), stderr));
    let mut output = std::pin::pin!(output);
    tokio::select! {
        _ = &mut output => program.wait().await,
        status = program.wait() => {
            let _ = tokio::time::timeout(LAST_OUTPUT, output).await;
            status
        }
    }
}

/// If a program is cut short, or this process dies, nothing that it started may go on changing the cluster after the
/// lock is free. What it leaves behind when it ends by itself is its own affair.
struct Running<'a> {
    child: Child,
    guardian: &'a mut Guardian,
}

impl<'a> Running<'a> {
    fn start(process: &mut tokio::process::Command, guardian: &'a mut Guardian) -> std::io::Result<Self> {
        let child = process.spawn()?;
        guardian.watch(child.id());
        Ok(Self { child, guardian })
    }

    async fn wait(&mut self) -> std::io::Result<ExitStatus> {
        let status = self.child.wait().await;
        self.guardian.watch(self.child.id());
        status
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        if self.child.id().is_some() {
            self.guardian.clean_up();
        }
        // For a machine without a shell. A program that shares our group leads none, so this cannot hit us.
        #[cfg(unix)]
        if let Some(group) = pid(&self.child) {
            let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
        }
    }
}

/// As a shell reports it: 128 plus the number of a signal.
fn exit_code(status: ExitStatus) -> i32 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal;
    }
    status.code().unwrap_or(1)
}
