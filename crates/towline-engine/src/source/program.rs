//! Runs the outside programs that a render needs.

use std::io::{self, ErrorKind};
use std::process::{Output, Stdio};

use tokio::io::{AsyncRead, AsyncReadExt as _, AsyncWriteExt as _};
use tokio::process::Command;
use towline_render::internal::Outputs;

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
        Ok(())
    };
    let (stdout, stderr) = (read_all(child.stdout.take()), read_all(child.stderr.take()));
    let ((), stdout, stderr, status) =
        futures::try_join!(feed, stdout, stderr, child.wait()).map_err(|error| Fault::Failed(error.to_string()))?;
    let output = Output { status, stdout, stderr };
    if !output.status.success() {
        let message = String::from_utf8_lossy(error_output(&output)).trim().to_owned();
        return Err(Fault::Failed(if message.is_empty() { output.status.to_string() } else { message }));
    }
    String::from_utf8(output.stdout).map_err(|_| Fault::Failed("its output is not UTF-8".into()))
}

async fn read_all(pipe: Option<impl AsyncRead + Unpin>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe
        && pipe.take(Outputs::BYTES as u64 + 1).read_to_end(&mut bytes).await? > Outputs::BYTES
    {
        return Err(io::Error::other(format!("it prints more than {} MiB", Outputs::BYTES >> 20)));
    }
    Ok(bytes)
}

/// A program's error message as the details of a diagnostic.
pub(crate) fn details(message: &str) -> Vec<String> {
    let lines = message.lines().map(|line| line.trim_start_matches("Error: ").trim_end());
    let is_aside = |line: &str| line.starts_with("Use --debug") || line.contains("found symbolic link in path");
    lines.filter(|line| !line.is_empty() && !is_aside(line)).take(20).map(Into::into).collect()
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_program_that_prints_without_end_is_stopped() {
        let Err(Fault::Failed(message)) = output(Command::new("yes"), &[]).await else { panic!("it was read") };
        assert_eq!(message, "it prints more than 64 MiB");
    }
}
