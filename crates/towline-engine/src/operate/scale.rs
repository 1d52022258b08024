//! Changes to running workloads that the description does not hold: the replica count, and a restart.

use futures::future::{try_join, try_join_all};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};
use towline_render::{Bundle, Conflicts, Diagnostic, Header, ObjectId, Role, Update};

use super::settle::Written;
use super::target::{Fit, Site, collection_of};
use crate::cluster::{Api, Commit, Filter, Resource};
use crate::health::Health;
use crate::kinds::{self, Meta};
use crate::plan::replica_claims::lost_by_scaling;
use crate::record::Item;
use crate::{Blocker, Consent, Error, Failure, Obstacle, Session};

/// Among the default editors, so that the next apply shows the count as drift and takes it back.
const SCALE_MANAGER: &str = "towline-scale";
/// No editor: a restart is no drift, and no apply declares its annotation.
const RESTART_MANAGER: &str = "towline-restart";
const RESTARTED_AT: &str = "towline/restarted-at";

const SCALABLE: Fit = Fit {
    what: "replica count",
    test: |id| {
        matches!(
            id.group_kind(),
            kinds::DEPLOYMENT | kinds::STATEFUL_SET | kinds::REPLICA_SET | kinds::REPLICATION_CONTROLLER
        )
    },
};
const ROLLING: Fit = Fit {
    what: "workload that can be restarted",
    test: |id| matches!(id.group_kind(), kinds::DEPLOYMENT | kinds::STATEFUL_SET | kinds::DAEMON_SET),
};

/// A workload that was scaled or restarted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Adjusted {
    pub object: ObjectId,
    /// `None` if it was not waited for.
    pub health: Option<Health>,
}

/// How [`Session::scale`] goes about it. The default is to wait, and to lose no data.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ScaleOptions {
    /// Wait until the new pods are ready, or the surplus ones are gone.
    pub wait: bool,
    /// Scale down a StatefulSet that deletes the claims of the replicas that go.
    pub allow_data_loss: Consent,
}

impl Default for ScaleOptions {
    fn default() -> Self {
        Self { wait: true, allow_data_loss: Consent::None }
    }
}

impl Session {
    /// Sets the replica count of one workload. It warns where an autoscaler or the next apply would undo that.
    pub async fn scale(
        &self,
        header: &Header,
        target: &str,
        replicas: u32,
        options: &ScaleOptions,
    ) -> Result<Adjusted, Error> {
        let api = self.begin();
        let deployed = self.unless_cancelled(self.deployed(&api, header)).await?;
        let site = deployed.site(&api);
        let item = site.select_one(target, SCALABLE)?;
        let warning = async { Ok(site.what_undoes(item, &site.read_revision().await?, replicas).await) };
        let (live, warning) = self.unless_cancelled(try_join(site.live(item), warning)).await?;
        let mut scaled = live.clone();
        scaled.put(&["spec", "replicas"], replicas);
        if let Some(diagnostic) = lost_by_scaling(&item.id, &live, &scaled)
            && !options.allow_data_loss.covers(&item.id)
        {
            return Err(Error::Blocked(vec![Blocker {
                object: item.id.clone(),
                obstacle: Obstacle::DataLoss,
                diagnostic,
            }]));
        }
        let written = self.adjust(&api, &[(item, live)], json!({"replicas": replicas}), SCALE_MANAGER).await?;
        warning.iter().for_each(|warning| api.events.warn(warning));
        let health = match options.wait {
            true => self.settle(&api, &deployed.record.declaration.settings, &written).await?.pop(),
            false => None,
        };
        Ok(Adjusted { object: item.id.clone(), health })
    }

    /// Replaces the pods of these workloads by a rollout. No targets means all of the app's.
    pub async fn restart(&self, header: &Header, targets: &[String], wait: bool) -> Result<Vec<Adjusted>, Error> {
        let api = self.begin();
        let deployed = self.unless_cancelled(self.deployed(&api, header)).await?;
        let site = deployed.site(&api);
        let items = site.select(targets, ROLLING)?;
        let live = try_join_all(items.iter().map(|item| site.live(item)));
        let (live, _) = self.unless_cancelled(try_join(live, site.read_revision())).await?;
        let workloads: Vec<_> = items.iter().copied().zip(live).collect();
        workloads.iter().try_for_each(|(item, live)| check_rolls(item, live))?;
        // With fractions, so that a second restart within a second is one too.
        let spec = json!({"template": {"metadata": {"annotations": {RESTARTED_AT: Timestamp::now()}}}});
        let written = self.adjust(&api, &workloads, spec, RESTART_MANAGER).await?;
        let settings = &deployed.record.declaration.settings;
        let mut health = if wait { self.settle(&api, settings, &written).await? } else { Vec::new() }.into_iter();
        Ok(items.iter().map(|item| Adjusted { object: item.id.clone(), health: health.next() }).collect())
    }

    /// Patches the spec of one live workload after the other. Once the session is cancelled, no write starts.
    async fn adjust(
        &self,
        api: &Api,
        workloads: &[(&Item, Value)],
        spec: Value,
        manager: &str,
    ) -> Result<Vec<Written>, Error> {
        let mut written = Vec::new();
        for (item, live) in workloads {
            let Some(result) = self.cancel.run_until_cancelled(write(api, item, live, &spec, manager)).await else {
                let mut failure = Failure::of_run(format!("interrupted, so {} may not have been changed", item.id));
                let rest: Vec<_> =
                    workloads.iter().skip(written.len() + 1).map(|(item, _)| item.id.to_string()).collect();
                failure.consequence = (!rest.is_empty()).then(|| format!("Not written: {}", rest.join(", ")));
                return Err(Error::Incomplete(vec![failure]));
            };
            written.push(result?);
        }
        Ok(written)
    }
}

fn check_rolls(item: &Item, live: &Value) -> Result<(), Error> {
    let (why, hint) = match &live["spec"] {
        spec if spec["paused"] == true => ("is paused", "resume it first"),
        spec if spec["updateStrategy"]["type"] == "OnDelete" => {
            ("updates only on delete", "delete its pods one by one")
        }
        _ => return Ok(()),
    };
    Err(Error::Unavailable(Diagnostic::new(format!("{} {why}, so it would not restart", item.id)).hint(hint)))
}

async fn write(api: &Api, item: &Item, live: &Value, spec: &Value, manager: &str) -> Result<Written, Error> {
    // The uid makes it fail on any object but the one whose owner was checked.
    let patch = json!({"metadata": {"uid": live.uid()}, "spec": spec});
    let collection = collection_of(&item.id);
    let object = api.patch(&collection, (&item.id.name, &patch), manager, Commit::Store).await?;
    Ok(Written { collection, object, policy: item.policy.clone() })
}

impl Site<'_> {
    async fn what_undoes(self, item: &Item, bundle: &Bundle, replicas: u32) -> Option<String> {
        let id = &item.id;
        let autoscalers = Resource::built_in("autoscaling/v2", kinds::AUTOSCALER.1, "horizontalpodautoscalers", true);
        let autoscalers =
            self.api.list_if_possible(&autoscalers.within(id.namespace.as_deref()), &Filter::default()).await;
        let scales_it = |autoscaler: &&Value| {
            let target = &autoscaler["spec"]["scaleTargetRef"];
            target["kind"] == *id.kind && target["name"] == *id.name
        };
        match autoscalers.iter().flatten().find(scales_it) {
            Some(autoscaler) if replicas == 0 => {
                return Some(format!("autoscaler {} rests until {id} is scaled up again", autoscaler.name()));
            }
            Some(autoscaler) => {
                return Some(format!("autoscaler {} will change the count of {id} again", autoscaler.name()));
            }
            None if autoscalers.is_none() && item.autoscaled => {
                return Some(format!("an autoscaler will change the count of {id} again"));
            }
            None => {}
        }
        let entry = bundle.entries.iter().find(|entry| entry.object.id() == *id);
        let entry = entry.filter(|entry| entry.policy.update != Update::Never && entry.policy.role != Role::Provide);
        let declared = entry.and_then(|entry| entry.object.json()["spec"]["replicas"].as_u64());
        declared.filter(|declared| *declared != u64::from(replicas)).map(|declared| match bundle.settings.conflicts {
            Conflicts::Stop => {
                format!("the app declares {declared} for {id}, so the next apply will stop at this conflict")
            }
            _ => format!("the next apply will set {id} back to {declared}; change or seed `replicas` to keep a count"),
        })
    }
}
