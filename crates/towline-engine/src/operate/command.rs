//! Runs one of the description's commands, in a pod or on this machine.

use std::path::Path;
use std::process::{ExitStatus, Stdio};

use futures::StreamExt as _;
use serde::Serialize;
use tokio::io::{AsyncRead, duplex};
use tokio::process::Child;
use tokio::time::timeout_at;
use tokio_util::sync::CancellationToken;
use towline_render::{Command, Diagnostic};

use super::exec::{Streams, exec, relay};
use super::lines::lines;
use super::target::{Pod, Site, WITH_PODS};
use crate::{Error, Event};

/// How much of the end of each stream is kept.
const KEPT: usize = 64 * 1024;
/// A program may leave a process behind that holds its output open for ever.
const LAST_WORDS: std::time::Duration = std::time::Duration::from_secs(1);

/// What a command said, and how it ended. No part of it holds a secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CommandOutcome {
    pub name: String,
    pub exit_code: i32,
    /// The last 64 KiB.
    pub stdout: String,
    /// The last 64 KiB.
    pub stderr: String,
}

/// How a program on this machine is joined to its caller.
pub(super) enum Attachment<'a> {
    /// It shares the streams and the Ctrl-C of this process. The token asks it to end.
    Shared(&'a CancellationToken),
    Captured(Streams<'a>),
}

impl Site<'_> {
    /// Whether the command's workload is known not to exist.
    pub async fn lacks_workload(self, command: &Command) -> bool {
        let Some(workload) = &command.workload else { return false };
        match self.select(std::slice::from_ref(workload), WITH_PODS).as_deref() {
            Ok([item]) => matches!(self.find(item).await, Ok(None)),
            Ok(_) => false,
            Err(_) => true,
        }
    }

    /// Runs it without input, and reports each line of its output as an event.
    pub async fn capture(self, command: &Command, arguments: &[String]) -> Result<CommandOutcome, Error> {
        let ((stdout, from_stdout), (stderr, from_stderr)) = (duplex(KEPT), duplex(KEPT));
        let run = async {
            let streams = Streams::new(stdout, stderr);
            match &command.workload {
                Some(workload) => self.exec_in(workload, command, arguments, streams).await,
                None => self.exec_here(command, arguments, Attachment::Captured(streams)).await,
            }
        };
        let name = &command.name;
        let (exit_code, stdout, stderr) = futures::join!(
            timeout_at(self.api.deadline.at(), run),
            self.report(name, from_stdout),
            self.report(name, from_stderr)
        );
        let exit_code = exit_code.map_err(|_| Error::system("it was still running at the deadline"))??;
        Ok(CommandOutcome { name: name.clone(), exit_code, stdout, stderr })
    }

    async fn report(self, command: &str, output: impl AsyncRead + Unpin) -> String {
        let (mut kept, mut lines) = (String::new(), std::pin::pin!(lines(output)));
        while let Some(Ok(line)) = lines.next().await {
            let line = self.api.events.redactor.scrub(&line);
            kept.extend([&line, "\n"]);
            if kept.len() > 2 * KEPT {
                kept.drain(..kept.ceil_char_boundary(kept.len() - KEPT));
            }
            self.api.events.emit(Event::Output { command: command.into(), line });
        }
        kept.split_off(kept.ceil_char_boundary(kept.len().saturating_sub(KEPT)))
    }

    pub(super) async fn exec_in(
        self,
        workload: &str,
        command: &Command,
        arguments: &[String],
        streams: Streams<'_>,
    ) -> Result<i32, Error> {
        let pods = Pod::ready_among(&self.pods(workload).await?, workload)?;
        exec(self.api, &pods[0], command.container.as_deref(), arguments, streams).await
    }

    pub(super) async fn exec_here(
        self,
        command: &Command,
        arguments: &[String],
        attachment: Attachment<'_>,
    ) -> Result<i32, Error> {
        let (program, rest) = arguments.split_first().ok_or_else(|| Diagnostic::new("there is no program to run"))?;
        let failed = |error: std::io::Error| Error::system(format!("cannot run `{program}`: {error}"));
        let kubeconfig = self.api.cluster.lend(&self.app.namespace).map_err(failed)?;
        // A recorded folder may not exist on this machine. Its relative paths must not then mean the user's files.
        let empty = tempfile::tempdir().map_err(failed)?;
        let folder = command.folder.as_deref().map(Path::new).filter(|folder| folder.is_dir()).unwrap_or(empty.path());
        let path = if program.contains('/') { folder.join(program) } else { program.into() };
        let mut process = tokio::process::Command::new(path);
        process.args(rest).current_dir(folder).env("KUBECONFIG", kubeconfig.path()).kill_on_drop(true);
        // Each would lead a program away from the cluster and namespace of that file.
        for name in ["HELM_KUBECONTEXT", "HELM_NAMESPACE", "HELM_KUBEAPISERVER", "TOWLINE_CONTEXT"] {
            process.env_remove(name);
        }
        let status = match attachment {
            Attachment::Shared(cancel) => see_out(process.spawn().map_err(failed)?, cancel).await,
            Attachment::Captured(streams) => {
                #[cfg(unix)]
                process.process_group(0);
                let child = process.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
                attend(child.map_err(failed)?, streams).await
            }
        };
        status.map(exit_code).map_err(failed)
    }
}

/// The program decides when it ends, so that it can clean up and restore the terminal.
async fn see_out(mut child: Child, cancel: &CancellationToken) -> std::io::Result<ExitStatus> {
    if let Some(status) = cancel.run_until_cancelled(child.wait()).await {
        return status;
    }
    #[cfg(unix)]
    if let Some(process) = pid(&child) {
        let _ = rustix::process::kill_process(process, rustix::process::Signal::TERM);
    }
    #[cfg(not(unix))]
    let _ = child.start_kill();
    child.wait().await
}

/// It has none once it has been waited for.
#[cfg(unix)]
fn pid(child: &Child) -> Option<rustix::process::Pid> {
    rustix::process::Pid::from_raw(child.id()?.try_into().ok()?)
}

async fn attend(mut child: Child, Streams { stdout, stderr, .. }: Streams<'_>) -> std::io::Result<ExitStatus> {
    let output = futures::future::join(relay(child.stdout.take(), stdout), relay(child.stderr.take(), stderr));
    let (mut output, mut leader) = (std::pin::pin!(output), Leader(child));
    tokio::select! {
        _ = &mut output => leader.0.wait().await,
        status = leader.0.wait() => {
            let _ = tokio::time::timeout(LAST_WORDS, output).await;
            status
        }
    }
}

/// A program with a process group of its own. If it is cut short, nothing that it started may go on changing the
/// cluster after the lock is free.
struct Leader(Child);

impl Drop for Leader {
    fn drop(&mut self) {
        #[cfg(unix)]
        if let Some(group) = pid(&self.0) {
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
