//! Ports of containers and Services.

use serde_json::Value;

use crate::import::Tree;
use crate::import::json::{items, text};

/// The port of a container that a Service's port leads to.
fn target<'a>(port: &Value, own: &'a [Value]) -> Option<&'a Value> {
    let wanted = port.get("targetPort").unwrap_or(&port["port"]);
    own.iter()
        .find(|own| own["protocol"] == port["protocol"] && (own["name"] == *wanted || own["containerPort"] == *wanted))
}

/// One list for a container and its Service, if the Service's ports are the container's under the same names.
pub(super) fn shared(container: &Value, service: &Value) -> Option<Tree> {
    let (own, mut published) = (items(&container["ports"]), items(&service["spec"]["ports"]).iter().peekable());
    let mut ports = Vec::new();
    for port in own {
        ports.push(match published.next_if(|next| target(next, own) == Some(port)) {
            Some(outer) if port["name"].is_string() && outer["name"].is_string() && port["name"] != outer["name"] => {
                return None;
            }
            Some(outer) => one(outer, port, true),
            None => one(&Value::Null, port, false),
        });
    }
    published.peek().is_none().then(|| collect(ports))
}

pub(super) fn of_container(container: &Value, is_exposed: bool) -> Tree {
    collect(items(&container["ports"]).iter().map(|port| one(&Value::Null, port, is_exposed)).collect())
}

/// `own` are the ports of the pods behind it.
pub(super) fn of_service(service: &Value, own: &[Value]) -> Tree {
    let port = |port: &Value| {
        let number = port.get("targetPort").filter(|target| target.is_number());
        let found = target(port, own).map(|own| &own["containerPort"]);
        let keys = Tree::default()
            .with("port", &port["port"])
            .with("target", number.or(found).filter(|target| **target != port["port"]));
        Port {
            name: port["name"].as_str().map(Into::into),
            keys: with_options(keys, port, port),
            is_named_inside: true,
        }
    };
    collect(items(&service["spec"]["ports"]).iter().map(port).collect())
}

struct Port {
    name: Option<String>,
    keys: Tree,
    is_named_inside: bool,
}

fn one(outer: &Value, inner: &Value, is_exposed: bool) -> Port {
    let (number, target) = (outer.get("port").unwrap_or(&inner["containerPort"]), &inner["containerPort"]);
    let keys = Tree::default().with("port", number).with("target", (number != target).then_some(target));
    let keys = with_options(keys, outer, inner)
        .with("hostPort", &inner["hostPort"])
        .with("expose", (!is_exposed).then_some(false));
    Port {
        name: inner["name"].as_str().or(outer["name"].as_str()).map(Into::into),
        keys,
        is_named_inside: inner["name"].is_string(),
    }
}

fn with_options(keys: Tree, outer: &Value, inner: &Value) -> Tree {
    keys.with("protocol", inner["protocol"].as_str().map(str::to_lowercase))
        .with("nodePort", &outer["nodePort"])
        .with("appProtocol", &outer["appProtocol"])
}

fn collect(ports: Vec<Port>) -> Tree {
    let scalar = |keys: &Tree, key: &str| match keys.get(key) {
        Some(Tree::Scalar(value)) => value.clone(),
        _ => Value::Null,
    };
    // The name that a port gets in a Service if it has none.
    let usual =
        |keys: &Tree| format!("{}-{}", scalar(keys, "protocol").as_str().unwrap_or("port"), scalar(keys, "port"));
    let short = |keys: Tree| match (keys.entries().count(), scalar(&keys, "protocol")) {
        (1, _) => scalar(&keys, "port").into(),
        (2, protocol) if protocol.is_string() => format!("{}/{}", scalar(&keys, "port"), text(&protocol)).into(),
        _ => keys,
    };
    if ports
        .iter()
        .all(|port| port.name.as_ref().is_none_or(|name| !port.is_named_inside && *name == usual(&port.keys)))
    {
        return Tree::list(ports.into_iter().map(|port| short(port.keys)));
    }
    let named = |Port { name, keys, is_named_inside }| {
        (name.unwrap_or_else(|| usual(&keys)), short(keys.with("named", (!is_named_inside).then_some(false))))
    };
    ports.into_iter().map(named).collect()
}
