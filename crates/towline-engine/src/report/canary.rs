//! A canary's steps, and how far it has come. Records store this as it is serialised here.

use std::fmt;

use serde::{Deserialize, Serialize};
use towline_render::ObjectId;
use towline_render::internal::counted;

use super::revision::CheckResult;

/// A new version that runs beside the old one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Canary {
    /// The revision that started it. Each run that resumes it makes one more.
    pub revision: u64,
    /// What it is doing.
    pub phase: CanaryPhase,
    /// The position in `steps` of the first that is not done.
    pub step: usize,
    /// The first is always one of traffic.
    pub steps: Vec<CanaryStep>,
    /// The Deployments that have a canary.
    pub workloads: Vec<CanaryWorkload>,
    /// The latest result of each check that has judged it.
    pub checks: Vec<CheckResult>,
    /// What follows from it for the app's other objects, for people.
    pub notes: Vec<String>,
}

/// What a canary is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum CanaryPhase {
    /// It is at one of its steps, and stable is as it was.
    Running,
    /// It has stopped at an `approve` step.
    Waiting,
    /// It has passed all steps, and stable gets the new version.
    Promoting,
    /// It is being removed without a promotion.
    Aborting,
    /// Stable has the new version, and the canary is gone.
    Promoted,
    /// Stable has all traffic, and the canary is gone.
    Aborted,
}

/// One step of a canary.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum CanaryStep {
    /// The canary gets a share of the traffic.
    #[non_exhaustive]
    Traffic {
        /// In percent, as it is declared.
        wanted: u8,
        /// What can be had, for each of the canary's workloads.
        shares: Vec<CanaryShare>,
    },
    /// Checks judge it.
    #[non_exhaustive]
    Check {
        /// Their names.
        checks: Vec<String>,
        /// How long they must go on passing. 0 for once.
        watch_seconds: u64,
    },
    /// Somebody must agree.
    Approve,
}

/// One workload's canary at one step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CanaryShare {
    /// Of the traffic.
    pub percent: u8,
    /// How many pods it has.
    pub pods: u64,
}

/// A Deployment that has a canary.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CanaryWorkload {
    /// The app's own.
    pub stable: ObjectId,
    /// The second one, with the new version.
    pub canary: ObjectId,
    /// How many pods stable had when the canary began.
    pub replicas: u64,
    /// The routes whose weights move its traffic. Without any, its share is that of its pods.
    pub routes: Vec<ObjectId>,
}

impl Canary {
    /// The step of traffic that is in force or under way, with its position.
    pub(crate) fn traffic(&self) -> Option<(usize, u8, &[CanaryShare])> {
        self.steps.iter().enumerate().take(self.step.saturating_add(1)).rev().find_map(|(index, step)| match step {
            CanaryStep::Traffic { wanted, shares } => Some((index, *wanted, &shares[..])),
            _ => None,
        })
    }

    /// What each of `workloads` has at the present step.
    pub fn shares(&self) -> &[CanaryShare] {
        self.traffic().map_or(&[], |(.., shares)| shares)
    }

    /// Whether stable still has the old version, and the canary is there to be judged.
    pub(crate) fn is_on_trial(&self) -> bool {
        matches!(self.phase, CanaryPhase::Running | CanaryPhase::Waiting)
    }

    /// A step in words, with the shares that can be had.
    pub fn describe(&self, step: &CanaryStep) -> String {
        match step {
            CanaryStep::Approve => "wait for approval".into(),
            CanaryStep::Check { checks, watch_seconds: 0 } if checks.is_empty() => "check its pods".into(),
            CanaryStep::Check { checks, watch_seconds: 0 } => format!("check {}", checks.join(", ")),
            CanaryStep::Check { checks, watch_seconds } => {
                let watched = if checks.is_empty() { "its pods".into() } else { checks.join(", ") };
                let time = jiff::SignedDuration::from_secs((*watch_seconds).try_into().unwrap_or(i64::MAX));
                format!("watch {watched} for {time:#}")
            }
            CanaryStep::Traffic { wanted, shares } => {
                let text = self.describe_shares(shares);
                match shares.iter().all(|share| share.percent == *wanted) {
                    true => text,
                    false => format!("{text}, the nearest to {wanted}%"),
                }
            }
        }
    }

    fn describe_shares(&self, shares: &[CanaryShare]) -> String {
        let one = |(workload, CanaryShare { percent, pods }): (&CanaryWorkload, &CanaryShare)| {
            format!("{percent}% of {} on {}", workload.stable.name, counted(*pods, "pod"))
        };
        Vec::from_iter(self.workloads.iter().zip(shares).map(one)).join(", ")
    }
}

/// Where it stands, in one line.
impl fmt::Display for Canary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.phase, self.steps.get(self.step)) {
            (CanaryPhase::Aborting, _) => f.write_str("being removed"),
            (CanaryPhase::Aborted, _) => f.write_str("removed; stable has all traffic"),
            (CanaryPhase::Promoted, _) => f.write_str("promoted and removed"),
            (CanaryPhase::Promoting, _) | (_, None) => f.write_str("passed; stable gets the new version"),
            (_, Some(step)) => {
                write!(f, "step {} of {}: {}", self.step + 1, self.steps.len(), self.describe(step))?;
                match step {
                    CanaryStep::Traffic { .. } => Ok(()),
                    _ => write!(f, ", at {}", self.describe_shares(self.shares())),
                }
            }
        }
    }
}
