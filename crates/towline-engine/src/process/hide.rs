//! Passes a program's output on, less the app's secrets.

use std::io;

use tokio::io::{AsyncBufReadExt as _, AsyncRead, AsyncReadExt as _, AsyncWrite, AsyncWriteExt as _, BufReader};

use super::lines::LONGEST;
use crate::report::{Error, Events};

/// What becomes of the secrets in a task's output.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Hiding {
    Off,
    On,
    /// Its standard output is data, so the task fails if anything had to be hidden in that.
    Strict,
}

impl Hiding {
    /// Passes on both streams, to their ends. A reader that leaves early is no error of ours: the program learns of it
    /// at its next write.
    pub(super) async fn relay(
        self,
        (stdout, to_stdout): (Option<impl AsyncRead + Unpin>, impl AsyncWrite + Unpin),
        (stderr, to_stderr): (Option<impl AsyncRead + Unpin>, impl AsyncWrite + Unpin),
        events: &Events,
    ) -> Result<(), Error> {
        let (stdout, stderr) = futures::join!(relay(stdout, to_stdout, events), relay(stderr, to_stderr, events));
        let was_changed = |relayed: io::Result<bool>| match relayed {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
            relayed => relayed.map_err(|error| Error::system(format!("cannot pass the output on: {error}"))),
        };
        let (stdout, stderr) = (was_changed(stdout)?, was_changed(stderr)?);
        if stdout && self == Self::Strict {
            return Err(Error::system(
                "the task has ended, and its stored output is not what it printed, since secrets were hidden in it; \
                 pass --show-secrets for an exact copy, or add 2>&1 for a log",
            ));
        }
        if stdout || stderr {
            events.warn("secret values were hidden in the task's output; --show-secrets passes it on unchanged");
        }
        Ok(())
    }
}

/// Line by line, so that no secret is cut in two. All other bytes pass as they are, text or not. Returns whether
/// anything was hidden.
async fn relay(
    from: Option<impl AsyncRead + Unpin>,
    mut to: impl AsyncWrite + Unpin,
    events: &Events,
) -> io::Result<bool> {
    let Some(mut from) = from.map(BufReader::new) else { return Ok(false) };
    let (mut line, mut shown, mut was_changed) = (Vec::new(), Vec::new(), false);
    while (&mut from).take(LONGEST).read_until(b'\n', &mut line).await? > 0 {
        let start = shown.len();
        for chunk in line.utf8_chunks() {
            shown.extend([events.redactor.scrub(chunk.valid()).as_bytes(), chunk.invalid()].concat());
        }
        was_changed |= shown[start..] != line;
        line.clear();
        if !from.buffer().contains(&b'\n') {
            to.write_all(&std::mem::take(&mut shown)).await?;
            to.flush().await?;
        }
    }
    Ok(was_changed)
}
