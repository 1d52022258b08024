//! Where things can be reached, computed from live objects. Nothing here asks a cluster.

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::ObjectId;
use crate::kinds::GATEWAY_GROUP;

/// What an object's endpoints depend on, besides itself.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Surroundings {
    /// The DNS suffix of the cluster's Services. `None` means `cluster.local`.
    pub cluster_domain: Option<String>,
    /// The uid of `kube-system`.
    pub cluster_id: Option<String>,
    /// A name for the cluster that people know, which is copied to each endpoint.
    pub cluster_name: Option<String>,
    /// Live Nodes, for node ports. Without them, none is listed.
    pub nodes: Vec<Value>,
    /// The live Gateways that routes attach to: see [`gateways_of`].
    pub gateways: Vec<Value>,
}

/// How an endpoint is reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Via {
    /// A Service's virtual address, from inside the cluster.
    ClusterIp,
    /// A Service's DNS name, from inside the cluster.
    ClusterDns,
    /// One of a Service's `externalIPs`.
    ExternalIp,
    /// A node's address, on the Service's node port.
    NodePort,
    /// The address or host name that a Service's load balancer reports.
    LoadBalancer,
    /// A rule of an Ingress, or its default backend.
    Ingress,
    /// A listener of a Gateway, alone or with a route that is attached to it.
    Gateway,
}

/// One address and port. It prints as its URL, or as `host:port` with a suffix for protocols other than TCP.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Endpoint {
    /// The Service, Ingress, Gateway or route that offers it.
    pub object: ObjectId,
    /// A host name, which may start with `*.`, or an IP address without brackets.
    pub host: String,
    /// The port that a client connects to on `host`.
    pub port: u16,
    /// `TCP`, `UDP` or `SCTP`.
    pub protocol: String,
    /// The URL with its path, for HTTP and HTTPS through an Ingress or a Gateway.
    pub url: Option<String>,
    /// What carries the traffic to the pods.
    pub via: Via,
    /// Reachable only from inside the cluster.
    pub internal: bool,
    /// The object's best endpoint for someone outside the cluster.
    pub best: bool,
    /// The name of the Service's port or of the Gateway's listener, if it has one.
    pub port_name: Option<String>,
    /// The pods' port, as a number or a name.
    pub target_port: Option<Value>,
    /// The labels of the pods behind a Service. It is empty for other kinds.
    pub selector: BTreeMap<String, String>,
    /// The uid of `kube-system` in the object's cluster, by which [`best`] tells whether a client is inside it.
    pub cluster_id: Option<String>,
    /// The name of the object's cluster, as given in [`Surroundings`].
    pub cluster_name: Option<String>,
}

fn bracketed(host: &str) -> String {
    if host.contains(':') { format!("[{host}]") } else { host.into() }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.url, self.protocol.as_str()) {
            (Some(url), _) => f.write_str(url),
            (None, "TCP") => write!(f, "{}:{}", bracketed(&self.host), self.port),
            (None, protocol) => write!(f, "{}:{}/{}", bracketed(&self.host), self.port, protocol.to_lowercase()),
        }
    }
}

/// The endpoints of a live Service, Ingress, Gateway or route, internal ones first. Other kinds have none.
pub fn of(object: &Value, surroundings: &Surroundings) -> Vec<Endpoint> {
    let group = text(&object["apiVersion"]).split_once('/').map_or("", |(group, _)| group);
    let id = ObjectId::new(
        group,
        text(&object["kind"]),
        object["metadata"]["namespace"].as_str(),
        text(&object["metadata"]["name"]),
    );
    let mut list = List { id: &id, surroundings, endpoints: Vec::new() };
    match id.group_kind() {
        ("", "Service") => list.service(object),
        ("networking.k8s.io", "Ingress") => list.ingress(object),
        (GATEWAY_GROUP, "Gateway") => {
            items(&object["spec"]["listeners"]).for_each(|listener| list.listener(object, listener, &Value::Null))
        }
        (GATEWAY_GROUP, "HTTPRoute" | "GRPCRoute" | "TLSRoute" | "TCPRoute" | "UDPRoute") => list.route(object),
        _ => {}
    }
    let mut endpoints = list.endpoints;
    let chosen = best(&endpoints, None).cloned();
    endpoints.iter_mut().for_each(|endpoint| endpoint.best = Some(&*endpoint) == chosen.as_ref());
    endpoints
}

/// The Gateways that a route attaches to.
pub fn gateways_of(route: &Value) -> Vec<ObjectId> {
    items(&route["spec"]["parentRefs"]).filter_map(|parent| gateway_id(route, parent)).collect()
}

fn gateway_id(route: &Value, parent: &Value) -> Option<ObjectId> {
    let namespace = parent["namespace"].as_str().or(route["metadata"]["namespace"].as_str());
    (parent["kind"].as_str().unwrap_or("Gateway") == "Gateway")
        .then(|| ObjectId::new(GATEWAY_GROUP, "Gateway", namespace, text(&parent["name"])))
}

/// The endpoint to use from inside the cluster with this id, or from outside any.
///
/// It is the first internal one of that cluster, else the first that is public, else the first external one, else the
/// first.
pub fn best<'a>(endpoints: &'a [Endpoint], from_cluster: Option<&str>) -> Option<&'a Endpoint> {
    let is_near = |endpoint: &Endpoint| {
        endpoint.internal && from_cluster.is_some() && endpoint.cluster_id.as_deref() == from_cluster
    };
    endpoints.iter().min_by_key(|endpoint| {
        (!is_near(endpoint), endpoint.internal, !endpoint.internal && !is_public(&endpoint.host))
    })
}

fn is_public(host: &str) -> bool {
    match host.parse() {
        Ok(IpAddr::V4(address)) => {
            let is_shared = matches!(address.octets(), [100, 64..128, ..]);
            !(address.is_private() || address.is_loopback() || address.is_link_local() || is_shared)
        }
        Ok(IpAddr::V6(address)) => {
            !(address.is_loopback() || address.is_unique_local() || address.is_unicast_link_local())
        }
        Err(_) => {
            host.contains('.')
                && !host.starts_with('*')
                && ![".local", ".localhost", ".internal"].iter().any(|end| host.ends_with(end))
        }
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> + Clone {
    value.as_array().into_iter().flatten()
}

fn balancer_hosts(object: &Value) -> impl Iterator<Item = &str> {
    items(&object["status"]["loadBalancer"]["ingress"])
        .filter_map(|entry| entry["ip"].as_str().or(entry["hostname"].as_str()))
}

/// Whether a host name, which may start with `*.`, admits another.
fn admits(pattern: &str, host: &str) -> bool {
    pattern == host || pattern.strip_prefix('*').is_some_and(|suffix| host.ends_with(suffix))
}

struct List<'a> {
    id: &'a ObjectId,
    surroundings: &'a Surroundings,
    endpoints: Vec<Endpoint>,
}

impl List<'_> {
    /// Adds an endpoint, unless one prints the same. `web` is a URL's scheme and path.
    fn add(
        &mut self,
        via: Via,
        host: &str,
        port: &Value,
        protocol: &str,
        web: Option<(&str, &str)>,
    ) -> Option<&mut Endpoint> {
        let port = u16::try_from(port.as_u64()?).ok()?;
        let url = web.map(|(scheme, path)| match (scheme, port) {
            ("http", 80) | ("https", 443) => format!("{scheme}://{}{path}", bracketed(host)),
            _ => format!("{scheme}://{}:{port}{path}", bracketed(host)),
        });
        let is_same = |other: &Endpoint| {
            (other.host.as_str(), other.port, other.protocol.as_str(), &other.url) == (host, port, protocol, &url)
        };
        if self.endpoints.iter().any(is_same) {
            return None;
        }
        Some(self.endpoints.push_mut(Endpoint {
            object: self.id.clone(),
            host: host.into(),
            port,
            protocol: protocol.into(),
            url,
            via,
            internal: matches!(via, Via::ClusterIp | Via::ClusterDns),
            best: false,
            port_name: None,
            target_port: None,
            selector: BTreeMap::new(),
            cluster_id: self.surroundings.cluster_id.clone(),
            cluster_name: self.surroundings.cluster_name.clone(),
        }))
    }

    fn service(&mut self, service: &Value) {
        let spec = &service["spec"];
        let domain = self.surroundings.cluster_domain.as_deref().unwrap_or("cluster.local");
        let dns = format!("{}.{}.svc.{domain}", self.id.name, self.id.namespace.as_deref().unwrap_or("default"));
        let addresses = items(&spec["clusterIPs"])
            .chain([&spec["clusterIP"]])
            .map(text)
            .filter(|address| !["", "None"].contains(address));
        let mut hosts: Vec<_> =
            addresses.map(|address| (Via::ClusterIp, address)).chain([(Via::ClusterDns, dns.as_str())]).collect();
        hosts.extend(items(&spec["externalIPs"]).map(|address| (Via::ExternalIp, text(address))));
        hosts.extend(balancer_hosts(service).map(|host| (Via::LoadBalancer, host)));
        for node in &self.surroundings.nodes {
            let of_type =
                |name: &'static str| items(&node["status"]["addresses"]).filter(move |address| address["type"] == name);
            let preferred = if of_type("ExternalIP").next().is_some() { "ExternalIP" } else { "InternalIP" };
            hosts.extend(of_type(preferred).map(|address| (Via::NodePort, text(&address["address"]))));
        }
        for (via, host) in hosts {
            for port in items(&spec["ports"]) {
                let number = &port[if via == Via::NodePort { "nodePort" } else { "port" }];
                let Some(endpoint) = self.add(via, host, number, port["protocol"].as_str().unwrap_or("TCP"), None)
                else {
                    continue;
                };
                endpoint.port_name = port["name"].as_str().map(Into::into);
                endpoint.target_port = port.get("targetPort").or(port.get("port")).cloned();
                endpoint.selector = spec["selector"]
                    .as_object()
                    .into_iter()
                    .flatten()
                    .map(|(key, value)| (key.clone(), text(value).into()))
                    .collect();
            }
        }
    }

    fn ingress(&mut self, ingress: &Value) {
        let spec = &ingress["spec"];
        let fallback = spec.get("defaultBackend").map(|_| &Value::Null);
        for rule in items(&spec["rules"]).chain(fallback) {
            let hosts: Vec<_> =
                rule["host"].as_str().map_or_else(|| balancer_hosts(ingress).collect(), |host| vec![host]);
            let mut paths: Vec<_> =
                items(&rule["http"]["paths"]).map(|path| path["path"].as_str().unwrap_or("/")).collect();
            paths.resize(paths.len().max(1), "/");
            paths.sort_by_key(|path| path.len());
            for host in hosts {
                let covers = |tls: &Value| {
                    tls["hosts"].is_null() || items(&tls["hosts"]).any(|pattern| admits(text(pattern), host))
                };
                let (scheme, port) = if items(&spec["tls"]).any(covers) { ("https", 443) } else { ("http", 80) };
                paths
                    .iter()
                    .for_each(|path| _ = self.add(Via::Ingress, host, &port.into(), "TCP", Some((scheme, path))));
            }
        }
    }

    fn route(&mut self, route: &Value) {
        let protocols: &[_] = match self.id.kind.as_str() {
            "TCPRoute" => &["TCP"],
            "UDPRoute" => &["UDP"],
            "TLSRoute" => &["TLS"],
            _ => &["HTTP", "HTTPS"],
        };
        for parent in items(&route["spec"]["parentRefs"]) {
            let Some(id) = gateway_id(route, parent) else { continue };
            let is_it = |gateway: &&Value| {
                gateway["metadata"]["name"] == *id.name
                    && gateway["metadata"]["namespace"].as_str() == id.namespace.as_deref()
            };
            let Some(gateway) = self.surroundings.gateways.iter().find(is_it) else { continue };
            for listener in
                items(&gateway["spec"]["listeners"]).filter(|listener| protocols.contains(&text(&listener["protocol"])))
            {
                if [("sectionName", "name"), ("port", "port")]
                    .iter()
                    .all(|(ours, theirs)| parent[ours].is_null() || parent[ours] == listener[theirs])
                {
                    self.listener(gateway, listener, &route["spec"]);
                }
            }
        }
    }

    /// `route` is the spec of a route that is attached, or null for the listener alone.
    fn listener(&mut self, gateway: &Value, listener: &Value, route: &Value) {
        let own = listener["hostname"].as_str();
        let narrower = |host| match own {
            Some(own) if !admits(own, host) => admits(host, own).then_some(own),
            _ => Some(host),
        };
        let hosts: Vec<_> = match (items(&route["hostnames"]).next(), own) {
            (Some(_), _) => items(&route["hostnames"]).map(text).filter_map(narrower).collect(),
            (None, Some(own)) => vec![own],
            (None, None) => {
                items(&gateway["status"]["addresses"]).filter_map(|address| address["value"].as_str()).collect()
            }
        };
        let matches = items(&route["rules"]).flat_map(|rule| items(&rule["matches"])).map(|found| &found["path"]);
        let mut paths: Vec<_> = matches
            .filter(|path| path["type"] != "RegularExpression")
            .filter_map(|path| path["value"].as_str())
            .collect();
        paths.resize(paths.len().max(1), "/");
        paths.sort_by_key(|path| path.len());
        let protocol = text(&listener["protocol"]).to_lowercase();
        for (host, path) in hosts.iter().flat_map(|host| paths.iter().map(move |path| (host, *path))) {
            let web = protocol.starts_with("http").then_some((protocol.as_str(), path));
            let transport = if protocol == "udp" { "UDP" } else { "TCP" };
            if let Some(endpoint) = self.add(Via::Gateway, host, &listener["port"], transport, web) {
                endpoint.port_name = listener["name"].as_str().map(Into::into);
            }
        }
    }
}

#[cfg(test)]
mod tests;
