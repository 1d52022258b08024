//! The check `job`. Its Job is in no record, so it is made to end and to go by itself if this process dies.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::pods::Judged;
use super::{Attempt, Miss, Prepared};
use crate::cluster::{Collection, Commit, Expect, Propagation};
use crate::object::{Meta, State, kinds};
use crate::observe::{Observer, Subject, Thresholds};
use crate::record::Deployed;
use crate::report::Error;

/// How long the Job may outlast the check's deadline, and how long its deletion may take.
const MARGIN: Duration = Duration::from_secs(30);
const SECONDS_TO_LIVE: u64 = 600;

pub(super) async fn attempt(app: &Deployed, check: &Prepared) -> Attempt {
    let (entry, mut job) = check.job().ok_or_else(|| Miss::failed("it has no Job"))?;
    let (api, settings) = (&app.api, &app.record.declaration.settings);
    let jobs = Collection::of(&entry.object.id());
    let (id, variables) = (jobs.id(job.name()), Judged::read(app, &check.check).await?.variables(app).await);
    kinds::redirect_config(&mut job, |config| Some(app.stand_in(config).name.clone()));
    complete(&mut job, &variables, api.deadline.at() - Instant::now() + MARGIN);
    let subject = Subject::new(&jobs, &job, &Default::default());
    let observer = Observer::new(api, Thresholds::new(settings, false), subject.into_iter().collect());
    observer.prepare(&id).await.map_err(Error::from)?;
    observer.follow(&id);
    let created = match api.apply(&jobs, (&job, Expect::Absent), (&settings.field_manager, false), Commit::Store).await
    {
        // A write whose reply was lost is sent again, and then meets what it has created.
        Err(error) if error.is_conflict() => api.get(&jobs, &id.name).await.and_then(|live| live.ok_or(error)),
        result => result,
    };
    let created = created.map_err(Error::from)?;
    observer.wrote(&id, created.clone());
    let health = observer.settled(&id, api.deadline.at()).await;
    if let Err(error) = api.with_deadline(MARGIN).delete_exactly(&jobs, &created, Propagation::Background).await {
        api.events.warn(&error.to_string());
    }
    match health {
        Ok(health) if health.state == State::Ready => Ok(format!("{id} has completed")),
        Ok(health) => Err(Miss::failed(format!("{id} did not run to its end: {}", health.reason))),
        Err(failure) => {
            let log = failure.cause.into_iter().chain(failure.log).chain(failure.events).collect();
            Err(Miss { log, ..Miss::failed(failure.message) })
        }
    }
}

fn complete(job: &mut Value, variables: &[(String, String)], longest: Duration) {
    let own = job["spec"]["activeDeadlineSeconds"].as_u64().unwrap_or(u64::MAX);
    job.put(&["spec", "activeDeadlineSeconds"], own.min(longest.as_secs()));
    job.put(&["spec", "ttlSecondsAfterFinished"], SECONDS_TO_LIVE);
    job.put(&["spec", "suspend"], false);
    for list in ["containers", "initContainers"] {
        let containers = job.pointer_mut(&format!("/spec/template/spec/{list}")).and_then(Value::as_array_mut);
        for container in containers.into_iter().flatten() {
            // They come first, so that the container's own variables can refer to them.
            let own = container["env"].items().to_vec();
            let added = variables.iter().filter(|(name, _)| own.iter().all(|one| one["name"] != **name));
            let added = Vec::from_iter(added.map(|(name, value)| json!({"name": name, "value": value})));
            container.put(&["env"], [added, own].concat());
        }
    }
}
