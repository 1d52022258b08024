//! The order of a first delivery, worked out without a cluster.

use std::collections::HashMap;

use serde::Serialize;
use towline_render::{Bundle, Diagnostic, Entry, HookEvent, ObjectId};

use super::dag::Until;
use super::order::{self, Vertex};
use crate::object::{Meta, Stacks, command_id, group_id, kinds};
use crate::plan::read::{check_needs, command_needs};

/// Only discovery knows every kind's scope. These, the bundle's own CRDs and the prefix `Cluster` cover what the order
/// depends on.
const CLUSTER_WIDE: &[&str] = &[
    "APIService",
    "CSIDriver",
    "CustomResourceDefinition",
    "GatewayClass",
    "IngressClass",
    "MutatingWebhookConfiguration",
    "Namespace",
    "PersistentVolume",
    "PriorityClass",
    "RuntimeClass",
    "StorageClass",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
    "ValidatingWebhookConfiguration",
];

/// What waits for what.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Graph {
    /// The app's objects, then its commands as the kind `Command`. A hook is there once for each time that it runs.
    /// Last come those of the kind `Group`, each of which stands between many objects and many that wait for them all.
    pub nodes: Vec<ObjectId>,
    /// Between positions in `nodes`.
    pub edges: Vec<Dependency>,
}

/// The node at index `to` starts once the one at `from` has come far enough.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Dependency {
    /// The prerequisite.
    pub from: usize,
    /// What waits for it.
    pub to: usize,
    /// How far the prerequisite must have come.
    pub until: Wait,
}

/// How far a prerequisite must have come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Wait {
    /// The server has stored it.
    Written,
    /// It serves, or has run to its end.
    Healthy,
}

impl Graph {
    /// Objects that name no namespace are taken to be in `home`.
    ///
    /// # Errors
    /// A diagnostic if a need names nothing, or if objects wait for each other.
    pub fn of(bundle: &Bundle, home: &str) -> Result<Self, Diagnostic> {
        check_needs(bundle)?;
        with_vertices(bundle, home, |vertices| {
            let graph = order::for_writing(vertices.iter().copied(), Stacks(&bundle.stacks))?;
            let edges = graph.edges().map(|(waiter, edge)| {
                let until = if edge.until == Until::Written { Wait::Written } else { Wait::Healthy };
                Dependency { from: edge.on.position(), to: waiter.position(), until }
            });
            let groups = graph.works().flatten().map(|name| group_id(name));
            let nodes = vertices.iter().map(|vertex| vertex.id.clone()).chain(groups);
            Ok(Self { nodes: nodes.collect(), edges: edges.collect() })
        })
    }

    /// Checks that there is an order at all. It is much cheaper than [`Self::of`] where many objects need many others.
    ///
    /// # Errors
    /// A diagnostic if objects wait for each other.
    pub fn check(bundle: &Bundle, home: &str) -> Result<(), Diagnostic> {
        with_vertices(bundle, home, |vertices| order::check(vertices, Stacks(&bundle.stacks)))
    }
}

fn with_vertices<T>(bundle: &Bundle, home: &str, work: impl FnOnce(&[Vertex<'_>]) -> T) -> T {
    let definitions = bundle.objects().filter(|object| (object.group(), object.kind()) == kinds::CRD);
    let definitions: HashMap<_, _> =
        definitions.map(|crd| (kinds::defined_kind(crd.json()), &crd.json()["spec"])).collect();
    let mut objects = Vec::new();
    for entry in bundle.entries.iter().filter(|entry| !entry.policy.is_check) {
        let mut id = entry.object.id();
        let (is_cluster_wide, plural) = match definitions.get(&id.group_kind()) {
            Some(spec) => (spec["scope"] == "Cluster", spec["names"]["plural"].text().into()),
            None => (is_cluster_wide(&id.kind), plural(&id.kind.to_lowercase())),
        };
        id.namespace = id.namespace.or_else(|| Some(home.into())).filter(|_| !is_cluster_wide);
        let is_its_event = |event: &Option<HookEvent>| match &entry.policy.hook {
            Some(hook) => event.is_some_and(|event| hook.events.contains(&event)),
            None => event.is_none(),
        };
        let events = [None, Some(HookEvent::PreInstall), Some(HookEvent::PostInstall)].into_iter().filter(is_its_event);
        objects.extend(events.map(|event| (id.clone(), plural.clone(), entry, event)));
    }
    let commands = bundle.commands.iter().filter(|command| !command.create.is_empty() || !command.update.is_empty());
    let commands: Vec<_> =
        commands.map(|command| (command_id(&command.name), command, command_needs(command))).collect();
    let vertices = objects.iter().map(|(id, plural, Entry { object, creation, origin, needs, policy, .. }, event)| {
        let vertex = Vertex::new(id, creation.as_ref().unwrap_or(object).json(), origin.name.as_deref(), needs);
        Vertex { plural, place: origin.place.as_ref(), policy: Some(policy), event: *event, ..vertex }
    });
    let vertices = vertices.chain(commands.iter().map(|(id, command, needs)| Vertex::of_command(id, command, needs)));
    work(&vertices.collect::<Vec<_>>())
}

fn is_cluster_wide(kind: &str) -> bool {
    CLUSTER_WIDE.contains(&kind) || kind.strip_prefix("Cluster").is_some_and(|rest| !rest.is_empty())
}

fn plural(kind: &str) -> String {
    match kind.strip_suffix('y') {
        Some(stem) if !stem.ends_with('a') => format!("{stem}ies"),
        _ if kind == "endpoints" => kind.into(),
        _ if kind.ends_with('s') => format!("{kind}es"),
        _ => format!("{kind}s"),
    }
}
