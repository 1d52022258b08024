//! Several environments as one run takes them.

use std::time::Duration;

/// Environments that are delivered together. Waves go in order.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Wave {
    /// Their names.
    pub environments: Vec<String>,
    /// `None` for an environment that was named by itself.
    pub fleet: Option<Fleet>,
}

/// What holds for all waves of one fleet.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fleet {
    /// Its key under `fleets`.
    pub name: String,
    /// How many environments of a wave are delivered at once.
    pub parallel: usize,
    /// How many of its environments may fail before it stops.
    pub tolerate: usize,
    /// How long a wave runs before the next one starts.
    pub wait: Duration,
}

impl Wave {
    /// One environment, which must end well before the next wave starts.
    pub fn of(environment: &str) -> Self {
        Self { environments: vec![environment.into()], fleet: None }
    }
}

impl Fleet {
    /// One that no failure stops.
    #[doc(hidden)]
    pub fn tolerant(parallel: usize) -> Self {
        Self { name: String::new(), parallel, tolerate: usize::MAX, wait: Duration::ZERO }
    }
}
