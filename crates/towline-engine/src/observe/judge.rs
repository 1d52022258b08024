//! An object's health in the light of its pods and of how long things have been as they are.

mod custom;

use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;
use towline_render::internal::counted;

use super::cache::Cache;
use super::explain::ClusterEvent;
use super::memory::{Memory, Phase};
use super::pods::{PodGroups, PodState, groups};
use super::stateful_set;
use super::steady::{STEADY, age};
use super::subject::{Subject, Thresholds};
use crate::object::{Health, Meta, Severity, State, Trouble, health, kinds};

/// A kubelet looks again for config that a pod lacks at growing intervals, of up to two minutes.
const KUBELET_RETRY: Duration = Duration::from_secs(130);

pub(crate) struct Assessment {
    pub health: Health,
    /// The pod that best shows what is wrong.
    pub(super) failing_pod: Option<FailingPod>,
    /// The uid whose events explain it where no pod does.
    pub(super) event_source: Option<String>,
    pub(crate) old_pods_serving: usize,
    /// Its new pods are ready, and all that is left is to see them stay up and the old ones go.
    pub(super) serves: bool,
    pub(super) blocked_by: Option<BlockingPod>,
    /// A new pod has long been in its init containers.
    pub(super) is_stalled: bool,
    /// When time alone may change this assessment.
    pub(super) recheck: Option<Instant>,
    /// The uid whose events are needed to get any further.
    pub(super) needs_events_of: Option<String>,
}

pub(super) struct FailingPod {
    pub name: String,
    pub uid: String,
    pub trouble: Trouble,
}

impl Assessment {
    pub fn of(health: Health) -> Self {
        Self {
            health,
            failing_pod: None,
            event_source: None,
            old_pods_serving: 0,
            serves: false,
            blocked_by: None,
            is_stalled: false,
            recheck: None,
            needs_events_of: None,
        }
    }

    fn set(&mut self, state: State, reason: String) {
        (self.health.state, self.health.reason, self.health.is_refusal) = (state, reason, false);
    }

    fn recheck_at(&mut self, at: Instant) {
        self.recheck = Some(self.recheck.map_or(at, |earlier| earlier.min(at)));
    }
}

#[derive(Clone)]
pub(crate) struct BlockingPod {
    pub name: String,
    pub uid: String,
    pub version: String,
}

pub(super) fn judge(
    subject: &Subject,
    cache: &Cache,
    memory: &mut Memory,
    thresholds: Thresholds,
    now: Instant,
) -> Assessment {
    let id = &subject.id;
    let context = health::Context {
        rule: subject.policy.ready.as_ref(),
        has_status: subject.collection.resource.has_status,
        waits_for_consumer: memory.waits_for_consumer == Some(true),
        must_run: subject.must_run,
    };
    let present = cache.object(id);
    let object = match present.or(cache.departed(id)) {
        // A finished Job may be cleaned up at once, and has succeeded all the same.
        Some(job) if id.group_kind() == kinds::JOB && job.holds("Complete").is_some() => {
            if memory.wrote.as_ref().is_none_or(|wrote| wrote.uid == job.uid()) {
                return Assessment::of(Health::new(State::Ready, "completed"));
            }
            job
        }
        Some(object) if present.is_some() || object.holds("Failed").is_some() => object,
        _ => return Assessment::of(Health::new(State::Missing, "it does not exist")),
    };
    if let Some(reason) = memory.overruled(subject, object) {
        return Assessment::of(Health::new(State::Failed, reason));
    }
    let mut judge = Judge {
        subject,
        object,
        memory,
        thresholds,
        now,
        assessment: Assessment::of(health::assess(id, object, context)),
    };
    judge.assessment.event_source = Some(object.uid().into());
    if id.group_kind() == kinds::POD {
        judge.pods(&PodGroups { new: vec![&PodState::new(object)], ..PodGroups::default() });
    } else if subject.pods.is_some() {
        judge.pods(&groups(id, object, cache));
    } else if !kinds::is_built_in(&id.group) {
        judge.custom_resource();
    }
    judge.earlier_containers();
    judge.memory.has_looked = true;
    judge.assessment
}

struct Judge<'a> {
    subject: &'a Subject,
    object: &'a Value,
    memory: &'a mut Memory,
    thresholds: Thresholds,
    now: Instant,
    assessment: Assessment,
}

impl Judge<'_> {
    /// Whether this has lasted that long. If not, the assessment is to be made again when it has.
    fn has_lasted(&mut self, about: &str, phase: Phase, duration: Duration) -> bool {
        let due = *self.memory.since.entry((about.into(), phase)).or_insert(self.now) + duration;
        if self.now < due {
            self.assessment.recheck_at(due);
        }
        self.now >= due
    }

    /// A Pod's image can change in place, and its status says "ready" of the old container until that has stopped.
    fn earlier_containers(&mut self) {
        let Some(earlier) = self.subject.earlier_containers.iter().find(|earlier| earlier.is_outdated_in(self.object))
        else {
            return;
        };
        if kinds::has_ended(self.object) {
            self.assessment
                .set(State::Failed, "it has ended, so its new image does not run until it is recreated".into());
        } else if self.assessment.health.state == State::Ready {
            self.assessment
                .set(State::Progressing, format!("container {} has yet to start its new image", earlier.name));
        }
    }

    fn pods(&mut self, groups: &PodGroups<'_>) {
        self.assessment.old_pods_serving = groups.old.iter().filter(|pod| pod.trouble.is_none()).count();
        let is_job = self.subject.id.group_kind() == kinds::JOB;
        let is_observed = is_job
            || self.subject.id.group_kind() == kinds::POD
            || self.object["status"]["observedGeneration"].count() >= self.object["metadata"]["generation"].count();
        if !is_observed {
            return;
        }
        if self.assessment.health.state == State::Idle
            && let Some(ordinal) = stateful_set::awaited_ordinal(&self.subject.id, self.object, groups)
        {
            let reason = format!("pod {}-{ordinal} has yet to be replaced", self.subject.id.name);
            self.assessment.set(State::Progressing, reason);
        }
        let state = self.assessment.health.state;
        if state == State::Failed {
            let troubled =
                groups.new.iter().chain(&groups.leaving).filter_map(|pod| Some((pod, pod.trouble.as_ref()?)));
            if let Some((pod, trouble)) = troubled.max_by_key(|(_, trouble)| trouble.severity) {
                self.blame(pod, trouble.clone());
            }
            return;
        }
        if state == State::Idle && self.object["spec"]["paused"] == true || is_job && state != State::Progressing {
            return;
        }
        let running: Vec<&PodState> = groups.new.iter().copied().filter(|pod| !pod.has_ended).collect();
        let stale = running.iter().filter(|pod| pod.runs_other_than(&self.object["spec"]["template"])).count();
        if stale > 0 {
            let reason = format!(
                "an earlier template runs in {}, which this kind never replaces; delete them",
                counted(stale, "pod")
            );
            return self.assessment.set(State::Failed, reason);
        }
        let (mut initialising, patience) =
            (running.iter().filter(|pod| pod.is_initialising), self.thresholds.failure_grace * 3);
        self.assessment.is_stalled = initialising.any(|pod| self.has_lasted(&pod.uid, Phase::Initialising, patience));
        // Each pod's time runs from when it is ready, beside the rest of the rollout and the drain.
        let unsteady: Vec<_> =
            running.iter().filter(|pod| !is_job && pod.trouble.is_none() && !self.is_steady(pod)).collect();
        if self.troubled_pods(&running, groups, is_job) {
            return;
        }
        if state == State::Progressing {
            self.failed_attempt(groups.new.iter().copied().filter(|_| is_job));
            return self.missing_pods(groups, running.len());
        }
        // Counts pass from controller to controller, and after two quick changes may be of pods that have since gone.
        let wanted = self.assessment.health.replicas.map_or(0, |replicas| replicas.wanted);
        let seen = running.len() + groups.old.len();
        if state == State::Ready && (seen as u64) < wanted {
            return self.assessment.set(State::Progressing, format!("{seen} of {wanted} ready"));
        }
        self.assessment.serves = true;
        if let Some(pod) = unsteady.iter().max_by_key(|pod| pod.uptime.restarts) {
            let (name, seconds) = (&pod.name, pod.uptime.required(self.thresholds.steady).as_secs());
            let reason = match pod.uptime.restarts {
                0 => format!("{}; new pods must stay up for {seconds}s", self.assessment.health.reason),
                _ => format!("pod {name} has restarted, and must stay up for {seconds}s"),
            };
            self.assessment.set(State::Progressing, reason);
        } else if self.thresholds.drain && self.subject.policy.drain {
            self.drain(groups);
        }
    }

    /// Between its attempts a Job has no running pod, and it may go on retrying for many minutes.
    fn failed_attempt<'a>(&mut self, pods: impl Iterator<Item = &'a PodState>) {
        let failed = pods.filter(|pod| pod.has_ended).filter_map(|pod| Some((pod, pod.trouble.as_ref()?)));
        if let Some((pod, trouble)) = failed.max_by_key(|(pod, _)| pod.version.parse::<u128>().ok()) {
            self.assessment.health.reason += &format!("; pod {}: {}", pod.name, trouble.detail);
            self.blame(pod, trouble.clone());
        }
    }

    fn is_steady(&mut self, pod: &PodState) -> bool {
        let required = pod.uptime.required(self.thresholds.steady);
        // Only the node's clock can tell how long a pod was up before we came. Ours decides for the rest.
        let left = if self.memory.has_looked { required } else { required.saturating_sub(age(pod.uptime.since)) };
        let due = *self.memory.since.entry((pod.uid.clone(), Phase::Up(pod.uptime.clone()))).or_insert(self.now + left);
        if self.now < due {
            self.assessment.recheck_at(due);
        }
        self.now >= due || (self.thresholds.is_one_look && pod.uptime.restarts == 0)
    }

    /// Returns whether any new pod is not ready.
    fn troubled_pods(&mut self, pods: &[&PodState], groups: &PodGroups<'_>, is_job: bool) -> bool {
        let mut troubled: Vec<_> = pods.iter().filter_map(|pod| Some((*pod, pod.trouble.as_ref()?))).collect();
        troubled.sort_by_key(|(_, trouble)| std::cmp::Reverse(trouble.severity));
        let Some(&(worst, trouble)) = troubled.first() else { return false };
        let grace = self.thresholds.failure_grace;
        let mut failed = None;
        for &(pod, trouble) in &troubled {
            let has_failed = match trouble.severity {
                // A Job's own backoff limit says when its crashes are too many.
                Severity::Crashing | Severity::Unready(_) if is_job => false,
                Severity::Broken if trouble.lacks_config() && self.awaits_kubelet(pod) => false,
                Severity::Broken | Severity::Crashing => self.has_lasted(&pod.uid, Phase::Failing, grace),
                Severity::Unready(allowed) => {
                    self.has_lasted(&pod.uid, Phase::Unready(trouble.detail.clone()), allowed + grace)
                }
                Severity::Passing | Severity::Starting | Severity::Unschedulable => false,
            };
            failed = failed.or(has_failed.then(|| (pod, trouble.clone())));
        }
        let mut shown = trouble.clone();
        if failed.is_none() && matches!(trouble.severity, Severity::Starting | Severity::Unschedulable) {
            let is_stuck = self.is_stuck(worst, &mut shown);
            // Pods that are leaving may be about to free the room or the volume.
            failed = (is_stuck && groups.leaving.is_empty()).then(|| (worst, shown.clone()));
        }
        let state = if failed.is_some() { State::Failed } else { State::Progressing };
        let (pod, trouble) = failed.unwrap_or((worst, shown));
        let alike = troubled.iter().filter(|(_, other)| other.symptom == trouble.symptom).count();
        if state == State::Failed {
            self.assessment
                .set(state, format!("{alike} of {} {}", counted(pods.len(), "new pod"), trouble.symptom(alike)));
        } else if trouble.detail != "starting" && !(is_job && matches!(trouble.severity, Severity::Unready(_))) {
            self.assessment
                .set(state, format!("{}; pod {}: {}", self.assessment.health.reason, pod.name, trouble.detail));
        } else if self.assessment.health.state != State::Progressing {
            self.assessment.set(state, format!("pod {} is not ready", pod.name));
        }
        self.blame(pod, trouble);
        true
    }

    /// Asks the events whether a pod that has not started ever will. Without them there is only the deadline.
    fn is_stuck(&mut self, pod: &PodState, trouble: &mut Trouble) -> bool {
        let Some(events) = self.events_of(&pod.uid) else { return false };
        if trouble.severity == Severity::Unschedulable {
            let coming = events.iter().rfind(|event| matches!(&*event.reason, "TriggeredScaleUp" | "Nominated"));
            trouble.detail += &coming.map_or_else(String::new, |_| " A node is being added.".into());
            return coming.is_none();
        }
        let Some(latest) = events.last().filter(|event| event.is_warning) else { return false };
        trouble.detail = format!("{}: {}", latest.reason, latest.message);
        // A storage driver that is "not found" has yet to register on a new node.
        let names_config = ["secret \"", "configmap \""].iter().any(|kind| latest.message.contains(kind));
        let lacks_config =
            (names_config && latest.message.contains("not found")) || latest.message.contains("non-existent");
        latest.reason == "FailedMount" && lacks_config && !self.awaits_kubelet(pod)
    }

    /// Whether the config that a pod is said to lack may be there by now.
    fn awaits_kubelet(&mut self, pod: &PodState) -> bool {
        self.subject.gets_missing_config && !self.has_lasted(&pod.uid, Phase::Waiting, KUBELET_RETRY)
    }

    /// Looks for why pods are not being created: a quota, a missing account, an admission policy.
    fn missing_pods(&mut self, groups: &PodGroups<'_>, running: usize) {
        let grace = self.thresholds.failure_grace;
        let is_short = self
            .assessment
            .health
            .replicas
            .map_or(groups.new.is_empty(), |replicas| (running as u64) < replicas.wanted);
        if let Some(pod) = stateful_set::blocking_pod(&self.subject.id, self.object, groups) {
            let left = stateful_set::time_to_start(pod, grace).saturating_sub(age(pod.running_since));
            if !left.is_zero() {
                self.assessment.recheck_at(self.now + left);
                let reason = format!("pod {} of an earlier revision is starting, and must be ready first", pod.name);
                return self.assessment.set(State::Progressing, reason);
            }
            let blocking = BlockingPod { name: pod.name.clone(), uid: pod.uid.clone(), version: pod.version.clone() };
            self.assessment.blocked_by = Some(blocking);
            let has_failed = self.has_lasted(&pod.uid, Phase::Failing, grace + STEADY);
            let reason = format!(
                "pod {} of an earlier revision is broken, and blocks the rollout until it is deleted",
                pod.name
            );
            return self.assessment.set(if has_failed { State::Failed } else { State::Progressing }, reason);
        }
        let Some(creator) = groups.creator.filter(|_| is_short) else { return };
        self.assessment.event_source = Some(creator.into());
        // Progress restarts the clock, and leaving pods may be about to free the quota.
        let attempt = format!("{creator}/{running}/{}", groups.leaving.len());
        let refusal = match self.object.holds("ReplicaFailure") {
            Some(condition) => Some(condition["message"].text().to_owned()),
            None if self.subject.id.group_kind() == kinds::DEPLOYMENT => None,
            None if !self.has_lasted(&attempt, Phase::Waiting, grace) => None,
            None => {
                let latest = self.fresh_events(creator).and_then(|mut events| events.pop());
                latest.filter(|event| event.reason == "FailedCreate").map(|event| event.message)
            }
        };
        if let Some(refusal) = refusal {
            let has_failed = groups.leaving.is_empty() && self.has_lasted(&attempt, Phase::Waiting, grace);
            let state = if has_failed { State::Failed } else { State::Progressing };
            self.assessment.set(state, format!("its pods cannot be created: {refusal}"));
        }
    }

    /// The events of something that has been waiting for the whole grace.
    fn events_of(&mut self, uid: &str) -> Option<Vec<ClusterEvent>> {
        // A node autoscaler looks at pending pods every ten seconds, and must have had its turn.
        let wait = self.thresholds.failure_grace * 3 / 2;
        self.has_lasted(uid, Phase::Waiting, wait).then(|| self.fresh_events(uid)).flatten()
    }

    /// Events are read again at growing intervals for as long as nothing else moves.
    fn fresh_events(&mut self, uid: &str) -> Option<Vec<ClusterEvent>> {
        let interval = Duration::from_secs(1 << self.memory.event_reads.min(6));
        match self
            .memory
            .event_log
            .as_ref()
            .filter(|event_log| event_log.uid == uid && self.now < event_log.at + interval)
        {
            Some(event_log) => {
                let (due, events) = (event_log.at + interval, event_log.events.clone());
                self.assessment.recheck_at(due);
                events
            }
            None => {
                self.assessment.needs_events_of = Some(uid.into());
                None
            }
        }
    }

    fn drain(&mut self, groups: &PodGroups<'_>) {
        // Other kinds leave old pods running only where their strategy says so.
        let replaced = if self.subject.id.group_kind() == kinds::DEPLOYMENT { &groups.old[..] } else { &[] };
        let mut left = replaced.iter().chain(&groups.leaving);
        let count = left.clone().count();
        if count > 0 {
            let mut reason =
                format!("{}; waiting for {} to stop", self.assessment.health.reason, counted(count, "old pod"));
            if let Some(pod) = left.find(|pod| pod.is_terminating && !pod.finalizers.is_empty()) {
                reason += &format!(" (pod {} is held by {})", pod.name, pod.finalizers.join(", "));
            }
            self.assessment.set(State::Draining, reason);
        }
    }

    fn blame(&mut self, pod: &PodState, trouble: Trouble) {
        self.assessment.failing_pod = Some(FailingPod { name: pod.name.clone(), uid: pod.uid.clone(), trouble });
    }
}

#[cfg(test)]
mod tests;
