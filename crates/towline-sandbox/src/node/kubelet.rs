//! Gives each pod on the node a task of its own, and keeps what the pods share.

use std::collections::{HashMap, HashSet};
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;
use tokio::sync::watch;
use tokio::task::AbortHandle;

use super::container::Container;
use super::pod::Worker;
use super::registration::NODE;
use crate::api::{self, Api, items, text};
use crate::mirror::{self, Change, Detail};

pub(super) struct Kubelet {
    api: Api,
    /// For pods that do not say.
    linger: Duration,
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
struct Ledger {
    /// By namespace and name.
    pods: HashMap<(String, String), Entry>,
    /// How many pods that never restart each owner has had.
    attempts: HashMap<String, u32>,
    addresses_given: u32,
}

struct Entry {
    uid: String,
    latest: watch::Sender<Arc<Value>>,
    containers: watch::Receiver<Vec<Container>>,
    task: AbortHandle,
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Kubelet {
    pub fn new(api: Api, linger: Duration) -> Arc<Self> {
        Arc::new(Self { api, linger, ledger: Mutex::default() })
    }

    pub async fn run(self: Arc<Self>) {
        let path = format!("/api/v1/pods?fieldSelector=spec.nodeName%3D{NODE}");
        let report = |change| match change {
            Change::Listed(pods) => {
                let present: HashSet<_> = pods.iter().map(key).collect();
                self.ledger().pods.retain(|key, _| present.contains(key));
                pods.into_iter().for_each(|pod| self.observe(pod));
            }
            Change::Written(pod) => self.observe(pod),
            Change::Deleted(pod) => drop(self.ledger().pods.remove(&key(&pod))),
        };
        mirror::follow(&self.api, &path, Detail::Whole, report).await;
    }

    /// The states of a pod's containers, now and as they change.
    pub fn containers(&self, namespace: &str, name: &str) -> Option<watch::Receiver<Vec<Container>>> {
        self.ledger().pods.get(&(namespace.to_owned(), name.to_owned())).map(|entry| entry.containers.clone())
    }

    fn observe(&self, mut pod: Value) {
        // Half of a pod's size, and of no use here.
        for (part, field) in [("metadata", "managedFields"), ("status", "containerStatuses"), ("spec", "tolerations")] {
            pod.get_mut(part).and_then(Value::as_object_mut).and_then(|part| part.remove(field));
        }
        let (key, uid, pod) = (key(&pod), api::uid(&pod).to_owned(), Arc::new(pod));
        let mut ledger = self.ledger();
        if let Some(entry) = ledger.pods.get(&key).filter(|entry| entry.uid == uid) {
            entry.latest.send_replace(pod);
            return;
        }
        let (address, earlier_attempts) = (ledger.next_address(), ledger.count_attempt(&pod));
        let (latest, updates) = watch::channel(pod);
        let worker = Worker::new(self.api.clone(), self.linger, updates, address, earlier_attempts);
        let containers = worker.subscribe();
        ledger.pods.insert(key, Entry { uid, latest, containers, task: tokio::spawn(worker.run()).abort_handle() });
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock()
    }
}

impl Ledger {
    /// Endpoints may not be on loopback, so pods get addresses from 198.18.0.0/15, which is reserved for tests.
    fn next_address(&mut self) -> Ipv4Addr {
        self.addresses_given = self.addresses_given % 130_000 + 1;
        Ipv4Addr::from_bits(Ipv4Addr::new(198, 18, 0, 1).to_bits() + self.addresses_given)
    }

    /// A pod that never restarts is retried as a new pod of the same owner. Gives the number of those before it.
    fn count_attempt(&mut self, pod: &Value) -> u32 {
        let owner = items(&pod["metadata"]["ownerReferences"]).first();
        let Some(owner) = owner.filter(|_| pod["spec"]["restartPolicy"] == "Never") else { return 0 };
        let attempts = self.attempts.entry(text(&owner["uid"]).to_owned()).or_default();
        std::mem::replace(attempts, attempts.saturating_add(1))
    }
}

fn key(pod: &Value) -> (String, String) {
    (api::namespace(pod).to_owned(), api::name(pod).to_owned())
}
