//! The one scheduler: each node of a graph starts when its own prerequisites are met.

use std::collections::HashMap;

use futures::StreamExt as _;
use futures::stream::FuturesUnordered;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::observe::WAIT_AFTER_FAILURE;
use crate::plan::{Dag, Edge, NodeId, Until};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// It waits for its prerequisites, or is at work.
    Open,
    /// All that is left is to wait for its health.
    Written,
    /// As `Written`, and it may not become healthy before others have run.
    Stalled,
    Done,
    /// It failed, or will never start.
    Failed,
    FailedAfterWrite,
}

impl Stage {
    /// Whether an edge to a node at this stage is met. `None` while that is open.
    fn meets(self, until: Until) -> Option<bool> {
        match (self, until) {
            (Self::Done, _) | (Self::Written | Self::FailedAfterWrite, Until::Written) => Some(true),
            (Self::Stalled, Until::Written | Until::Stalled) => Some(true),
            (Self::Failed | Self::FailedAfterWrite, _) => Some(false),
            (Self::Open | Self::Written | Self::Stalled, _) => None,
        }
    }
}

/// What an executor gets with the node that it is to carry out.
pub(super) struct Turn {
    pub node: NodeId,
    stage: watch::Sender<Stage>,
}

impl Turn {
    /// Lets those start that need no more than the write. From here on, the work may be dropped.
    pub fn written(&self) {
        self.stage.send_replace(Stage::Written);
    }

    /// Also lets those start that it may be waiting for.
    pub fn stalled(&self) {
        self.stage.send_replace(Stage::Stalled);
    }
}

/// Returns whether every node has ended well. `execute` says that of one node, and must end by the deadline.
///
/// A failure stops only what waits for that node. All else that can be written still is, and no write is cut off.
pub(super) async fn schedule<W, F: Future<Output = bool>>(
    graph: &Dag<W>,
    deadline: Instant,
    execute: impl Fn(Turn) -> F,
) -> bool {
    let stages: HashMap<_, _> = graph.iter().map(|(id, _)| (id, watch::Sender::new(Stage::Open))).collect();
    let (stages, execute, has_failed) = (&stages, &execute, &CancellationToken::new());
    let is_met = |edge: Edge| async move {
        let mut stage = stages[&edge.on].subscribe();
        let stage = stage.wait_for(|stage| stage.meets(edge.until).is_some()).await;
        stage.ok().filter(|stage| stage.meets(edge.until) == Some(true)).map(drop).ok_or(())
    };
    let nodes = FuturesUnordered::new();
    for (id, node) in graph.iter() {
        let (stage, mut edges) = (&stages[&id], node.after().map(is_met).collect::<FuturesUnordered<_>>());
        nodes.push(async move {
            while let Some(is_met) = edges.next().await {
                if is_met.is_err() {
                    return stage.send_modify(|stage| *stage = Stage::Failed);
                }
            }
            let is_done = Instant::now() < deadline && execute(Turn { node: id, stage: stage.clone() }).await;
            stage.send_modify(|stage| match *stage {
                _ if is_done => *stage = Stage::Done,
                Stage::Written | Stage::Stalled => *stage = Stage::FailedAfterWrite,
                _ => *stage = Stage::Failed,
            });
            if !is_done {
                has_failed.cancel();
            }
        });
    }
    // Once the run has failed and all that can be written is, waiting for the health of the rest only delays the report.
    let nothing_more_to_gain = async {
        has_failed.cancelled().await;
        for stage in stages.values() {
            let _ = stage.subscribe().wait_for(|stage| *stage != Stage::Open).await;
        }
        sleep(WAIT_AFTER_FAILURE).await;
        // At the deadline each wait ends by itself, with its own cause.
        Instant::now() < deadline
    };
    tokio::select! {
        _ = nodes.count() => {}
        true = nothing_more_to_gain => {}
    }
    stages.values().all(|stage| *stage.borrow() == Stage::Done)
}

#[cfg(test)]
mod tests;
