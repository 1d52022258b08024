//! Whether a canary's pods are healthy, and stay so.

use std::convert::Infallible;
use std::time::Duration;

use serde_json::Value;
use tokio::time::sleep;
use towline_render::{Diagnostic, ObjectId, Policy};

use super::Site;
use crate::cluster::{Collection, PodQuery};
use crate::object::Meta;
use crate::object::kinds::{self, restarts};
use crate::observe::{Written, await_written};
use crate::record::Record;
use crate::report::{Error, Failure};

const POLL: Duration = Duration::from_secs(2);
const LOG_LINES: usize = 10;

async fn read(site: Site<'_>, id: &ObjectId) -> Result<(Value, Vec<Value>), Error> {
    let live = site.api.get(&Collection::of(id), &id.name).await?.filter(|live| site.app.owns_as_canary(live));
    let found = live.and_then(|live| Some((PodQuery::of(id, &live)?, live)));
    let (query, live) = found.ok_or_else(|| Error::Unavailable(Diagnostic::new(format!("{id} has been deleted"))))?;
    Ok((live, query.list(site.api).await?))
}

/// Returns once all of the canary's Deployments are healthy, by the rules of those that they stand in for.
pub(crate) async fn await_pods(site: Site<'_>, record: &Record) -> Result<(), Error> {
    let mut written = Vec::new();
    for workload in &site.canary.progress.workloads {
        let policy = record.item(&workload.stable).map_or_else(Policy::default, |item| item.policy.clone());
        let (live, _) = read(site, &workload.canary).await?;
        if live["spec"]["replicas"] == 0 {
            return Err(Error::Unavailable(Diagnostic::new(format!("{} has been scaled to zero", workload.canary))));
        }
        written.push(Written::new(Collection::of(&workload.canary), live, &policy));
    }
    await_written(site.api, site.settings, &written).await.map(drop)
}

impl Site<'_> {
    /// Fails if a pod has restarted, which its readiness no longer shows a moment later.
    pub async fn require_steady(self, record: &Record) -> Result<(), Error> {
        let mut is_short = false;
        for id in self.canary.progress.workloads.iter().map(|workload| &workload.canary) {
            let (live, pods) = read(self, id).await?;
            if let Some(pod) = pods.iter().find(|pod| !pod.is_terminating() && restarts(pod) > 0) {
                return Err(Error::Incomplete(vec![self.explain_restart(id, pod).await]));
            }
            let ready = pods.iter().filter(|pod| pod.holds("Ready").is_some() && !pod.is_terminating()).count();
            is_short |= (ready as u64) < live["spec"]["replicas"].count().max(1);
        }
        if is_short { await_pods(self, record).await } else { Ok(()) }
    }

    async fn explain_restart(self, id: &ObjectId, pod: &Value) -> Failure {
        let status = kinds::container_statuses(pod).max_by_key(|status| status["restartCount"].count());
        let status = status.unwrap_or(&Value::Null);
        let (container, ended) = (status["name"].text(), &status["lastState"]["terminated"]);
        let pods = Collection::pods(id.namespace.as_deref());
        let log = self.api.log_tail((&pods, pod.name()), container, true, LOG_LINES).await.unwrap_or_default();
        let how = format!("ended with exit code {} ({})", ended["exitCode"], ended["reason"].text());
        Failure {
            cause: Some(format!("pod {}, container {container}: {how}", pod.name())),
            log: self.api.events.redactor.scrub(&log).lines().map(Into::into).collect(),
            ..Failure::new(id, format!("a pod of {id} has restarted"))
        }
    }
}

/// Ends only when the canary's pods have failed.
pub(crate) async fn watch_pods(site: Site<'_>, record: &Record) -> Result<Infallible, Error> {
    loop {
        sleep(POLL).await;
        site.require_steady(record).await?;
    }
}
