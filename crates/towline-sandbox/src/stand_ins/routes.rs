//! Whether a route may attach to a Gateway's listeners, by the rules of the Gateway API.

use serde_json::Value;

use super::conditions::{Verdict, object};
use crate::api::{self, items, text};

/// In the order that they are checked.
const REFUSALS: [&str; 3] = ["NoMatchingParent", "NotAllowedByListeners", "NoMatchingListenerHostname"];

/// The kind of route that a listener's protocol carries.
pub(super) fn kind_for(listener: &Value) -> Option<&'static str> {
    match text(&listener["protocol"]) {
        "HTTP" | "HTTPS" => Some("HTTPRoute"),
        "TCP" | "TLS" => Some("TCPRoute"),
        "UDP" => Some("UDPRoute"),
        _ => None,
    }
}

/// Accepts if any listener does. Otherwise gives the objection of the listener that came closest.
pub(super) fn accept(route: &Value, parent: &Value, gateway: &Value, namespace_labels: &Value) -> Verdict {
    let listeners = items(&gateway["spec"]["listeners"]).iter();
    let closeness = |verdict: &Verdict| match verdict {
        Ok(()) => REFUSALS.len(),
        Err(objection) => REFUSALS.iter().position(|reason| *reason == objection.reason).unwrap_or_default(),
    };
    let best =
        listeners.map(|listener| attaches(route, parent, gateway, listener, namespace_labels)).max_by_key(closeness);
    best.unwrap_or_else(|| object(REFUSALS[0], "the Gateway has no listeners"))
}

pub(super) fn attaches(
    route: &Value,
    parent: &Value,
    gateway: &Value,
    listener: &Value,
    namespace_labels: &Value,
) -> Verdict {
    let [no_parent, not_allowed, no_hostname] = REFUSALS;
    let (name, allowed, kind) = (text(&listener["name"]), &listener["allowedRoutes"], text(&route["kind"]));
    let picks = |asked: &str, field: &str| parent[asked].is_null() || parent[asked] == listener[field];
    if !picks("sectionName", "name") || !picks("port", "port") {
        return object(no_parent, "the Gateway has no listener of that name and port");
    }
    let kinds = items(&allowed["kinds"]);
    if kind_for(listener) != Some(kind) || !(kinds.is_empty() || kinds.iter().any(|listed| listed["kind"] == kind)) {
        return object(not_allowed, format!("listener {name} does not take the kind {kind}"));
    }
    let admits_namespace = match text(&allowed["namespaces"]["from"]) {
        "All" => true,
        "Selector" => selects(&allowed["namespaces"]["selector"], namespace_labels),
        _ => api::namespace(route) == api::namespace(gateway),
    };
    if !admits_namespace {
        return object(not_allowed, format!("listener {name} takes no routes from {}", api::namespace(route)));
    }
    let (hosts, served) = (items(&route["spec"]["hostnames"]), text(&listener["hostname"]));
    let overlaps = |host: &Value| covers(served, text(host)) || covers(text(host), served);
    if !served.is_empty() && !hosts.is_empty() && !hosts.iter().any(overlaps) {
        return object(no_hostname, format!("listener {name} serves only {served}"));
    }
    Ok(())
}

fn covers(pattern: &str, host: &str) -> bool {
    pattern == host || pattern.strip_prefix('*').is_some_and(|suffix| host.ends_with(suffix))
}

fn selects(selector: &Value, labels: &Value) -> bool {
    let holds = |expression: &Value| {
        let value = &labels[text(&expression["key"])];
        match text(&expression["operator"]) {
            "In" => items(&expression["values"]).contains(value),
            "NotIn" => !items(&expression["values"]).contains(value),
            "Exists" => !value.is_null(),
            "DoesNotExist" => value.is_null(),
            _ => false,
        }
    };
    selector["matchLabels"].as_object().into_iter().flatten().all(|(key, value)| labels[key] == *value)
        && items(&selector["matchExpressions"]).iter().all(holds)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_route_is_judged_by_the_listener_that_comes_closest() {
        let team = json!({"namespaces": {"from": "Selector", "selector": {"matchLabels": {"team": "a"}}}});
        let gateway = json!({"metadata": {"namespace": "edge"}, "spec": {"listeners": [
            {"name": "web", "port": 80, "protocol": "HTTP", "hostname": "*.example.com", "allowedRoutes": team},
            {"name": "db", "port": 5432, "protocol": "TCP"},
        ]}});
        let cases = [
            ("HTTPRoute", "shop.example.com", json!({}), "a", None),
            ("HTTPRoute", "*.com", json!({"port": 80}), "a", None),
            ("HTTPRoute", "example.com", json!({}), "a", Some("NoMatchingListenerHostname")),
            ("HTTPRoute", "shop.example.com", json!({}), "b", Some("NotAllowedByListeners")),
            ("HTTPRoute", "shop.example.com", json!({"sectionName": "db"}), "a", Some("NotAllowedByListeners")),
            ("HTTPRoute", "shop.example.com", json!({"sectionName": "other"}), "a", Some("NoMatchingParent")),
            ("TCPRoute", "", json!({"sectionName": "db"}), "a", Some("NotAllowedByListeners")),
        ];
        for (kind, host, parent, team, reason) in cases {
            let route = json!({"kind": kind, "metadata": {"namespace": "shop"}, "spec": {"hostnames": [host]}});
            let verdict = accept(&route, &parent, &gateway, &json!({"team": team}));
            assert_eq!(verdict.err().map(|objection| objection.reason), reason, "{kind} {host} {parent} {team}");
        }
    }
}
