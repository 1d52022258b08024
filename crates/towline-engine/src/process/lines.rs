//! Lines of what a program writes, which need not be text and need not have line ends.

use futures::Stream;
use tokio::io::{AsyncBufReadExt as _, AsyncRead, AsyncReadExt as _, BufReader};

/// A longer line is cut into several.
pub(super) const LONGEST: u64 = 1 << 20;

pub(crate) fn lines(reader: impl AsyncRead + Unpin) -> impl Stream<Item = std::io::Result<String>> {
    futures::stream::try_unfold(BufReader::new(reader), |mut reader| async move {
        let mut line = Vec::new();
        let length = (&mut reader).take(LONGEST).read_until(b'\n', &mut line).await?;
        let line = String::from_utf8_lossy(&line).trim_end_matches(['\n', '\r']).to_owned();
        Ok((length > 0).then_some((line, reader)))
    })
}
