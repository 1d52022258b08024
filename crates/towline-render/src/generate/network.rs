//! Network policies. A rule that could only be expressed by allowing more traffic than it names is an error.

use std::net::IpAddr;

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::cluster_hosts::{behind, target_of};
use super::components::MONO;
use super::services::labels_of;
use super::{Generated, Generator, Owner, any, custom, list, object, one_of, ports, refuse};
use crate::ObjectRef;
use crate::budget::Cost;
use crate::description::decode::{At, Or};
use crate::description::existing::{absent, needs_cluster};
use crate::description::keys::{Network, Peer};
use crate::description::scalars::{Labels, PolicyBackend, Protocol, check_cidr, port_within};
use crate::yaml::Mark;

const WORDS: [&str; 5] = ["anywhere", "cluster", "namespace", "dns", "apiServer"];
const NOT_PUBLIC: [&str; 5] = ["10.0.0.0/8", "100.64.0.0/10", "169.254.0.0/16", "172.16.0.0/12", "192.168.0.0/16"];

#[derive(Clone, PartialEq)]
enum Remote {
    Anywhere,
    Peers(Vec<Value>),
    /// A DNS name, which only Cilium's policies can express.
    Host(String),
}

/// The other end of a connection, with the ports that are open to it. No ports means all.
type Rule = (Remote, Vec<Value>);

fn port(protocol: &str, number: impl Into<Value>) -> Value {
    json!({"protocol": protocol, "port": number.into()})
}

fn port_range(text: &At<String>) -> Generated<Value> {
    let read = || {
        let (range, protocol) = Protocol::split(text)?;
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (first, last) = (port_within(first, text)?, port_within(last, text)?);
        if last < first {
            return refuse(format!("the range `{}` runs backwards", text.value), "put the lower port first");
        }
        Ok(json!({"protocol": protocol.name(), "port": first, "endPort": (last > first).then_some(last)}))
    };
    read().map_err(|error| text.mark.locate(error))
}

fn one_address(address: IpAddr) -> Remote {
    Remote::Peers(vec![json!({"ipBlock": {"cidr": format!("{address}/{}", if address.is_ipv4() { 32 } else { 128 })}})])
}

fn in_namespace(name: &str) -> Value {
    json!({"matchLabels": {"kubernetes.io/metadata.name": name}})
}

fn dns() -> Rule {
    let peer = json!({"namespaceSelector": in_namespace("kube-system"), "podSelector": {"matchLabels": {"k8s-app": "kube-dns"}}});
    (Remote::Peers(vec![peer]), vec![port("UDP", 53), port("TCP", 53)])
}

impl Generator<'_> {
    pub(super) fn network_policies(&mut self) {
        let app = self.app;
        let workloads = app
            .workloads
            .iter()
            .map(|(name, keys)| (name.as_str(), keys))
            .chain(app.mono.iter().map(|keys| (MONO, keys)));
        for (name, keys) in workloads {
            let Some((network, pods)) = keys.network.as_ref().zip(self.pods.get(name).cloned()) else { continue };
            // `mono` has replaced it, and has had to say what becomes of the policy.
            if self.aliases.contains_key(name) {
                continue;
            }
            let owner = Owner { name, mark: &network.mark, labels: Some(&keys.metadata.labels) };
            let made = self.policy(owner, &pods.selector, network);
            self.note(&network.mark, made);
        }
        if let Some(network) = app.network.as_ref().filter(|network| network.is_valid) {
            let made =
                self.policy(Owner::of(&format!("{}-namespace", self.app_name), network), &Labels::default(), network);
            self.note(&network.mark, made);
        }
    }

    fn policy(&mut self, owner: Owner, selector: &Labels, keys: &Network) -> Generated {
        let selector = json!({"matchLabels": selector.any()});
        let (mut spec, mut types, mut hosts) = (json!({"podSelector": selector}), Vec::new(), Vec::new());
        for (name, field, side, peers) in
            [("Ingress", "ingress", "from", &keys.from), ("Egress", "egress", "to", &keys.to)]
        {
            types.extend((peers.is_some() || keys.isolate).then_some(name));
            let mut rules = IndexSet::new();
            for peer in peers.iter().flatten() {
                for (far, ports) in self.rules(peer, side == "to").map_err(|error| peer.mark.locate(error))? {
                    let rule = match far {
                        Remote::Anywhere => json!({"ports": any(&ports)}),
                        Remote::Peers(peers) => json!({side: peers, "ports": any(&ports)}),
                        Remote::Host(host) => {
                            hosts.push((host, ports));
                            continue;
                        }
                    };
                    self.prepay(Cost::of(&rule), &peer.mark)?;
                    rules.insert(rule);
                }
            }
            spec[field] = list(rules.into_iter().collect());
        }
        if types.is_empty() {
            return refuse("this policy closes nothing", "give it `from`, `to` or `isolate: true`");
        }
        spec["policyTypes"] = types.into();
        let annotations = keys.about.as_ref().map(|about| json!({"kubernetes.io/description": about}));
        self.emit(
            owner,
            object("NetworkPolicy", owner.name, None, json!({"metadata": {"annotations": annotations}, "spec": spec})),
            None,
        )?;
        if hosts.is_empty() { Ok(()) } else { self.cilium_policy(owner, selector, hosts) }
    }

    fn cilium_policy(&mut self, owner: Owner, selector: Value, hosts: Vec<(String, Vec<Value>)>) -> Generated {
        // Cilium learns the addresses of a name by watching the pod's DNS traffic.
        let mut egress = vec![json!({
            "toEndpoints": [{"matchLabels": {"k8s:io.kubernetes.pod.namespace": "kube-system", "k8s:k8s-app": "kube-dns"}}],
            "toPorts": [{"ports": [{"port": "53", "protocol": "ANY"}], "rules": {"dns": [{"matchPattern": "*"}]}}],
        })];
        for (host, mut ports) in hosts {
            ports.iter_mut().for_each(|port| port["port"] = port["port"].to_string().into());
            let key = if host.starts_with('*') { "matchPattern" } else { "matchName" };
            egress
                .push(json!({"toFQDNs": [{key: host}], "toPorts": any(&ports).map(|ports| json!([{"ports": ports}]))}));
        }
        let version = self.served_version(
            "cilium.io",
            "CiliumNetworkPolicy",
            &["v2"],
            "Cilium, or unset `cluster.networkPolicy`",
        )?;
        let body = json!({"spec": {"endpointSelector": selector, "egress": egress}});
        self.emit(owner, custom(&version, "CiliumNetworkPolicy", owner.name, None, body), None).map(drop)
    }

    fn rules(&mut self, entry: &At<Or<String, Peer>>, outgoing: bool) -> Generated<Vec<Rule>> {
        let keys = match &entry.value {
            Or::Full(keys) => keys.clone(),
            Or::Short(text) if text.contains('/') => Peer {
                cidr: Some(At { value: text.clone(), mark: entry.mark.clone(), is_valid: true }),
                ..Peer::default()
            },
            Or::Short(name) => Peer { name: Some(name.clone()), ..Peer::default() },
        };
        let Peer { name, workload, pods, namespace, namespace_labels, cidr, except, endpoint, host, ports, .. } = &keys;
        let selects = pods.is_some() || !namespace.is_empty() || namespace_labels.is_some();
        one_of(&[
            ("name", name.is_some()),
            ("workload", workload.is_some()),
            ("pods` or `namespace", selects),
            ("cidr", cidr.is_some() || !except.is_empty()),
            ("endpoint", endpoint.is_some()),
            ("host", host.is_some()),
        ])?;
        let given: Vec<_> = ports.iter().map(port_range).collect::<Generated<_>>()?;
        let mut rules = if let Some(name) = name.as_ref().or(workload.as_ref()) {
            self.named_peer(name, workload.is_none(), &entry.mark, outgoing)?
        } else if let Some(endpoint) = endpoint {
            let (host, number, protocol) = ports::address(endpoint)?;
            vec![(host.parse().map_or(Remote::Host(host), one_address), vec![port(protocol.name(), number)])]
        } else if let Some(host) = host {
            vec![(Remote::Host(host.0.clone()), Vec::new())]
        } else if selects {
            let by_labels = |labels: &Labels| json!({"matchLabels": labels.any()});
            let mut namespaces: Vec<_> =
                namespace.iter().map(|name| in_namespace(name)).chain(namespace_labels.iter().map(by_labels)).collect();
            namespaces.resize(namespaces.len().max(1), Value::Null);
            self.prepay(Cost::of(&json!(pods)) * namespaces.len(), &entry.mark)?;
            let peers = namespaces
                .iter()
                .map(|namespace| json!({"namespaceSelector": namespace, "podSelector": pods.as_ref().map(by_labels)}));
            vec![(Remote::Peers(peers.collect()), Vec::new())]
        } else {
            let cidr = cidr.as_ref().ok_or_else(|| super::missing("cidr", "10.0.0.0/8"))?;
            except.iter().chain([cidr]).try_for_each(check_cidr)?;
            vec![(Remote::Peers(vec![json!({"ipBlock": {"cidr": cidr, "except": any(except)}})]), Vec::new())]
        };
        rules.iter_mut().filter(|_| !given.is_empty()).for_each(|(_, ports)| ports.clone_from(&given));
        if let [(Remote::Host(host), ports)] = &rules[..]
            && let Some(service) = self.service_at(host)?
        {
            return self.service_by_host(&service, ports, outgoing);
        }
        self.stand_in_for_host(&keys, &mut rules, outgoing)?;
        Ok(rules)
    }

    /// Checks that a host outside the cluster can be expressed, and puts what the user has accepted in its place.
    fn stand_in_for_host(&self, keys: &Peer, rules: &mut Vec<Rule>, outgoing: bool) -> Generated {
        let Peer { endpoint, any_public_address, .. } = keys;
        match &mut rules[..] {
            [(Remote::Host(_), _)] if !outgoing => {
                return refuse("connections cannot be admitted by host name", "use `cidr`");
            }
            [(Remote::Host(_), _)] if self.app.cluster.network_policy == Some(PolicyBackend::Cilium) => {}
            [(far @ Remote::Host(_), ports)] if *any_public_address && !ports.is_empty() => {
                *far = Remote::Peers(vec![json!({"ipBlock": {"cidr": "0.0.0.0/0", "except": NOT_PUBLIC}})]);
                rules.push(dns());
            }
            [(Remote::Host(host), _)] => {
                let hint =
                    "set `cluster.networkPolicy: cilium`, use `cidr`, or accept `anyPublicAddress: true` with `ports`";
                let written = endpoint.as_deref().unwrap_or(host);
                return refuse(format!("a NetworkPolicy cannot name the host `{written}`"), hint);
            }
            _ if *any_public_address => return refuse("`anyPublicAddress` stands in for a host name", "remove it"),
            _ => {}
        }
        Ok(())
    }

    /// `ports` are those that callers connect to.
    fn service_by_host(&mut self, reference: &ObjectRef, ports: &[Value], outgoing: bool) -> Generated<Vec<Rule>> {
        if outgoing && (reference.name.as_str(), reference.namespace.as_str()) == ("kubernetes", "default") {
            return Ok([self.api_server()?, vec![dns()]].concat());
        }
        let service = self.read_service(reference)?;
        let (peer, own_ports) = self.pods_of(&service)?;
        if !outgoing {
            return Ok(vec![(peer, ports.into())]);
        }
        let ports: Vec<_> = ports.iter().map(|port| behind(&service, port)).collect::<Generated<_>>()?;
        Ok(vec![(peer, if ports.is_empty() { own_ports } else { ports }), dns()])
    }

    /// The pods of a Service, with the ports that it sends to.
    fn pods_of(&self, service: &Value) -> Generated<Rule> {
        let Some(selector) = labels_of(&service["spec"]["selector"]).filter(|_| service["kind"] == "Service") else {
            return refuse(
                "this peer is no Service that selects pods",
                "name its pods with `pods`, or its addresses with `cidr`",
            );
        };
        let namespace = self.unless_home(self.namespace_of(service)).map(in_namespace);
        let peer = json!({"namespaceSelector": namespace, "podSelector": {"matchLabels": selector}});
        Ok((
            Remote::Peers(vec![peer]),
            service["spec"]["ports"].as_array().into_iter().flatten().map(target_of).collect(),
        ))
    }

    fn named_peer(&mut self, name: &str, may_be_word: bool, mark: &Mark, outgoing: bool) -> Generated<Vec<Rule>> {
        let everything = |far| Ok(vec![(far, Vec::new())]);
        if may_be_word && WORDS.contains(&name) && self.pods.contains_key(name) {
            return refuse(
                format!("`{name}` is both a workload and a word of network policies"),
                format!("write `{{workload: {name}}}`, or rename the workload"),
            );
        }
        match if may_be_word { name } else { "" } {
            "anywhere" => return everything(Remote::Anywhere),
            "cluster" => return everything(Remote::Peers(vec![json!({"namespaceSelector": {}})])),
            "namespace" => return everything(Remote::Peers(vec![json!({"podSelector": {}})])),
            "dns" | "apiServer" if !outgoing => {
                return refuse(format!("`{name}` goes under `to`"), "use `cidr` for connections that come from it");
            }
            "dns" => return Ok(vec![dns()]),
            "apiServer" => return self.api_server(),
            _ => {}
        }
        let (peer, ports) = if let Some(pods) = self.pods_named(name, mark) {
            let peer = Remote::Peers(vec![json!({"podSelector": {"matchLabels": pods.selector}})]);
            (peer, pods.ports.iter().map(|own| port(own.protocol.name(), own.target)).collect())
        } else if let Some(service) =
            self.existing_object(name)?.or(self.named(name).find(|object| object["kind"] == "Service").cloned())
        {
            self.pods_of(&service)?
        } else if self.disabled.contains(name) {
            return Ok(Vec::new());
        } else if may_be_word && name.contains('.') && self.service_at(name)?.is_some() {
            return everything(Remote::Host(name.into()));
        } else {
            return Err(self.unknown("peer", name, self.pods.keys().map(String::as_str).chain(WORDS)));
        };
        Ok(vec![(peer, if outgoing { ports } else { Vec::new() })])
    }

    fn api_server(&mut self) -> Generated<Vec<Rule>> {
        let hint = "list its addresses as `IP:port` in `cluster.apiServer`";
        let mut addresses = Vec::new();
        for text in &self.app.cluster.api_server {
            let (host, number, _) = ports::address(text)?;
            if host.parse::<IpAddr>().is_err() {
                return Err(text.mark.error(format!("`{}` is not an IP address with a port", text.value)).hint(hint));
            }
            addresses.push((host, Value::from(number)));
        }
        if addresses.is_empty() {
            let (api_version, kind) = ("discovery.k8s.io/v1".into(), "EndpointSlice".into());
            let reference = ObjectRef { api_version, kind, namespace: "default".into(), name: "kubernetes".into() };
            let slice =
                self.lookup.object(&reference).ok_or_else(|| needs_cluster("the API server's address").hint(hint))?;
            let slice = slice.ok_or_else(|| absent(&reference).hint(hint))?;
            let hosts = slice["endpoints"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|endpoint| endpoint["addresses"][0].as_str());
            addresses.extend(hosts.map(|host| (host.into(), slice["ports"][0]["port"].clone())));
        }
        let rule = |(host, number): (String, Value)| match host.parse() {
            Ok(address) if number.is_u64() => Ok((one_address(address), vec![port("TCP", number)])),
            _ => refuse(format!("`{host}` is not an IP address with a port"), hint),
        };
        addresses.into_iter().map(rule).collect()
    }
}
