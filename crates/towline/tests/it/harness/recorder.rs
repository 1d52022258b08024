//! Every version that the objects of a kind pass through, to show that a bad state never occurred.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::watch;
use tokio::task::AbortHandle;

use super::client::{Client, Events, JSON, RUNTIME};

pub struct Recorder {
    client: Client,
    collection: String,
    tape: watch::Receiver<Tape>,
    task: AbortHandle,
}

#[derive(Default)]
struct Tape {
    versions: Vec<Value>,
    /// By uid: the newest resource version, and whether the object still exists.
    newest: HashMap<String, (u64, bool)>,
}

impl Tape {
    fn add(&mut self, object: &Value, exists: bool) {
        self.newest.insert(object["metadata"]["uid"].to_string(), (version(object), exists));
        self.versions.push(object.clone());
    }

    fn has_reached(&self, list: &Value) -> bool {
        let listed: HashMap<_, _> = items(list).map(|one| (one["metadata"]["uid"].to_string(), version(one))).collect();
        listed.iter().all(|(uid, version)| self.newest.get(uid).is_some_and(|(newest, _)| newest >= version))
            && self
                .newest
                .iter()
                .all(|(uid, &(newest, exists))| !exists || listed.contains_key(uid) || newest > version(list))
    }
}

impl Recorder {
    #[track_caller]
    pub(super) fn start(client: Client, collection: String) -> Self {
        let list = client.call("GET", &collection, JSON, None);
        let (writer, tape) = watch::channel(Tape::default());
        writer.send_modify(|tape| items(&list).for_each(|object| tape.add(object, true)));
        let path = format!("{collection}?watch=true&resourceVersion={}", version(&list));
        let mut events = Events::new(RUNTIME.block_on(client.open("GET", &path, JSON, None)));
        let task = RUNTIME.spawn(async move {
            while let Some(event) = events.next().await.filter(|event| event["type"] != "ERROR") {
                writer.send_modify(|tape| tape.add(&event["object"], event["type"] != "DELETED"));
            }
        });
        Self { client, collection, tape, task: task.abort_handle() }
    }

    /// Catches up with the server first. A deleted object's last version is included.
    #[track_caller]
    pub fn stop(mut self) -> Vec<Value> {
        let list = self.client.call("GET", &self.collection, JSON, None);
        let caught_up = self.tape.wait_for(|tape| tape.has_reached(&list));
        let tape = RUNTIME.block_on(async { tokio::time::timeout(Duration::from_secs(60), caught_up).await });
        tape.expect("the recorder fell behind").expect("the recorder's watch ended early").versions.clone()
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.task.abort();
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list["items"].as_array().into_iter().flatten()
}

fn version(object: &Value) -> u64 {
    object["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap()
}
