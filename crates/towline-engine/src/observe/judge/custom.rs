//! What time adds to the status of a custom resource: whether it is news, and whether a refusal lasts.

use super::Judge;
use crate::object::{Meta, State, health};
use crate::observe::memory::Phase;
use crate::observe::steady::age;

impl Judge<'_> {
    pub(super) fn custom_resource(&mut self) {
        if self.subject.policy.ready.is_none() {
            self.old_news();
        }
        self.refusal();
        self.silence();
    }

    /// A status that does not name its generation may be about the version before our write.
    fn old_news(&mut self) {
        let Some(wrote) = self.memory.wrote.as_ref().filter(|wrote| wrote.status.entries().next().is_some()) else {
            return;
        };
        let (health, status_wait) = (&self.assessment.health, self.thresholds.status_wait);
        let is_dated = health::names_generation(&self.subject.id, self.object);
        let is_bad = health.state == State::Failed || health.is_refusal;
        let wait = match health::time_to_object(&self.subject.id) {
            _ if is_bad && wrote.earlier.reason != health.reason => return,
            _ if is_bad && !is_dated => status_wait,
            // Even a controller that names the new generation may carry an old failure over for a moment.
            _ if is_bad => return self.hold_as_refusal(),
            _ if is_dated || !health.state.is_settled() => return,
            Some(time) => time.min(status_wait),
            None => {
                let was_updated = self.object["metadata"]["generation"].count() > 1;
                if was_updated && health.state == State::Ready && wrote.status == self.object["status"] {
                    self.assessment.set(State::Unreported, "no status reported since the change".into());
                }
                return;
            }
        };
        let due = wrote.at + wait;
        if self.now < due {
            let still = if is_bad { format!("; it still says {}", health.reason) } else { String::new() };
            self.assessment.set(State::Progressing, format!("giving its controller time to judge the change{still}"));
            self.assessment.recheck_at(due);
        }
    }

    fn hold_as_refusal(&mut self) {
        (self.assessment.health.state, self.assessment.health.is_refusal) = (State::Progressing, true);
    }

    fn refusal(&mut self) {
        if !self.assessment.health.is_refusal {
            self.memory.since.remove(&(String::new(), Phase::Failing));
        } else if self.has_lasted("", Phase::Failing, self.thresholds.failure_grace) {
            self.assessment.health.state = State::Failed;
        }
    }

    /// Its controller gets a bounded time to say something about what we wrote.
    fn silence(&mut self) {
        let wait = self.thresholds.status_wait;
        let due = match &self.memory.wrote {
            Some(wrote) => wrote.at + wait,
            None => {
                let left = wait.saturating_sub(age(self.object.meta("creationTimestamp").parse().ok()));
                *self.memory.since.entry((String::new(), Phase::Waiting)).or_insert(self.now + left)
            }
        };
        if self.assessment.health.state == State::Unreported && self.now < due {
            self.assessment.set(State::Progressing, "waiting for its controller to report a status".into());
            self.assessment.recheck_at(due);
        }
    }
}

#[cfg(test)]
mod tests;
