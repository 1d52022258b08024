//! Checks that no setting of a workload is lost when `mono` replaces it.

use crate::problems::Problems;
use crate::yaml::Node;

/// These go on working under the replaced workload's name.
const CARRIED: &[&str] = &["enabled", "components", "ports", "service", "ingress", "needs"];

/// These say which program runs, how much of it, and how its object is delivered. `mono` is another program and object.
#[rustfmt::skip]
const ITS_OWN: &[&str] = &[
    "image", "pullPolicy", "command", "args", "workingDir", "container", "probe", "resources",
    "kind", "selector", "replicas", "autoscale", "budget", "spread", "rollout",
    "method", "update", "saveConfig", "fieldManager", "keep", "drain", "rollOnConfig", "ready", "timeout", "seed",
];

/// Every other key must be in `mono` too, if only as `null`, and so must each entry of one that is a map.
pub fn check(description: &Node, problems: &mut Problems) {
    let Some(mono) = description.get("mono").and_then(Node::as_map) else { return };
    let workloads = description.get("workloads").into_iter().flat_map(Node::entries);
    let has_components = |keys: &Node| keys.get("components").is_some_and(|listed| !listed.items().is_empty());
    for (name, keys) in workloads.filter(|(_, keys)| has_components(keys)) {
        let mut lost = Vec::new();
        for (key, value) in keys.entries().filter(|(key, _)| ![CARRIED, ITS_OWN].concat().contains(&key.as_str())) {
            match mono.get(key).map(Node::as_map) {
                None => lost.push((key.clone(), value)),
                Some(Some(stated)) => {
                    let missing = value.entries().filter(|(entry, _)| !stated.contains_key(*entry));
                    lost.extend(missing.map(|(entry, value)| (format!("{key}.{entry}"), value)));
                }
                Some(None) => {}
            }
        }
        if let Some((_, first)) = lost.first() {
            let keys: Vec<_> = lost.iter().map(|(key, _)| format!("`{key}`")).collect();
            let error = first.key_mark.error(format!("`mono` replaces `{name}`, and lacks its {}", keys.join(", ")));
            problems
                .error(error.hint("give `mono` each of these, through a shared template or as `null` to do without"));
        }
    }
}
