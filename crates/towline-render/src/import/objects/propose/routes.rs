//! Ingresses and HTTPRoutes.

use serde_json::{Value, json};

use super::{Indexed, Input, Proposal, copied, labels_beyond, with_metadata};
use crate::import::Tree;
use crate::import::json::{entries, items, text};

fn paths(ingress: &Value) -> impl Iterator<Item = &Value> {
    items(&ingress["spec"]["rules"]).iter().flat_map(|rule| items(&rule["http"]["paths"]))
}

pub(super) fn leads_only_to(ingress: &Value, service: &str) -> bool {
    paths(ingress).next().is_some() && paths(ingress).all(|path| path["backend"]["service"]["name"] == service)
}

/// `inherited` are the labels that it gets from the workload.
pub(super) fn add_ingress(workload: &mut Proposal, ingress: &Value, service: &Value, inherited: &Value) {
    let (spec, rules) = (&ingress["spec"], items(&ingress["spec"]["rules"]));
    let first = &spec["rules"][0]["http"]["paths"];
    let (port, paths) =
        (&first[0]["backend"]["service"]["port"], Vec::from_iter(items(first).iter().map(|path| &path["path"])));
    let (wanted, usual) = (port.get("name").unwrap_or(&port["number"]), &service["spec"]["ports"][0]);
    let keys = Tree::default()
        .with("hosts", Tree::list(rules.iter().filter_map(|rule| rule.get("host"))))
        .with("default", rules.iter().any(|rule| rule["host"].is_null()).then_some(true))
        .with("paths", (paths != [&json!("/")]).then_some(paths))
        .with("pathType", Some(&first[0]["pathType"]).filter(|kind| *kind != "Prefix"))
        .with("port", (usual["port"] != *wanted && usual["name"] != *wanted).then_some(wanted))
        .with("class", &spec["ingressClassName"])
        .with("tls", spec["tls"].get(0).map(|tls| tls.get("secretName").map_or(true.into(), Tree::from)))
        .with("labels", labels_beyond(&ingress["metadata"]["labels"], inherited))
        .with("annotations", &ingress["metadata"]["annotations"]);
    workload.keys.set("ingress", keys);
    if port["name"].is_string() {
        // The key gives the port's number, and a patch would have to repeat all rules.
        let set = Tree::default().with("path", "spec.rules[*].http.paths[*].backend.service.port").with("value", port);
        workload.transform("Ingress", Tree::default().with("set", set));
    }
}

pub(super) fn route(this @ (_, route): Indexed, input: &Input) -> Option<Proposal> {
    let spec = &route["spec"];
    let [parent] = items(&spec["parentRefs"]) else { return None };
    let backends = || items(&spec["rules"]).iter().flat_map(|rule| items(&rule["backendRefs"]));
    // Towline would add a ReferenceGrant for a backend elsewhere.
    if backends().any(|backend| backend["namespace"].is_string()) {
        return None;
    }
    let keys = Tree::default()
        .with(
            "gateway",
            copied(parent, &[("name", "/name"), ("namespace", "/namespace"), ("listener", "/sectionName")]),
        )
        .with("port", &parent["port"])
        .with("hosts", &spec["hostnames"])
        .with("rules", Tree::list(items(&spec["rules"]).iter().map(rule)));
    let reads = backends().filter_map(|backend| Some(input.named("Service", &backend["name"])?.0)).collect();
    Some(Proposal { reads, ..Proposal::new(&["routes"], this, with_metadata(keys, route)) })
}

fn rule(rule: &Value) -> Tree {
    let path = |one: &Value| match entries(one).count() == 1 && one["path"]["type"] == "PathPrefix" {
        true => text(&one["path"]["value"]).into(),
        false => Tree::from(one),
    };
    let backend = |backend: &Value| copied(backend, &[("service", "/name"), ("port", "/port"), ("weight", "/weight")]);
    copied(rule, &[("name", "/name")])
        .with(
            "paths",
            Some(Tree::list(items(&rule["matches"]).iter().map(path))).filter(|paths| *paths != Tree::list(["/"])),
        )
        .with("to", Tree::list(items(&rule["backendRefs"]).iter().map(backend)))
        .with("filters", &rule["filters"])
        .with("timeouts", &rule["timeouts"])
}
