//! How many pods a canary gets for a share, and which share that gives.

use crate::report::CanaryShare;

/// `stable` is the count of stable pods. Without weights, the canary gets no more pods than those.
pub(crate) fn share(wanted: u8, stable: u64, has_weights: bool) -> CanaryShare {
    let (stable, percent) = (stable.clamp(1, u32::MAX.into()), u64::from(wanted.min(100)));
    if has_weights {
        return CanaryShare { percent: wanted, pods: (stable * percent).div_ceil(100).max(1) };
    }
    let exact = |pods: u64| 100.0 * pods as f64 / (pods + stable) as f64;
    let below = stable * percent / (100 - percent).max(1);
    let [fewer, more] = [below, below + 1].map(|pods| pods.clamp(1, stable));
    let miss = |pods| (exact(pods) - f64::from(wanted)).abs();
    let pods = if miss(more) < miss(fewer) { more } else { fewer };
    CanaryShare { percent: (exact(pods).round() as u8).max(1), pods }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_is_the_nearest_that_can_be_had() {
        for (wanted, stable, has_weights, percent, pods) in [
            (10, 3, true, 10, 1),
            (50, 3, true, 50, 2),
            (0, 3, true, 0, 1),
            (100, 40, true, 100, 40),
            (10, 3, false, 25, 1),
            (10, 9, false, 10, 1),
            (25, 10, false, 23, 3),
            (70, 2, false, 50, 2),
            (100, 4, false, 50, 4),
            (0, 500, false, 1, 1),
        ] {
            assert_eq!(share(wanted, stable, has_weights), CanaryShare { percent, pods }, "{wanted}% of {stable}");
        }
    }
}
