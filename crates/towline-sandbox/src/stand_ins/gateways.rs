//! The stand-in Gateway controller: the status of classes, Gateways and routes.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::net::Ipv4Addr;
use std::sync::Arc;

use futures::future::join_all;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use super::conditions::{Verdict, conditions, object};
use super::definitions::{GATEWAY, GATEWAY_API, GATEWAY_CLASS, Kind, REFERENCE_GRANT, ROUTES};
use super::routes;
use crate::api::{self, Api, Reply, items, text};
use crate::mirror::{Controller, Detail, Mirror};

pub(super) const CONTROLLER: &str = "sandbox.towline/gateway";

pub(super) struct Gateways {
    api: Api,
    classes: Mirror,
    gateways: Mirror,
    routes: [(Kind, Mirror); 3],
    grants: Mirror,
    namespaces: Mirror,
    services: Mirror,
    secrets: Mirror,
}

impl Controller for Gateways {
    fn sources(&self) -> Vec<Mirror> {
        let others = [&self.classes, &self.gateways, &self.grants, &self.namespaces, &self.services, &self.secrets];
        others.into_iter().chain(self.routes.iter().map(|(_, mirror)| mirror)).cloned().collect()
    }

    async fn reconcile(&self) -> Vec<Reply<()>> {
        let mut reports = Vec::new();
        for class in self.classes.all().into_iter().filter(|class| class["spec"]["controllerName"] == CONTROLLER) {
            let status =
                json!({"conditions": conditions(&class, &class["status"]["conditions"], &[("Accepted", &Ok(()))])});
            reports.push((GATEWAY_CLASS, status, class));
        }
        for gateway in self.gateways.all().into_iter().filter(|gateway| self.is_ours(gateway)) {
            reports.push((GATEWAY, self.gateway_status(&gateway), gateway));
        }
        for (kind, route) in self.all_routes() {
            reports.extend(self.route_status(&route).map(|status| (kind, status, route)));
        }
        join_all(reports.iter().map(|(kind, status, subject)| kind.report(&self.api, subject, status.clone()))).await
    }
}

impl Gateways {
    pub fn start(api: &Api, secrets: Mirror, tasks: &mut JoinSet<()>) -> Self {
        Self {
            api: api.clone(),
            classes: GATEWAY_CLASS.mirror(api, tasks),
            gateways: GATEWAY.mirror(api, tasks),
            routes: ROUTES.map(|kind| (kind, kind.mirror(api, tasks))),
            grants: REFERENCE_GRANT.mirror(api, tasks),
            namespaces: Mirror::start(api, "/api/v1/namespaces", Detail::Metadata, tasks),
            services: Mirror::start(api, "/api/v1/services", Detail::Metadata, tasks),
            secrets,
        }
    }

    fn is_ours(&self, gateway: &Value) -> bool {
        let class = self.classes.get("", text(&gateway["spec"]["gatewayClassName"]));
        class.is_some_and(|class| class["spec"]["controllerName"] == CONTROLLER)
    }

    fn all_routes(&self) -> impl Iterator<Item = (Kind, Arc<Value>)> {
        self.routes.iter().flat_map(|(kind, mirror)| mirror.all().into_iter().map(|route| (*kind, route)))
    }

    fn gateway_status(&self, gateway: &Value) -> Value {
        let (listeners, verdicts): (Vec<_>, Vec<_>) =
            items(&gateway["spec"]["listeners"]).iter().map(|listener| self.listener_status(gateway, listener)).unzip();
        // As with real controllers, one good listener is enough. The others tell of their own trouble.
        let programmed = match verdicts.first() {
            _ if verdicts.iter().any(Result::is_ok) => Ok(()),
            Some(first) => first.clone(),
            None => object("Invalid", "the Gateway has no listeners"),
        };
        let mut hasher = DefaultHasher::new();
        api::uid(gateway).hash(&mut hasher);
        let [.., high, low] = hasher.finish().to_be_bytes();
        let verdicts = [("Accepted", &Ok(())), ("Programmed", &programmed)];
        json!({
            "addresses": [{"type": "IPAddress", "value": Ipv4Addr::new(127, 98, high, low.clamp(1, 254))}],
            "conditions": conditions(gateway, &gateway["status"]["conditions"], &verdicts),
            "listeners": listeners,
        })
    }

    /// Also says whether the listener is programmed.
    fn listener_status(&self, gateway: &Value, listener: &Value) -> (Value, Verdict) {
        let kind = routes::kind_for(listener);
        let accepted = match kind {
            Some(_) => Ok(()),
            None => object("UnsupportedProtocol", format!("the protocol {} is not supported", listener["protocol"])),
        };
        let resolved = items(&listener["tls"]["certificateRefs"]).iter().try_for_each(|reference| {
            self.resolve(gateway, reference, "Secret", &self.secrets, "InvalidCertificateRef")
        });
        let programmed = accepted.clone().and(resolved.clone()).or_else(|cause| object("Invalid", cause.message));
        let is_attached = |route: &Value| {
            items(&route["spec"]["parentRefs"]).iter().any(|parent| {
                self.parent(route, parent).is_some_and(|parent| api::uid(&parent) == api::uid(gateway))
                    && routes::attaches(route, parent, gateway, listener, &self.namespace_labels(route)).is_ok()
            })
        };
        let earlier = items(&gateway["status"]["listeners"]).iter().find(|old| old["name"] == listener["name"]);
        let verdicts = [("Accepted", &accepted), ("ResolvedRefs", &resolved), ("Programmed", &programmed)];
        let status = json!({
            "name": text(&listener["name"]),
            "supportedKinds": kind.iter().map(|kind| json!({"group": GATEWAY_API, "kind": kind})).collect::<Vec<_>>(),
            "attachedRoutes": self.all_routes().filter(|(_, route)| is_attached(route)).count(),
            "conditions": conditions(gateway, &earlier.unwrap_or(&Value::Null)["conditions"], &verdicts),
        });
        (status, programmed)
    }

    /// `None` for a route that is none of our business. Other controllers' entries are kept.
    fn route_status(&self, route: &Value) -> Option<Value> {
        let (earlier, mut parents): (Vec<_>, Vec<_>) =
            items(&route["status"]["parents"]).iter().cloned().partition(|entry| entry["controllerName"] == CONTROLLER);
        let foreign = parents.len();
        let mut backends = items(&route["spec"]["rules"]).iter().flat_map(|rule| items(&rule["backendRefs"]));
        let resolved =
            backends.try_for_each(|backend| self.resolve(route, backend, "Service", &self.services, "BackendNotFound"));
        for reference in items(&route["spec"]["parentRefs"]) {
            let Some(gateway) = self.parent(route, reference) else { continue };
            let accepted = routes::accept(route, reference, &gateway, &self.namespace_labels(route));
            let old = earlier.iter().find(|entry| entry["parentRef"] == *reference).unwrap_or(&Value::Null);
            parents.push(json!({
                "parentRef": reference,
                "controllerName": CONTROLLER,
                "conditions": conditions(route, &old["conditions"], &[("Accepted", &accepted), ("ResolvedRefs", &resolved)]),
            }));
        }
        (parents.len() > foreign || !earlier.is_empty()).then(|| json!({"parents": parents}))
    }

    fn parent(&self, route: &Value, reference: &Value) -> Option<Arc<Value>> {
        let namespace = reference["namespace"].as_str().unwrap_or(api::namespace(route));
        let is_gateway = reference["kind"].as_str().is_none_or(|kind| kind == GATEWAY.name);
        self.gateways.get(namespace, text(&reference["name"])).filter(|gateway| is_gateway && self.is_ours(gateway))
    }

    fn namespace_labels(&self, route: &Value) -> Value {
        self.namespaces
            .get("", api::namespace(route))
            .map(|found| found["metadata"]["labels"].clone())
            .unwrap_or_default()
    }

    /// Checks a reference from `source` to a core object of `kind`. `absent` is the reason if there is no such object.
    fn resolve(
        &self,
        source: &Value,
        reference: &Value,
        kind: &str,
        existing: &Mirror,
        absent: &'static str,
    ) -> Verdict {
        let (home, name) = (api::namespace(source), text(&reference["name"]));
        let namespace = reference["namespace"].as_str().unwrap_or(home);
        let permits = |grant: &Arc<Value>| {
            let from = |from: &Value| {
                from["group"] == GATEWAY_API && from["kind"] == source["kind"] && from["namespace"] == home
            };
            let to = |to: &Value| to["kind"] == kind && to["name"].as_str().is_none_or(|only| only == name);
            api::namespace(grant) == namespace
                && items(&grant["spec"]["from"]).iter().any(from)
                && items(&grant["spec"]["to"]).iter().any(to)
        };
        if !text(&reference["group"]).is_empty() || reference["kind"].as_str().is_some_and(|named| named != kind) {
            object("InvalidKind", format!("{name} is not a {kind}"))
        } else if namespace != home && !self.grants.all().iter().any(permits) {
            object("RefNotPermitted", format!("no ReferenceGrant permits a reference to {kind} {namespace}/{name}"))
        } else if existing.get(namespace, name).is_none() {
            object(absent, format!("{kind} {namespace}/{name} not found"))
        } else {
            Ok(())
        }
    }
}
