//! How each canary gets its traffic: by a route's weights, or by being behind the same Services as stable.

use std::collections::BTreeSet;

use serde_json::Value;
use towline_render::{Diagnostic, ObjectId, Role};

use super::Planned;
use super::copies::{copied, service_spec};
use super::workloads::Due;
use crate::canary::{backends, copy_id, undo};
use crate::cluster::{Collection, Filter, PodQuery, is_pod_of};
use crate::object::{Meta, STABLE_TRACK, Selector, TRACK_LABEL, kinds};
use crate::record::{Footprint, Item, NarrowedService, SplitRoute};
use crate::report::{Blocker, CanaryWorkload, Error, Findings, Obstacle};

const TEMPLATE_HASH: &str = "pod-template-hash";

/// One of the app's objects as it is now, were there no canary.
pub(super) struct Neighbour<'a> {
    pub item: &'a Item,
    pub collection: Collection,
    pub live: Value,
}

/// The app's Services and routes, and the policies that may be attached to them, within the targets or not.
pub(super) struct Neighbours<'a>(Vec<Neighbour<'a>>);

impl<'a> Neighbours<'a> {
    pub async fn read(Planned { input, live, .. }: Planned<'a>) -> Result<Self, Error> {
        let is_wanted = |Item { id, policy, .. }: &&Item| {
            let is_policy = id.kind.ends_with("Policy") && !kinds::is_built_in(&id.group);
            let is_own = policy.role == Role::Own && policy.hook.is_none();
            is_own && (is_policy || matches!(id.group_kind(), kinds::SERVICE | kinds::HTTP_ROUTE))
        };
        let mut all = Vec::new();
        for item in input.base.inventory.iter().filter(is_wanted) {
            let Some(resource) = input.baseline.discovery.any_version(&item.api_version, &item.id.kind) else {
                continue;
            };
            let collection = resource.within(item.id.namespace.as_deref());
            let mut found = live.objects.get(&item.id).map(|object| object.parse(&resource));
            if found.is_none() && input.scope.leaves_alone(&item.id) {
                found = input.api.get(&collection, &item.id.name).await?;
                input
                    .base
                    .canary
                    .iter()
                    .zip(&mut found)
                    .for_each(|(canary, live)| undo(&canary.footprint, &item.id, live));
            }
            all.extend(found.filter(|live| input.app().owns(live)).map(|live| Neighbour { item, collection, live }));
        }
        Ok(Self(all))
    }

    pub fn get(&self, id: &ObjectId) -> Option<&Neighbour<'a>> {
        self.0.iter().find(|one| one.item.id == *id)
    }

    fn of_kind(&self, kind: (&str, &str)) -> impl Iterator<Item = &Neighbour<'a>> {
        self.0.iter().filter(move |one| one.item.id.group_kind() == kind)
    }
}

impl Neighbour<'_> {
    fn manager(&self) -> String {
        self.item.written.managers.first().cloned().unwrap_or_else(|| "towline".into())
    }

    fn leads_to(&self, service: &ObjectId) -> bool {
        backends(&self.item.id, &self.live["spec"]["rules"]).any(|backend| backend == *service)
    }

    /// The Services that a policy is attached to, each with its reference.
    pub fn targets(&self) -> impl Iterator<Item = (ObjectId, &Value)> {
        let references = self.live["spec"]["targetRefs"].items().iter().chain([&self.live["spec"]["targetRef"]]);
        let id =
            |one: &Value| ObjectId::new("", kinds::SERVICE.1, self.item.id.namespace.as_deref(), one["name"].text());
        references.filter(|one| one["kind"] == kinds::SERVICE.1).map(move |one| (id(one), one))
    }
}

#[derive(Default)]
pub(super) struct Traffic {
    pub workloads: Vec<CanaryWorkload>,
    /// So far without the Deployments and their config.
    pub footprint: Footprint,
    pub notes: Vec<String>,
}

impl Traffic {
    pub async fn plan(
        planned: Planned<'_>,
        due: &[Due<'_>],
        neighbours: &Neighbours<'_>,
        findings: &mut Findings,
    ) -> Result<Self, Error> {
        let mut traffic = Self::default();
        for one in due {
            let stable = &one.write.desired.id;
            let selects_it = |service: &&Neighbour<'_>| {
                service.item.id.namespace == stable.namespace
                    && kinds::service_selects(&service.live, &one.live["spec"]["template"])
            };
            let services = Vec::from_iter(neighbours.of_kind(kinds::SERVICE).filter(selects_it));
            let routes = match traffic.by_weight(planned, one, &services, neighbours).await? {
                Ok(routes) => routes,
                Err(why) => {
                    traffic.notes.push(format!("The share of {stable} is that of its pods, since {why}."));
                    let unfit =
                        services.iter().find(|service| !serves_both(planned, &service.item.id, &service.live, one));
                    findings.blockers.extend(unfit.map(|service| {
                        let problem =
                            format!("{} cannot lead to the old and the new pods of {stable} at once", service.item.id);
                        let hint = "keep its selector and its target ports as they are, or pass --no-canary";
                        one.write.desired.blocker(Obstacle::Invalid, Diagnostic::new(problem).hint(hint))
                    }));
                    Vec::new()
                }
            };
            findings.blockers.extend(services.iter().find_map(|service| lost_port(planned, service, one)));
            services.iter().for_each(|service| traffic.copy(&service.item.id, &service.collection));
            traffic.note_others(planned, one).await;
            let (canary, replicas) = (copy_id(stable), one.live["spec"]["replicas"].as_u64().unwrap_or(1));
            traffic.workloads.push(CanaryWorkload { stable: stable.clone(), canary, replicas, routes });
        }
        for policy in &neighbours.0 {
            if policy.targets().any(|(service, _)| traffic.footprint.alters(&service)) {
                traffic.copy(&policy.item.id, &policy.collection);
            }
        }
        Ok(traffic)
    }

    fn copy(&mut self, original: &ObjectId, collection: &Collection) {
        if self.footprint.copy_of(original).is_none() {
            self.footprint.copies.push(copied(original, collection));
        }
    }

    /// Returns the routes, or why weights cannot be used.
    async fn by_weight(
        &mut self,
        planned: Planned<'_>,
        due: &Due<'_>,
        services: &[&Neighbour<'_>],
        neighbours: &Neighbours<'_>,
    ) -> Result<Result<Vec<ObjectId>, String>, Error> {
        let (stable, api) = (&due.write.desired.id, planned.input.api);
        let leads_to_it = |route: &&Neighbour<'_>| services.iter().any(|service| route.leads_to(&service.item.id));
        let routes = Vec::from_iter(neighbours.of_kind(kinds::HTTP_ROUTE).filter(leads_to_it));
        if routes.is_empty() {
            return Ok(Err("no HTTPRoute of the app leads to it".into()));
        }
        let (mut narrowed, mut notes) = (Vec::new(), Vec::new());
        for service @ Neighbour { item: Item { id, .. }, live, .. } in services {
            let mut pods = match PodQuery::of(id, live) {
                Some(query) => query.list(api).await?,
                None => Vec::new(),
            };
            pods.retain(|pod| !pod.is_terminating() && !kinds::has_ended(pod) && !is_pod_of(&copy_id(stable), pod));
            let label = match pods.iter().all(|pod| is_pod_of(stable, pod)) {
                false => Err(format!("{id} leads to other pods too")),
                true if service_spec(planned, id, live, &[&due.result]).is_none() => {
                    Err(format!("{id} would not select its new pods"))
                }
                true => stable_label(&due.live, &pods).ok_or("its pods are of several versions".into()),
            };
            match label {
                Ok(label) => narrowed.push(NarrowedService { id: id.clone(), manager: service.manager(), label }),
                Err(why) if routes.iter().any(|route| route.leads_to(id)) => return Ok(Err(why)),
                Err(why) => notes.push(format!("Behind {id}, the canary's share is that of its pods, since {why}.")),
            }
        }
        if narrowed.iter().any(|service| service.label.0 == TEMPLATE_HASH) {
            notes.push(format!(
                "The pods of {stable} do not have the label {TRACK_LABEL} yet, so its Services select their present \
                 version. Nobody must restart it until this canary has ended."
            ));
        }
        for route @ Neighbour { item: Item { id, .. }, collection, live } in &routes {
            if !self.footprint.alters(id) {
                let (api_version, rules) = (collection.resource.api_version(), live["spec"]["rules"].clone());
                self.footprint.routes.push(SplitRoute { id: id.clone(), api_version, manager: route.manager(), rules });
            }
            let grants = planned.input.baseline.discovery.any_version(&format!("{}/v1beta1", id.group), GRANT);
            let elsewhere = narrowed.iter().filter(|one| one.id.namespace != id.namespace && route.leads_to(&one.id));
            for (service, grants) in elsewhere.filter_map(|service| Some((service, grants.as_ref()?))) {
                let grants = grants.within(service.id.namespace.as_deref());
                self.copy(&grants.id(&service.id.name), &grants);
            }
        }
        self.footprint.services.extend(narrowed);
        self.notes.extend(notes);
        Ok(Ok(routes.iter().map(|route| route.item.id.clone()).collect()))
    }

    /// The canary's pods have all labels of stable ones, so that every network policy holds for them.
    async fn note_others(&mut self, planned: Planned<'_>, due: &Due<'_>) {
        let stable = &due.write.desired.id;
        let autoscalers = planned.live.autoscalers.of(stable).map(ToString::to_string);
        if let Some(autoscaler) = BTreeSet::from_iter(autoscalers).pop_first() {
            self.notes.push(format!(
                "{autoscaler} scales stable alone, and counts the canary's pods in its averages. Stable gets its \
                 present count back before the traffic."
            ));
        }
        let budgets = Collection::of(&ObjectId::new(kinds::BUDGET.0, kinds::BUDGET.1, stable.namespace.as_deref(), ""));
        for budget in planned.input.api.list_if_possible(&budgets, &Filter::default()).await.unwrap_or_default() {
            let (selector, labels) =
                (&budget["spec"]["selector"], &due.result["spec"]["template"]["metadata"]["labels"]);
            if selector.is_object() && Selector::parse(selector).matches(labels) {
                self.notes.push(format!("{} counts the canary's pods too.", budgets.id(budget.name())));
            }
        }
    }
}

pub(super) const GRANT: &str = "ReferenceGrant";

/// A label that all stable pods have, and that none of the canary's will.
fn stable_label(deployment: &Value, pods: &[Value]) -> Option<(String, String)> {
    let is_on_all = |key, value| pods.iter().all(|pod| pod.label(key) == Some(value));
    let track = Some((TRACK_LABEL, STABLE_TRACK))
        .filter(|_| deployment["spec"]["template"].label(TRACK_LABEL) == Some(STABLE_TRACK));
    let hash = pods.first().and_then(|pod| Some((TEMPLATE_HASH, pod.label(TEMPLATE_HASH)?)));
    let (key, value) = track.into_iter().chain(hash).find(|(key, value)| is_on_all(key, value))?;
    Some((key.into(), value.into()))
}

/// A target port that is named, and that the new pods no longer have, would get them no traffic at all.
fn lost_port(planned: Planned<'_>, Neighbour { item, live, .. }: &Neighbour<'_>, due: &Due<'_>) -> Option<Blocker> {
    let has = |deployment: &Value, name: &str| {
        let mut ports = kinds::lasting_containers(&deployment["spec"]["template"]).flat_map(|one| one["ports"].items());
        ports.any(|port| port["name"] == name)
    };
    let spec = service_spec(planned, &item.id, live, &[&due.result])?;
    let mut names = spec["ports"].items().iter().filter_map(|port| port["targetPort"].as_str());
    let name = names.find(|name| has(&due.live, name) && !has(&due.result, name))?;
    let problem = Diagnostic::new(format!(
        "{} leads to port `{name}`, which the new pods of {} lack",
        item.id, due.write.desired.id
    ));
    Some(
        due.write
            .desired
            .blocker(Obstacle::Invalid, problem.hint("keep that port's name for this release, or pass --no-canary")),
    )
}

/// Whether the Service, as it is now, would lead to the new pods too.
fn serves_both(planned: Planned<'_>, id: &ObjectId, live: &Value, due: &Due<'_>) -> bool {
    let targets = |spec: &Value| Vec::from_iter(spec["ports"].items().iter().map(|port| port["targetPort"].clone()));
    kinds::service_selects(live, &due.result["spec"]["template"])
        && service_spec(planned, id, live, &[&due.result]).is_some_and(|spec| targets(&spec) == targets(&live["spec"]))
}
