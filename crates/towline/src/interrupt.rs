//! Ctrl-C, and the termination request with which CI cancels a job.

use futures::{Stream, StreamExt as _, stream};
use towline_engine::CancellationToken;

use crate::ui::Ui;

/// What shells report for a process that Ctrl-C has ended.
const INTERRUPTED: i32 = 130;

/// The first signal cancels the token, and the second ends the process.
pub fn listen(ui: Ui) -> CancellationToken {
    let cancel = CancellationToken::new();
    let (token, mut signals) = (cancel.clone(), Box::pin(signals()));
    tokio::spawn(async move {
        signals.next().await?;
        ui.note("Stopping. Press Ctrl-C again to stop at once.");
        token.cancel();
        signals.next().await.map(|()| std::process::exit(INTERRUPTED))
    });
    cancel
}

#[cfg(unix)]
fn signals() -> impl Stream<Item = ()> + Send {
    use tokio::signal::unix::{SignalKind, signal};
    let listeners = [SignalKind::interrupt(), SignalKind::terminate()].into_iter().filter_map(|kind| signal(kind).ok());
    stream::select_all(listeners.map(|mut listener| stream::poll_fn(move |context| listener.poll_recv(context))))
}

#[cfg(not(unix))]
fn signals() -> impl Stream<Item = ()> + Send {
    stream::unfold((), |()| async { tokio::signal::ctrl_c().await.ok().map(|()| ((), ())) })
}
