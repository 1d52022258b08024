//! Bounds the requests in flight, and backs off while the server asks for it.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};

/// With the shared watches and the lock, this fills the 100 streams of one connection.
pub(crate) const MOST_IN_FLIGHT: usize = 72;
const LEAST: usize = 2;
/// Requests that were in flight together are refused together, so refusals within this time count as one.
const BURST: Duration = Duration::from_millis(250);

pub(super) struct Throttle {
    permits: Semaphore,
    state: Mutex<State>,
}

struct State {
    /// How many requests should be in flight.
    limit: usize,
    /// How many permits exist. Those beyond the limit are withdrawn as they come free.
    issued: usize,
    successes: usize,
    halved: Option<Instant>,
}

impl Default for Throttle {
    fn default() -> Self {
        let state = State { limit: MOST_IN_FLIGHT, issued: MOST_IN_FLIGHT, successes: 0, halved: None };
        Self { permits: Semaphore::new(MOST_IN_FLIGHT), state: Mutex::new(state) }
    }
}

impl Throttle {
    pub async fn admit(&self) -> Option<SemaphorePermit<'_>> {
        loop {
            let permit = self.permits.acquire().await.ok()?;
            let mut state = self.state.lock();
            if state.issued <= state.limit {
                return Some(permit);
            }
            state.issued -= 1;
            permit.forget();
        }
    }

    pub fn on_throttled(&self) {
        let mut state = self.state.lock();
        if state.halved.is_none_or(|at| at.elapsed() > BURST) {
            state.limit = LEAST.max(state.limit / 2);
            state.successes = 0;
            state.halved = Some(Instant::now());
        }
    }

    /// Allows one more request for each full round of successes.
    pub fn on_success(&self) {
        let mut state = self.state.lock();
        state.successes += 1;
        if state.limit < MOST_IN_FLIGHT && state.successes >= state.limit {
            state.successes = 0;
            state.limit += 1;
            if state.issued < state.limit {
                state.issued += 1;
                self.permits.add_permits(1);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt as _;

    use super::*;

    fn capacity(throttle: &Throttle) -> usize {
        std::iter::from_fn(|| throttle.admit().now_or_never().flatten()).collect::<Vec<_>>().len()
    }

    #[test]
    fn halves_once_for_a_burst_of_refusals_and_recovers() {
        let throttle = Throttle::default();
        (0..10).for_each(|_| throttle.on_throttled());
        assert_eq!(capacity(&throttle), MOST_IN_FLIGHT / 2);
        (0..10_000).for_each(|_| throttle.on_success());
        assert_eq!(capacity(&throttle), MOST_IN_FLIGHT);
    }
}
