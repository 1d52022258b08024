//! What is remembered of one object between looks: our write, its events, and since when it has been as it is.

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::Value;
use tokio::time::Instant;

use super::explain::ClusterEvent;
use super::subject::{Outdated, Subject};
use crate::object::{Health, Meta, kinds};

/// What our own write left.
pub(super) struct Wrote {
    pub at: Instant,
    pub uid: String,
    pub status: Value,
    /// As admitted, since defaults and webhooks rewrite what is declared.
    template: Value,
}

impl Wrote {
    pub fn new(reply: &Value) -> Self {
        let (status, template) = (reply["status"].clone(), reply["spec"]["template"].clone());
        Self { at: Instant::now(), uid: reply.uid().into(), status, template }
    }

    /// What shows that the object is no longer the one we wrote, so that its health says nothing about our version.
    pub fn overruled(&self, subject: &Subject, object: &Value) -> Option<&'static str> {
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
    /// The ids of the containers that still ran when their image was changed.
    pub old_containers: Vec<Value>,
    pub why_old_for_good: Option<&'static str>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Phase {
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

    pub fn learn(&mut self, event_log: EventLog) {
        self.event_log = Some(event_log);
        self.event_reads += 1;
    }
}
