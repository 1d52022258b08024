//! Ingresses and routes that lead nowhere, or that claim what somebody else's has.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use towline_render::ObjectId;

use super::fetch::Kind;
use super::transition::{Object, Transition};
use crate::object::{Meta, kinds};
use crate::report::{Certainty, Hazard, HazardName};

pub(super) const ROUTES: [Kind; 6] = [
    kinds::INGRESS,
    kinds::HTTP_ROUTE,
    (kinds::GATEWAY_API, "GRPCRoute"),
    (kinds::GATEWAY_API, "TCPRoute"),
    (kinds::GATEWAY_API, "TLSRoute"),
    (kinds::GATEWAY_API, "UDPRoute"),
];

/// A Service, and the number or name of one of its ports.
type Backend<'a> = (ObjectId, &'a Value);

pub(super) fn backends<'a>(id: &ObjectId, route: &'a Value) -> Vec<Backend<'a>> {
    let (spec, own) = (&route["spec"], id.namespace.as_deref());
    let service = |namespace, name: &Value| Some(ObjectId::new("", kinds::SERVICE.1, namespace, name.as_str()?));
    if id.group_kind() == kinds::INGRESS {
        let paths = spec["rules"].items().iter().flat_map(|rule| rule["http"]["paths"].items());
        let all = paths.map(|path| &path["backend"]).chain([&spec["defaultBackend"]]).map(|one| &one["service"]);
        // That is how the AWS controller is told of an action.
        let all = all.filter(|one| one["port"]["name"] != "use-annotation");
        let port = |one: &'a Value| one["port"].get("number").unwrap_or(&one["port"]["name"]);
        return all.filter_map(|one| Some((service(own, &one["name"])?, port(one)))).collect();
    }
    let is_service = |one: &&Value| ["", "Service"].contains(&one["kind"].text()) && one["group"].text().is_empty();
    let all = spec["rules"].items().iter().flat_map(|rule| rule["backendRefs"].items()).filter(is_service);
    let used = all.filter(|one| one["weight"] != 0);
    used.filter_map(|one| Some((service(one["namespace"].as_str().or(own), &one["name"])?, &one["port"]))).collect()
}

fn has_port(service: &Value, port: &Value) -> bool {
    let spec = &service["spec"];
    spec["type"] == "ExternalName"
        || spec["ports"].items().iter().any(|own| own["port"] == *port || own["name"] == *port)
}

/// Those in its own namespace that lead to a Service after the run.
pub(super) fn routes_to<'a>(transition: &'a Transition, service: Object<'a>) -> impl Iterator<Item = Object<'a>> {
    let routes = Vec::from_iter(ROUTES.into_iter().flat_map(|kind| transition.known(kind, service.namespace())));
    routes.into_iter().filter(move |route| backends(route.id, route.after).iter().any(|(id, _)| id == service.id))
}

pub(super) fn no_backend(transition: &Transition) -> Vec<Hazard> {
    let is_reduced = |one: &Object<'_>| one.is(kinds::SERVICE) && !one.is_new() && one.differs_at("/spec/ports");
    let reduced = Vec::from_iter(transition.changed().filter(is_reduced));
    let is_route = |one: &Object<'_>| ROUTES.iter().any(|kind| one.is(*kind));
    let own = transition.own().filter(is_route).filter(|route| route.write.is_some() || !reduced.is_empty());
    let routes = own.chain(reduced.iter().flat_map(|service| routes_to(transition, *service)));
    let of_route = |route: Object<'_>| {
        let (old, new) = (backends(route.id, route.before), backends(route.id, route.after));
        let has_worked = |(id, port): &Backend<'_>| transition.get(id).is_some_and(|one| has_port(one.before, port));
        new.iter().find_map(|backend @ (id, port)| {
            let is_kept = old.contains(backend);
            if is_kept && !reduced.iter().any(|service| service.id == id) {
                return None;
            }
            let service = transition.get(id).filter(|service| !has_port(service.after, port))?;
            let is_lost = match is_kept {
                true => has_worked(backend).then_some(true)?,
                false => old.iter().any(|one| !new.contains(one) && has_worked(one)),
            };
            let may_appear = transition.is_made(id) || (!service.stays() && transition.involves_operator);
            let cause = match service.stays() {
                true => format!("{id} has no port {port}"),
                false if service.is_removed() => format!("this run deletes {id}"),
                false if may_appear && !is_lost => return None,
                false => format!("{id} is neither in the cluster nor in the app"),
            };
            let is_meant = transition.removes_on_request && transition.is_own(route);
            let name = (HazardName::NoBackend, Certainty::certain_if(is_lost && !may_appear && !is_meant));
            let objects = [route.id].into_iter().chain((service.stays() || service.is_removed()).then_some(id));
            let way_out = "point it at a Service and a port that will exist, or remove that rule";
            Some(Hazard::new(name, objects, format!("{} will lead nowhere: {cause}", route.id), way_out))
        })
    };
    BTreeMap::from_iter(routes.map(|route| (route.id, route))).into_values().filter_map(of_route).collect()
}

/// What serves it, the host and the path, and whatever else narrows the match.
type Claim = (String, String, String);

fn claims(id: &ObjectId, route: &Value) -> BTreeSet<Claim> {
    let (spec, mut claims) = (&route["spec"], BTreeSet::new());
    if id.group_kind() == kinds::INGRESS {
        let shares = ["nginx.ingress.kubernetes.io/canary", "nginx.org/mergeable-ingress-type"];
        let class = spec["ingressClassName"].as_str().or(route.annotation("kubernetes.io/ingress.class"));
        let rules = spec["rules"].items().iter().filter(|_| shares.iter().all(|key| route.annotation(key).is_none()));
        for (host, rule) in rules.filter_map(|rule| Some((rule["host"].as_str()?, rule))) {
            claims.extend(rule["http"]["paths"].items().iter().map(|path| {
                let url = format!("{host}{}", path["path"].as_str().unwrap_or("/"));
                (class.unwrap_or_default().into(), url, (path["pathType"] == "Exact").to_string())
            }));
        }
        return claims;
    }
    let matches = spec["rules"].items().iter().flat_map(|rule| match rule["matches"].items() {
        [] => std::slice::from_ref(&Value::Null),
        matches => matches,
    });
    for one in matches {
        let narrowing = [&one["method"], &one["headers"], &one["queryParams"]].map(Value::to_string).concat()
            + one["path"]["type"].as_str().unwrap_or("PathPrefix");
        for parent in spec["parentRefs"].items() {
            let namespace = parent["namespace"].as_str().or(id.namespace.as_deref()).unwrap_or_default();
            let listener = format!("{namespace}/{}/{}/{}", parent["name"], parent["sectionName"], parent["port"]);
            let url = |host: &Value| format!("{}{}", host.text(), one["path"]["value"].as_str().unwrap_or("/"));
            claims
                .extend(spec["hostnames"].items().iter().map(|host| (listener.clone(), url(host), narrowing.clone())));
        }
    }
    claims
}

pub(super) fn route_collision(transition: &Transition) -> Vec<Hazard> {
    let of_route = |route: Object<'_>| {
        let kind = [kinds::INGRESS, kinds::HTTP_ROUTE].into_iter().find(|kind| route.is(*kind))?;
        let added =
            Some(&claims(route.id, route.after) - &claims(route.id, route.before)).filter(|all| !all.is_empty())?;
        let others = transition.all(kind, None).unwrap_or_else(|| transition.known(kind, route.namespace()));
        others.into_iter().filter(|other| !transition.is_own(*other)).find_map(|other| {
            let (_, url, _) = (&claims(other.id, other.after) & &added).pop_first()?;
            let consequence = format!(
                "{} claims {url} as {} does, and only one gets the traffic",
                route.id,
                other.name_beside(route)
            );
            let name = (HazardName::RouteCollision, Certainty::Likely);
            Some(Hazard::new(
                name,
                [route.id, other.id],
                consequence,
                "choose another host or path, or remove the other",
            ))
        })
    };
    transition.changed().filter_map(of_route).collect()
}
