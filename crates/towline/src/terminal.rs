//! This process's streams, lent to a program in a container.

use std::io::IsTerminal as _;

use towline_engine::Streams;

pub use self::raw::RawMode;
use crate::failure::Failure;

/// With a terminal only if there is one at both ends. It stays raw until the second value is dropped.
pub fn streams() -> Result<(Streams<'static>, Option<RawMode>), Failure> {
    let mut streams = Streams::new(tokio::io::stdout(), tokio::io::stderr());
    streams.stdin = Some(Box::new(tokio::io::stdin()));
    if !std::io::stdin().is_terminal() || !std::io::stdout().is_terminal() {
        return Ok((streams, None));
    }
    let raw_mode = raw::enter(&mut streams).map_err(|error| Failure::system("take over the terminal", &error))?;
    Ok((streams, raw_mode))
}

#[cfg(unix)]
mod raw {
    use std::io::{self, stdin, stdout};

    use futures::{StreamExt as _, stream};
    use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetwinsize, tcsetattr};
    use tokio::signal::unix::{SignalKind, signal};
    use towline_engine::Streams;

    /// Every key, Ctrl-C too, goes to the program.
    pub struct RawMode(Termios);

    pub fn enter(streams: &mut Streams<'_>) -> io::Result<Option<RawMode>> {
        let mut resized = signal(SignalKind::window_change())?;
        let changes = stream::iter([()]).chain(stream::poll_fn(move |context| resized.poll_recv(context)));
        let sizes =
            changes.filter_map(|()| async { tcgetwinsize(stdout()).ok().map(|size| (size.ws_col, size.ws_row)) });
        streams.set_terminal(sizes);
        let before = tcgetattr(stdin())?;
        let mut raw = before.clone();
        raw.make_raw();
        tcsetattr(stdin(), OptionalActions::Now, &raw)?;
        Ok(Some(RawMode(before)))
    }

    impl Drop for RawMode {
        fn drop(&mut self) {
            let _ = tcsetattr(stdin(), OptionalActions::Now, &self.0);
        }
    }
}

/// Here the program gets plain streams, and the console keeps its own line editing.
#[cfg(not(unix))]
mod raw {
    pub struct RawMode;

    pub fn enter(_: &mut towline_engine::Streams<'_>) -> std::io::Result<Option<RawMode>> {
        Ok(None)
    }
}
