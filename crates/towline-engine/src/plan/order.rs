//! Which object waits for which: inferred from references, plus `needs`.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;
use towline_render::{Diagnostic, ObjectId, Place};

use super::preflight::produced_secret;
use super::scope::Names;
use crate::kinds::{self, Meta, Selector};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Edge {
    pub on: usize,
    pub until: Until,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Until {
    Written,
    /// Healthy if the run waits at all, else written.
    Healthy,
    /// Healthy, even in a run that does not wait.
    Needed,
}

pub(super) struct Vertex<'a> {
    pub id: &'a ObjectId,
    pub object: &'a Value,
    pub origin: Option<&'a str>,
    pub needs: &'a [String],
    pub place: Option<&'a Place>,
}

/// For each vertex, what it waits for. `plural` names a vertex's resource as webhook rules do.
pub(super) fn for_writing(
    vertices: &[Vertex<'_>],
    names: &Names,
    plural: impl Fn(usize) -> String,
) -> Result<Vec<Vec<Edge>>, Diagnostic> {
    let mut graph = Graph::new(vertices, names);
    if let Some(cycle) = graph.cycle() {
        let path: Vec<_> = cycle.iter().map(|index| vertices[*index].id.to_string()).collect();
        let place = cycle
            .iter()
            .map(|index| &vertices[*index])
            .find(|vertex| !vertex.needs.is_empty())
            .and_then(|vertex| vertex.place);
        return Err(Diagnostic::new(format!("these objects wait for each other: {}", path.join(" → ")))
            .at(place.cloned())
            .hint("remove one of the `needs` in this cycle"));
    }
    graph.order_extensions(&plural);
    Ok(graph.into_edges())
}

/// The order of writing in reverse: an object is deleted once those that wait for it are gone.
pub(super) fn for_deletion(vertices: &[Vertex<'_>], names: &Names) -> Vec<Vec<Edge>> {
    let mut graph = Graph::new(vertices, names);
    // Entries of different revisions may contradict each other, and an app must always be deletable.
    while let Some([first, second, ..]) = graph.cycle().as_deref() {
        graph.waits[*first].remove(second);
    }
    graph.order_extensions(&|_| String::new());
    // A custom resource's finalizer needs its operator, which may be any of the workloads.
    let customs = graph.matching(|vertex| !kinds::is_built_in(&vertex.id.group));
    for workload in graph.matching(|vertex| kinds::is_workload(vertex.id)) {
        graph.prefer(&customs, workload, Until::Written);
    }
    let mut reversed = vec![Vec::new(); vertices.len()];
    for (waiter, edges) in graph.into_edges().into_iter().enumerate() {
        edges.into_iter().for_each(|edge| reversed[edge.on].push(Edge { on: waiter, until: Until::Healthy }));
    }
    reversed
}

struct Graph<'a> {
    vertices: &'a [Vertex<'a>],
    index: HashMap<&'a ObjectId, usize>,
    waits: Vec<BTreeMap<usize, Until>>,
}

impl<'a> Graph<'a> {
    fn new(vertices: &'a [Vertex<'a>], names: &Names) -> Self {
        let index = vertices.iter().enumerate().map(|(index, vertex)| (vertex.id, index)).collect();
        let mut graph = Self { vertices, index, waits: vec![BTreeMap::new(); vertices.len()] };
        let mut definitions = HashMap::new();
        // What must be in place before a reference to the key is of use.
        let mut providers: HashMap<ObjectId, Vec<usize>> = HashMap::new();
        // What applies to every pod of a namespace from its start.
        let mut ambient: HashMap<Option<&str>, Vec<usize>> = HashMap::new();
        for (index, Vertex { id, object, .. }) in vertices.iter().enumerate() {
            match id.group_kind() {
                kinds::CRD => drop(definitions.insert(kinds::defined_kind(object), index)),
                ("", "LimitRange" | "ResourceQuota") | ("networking.k8s.io", "NetworkPolicy") => {
                    ambient.entry(id.namespace.as_deref()).or_default().push(index)
                }
                (kinds::RBAC, _) => {
                    for subject in object["subjects"].items() {
                        let namespace = subject["namespace"].as_str().or(id.namespace.as_deref());
                        match subject["kind"].text() {
                            "ServiceAccount" => providers
                                .entry(ObjectId::new("", "ServiceAccount", namespace, subject["name"].text()))
                                .or_default()
                                .push(index),
                            "Group" if subject["name"].text().starts_with("system:serviceaccounts") => {
                                ambient.entry(None).or_default().push(index)
                            }
                            _ => {}
                        }
                    }
                }
                _ => produced_secret(id, object)
                    .into_iter()
                    .for_each(|secret| providers.entry(secret).or_default().push(index)),
            }
        }
        for (index, vertex) in vertices.iter().enumerate() {
            let mut written = Vec::new();
            for reference in kinds::references(vertex.id, vertex.object) {
                written.extend(graph.index.get(&reference.target));
                written.extend(providers.get(&reference.target).into_iter().flatten());
            }
            if kinds::is_workload(vertex.id) {
                written.extend(
                    [None, vertex.id.namespace.as_deref()]
                        .iter()
                        .filter_map(|namespace| ambient.get(namespace))
                        .flatten(),
                );
            }
            written.into_iter().for_each(|on| graph.add(index, on, Until::Written));
            if let Some(definition) = definitions.get(&vertex.id.group_kind()) {
                graph.add(index, *definition, Until::Needed);
            }
            if !vertex.needs.is_empty() {
                let needed = names.expand(vertex.needs);
                graph
                    .matching(|other| needed.covers(other.id, other.origin))
                    .into_iter()
                    .for_each(|on| graph.add(index, on, Until::Needed));
            }
        }
        graph
    }

    fn matching(&self, test: impl Fn(&Vertex<'_>) -> bool) -> Vec<usize> {
        (0..self.vertices.len()).filter(|index| test(&self.vertices[*index])).collect()
    }

    fn add(&mut self, waiter: usize, on: usize, until: Until) {
        if waiter != on {
            let known = self.waits[waiter].entry(on).or_insert(until);
            *known = until.max(*known);
        }
    }

    /// Makes each of `waiters` wait, except those that `on` itself waits for.
    fn prefer(&mut self, waiters: &[usize], on: usize, until: Until) {
        let (mut before, mut pending) = (BTreeSet::new(), vec![on]);
        while let Some(index) = pending.pop() {
            pending.extend(self.waits[index].keys().filter(|index| before.insert(**index)));
        }
        waiters.iter().filter(|waiter| !before.contains(waiter)).for_each(|waiter| self.add(*waiter, on, until));
    }

    /// The Service that the API server would call, and the workloads behind it.
    fn backend(&self, service: &Value) -> Vec<usize> {
        let id = ObjectId::new("", "Service", service["namespace"].as_str(), service["name"].text());
        let Some(&index) = self.index.get(&id) else { return Vec::new() };
        let selector = Selector::of_labels(&self.vertices[index].object["spec"]["selector"]);
        let mut backend = self.matching(|vertex| {
            let is_selected = |template: &Value| selector.matches(&template["metadata"]["labels"]);
            !selector.is_empty()
                && vertex.id.namespace == id.namespace
                && vertex.id.group != "batch"
                && kinds::pod_template(vertex.id, vertex.object).is_some_and(is_selected)
        });
        backend.push(index);
        backend
    }

    /// Backend, then what makes the API server call it, then the objects that it is called for.
    fn order_extensions(&mut self, plural: &dyn Fn(usize) -> String) {
        let mut calls = Vec::new();
        for (index, Vertex { id, object, .. }) in self.vertices.iter().enumerate() {
            match id.group_kind() {
                kinds::API_SERVICE => {
                    self.backend(&object["spec"]["service"])
                        .into_iter()
                        .for_each(|on| self.prefer(&[index], on, Until::Written));
                    calls.push((
                        index,
                        Vec::new(),
                        self.matching(|vertex| object["spec"]["group"] == *vertex.id.group),
                        Until::Needed,
                    ));
                }
                kinds::CRD if object["spec"]["conversion"]["webhook"].is_object() => {
                    let backend = self.backend(&object["spec"]["conversion"]["webhook"]["clientConfig"]["service"]);
                    calls.push((
                        index,
                        backend,
                        self.matching(|vertex| vertex.id.group_kind() == kinds::defined_kind(object)),
                        Until::Needed,
                    ));
                }
                (kinds::ADMISSION, _) => {
                    for webhook in object["webhooks"].items() {
                        let backend = self.backend(&webhook["clientConfig"]["service"]);
                        let until = if is_completed_by_backend(webhook) { Until::Written } else { Until::Healthy };
                        backend.iter().for_each(|on| self.prefer(&[index], *on, until));
                        let admitted = (0..self.vertices.len())
                            .filter(|other| admits(webhook, &self.vertices[*other].id.group, &plural(*other)));
                        calls.push((index, backend, admitted.collect(), Until::Written));
                    }
                }
                _ => {}
            }
        }
        for (caller, backend, affected, until) in calls {
            self.prefer(&affected, caller, until);
            let affected: Vec<_> =
                affected.into_iter().filter(|index| self.waits[*index].contains_key(&caller)).collect();
            backend.into_iter().for_each(|on| self.prefer(&affected, on, Until::Healthy));
        }
    }

    /// A cycle, with its first vertex repeated at the end.
    fn cycle(&self) -> Option<Vec<usize>> {
        let mut open: Vec<usize> = self.waits.iter().map(BTreeMap::len).collect();
        let mut waiters = vec![Vec::new(); open.len()];
        self.waits.iter().enumerate().for_each(|(waiter, on)| on.keys().for_each(|on| waiters[*on].push(waiter)));
        let mut free: Vec<usize> = (0..open.len()).filter(|index| open[*index] == 0).collect();
        while let Some(index) = free.pop() {
            for &waiter in &waiters[index] {
                open[waiter] -= 1;
                free.extend((open[waiter] == 0).then_some(waiter));
            }
        }
        // Whatever is left waits for something else that is left, so following it must come round.
        let mut path = vec![open.iter().position(|count| *count > 0)?];
        loop {
            let next = *self.waits[*path.last()?].keys().find(|on| open[**on] > 0)?;
            let seen = path.iter().position(|index| *index == next);
            path.push(next);
            if let Some(start) = seen {
                return Some(path.split_off(start));
            }
        }
    }

    fn into_edges(self) -> Vec<Vec<Edge>> {
        self.waits.into_iter().map(|on| on.into_iter().map(|(on, until)| Edge { on, until }).collect()).collect()
    }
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    type Row = (ObjectId, Value, Vec<String>);

    fn row(group: &str, kind: &str, name: &str, object: Value, needs: &[&str]) -> Row {
        let is_namespaced =
            !["Namespace", "CustomResourceDefinition", "ValidatingWebhookConfiguration"].contains(&kind);
        (
            ObjectId::new(group, kind, is_namespaced.then_some("shop"), name),
            object,
            needs.iter().map(|need| (*need).into()).collect(),
        )
    }

    fn vertices(rows: &[Row]) -> Vec<Vertex<'_>> {
        rows.iter()
            .map(|(id, object, needs)| Vertex { id, object, origin: Some(&id.name), needs, place: None })
            .collect()
    }

    fn describe(rows: &[Row], edges: &[Vec<Edge>]) -> Vec<String> {
        let line = |(index, edges): (usize, &Vec<Edge>)| {
            let on: Vec<_> = edges.iter().map(|edge| format!(" {}:{:?}", rows[edge.on].0.name, edge.until)).collect();
            format!("{}{}", rows[index].0.name, on.concat())
        };
        edges.iter().enumerate().map(line).collect()
    }

    fn write_order(rows: &[Row]) -> Result<Vec<String>, Diagnostic> {
        let plural = |index: usize| format!("{}s", rows[index].0.kind.to_lowercase());
        Ok(describe(rows, &for_writing(&vertices(rows), &Names::default(), plural)?))
    }

    fn pods(spec: Value) -> Value {
        json!({"spec": {"template": {"metadata": {"labels": {"app": "x"}}, "spec": spec}}})
    }

    #[test]
    fn a_workload_waits_for_its_namespace_rights_config_and_needs() {
        let binding = json!({"roleRef": {"kind": "Role", "name": "role"}, "subjects": [{"kind": "ServiceAccount", "name": "account"}]});
        let rows = [
            row("", "Namespace", "shop", json!({}), &[]),
            row("", "ServiceAccount", "account", json!({}), &[]),
            row(kinds::RBAC, "Role", "role", json!({}), &[]),
            row(kinds::RBAC, "RoleBinding", "binding", binding, &[]),
            row("", "ConfigMap", "flags", json!({}), &[]),
            row("batch", "Job", "migrate", pods(json!({"volumes": [{"configMap": {"name": "flags"}}]})), &[]),
            row("apps", "Deployment", "web", pods(json!({"serviceAccountName": "account"})), &["migrate"]),
        ];
        let order = write_order(&rows).unwrap();
        assert_eq!(order[3], "binding shop:Written role:Written");
        assert_eq!(order[5], "migrate shop:Written flags:Written");
        assert_eq!(order[6], "web shop:Written account:Written binding:Written migrate:Needed");
    }

    #[test]
    fn a_webhook_comes_between_its_backend_and_what_it_admits() {
        let client =
            json!({"service": {"namespace": "shop", "name": "service"}, "caBundle": "a certificate in base64"});
        let webhooks =
            json!({"webhooks": [{"clientConfig": client, "rules": [{"apiGroups": ["*"], "resources": ["*"]}]}]});
        let rows = [
            row("apps", "Deployment", "operator", pods(json!({})), &[]),
            row("", "Service", "service", json!({"spec": {"selector": {"app": "x"}}}), &[]),
            row(kinds::ADMISSION, "ValidatingWebhookConfiguration", "hook", webhooks, &[]),
            row("example.com", "Widget", "widget", json!({}), &[]),
        ];
        let expected = [
            "operator",
            "service",
            "hook operator:Healthy service:Healthy",
            "widget operator:Healthy service:Healthy hook:Written",
        ];
        assert_eq!(write_order(&rows).unwrap(), expected);
    }

    #[test]
    fn a_cycle_is_printed() {
        let rows = [
            row("", "ConfigMap", "outside", json!({}), &["web"]),
            row("", "ConfigMap", "flags", json!({}), &["web"]),
            row("apps", "Deployment", "web", pods(json!({"volumes": [{"configMap": {"name": "flags"}}]})), &[]),
        ];
        let message = write_order(&rows).unwrap_err().message;
        assert!(message.ends_with(": Deployment/web → ConfigMap/flags → Deployment/web"), "{message}");
        assert_eq!(for_deletion(&vertices(&rows), &Names::default()).concat().len(), 2);
    }

    #[test]
    fn custom_resources_are_deleted_before_their_operator_and_definition() {
        let rows = [
            row(
                kinds::CRD.0,
                kinds::CRD.1,
                "crd",
                json!({"spec": {"group": "example.com", "names": {"kind": "Widget"}}}),
                &[],
            ),
            row("apps", "Deployment", "operator", pods(json!({})), &[]),
            row("example.com", "Widget", "widget", json!({}), &[]),
        ];
        let order = describe(&rows, &for_deletion(&vertices(&rows), &Names::default()));
        assert_eq!(order, ["crd widget:Healthy", "operator widget:Healthy", "widget"]);
    }
}
