//! The order around what extends the API server: webhooks, conversions and aggregated APIs.

use serde_json::Value;
use towline_render::ObjectId;

use super::dag::{Dag, NodeId, Until};
use super::order::{Vertex, objects};
use crate::object::{Meta, Selector, kinds};

/// Backend, then what makes the API server call it, then the objects that it is called for.
pub(super) fn order_extensions(graph: &mut Dag<Vertex<'_>>) {
    let mut calls = Vec::new();
    for caller in objects(graph, |_| true) {
        let Vertex { id, object, .. } = graph[caller].work;
        match id.group_kind() {
            kinds::API_SERVICE => {
                let backend = backend(graph, &object["spec"]["service"]);
                backend.iter().for_each(|on| graph.prefer(&[caller], *on, Until::Written));
                let served = objects(graph, |other| object["spec"]["group"] == *other.id.group);
                calls.push((caller, Vec::new(), served, Until::Healthy));
            }
            kinds::CRD if object["spec"]["conversion"]["webhook"].is_object() => {
                let backend = backend(graph, &object["spec"]["conversion"]["webhook"]["clientConfig"]["service"]);
                let converted = objects(graph, |other| other.id.group_kind() == kinds::defined_kind(object));
                calls.push((caller, backend, converted, Until::Healthy));
            }
            (kinds::ADMISSION, _) => {
                for webhook in object["webhooks"].items() {
                    let backend = backend(graph, &webhook["clientConfig"]["service"]);
                    let until = if is_completed_by_backend(webhook) { Until::Written } else { Until::Done };
                    backend.iter().for_each(|on| graph.prefer(&[caller], *on, until));
                    let admitted = objects(graph, |other| admits(webhook, &other.id.group, other.plural));
                    calls.push((caller, backend, admitted, Until::Written));
                }
            }
            _ => {}
        }
    }
    for (caller, backend, mut affected, until) in calls {
        graph.prefer(&affected, caller, until);
        affected.retain(|id| graph[*id].after().any(|edge| edge.on == caller));
        backend.into_iter().for_each(|on| graph.prefer(&affected, on, Until::Done));
    }
}

/// The workloads behind the Service that the API server would call, and that Service.
fn backend(graph: &Dag<Vertex<'_>>, service: &Value) -> Vec<NodeId> {
    let id = ObjectId::new("", "Service", service["namespace"].as_str(), service["name"].text());
    let Some(service) = objects(graph, |vertex| *vertex.id == id).pop() else { return Vec::new() };
    let is_selected = |template: &Value| kinds::service_selects(graph[service].work.object, template);
    let workloads = objects(graph, |Vertex { id: other, object, .. }| {
        other.namespace == id.namespace
            && other.group != "batch"
            && kinds::pod_template(other, object).is_some_and(is_selected)
    });
    [workloads, vec![service]].concat()
}

fn admits(webhook: &Value, group: &str, plural: &str) -> bool {
    let lists =
        |list: &Value, name: &str| list.items().iter().any(|entry| entry == name || entry == "*" || entry == "*/*");
    group != kinds::ADMISSION
        && webhook["rules"]
            .items()
            .iter()
            .any(|rule| lists(&rule["apiGroups"], group) && lists(&rule["resources"], plural))
}

/// Many backends write their own certificate into the configuration, and are not ready until they have. Such a
/// configuration goes first, unless it would then refuse the backend's own pods.
fn is_completed_by_backend(webhook: &Value) -> bool {
    let is_selective =
        ["namespaceSelector", "objectSelector"].iter().any(|key| !Selector::parse(&webhook[key]).is_empty());
    let blocks_pods = (admits(webhook, "", "pods") || admits(webhook, "apps", "replicasets"))
        && webhook["failurePolicy"] != "Ignore"
        && !is_selective;
    webhook["clientConfig"]["caBundle"].text().len() < 16 && !blocks_pods
}
