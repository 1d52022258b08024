//! A container's three probes as one key.

use serde_json::Value;

use super::{copied, duration};
use crate::import::Tree;
use crate::import::json::{items, text};

pub(super) fn probe(container: &Value, is_main: bool) -> Tree {
    let kinds = ["startup", "readiness", "liveness"];
    let mut checks = kinds.map(|kind| container.get(format!("{kind}Probe")).map(check));
    let Some(first) = checks.iter().flatten().next().cloned() else { return is_main.then_some(false).into() };
    let mut keys = Tree::default();
    for (key, value) in first.entries() {
        // Beside a startup probe, these two do not hold for all when they are written once.
        let can_share = checks[0].is_none() || !["delay", "failures"].contains(&key.as_str());
        if can_share && checks.iter().flatten().all(|check| check.get(key) == Some(value)) {
            keys.set(key, value.clone());
            checks.iter_mut().flatten().for_each(|check| _ = check.remove(key));
        }
    }
    for ((kind, check), is_usual) in kinds.into_iter().zip(checks).zip([is_main, true, false]) {
        match check {
            Some(check) if !check.is_empty() => keys.set(kind, check),
            check => keys.add(kind, Some(check.is_some()).filter(|is_on| *is_on != is_usual)),
        }
    }
    keys
}

fn check(probe: &Value) -> Tree {
    let (http, grpc) = (&probe["httpGet"], &probe["grpc"]);
    let headers = items(&http["httpHeaders"]).iter().map(|header| (text(&header["name"]), &header["value"]));
    let number = |field: &str, usual: u64| probe[field].as_u64().unwrap_or(usual);
    let ways =
        [("exec", "/exec/command"), ("port", "/httpGet/port"), ("port", "/tcpSocket/port"), ("port", "/grpc/port")];
    copied(probe, &ways)
        .with("path", http.is_object().then(|| http["path"].as_str().unwrap_or("/")))
        .with("grpc", grpc.is_object().then(|| grpc.get("service").map_or(true.into(), Tree::from)))
        .with("https", (http["scheme"] == "HTTPS").then_some(true))
        .with("headers", headers.collect::<Tree>())
        .with("delay", duration(probe["initialDelaySeconds"].as_u64()))
        .with("period", duration(number("periodSeconds", 10)))
        .with("timeout", duration(number("timeoutSeconds", 1)))
        .with("failures", number("failureThreshold", 3))
}
