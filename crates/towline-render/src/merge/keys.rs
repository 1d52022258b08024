//! The patch strategies of built-in kinds, and the order that a merged list takes.

use serde_json::Value;

use crate::budget;
use crate::kinds;

/// How the entries of a list are told apart.
#[derive(Clone, Copy)]
pub(super) enum Key {
    Field(&'static str),
    /// A set of scalars.
    Itself,
}

impl Key {
    pub fn of(self, item: &Value) -> &Value {
        match self {
            Self::Field(field) => &item[field],
            Self::Itself => item,
        }
    }

    pub fn position(self, list: &[Value], item: &Value) -> Option<usize> {
        budget::search(list, |other| self.of(other) == self.of(item))
    }
}

/// A field of an object. List indices are no part of it.
#[derive(Clone)]
pub(super) struct Field {
    kind: Option<String>,
    pub path: String,
}

impl Field {
    pub fn root(object: &Value) -> Self {
        Self { kind: kinds::built_in(object).map(Into::into), path: String::new() }
    }

    pub fn child(&self, key: &str) -> Self {
        Self { kind: self.kind.clone(), path: format!("{}/{key}", self.path) }
    }

    pub fn is_built_in(&self) -> bool {
        self.kind.is_some()
    }

    fn in_pod_spec(&self) -> Option<&str> {
        self.path.strip_prefix(kinds::pod_template(self.kind.as_deref()?)?)?.strip_prefix("/spec/")
    }

    /// `None` for a list that is replaced whole.
    pub fn key(&self) -> Option<Key> {
        let kind = self.kind.as_deref()?;
        if self.path.ends_with("/metadata/finalizers") || (kind, self.path.as_str()) == ("Node", "/spec/podCIDRs") {
            return Some(Key::Itself);
        }
        let field = match (kind, self.path.as_str()) {
            (_, path) if path.ends_with("/metadata/ownerReferences") => "uid",
            ("Service", "/spec/ports") => "port",
            ("ServiceAccount", "/secrets") | ("CSINode", "/spec/drivers") => "name",
            ("ValidatingAdmissionPolicy" | "MutatingAdmissionPolicy", "/spec/matchConditions") => "name",
            ("ValidatingAdmissionPolicy", "/spec/variables") => "name",
            (_, "/webhooks" | "/webhooks/matchConditions") => "name",
            _ => pod_key(self.in_pod_spec()?)?,
        };
        Some(Key::Field(field))
    }

    /// A union, in which declaring one member clears the others.
    pub fn retains_keys(&self) -> bool {
        self.is("Deployment", "/spec/strategy") || matches!(self.in_pod_spec(), Some("volumes" | "resourceClaims"))
    }

    /// A map that is replaced whole.
    pub fn is_atomic(&self) -> bool {
        self.is("PodDisruptionBudget", "/spec/selector")
    }

    fn is(&self, kind: &str, path: &str) -> bool {
        self.kind.as_deref() == Some(kind) && self.path == path
    }
}

fn pod_key(path: &str) -> Option<&'static str> {
    let (list, below) = path.split_once('/').unwrap_or((path, ""));
    match (list, below) {
        ("containers" | "initContainers" | "ephemeralContainers", _) => match below {
            "" | "env" => Some("name"),
            "ports" => Some("containerPort"),
            "volumeMounts" => Some("mountPath"),
            "volumeDevices" => Some("devicePath"),
            _ => None,
        },
        ("volumes" | "imagePullSecrets" | "resourceClaims" | "schedulingGates", "") => Some("name"),
        ("hostAliases", "") => Some("ip"),
        ("topologySpreadConstraints", "") => Some("topologyKey"),
        _ => None,
    }
}

/// Entries named in `wanted` take its order. The others stay in front of what they preceded in `before`.
pub(super) fn arrange(merged: Vec<Value>, wanted: &[Value], before: &[Value], key: Key) -> Vec<Value> {
    let (mut named, others): (Vec<_>, Vec<_>) =
        merged.into_iter().partition(|item| key.position(wanted, item).is_some());
    named.sort_by_cached_key(|item| key.position(wanted, item));
    let mut others = others.into_iter().peekable();
    let mut list = Vec::new();
    for item in named {
        if let Some(place) = key.position(before, &item) {
            let precedes = |other: &Value| key.position(before, other).is_some_and(|other| other < place);
            list.extend(std::iter::from_fn(|| others.next_if(precedes)));
        }
        list.push(item);
    }
    list.extend(others);
    list
}
