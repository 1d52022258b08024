//! A container's mounts, each with its volume.

use serde_json::Value;

use super::copied;
use crate::import::Tree;
use crate::import::json::{entries, items, text};

pub(super) fn mounts(container: &Value, pod: &Value, storage: &Tree) -> Tree {
    let mount = |mount: &Value| {
        let volume = items(&pod["volumes"]).iter().find(|volume| volume["name"] == mount["name"]);
        let keys = match volume {
            Some(volume) => source(volume).with("name", &mount["name"]),
            None => Tree::default().with("storage", storage.get(text(&mount["name"])).map(|_| &mount["name"])),
        };
        let (is_read_only, is_usually) =
            (mount["readOnly"] == true, keys.get("config").or(keys.get("secret")).is_some());
        let keys = keys
            .with("subPath", &mount["subPath"])
            .with("readOnly", (is_read_only != is_usually).then_some(is_read_only));
        (text(&mount["mountPath"]).to_owned(), keys)
    };
    let all = items(&container["volumeMounts"]).iter().map(mount);
    all.filter(|(path, _)| crate::names::mount_path(path).is_ok()).collect()
}

fn source(volume: &Value) -> Tree {
    let Some((kind, fields)) = entries(volume).find(|(key, _)| *key != "name") else {
        return Tree::from_iter([("empty", Tree::default())]);
    };
    let has_only = |known: &[&str]| entries(fields).all(|(key, _)| known.contains(&key.as_str()));
    let mode = fields["defaultMode"].as_u64().map(|mode| format!("0{mode:o}"));
    match kind.as_str() {
        "configMap" if has_only(&["name", "defaultMode"]) => copied(fields, &[("config", "/name")]).with("mode", mode),
        "secret" if has_only(&["secretName", "defaultMode"]) => {
            copied(fields, &[("secret", "/secretName")]).with("mode", mode)
        }
        "persistentVolumeClaim" if has_only(&["claimName"]) => copied(fields, &[("claim", "/claimName")]),
        "hostPath" if has_only(&["path"]) => copied(fields, &[("host", "/path")]),
        "emptyDir" => {
            let scratch = copied(fields, &[("size", "/sizeLimit")])
                .with("memory", (fields["medium"] == "Memory").then_some(true));
            Tree::from_iter([("empty", scratch)])
        }
        _ => Tree::from_iter([("volume", Tree::from_iter([(kind, fields)]))]),
    }
}
