//! An object's health in the light of its pods and of how long things have been as they are.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use tokio::time::Instant;

use super::cache::Cache;
use super::pods::{Brood, Pod, brood};
use super::report::Note;
use super::{Outdated, Patience, Subject, stateful_set};
use crate::health::{self, Health, Severity, State, Trouble, counted};
use crate::kinds::{self, Meta};

/// A container without a probe is "ready" between two crashes, so one that has restarted must stay up this long.
const STEADY: Duration = Duration::from_secs(5);

pub(crate) struct Verdict {
    pub health: Health,
    /// The pod that best shows what is wrong.
    pub(super) culprit: Option<Culprit>,
    /// The uid whose events explain it where no pod does.
    pub(super) witness: Option<String>,
    pub(crate) old_pods_serving: usize,
    pub(super) blocked_by: Option<BlockingPod>,
    /// When time alone may change this verdict.
    pub(super) recheck: Option<Instant>,
    /// The uid whose events are needed to get any further.
    pub(super) inquire: Option<String>,
}

pub(super) struct Culprit {
    pub name: String,
    pub uid: String,
    pub trouble: Trouble,
}

impl Verdict {
    pub fn of(health: Health) -> Self {
        Self {
            health,
            culprit: None,
            witness: None,
            old_pods_serving: 0,
            blocked_by: None,
            recheck: None,
            inquire: None,
        }
    }

    fn set(&mut self, state: State, reason: String) {
        (self.health.state, self.health.reason) = (state, reason);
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

/// What our own write left.
pub(super) struct Wrote {
    at: Instant,
    uid: String,
    status: Value,
    /// As admitted, since defaults and webhooks rewrite what is declared.
    template: Value,
}

impl Wrote {
    pub fn new(reply: &Value) -> Self {
        let (status, template) = (reply["status"].clone(), reply["spec"]["template"].clone());
        Self { at: Instant::now(), uid: reply.uid().into(), status, template }
    }

    /// What shows that the object is no longer the one we wrote, so that its health says nothing about our version.
    fn overruled(&self, subject: &Subject, object: &Value) -> Option<&'static str> {
        if object.uid() != self.uid {
            return Some("somebody else replaced it during the run");
        }
        let is_ours =
            subject.pods.is_none() || still_has(&subject.template, &self.template, &object["spec"]["template"]);
        (!is_ours).then_some("somebody else changed its pod template during the run")
    }
}

/// Whether everything that is declared is in `live` as it was admitted. Additions and seeded fields do not count.
fn still_has(declared: &Value, admitted: &Value, live: &Value) -> bool {
    fn named<'a>(list: &'a Value, item: &Value) -> &'a Value {
        list.items().iter().find(|other| other["name"] == item["name"]).unwrap_or(&Value::Null)
    }
    match declared {
        _ if admitted == live => true,
        Value::Object(map) => map.iter().all(|(key, value)| still_has(value, &admitted[key], &live[key])),
        Value::Array(items) if items.iter().all(|item| item["name"].is_string()) => {
            items.iter().all(|item| still_has(item, named(admitted, item), named(live, item)))
        }
        _ => false,
    }
}

/// The events of one object, as last read.
pub(super) struct Clues {
    uid: String,
    at: Instant,
    /// `None` if they could not be read.
    events: Option<Vec<Note>>,
}

impl Clues {
    pub fn new(uid: &str, events: Option<Vec<Note>>) -> Self {
        Self { uid: uid.into(), at: Instant::now(), events }
    }
}

/// What one object's verdicts remember between looks.
#[derive(Default)]
pub(super) struct Memory {
    pub wrote: Option<Wrote>,
    pub waits_for_consumer: Option<bool>,
    pub reported: Option<Health>,
    /// When each state, by what it is about, was first seen.
    since: HashMap<(String, Phase), Instant>,
    clues: Option<Clues>,
    inquiries: u32,
    /// The ids of the containers that still ran when their image was changed.
    old_containers: Vec<Value>,
    why_old_for_good: Option<&'static str>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Phase {
    Failing,
    Waiting,
    Unready(String),
    Restarted(Timestamp),
}

impl Memory {
    pub fn outdate(&mut self, outdated: &Outdated, reply: &Value) {
        match outdated {
            Outdated::ForGood(why) => self.why_old_for_good = Some(why),
            Outdated::Containers(names) => {
                let is_old = |status: &&Value| {
                    status["state"]["running"].is_object() && names.iter().any(|name| status["name"] == **name)
                };
                let old = kinds::container_statuses(reply).filter(is_old);
                self.old_containers = old.map(|status| status["containerID"].clone()).collect();
            }
        }
    }

    pub fn learn(&mut self, clues: Clues) {
        self.clues = Some(clues);
        self.inquiries += 1;
    }
}

pub(super) fn judge(
    subject: &Subject,
    cache: &Cache,
    memory: &mut Memory,
    patience: Patience,
    now: Instant,
) -> Verdict {
    let id = &subject.id;
    let context = health::Context {
        rule: subject.policy.ready.as_ref(),
        has_status: subject.collection.resource.has_status,
        waits_for_consumer: memory.waits_for_consumer == Some(true),
        must_roll_out: subject.must_roll_out,
    };
    let present = cache.object(id);
    let object = match present.or(cache.departed(id)) {
        // A finished Job may be cleaned up at once, and has succeeded all the same.
        Some(job) if id.group_kind() == kinds::JOB && job.holds("Complete").is_some() => {
            if memory.wrote.as_ref().is_none_or(|wrote| wrote.uid == job.uid()) {
                return Verdict::of(Health::new(State::Ready, "completed"));
            }
            job
        }
        Some(object) if present.is_some() || object.holds("Failed").is_some() => object,
        _ => return Verdict::of(Health::new(State::Missing, "it does not exist")),
    };
    if let Some(reason) = memory.wrote.as_ref().and_then(|wrote| wrote.overruled(subject, object)) {
        return Verdict::of(Health::new(State::Failed, reason));
    }
    let mut judge =
        Judge { subject, object, memory, patience, now, verdict: Verdict::of(health::assess(id, object, context)) };
    judge.verdict.witness = Some(object.uid().into());
    if id.group_kind() == kinds::POD {
        judge.pods(&Brood { new: vec![&Pod::new(object)], ..Brood::default() });
    } else if subject.pods.is_some() {
        judge.pods(&brood(id, object, cache));
    } else if !kinds::is_built_in(&id.group) {
        judge.silence();
    }
    judge.outdated();
    judge.verdict
}

struct Judge<'a> {
    subject: &'a Subject,
    object: &'a Value,
    memory: &'a mut Memory,
    patience: Patience,
    now: Instant,
    verdict: Verdict,
}

impl Judge<'_> {
    /// Whether this has lasted that long. If not, the verdict is to be made again when it has.
    fn has_lasted(&mut self, about: &str, phase: Phase, duration: Duration) -> bool {
        let due = *self.memory.since.entry((about.into(), phase)).or_insert(self.now) + duration;
        if self.now < due {
            self.verdict.recheck_at(due);
        }
        self.now >= due
    }

    /// The health of the old version is not that of ours.
    fn outdated(&mut self) {
        if self.verdict.health.state != State::Ready {
            return;
        }
        let is_old = |status: &&Value| self.memory.old_containers.contains(&status["containerID"]);
        if let Some(why) = self.memory.why_old_for_good {
            self.verdict.set(State::Idle, why.into());
        } else if let Some(status) = kinds::container_statuses(self.object).find(is_old) {
            let reason = format!("container {} has yet to start its new image", status["name"].text());
            self.verdict.set(State::Progressing, reason);
        }
    }

    /// A custom resource's controller gets a bounded time to say something about what we wrote.
    fn silence(&mut self) {
        let wait = self.patience.status_wait;
        let is_old_news = self.memory.wrote.as_ref().is_some_and(|wrote| {
            let was_updated = self.object["metadata"]["generation"].count() > 1;
            was_updated && wrote.status == self.object["status"] && !health::names_generation(self.object)
        });
        if is_old_news
            && self.subject.policy.ready.is_none()
            && matches!(self.verdict.health.state, State::Ready | State::Failed)
        {
            self.verdict.set(State::Unreported, "no status reported since the change".into());
        }
        let due = match &self.memory.wrote {
            Some(wrote) => wrote.at + wait,
            None => {
                let left = wait.saturating_sub(age(self.object.meta("creationTimestamp").parse().ok()));
                *self.memory.since.entry((String::new(), Phase::Waiting)).or_insert(self.now + left)
            }
        };
        if self.verdict.health.state == State::Unreported && self.now < due {
            self.verdict.set(State::Progressing, "waiting for its controller to report a status".into());
            self.verdict.recheck_at(due);
        }
    }

    fn pods(&mut self, brood: &Brood<'_>) {
        self.verdict.old_pods_serving = brood.old.iter().filter(|pod| pod.trouble.is_none()).count();
        let is_job = self.subject.id.group_kind() == kinds::JOB;
        let is_observed = is_job
            || self.subject.id.group_kind() == kinds::POD
            || self.object["status"]["observedGeneration"].count() >= self.object["metadata"]["generation"].count();
        if !is_observed {
            return;
        }
        if self.verdict.health.state == State::Idle
            && let Some(ordinal) = stateful_set::awaited_ordinal(&self.subject.id, self.object, brood)
        {
            let reason = format!("pod {}-{ordinal} has yet to be replaced", self.subject.id.name);
            self.verdict.set(State::Progressing, reason);
        }
        let state = self.verdict.health.state;
        if state == State::Failed {
            let troubled = brood.new.iter().chain(&brood.leaving).filter_map(|pod| Some((pod, pod.trouble.as_ref()?)));
            if let Some((pod, trouble)) = troubled.max_by_key(|(_, trouble)| trouble.severity) {
                self.blame(pod, trouble.clone());
            }
            return;
        }
        if state == State::Idle && self.object["spec"]["paused"] == true || is_job && state != State::Progressing {
            return;
        }
        let running: Vec<&Pod> = brood.new.iter().copied().filter(|pod| !pod.has_ended).collect();
        if self.troubled_pods(&running, brood, is_job) {
            return;
        }
        if state == State::Progressing {
            self.missing_pods(brood, running.len());
        } else if let Some(pod) = running.iter().find(|pod| !self.is_steady(pod)) {
            self.verdict
                .set(State::Progressing, format!("pod {} has restarted, and must stay up for a moment", pod.name));
        } else if self.patience.drain && self.subject.policy.drain {
            self.drain(brood);
        }
    }

    fn is_steady(&mut self, pod: &Pod) -> bool {
        // The node's clock only spares the wait for old restarts; ours decides for the rest.
        let old = if self.patience.is_glance { STEADY } else { 12 * STEADY };
        pod.restarted.is_none_or(|at| age(Some(at)) > old || self.has_lasted(&pod.uid, Phase::Restarted(at), STEADY))
    }

    /// Returns whether any new pod is not ready.
    fn troubled_pods(&mut self, pods: &[&Pod], brood: &Brood<'_>, is_job: bool) -> bool {
        let mut troubled: Vec<_> = pods.iter().filter_map(|pod| Some((*pod, pod.trouble.as_ref()?))).collect();
        troubled.sort_by_key(|(_, trouble)| std::cmp::Reverse(trouble.severity));
        let Some(&(worst, trouble)) = troubled.first() else { return false };
        let grace = self.patience.failure_grace;
        let mut failed = None;
        for &(pod, trouble) in &troubled {
            let has_failed = match trouble.severity {
                // A Job's own backoff limit says when its crashes are too many.
                Severity::Crashing | Severity::Unready(_) if is_job => false,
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
            failed = (is_stuck && brood.leaving.is_empty()).then(|| (worst, shown.clone()));
        }
        let state = if failed.is_some() { State::Failed } else { State::Progressing };
        let (pod, trouble) = failed.unwrap_or((worst, shown));
        let alike = troubled.iter().filter(|(_, other)| other.symptom == trouble.symptom).count();
        if state == State::Failed {
            self.verdict
                .set(state, format!("{alike} of {} {}", counted(pods.len(), "new pod"), trouble.symptom(alike)));
        } else if trouble.detail != "starting" && !(is_job && matches!(trouble.severity, Severity::Unready(_))) {
            self.verdict.set(state, format!("{}; pod {}: {}", self.verdict.health.reason, pod.name, trouble.detail));
        } else if self.verdict.health.state != State::Progressing {
            self.verdict.set(state, format!("pod {} is not ready", pod.name));
        }
        self.blame(pod, trouble);
        true
    }

    /// Asks the events whether a pod that has not started ever will. Without them there is only the deadline.
    fn is_stuck(&mut self, pod: &Pod, trouble: &mut Trouble) -> bool {
        let Some(events) = self.events_of(&pod.uid) else { return false };
        if trouble.severity == Severity::Unschedulable {
            let coming = events.iter().rfind(|event| matches!(&*event.reason, "TriggeredScaleUp" | "Nominated"));
            trouble.detail += &coming.map_or_else(String::new, |_| " A node is being added.".into());
            return coming.is_none();
        }
        let Some(latest) = events.last().filter(|event| event.is_warning) else { return false };
        trouble.detail = format!("{}: {}", latest.reason, latest.message);
        latest.reason == "FailedMount" && ["not found", "non-existent"].iter().any(|sign| latest.message.contains(sign))
    }

    /// Looks for why pods are not being created: a quota, a missing account, an admission policy.
    fn missing_pods(&mut self, brood: &Brood<'_>, running: usize) {
        let grace = self.patience.failure_grace;
        let is_short =
            self.verdict.health.replicas.map_or(brood.new.is_empty(), |replicas| (running as u64) < replicas.wanted);
        if let Some(pod) = stateful_set::blocking_pod(&self.subject.id, self.object, brood) {
            let left = stateful_set::time_to_start(pod, grace).saturating_sub(age(pod.running_since));
            if !left.is_zero() {
                self.verdict.recheck_at(self.now + left);
                let reason = format!("pod {} of an earlier revision is starting, and must be ready first", pod.name);
                return self.verdict.set(State::Progressing, reason);
            }
            let blocking = BlockingPod { name: pod.name.clone(), uid: pod.uid.clone(), version: pod.version.clone() };
            self.verdict.blocked_by = Some(blocking);
            let has_failed = self.has_lasted(&pod.uid, Phase::Failing, grace + STEADY);
            let reason = format!(
                "pod {} of an earlier revision is broken, and blocks the rollout until it is deleted",
                pod.name
            );
            return self.verdict.set(if has_failed { State::Failed } else { State::Progressing }, reason);
        }
        let Some(creator) = brood.creator.filter(|_| is_short) else { return };
        self.verdict.witness = Some(creator.into());
        // Progress restarts the clock, and leaving pods may be about to free the quota.
        let attempt = format!("{creator}/{running}/{}", brood.leaving.len());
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
            let has_failed = brood.leaving.is_empty() && self.has_lasted(&attempt, Phase::Waiting, grace);
            let state = if has_failed { State::Failed } else { State::Progressing };
            self.verdict.set(state, format!("its pods cannot be created: {refusal}"));
        }
    }

    /// The events of something that has been waiting for the whole grace.
    fn events_of(&mut self, uid: &str) -> Option<Vec<Note>> {
        // A node autoscaler looks at pending pods every ten seconds, and must have had its turn.
        let wait = self.patience.failure_grace * 3 / 2;
        self.has_lasted(uid, Phase::Waiting, wait).then(|| self.fresh_events(uid)).flatten()
    }

    /// Events are read again at growing intervals for as long as nothing else moves.
    fn fresh_events(&mut self, uid: &str) -> Option<Vec<Note>> {
        let interval = Duration::from_secs(1 << self.memory.inquiries.min(6));
        match self.memory.clues.as_ref().filter(|clues| clues.uid == uid && self.now < clues.at + interval) {
            Some(clues) => {
                let (due, events) = (clues.at + interval, clues.events.clone());
                self.verdict.recheck_at(due);
                events
            }
            None => {
                self.verdict.inquire = Some(uid.into());
                None
            }
        }
    }

    fn drain(&mut self, brood: &Brood<'_>) {
        // Other kinds leave old pods running only where their strategy says so.
        let replaced = if self.subject.id.group_kind() == kinds::DEPLOYMENT { &brood.old[..] } else { &[] };
        let mut left = replaced.iter().chain(&brood.leaving);
        let count = left.clone().count();
        if count > 0 {
            let mut reason =
                format!("{}; waiting for {} to stop", self.verdict.health.reason, counted(count, "old pod"));
            if let Some(pod) = left.find(|pod| pod.is_terminating && !pod.finalizers.is_empty()) {
                reason += &format!(" (pod {} is held by {})", pod.name, pod.finalizers.join(", "));
            }
            self.verdict.set(State::Draining, reason);
        }
    }

    fn blame(&mut self, pod: &Pod, trouble: Trouble) {
        self.verdict.culprit = Some(Culprit { name: pod.name.clone(), uid: pod.uid.clone(), trouble });
    }
}

fn age(since: Option<Timestamp>) -> Duration {
    since.and_then(|since| Timestamp::now().duration_since(since).try_into().ok()).unwrap_or_default()
}
