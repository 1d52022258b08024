//! Where a route sends traffic: Services of the app or of others, and addresses outside the cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use serde_json::{Value, json};

use super::{Generated, Generator, Owner, custom, one_of, ports, refuse};
use crate::budget::{self, Cost};
use crate::description::decode::{At, Or};
use crate::description::keys::Backend;
use crate::description::scalars::{Protocol, port_number};
use crate::kinds::GATEWAY_GROUP;
use crate::yaml::Mark;
use crate::{Diagnostic, names};

/// The route that backends are made for.
pub(super) struct RouteContext<'a> {
    pub owner: Owner<'a>,
    pub kind: &'a str,
    pub namespace: &'a str,
    pub protocol: Protocol,
    /// Services in other namespaces, by namespace.
    pub foreign: BTreeMap<String, BTreeSet<String>>,
}

impl Generator<'_> {
    /// `position` tells this backend from the route's others.
    pub(super) fn backend(
        &mut self,
        context: &mut RouteContext,
        position: &str,
        entry: &At<Or<String, Backend>>,
    ) -> Generated<Value> {
        let keys = match &entry.value {
            Or::Full(keys) => keys.clone(),
            Or::Short(name) if self.app.existing.contains_key(name) => {
                Backend { existing: Some(name.clone()), ..Backend::default() }
            }
            Or::Short(name) => Backend { workload: Some(name.clone()), ..Backend::default() },
        };
        let (namespace, name, port) = self.target(context, position, &keys, &entry.mark).map_err(|mut error| {
            error.message.insert_str(0, &format!("route `{}`: ", context.owner.name));
            entry.mark.locate(error)
        })?;
        let elsewhere = Some(&namespace).filter(|namespace| *namespace != context.namespace);
        if let Some(namespace) = elsewhere {
            context.foreign.entry(namespace.clone()).or_default().insert(name.clone());
        }
        Ok(json!({"name": name, "namespace": elsewhere, "port": port, "weight": keys.weight}))
    }

    /// The namespace, name and port of a backend's Service.
    fn target(
        &mut self,
        context: &RouteContext,
        position: &str,
        keys: &Backend,
        mark: &Mark,
    ) -> Generated<(String, String, u64)> {
        let Backend { workload, component, service, existing, endpoints, namespace, port, .. } = keys;
        one_of(&[
            ("workload", workload.is_some()),
            ("component", component.is_some()),
            ("service", service.is_some()),
            ("existing", existing.is_some()),
            ("endpoints", !endpoints.is_empty()),
        ])?;
        if (namespace.is_some() && service.is_none()) || (port.is_some() && !endpoints.is_empty()) {
            return refuse(
                "a key here does not suit this backend",
                "`namespace` goes with `service`, and `endpoints` state their own ports",
            );
        }
        let found = if let Some(name) = workload.as_ref().or(component.as_ref()) {
            self.service_for(name, mark)
                .cloned()
                .ok_or_else(|| self.unknown("Service for", name, self.service_names()))?
        } else if let Some(name) = existing {
            let object = self.existing_object(name)?.filter(|object| object["kind"] == "Service");
            object.ok_or_else(|| self.unknown("existing Service", name, self.app.existing.keys()))?
        } else if let Some(name) = service {
            let namespace = namespace.as_deref().map_or(self.home, String::as_str);
            match (self.find("Service", namespace, name), port.as_deref().map(port_number)) {
                (Some(found), _) => found.clone(),
                (None, Some(Ok(port))) => return Ok((namespace.into(), name.0.clone(), port.into())),
                _ => {
                    return refuse(
                        format!("Service/{} is not one of the app's", name.0),
                        "give its `port` as a number, or list it under `existing`",
                    );
                }
            }
        } else {
            let name = format!("{}-{position}", context.owner.name.replace('.', "-"));
            let port = self.outside_service(context, &name, endpoints)?;
            return Ok((context.namespace.into(), name, port.into()));
        };
        budget::spend(Cost::of(&found).visited(), mark)?;
        let port = ports::choose(&found, context.protocol, port.as_deref())?;
        Ok((self.namespace_of(&found).into(), found["metadata"]["name"].as_str().unwrap_or_default().into(), port))
    }

    /// Makes a Service that stands for addresses outside the cluster, and gives its port.
    fn outside_service(&mut self, context: &RouteContext, name: &str, endpoints: &[At<String>]) -> Generated<u16> {
        names::service("name for the Service of these endpoints", name)?;
        let addresses: Vec<_> = endpoints.iter().map(ports::address).collect::<Generated<_>>()?;
        let (first_host, number, _) = addresses.first().ok_or_else(|| Diagnostic::new("`endpoints` is empty"))?;
        let (namespace, protocol) = (self.unless_home(context.namespace), context.protocol.name());
        let port_name = protocol.to_lowercase();
        let mut spec =
            json!({"type": "ClusterIP", "ports": [{"name": port_name, "port": number, "protocol": protocol}]});
        let mut slices = BTreeMap::<_, BTreeSet<_>>::new();
        for ((host, port, _), written) in addresses.iter().zip(endpoints) {
            match host.parse::<IpAddr>() {
                Ok(address) => {
                    _ = slices
                        .entry((if address.is_ipv4() { "IPv4" } else { "IPv6" }, port))
                        .or_default()
                        .insert(address)
                }
                Err(_) if addresses.len() == 1 => {
                    json_patch::merge(&mut spec, &json!({"type": "ExternalName", "externalName": first_host}))
                }
                Err(_) => {
                    return refuse(
                        format!("`{}` has a host name, and so needs a backend of its own", written.value),
                        "list it as another entry of `to`, with its own weight",
                    );
                }
            }
        }
        self.emit(context.owner, custom("v1", "Service", name, namespace, json!({"spec": spec})), None)?;
        for ((family, port), addresses) in slices {
            let endpoints: Vec<_> = addresses
                .iter()
                .map(|address| json!({"addresses": [address], "conditions": {"ready": true}}))
                .collect();
            let body = json!({
                "metadata": {"labels": {"kubernetes.io/service-name": name, "endpointslice.kubernetes.io/managed-by": "towline"}},
                "addressType": family,
                "endpoints": endpoints,
                "ports": [{"name": port_name, "port": port, "protocol": protocol}],
            });
            let slice = format!("{name}-{}-{port}", family.to_lowercase());
            self.emit(context.owner, custom("discovery.k8s.io/v1", "EndpointSlice", &slice, namespace, body), None)?;
        }
        Ok(*number)
    }

    /// Lets the route reach exactly the Services that it names in other namespaces.
    pub(super) fn grant_references(&mut self, context: &RouteContext) -> Generated {
        for (namespace, services) in &context.foreign {
            let to: Vec<_> =
                services.iter().map(|name| json!({"group": "", "kind": "Service", "name": name})).collect();
            let spec = json!({"from": [{"group": GATEWAY_GROUP, "kind": context.kind, "namespace": context.namespace}], "to": to});
            let name = format!("{}.{}", context.owner.name, context.namespace);
            let grant = custom(
                &self.gateway_version("ReferenceGrant")?,
                "ReferenceGrant",
                &name,
                self.unless_home(namespace),
                json!({"spec": spec}),
            );
            self.emit(context.owner, grant, None)?;
        }
        Ok(())
    }
}
