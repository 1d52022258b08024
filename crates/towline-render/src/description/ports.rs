//! Ports of containers and Services, in all their spellings.

use serde_json::{Value, json};

use super::decode::{At, Or};
use super::keys::{self, Ports};
use super::scalars::{Protocol, missing, port_within};
use crate::budget::{self, Cost};
use crate::yaml::Mark;
use crate::{Diagnostic, names};

#[derive(Clone)]
pub(crate) struct Port {
    /// The name in a Service.
    pub name: String,
    pub number: u16,
    pub target: u16,
    pub protocol: Protocol,
    pub mark: Mark,
    pub options: keys::Port,
}

impl Port {
    pub fn read(name: Option<&str>, entry: &At<Or<String, keys::Port>>) -> Result<Self, Diagnostic> {
        let read = || {
            let mut options = keys::Port::default();
            let (number, protocol) = match &entry.value {
                Or::Short(text) => {
                    Protocol::split(text).and_then(|(number, protocol)| Ok((port_within(number, text)?, protocol)))?
                }
                Or::Full(full) => {
                    options = full.clone();
                    let number = full.port.as_ref().or(full.target.as_ref()).ok_or_else(|| missing("port", "8080"))?;
                    (number.0, full.protocol.unwrap_or(Protocol::Tcp))
                }
            };
            name.into_iter().try_for_each(|name| names::label("port name", name))?;
            options.named = Some(options.named != Some(false) && name.is_some_and(names::suits_container_port));
            let prefix = if protocol == Protocol::Tcp { "port".into() } else { protocol.name().to_lowercase() };
            let name = name.map_or_else(|| format!("{prefix}-{number}"), Into::into);
            let target = options.target.as_deref().copied().unwrap_or(number);
            Ok(Self { name, number, target, protocol, mark: entry.mark.clone(), options })
        };
        read().map_err(|error| entry.mark.locate(error))
    }

    pub fn is_exposed(&self) -> bool {
        self.options.expose != Some(false)
    }

    fn protocol_field(&self) -> Option<&'static str> {
        (self.protocol != Protocol::Tcp).then(|| self.protocol.name())
    }

    pub fn in_container(&self) -> Value {
        let name = (self.options.named == Some(true)).then_some(&self.name);
        json!({"name": name, "containerPort": self.target, "protocol": self.protocol_field(), "hostPort": self.options.host_port})
    }

    pub fn in_service(&self) -> Value {
        json!({
            "name": self.name,
            "port": self.number,
            "targetPort": self.target,
            "protocol": self.protocol_field(),
            "nodePort": self.options.node_port,
            "appProtocol": self.options.app_protocol,
        })
    }

    pub fn shares_target(&self, other: &Self) -> bool {
        (self.target, self.protocol) == (other.target, other.protocol)
    }
}

pub(crate) fn read(ports: Option<&Ports>) -> Result<Vec<Port>, Diagnostic> {
    match ports {
        None => Ok(Vec::new()),
        Some(Or::Short(list)) => list.iter().map(|entry| Port::read(None, entry)).collect(),
        Some(Or::Full(named)) => named.iter().map(|(name, entry)| Port::read(Some(name), entry)).collect(),
    }
}

/// The ports of a Service in front of pods with these `own` ports. `listed` are those that it states itself.
pub(crate) fn of_service(listed: Option<&Ports>, own: &[Port]) -> Result<Vec<Port>, Diagnostic> {
    let mut ports = if listed.is_some() { read(listed)? } else { own.to_vec() };
    ports.retain(Port::is_exposed);
    // Each port is compared with all others.
    budget::spend_unplaced(Cost::values(ports.len() * (ports.len() + own.len())).visited())?;
    let taken: Vec<_> = ports.iter().filter_map(|port| matching_port(port, own)).collect();
    for port in ports.iter_mut().filter(|port| listed.is_some() && port.options.target.is_none()) {
        port.target = target_among(port, own, &taken)?;
    }
    for (index, port) in ports.iter().enumerate() {
        if let Some(first) = ports[..index].iter().find(|first| first.name == port.name) {
            let error = port.mark.error(format!("two ports of one Service are named `{}`", port.name));
            return Err(error
                .detail(format!("the first is at {}", first.mark.place()))
                .hint("rename one, or give it `expose: false`"));
        }
    }
    Ok(ports)
}

/// The pods' port of the same name or number.
fn matching_port<'a>(port: &Port, own: &'a [Port]) -> Option<&'a Port> {
    let alike = own.iter().filter(|own| own.protocol == port.protocol);
    (alike.clone().chain(own).find(|own| own.name == port.name))
        .or(alike.clone().find(|own| own.target == port.number))
        .or(alike.clone().find(|own| own.number == port.number))
}

/// The target of the matching port, or else of the pods' only port, unless that is `taken` by another match.
fn target_among(port: &Port, own: &[Port], taken: &[&Port]) -> Result<u16, Diagnostic> {
    if let Some(same) = matching_port(port, own) {
        return Ok(same.target);
    }
    let mut alike: Vec<_> = own.iter().filter(|own| own.protocol == port.protocol).collect();
    if alike.iter().any(|own| own.is_exposed()) {
        alike.retain(|own| own.is_exposed());
    }
    match alike[..] {
        [] => Ok(port.number),
        [first, ..]
            if alike.iter().all(|other| other.shares_target(first))
                && !taken.iter().any(|other| other.shares_target(first)) =>
        {
            Ok(first.target)
        }
        _ => {
            let names: Vec<_> = alike.iter().map(|own| own.name.as_str()).collect();
            let error = port.mark.error("this port names none of the pods' ports");
            Err(error.hint(format!("give it `target`, or one of these names: {}", names.join(", "))))
        }
    }
}
