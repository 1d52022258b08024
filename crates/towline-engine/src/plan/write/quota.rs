//! Whether a replacement fits into a full quota. Its dry run is counted on top of the object that it replaces.

use std::collections::BTreeMap;

use serde_json::Value;
use towline_render::internal::Quantity;

use crate::object::{Meta, kinds};
use crate::report::Refusal;

/// True only where that is certain, since the old object is deleted first.
pub(super) fn fits_once_gone(refusal: &Refusal, old: &Value, new: &Value) -> bool {
    let amounts = |heading| amounts(&refusal.message, heading);
    let (used, limited) = (amounts("used"), amounts("limited"));
    let fits = |(resource, used): (&&str, &Quantity)| {
        limited.get(resource).is_some_and(|limit| used <= limit) && needs_no_more(resource, old, new)
    };
    refusal.exceeds_quota() && !used.is_empty() && used.iter().all(fits)
}

/// One list of `exceeded quota: q, requested: pods=1,cpu=1, used: pods=2,cpu=2, limited: pods=2,cpu=2`.
fn amounts<'a>(message: &'a str, heading: &str) -> BTreeMap<&'a str, Quantity> {
    let list = message.split(", ").find_map(|part| part.strip_prefix(heading)?.strip_prefix(": "));
    let amount = |item: &'a str| item.split_once('=').and_then(|(name, amount)| Some((name, amount.parse().ok()?)));
    list.and_then(|list| list.split(',').map(amount).collect()).unwrap_or_default()
}

fn needs_no_more(resource: &str, old: &Value, new: &Value) -> bool {
    match resource {
        "configmaps" | "secrets" | "services" | "persistentvolumeclaims" | "replicationcontrollers" => true,
        // A Pod that has ended has given its share back already.
        "pods" => !kinds::has_ended(old),
        "services.loadbalancers" => old["spec"]["type"] == new["spec"]["type"],
        "services.nodeports" => {
            let ports = |service: &Value| service["spec"]["ports"].items().len();
            let held = old["spec"]["ports"].items().iter().filter(|port| port["nodePort"].is_number()).count();
            ports(new) <= held
        }
        _ => resource.starts_with("count/"),
    }
}
