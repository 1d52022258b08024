//! A Kubernetes object as untyped JSON, and its identity.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Diagnostic;

/// What makes two manifests the same stored object. The API version is no part of it.
///
/// These four fields are all that Kubernetes tells objects apart by, so there will be no more.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ObjectId {
    /// The API group, such as `apps`. It is empty for the core group.
    pub group: String,
    /// The kind as a manifest spells it, such as `Deployment`.
    pub kind: String,
    /// `None` for a cluster-wide object, and for one whose namespace the engine has yet to fill in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The object's `metadata.name`.
    pub name: String,
}

impl ObjectId {
    /// An identity from its four parts, which are not checked. Pass `""` for the core group.
    pub fn new(group: &str, kind: &str, namespace: Option<&str>, name: &str) -> Self {
        Self { group: group.into(), kind: kind.into(), namespace: namespace.map(Into::into), name: name.into() }
    }

    /// Group and kind, to match on.
    pub fn group_kind(&self) -> (&str, &str) {
        (&self.group, &self.kind)
    }
}

/// Prints `Kind/name`.
impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

/// JSON that has an `apiVersion`, a `kind` and a `metadata.name`. Fields that Towline does not know pass through.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Value")]
pub struct Object(Value);

impl Object {
    /// The group and version together, such as `apps/v1`, or `v1` for the core group.
    pub fn api_version(&self) -> &str {
        self.0["apiVersion"].as_str().unwrap_or_default()
    }

    /// The part of `apiVersion` before the slash. It is empty for the core group.
    pub fn group(&self) -> &str {
        self.api_version().split_once('/').map_or("", |(group, _)| group)
    }

    /// The `kind` field, such as `Deployment`. It is never empty.
    pub fn kind(&self) -> &str {
        self.0["kind"].as_str().unwrap_or_default()
    }

    /// The `metadata.name` field. It is never empty.
    pub fn name(&self) -> &str {
        self.0["metadata"]["name"].as_str().unwrap_or_default()
    }

    /// The `metadata.namespace` field, or `None` if it is absent or empty.
    pub fn namespace(&self) -> Option<&str> {
        self.0["metadata"]["namespace"].as_str().filter(|namespace| !namespace.is_empty())
    }

    /// The group, kind, namespace and name, which tell this object from all others in a cluster.
    pub fn id(&self) -> ObjectId {
        ObjectId::new(self.group(), self.kind(), self.namespace(), self.name())
    }

    /// Sets `metadata.namespace`, or removes it for `None`.
    pub fn set_namespace(&mut self, namespace: Option<&str>) {
        if let Some(metadata) = self.0.get_mut("metadata").and_then(Value::as_object_mut) {
            match namespace {
                Some(namespace) => metadata.insert("namespace".into(), namespace.into()),
                None => metadata.remove("namespace"),
            };
        }
    }

    /// Borrows the whole object. A Secret's data is not masked.
    pub fn json(&self) -> &Value {
        &self.0
    }

    /// Takes the JSON out without a copy. `try_from` makes it an object again.
    pub fn into_json(self) -> Value {
        self.0
    }
}

/// Shows the identity alone, since the content may be secret.
impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Object({})", self.id())
    }
}

impl TryFrom<Value> for Object {
    type Error = Diagnostic;

    /// Checks that the JSON names an object.
    ///
    /// # Errors
    ///
    /// If `apiVersion`, `kind` or `metadata.name` is missing, empty or not text.
    fn try_from(json: Value) -> Result<Self, Diagnostic> {
        for (pointer, field) in [("/apiVersion", "apiVersion"), ("/kind", "kind"), ("/metadata/name", "metadata.name")]
        {
            if json.pointer(pointer).and_then(Value::as_str).is_none_or(str::is_empty) {
                return Err(Diagnostic::new(format!("this object has no `{field}`"))
                    .hint("every object needs `apiVersion`, `kind` and `metadata.name`, each as text"));
            }
        }
        Ok(Self(json))
    }
}
