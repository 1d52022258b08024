//! A delivered app as its record has it, and the way from its own names to its live workloads and their pods.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::future::{join_all, try_join_all};
use serde_json::Value;
use towline_render::{Bundle, Diagnostic, Header, ObjectId, Role};

use super::baseline::{app_id, check_pin, no_such_app, read_record};
use super::canary::CanaryRecord;
use super::format::Record;
use super::item::Item;
use super::lock::wait_for_other_runs;
use super::rebuild::read_or_rebuild;
use crate::cluster::{Api, Collection, PodQuery};
use crate::object::{AppId, Stacks, kinds};
use crate::report::{Error, Pod};

#[derive(Clone)]
pub(crate) struct Deployed {
    pub api: Api,
    pub app: AppId,
    pub record: Arc<Record>,
    /// Its objects stand in for the app's, which is how checks come to judge it.
    pub canary: Option<Arc<CanaryRecord>>,
}

/// The kinds that an operation works on.
#[derive(Clone, Copy)]
pub(crate) struct KindFilter {
    /// Completes "has no ...".
    pub what: &'static str,
    pub test: fn(&ObjectId) -> bool,
}

pub(crate) const WITH_PODS: KindFilter = KindFilter { what: "pods", test: kinds::is_workload };
const SERVICES: KindFilter = KindFilter { what: "Service", test: |id| id.group_kind() == kinds::SERVICE };

impl Deployed {
    pub fn new(api: &Api, app: &AppId, record: impl Into<Arc<Record>>) -> Self {
        Self { api: api.clone(), app: app.clone(), record: record.into(), canary: None }
    }

    /// The canary's copy of an object, or else the object itself.
    pub fn stand_in<'a>(&'a self, id: &'a ObjectId) -> &'a ObjectId {
        self.canary.as_ref().and_then(|canary| canary.footprint.copy_of(id)).unwrap_or(id)
    }

    pub async fn read(api: &Api, header: &Header) -> Result<Self, Error> {
        let app = app_id(&api.cluster, header)?;
        let read = async {
            // The wrong cluster is the better explanation of a missing app.
            let (pin, stored) = futures::join!(check_pin(api, header), read_record(api, &app, header));
            pin.and(stored)?.ok_or_else(|| no_such_app(&app))
        };
        Ok(Self::new(api, &app, api.unless_cancelled(read).await?.record))
    }

    /// As [`Self::read`], once a run that is under way has ended.
    pub async fn read_after_other_runs(api: &Api, header: &Header) -> Result<Self, Error> {
        let deployed = Self::read(api, header).await?;
        if !deployed.record.is_open() {
            return Ok(deployed);
        }
        api.unless_cancelled(async { Ok(wait_for_other_runs(api, &deployed.app).await?) }).await?;
        Self::read(api, header).await
    }

    /// The current revision. From here on, its secrets are hidden in what pods and programs print.
    pub async fn read_revision(&self) -> Result<Bundle, Error> {
        read_or_rebuild(&self.api, &self.app, &self.record).await
    }

    /// Everything that the targets name.
    fn covered(&self, targets: &[String]) -> Result<Vec<&Item>, Diagnostic> {
        let known = self.record.inventory.iter().map(|item| (&item.id, item.origin.as_deref()));
        let selection = Stacks(&self.record.declaration.stacks).select(targets, known)?;
        Ok(self.record.inventory.iter().filter(|item| selection.covers(&item.id, item.origin.as_deref())).collect())
    }

    /// What the targets name of these kinds. Each must name something. No target stands for all.
    pub fn select(&self, targets: &[String], filter: KindFilter) -> Result<Vec<&Item>, Diagnostic> {
        let mut selected: Vec<&Item> = Vec::new();
        for target in if targets.is_empty() { vec![targets] } else { targets.chunks(1).collect() } {
            let name = target.first().unwrap_or(&self.app.name);
            // Plain manifests have no names of their own, so an object's name serves.
            let by_name = || self.record.inventory.iter().filter(|item| item.id.name == *name).collect::<Vec<_>>();
            let mut items = match self.covered(target) {
                Err(error) if by_name().is_empty() => return Err(error.hint(self.choices(filter))),
                result => result.unwrap_or_else(|_| by_name()),
            };
            items.retain(|item| (filter.test)(&item.id));
            if items.is_empty() {
                return Err(Diagnostic::new(format!("`{name}` has no {}", filter.what)).hint(self.choices(filter)));
            }
            items.retain(|item| !selected.contains(item));
            selected.extend(items);
        }
        Ok(selected)
    }

    pub fn select_one(&self, target: &str, filter: KindFilter) -> Result<&Item, Diagnostic> {
        match self.select(&[target.into()], filter)?[..] {
            [item] => Ok(item),
            ref several => Err(ambiguous(target, several)),
        }
    }

    pub fn names(&self, filter: KindFilter) -> BTreeSet<String> {
        let fitting = self.record.inventory.iter().filter(|item| (filter.test)(&item.id));
        fitting.map(|item| item.origin.clone().unwrap_or_else(|| item.id.to_string())).collect()
    }

    fn choices(&self, filter: KindFilter) -> String {
        match Vec::from_iter(self.names(filter)).join(", ") {
            choices if choices.is_empty() => format!("the app has no {} at all", filter.what),
            choices => format!("choose from: {choices}"),
        }
    }

    /// The object, if it exists. One that is no longer the app's is refused.
    pub async fn find(&self, item: &Item) -> Result<Option<Value>, Error> {
        let live = self.api.get(&Collection::of(&item.id), &self.stand_in(&item.id).name).await?;
        if item.policy.role == Role::Own && live.as_ref().is_some_and(|live| !self.app.owns(live)) {
            let problem = Diagnostic::new(format!("{} no longer belongs to app {}", item.id, self.app));
            return Err(Error::Unavailable(problem.hint("a plan shows whose it is")));
        }
        if let Some(live) = &live {
            self.learn_live_secrets(item, live).await;
        }
        Ok(live)
    }

    /// Pods print what they were given, which may have been set by hand or lie in somebody else's Secret.
    async fn learn_live_secrets(&self, item: &Item, live: &Value) {
        let redactor = &self.api.events.redactor;
        let read = kinds::references(&item.id, live).into_iter().filter(|reference| reference.read_by_containers);
        let secrets: BTreeSet<_> =
            read.map(|reference| reference.target).filter(|id| id.group_kind() == kinds::SECRET).collect();
        let reads = secrets.iter().map(|id| async { self.api.get(&Collection::of(id), &id.name).await });
        // One that this account may not read cannot be hidden, and must not keep it from the app's pods.
        for secret in join_all(reads).await.into_iter().flatten().flatten() {
            redactor.learn_object(&secret, &Default::default());
        }
        item.secret.iter().for_each(|fields| redactor.learn_object(live, fields));
    }

    pub async fn live(&self, item: &Item) -> Result<Value, Error> {
        let missing = || {
            Diagnostic::new(format!("{} does not exist", self.stand_in(&item.id)))
                .hint("apply the app to bring it back")
        };
        self.find(item).await?.ok_or_else(|| Error::Unavailable(missing()))
    }

    /// The pods of those of these workloads that exist. At least one must.
    pub async fn queries(&self, items: &[&Item]) -> Result<Vec<PodQuery>, Error> {
        let live = match items {
            [item] => vec![Some(self.live(item).await?)],
            _ => try_join_all(items.iter().map(|item| self.find(item))).await?,
        };
        let queries = items.iter().zip(live).filter_map(|(item, live)| PodQuery::of(self.stand_in(&item.id), &live?));
        let queries: Vec<_> = queries.collect();
        if queries.is_empty() {
            let problem = Diagnostic::new(format!("no pods can be found for {}", listed(items)));
            return Err(Error::Unavailable(problem.hint("`towline status` shows what exists")));
        }
        Ok(queries)
    }

    /// As [`Self::select`] for workloads, where a Service stands for those of the app that are behind it.
    pub async fn workloads(&self, targets: &[String]) -> Result<Vec<&Item>, Error> {
        let mut selected = if targets.is_empty() { self.select(targets, WITH_PODS)? } else { Vec::new() };
        for target in targets.chunks(1) {
            let mut items = match (self.select(target, WITH_PODS), self.select(target, SERVICES)) {
                (Err(_), Ok(services)) => self.behind(&services).await?,
                (items, _) => items?,
            };
            items.retain(|item| !selected.contains(item));
            selected.extend(items);
        }
        Ok(selected)
    }

    async fn behind(&self, services: &[&Item]) -> Result<Vec<&Item>, Error> {
        let live = try_join_all(services.iter().map(|service| self.live(service))).await?;
        let is_near = |item: &&Item| {
            kinds::is_workload(&item.id) && services.iter().any(|one| one.id.namespace == item.id.namespace)
        };
        let workloads = Vec::from_iter(self.record.inventory.iter().filter(is_near));
        let reads = workloads.iter().map(|item| async { self.api.get(&Collection::of(&item.id), &item.id.name).await });
        let objects = try_join_all(Vec::from_iter(reads)).await?;
        let is_behind = |(item, object): &(&Item, Option<Value>)| {
            let template = object.as_ref().and_then(|object| kinds::pod_template(&item.id, object));
            template.is_some_and(|template| live.iter().any(|service| kinds::service_selects(service, template)))
        };
        let behind = Vec::from_iter(workloads.into_iter().zip(objects).filter(is_behind).map(|(item, _)| item));
        if behind.is_empty() {
            let problem = Diagnostic::new(format!("no workload of the app is behind {}", listed(services)));
            return Err(Error::Unavailable(problem.hint(self.choices(WITH_PODS))));
        }
        Ok(behind)
    }

    /// The pods of one workload, the newest first, or those of the workloads behind a Service.
    pub async fn pods(&self, target: &str) -> Result<Vec<Pod>, Error> {
        let targets = [target.into()];
        if let Ok(several @ [_, _, ..]) = self.select(&targets, WITH_PODS).as_deref() {
            return Err(ambiguous(target, several).into());
        }
        let queries = self.queries(&self.workloads(&targets).await?).await?;
        let pods = try_join_all(queries.iter().map(|query| query.list(&self.api))).await?;
        Ok(pods.iter().flatten().map(|pod| Pod::new(pod, &self.api.events.redactor)).collect())
    }
}

pub(crate) fn ambiguous(target: &str, items: &[&Item]) -> Diagnostic {
    Diagnostic::new(format!("`{target}` names several objects")).hint(format!("choose one of: {}", listed(items)))
}

fn listed(items: &[&Item]) -> String {
    items.iter().map(|item| item.id.to_string()).collect::<Vec<_>>().join(", ")
}
