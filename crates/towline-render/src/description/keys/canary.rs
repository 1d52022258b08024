//! The canary.

use crate::description::decode::*;
use crate::description::scalars::*;

keys! {
    /// A new version runs beside the old one, and gets its traffic step by step.
    struct Canary {
        /// `false` rolls out directly.
        enabled: Option<bool>,
        /// Deployments from any source. They move together.
        workloads: Many<At<String>>,
        /// In order: a share such as `10%`, a map with `check` or `watch`, or `approve`.
        steps: Vec<At<Or<CanaryWord, CanaryTest>>>,
        /// How long proxies get to learn of new weights, once the gateway has accepted them. Default: 5s.
        settle: Option<Seconds>,
    }

    /// A step that judges the canary.
    struct CanaryTest {
        /// The checks that must pass.
        check: Many<At<String>>,
        /// How long they, and the canary's pods, must go on passing.
        watch: Option<Timeout>,
    }
}
