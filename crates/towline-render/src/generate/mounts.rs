//! The volumes of a pod, gathered from the mounts and files of its containers.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{Generated, Generator, data, one_of, refuse};
use crate::budget::{self, Cost};
use crate::description::keys::{Mount, MountedFile, Workload};
use crate::description::scalars::{Mode, WorkloadKind};
use crate::names;
use crate::problems::suggest;

pub(super) struct Volumes<'a> {
    workload: &'a str,
    pub keys: &'a Workload,
    sources: IndexMap<String, Value>,
    /// Files by the kind that holds them and their key.
    files: BTreeMap<&'static str, BTreeMap<String, File>>,
    /// Whether a claim that only one node can write is shared by all replicas.
    pub has_single_writer: bool,
    pub reader: data::Reader,
}

#[derive(PartialEq)]
struct File {
    path: String,
    content: Vec<u8>,
    mode: Option<Mode>,
}

impl<'a> Volumes<'a> {
    pub fn new(workload: &'a str, keys: &'a Workload) -> Self {
        Self {
            workload,
            keys,
            sources: IndexMap::new(),
            files: BTreeMap::new(),
            has_single_writer: false,
            reader: data::Reader::default(),
        }
    }

    /// Adds a volume unless it is there, and gives its name. A generated name gets a number if it is taken.
    fn add(&mut self, chosen: Option<&str>, made_up: &str, source: Value) -> Generated<String> {
        let base = chosen.map_or_else(|| slug(made_up), Into::into);
        let is_free = |name: &String| {
            let reserved = self.keys.storage.contains_key(name)
                || [files_volume("Secret"), files_volume("ConfigMap")].contains(&name.as_str());
            !reserved && self.sources.get(name).is_none_or(|other| *other == source)
        };
        let numbered = (2..)
            .map(|number| format!("{base}-{number}"))
            .take_while(|_| chosen.is_none() && budget::spend_unplaced(Cost::VALUE).is_ok());
        let Some(name) = [base.clone()].into_iter().chain(numbered).find(is_free) else {
            return refuse(format!("two different volumes are named `{base}`"), "rename one of them");
        };
        self.sources.insert(name.clone(), source);
        Ok(name)
    }

    pub fn file(&mut self, path: &str, keys: &MountedFile) -> Generated<Value> {
        names::mount_path(path)?;
        one_of(&[("from", keys.from.is_some()), ("content", keys.content.is_some())])?;
        let content = match &keys.from {
            Some(from) => self.reader.named(from, keys.secret)?,
            None => keys.content.clone().unwrap_or_default().into(),
        };
        let key = path[1..].replace(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '-' | '.'), "_");
        names::data_key(&key)?;
        let kind = if keys.secret { "Secret" } else { "ConfigMap" };
        let file = File { path: path.into(), content, mode: keys.mode.clone() };
        let files = self.files.entry(kind).or_default();
        if let Some(other) = files.get(&key).filter(|other| **other != file) {
            return refuse(
                format!("`{}` and `{path}` would both be stored as `{key}`", other.path),
                "rename one of them",
            );
        }
        files.insert(key.clone(), file);
        Ok(json!({"name": files_volume(kind), "mountPath": path, "subPath": key, "readOnly": true}))
    }

    /// The pod's volumes, and the objects that hold its files.
    pub fn finish(self) -> Generated<(Vec<Value>, Vec<Value>)> {
        let (mut sources, mut objects) = (self.sources, Vec::new());
        let name = format!("{}-files", self.workload);
        for (kind, files) in self.files {
            let items: Vec<_> =
                files.iter().map(|(key, file)| json!({"key": key, "path": key, "mode": file.mode})).collect();
            let source = match kind {
                "Secret" => json!({"secret": {"secretName": name, "items": items}}),
                _ => json!({"configMap": {"name": name, "items": items}}),
            };
            sources.insert(files_volume(kind).into(), source);
            let body = data::body(kind, files.into_iter().map(|(key, file)| (key, file.content)).collect())?;
            objects.push(super::object(kind, &name, None, body));
        }
        if self.keys.kind != Some(WorkloadKind::StatefulSet) {
            let claim = |name| json!({"persistentVolumeClaim": {"claimName": format!("{}-{name}", self.workload)}});
            sources.extend(self.keys.storage.keys().map(|name| (name.clone(), claim(name))));
        }
        let named = sources.into_iter().map(|(name, mut source)| {
            source["name"] = name.into();
            source
        });
        Ok((named.collect(), objects))
    }
}

fn files_volume(kind: &str) -> &'static str {
    if kind == "Secret" { "secret-files" } else { "files" }
}

/// A volume name made from any text, with room for a number.
fn slug(text: &str) -> String {
    let dashed: String =
        text.chars().map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' }).take(58).collect();
    Some(dashed.trim_matches('-')).filter(|slug| !slug.is_empty()).unwrap_or("volume").into()
}

impl Generator<'_> {
    pub(super) fn mount(&mut self, path: &str, keys: &Mount, volumes: &mut Volumes) -> Generated<Value> {
        names::mount_path(path)?;
        let Mount { claim, storage, config, secret, certificate, empty, host, volume, name, sub_path, read_only, mode } =
            keys;
        one_of(&[
            ("claim", claim.is_some()),
            ("storage", storage.is_some()),
            ("config", config.is_some()),
            ("secret", secret.is_some()),
            ("certificate", certificate.is_some()),
            ("empty", empty.is_some()),
            ("host", host.is_some()),
            ("volume", volume.is_some()),
        ])?;
        let certificate = certificate.as_ref().map(|name| self.certificate_secret(name, self.home)).transpose()?;
        let secret = secret.as_deref().or(certificate.as_ref());
        let holds_files = config.is_some() || secret.is_some();
        if mode.is_some() && !holds_files {
            return refuse("`mode` does not suit this source", "it goes with `config`, `secret` and `certificate`");
        }
        let chosen = name.as_ref().map(|name| name.as_str());
        let name = if let Some(storage) = storage {
            let known = &volumes.keys.storage;
            if !known.contains_key(&storage.0) {
                return refuse(format!("the workload has no storage `{}`", storage.0), suggest(storage, known.keys()));
            }
            storage.0.clone()
        } else if let Some(claim) = claim {
            let modes = self.find("PersistentVolumeClaim", self.home, claim).map(|claim| &claim["spec"]["accessModes"]);
            let is_single = |mode: &Value| mode.as_str().is_some_and(|mode| mode.starts_with("ReadWriteOnce"));
            volumes.has_single_writer |=
                modes.and_then(Value::as_array).is_some_and(|modes| modes.iter().all(is_single));
            volumes.add(chosen, claim, json!({"persistentVolumeClaim": {"claimName": claim}}))?
        } else if let Some(config) = config {
            volumes.add(
                chosen,
                &format!("config-{}", config.0),
                json!({"configMap": {"name": config, "defaultMode": mode}}),
            )?
        } else if let Some(secret) = secret {
            volumes.add(
                chosen,
                &format!("secret-{secret}"),
                json!({"secret": {"secretName": secret, "defaultMode": mode}}),
            )?
        } else if let Some(empty) = empty {
            // The path sets apart two scratch volumes whose names would be alike. It is null, so it is never sent.
            let fields = json!({"medium": empty.memory.then_some("Memory"), "sizeLimit": empty.size, chosen.map_or(path, |_| "/"): null});
            volumes.add(chosen, path, json!({"emptyDir": fields}))?
        } else {
            let source = volume.clone().map_or_else(|| json!({"hostPath": {"path": host}}), Value::Object);
            volumes.add(chosen, path, source)?
        };
        let read_only = read_only.unwrap_or(holds_files).then_some(true);
        Ok(json!({"name": name, "mountPath": path, "subPath": sub_path, "readOnly": read_only}))
    }
}
