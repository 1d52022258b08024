//! One writer at a time: a Lease that names its holder, is renewed, and expires when its holder dies.

use std::time::Duration;

use futures::StreamExt as _;
use futures::stream::FuturesUnordered;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use super::{MANAGER, RECORD_LABEL};
use crate::app::AppId;
use crate::cluster::{
    Api, Cause, Collection, Commit, Filter, Precondition, Propagation, RequestError, Resource, Update, Watcher,
    WriteGate,
};
use crate::kinds::Meta;
use crate::{Error, Event};

const LEASE: Duration = Duration::from_secs(15);
const RENEW_EVERY: Duration = Duration::from_secs(3);
/// No write starts this long after the last renewal was sent. The rest of the lease is for writes in flight.
const OVERDUE: Duration = Duration::from_secs(10);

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
}

#[derive(Clone)]
struct Lease {
    api: Api,
    leases: Collection,
    app: String,
    name: String,
    holder: String,
}

enum Vacancy {
    Free,
    /// An attempt of ours took it, and its reply was lost.
    Ours(Value),
    Expired(Value),
}

impl Lock {
    pub async fn acquire(api: &Api, app: &AppId, actor: &str) -> Result<Self, Error> {
        let lease = Lease::new(api, app, format!("{actor} (run {:08x})", fastrand::u32(..)));
        let mut other_holder = None;
        match lease.take(&mut other_holder).await {
            Ok((held, sent)) => {
                let (open_until, gate) = watch::channel(Some(sent + OVERDUE));
                let renewal = AbortOnDropHandle::new(tokio::spawn(lease.clone().renew(open_until, sent)));
                Ok(Self { lease, uid: held.uid().into(), gate, was_contended: other_holder.is_some(), renewal })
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
        let _ = self.gate.clone().wait_for(Option::is_none).await;
    }

    /// A lock that cannot be released expires, so failing to is no error.
    pub async fn release(self) {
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
                Vacancy::Free => {}
                Vacancy::Ours(lease) => return Ok((lease, sent)),
                // With the version as a precondition, a renewal that the watch missed defeats this delete.
                Vacancy::Expired(lease) => {
                    self.delete(Precondition { uid: lease.uid(), version: Some(lease.version()) }).await?
                }
            }
        }
    }

    async fn wait_until_free(&self, other_holder: &mut Option<String>) -> Result<Vacancy, RequestError> {
        let mut watcher = Watcher::new(&self.api, self.leases.clone(), Filter::name(&self.name));
        let mut held: Option<(Value, Instant)> = None;
        loop {
            let expiry = held.as_ref().map_or(self.api.deadline.at() + LEASE, |(_, expiry)| *expiry);
            let lease = match timeout_at(expiry.min(self.api.deadline.at()), watcher.next()).await {
                Ok(update) => match update? {
                    Update::Listed { objects, .. } => objects.first().map(|lease| lease.parse(&self.leases.resource)),
                    Update::Changed(lease) => Some(lease),
                    Update::Deleted(_) => None,
                },
                Err(_) if Instant::now() < expiry => {
                    return Err(RequestError { request: "take the lock".into(), cause: Cause::Deadline(None) });
                }
                Err(_) => return Ok(held.map_or(Vacancy::Free, |(lease, _)| Vacancy::Expired(lease))),
            };
            let Some(lease) = lease else { return Ok(Vacancy::Free) };
            let holder = lease["spec"]["holderIdentity"].text();
            if holder == self.holder {
                return Ok(Vacancy::Ours(lease));
            }
            if other_holder.as_deref() != Some(holder) {
                self.api.events.emit(Event::WaitingForLock { holder: holder.into() });
                *other_holder = Some(holder.into());
            }
            if held.as_ref().is_none_or(|(known, _)| known.version() != lease.version()) {
                let age = if held.is_none() { self.age(&lease) } else { Duration::ZERO };
                held = Some((lease, Instant::now() + LEASE.saturating_sub(age).max(SHORTEST_WATCH)));
            }
        }
    }

    /// At least how long ago the Lease was written. Both times are the server's, so no client's clock matters.
    fn age(&self, lease: &Value) -> Duration {
        let writes = lease["metadata"]["managedFields"].items().iter();
        let written = writes.filter_map(|entry| entry["time"].text().parse::<Timestamp>().ok()).max();
        let age = self.api.cluster.server_time().zip(written).map(|(now, written)| now.duration_since(written));
        // The server's times are cut to whole seconds.
        age.and_then(|age| Duration::try_from(age).ok()).unwrap_or_default().saturating_sub(Duration::from_secs(1))
    }

    /// Renewals overlap, so that neither a slow admission webhook nor one lost request lets the lease run out.
    async fn renew(self, open_until: watch::Sender<Option<Instant>>, taken: Instant) {
        let (mut due, mut under_way) = (taken + RENEW_EVERY, FuturesUnordered::new());
        loop {
            tokio::select! {
                () = sleep_until(due) => {
                    due = Instant::now() + RENEW_EVERY;
                    under_way.push(self.renew_once());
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

    /// Returns when the request was first sent.
    async fn renew_once(&self) -> Result<Instant, RequestError> {
        let patch = json!([
            {"op": "test", "path": "/spec/holderIdentity", "value": self.holder},
            {"op": "replace", "path": "/spec/renewTime", "value": now()},
        ]);
        let (api, sent) = (self.api.with_deadline(OVERDUE), Instant::now());
        api.patch(&self.leases, (&self.name, &patch), MANAGER, Commit::Store).await.map(|_| sent)
    }

    async fn delete(&self, precondition: Precondition<'_>) -> Result<(), RequestError> {
        match self.api.delete(&self.leases, (&self.name, precondition), Propagation::Background, Commit::Store).await {
            Err(error) if !error.is_conflict() => Err(error),
            _ => Ok(()),
        }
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
