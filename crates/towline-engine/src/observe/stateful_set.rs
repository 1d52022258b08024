//! What a StatefulSet's pods tell of its rollout, and its counters do not.

use std::ops::Range;
use std::time::Duration;

use serde_json::Value;
use towline_render::ObjectId;

use super::pods::{PodGroups, PodState};
use crate::object::{Meta, Severity, kinds};

/// For a container that has no probe to say how long it needs, such as an init container that upgrades data.
const SLOW_START: Duration = Duration::from_secs(15 * 60);

/// The ordinals whose pods the controller replaces by itself.
fn rolling_ordinals(id: &ObjectId, set: &Value) -> Option<Range<u64>> {
    let (spec, strategy) = (&set["spec"], &set["spec"]["updateStrategy"]);
    let after_start = |count: u64| spec["ordinals"]["start"].count().saturating_add(count);
    (id.group_kind() == kinds::STATEFUL_SET && strategy["type"] != "OnDelete").then(|| {
        after_start(strategy["rollingUpdate"]["partition"].count())..after_start(spec["replicas"].as_u64().unwrap_or(1))
    })
}

fn ordinal(pod: &PodState) -> Option<u64> {
    pod.name.rsplit('-').next()?.parse().ok()
}

/// When a canary is taken back, the pods below the partition count as updated, and hide those that are not.
pub(super) fn awaited_ordinal(id: &ObjectId, set: &Value, groups: &PodGroups<'_>) -> Option<u64> {
    rolling_ordinals(id, set)?.rev().find(|wanted| groups.new.iter().all(|pod| ordinal(pod) != Some(*wanted)))
}

/// A pod that the StatefulSet is meant to replace, and will not for as long as it is not ready.
pub(super) fn blocking_pod<'p>(id: &ObjectId, set: &Value, groups: &PodGroups<'p>) -> Option<&'p PodState> {
    let first = rolling_ordinals(id, set).filter(|_| groups.leaving.is_empty())?.start;
    let (current, update) = (&set["status"]["currentRevision"], &set["status"]["updateRevision"]);
    let blocking = groups.old.iter().copied().filter(|pod| {
        // A pod of the last complete revision may only be recovering; one of a revision in between never served.
        let is_in_between = *current != *pod.revision || current == update;
        let is_broken =
            pod.trouble.as_ref().is_some_and(|trouble| is_in_between || trouble.severity >= Severity::Crashing);
        is_broken && ordinal(pod) >= Some(first)
    });
    blocking.min_by_key(|pod| time_to_start(pod, Duration::ZERO))
}

/// How long a pod that is not ready may run before it counts as broken. Deleting it sooner could cut its work off.
pub(super) fn time_to_start(pod: &PodState, grace: Duration) -> Duration {
    match pod.trouble.as_ref().map(|trouble| trouble.severity) {
        _ if pod.running_since.is_none() || pod.uptime.restarts > 0 => Duration::ZERO,
        Some(Severity::Crashing | Severity::Broken) => Duration::ZERO,
        Some(Severity::Unready(allowed)) => allowed + grace,
        _ => SLOW_START,
    }
}
