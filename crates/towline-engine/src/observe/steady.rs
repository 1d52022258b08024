//! How long a pod that is ready must stay so before it counts.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use crate::object::{Meta, kinds};

/// Nothing else vouches for a container without a readiness probe, or for one that has just restarted.
pub(super) const STEADY: Duration = Duration::from_secs(5);
/// A container that lived longer than this before it ended did not crash on start.
const SHORT_LIFE: Duration = Duration::from_secs(60);
/// As `SHORT_LIFE`, for one that has ended more than once.
const SHORT_LIVES: Duration = Duration::from_secs(5 * 60);

/// What a pod's containers tell of how far it can be trusted.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Uptime {
    pub restarts: u64,
    /// When it last became ready or started a container.
    pub since: Option<Timestamp>,
    started: Option<Timestamp>,
    lacks_probe: bool,
    /// The longest of the short lives that its containers last had.
    last_life: Duration,
}

impl Uptime {
    pub fn new(pod: &Value) -> Self {
        let time = |value: &Value| value.text().parse::<Timestamp>().ok();
        let running = kinds::container_statuses(pod).filter(|status| status["state"]["running"].is_object());
        let starts = running.clone().filter_map(|status| time(&status["state"]["running"]["startedAt"]));
        let life = |status: &Value| {
            let ended = &status["lastState"]["terminated"];
            let life =
                Duration::try_from(time(&ended["finishedAt"])?.duration_since(time(&ended["startedAt"])?)).ok()?;
            (life <= if status["restartCount"].count() > 1 { SHORT_LIVES } else { SHORT_LIFE }).then_some(life)
        };
        Self {
            restarts: running.clone().map(|status| status["restartCount"].count()).fold(0, u64::saturating_add),
            started: starts.clone().max(),
            since: starts.chain(pod.holds("Ready").and_then(|ready| time(&ready["lastTransitionTime"]))).max(),
            lacks_probe: kinds::lasting_containers(pod).any(|container| !container["readinessProbe"].is_object()),
            last_life: running.filter_map(life).max().unwrap_or_default(),
        }
    }

    /// `steady` is what the app or the run asks for. A container that keeps restarting must outlive its last life.
    pub fn required(&self, steady: Option<Duration>) -> Duration {
        let steady = steady.unwrap_or(if self.lacks_probe { STEADY } else { Duration::ZERO });
        // The node gives its times in whole seconds.
        let outlived = self.last_life * 3 / 2 + Duration::from_secs(2);
        let is_recent = self.restarts > 0 && age(self.started) < outlived + SHORT_LIFE;
        if is_recent { steady.max(STEADY).max(outlived) } else { steady }
    }
}

pub(super) fn age(since: Option<Timestamp>) -> Duration {
    since.and_then(|since| Timestamp::now().duration_since(since).try_into().ok()).unwrap_or_default()
}
