//! One writer at a time: a Lease that names its holder, is renewed, and expires when its holder dies.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::StreamExt as _;
use futures::stream::FuturesUnordered;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use super::{MANAGER, RECORD_LABEL};
use crate::cluster::{
    Api, Collection, Commit, Filter, Precondition, Propagation, Resource, WatchEvent, Watcher, WriteGate,
};
use crate::object::{AppId, Meta};
use crate::report::{Cause, Error, Event, RequestError};

const LEASE: Duration = Duration::from_secs(15);
const RENEW_EVERY: Duration = Duration::from_secs(3);
/// No write starts this long after the last renewal was sent. The rest of the lease is for writes in flight.
const OVERDUE: Duration = Duration::from_secs(10);

/// How long a run that has stopped waits for the answers to its last writes.
const LAST_ANSWERS: Duration = Duration::from_secs(10);

/// A Lease that looks old is still watched for one renewal, since a gateway's clock may be ahead of the server's.
const SHORTEST_WATCH: Duration = Duration::from_secs(5);

/// A held lock. Dropping it stops the renewals, so that it expires; [`Lock::release`] frees it at once.
pub(crate) struct Lock {
    lease: Lease,
    uid: String,
    gate: WriteGate,
    /// Another run held it when we came, so whatever was planned before may be out of date.
    pub was_contended: bool,
    renewal: AbortOnDropHandle<()>,
    has_given_up: AtomicBool,
}

#[derive(Clone)]
struct Lease {
    api: Api,
    leases: Collection,
    app: String,
    name: String,
    holder: String,
}

enum WaitEnd {
    Free,
    /// An attempt of ours took it, and its reply was lost.
    Ours(Value),
    Expired(Value),
}

impl Lock {
    pub async fn acquire(api: &Api, app: &AppId) -> Result<Self, Error> {
        let lease = Lease::new(api, app, format!("{} (run {:08x})", api.author.name, fastrand::u32(..)));
        let mut other_holder = None;
        match lease.take(&mut other_holder).await {
            Ok((held, sent)) => {
                let (open_until, gate) = watch::channel(Some(sent + OVERDUE));
                let (renewed, gate) = (lease.clone(), WriteGate::new(gate));
                let renewal = tokio::spawn(async move { keep_renewing(|| renewed.renew(), open_until, sent).await });
                let renewal = AbortOnDropHandle::new(renewal);
                Ok(Self {
                    lease,
                    uid: held.uid().into(),
                    gate,
                    was_contended: other_holder.is_some(),
                    renewal,
                    has_given_up: false.into(),
                })
            }
            Err(error) => match (&error.cause, other_holder) {
                (Cause::Deadline(_), Some(holder)) => Err(Error::Locked { holder }),
                _ => Err(error.into()),
            },
        }
    }

    /// The same cluster, with writes allowed only while this lock is held.
    pub fn guard(&self, api: &Api) -> Api {
        Api { gate: Some(self.gate.clone()), ..api.clone() }
    }

    pub async fn lost(&self) {
        self.gate.closed().await;
    }

    /// Returns whether every write that was sent under this lock has been answered.
    pub async fn await_answers(&self) -> bool {
        let patience = if self.has_given_up.load(Ordering::Relaxed) { Duration::ZERO } else { LAST_ANSWERS };
        let is_answered = timeout(patience, self.gate.in_flight.wait()).await.is_ok();
        self.has_given_up.store(!is_answered, Ordering::Relaxed);
        is_answered
    }

    /// A lock that cannot be released expires, so failing to is no error.
    pub async fn release(self) {
        if !self.await_answers().await {
            return self
                .lease
                .api
                .events
                .warn("a write was not answered and may still arrive, so the lock is left to expire");
        }
        // A takeover replaces the Lease with a new one, so the uid is enough to spare another run's lock.
        let api = self.lease.api.with_deadline(Duration::from_secs(5));
        drop(self.renewal);
        let _ = Lease { api, ..self.lease }.delete(Precondition { uid: &self.uid, version: None }).await;
    }
}

impl Lease {
    fn new(api: &Api, app: &AppId, holder: String) -> Self {
        Self {
            api: Api { urgent: true, gate: None, ..api.clone() },
            leases: Resource::built_in("coordination.k8s.io/v1", "Lease", "leases", true).within(Some(&app.namespace)),
            app: app.name.clone(),
            name: format!("towline.{}", app.name),
            holder,
        }
    }

    /// Returns the Lease, and when the request that made it was first sent.
    async fn take(&self, other_holder: &mut Option<String>) -> Result<(Value, Instant), RequestError> {
        loop {
            let sent = Instant::now();
            let spec = json!({"holderIdentity": self.holder, "leaseDurationSeconds": LEASE.as_secs(), "acquireTime": now(), "renewTime": now()});
            let metadata = json!({"name": self.name, "labels": {RECORD_LABEL: self.app}});
            let lease =
                json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": spec});
            match self.api.create(&self.leases, &lease, MANAGER, Commit::Store).await {
                Err(error) if error.is_conflict() => {}
                result => return Ok((result?, sent)),
            }
            match self.wait_until_free(other_holder).await? {
                WaitEnd::Free => {}
                WaitEnd::Ours(lease) => return Ok((lease, sent)),
                // With the version as a precondition, a renewal that the watch missed defeats this delete.
                WaitEnd::Expired(lease) => {
                    self.delete(Precondition { uid: lease.uid(), version: Some(lease.version()) }).await?
                }
            }
        }
    }

    async fn wait_until_free(&self, other_holder: &mut Option<String>) -> Result<WaitEnd, RequestError> {
        let mut watcher = Watcher::new(&self.api, self.leases.clone(), Filter::name(&self.name));
        let mut held: Option<(Value, Instant)> = None;
        loop {
            let expiry = held.as_ref().map_or(self.api.deadline.at() + LEASE, |(_, expiry)| *expiry);
            let lease = match timeout_at(expiry.min(self.api.deadline.at()), watcher.next()).await {
                Ok(update) => match update? {
                    WatchEvent::Listed { objects, .. } => {
                        objects.first().map(|lease| lease.parse(&self.leases.resource))
                    }
                    WatchEvent::Changed(lease) => Some(lease),
                    WatchEvent::Deleted(_) => None,
                },
                Err(_) if Instant::now() < expiry => {
                    return Err(RequestError { request: "take the lock".into(), cause: Cause::Deadline(None) });
                }
                Err(_) => return Ok(held.map_or(WaitEnd::Free, |(lease, _)| WaitEnd::Expired(lease))),
            };
            let Some(lease) = lease else { return Ok(WaitEnd::Free) };
            let holder = lease["spec"]["holderIdentity"].text();
            if holder == self.holder {
                return Ok(WaitEnd::Ours(lease));
            }
            if other_holder.as_deref() != Some(holder) {
                self.api.events.emit(|about| Event::WaitingForLock { about, holder: holder.into() });
                *other_holder = Some(holder.into());
            }
            held = Some(with_expiry(lease, held, self.api.cluster.server_time()));
        }
    }

    async fn renew(&self) -> Result<(), RequestError> {
        let patch = json!([
            {"op": "test", "path": "/spec/holderIdentity", "value": self.holder},
            {"op": "replace", "path": "/spec/renewTime", "value": now()},
        ]);
        let api = Api { needs_own_connection: true, ..self.api.with_deadline(OVERDUE) };
        api.patch(&self.leases, (&self.name, &patch), MANAGER, Commit::Store).await.map(drop)
    }

    async fn delete(&self, precondition: Precondition<'_>) -> Result<(), RequestError> {
        match self.api.delete(&self.leases, (&self.name, precondition), Propagation::Background, Commit::Store).await {
            Err(error) if !error.is_conflict() => Err(error),
            _ => Ok(()),
        }
    }
}

/// Renewals overlap, so that neither a slow admission webhook nor one lost request lets the lease run out.
async fn keep_renewing<F: Future<Output = Result<(), RequestError>>>(
    renew: impl Fn() -> F,
    open_until: watch::Sender<Option<Instant>>,
    taken: Instant,
) {
    let (mut due, mut under_way) = (taken + RENEW_EVERY, FuturesUnordered::new());
    loop {
        tokio::select! {
            () = sleep_until(due) => {
                let (sent, reply) = (Instant::now(), renew());
                due = sent + RENEW_EVERY;
                under_way.push(async move { reply.await.map(|()| sent) });
            }
            Some(renewal) = under_way.next() => match renewal {
                Ok(sent) => open_until.send_modify(|until| *until = (*until).max(Some(sent + OVERDUE))),
                Err(error) if error.is_absent() || matches!(error.code(), Some(403 | 422)) => break,
                // While the server is away the lock is neither held nor lost: that shows on its return.
                Err(_) => {}
            },
        }
    }
    open_until.send_replace(None);
}

/// Another run's Lease, and when it may be taken unless it is renewed. `known` is what was seen of it before.
fn with_expiry(lease: Value, known: Option<(Value, Instant)>, server_time: Option<Timestamp>) -> (Value, Instant) {
    let writes = lease["metadata"]["managedFields"].items().iter();
    let written = writes.filter_map(|entry| entry["time"].text().parse::<Timestamp>().ok()).max();
    // Both times are the server's, so no client's clock matters. They are cut to whole seconds.
    let age = server_time.zip(written).and_then(|(now, written)| Duration::try_from(now.duration_since(written)).ok());
    let age = age.unwrap_or_default().saturating_sub(Duration::from_secs(1));
    match known {
        Some(known) if known.0.version() == lease.version() => known,
        Some(_) => (lease, Instant::now() + LEASE),
        None => (lease, Instant::now() + LEASE.saturating_sub(age).max(SHORTEST_WATCH)),
    }
}

/// Waits until no living run holds the lock, and writes nothing.
pub(crate) async fn wait_for_other_runs(api: &Api, app: &AppId) -> Result<(), RequestError> {
    Lease::new(api, app, "nobody".into()).wait_until_free(&mut None).await.map(drop)
}

/// Takes the lock away from whoever holds it, and says who did. A holder that is still alive stops at its next renewal.
pub(crate) async fn remove_lock(api: &Api, app: &AppId) -> Result<Option<String>, RequestError> {
    let lease = Lease::new(api, app, String::new());
    let Some(held) = api.get(&lease.leases, &lease.name).await? else { return Ok(None) };
    lease.delete(Precondition { uid: held.uid(), version: None }).await?;
    Ok(Some(held["spec"]["holderIdentity"].text().into()))
}

fn now() -> String {
    Timestamp::now().strftime("%Y-%m-%dT%H:%M:%S%.6fZ").to_string()
}

#[cfg(test)]
mod tests;
