//! Passes a program's output on, less the app's secrets.

use tokio::io::{AsyncBufReadExt as _, AsyncRead, AsyncReadExt as _, AsyncWrite, AsyncWriteExt as _, BufReader};

use super::lines::LONGEST;
use crate::report::Events;

/// Line by line, so that no secret is cut in two. All other bytes pass as they are, text or not.
pub(crate) async fn relay_hiding(
    from: Option<impl AsyncRead + Unpin>,
    mut to: impl AsyncWrite + Unpin,
    events: &Events,
) -> std::io::Result<()> {
    let Some(mut from) = from.map(BufReader::new) else { return Ok(()) };
    let (mut line, mut shown) = (Vec::new(), Vec::new());
    while (&mut from).take(LONGEST).read_until(b'\n', &mut line).await? > 0 {
        let start = shown.len();
        for chunk in line.utf8_chunks() {
            shown.extend([events.redactor.scrub(chunk.valid()).as_bytes(), chunk.invalid()].concat());
        }
        if shown[start..] != line {
            events.warn("secret values were hidden in the task's output; --show-secrets passes it on unchanged");
        }
        line.clear();
        if !from.buffer().contains(&b'\n') {
            to.write_all(&std::mem::take(&mut shown)).await?;
            to.flush().await?;
        }
    }
    Ok(())
}

/// A reader that leaves early is no error of ours: the program learns of it at its next write.
pub(super) fn unless_reader_left(relayed: std::io::Result<()>) -> std::io::Result<()> {
    relayed.or_else(|error| if error.kind() == std::io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}
