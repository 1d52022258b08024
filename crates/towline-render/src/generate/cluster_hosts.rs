//! Host names that stand for a Service, which a network policy can reach only through the Service's pods.
//!
//! No message here quotes the name. It may be part of a secret, which is masked only as a whole.

use serde_json::Value;

use super::{Generated, Generator, refuse};
use crate::description::existing::needs_cluster;
use crate::{Diagnostic, ObjectRef, Settings};

impl Generator<'_> {
    /// The Service that the cluster's DNS gives this name to, or `None` for a name outside the cluster.
    pub(super) fn service_at(&self, host: &str) -> Generated<Option<ObjectRef>> {
        let usual = Settings::default().cluster_domain;
        let mut domains = self.app.cluster.domain.as_deref().into_iter().chain([&usual]);
        let inside = domains.find_map(|domain| host.strip_suffix(domain.as_str())?.strip_suffix('.'));
        let labels: Vec<_> = inside.unwrap_or(host).split('.').collect();
        let (name, namespace) = match labels[..] {
            // The longer form names one pod of a headless Service.
            [name, namespace, "svc"] | [_, name, namespace, "svc"] if name != "*" => (name, namespace),
            [name] if inside.is_none() => (name, self.home),
            _ if inside.is_none() && labels.last() != Some(&"svc") => return Ok(None),
            _ => {
                return refuse(
                    "this host is inside the cluster, and names no single Service",
                    "write it as NAME.NAMESPACE.svc, or choose pods with `namespace` and `pods`",
                );
            }
        };
        let (api_version, kind) = ("v1".into(), "Service".into());
        Ok(Some(ObjectRef { api_version, kind, namespace: namespace.into(), name: name.into() }))
    }

    /// The app's own Service, or else the cluster's.
    pub(super) fn read_service(&mut self, reference: &ObjectRef) -> Generated<Value> {
        let ObjectRef { name, namespace, .. } = reference;
        if let Some(own) = self.find("Service", namespace, name) {
            return Ok(own.clone());
        }
        let found = self.lookup.object(reference).ok_or_else(|| needs_cluster("the pods behind this host name"))?;
        let absent = || Diagnostic::new("this host name is that of a Service, which does not exist");
        found.cloned().ok_or_else(|| absent().hint("create the Service first, or correct the name"))
    }
}

/// The pods' port behind a port that callers connect to. A policy sees a connection only after that translation.
pub(super) fn behind(service: &Value, wanted: &Value) -> Generated<Value> {
    if service["spec"]["clusterIP"] == "None" {
        return Ok(wanted.clone());
    }
    let ports = || service["spec"]["ports"].as_array().into_iter().flatten();
    let is_wanted =
        |own: &&Value| own["port"] == wanted["port"] && wanted["protocol"] == own["protocol"].as_str().unwrap_or("TCP");
    match ports().find(is_wanted) {
        Some(own) if wanted["endPort"].is_null() => Ok(target_of(own)),
        _ => {
            let choices: Vec<_> = ports().map(|own| own["port"].to_string()).collect();
            refuse(
                "the Service does not have each of these ports",
                format!("list them one by one, out of {}; or list none, for all", choices.join(", ")),
            )
        }
    }
}

/// A Service's port as a policy's.
pub(super) fn target_of(port: &Value) -> Value {
    let protocol = port["protocol"].as_str().unwrap_or("TCP");
    serde_json::json!({"protocol": protocol, "port": port.get("targetPort").unwrap_or(&port["port"])})
}
