//! A route's rules with a share for the canary's Services, and without.

use serde_json::Value;
use towline_render::ObjectId;

use crate::object::{Meta, kinds};
use crate::record::{Footprint, SplitRoute};

/// The Gateway API allows no more.
const HEAVIEST: u64 = 1_000_000;

fn service(route: &ObjectId, backend: &Value) -> Option<ObjectId> {
    let kind = (backend["group"].text(), backend["kind"].as_str().unwrap_or(kinds::SERVICE.1));
    let namespace = backend["namespace"].as_str().or(route.namespace.as_deref());
    (kind == kinds::SERVICE).then(|| ObjectId::new(kind.0, kind.1, namespace, backend["name"].text()))
}

fn weight(backend: &Value) -> u64 {
    backend["weight"].as_u64().unwrap_or(1).min(HEAVIEST)
}

/// The Services that these rules of a route send traffic to.
pub(crate) fn backends<'a>(route: &'a ObjectId, rules: &'a Value) -> impl Iterator<Item = ObjectId> + 'a {
    let all = rules.items().iter().flat_map(|rule| rule["backendRefs"].items());
    all.filter(|backend| weight(backend) > 0).filter_map(|backend| service(route, backend))
}

/// Replaces the backends of each rule for which `change` has others.
fn with_backends(rules: &Value, change: impl Fn(&[Value]) -> Option<Vec<Value>>) -> Value {
    let mut rules = rules.clone();
    for rule in rules.as_array_mut().into_iter().flatten() {
        change(rule["backendRefs"].items()).into_iter().for_each(|backends| rule.put(&["backendRefs"], backends));
    }
    rules
}

fn weighted(backend: &Value, weight: u64) -> Value {
    let mut backend = backend.clone();
    backend.put(&["weight"], weight);
    backend
}

/// Gives each narrowed Service's copy this share of what the Service has. Other backends keep theirs.
pub(super) fn split(route: &ObjectId, rules: &Value, footprint: &Footprint, percent: u8) -> Value {
    let copy = |backend: &Value| {
        service(route, backend).filter(|id| footprint.alters(id)).and_then(|id| footprint.copy_of(&id))
    };
    with_backends(rules, |backends| {
        backends.iter().find_map(copy)?;
        let divisor = (backends.iter().map(weight).max()? * 100).div_ceil(HEAVIEST).max(1);
        let part =
            |backend: &Value, percent: u8| weighted(backend, (weight(backend) * u64::from(percent)).div_ceil(divisor));
        let parts = |backend: &Value| match copy(backend) {
            None => vec![part(backend, 100)],
            Some(copy) => {
                let mut canary = part(backend, percent);
                canary.put(&["name"], copy.name.as_str());
                vec![part(backend, 100u8.saturating_sub(percent)), canary]
            }
        };
        Some(backends.iter().flat_map(parts).collect())
    })
}

/// The rules as they were recorded, or else as somebody has edited them since, less the canary.
pub(super) fn unsplit(
    SplitRoute { id, rules: before, .. }: &SplitRoute,
    rules: &Value,
    footprint: &Footprint,
) -> Value {
    let original = |backend: &Value| {
        let service = service(id, backend)?;
        footprint.copies.iter().find(|copy| copy.id == service).map(|copy| &copy.original)
    };
    let joined = with_backends(rules, |backends| {
        backends.iter().find_map(original)?;
        let (copies, mut own): (Vec<_>, Vec<_>) = backends.iter().cloned().partition(|one| original(one).is_some());
        for mut copy in copies {
            let Some(stable) = original(&copy) else { continue };
            copy.put(&["name"], stable.name.as_str());
            match own.iter_mut().find(|backend| weighted(backend, 0) == weighted(&copy, 0)) {
                Some(backend) => *backend = weighted(backend, (weight(backend) + weight(&copy)).min(HEAVIEST)),
                None => own.push(copy),
            }
        }
        Some(own)
    });
    let is_ours = joined != *rules && (0..=100).any(|percent| split(id, before, footprint, percent) == *rules);
    if is_ours { before.clone() } else { joined }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::record::{Copied, NarrowedService};

    fn footprint(backends: Value) -> Footprint {
        let id = |name| ObjectId::new("", "Service", Some("shop"), name);
        let copy =
            Copied { id: id("web-canary"), api_version: "v1".into(), plural: "services".into(), original: id("web") };
        let route = SplitRoute {
            id: ObjectId::new(kinds::GATEWAY_API, "HTTPRoute", Some("shop"), "web"),
            api_version: String::new(),
            manager: String::new(),
            rules: json!([{"backendRefs": backends}, {"backendRefs": [{"name": "web", "namespace": "other"}]}, {}]),
        };
        let service = NarrowedService { id: id("web"), manager: String::new(), label: Default::default() };
        Footprint { copies: vec![copy], services: vec![service], routes: vec![route] }
    }

    #[test]
    fn the_canary_gets_its_share_of_what_stable_had_and_gives_it_back() {
        for (backends, weights) in [
            (json!([{"name": "web"}]), vec![90, 10]),
            (json!([{"name": "web", "weight": 3}, {"name": "legacy"}]), vec![270, 30, 100]),
            (json!([{"name": "web", "weight": 1_000_000}, {"name": "legacy"}]), vec![900_000, 100_000, 1]),
        ] {
            let footprint = footprint(backends);
            let route = &footprint.routes[0];
            let rules = split(&route.id, &route.rules, &footprint, 10);
            assert_eq!(Vec::from_iter(rules[0]["backendRefs"].items().iter().map(weight)), weights);
            assert_eq!(rules.items()[1..], route.rules.items()[1..]);
            assert_eq!(unsplit(route, &rules, &footprint), route.rules);
        }
    }

    #[test]
    fn an_edit_during_the_canary_stays() {
        let footprint = footprint(json!([{"name": "web"}]));
        let route = &footprint.routes[0];
        let mut rules = split(&route.id, &route.rules, &footprint, 100);
        rules[0]["timeouts"] = json!({"request": "1s"});
        let expected = json!({"backendRefs": [{"name": "web", "weight": 100}], "timeouts": {"request": "1s"}});
        assert_eq!(unsplit(route, &rules, &footprint)[0], expected);
    }
}
