//! The order in which a person would write the keys.

use super::Tree;

const TOP: &str = "app namespace include inputs env pullSecrets resources ingress gateway templates workloads services routes \
    configs secrets claims volumes storageClasses access charts manifests transforms delivery environments";
const WORKLOAD: &str = "extends kind schedule timeZone concurrency image pullPolicy container command args workingDir \
    replicas seed autoscale budget selector labels annotations podLabels podAnnotations ports service ingress env envFrom \
    probe resources files mounts storage init sidecars security serviceAccount token permissions";
const MANIFEST: &str = "apiVersion kind name metadata type spec";
/// What the other keys cannot say comes after them.
const LAST: &str = "needs podPatch patch transforms";

pub(super) fn description(root: &Tree) -> Tree {
    let mut root = root.clone();
    sort(&mut root, TOP, "");
    for section in ["templates", "workloads"] {
        if root.get(section).is_some() {
            each(root.at(section), workload);
        }
    }
    root
}

fn workload(keys: &mut Tree) {
    sort(keys, WORKLOAD, LAST);
    for containers in ["init", "sidecars"] {
        if keys.get(containers).is_some() {
            each(keys.at(containers), workload);
        }
    }
}

/// Puts what names an object, or an entry of a list, before its other fields.
pub(super) fn manifest(value: &mut Tree) {
    sort(value, MANIFEST, "");
    each(value, manifest);
}

fn each(value: &mut Tree, change: fn(&mut Tree)) {
    match value {
        Tree::Map(map) => map.values_mut().for_each(change),
        Tree::List(items) => items.iter_mut().for_each(change),
        _ => {}
    }
}

/// Keys that are in neither list stay in their order, between the two.
fn sort(value: &mut Tree, first: &str, last: &str) {
    let rank = |key: &str| {
        let place = |list: &str| list.split(' ').position(|known| known == key);
        place(first).map(|at| (0, at)).or(place(last).map(|at| (2, at))).unwrap_or((1, 0))
    };
    if let Tree::Map(map) = value {
        map.sort_by_cached_key(|key, _| rank(key));
    }
}
