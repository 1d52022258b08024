//! How a workload's pods are replaced and stopped.

use serde_json::{Value, json};

use super::workload_kind::unsuitable;
use super::{Generated, Generator, refuse};
use crate::Diagnostic;
use crate::description::decode::Or;
use crate::description::keys::{Rollout, Workload};
use crate::description::scalars::{Share, Strategy, WorkloadKind};

/// The `sleep` action of a lifecycle hook is on by default from this version.
const SLEEP_ACTION: u32 = 30;
const PRE_STOP: u64 = 5;
/// The seconds that the program gets to shut down, after the `preStop` hook.
const STOP: u64 = 40;
const PROGRESS_DEADLINE: u64 = 900;

fn located<T>(keys: &Workload, make: impl FnOnce(&Rollout) -> Generated<T>) -> Generated<T> {
    match &keys.rollout {
        Some(rollout) => make(rollout).map_err(|error| rollout.mark.locate(error)),
        None => make(&Rollout::default()),
    }
}

impl Generator<'_> {
    /// Whether the server is recent enough for a default, with a warning if not.
    pub(super) fn server_is_at_least(&mut self, minor: u32, otherwise: &str) -> bool {
        let Some(found) = self.lookup.minor_version().filter(|found| *found < minor) else { return true };
        self.problems.warn(
            Diagnostic::new(format!("on Kubernetes 1.{found}, {otherwise}"))
                .hint(format!("this needs 1.{minor} or later")),
        );
        false
    }

    pub(super) fn shutdown(&mut self, keys: &Workload, spec: &mut Value) -> Generated {
        located(keys, |rollout| {
            let is_deployment = keys.kind() == WorkloadKind::Deployment;
            let grace = rollout.grace.as_deref().copied();
            let sleep = match &rollout.pre_stop {
                Some(Or::Short(sleep)) if sleep.0 > 0 && grace.is_some_and(|grace| grace <= sleep.0) => {
                    return refuse("`preStop` would use up all of `grace`", "make `grace` the longer one");
                }
                Some(Or::Short(sleep)) => sleep.0,
                None if is_deployment && grace.is_none_or(|grace| grace > PRE_STOP) => PRE_STOP,
                _ => 0,
            };
            let is_asked_for = sleep > 0 && rollout.pre_stop.is_some();
            if let Some(found) =
                is_asked_for.then(|| self.lookup.minor_version()).flatten().filter(|found| *found < SLEEP_ACTION)
            {
                return refuse(
                    format!("`preStop` as a time needs Kubernetes 1.{SLEEP_ACTION}, and this is 1.{found}"),
                    format!("run a program instead, like `preStop: [sleep, \"{sleep}\"]`"),
                );
            }
            let consequence = "pods stop without the `preStop` pause and may drop requests; `preStop: [sleep, \"5\"]` runs a program instead";
            let hook = match &rollout.pre_stop {
                Some(Or::Full(command)) => Some(json!({"exec": {"command": command}})),
                _ => (sleep > 0 && self.server_is_at_least(SLEEP_ACTION, consequence))
                    .then(|| json!({"sleep": {"seconds": sleep}})),
            };
            spec["containers"][0]["lifecycle"] = hook.map(|hook| json!({"preStop": hook})).into();
            spec["terminationGracePeriodSeconds"] =
                grace.or((is_deployment || sleep > 0).then_some(sleep.max(PRE_STOP) + STOP)).into();
            Ok(())
        })
    }
}

/// Writes the update strategy into the spec of a workload.
pub(super) fn strategy(keys: &Workload, has_single_writer: bool, spec: &mut Value) -> Generated {
    use WorkloadKind::{DaemonSet, Deployment, ReplicaSet, StatefulSet};
    let kind = keys.kind();
    located(keys, |rollout| {
        let Rollout { strategy, surge, unavailable, min_ready, deadline, partition, .. } = rollout;
        let suitable: [(&str, bool, &[WorkloadKind]); 8] = [
            ("strategy", strategy.is_some(), &[Deployment, StatefulSet, DaemonSet]),
            ("strategy: Recreate", *strategy == Some(Strategy::Recreate), &[Deployment]),
            ("strategy: OnDelete", *strategy == Some(Strategy::OnDelete), &[StatefulSet, DaemonSet]),
            ("surge", surge.is_some(), &[Deployment, DaemonSet]),
            ("unavailable", unavailable.is_some(), &[Deployment, StatefulSet, DaemonSet]),
            ("minReady", min_ready.is_some(), &[Deployment, StatefulSet, DaemonSet, ReplicaSet]),
            ("deadline", deadline.is_some(), &[Deployment]),
            ("partition", partition.is_some(), &[StatefulSet]),
        ];
        if let Some((key, ..)) = suitable.iter().find(|(_, given, kinds)| *given && !kinds.contains(&kind)) {
            return Err(unsuitable(key, kind));
        }
        let tuned = surge.is_some() || unavailable.is_some() || partition.is_some();
        let rolls = strategy
            .map_or(tuned || !has_single_writer || kind != Deployment, |strategy| strategy == Strategy::RollingUpdate);
        if tuned && !rolls {
            return refuse(
                "`surge`, `unavailable` and `partition` go with a rolling update",
                "remove them, or `strategy`",
            );
        }
        let is_zero = |share: &Option<Share>| share.as_deref().is_some_and(|share| *share == 0 || *share == "0%");
        if tuned && has_single_writer && kind == Deployment && strategy.is_none() && !is_zero(surge) {
            return refuse(
                "a rolling update would start a new pod while the old one holds a claim that only one node can mount",
                "set `surge` and `unavailable` to null to get `Recreate`; or set `surge: 0` or `strategy: RollingUpdate`",
            );
        }
        let is_positive = |share: &Option<Share>| share.is_some() && !is_zero(share);
        if kind == DaemonSet && is_positive(surge) && is_positive(unavailable) {
            return refuse("a DaemonSet takes `surge` or `unavailable`, not both", "remove one, or set it to 0");
        }
        // Only a Deployment surges by default.
        if is_zero(unavailable) && (is_zero(surge) || (surge.is_none() && kind != Deployment)) {
            return refuse("with no surge and no unavailable pod, nothing can be replaced", "raise one of them");
        }
        spec["minReadySeconds"] = json!(min_ready.as_ref().filter(|seconds| seconds.0 > 0));
        let unavailable = unavailable.as_deref().cloned();
        let implied = json!(u8::from(is_zero(surge)));
        if kind == Deployment {
            let least = min_ready.as_ref().map_or(0, |seconds| seconds.0) + 1;
            let deadline =
                deadline.as_ref().or(keys.delivery.timeout.as_ref()).map_or(PROGRESS_DEADLINE, |seconds| seconds.0);
            spec["progressDeadlineSeconds"] = deadline.clamp(least.min(i32::MAX as u64), i32::MAX as u64).into();
            let rolling = json!({"maxSurge": surge.as_deref().unwrap_or(&json!("100%")), "maxUnavailable": unavailable.unwrap_or(implied)});
            spec["strategy"] = if rolls {
                json!({"type": "RollingUpdate", "rollingUpdate": rolling})
            } else {
                json!({"type": "Recreate"})
            };
        } else if tuned {
            let unavailable = unavailable.or(surge.as_ref().map(|_| implied));
            let rolling = json!({"maxSurge": surge, "maxUnavailable": unavailable, "partition": partition});
            spec["updateStrategy"] = json!({"type": "RollingUpdate", "rollingUpdate": rolling});
        } else {
            spec["updateStrategy"] = strategy.map(|strategy| json!({"type": strategy})).into();
        }
        Ok(())
    })
}
