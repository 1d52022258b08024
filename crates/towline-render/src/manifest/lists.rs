//! Repeated entries in keyed lists, which a plain create accepts and server-side apply refuses.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::findings::Findings;
use crate::budget::{self, Cost};
use crate::{Diagnostic, kinds};

pub(super) fn check(object: &mut Value, kind: &str, findings: &mut Findings) {
    if kind == "Service" {
        unique(object, "/spec/ports", "the Service", &|entry| port(entry, "port"), findings);
    }
    let Some(spec) = kinds::pod_spec(object) else { return };
    if let Some(Value::Array(secrets)) = object.pointer_mut(&format!("{spec}/imagePullSecrets")) {
        let mut seen = HashSet::new();
        secrets.retain(|secret| seen.insert(secret.to_string()));
    }
    unique(object, &format!("{spec}/volumes"), "the pod", &|entry| named("volume", &entry["name"]), findings);
    unique(object, &format!("{spec}/hostAliases"), "the pod", &|entry| named("host alias", &entry["ip"]), findings);
    let names = |list| {
        let containers = object.pointer(&format!("{spec}/{list}")).and_then(Value::as_array).into_iter().flatten();
        containers.filter_map(|container| named("container", &container["name"])).collect::<Vec<_>>()
    };
    let early: HashSet<_> = names("initContainers").into_iter().collect();
    for (index, name) in names("containers").iter().enumerate().filter(|(_, name)| early.contains(*name)) {
        let hint = "rename one of them; a patch finds a generated sidecar under `initContainers`";
        findings.error(&format!("{spec}/containers/{index}"), format!("{name} is also among `initContainers`"), hint);
    }
    for list in kinds::CONTAINER_LISTS {
        let list = format!("{spec}/{list}");
        unique(object, &list, "the pod", &|entry| named("container", &entry["name"]), findings);
        for index in 0..object.pointer(&list).and_then(Value::as_array).map_or(0, Vec::len) {
            let at = format!("{list}/{index}");
            let owner =
                object.pointer(&at).and_then(|container| named("container", &container["name"])).unwrap_or_default();
            unique(object, &format!("{at}/ports"), &owner, &|entry| port(entry, "containerPort"), findings);
            unique(
                object,
                &format!("{at}/volumeMounts"),
                &owner,
                &|entry| named("mount path", &entry["mountPath"]),
                findings,
            );
            let pointer = format!("{at}/env");
            if let Some(Value::Array(env)) = object.pointer_mut(&pointer) {
                keep_last_variables(env, &pointer, &owner, findings);
            }
        }
    }
}

fn named(what: &str, name: &Value) -> Option<String> {
    name.as_str().map(|name| format!("{what} `{name}`"))
}

fn port(entry: &Value, field: &str) -> Option<String> {
    entry[field].as_u64().map(|number| format!("port {number}/{}", entry["protocol"].as_str().unwrap_or("TCP")))
}

fn unique(object: &Value, list: &str, owner: &str, key: &dyn Fn(&Value) -> Option<String>, findings: &mut Findings) {
    let mut seen = HashSet::new();
    for (index, entry) in object.pointer(list).and_then(Value::as_array).into_iter().flatten().enumerate() {
        if let Some(key) = key(entry).filter(|key| !seen.insert(key.clone())) {
            findings.error(&format!("{list}/{index}"), format!("{owner} lists {key} twice"), "remove one of them");
        }
    }
}

/// Drops all but the last variable of each name. A `$(NAME)` that saw a dropped value gets that value written in.
fn keep_last_variables(env: &mut Vec<Value>, pointer: &str, owner: &str, findings: &mut Findings) {
    const LONGEST_VALUE: usize = 1 << 20;
    let (mut dropped, mut latest) = (HashSet::new(), HashMap::new());
    let names = env.iter().enumerate().filter_map(|(index, variable)| Some((index, variable["name"].as_str()?)));
    let mut repeats: Vec<_> = names.filter_map(|(next, name)| Some((latest.insert(name, next)?, next))).collect();
    repeats.sort();
    for (index, next) in repeats {
        let readers = env[index + 1..=next].iter().map(Cost::of).sum::<Cost>();
        if budget::spend_unplaced(Cost::DIAGNOSTIC + readers.visited()).is_err() {
            break;
        }
        let Some(name) = env[index]["name"].as_str().map(str::to_owned) else { continue };
        let at = format!("{pointer}/{next}");
        let message = format!("{owner} sets the variable `{name}` twice");
        let value =
            env[index]["valueFrom"].is_null().then(|| env[index]["value"].as_str().unwrap_or_default().to_owned());
        let reference = format!("$({name})");
        for reader in env[index + 1..=next].iter_mut().filter_map(|variable| variable.get_mut("value")) {
            // `$$` is an escaped `$`, which starts no reference.
            let parts: Vec<_> = reader.as_str().unwrap_or_default().split("$$").collect();
            let uses: usize = parts.iter().map(|part| part.matches(&reference).count()).sum();
            match &value {
                _ if uses == 0 => {}
                Some(value)
                    if uses * value.len() <= LONGEST_VALUE
                        && budget::spend_unplaced(Cost::bytes(uses * value.len())).is_ok() =>
                {
                    *reader =
                        parts.iter().map(|part| part.replace(&reference, value)).collect::<Vec<_>>().join("$$").into();
                }
                _ => {
                    findings.error(&at, format!("{message}, and `{reference}` reads the first"), "rename the first one")
                }
            }
        }
        findings
            .warnings
            .push((at, Diagnostic::new(format!("{message}; the last value is used")).hint("remove the first one")));
        dropped.insert(index);
    }
    let mut indices = 0..;
    env.retain(|_| indices.next().is_some_and(|index| !dropped.contains(&index)));
}
