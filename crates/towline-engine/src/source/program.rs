//! Runs the outside programs that a render needs.

use std::io::ErrorKind;
use std::process::{Output, Stdio};

use tokio::io::AsyncWriteExt as _;
use tokio::process::Command;

pub(crate) enum Fault {
    /// It is not on `PATH`.
    Absent,
    /// Its error message, or why it did not start.
    Failed(String),
}

/// Returns standard output. The program ends when the future is dropped.
pub(crate) async fn output(command: Command, input: &[u8]) -> Result<String, Fault> {
    run(command, input, |output| &output.stderr).await
}

/// As [`output`], for a program that prints its errors to standard output.
pub(crate) async fn output_with_errors_on_stdout(command: Command, input: &[u8]) -> Result<String, Fault> {
    run(command, input, |output| if output.stdout.is_empty() { &output.stderr } else { &output.stdout }).await
}

async fn run(mut command: Command, input: &[u8], error_output: fn(&Output) -> &Vec<u8>) -> Result<String, Fault> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let mut child = command.spawn().map_err(|error| match error.kind() {
        ErrorKind::NotFound => Fault::Absent,
        _ => Fault::Failed(format!("it cannot be started: {error}")),
    })?;
    let stdin = child.stdin.take();
    let feed = async move {
        if let Some(mut stdin) = stdin {
            // A program that stops reading says why through its exit status.
            let _ = stdin.write_all(input).await;
        }
    };
    let ((), output) = futures::join!(feed, child.wait_with_output());
    let output = output.map_err(|error| Fault::Failed(error.to_string()))?;
    if !output.status.success() {
        let message = String::from_utf8_lossy(error_output(&output)).trim().to_owned();
        return Err(Fault::Failed(if message.is_empty() { output.status.to_string() } else { message }));
    }
    String::from_utf8(output.stdout).map_err(|_| Fault::Failed("its output is not UTF-8".into()))
}

/// A program's error message as the details of a diagnostic.
pub(crate) fn details(message: &str) -> Vec<String> {
    let lines = message.lines().map(|line| line.trim_start_matches("Error: ").trim_end());
    lines.filter(|line| !line.is_empty() && !line.starts_with("Use --debug")).take(20).map(Into::into).collect()
}
