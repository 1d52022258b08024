//! Where objects of a kind are found on the server.

use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use towline_render::ObjectId;

use crate::object::{Meta, defined_kind, kinds};

const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');

/// One kind in one API version.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Resource {
    pub group: String,
    pub version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
    pub has_status: bool,
}

impl Resource {
    /// One of the kinds that the engine reads for its own purposes, and that every supported server has.
    pub fn built_in(api_version: &str, kind: &str, plural: &str, namespaced: bool) -> Arc<Self> {
        let (group, version) = split_api_version(api_version);
        let (group, version, kind, plural) = (group.into(), version.into(), kind.into(), plural.into());
        Arc::new(Self { group, version, kind, plural, namespaced, has_status: false })
    }

    /// What a CRD will serve once it is established.
    pub fn defined_by(crd: &Value) -> impl Iterator<Item = Self> {
        let (group, kind) = defined_kind(crd);
        crd["spec"]["versions"].items().iter().filter(|version| version["served"] == true).map(move |version| Self {
            group: group.into(),
            version: version["name"].text().into(),
            kind: kind.into(),
            plural: crd["spec"]["names"]["plural"].text().into(),
            namespaced: crd["spec"]["scope"] != "Cluster",
            has_status: version["subresources"]["status"].is_object(),
        })
    }

    pub fn api_version(&self) -> String {
        if self.group.is_empty() { self.version.clone() } else { format!("{}/{}", self.group, self.version) }
    }

    pub fn within(self: &Arc<Self>, namespace: Option<&str>) -> Collection {
        Collection { resource: self.clone(), namespace: namespace.filter(|_| self.namespaced).map(Into::into) }
    }
}

/// The objects of one kind in one namespace, or in all.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Collection {
    pub resource: Arc<Resource>,
    pub namespace: Option<String>,
}

impl Collection {
    pub fn namespaces() -> Self {
        Resource::built_in("v1", "Namespace", "namespaces", false).within(None)
    }

    pub fn secrets(namespace: Option<&str>) -> Self {
        Resource::built_in("v1", "Secret", "secrets", true).within(namespace)
    }

    pub fn pods(namespace: Option<&str>) -> Self {
        Resource::built_in("v1", "Pod", "pods", true).within(namespace)
    }

    pub fn claims(namespace: Option<&str>) -> Self {
        Resource::built_in("v1", "PersistentVolumeClaim", "persistentvolumeclaims", true).within(namespace)
    }

    pub fn autoscalers(namespace: Option<&str>) -> Self {
        Resource::built_in("autoscaling/v2", kinds::AUTOSCALER.1, "horizontalpodautoscalers", true).within(namespace)
    }

    /// A cluster without KEDA does not serve these.
    pub fn scaled_objects(namespace: Option<&str>) -> Self {
        Resource::built_in("keda.sh/v1alpha1", kinds::SCALED_OBJECT.1, "scaledobjects", true).within(namespace)
    }

    /// Where a workload, a Service or config lives. Those kinds have regular plurals, so discovery is not needed.
    pub fn of(id: &ObjectId) -> Self {
        let api_version = match id.group_kind() {
            ("", _) => "v1".into(),
            kinds::ROLLOUT => format!("{}/v1alpha1", id.group),
            (group, _) => format!("{group}/v1"),
        };
        let plural = format!("{}s", id.kind.to_lowercase());
        Resource::built_in(&api_version, &id.kind, &plural, true).within(id.namespace.as_deref())
    }

    pub fn id(&self, name: &str) -> ObjectId {
        ObjectId::new(&self.resource.group, &self.resource.kind, self.namespace.as_deref(), name)
    }

    pub(super) fn path(&self) -> String {
        let Resource { group, version, plural, .. } = &*self.resource;
        let mut path = version_path(group, version);
        if let Some(namespace) = &self.namespace {
            path = format!("{path}/namespaces/{}", utf8_percent_encode(namespace, SEGMENT));
        }
        format!("{path}/{}", utf8_percent_encode(plural, SEGMENT))
    }

    pub(super) fn object_path(&self, name: &str) -> String {
        format!("{}/{}", self.path(), utf8_percent_encode(name, SEGMENT))
    }

    /// Such as `deployments in namespace shop`.
    pub fn describe(&self) -> String {
        match &self.namespace {
            Some(namespace) => format!("{} in namespace {namespace}", self.resource.plural),
            None => self.resource.plural.clone(),
        }
    }
}

/// The group, which is empty for the core API, and the version.
pub(super) fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

pub(super) fn version_path(group: &str, version: &str) -> String {
    let version = utf8_percent_encode(version, SEGMENT);
    if group.is_empty() {
        format!("/api/{version}")
    } else {
        format!("/apis/{}/{version}", utf8_percent_encode(group, SEGMENT))
    }
}
