//! The ways in from outside the cluster that an object has after a change, and did not have before.

use std::collections::BTreeSet;

use serde_json::Value;
use towline_render::ObjectId;
use towline_render::internal::spelling;

use crate::object::{Meta, kinds};

pub(super) fn exposure(id: &ObjectId, before: &Value, after: &Value) -> Vec<String> {
    Vec::from_iter(&ways_in(id, after) - &ways_in(id, before))
}

fn ways_in(id: &ObjectId, object: &Value) -> BTreeSet<String> {
    let spec = &object["spec"];
    let url = |host: &Value, path: &Value| format!("{}{}", host.as_str().unwrap_or("*"), path.as_str().unwrap_or("/"));
    let or_any = |list: &'_ Value| if list.items().is_empty() { vec![Value::Null] } else { list.items().to_vec() };
    match id.group_kind() {
        _ if object.is_null() => BTreeSet::new(),
        kinds::SERVICE => of_service(spec),
        kinds::INGRESS => {
            let of_rule = |rule: &Value| {
                Vec::from_iter(rule["http"]["paths"].items().iter().map(|one| url(&rule["host"], &one["path"])))
            };
            let default = spec["defaultBackend"].is_object().then(|| url(&Value::Null, &Value::Null));
            spec["rules"].items().iter().flat_map(of_rule).chain(default).collect()
        }
        kinds::HTTP_ROUTE => {
            let matches = Vec::from_iter(spec["rules"].items().iter().flat_map(|rule| or_any(&rule["matches"])));
            let of_host = |host: Value| Vec::from_iter(matches.iter().map(|one| url(&host, &one["path"]["value"])));
            or_any(&spec["hostnames"]).into_iter().flat_map(of_host).collect()
        }
        (kinds::GATEWAY_API, "Gateway" | "ListenerSet") => {
            let line = |one: &Value| format!("{} on port {}", one["protocol"].text(), spelling(&one["port"]));
            spec["listeners"].items().iter().map(line).collect()
        }
        (kinds::GATEWAY_API, kind) if kind.ends_with("Route") => spec["parentRefs"]
            .items()
            .iter()
            .map(|parent| format!("through Gateway/{}", parent["name"].text()))
            .collect(),
        _ => {
            let ports = kinds::pod_template(id, object).into_iter().flat_map(kinds::host_ports);
            ports.map(|one| format!("port {} of its nodes", one.port)).collect()
        }
    }
}

fn of_service(spec: &Value) -> BTreeSet<String> {
    let ranges = spec["loadBalancerSourceRanges"].items();
    let mut ways = Vec::from_iter(spec["externalIPs"].items().iter().map(|address| format!("at {}", address.text())));
    match spec["type"].text() {
        "LoadBalancer" if ranges.is_empty() => ways.push("on a load balancer".into()),
        "LoadBalancer" => ways.extend(ranges.iter().map(|range| format!("on a load balancer, for {}", range.text()))),
        "NodePort" => ways.push("on every node".into()),
        _ => {}
    }
    let ports = spec["ports"].items().iter().map(|port| spelling(&port["port"]));
    ports.flat_map(|port| ways.iter().map(move |way| format!("port {port} {way}"))).collect()
}
