//! Whether a replacement fits into the quotas. Its dry run is counted on top of the object that it replaces.

use serde_json::Value;
use towline_render::internal::Quantity;

use crate::cluster::{Api, Collection, Filter, Resource};
use crate::object::{Meta, kinds};

/// True only where that is certain, since the old object is deleted first. The server names just one quota that refuses.
pub(super) async fn fits_once_gone(api: &Api, collection: &Collection, old: &Value, new: &Value) -> bool {
    let id = &collection.id(old.name());
    let usage = |resource: &str, object| usage(collection, resource, object);
    let quotas = Resource::built_in("v1", "ResourceQuota", "resourcequotas", true).within(id.namespace.as_deref());
    let fits = |quota: &Value| {
        quota["status"]["hard"].entries().all(|(resource, hard)| {
            // A limit range gives the new object the defaults that it gave the old one.
            let freed = if kinds::has_ended(old) { 0 } else { usage(resource, old) };
            let needed = Some(usage(resource, new)).filter(|needed| *needed > 0 || id.group_kind() != kinds::POD);
            let (needed, used) = (needed.unwrap_or(usage(resource, old)), amount(&quota["status"]["used"][resource]));
            needed == 0 || used.saturating_sub(freed).saturating_add(needed) <= amount(hard)
        })
    };
    api.list_if_possible(&quotas, &Filter::default()).await.is_some_and(|quotas| quotas.iter().all(fits))
}

pub(crate) fn amount(value: &Value) -> i128 {
    let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
    text.parse::<Quantity>().map_or(0, Quantity::billionths)
}

/// How much of one of a quota's resources an object takes.
pub(crate) fn usage(collection: &Collection, resource: &str, object: &Value) -> i128 {
    let (spec, count) = (&object["spec"], |count: usize| amount(&count.into()));
    let (class, resource) = resource.split_once(".storageclass.storage.k8s.io/").unwrap_or(("", resource));
    let counted = resource.strip_prefix("count/").unwrap_or(resource);
    let (plural, group) = counted.split_once('.').unwrap_or((counted, ""));
    let own = &collection.resource;
    match ((own.group.as_str(), own.kind.as_str()), resource) {
        _ if !class.is_empty() && spec["storageClassName"].as_str().is_some_and(|own| own != class) => 0,
        _ if group == own.group && plural == own.plural => count(1),
        (kinds::CLAIM, "requests.storage") => amount(&spec["resources"]["requests"]["storage"]),
        (kinds::SERVICE, "services.loadbalancers") => count((spec["type"] == "LoadBalancer").into()),
        (kinds::SERVICE, "services.nodeports") if matches!(spec["type"].text(), "NodePort" | "LoadBalancer") => {
            count(spec["ports"].items().len())
        }
        (kinds::POD, _) => {
            let (section, name) = resource.split_once('.').unwrap_or(("requests", resource));
            // A request that is left out is as large as the limit.
            let of = |container: &Value| {
                amount(container["resources"][section].get(name).unwrap_or(&container["resources"]["limits"][name]))
            };
            let lasting = kinds::lasting_containers(object).map(of).fold(0, i128::saturating_add);
            lasting.max(kinds::containers(object).map(of).max().unwrap_or_default()).max(of(spec))
        }
        _ => 0,
    }
}
