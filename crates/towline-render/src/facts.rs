//! What a render needs from outside, and the answers as data.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde_json::Value;

use crate::{ChartOutput, ChartRequest};

/// One thing that must be fetched before a render can finish.
///
/// A chart is a need that only `towline-engine` can meet.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Need {
    /// Fill [`Facts::minor_version`].
    ServerVersion,
    /// Fill [`Facts::served`]. It is asked for only where no version can be assumed, but helps wherever it is known.
    ServedKinds,
    /// Read this object into [`Facts::objects`].
    Object(ObjectRef),
    /// Render this chart into [`Facts::charts`].
    #[doc(hidden)]
    Chart(Box<ChartRequest>),
    /// Build the kustomization in this folder into [`Facts::kustomizations`].
    Kustomization(PathBuf),
}

/// An object to read from the cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct ObjectRef {
    /// The group and version to read it under, such as `apps/v1`.
    pub api_version: String,
    /// The kind as a manifest spells it, such as `Secret`.
    pub kind: String,
    /// The namespace to look in. Ignore it for a cluster-wide kind.
    pub namespace: String,
    /// The object's `metadata.name`.
    pub name: String,
}

/// What is known of the cluster. The default is "no cluster", under which the newest Kubernetes is assumed.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Facts {
    /// The connection's default namespace, for an app that names none.
    pub default_namespace: Option<String>,
    /// The remembered inputs of the last good revision.
    pub remembered: BTreeMap<String, Value>,
    /// The names of those that were secret then.
    pub remembered_secrets: BTreeSet<String>,
    /// Every served `apiVersion` and kind, as `apps/v1/Deployment` or `v1/Service`.
    pub served: Option<BTreeSet<String>>,
    /// The server's minor version, such as 34 for Kubernetes 1.34.
    pub minor_version: Option<u32>,
    /// The objects that were asked for. `None` means that the server said it is absent, never that a read failed.
    pub objects: BTreeMap<ObjectRef, Option<Value>>,
    /// By the name in the description.
    #[doc(hidden)]
    pub charts: BTreeMap<String, ChartOutput>,
    /// The YAML that each folder builds to.
    pub kustomizations: BTreeMap<PathBuf, String>,
}
