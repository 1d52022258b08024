//! Checking and choosing ports while objects are generated.

use serde_json::Value;

use super::{Generated, refuse};
use crate::budget;
use crate::description::decode::At;
use crate::description::ports::Port;
use crate::description::scalars::{Protocol, invalid, port_within};
use crate::problems::suggest;
use crate::{Diagnostic, names};

/// Checks that no two parts of one pod listen on the same port. One part may list a port under several names.
pub(super) fn check_collisions(listeners: &[(String, Port)]) -> Generated {
    for (index, (owner, port)) in listeners.iter().enumerate() {
        let found = budget::search(&listeners[..index], |(other, first)| other != owner && first.shares_target(port));
        if let Some((other, first)) = found.map(|earlier| &listeners[earlier]) {
            let error = port.mark.error(format!("{other} and {owner} both claim port {} in one pod", port.target));
            return Err(error
                .detail(format!("the first claim is at {}", first.mark.place()))
                .hint("give each a port of its own"));
        }
    }
    Ok(())
}

/// Picks a port of a Service: the first of the protocol, or the one with this name, number or target.
pub(super) fn choose(service: &Value, protocol: Protocol, wanted: Option<&str>) -> Generated<u64> {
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
pub(super) fn address(text: &At<String>) -> Generated<(String, u16, Protocol)> {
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
