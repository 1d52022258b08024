//! Runs a program in a container, joined to the caller's streams.

use std::time::Duration;

use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt as _, future};
use kube::api::AttachParams;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncReadExt as _, AsyncWrite, AsyncWriteExt as _};
use tokio_tungstenite::tungstenite::{self, Message};
use tokio_util::io::ReaderStream;
use towline_render::Diagnostic;

use crate::cluster::Api;
use crate::object::Meta;
use crate::report::{Error, Pod};

const BUFFER: usize = 32 * 1024;
/// Keeps proxies from closing an idle shell.
const PING: Duration = Duration::from_secs(20);
/// What a shell reports for a program whose reader has gone.
const BROKEN_PIPE: i32 = 141;

// The first byte of each message names its channel.
const STDIN: u8 = 0;
const STDOUT: u8 = 1;
const STDERR: u8 = 2;
const STATUS: u8 = 3;
const RESIZE: u8 = 4;
const CLOSE: u8 = 255;

/// Where a program's input comes from and where its output goes.
#[non_exhaustive]
pub struct Streams<'a> {
    /// `None` gives the program no input.
    pub stdin: Option<Box<dyn AsyncRead + Send + Unpin + 'a>>,
    /// Gets its standard output.
    pub stdout: Box<dyn AsyncWrite + Send + Unpin + 'a>,
    /// Gets its standard error, unless it has a terminal.
    pub stderr: Box<dyn AsyncWrite + Send + Unpin + 'a>,
    pub(super) terminal: Option<BoxStream<'a, (u16, u16)>>,
}

impl<'a> Streams<'a> {
    /// Without input and without a terminal.
    pub fn new(stdout: impl AsyncWrite + Send + Unpin + 'a, stderr: impl AsyncWrite + Send + Unpin + 'a) -> Self {
        Self { stdin: None, stdout: Box::new(stdout), stderr: Box::new(stderr), terminal: None }
    }

    /// Gives the program a terminal, whose columns and rows follow `sizes`. All of its output then goes to `stdout`.
    pub fn set_terminal(&mut self, sizes: impl Stream<Item = (u16, u16)> + Send + 'a) {
        self.terminal = Some(sizes.boxed());
    }
}

pub(crate) async fn exec(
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
        ..AttachParams::default()
    };
    let connection = api.exec((&pod.namespace, &pod.name), arguments, &parameters).await?;
    let outgoing = outgoing(stdin, terminal, connection.supports_stream_close());
    let (sender, receiver) = connection.into_stream().split();
    // Neither direction may wait for the other, as it does in `kube`: `cat` takes no more until its output is read.
    // And only the program decides when it is over, whatever becomes of its input.
    let status = tokio::select! {
        status = receive(receiver, stdout, stderr) => match status {
            Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => return Ok(BROKEN_PIPE),
            status => status.map_err(|error| Error::system(format!("cannot pass the output on: {error}")))?,
        },
        (_, never) = future::join(outgoing.map(Ok).forward(sender), future::pending()) => never,
    };
    exit_code(&status).map_err(|cause| {
        let problem = Diagnostic::new(api.events.redactor.scrub(&format!("in pod {}: {cause}", pod.name)));
        Error::Unavailable(problem)
    })
}

fn outgoing<'a>(
    stdin: Option<Box<dyn AsyncRead + Send + Unpin + 'a>>,
    terminal: Option<BoxStream<'a, (u16, u16)>>,
    can_close: bool,
) -> BoxStream<'a, Message> {
    let message = |channel: u8, data: &[u8]| Message::binary([&[channel], data].concat());
    let pings = stream::unfold((), |()| async {
        tokio::time::sleep(PING).await;
        Some((Message::Ping(Default::default()), ()))
    });
    let mut sources = vec![pings.boxed()];
    if let Some(sizes) = terminal {
        let sizes = sizes.map(|(width, height)| json!({"Width": width, "Height": height}).to_string());
        sources.push(sizes.map(move |size| message(RESIZE, size.as_bytes())).boxed());
    }
    if let Some(stdin) = stdin {
        let pieces = ReaderStream::with_capacity(stdin, BUFFER).filter_map(|piece| future::ready(piece.ok()));
        // Before Kubernetes 1.30 the only way to end the input is to hang up, which would lose the exit code.
        let end = stream::iter(can_close.then(|| message(CLOSE, &[STDIN])));
        sources.push(pieces.map(move |piece| message(STDIN, &piece)).chain(end).boxed());
    }
    stream::select_all(sources).boxed()
}

/// Returns the closing `Status`, or null if the connection ends without one.
async fn receive(
    mut messages: impl Stream<Item = Result<Message, tungstenite::Error>> + Unpin,
    mut stdout: impl AsyncWrite + Unpin,
    mut stderr: impl AsyncWrite + Unpin,
) -> std::io::Result<Value> {
    while let Some(Ok(message)) = messages.next().await {
        let Message::Binary(bytes) = message else { continue };
        match bytes.split_first() {
            Some((&STDOUT, data)) => relay(Some(data), &mut stdout).await?,
            Some((&STDERR, data)) => relay(Some(data), &mut stderr).await?,
            Some((&STATUS, data)) if !data.is_empty() => return Ok(serde_json::from_slice(data).unwrap_or_default()),
            _ => {}
        }
    }
    Ok(Value::Null)
}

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
