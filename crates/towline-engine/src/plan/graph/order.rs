//! Which node waits for which: inferred from references, plus `needs`. It needs no cluster.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::LazyLock;

use serde_json::Value;
use towline_render::{Command, Diagnostic, HookEvent, ObjectId, Place, Policy};

use super::dag::{Dag, NodeId, Until};
use super::extensions::order_extensions;
use super::groups::wait_for_all;
use super::hooks::place_hooks;
use crate::object::{Directory, Meta, Stacks, group_id, kinds};
use crate::plan::read::Desired;
use crate::record::Item;

/// What the order is worked out from, for an object, a command or one run of a hook.
#[derive(Clone, Copy)]
pub(super) struct Vertex<'a> {
    pub id: &'a ObjectId,
    pub object: &'a Value,
    /// Its resource, as the rules of webhooks name it.
    pub plural: &'a str,
    pub origin: Option<&'a str>,
    pub needs: &'a [String],
    pub place: Option<&'a Place>,
    pub policy: Option<&'a Policy>,
    /// What a hook runs for.
    pub event: Option<HookEvent>,
    /// The name of a node that does nothing, and stands for all that it waits for.
    pub group: Option<&'a str>,
}

/// The nodes of the given vertices in their order, then those of groups, each of which has its name.
pub(super) type Order = Dag<Option<String>>;

impl<'a> Vertex<'a> {
    pub fn new(id: &'a ObjectId, object: &'a Value, origin: Option<&'a str>, needs: &'a [String]) -> Self {
        Self { id, object, plural: "", origin, needs, place: None, policy: None, event: None, group: None }
    }

    pub fn of_desired(desired: &'a Desired, event: Option<HookEvent>) -> Self {
        let Desired { id, origin, needs, policy, collection, .. } = desired;
        let vertex = Self::new(id, desired.creation(), origin.name.as_deref(), needs);
        Self {
            plural: &collection.resource.plural,
            place: origin.place.as_ref(),
            policy: Some(policy),
            event,
            ..vertex
        }
    }

    pub fn of_command(id: &'a ObjectId, command: &'a Command, needs: &'a [String]) -> Self {
        Self { place: command.place.as_ref(), ..Self::new(id, &Value::Null, Some(&command.name), needs) }
    }

    pub fn of_group(name: &'a str) -> Self {
        static UNNAMED: LazyLock<ObjectId> = LazyLock::new(|| group_id(""));
        Self { group: Some(name), ..Self::new(&UNNAMED, &Value::Null, None, &[]) }
    }

    pub fn of_item(item: &'a Item, live: &'a Value) -> Self {
        Self::new(&item.id, live, item.origin.as_deref(), &item.needs)
    }
}

pub(super) fn for_writing<'a>(
    vertices: impl Iterator<Item = Vertex<'a>>,
    stacks: Stacks<'_>,
) -> Result<Order, Diagnostic> {
    let mut graph = by_references(vertices, stacks);
    if let Some(cycle) = graph.cycle() {
        let vertices = || cycle.iter().map(|id| graph[*id].work);
        let path: Vec<_> =
            vertices().map(|one| one.group.map_or_else(|| one.id.clone(), group_id).to_string()).collect();
        let place = vertices().find(|vertex| !vertex.needs.is_empty()).and_then(|vertex| vertex.place);
        let problem = Diagnostic::new(format!("these objects wait for each other: {}", path.join(" → ")));
        return Err(problem.at(place.cloned()).hint("remove one of the `needs` in this cycle"));
    }
    order_extensions(&mut graph);
    place_hooks(&mut graph, stacks);
    Ok(graph.map(|vertex| vertex.group.map(Into::into)))
}

/// Fails as [`for_writing`] does.
pub(super) fn check(vertices: &[Vertex<'_>], stacks: Stacks<'_>) -> Result<(), Diagnostic> {
    if vertices.iter().all(|vertex| vertex.needs.is_empty()) || !may_have_cycle(vertices, stacks) {
        return Ok(());
    }
    for_writing(vertices.iter().copied(), stacks).map(drop)
}

/// With a node for each name, a need takes one edge however many objects it stands for. An object that is among what it
/// needs then looks like a cycle, and is none.
fn may_have_cycle(vertices: &[Vertex<'_>], stacks: Stacks<'_>) -> bool {
    let by_references = by_references(vertices.iter().map(|vertex| Vertex { needs: &[], ..*vertex }), stacks);
    let nodes = objects(&by_references, |_| true);
    let (mut graph, mut names) = (by_references.with(std::iter::repeat(())), HashMap::new());
    let mut node_of = |graph: &mut Dag<()>, name: &str| {
        let key = match name.split_once('/') {
            Some((kind, name)) => format!("{}/{name}", kind.split('.').next().unwrap_or(kind).to_lowercase()),
            None => name.into(),
        };
        *names.entry(key).or_insert_with(|| graph.add(()))
    };
    let mut edges = Vec::new();
    for node in nodes {
        let Vertex { id, origin, needs, .. } = vertices[node.position()];
        let own = format!("{}/{}", id.kind, id.name);
        edges.extend(origin.into_iter().chain([own.as_str()]).map(|name| (node_of(&mut graph, name), node)));
        edges.extend(needs.iter().map(|need| (node, node_of(&mut graph, need))));
    }
    for (name, stack) in stacks.0 {
        edges.extend(stack.members.iter().map(|member| (node_of(&mut graph, name), node_of(&mut graph, member))));
    }
    edges.into_iter().for_each(|(waiter, on)| graph.wait(waiter, on, Until::Healthy));
    graph.cycle().is_some()
}

/// The order of writing in reverse: an object is deleted once those that wait for it are gone.
pub(super) fn for_deletion<'a>(vertices: impl Iterator<Item = Vertex<'a>>, stacks: Stacks<'_>) -> Order {
    let mut graph = by_references(vertices, stacks);
    // Entries of different revisions may contradict each other, and an app must always be deletable.
    graph.break_cycles();
    order_extensions(&mut graph);
    // A custom resource's finalizer needs its operator, which may be any of the workloads.
    let customs = objects(&graph, |vertex| !kinds::is_built_in(&vertex.id.group) && !kinds::is_workload(vertex.id));
    for workload in objects(&graph, |vertex| kinds::is_workload(vertex.id)) {
        graph.prefer(&customs, workload, Until::Written);
    }
    graph.reversed().map(|vertex| vertex.group.map(Into::into))
}

/// The nodes that pass the test and are neither groups nor hooks, which have their own order.
pub(super) fn objects(graph: &Dag<Vertex<'_>>, test: impl Fn(&Vertex<'_>) -> bool) -> Vec<NodeId> {
    graph.matching(|vertex| vertex.event.is_none() && vertex.group.is_none() && test(vertex))
}

fn by_references<'a>(vertices: impl Iterator<Item = Vertex<'a>>, stacks: Stacks<'_>) -> Dag<Vertex<'a>> {
    let mut graph: Dag<_> = vertices.collect();
    let nodes: Vec<_> = objects(&graph, |_| true).into_iter().map(|node| (node, graph[node].work)).collect();
    let mut definitions = HashMap::new();
    // What must be in place before a reference to the key is of use.
    let mut providers: HashMap<ObjectId, Vec<NodeId>> = HashMap::new();
    // What applies to every pod of a namespace, or of all, from its start.
    let mut for_all_pods: BTreeMap<Option<&str>, Vec<NodeId>> = BTreeMap::new();
    for &(node, Vertex { id, object, .. }) in &nodes {
        let mut provided = vec![id.clone()];
        match id.group_kind() {
            kinds::CRD => drop(definitions.insert(kinds::defined_kind(object), node)),
            ("", "LimitRange" | "ResourceQuota") | kinds::NETWORK_POLICY => {
                for_all_pods.entry(id.namespace.as_deref()).or_default().push(node)
            }
            (kinds::RBAC, _) => {
                for subject in object["subjects"].items() {
                    let (name, namespace) =
                        (subject["name"].text(), subject["namespace"].as_str().or(id.namespace.as_deref()));
                    if subject["kind"] == "ServiceAccount" {
                        provided.push(ObjectId::new("", "ServiceAccount", namespace, name));
                    } else if subject["kind"] == "Group" && name.starts_with("system:serviceaccounts") {
                        for_all_pods.entry(None).or_default().push(node);
                    }
                }
            }
            _ => provided.extend(kinds::produced_secret(id, object)),
        }
        provided.into_iter().for_each(|id| providers.entry(id).or_default().push(node));
    }
    let mut workloads: HashMap<Option<&str>, Vec<NodeId>> = HashMap::new();
    for &(node, Vertex { id, object, .. }) in &nodes {
        let referred =
            kinds::references(id, object).into_iter().filter_map(|reference| providers.get(&reference.target));
        referred.flatten().for_each(|on| graph.wait(node, *on, Until::Written));
        definitions.get(&id.group_kind()).into_iter().for_each(|on| graph.wait(node, *on, Until::Healthy));
        for namespace in BTreeSet::from([None, id.namespace.as_deref()]).into_iter().filter(|_| kinds::is_workload(id))
        {
            workloads.entry(namespace).or_default().push(node);
        }
    }
    for (namespace, policies) in for_all_pods {
        let waiters = workloads.remove(&namespace).unwrap_or_default();
        wait_for_all(&mut graph, &waiters, ("pod-policies", &policies), Until::Written);
    }
    by_needs(&mut graph, &nodes, stacks);
    graph
}

/// Each name is spelled out once, however many nodes need it.
fn by_needs<'a>(graph: &mut Dag<Vertex<'a>>, nodes: &[(NodeId, Vertex<'a>)], stacks: Stacks<'_>) {
    let directory = Directory::new(nodes.iter().map(|(_, vertex)| (vertex.id, vertex.origin)));
    let mut waiters: BTreeMap<&String, BTreeSet<NodeId>> = BTreeMap::new();
    for (node, vertex) in nodes {
        vertex.needs.iter().for_each(|need| _ = waiters.entry(need).or_default().insert(*node));
    }
    for (need, waiters) in waiters {
        let names = stacks.unseen([need], &mut BTreeSet::new()).into_iter();
        let members: BTreeSet<_> = names.flat_map(|name| directory.find(name)).map(|at| nodes[at].0).collect();
        wait_for_all(graph, &Vec::from_iter(waiters), (need, &Vec::from_iter(members)), Until::Healthy);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use towline_render::Stack;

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

    fn vertices(rows: &[Row]) -> impl Iterator<Item = Vertex<'_>> {
        rows.iter().map(|(id, object, needs)| Vertex::new(id, object, Some(&id.name), needs))
    }

    fn describe(rows: &[Row], graph: &Order) -> Vec<String> {
        let name = |id: NodeId| &rows[id.position()].0.name;
        let edges =
            |id| graph[id].after().map(|edge| format!(" {}:{:?}", name(edge.on), edge.until)).collect::<String>();
        graph.iter().map(|(id, _)| format!("{}{}", name(id), edges(id))).collect()
    }

    fn write_order(rows: &[Row]) -> Result<Vec<String>, Diagnostic> {
        Ok(describe(rows, &for_writing(vertices(rows), Stacks(&Default::default()))?))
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
        assert_eq!(order[6], "web shop:Written account:Written binding:Written migrate:Healthy");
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
            "hook operator:Done service:Done",
            "widget operator:Done service:Done hook:Written",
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
        assert_eq!(for_deletion(vertices(&rows), Stacks(&Default::default())).edges().count(), 2);
    }

    /// `size` objects that need a stack of as many.
    fn crowd(size: usize) -> (Vec<Row>, BTreeMap<String, Stack>) {
        let config = |name: String, needs| row("", "ConfigMap", &name, json!({}), needs);
        let members = (0..size).map(|index| config(format!("base-{index}"), &[]));
        let rows = members.chain((0..size).map(|index| config(format!("top-{index}"), &["base"]))).collect();
        let mut stack = Stack::default();
        stack.members = (0..size).map(|index| format!("ConfigMap/base-{index}")).collect();
        (rows, [("base".into(), stack)].into())
    }

    fn waits_for(graph: &Order, position: usize) -> Vec<usize> {
        let (id, _) = graph.iter().nth(position).unwrap();
        graph.before(id).into_iter().filter(|id| graph[*id].work.is_none()).map(NodeId::position).collect()
    }

    #[test]
    fn many_objects_wait_for_a_large_stack_through_one_node() {
        let (rows, stacks) = crowd(500);
        let graph = for_writing(vertices(&rows), Stacks(&stacks)).unwrap();
        assert_eq!(graph.edges().filter(|(_, edge)| edge.until == Until::Healthy).count(), 1000);
        assert_eq!((graph.edges().count(), waits_for(&graph, 999)), (1000, Vec::from_iter(0..500)));
        let graph = for_deletion(vertices(&rows), Stacks(&stacks));
        assert_eq!((graph.edges().count(), waits_for(&graph, 0)), (1000, Vec::from_iter(500..1000)));
    }

    #[test]
    fn one_member_may_need_its_own_stack_and_two_are_a_cycle() {
        for size in [3, 100] {
            let (mut rows, stacks) = crowd(size);
            rows[0].2 = vec!["base".into()];
            let graph = for_writing(vertices(&rows), Stacks(&stacks)).unwrap();
            assert_eq!(waits_for(&graph, 0), Vec::from_iter(1..size));
            rows.iter_mut().for_each(|row| row.2 = vec!["base".into()]);
            let message = for_writing(vertices(&rows), Stacks(&stacks)).err().unwrap().message;
            assert!(message.ends_with(": ConfigMap/base-0 → ConfigMap/base-1 → ConfigMap/base-0"), "{message}");
            assert_eq!(for_deletion(vertices(&rows), Stacks(&stacks)).cycle(), None);
        }
    }

    #[test]
    fn many_workloads_wait_for_many_network_policies_through_one_node() {
        let many = |group, kind| (0..100).map(move |index| row(group, kind, &format!("n{index}"), json!({}), &[]));
        let rows: Vec<_> = many("networking.k8s.io", "NetworkPolicy").chain(many("apps", "Deployment")).collect();
        let graph = for_writing(vertices(&rows), Stacks(&Default::default())).unwrap();
        assert!(graph.edges().all(|(_, edge)| edge.until == Until::Written));
        assert_eq!((graph.edges().count(), waits_for(&graph, 150)), (200, Vec::from_iter(0..100)));
    }

    #[test]
    fn a_check_finds_the_cycles_that_ordering_does() {
        let mut stack = towline_render::Stack::default();
        stack.members = vec!["web".into()];
        let stacks = [("all".to_owned(), stack)].into();
        let mounts = || pods(json!({"volumes": [{"configMap": {"name": "flags"}}]}));
        for (of_flags, of_web, is_cycle) in [
            (&["web"][..], &[][..], true),
            (&["deployment.apps/web"], &[], true),
            (&["all"], &[], true),
            (&[], &["all"], false),
            (&[], &["flags"], false),
        ] {
            let rows = [
                row("", "ConfigMap", "flags", json!({}), of_flags),
                row("apps", "Deployment", "web", mounts(), of_web),
            ];
            let result = check(&vertices(&rows).collect::<Vec<_>>(), Stacks(&stacks));
            assert_eq!(result.is_err(), is_cycle, "{of_flags:?} {of_web:?}");
        }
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
        let order = describe(&rows, &for_deletion(vertices(&rows), Stacks(&Default::default())));
        assert_eq!(order, ["crd widget:Done", "operator widget:Done", "widget"]);
    }
}
