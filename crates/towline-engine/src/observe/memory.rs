//! What is remembered of one object between looks: our write, its events, and since when it has been as it is.

use std::collections::HashMap;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::explain::ClusterEvent;
use super::steady::Uptime;
use super::subject::{Count, Subject};
use crate::object::{Fingerprint, Health, Meta, health, kinds};

/// What our own write left.
pub(super) struct Wrote {
    pub at: Instant,
    pub uid: String,
    pub status: Value,
    /// What that status said of the version before.
    pub earlier: Health,
    template: Fingerprint,
}

impl Wrote {
    pub fn new(subject: &Subject, reply: &Value) -> Self {
        let template = Fingerprint::new(subject.template(), &reply["spec"]["template"]);
        let status = reply["status"].clone();
        // Without a generation, nothing in it counts as outdated.
        let metadata = json!({"namespace": subject.id.namespace});
        let context = health::Context { has_status: true, ..Default::default() };
        let earlier = health::assess(
            &subject.id,
            &json!({"metadata": metadata, "spec": reply["spec"], "status": status}),
            context,
        );
        Self { at: Instant::now(), uid: reply.uid().into(), status, earlier, template }
    }
}

/// The events of one object, as last read.
pub(super) struct EventLog {
    pub uid: String,
    pub at: Instant,
    /// `None` if they could not be read.
    pub events: Option<Vec<ClusterEvent>>,
}

impl EventLog {
    pub fn new(uid: &str, events: Option<Vec<ClusterEvent>>) -> Self {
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
    pub since: HashMap<(String, Phase), Instant>,
    pub event_log: Option<EventLog>,
    pub event_reads: u32,
    /// The replica count at our write, or else at the first look.
    pub replicas: Option<u64>,
    pub has_looked: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Phase {
    Failing,
    Waiting,
    Initialising,
    Unready(String),
    Up(Uptime),
}

impl Memory {
    /// What shows that the object is no longer the one we wrote, so that its health says nothing about our version.
    pub fn overruled(&mut self, subject: &Subject, object: &Value) -> Option<String> {
        if let Some(wrote) = &self.wrote {
            if object.uid() != wrote.uid {
                return Some("somebody else replaced it during the run".into());
            }
            if subject.pods.is_some()
                && wrote.template.changed_field(subject.template(), &object["spec"]["template"]).is_some()
            {
                return Some("somebody else changed its pod template during the run".into());
            }
        }
        let now = object["spec"]["replicas"].as_u64().filter(|_| kinds::has_replicas(&subject.id))?;
        let before = *self.replicas.get_or_insert(now);
        let matters = subject.count == Count::Declared || (subject.count == Count::Undeclared && now == 0);
        (now != before && matters).then(|| format!("somebody else scaled it from {before} to {now} during the run"))
    }

    pub fn learn(&mut self, event_log: EventLog) {
        self.event_log = Some(event_log);
        self.event_reads += 1;
    }
}
