//! Runs a program in a container, joined to the caller's streams.

use futures::stream::BoxStream;
use futures::{SinkExt as _, StreamExt as _};
use kube::api::{AttachParams, TerminalSize};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncReadExt as _, AsyncWrite, AsyncWriteExt as _};
use towline_render::{Diagnostic, Header};

use super::target::Pod;
use crate::cluster::Api;
use crate::kinds::Meta;
use crate::{Error, Session};

const BUFFER: usize = 64 * 1024;

/// Where a program's input comes from and where its output goes.
#[non_exhaustive]
pub struct Streams<'a> {
    pub stdin: Option<Box<dyn AsyncRead + Send + Unpin + 'a>>,
    pub stdout: Box<dyn AsyncWrite + Send + Unpin + 'a>,
    pub stderr: Box<dyn AsyncWrite + Send + Unpin + 'a>,
    /// Gives the program a terminal, of these columns and rows. All of its output then goes to `stdout`.
    pub terminal: Option<BoxStream<'a, (u16, u16)>>,
}

impl<'a> Streams<'a> {
    /// Without input and without a terminal.
    pub fn new(stdout: impl AsyncWrite + Send + Unpin + 'a, stderr: impl AsyncWrite + Send + Unpin + 'a) -> Self {
        Self { stdin: None, stdout: Box::new(stdout), stderr: Box::new(stderr), terminal: None }
    }
}

impl Session {
    /// The pods of the one workload that `target` names, the newest first.
    pub async fn pods(&self, header: &Header, target: &str) -> Result<Vec<Pod>, Error> {
        let api = self.begin();
        self.unless_cancelled(async { self.deployed(&api, header).await?.site(&api).pods(target).await }).await
    }

    /// Runs a program with exactly these arguments, and returns its exit code. No shell reads them.
    ///
    /// It has no deadline unless the session has a timeout.
    pub async fn exec(
        &self,
        pod: &Pod,
        container: Option<&str>,
        arguments: &[String],
        streams: Streams<'_>,
    ) -> Result<i32, Error> {
        let api = self.begin_open_ended();
        self.bounded(&api, "the program", exec(&api, pod, container, arguments, streams)).await
    }
}

pub(super) async fn exec(
    api: &Api,
    pod: &Pod,
    container: Option<&str>,
    arguments: &[String],
    Streams { stdin, stdout, stderr, terminal }: Streams<'_>,
) -> Result<i32, Error> {
    if arguments.is_empty() {
        return Err(Diagnostic::new("there is no program to run").hint("name one, followed by its arguments").into());
    }
    let parameters = AttachParams {
        container: Some(pod.container(container)?.into()),
        stdin: stdin.is_some(),
        stdout: true,
        stderr: terminal.is_none(),
        tty: terminal.is_some(),
        max_stdin_buf_size: Some(BUFFER),
        max_stdout_buf_size: Some(BUFFER),
        max_stderr_buf_size: Some(BUFFER),
    };
    let mut process = api.exec((&pod.namespace, &pod.name), arguments.to_vec(), &parameters).await?;
    let (input, sizes, status) = (process.stdin(), process.terminal_size(), process.take_status());
    let feed = async {
        if let Some((mut from, mut to)) = stdin.zip(input) {
            let _ = tokio::io::copy(&mut from, &mut to).await;
            let _ = to.shutdown().await;
        }
    };
    let resize = async {
        let Some((mut from, mut to)) = terminal.zip(sizes) else { return };
        while let Some((width, height)) = from.next().await {
            let _ = to.send(TerminalSize { width, height }).await;
        }
    };
    let output = futures::future::try_join(relay(process.stdout(), stdout), relay(process.stderr(), stderr));
    // The program decides when it is over: its input may never end.
    tokio::select! {
        relayed = output => match relayed {
            Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => return Ok(BROKEN_PIPE),
            relayed => relayed.map_err(|error| Error::system(format!("cannot pass the output on: {error}")))?,
        },
        ((), (), never) = futures::future::join3(feed, resize, std::future::pending()) => never,
    };
    let status = match status {
        Some(status) => status.await,
        None => None,
    };
    exit_code(&json!(status)).map_err(|cause| {
        let problem = Diagnostic::new(api.events.redactor.scrub(&format!("in pod {}: {cause}", pod.name)));
        Error::Unavailable(problem)
    })
}

/// What a shell reports for a program whose reader has gone.
const BROKEN_PIPE: i32 = 141;

/// Flushes each piece, since a prompt has no line end.
pub(super) async fn relay(
    from: Option<impl AsyncRead + Unpin>,
    mut to: impl AsyncWrite + Unpin,
) -> std::io::Result<()> {
    let Some(mut from) = from else { return Ok(()) };
    let mut buffer = vec![0; BUFFER];
    loop {
        match from.read(&mut buffer).await? {
            0 => return Ok(()),
            length => to.write_all(&buffer[..length]).await?,
        }
        to.flush().await?;
    }
}

fn exit_code(status: &Value) -> Result<i32, &str> {
    let code = status["details"]["causes"].items().iter().find(|cause| cause["reason"] == "ExitCode");
    match (status["status"].text(), code.and_then(|cause| cause["message"].text().parse().ok())) {
        ("Success", _) => Ok(0),
        (_, Some(code)) => Ok(code),
        _ => Err(status["message"].as_str().unwrap_or("the connection was lost before the program's exit code came")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_stated_success_is_exit_code_zero() {
        assert_eq!(exit_code(&json!({"status": "Success"})), Ok(0));
        let causes = json!([{"reason": "ExitCode", "message": "7"}]);
        assert_eq!(exit_code(&json!({"status": "Failure", "details": {"causes": causes}})), Ok(7));
        assert_eq!(exit_code(&json!({"status": "Failure", "message": "no such file"})), Err("no such file"));
        assert!(exit_code(&Value::Null).is_err());
    }
}
