//! How an app is doing: the current revision, held against the live cluster.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use futures::future::{join_all, try_join_all};
use serde_json::Value;
use towline_render::{Header, ObjectId};

use super::endpoints::{read_declared, read_endpoints};
use crate::cluster::{Api, Collection, Filter, PodQuery, is_pod_of};
use crate::object::{Health, Meta, Selector, State, kinds};
use crate::observe::{Observer, Subject, Thresholds};
use crate::plan::{Inspection, Write, inspect};
use crate::record::{EarlierContainer, wait_for_other_runs};
use crate::report::{Action, Canary, Error, Note, ObjectStatus, Pod, Revision, Status};

pub(crate) async fn status(api: &Api, header: &Header, targets: &[String]) -> Result<Status, Error> {
    api.unless_cancelled(report(api, &inspect(api, header, targets).await?, &HashMap::new())).await
}

pub(crate) async fn await_status(api: &Api, header: &Header, targets: &[String], drain: bool) -> Result<Status, Error> {
    let mut app = inspect(api, header, targets).await?;
    if app.record.is_open() {
        api.unless_cancelled(async { Ok(wait_for_other_runs(api, &app.terms.app).await?) }).await?;
        app = inspect(api, header, targets).await?;
    }
    let observer = Observer::new(api, Thresholds::new(&app.terms.settings, drain), app.subjects());
    let ids: Vec<_> = app.objects.iter().map(|one| &one.desired.id).filter(|id| observer.watches(id)).collect();
    let awaited = observer.require_health(&ids, "interrupted").await?;
    if observer.has_waited() {
        app = inspect(api, header, targets).await?;
    }
    let status = api.unless_cancelled(report(api, &app, &awaited)).await?;
    if status.healthy && status.problems().is_empty() { Ok(status) } else { Err(Error::Unhealthy(status.into())) }
}

#[derive(Clone, Default)]
struct Containers {
    images: Vec<String>,
    restarts: Option<u64>,
    pods: Vec<Pod>,
}

fn by_name<'a>(api: &Api, pods: impl Iterator<Item = &'a Value>) -> Vec<Pod> {
    let mut pods = Vec::from_iter(pods.map(|pod| Pod::new(pod, &api.events.redactor)));
    pods.sort_by(|one, other| one.name.cmp(&other.name));
    pods
}

/// For each workload that exists.
async fn containers(api: &Api, app: &Inspection) -> Result<HashMap<ObjectId, Containers>, Error> {
    let workloads = read_declared(api, &app.terms.app, app.objects.iter(), kinds::is_workload).await?;
    let mut selectors: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let mut lists = HashSet::new();
    for (id, live) in &workloads {
        match Selector::parse(&live["spec"]["selector"]) {
            selector if selector.is_empty() => {
                lists.extend(PodQuery::of(id, live).map(|one| (one.collection, one.filter)))
            }
            selector => selectors.entry(id.namespace.as_deref()).or_default().push(selector),
        }
    }
    for (namespace, selectors) in selectors {
        let filters = kinds::merge_selectors(&selectors).0.into_iter().map(|one| Filter::labels(one.to_string()));
        lists.extend(filters.map(|filter| (Collection::pods(namespace), filter)));
    }
    let mut reads = Vec::new();
    for (pods, filter) in &lists {
        reads.push(api.list_if_possible(pods, filter));
    }
    let lists = join_all(reads).await;
    let pods: HashMap<_, _> = lists.iter().flatten().flatten().map(|pod| (pod.uid(), pod)).collect();
    let describe = |(id, live): (&ObjectId, &Value)| {
        let own =
            pods.values().filter(|pod| id.namespace.as_deref() == Some(pod.meta("namespace")) && is_pod_of(id, pod));
        let earlier = app.record.item(id).map_or(&[][..], |item| &item.workload.containers);
        let images = images(kinds::pod_template(id, live).unwrap_or(live), own.clone().copied(), earlier);
        let images = images.iter().map(|image| api.events.redactor.scrub(image)).collect();
        let restarts = own.clone().map(|pod| kinds::restarts(pod)).reduce(u64::saturating_add);
        (id.clone(), Containers { images, restarts, pods: by_name(api, own.copied()) })
    };
    Ok(workloads.iter().map(describe).collect())
}

/// For each container of the template, every image that it runs with, the declared one first.
fn images<'a>(
    template: &'a Value,
    pods: impl Iterator<Item = &'a Value> + Clone,
    earlier: &'a [EarlierContainer],
) -> Vec<&'a str> {
    let pods = pods.filter(|pod| !kinds::has_ended(pod) && !pod.is_terminating());
    let of = |declared: &'a Value| {
        let (name, image) = (declared["name"].text(), declared["image"].text());
        let runs = |pod: &'a Value| match earlier.iter().find(|one| one.name == name && one.is_outdated_in(pod)) {
            Some(earlier) => Some(earlier.image.as_str()),
            None => kinds::lasting_containers(pod).find(|one| one["name"] == name)?["image"].as_str(),
        };
        let running: BTreeSet<_> = pods.clone().filter_map(runs).map(|running| (running != image, running)).collect();
        if running.is_empty() { vec![image] } else { running.into_iter().map(|(_, running)| running).collect() }
    };
    kinds::lasting_containers(template).flat_map(of).collect()
}

async fn of_canary(api: &Api, app: &Inspection, id: &ObjectId, target: Option<String>) -> Result<ObjectStatus, Error> {
    let (deployments, missing) = (Collection::of(id), ObjectStatus::missing(id.clone(), target, "it does not exist"));
    let live = api.get(&deployments, &id.name).await?.filter(|live| app.terms.app.owns_as_canary(live));
    let Some((query, live)) = live.and_then(|live| Some((PodQuery::of(id, &live)?, live))) else { return Ok(missing) };
    let subjects = Vec::from_iter(Subject::new(&deployments, &live, &Default::default()));
    let observer = Observer::new(api, Thresholds::for_one_look(&app.terms.settings), subjects);
    observer.prepare(id).await?;
    let (health, pods) = (observer.look(id).await.health, query.list(api).await?);
    let scrub = |text: &str| api.events.redactor.scrub(text);
    Ok(ObjectStatus {
        health: Health { reason: scrub(&health.reason), ..health },
        images: images(&live["spec"]["template"], pods.iter(), &[]).into_iter().map(scrub).collect(),
        restarts: pods.iter().map(kinds::restarts).reduce(u64::saturating_add),
        pods: by_name(api, pods.iter()),
        ..missing
    })
}

/// A health that was `awaited` is not looked at again: a single look knows less.
async fn report(api: &Api, app: &Inspection, awaited: &HashMap<ObjectId, Health>) -> Result<Status, Error> {
    let Inspection { terms, record, .. } = app;
    let observer = &Observer::new(api, Thresholds::for_one_look(&terms.settings), app.subjects());
    let (containers, endpoints) =
        futures::join!(containers(api, app), read_endpoints(api, terms, &app.cluster, app.objects.iter()));
    let (containers, endpoints) = (&containers?, endpoints?);
    let canary = record.canary.as_ref().map(|canary| canary.progress.clone());
    let is_on_trial = canary.as_ref().is_some_and(Canary::is_on_trial);
    let is_held_back = |id: &ObjectId| is_on_trial && record.item(id).is_some_and(|item| item.unproven);
    let mut objects = try_join_all(app.objects.iter().map(|Write { desired, decision, .. }| async move {
        let look = || async {
            observer.prepare(&desired.id).await?;
            Ok::<_, Error>(observer.look(&desired.id).await)
        };
        let mut old_pods = 0;
        let health = match (&decision.seen, decision.change.action, decision.blockers.first()) {
            (None, Action::Unchanged, None) => Health::new(State::Ready, "completed, and cleaned up since"),
            (None, ..) if is_held_back(&desired.id) => Health::new(State::Idle, "it comes once the canary has passed"),
            (None, ..) => Health::new(State::Missing, "it does not exist"),
            (_, Action::Unchanged, Some(blocker)) => Health::new(State::Missing, &blocker.diagnostic.message),
            _ if let Some(health) = awaited.get(&desired.id) => {
                // Only a partition, a pause or `OnDelete` ends a wait with old pods left.
                if health.replicas.is_some_and(|replicas| replicas.updated < replicas.wanted) {
                    old_pods = look().await?.old_pods_serving;
                }
                health.clone()
            }
            _ => {
                let verdict = look().await?;
                old_pods = verdict.old_pods_serving;
                verdict.health
            }
        };
        // The pods and their controller's count are read at different moments.
        let old_ready = health.replicas.map_or(0, |replicas| replicas.ready.min(old_pods as u64));
        let health = Health { reason: api.events.redactor.scrub(&health.reason), ..health };
        // A failed Job has a diff only because it is to run again, and a rollback leaves Jobs as they are on purpose.
        let is_rerun = desired.is_job()
            && (health.state == State::Failed || record.current().is_some_and(Revision::is_finished_rollback));
        let drift =
            decision.seen.is_some() && !decision.change.diff.is_empty() && !is_rerun && !is_held_back(&desired.id);
        let (object, target) = (desired.id.clone(), desired.origin.name.clone());
        let added = |note: &Note| if let Note::HandAdded { field, .. } = note { Some(field.clone()) } else { None };
        let added = decision.change.notes.iter().filter_map(added).collect();
        let Containers { images, restarts, pods } = containers.get(&object).cloned().unwrap_or_default();
        Ok::<_, Error>(ObjectStatus { object, target, health, old_ready, drift, added, images, restarts, pods })
    }))
    .await?;
    objects.extend(app.unserved.iter().map(|entry| {
        ObjectStatus::missing(entry.object.id(), entry.origin.name.clone(), "the cluster no longer has its kind")
    }));
    for workload in canary.iter().flat_map(|canary| &canary.workloads) {
        if let Some(position) = objects.iter().position(|one| one.object == workload.stable) {
            let row = of_canary(api, app, &workload.canary, objects[position].target.clone()).await?;
            objects.insert(position + 1, row);
        }
    }
    let revision = record.current().map(Revision::shown);
    // After a run that did not end well, a healthy object that differs is still the old version.
    let is_delivered = revision.as_ref().is_some_and(Revision::is_delivered);
    if !revision.as_ref().is_some_and(Revision::is_finished_rollback) {
        let changes = app.commands.iter().filter_map(|command| command.change.as_ref());
        objects.extend(changes.filter(|change| change.action.is_change()).map(|change| {
            ObjectStatus::missing(change.object.clone(), change.target.clone(), "it is due, and has not succeeded")
        }));
    }
    let owes_hooks = record.inventory.iter().flat_map(|item| &item.hook).any(|hook| !hook.owes.is_empty());
    let holds_something = !objects.is_empty() || !app.commands.is_empty();
    Ok(Status {
        app: terms.app.clone(),
        environment: record.declaration.environment.clone(),
        revision,
        hold: record.hold.clone(),
        healthy: holds_something
            && canary.is_none()
            && !owes_hooks
            && objects.iter().all(|object| object.health.state.is_settled() && (is_delivered || !object.drift)),
        canary,
        objects,
        endpoints,
        kept: app.kept.clone(),
    })
}
