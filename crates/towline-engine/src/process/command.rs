//! Runs one of the description's commands, in a pod or on this machine.

use futures::StreamExt as _;
use tokio::io::{AsyncRead, duplex};
use tokio::time::timeout_at;
use towline_render::Command;

use super::exec::{Streams, exec};
use super::hide::Hiding;
use super::lines::lines;
use super::local::{Attachment, run_locally};
use crate::record::{Deployed, WITH_PODS};
use crate::report::{CommandOutcome, Error, Event, Pod};

/// How much of the end of each stream is kept.
const KEPT: usize = 64 * 1024;

/// Whether the command's workload is known not to exist.
pub(crate) async fn lacks_workload(app: &Deployed, command: &Command) -> bool {
    let Some(workload) = &command.workload else { return false };
    match app.select(std::slice::from_ref(workload), WITH_PODS).as_deref() {
        Ok([item]) => matches!(app.find(item).await, Ok(None)),
        Ok(_) => false,
        Err(_) => true,
    }
}

/// Runs it without input, and reports each line of its output as an event.
pub(crate) async fn capture(app: &Deployed, command: &Command, arguments: &[String]) -> Result<CommandOutcome, Error> {
    let ((stdout, from_stdout), (stderr, from_stderr)) = (duplex(KEPT), duplex(KEPT));
    let run = async {
        let streams = Streams::new(stdout, stderr);
        match &command.workload {
            Some(workload) => run_in_pod(app, workload, (command, arguments), streams, Hiding::Off).await,
            None => run_locally(app, command, arguments, Attachment::Captured(streams)).await,
        }
    };
    let name = &command.name;
    let (exit_code, stdout, stderr) = futures::join!(
        timeout_at(app.api.deadline.at(), run),
        report(app, name, from_stdout),
        report(app, name, from_stderr)
    );
    let exit_code = exit_code.map_err(|_| Error::system("it was still running at the deadline"))??;
    Ok(CommandOutcome { name: name.clone(), exit_code, stdout, stderr })
}

async fn report(app: &Deployed, command: &str, output: impl AsyncRead + Unpin) -> String {
    let (mut kept, mut lines) = (String::new(), std::pin::pin!(lines(output)));
    while let Some(Ok(line)) = lines.next().await {
        let line = app.api.events.redactor.scrub(&line);
        kept.extend([&line, "\n"]);
        if kept.len() > 2 * KEPT {
            kept.drain(..kept.ceil_char_boundary(kept.len() - KEPT));
        }
        app.api.events.emit(|about| Event::Output { about, command: command.into(), line });
    }
    kept.split_off(kept.ceil_char_boundary(kept.len().saturating_sub(KEPT)))
}

/// On a terminal nothing is hidden.
pub(crate) async fn run_in_pod(
    app: &Deployed,
    workload: &str,
    (command, arguments): (&Command, &[String]),
    streams: Streams<'_>,
    hiding: Hiding,
) -> Result<i32, Error> {
    let pods = Pod::ready_among(&app.pods(workload).await?, workload)?;
    let container = command.container.as_deref();
    if hiding == Hiding::Off || streams.terminal.is_some() {
        return exec(&app.api, &pods[0], container, arguments, streams).await;
    }
    let ((stdout, from_stdout), (stderr, from_stderr)) = (duplex(KEPT), duplex(KEPT));
    let (exit_code, relayed) = futures::join!(
        exec(
            &app.api,
            &pods[0],
            container,
            arguments,
            Streams { stdin: streams.stdin, ..Streams::new(stdout, stderr) }
        ),
        hiding.relay((Some(from_stdout), streams.stdout), (Some(from_stderr), streams.stderr), &app.api.events)
    );
    relayed.and(exit_code)
}
