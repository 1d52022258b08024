//! Ports of containers and Services, in all their spellings.

use serde_json::{Value, json};

use super::{Made, missing, refuse};
use crate::description::decode::{At, Or};
use crate::description::keys::{self, Ports};
use crate::description::scalars::{Protocol, invalid, port_within};
use crate::problems::suggest;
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
    pub fn read(name: Option<&str>, entry: &At<Or<String, keys::Port>>) -> Made<Self> {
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

pub(crate) fn read(ports: Option<&Ports>) -> Made<Vec<Port>> {
    match ports {
        None => Ok(Vec::new()),
        Some(Or::Short(list)) => list.iter().map(|entry| Port::read(None, entry)).collect(),
        Some(Or::Full(named)) => named.iter().map(|(name, entry)| Port::read(Some(name), entry)).collect(),
    }
}

/// The ports of a Service in front of pods with these `own` ports. `listed` are those that it states itself.
pub(crate) fn of_service(listed: Option<&Ports>, own: &[Port]) -> Made<Vec<Port>> {
    let mut ports = if listed.is_some() { read(listed)? } else { own.to_vec() };
    ports.retain(Port::is_exposed);
    let taken: Vec<_> = ports.iter().filter_map(|port| namesake(port, own)).collect();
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
fn namesake<'a>(port: &Port, own: &'a [Port]) -> Option<&'a Port> {
    let alike = own.iter().filter(|own| own.protocol == port.protocol);
    (alike.clone().chain(own).find(|own| own.name == port.name))
        .or(alike.clone().find(|own| own.target == port.number))
        .or(alike.clone().find(|own| own.number == port.number))
}

/// Its namesake, or else the pods' only port, unless that is `taken` as another's namesake.
fn target_among(port: &Port, own: &[Port], taken: &[&Port]) -> Made<u16> {
    if let Some(same) = namesake(port, own) {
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

/// Checks that no two parts of one pod listen on the same port. One part may list a port under several names.
pub(super) fn check_claims(claims: &[(String, Port)]) -> Made {
    for (index, (owner, port)) in claims.iter().enumerate() {
        if let Some((other, first)) =
            claims[..index].iter().find(|(other, first)| other != owner && first.shares_target(port))
        {
            let error = port.mark.error(format!("{other} and {owner} both claim port {} in one pod", port.target));
            return Err(error
                .detail(format!("the first claim is at {}", first.mark.place()))
                .hint("give each a port of its own"));
        }
    }
    Ok(())
}

/// Picks a port of a Service: the first of the protocol, or the one with this name, number or target.
pub(super) fn choose(service: &Value, protocol: Protocol, wanted: Option<&str>) -> Made<u64> {
    let name = service["metadata"]["name"].as_str().unwrap_or_default();
    let all = service["spec"]["ports"].as_array().into_iter().flatten();
    let ports: Vec<_> = all.filter(|port| port["protocol"].as_str().unwrap_or("TCP") == protocol.name()).collect();
    let spelling = |value: &Value| value.as_str().map(String::from).or(value.as_u64().map(|number| number.to_string()));
    let by = |key: &str| ports.iter().find(|port| spelling(&port[key]).as_deref() == wanted);
    let chosen = if wanted.is_some() { by("name").or(by("port")).or(by("targetPort")) } else { ports.first() };
    match (chosen.and_then(|port| port["port"].as_u64()), wanted) {
        (Some(number), _) => Ok(number),
        (None, Some(wanted)) if !ports.is_empty() => {
            let choices = ports.iter().flat_map(|port| [spelling(&port["name"]), spelling(&port["port"])]).flatten();
            Err(Diagnostic::new(format!("Service/{name} has no {} port `{wanted}`", protocol.name()))
                .hint(suggest(wanted, choices)))
        }
        _ => refuse(format!("Service/{name} has no {} port", protocol.name()), "give it one"),
    }
}

/// Splits `host:port`, `[::1]:port` or either with `/udp`.
pub(super) fn address(text: &At<String>) -> Made<(String, u16, Protocol)> {
    let read = || {
        let (address, protocol) = Protocol::split(text).ok()?;
        let (host, port) = address.rsplit_once(':').filter(|(host, _)| host.starts_with('[') || !host.contains(':'))?;
        let host = host.trim_matches(['[', ']']);
        let is_host = host.parse::<std::net::IpAddr>().is_ok() || names::subdomain("host name", host).is_ok();
        Some((is_host.then(|| host.to_owned())?, port_within(port, text).ok()?, protocol))
    };
    let hint = "write it in lower case with no scheme, like db.example.com:5432, 192.0.2.1:53/udp or [2001:db8::1]:80";
    read().ok_or_else(|| text.mark.locate(invalid(text, "an address with a port", hint)))
}
