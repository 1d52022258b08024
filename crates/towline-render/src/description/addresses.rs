//! The `host`, `port` and `address` of a workload or component.
//!
//! Only the keys that decide them are resolved, so that an entry may hold its own address.

use super::decode::{At, Decoder};
use super::keys::Ports;
use super::ports::{self, Port};
use super::references::{Lookup, Resolver, host_and_port, literal};
use crate::Diagnostic;
use crate::yaml::{Kind, Mark, Node};

impl<'a> Resolver<'a> {
    pub(super) fn address(&mut self, key: &str, name: &str, entry: &'a Node, mark: &Mark) -> Lookup {
        let no_service = || Diagnostic::new(format!("`{name}` has no Service with a port")).hint("give it a port");
        let service = entry.get("service");
        let is_off = service.is_some_and(|node| node.as_map().is_none() && self.has_value(node, &[], name, "false"))
            || self.has_value(entry, &["service", "enabled"], name, "false");
        let is_stateful = self.has_value(entry, &["kind"], name, "StatefulSet");
        let sidecars = entry.get("sidecars").into_iter().flat_map(Node::entries).map(|(_, sidecar)| sidecar);
        let sidecars = sidecars.filter(|sidecar| sidecar.get("ports").is_some() && self.is_enabled(name, sidecar));
        let holders: Vec<_> = [entry].into_iter().chain(sidecars).collect();
        let has_ports = holders.iter().copied().chain(service).any(|holder| holder.get("ports").is_some())
            || entry.get("port").is_some();
        if is_off || !(has_ports || is_stateful) {
            return Err(no_service());
        }
        if key == "host" {
            return Ok(Some(literal(name, mark)));
        }

        let is_headless = self.has_value(entry, &["service", "headless"], name, "true")
            || (is_stateful && !self.has_value(entry, &["service", "headless"], name, "false"));
        let listed = self.resolved_at(entry, &["service", "ports"], name);
        let mut own = Vec::new();
        for holder in holders {
            let is_settled = if listed.is_some() { !is_headless } else { own.iter().any(Port::is_exposed) };
            if is_settled {
                break;
            }
            let Some(ports) = self.own_ports(holder, name)? else { return Ok(None) };
            own.extend(ports);
        }
        let ports = match listed {
            Some(listed) => {
                let components = self.resolved_at(entry, &["components"], name).filter(|_| is_headless);
                for component in components.iter().flat_map(Node::items).filter_map(Node::as_str) {
                    let Ok(holder) = self.find("components", component) else { continue };
                    let Some(ports) = self.own_ports(holder, component)? else { return Ok(None) };
                    own.extend(ports);
                }
                let Some(listed) = self.decode_ports(&listed) else { return Ok(None) };
                ports::of_service(Some(&listed), &own)?
            }
            None => ports::of_service(None, &own)?,
        };
        let first = ports.first().ok_or_else(no_service)?;
        // The name of a headless Service gives the pods' own addresses, so no port is translated.
        let number = if is_headless { first.target } else { first.number };
        Ok(Some(host_and_port(key, name, number.into(), mark)))
    }

    /// The ports of a container or a component. `None` while one is pending or wrong.
    fn own_ports(&mut self, holder: &Node, name: &str) -> Result<Option<Vec<Port>>, Diagnostic> {
        let single = self.resolved_at(holder, &["port"], name);
        let single = single.map(|port| Node::new(Kind::List(vec![port]), &holder.mark));
        match single.or_else(|| self.resolved_at(holder, &["ports"], name)) {
            Some(node) => self.decode_ports(&node).map(|ports| ports::read(Some(&ports))).transpose(),
            None => Ok(Some(Vec::new())),
        }
    }

    fn decode_ports(&mut self, node: &Node) -> Option<Ports> {
        let ports = Decoder::resolved(&mut self.problems).read::<At<Ports>>(node)?;
        ports.is_valid.then_some(ports.value)
    }

    fn has_value(&mut self, node: &Node, path: &[&str], name: &str, word: &str) -> bool {
        self.resolved_at(node, path, name).is_some_and(|value| value.spelling() == Some(word))
    }

    /// The resolved value at a path of keys, which may lead through a reference.
    fn resolved_at(&mut self, node: &Node, path: &[&str], name: &str) -> Option<Node> {
        if let (Some((key, rest)), Kind::Map(_)) = (path.split_first(), &node.kind) {
            return self.resolved_at(node.get(key)?, rest, name);
        }
        let value = self.value(node, Some(name));
        match value.kind {
            Kind::Pending => Some(value),
            _ => path.iter().try_fold(&value, |node, key| node.get(key)).cloned(),
        }
    }
}
