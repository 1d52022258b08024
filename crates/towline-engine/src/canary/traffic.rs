//! The passing changes to the app's own Services and routes.

use std::time::Duration;

use futures::future::try_join_all;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until};
use towline_render::{Diagnostic, ObjectId, Policy};

use super::Site;
use super::weights::{split, unsplit};
use crate::cluster::{Collection, Commit, Expect, Filter, Resource};
use crate::object::{Meta, State, kinds, owners};
use crate::observe::{Written, await_written};
use crate::record::{Footprint, NarrowedService, SplitRoute};
use crate::report::Error;

const POLL: Duration = Duration::from_millis(250);

/// Makes a live object what it would be without the canary.
pub(crate) fn undo(footprint: &Footprint, id: &ObjectId, live: &mut Value) {
    for service in footprint.services.iter().filter(|service| service.id == *id) {
        live.put(&["spec", "selector"], selector(service, &live["spec"]["selector"], false));
    }
    for route in footprint.routes.iter().filter(|route| route.id == *id) {
        live.put(&["spec", "rules"], unsplit(route, &live["spec"]["rules"], footprint));
    }
}

fn selector(NarrowedService { label: (key, value), .. }: &NarrowedService, live: &Value, is_narrow: bool) -> Value {
    let mut selector = live.clone();
    if is_narrow {
        selector.put(&[key], value.as_str());
    } else if live[key] == **value {
        selector.pluck(&[key]);
    }
    selector
}

impl Site<'_> {
    /// Keeps the canary's pods out of the app's Services.
    pub async fn narrow(self) -> Result<(), Error> {
        for service in &self.canary.footprint.services {
            self.select(service, true).await?.ok_or_else(|| gone(&service.id))?;
        }
        Ok(())
    }

    pub async fn widen(self, which: impl Fn(&NarrowedService) -> bool) -> Result<(), Error> {
        for service in self.canary.footprint.services.iter().filter(|service| which(service)) {
            self.select(service, false).await?;
        }
        Ok(())
    }

    async fn select(self, service: &NarrowedService, is_narrow: bool) -> Result<Option<Value>, Error> {
        let target = (&Collection::of(&service.id), service.id.name.as_str(), service.manager.as_str());
        self.edit(target, "selector", |live| selector(service, live, is_narrow), Commit::Store).await
    }

    /// Returns once the gateway sends this share to the canary. The proxies learn of its Services first.
    pub async fn send(self, percent: u8) -> Result<(), Error> {
        let footprint = &self.canary.footprint;
        if footprint.routes.is_empty() {
            return Ok(());
        }
        let copies = footprint.services.iter().filter_map(|service| footprint.copy_of(&service.id));
        try_join_all(copies.map(|service| self.await_endpoints(service))).await?;
        let mut is_new = false;
        for route in &footprint.routes {
            let live = self.api.get(&route.collection(), &route.id.name).await?.ok_or_else(|| gone(&route.id))?;
            is_new |= unsplit(route, &live["spec"]["rules"], footprint) == live["spec"]["rules"];
        }
        for percent in (is_new && percent > 0).then_some(0).into_iter().chain([percent]) {
            let mut written = Vec::new();
            for route in &footprint.routes {
                let live = self.weigh(route, Some(percent), Commit::Store).await?.ok_or_else(|| gone(&route.id))?;
                written.push(Written::new(route.collection(), live, &Policy::default()));
            }
            let health = await_written(self.api, self.settings, &written).await?;
            if let Some((route, _)) =
                footprint.routes.iter().zip(health).find(|(_, health)| health.state != State::Ready)
            {
                let problem =
                    format!("no gateway has accepted the weights of {}, so the canary gets no traffic", route.id);
                return Err(Error::Unavailable(Diagnostic::new(problem)));
            }
            self.settle().await;
        }
        Ok(())
    }

    /// Takes the canary out of these routes. A gateway that does not say so must not keep a bad canary alive.
    pub async fn withdraw(self, which: impl Fn(&SplitRoute) -> bool) -> Result<(), Error> {
        let mut written = Vec::new();
        for route in self.canary.footprint.routes.iter().filter(|route| which(route)) {
            let live = self.weigh(route, None, Commit::Store).await?;
            written.extend(live.map(|live| Written::new(route.collection(), live, &Policy::default())));
        }
        let patience = Duration::from_secs(self.settings.status_wait_seconds.saturating_add(5));
        if let Err(error) = await_written(&self.api.with_deadline(patience), self.settings, &written).await {
            self.api.events.warn(&error.to_string());
        }
        Ok(())
    }

    /// `None` leaves the canary out.
    pub async fn weigh(self, route: &SplitRoute, percent: Option<u8>, commit: Commit) -> Result<Option<Value>, Error> {
        let footprint = &self.canary.footprint;
        let change = |live: &Value| {
            let rules = unsplit(route, live, footprint);
            percent.map(|percent| split(&route.id, &rules, footprint, percent)).unwrap_or(rules)
        };
        self.edit((&route.collection(), &route.id.name, &route.manager), "rules", change, commit).await
    }

    pub(super) async fn settle(self) {
        let settled = Instant::now() + Duration::from_secs(self.canary.settle_seconds.min(1 << 24));
        sleep_until(settled.min(self.api.deadline.at())).await;
    }

    /// An account that may not read endpoints has only the time to settle.
    async fn await_endpoints(self, service: &ObjectId) -> Result<(), Error> {
        let slices = Resource::built_in("discovery.k8s.io/v1", "EndpointSlice", "endpointslices", true);
        let slices = slices.within(service.namespace.as_deref());
        let filter = Filter::labels(format!("kubernetes.io/service-name={}", service.name));
        let has_ready =
            |slice: &Value| slice["endpoints"].items().iter().any(|one| one["conditions"]["ready"] != false);
        let wait = async {
            while self.api.list_if_possible(&slices, &filter).await.is_some_and(|all| !all.iter().any(has_ready)) {
                sleep(POLL).await;
            }
            Ok(())
        };
        self.api.bounded(&format!("the endpoints of {service}"), wait).await
    }

    /// Changes one key of an object's spec as the app's own manager, so that no field changes hands.
    ///
    /// `None` if the app no longer has the object.
    async fn edit(
        self,
        (collection, name, manager): (&Collection, &str, &str),
        key: &str,
        change: impl Fn(&Value) -> Value,
        commit: Commit,
    ) -> Result<Option<Value>, Error> {
        loop {
            let live = self.api.get(collection, name).await?;
            let Some(live) = live.filter(|live| self.app.owns(live)) else { return Ok(None) };
            let value = change(&live["spec"][key]);
            if value == live["spec"][key] {
                return Ok(Some(live));
            }
            let applier = owners(&live).find(|owner| owner.is_applier(manager));
            let result = if let Some(mut payload) = applier.map(|owner| owner.payload(&live)) {
                payload.put(&["spec", key], value);
                let expect = Expect::Version(live.uid(), live.version());
                self.api.apply(collection, (&payload, expect), (manager, true), commit).await
            } else {
                let patch = json!([
                    {"op": "replace", "path": "/metadata/resourceVersion", "value": live.version()},
                    {"op": "add", "path": format!("/spec/{key}"), "value": value},
                ]);
                self.api.patch(collection, (name, &patch), manager, commit).await
            };
            match result {
                Err(error) if error.is_conflict() => {}
                result => return Ok(Some(result?)),
            }
        }
    }
}

fn gone(id: &ObjectId) -> Error {
    let kind = if id.group_kind() == kinds::SERVICE { "Service" } else { "route" };
    Error::Unavailable(Diagnostic::new(format!("{id} is gone, and the canary needs that {kind} for its traffic")))
}
