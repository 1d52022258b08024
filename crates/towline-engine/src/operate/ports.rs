//! Which ports of a target are forwarded.

use std::collections::BTreeSet;
use std::str::FromStr;

use serde_json::Value;
use towline_render::Diagnostic;

use crate::object::{Meta, kinds};

/// A port to forward, read from `http`, `8080`, `3000:http` or `:http`, the last for any free local port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PortSpec {
    local: Option<u16>,
    remote: String,
}

impl FromStr for PortSpec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (local, remote) = match text.split_once(':') {
            None => (Ok(None), text),
            Some(("", remote)) => (Ok(Some(0)), remote),
            Some((local, remote)) => (local.parse().map(Some), remote),
        };
        match local {
            Ok(local) if !remote.is_empty() => Ok(Self { local, remote: remote.into() }),
            _ => Err("write a port's name or number, with `LOCAL:` before it to choose the local port".into()),
        }
    }
}

/// A port that a Service or a container declares.
#[derive(Clone)]
pub(super) struct DeclaredPort {
    pub name: Option<String>,
    pub number: u16,
    pub in_pod: Value,
}

impl DeclaredPort {
    fn label(&self) -> String {
        self.name.clone().unwrap_or_else(|| self.number.to_string())
    }
}

pub(super) fn declared_ports<'a>(
    ports: impl Iterator<Item = &'a Value>,
    number: &str,
    in_pod: &str,
) -> Vec<DeclaredPort> {
    let read = |port: &Value| {
        Some(DeclaredPort {
            name: port["name"].as_str().map(Into::into),
            number: port[number].as_u64()?.try_into().ok()?,
            in_pod: port.get(in_pod).unwrap_or(&port[number]).clone(),
        })
    };
    ports.filter(|port| matches!(port["protocol"].text(), "" | "TCP")).filter_map(read).collect()
}

pub(super) fn of_containers(template: &Value) -> Vec<DeclaredPort> {
    declared_ports(
        kinds::containers(template).flat_map(|container| container["ports"].items()),
        "containerPort",
        "name",
    )
}

pub(super) fn choose(
    target: &str,
    wanted: &[PortSpec],
    of_services: Vec<DeclaredPort>,
    of_pod: Vec<DeclaredPort>,
) -> Result<Vec<(Option<u16>, DeclaredPort)>, Diagnostic> {
    let all = [of_services.clone(), of_pod.clone()].concat();
    if wanted.is_empty() {
        let mut chosen = if of_services.is_empty() { of_pod } else { of_services };
        let mut seen = BTreeSet::new();
        chosen.retain(|declared| seen.insert(declared.in_pod.to_string()));
        if chosen.is_empty() {
            return Err(Diagnostic::new(format!("`{target}` declares no TCP port")).hint("name one by its number"));
        }
        return Ok(chosen.into_iter().map(|declared| (None, declared)).collect());
    }
    let one = |PortSpec { local, remote }: &PortSpec| {
        let number = remote.parse::<u16>().ok().filter(|number| *number > 0);
        let known =
            all.iter().find(|declared| declared.name.as_ref() == Some(remote) || Some(declared.number) == number);
        let undeclared = number.map(|number| DeclaredPort { name: None, number, in_pod: number.into() });
        known.cloned().or(undeclared).map(|declared| (*local, declared)).ok_or_else(|| {
            let labels: BTreeSet<_> = all.iter().map(DeclaredPort::label).collect();
            let choices: String = labels.iter().map(|label| format!("{label}, ")).collect();
            Diagnostic::new(format!("`{target}` has no TCP port `{remote}`"))
                .hint(format!("choose from: {choices}any number"))
        })
    };
    wanted.iter().map(one).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn chosen(wanted: &[&str]) -> Result<Vec<(Option<u16>, Value)>, String> {
        let service = [json!({"name": "http", "port": 80, "targetPort": 8080}), json!({"port": 53, "protocol": "UDP"})];
        let pod = json!({"spec": {"containers": [{"ports": [{"name": "debug", "containerPort": 6060}]}]}});
        let wanted: Vec<_> = wanted.iter().map(|text| text.parse()).collect::<Result<_, _>>()?;
        let chosen = choose("web", &wanted, declared_ports(service.iter(), "port", "targetPort"), of_containers(&pod));
        Ok(chosen
            .map_err(|error| error.to_string())?
            .into_iter()
            .map(|(local, declared)| (local, declared.in_pod))
            .collect())
    }

    #[test]
    fn a_port_is_found_in_the_service_then_in_the_pod_and_else_taken_as_it_is() {
        assert_eq!(chosen(&[]), Ok(vec![(None, json!(8080))]));
        assert_eq!(chosen(&["3000:http", "80"]), Ok(vec![(Some(3000), json!(8080)), (None, json!(8080))]));
        assert_eq!(chosen(&[":debug", "9000"]), Ok(vec![(Some(0), json!("debug")), (None, json!(9000))]));
        assert!(chosen(&["grpc"]).unwrap_err().contains("choose from: debug, http, any number"));
        assert!(chosen(&["70000:http"]).is_err() && chosen(&["80:"]).is_err());
    }
}
