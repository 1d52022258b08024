//! The order of a first delivery, worked out without a cluster.

use serde::Serialize;
use serde_json::Value;
use towline_render::{Bundle, Diagnostic, ObjectId};

use super::hooks::picture;
use super::order::{self, Until, Vertex};
use super::scope::{Names, check_needs};
use crate::kinds::{self, Meta};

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
    /// The app's objects, then its commands as the kind `Command`.
    pub nodes: Vec<ObjectId>,
    pub edges: Vec<Dependency>,
}

/// The node at index `to` starts once the one at `from` has come far enough.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Dependency {
    pub from: usize,
    pub to: usize,
    pub until: Wait,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Wait {
    Written,
    Healthy,
}

impl Graph {
    /// Objects that name no namespace are taken to be in `home`.
    pub fn of(bundle: &Bundle, home: &str) -> Result<Self, Diagnostic> {
        let names = Names::new(&bundle.stacks);
        check_needs(bundle, &names)?;
        let entries = || bundle.entries.iter().filter(|entry| picture::is_installed(&entry.policy));
        let objects = || entries().map(|entry| entry.creation.as_ref().unwrap_or(&entry.object));
        let definitions: Vec<_> = objects().filter(|object| (object.group(), object.kind()) == kinds::CRD).collect();
        let definition = |id: &ObjectId| {
            definitions.iter().map(|crd| crd.json()).find(|crd| kinds::defined_kind(crd) == id.group_kind())
        };
        let settle = |mut id: ObjectId| {
            let is_cluster_wide = match definition(&id) {
                Some(crd) => crd["spec"]["scope"] == "Cluster",
                None => {
                    CLUSTER_WIDE.contains(&id.kind.as_str())
                        || id.kind.strip_prefix("Cluster").is_some_and(|rest| !rest.is_empty())
                }
            };
            id.namespace = id.namespace.or_else(|| Some(home.into())).filter(|_| !is_cluster_wide);
            id
        };
        let commands =
            || bundle.commands.iter().filter(|command| !command.create.is_empty() || !command.update.is_empty());
        let nodes: Vec<_> = objects()
            .map(|object| settle(object.id()))
            .chain(commands().map(|command| ObjectId::new("towline", "Command", None, &command.name)))
            .collect();
        let command_needs: Vec<Vec<_>> =
            commands().map(|command| command.needs.iter().chain(&command.workload).cloned().collect()).collect();
        let of_entries = entries().zip(objects()).map(|(entry, object)| {
            (object.json(), entry.origin.name.as_deref(), &entry.needs, entry.origin.place.as_ref())
        });
        let of_commands = commands()
            .zip(&command_needs)
            .map(|(command, needs)| (&Value::Null, Some(command.name.as_str()), needs, command.place.as_ref()));
        let vertices: Vec<_> = nodes
            .iter()
            .zip(of_entries.chain(of_commands))
            .map(|(id, (object, origin, needs, place))| Vertex { id, object, origin, needs, place })
            .collect();
        let mut waits = order::for_writing(&vertices, &names, |index| match definition(&nodes[index]) {
            Some(crd) => crd["spec"]["names"]["plural"].text().into(),
            None => plural(&nodes[index].kind.to_lowercase()),
        })?;
        picture::place(&nodes.iter().zip(entries().map(|entry| &entry.policy)).collect::<Vec<_>>(), &mut waits);
        let edges = waits.iter().enumerate().flat_map(|(to, edges)| {
            edges.iter().map(move |edge| Dependency {
                from: edge.on,
                to,
                until: if edge.until == Until::Written { Wait::Written } else { Wait::Healthy },
            })
        });
        Ok(Self { edges: edges.collect(), nodes })
    }
}

fn plural(kind: &str) -> String {
    match kind.strip_suffix('y') {
        Some(stem) if !stem.ends_with('a') => format!("{stem}ies"),
        _ if kind == "endpoints" => kind.into(),
        _ if kind.ends_with('s') => format!("{kind}es"),
        _ => format!("{kind}s"),
    }
}
