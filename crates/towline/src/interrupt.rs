//! Ctrl-C, and the termination request with which CI cancels a job.

use std::future::ready;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::{Stream, StreamExt as _, stream};
use towline_engine::CancellationToken;

use crate::ui::Ui;

/// What shells report for a process that Ctrl-C has ended.
const INTERRUPTED: i32 = 130;

#[derive(Clone, Copy, PartialEq)]
enum Signal {
    CtrlC,
    #[cfg(unix)]
    Terminate,
}

#[derive(Clone, Default)]
pub struct Interrupt {
    cancel: CancellationToken,
    ignores_ctrl_c: Arc<AtomicBool>,
}

impl Interrupt {
    /// The first signal cancels the token, and the second ends the process.
    pub fn listen(ui: Ui) -> Self {
        let interrupt = Self::default();
        let Self { cancel, ignores_ctrl_c } = interrupt.clone();
        let counts = move |signal: &Signal| ready(*signal != Signal::CtrlC || !ignores_ctrl_c.load(Ordering::Relaxed));
        let mut signals = Box::pin(signals().filter(counts));
        tokio::spawn(async move {
            signals.next().await?;
            ui.note("Stopping. Press Ctrl-C again to stop at once.");
            cancel.cancel();
            signals.next().await.map(|_| std::process::exit(INTERRUPTED))
        });
        interrupt
    }

    pub fn token(&self) -> CancellationToken {
        self.cancel.clone()
    }

    /// For the rest of the process. A child that shares the terminal gets Ctrl-C too, and may well go on after it.
    pub fn leave_ctrl_c_to_child(&self) {
        self.ignores_ctrl_c.store(true, Ordering::Relaxed);
    }
}

#[cfg(unix)]
fn signals() -> impl Stream<Item = Signal> + Send {
    use tokio::signal::unix::{SignalKind, signal};
    let kinds = [(SignalKind::interrupt(), Signal::CtrlC), (SignalKind::terminate(), Signal::Terminate)];
    stream::select_all(kinds.into_iter().filter_map(|(kind, meaning)| {
        let mut listener = signal(kind).ok()?;
        Some(stream::poll_fn(move |context| listener.poll_recv(context)).map(move |()| meaning))
    }))
}

#[cfg(not(unix))]
fn signals() -> impl Stream<Item = Signal> + Send {
    stream::unfold((), |()| async { tokio::signal::ctrl_c().await.ok().map(|()| (Signal::CtrlC, ())) })
}
