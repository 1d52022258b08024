//! The Secrets and ConfigMaps without which a kubelet would not start a container, and its words for their absence.

use std::collections::HashMap;

use serde_json::Value;

use crate::api::{self, Api, Reply, items, text};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Source {
    Secret,
    ConfigMap,
}

#[derive(Default)]
pub(super) struct Problems {
    /// Keeps the whole pod from starting.
    pub mount: Option<String>,
    /// By container name.
    pub environment: HashMap<String, String>,
}

impl Problems {
    pub fn is_empty(&self) -> bool {
        self.mount.is_none() && self.environment.is_empty()
    }

    pub async fn of(api: &Api, pod: &Value) -> Reply<Self> {
        let mut lookup = Lookup { api, namespace: api::namespace(pod), seen: HashMap::new() };
        let spec = &pod["spec"];
        let containers: Vec<_> = items(&spec["initContainers"]).iter().chain(items(&spec["containers"])).collect();
        let mut problems = Self::default();
        for volume in items(&spec["volumes"]) {
            let name = text(&volume["name"]);
            let is_mounted =
                containers.iter().flat_map(|c| items(&c["volumeMounts"])).any(|mount| mount["name"] == name);
            // Every pod gets the token volume, whose ConfigMap the control plane supplies.
            if is_mounted
                && !name.starts_with("kube-api-access-")
                && let Some(problem) = lookup.volume_problem(volume).await?
            {
                problems.mount.get_or_insert(format!("MountVolume.SetUp failed for volume \"{name}\" : {problem}"));
            }
        }
        for container in containers {
            if let Some(problem) = lookup.environment_problem(container).await? {
                problems.environment.insert(text(&container["name"]).to_owned(), problem);
            }
        }
        Ok(problems)
    }
}

struct Lookup<'a> {
    api: &'a Api,
    namespace: &'a str,
    seen: HashMap<(Source, String), Option<Value>>,
}

enum Lack<'a> {
    Object(String),
    Key(&'a str),
}

impl Lookup<'_> {
    async fn volume_problem(&mut self, volume: &Value) -> Reply<Option<String>> {
        for holder in std::iter::once(volume).chain(items(&volume["projected"]["sources"])) {
            for (source, reference) in [(Source::Secret, &holder["secret"]), (Source::ConfigMap, &holder["configMap"])]
            {
                let keys: Vec<_> = items(&reference["items"]).iter().map(|item| text(&item["key"])).collect();
                return Ok(Some(match (self.lack(source, reference, &keys).await?, source) {
                    (None, _) => continue,
                    (Some(Lack::Object(message)), _) => message,
                    (Some(Lack::Key(key)), Source::Secret) => format!("references non-existent secret key: {key}"),
                    (Some(Lack::Key(key)), _) => format!("configmap references non-existent config key: {key}"),
                }));
            }
        }
        Ok(None)
    }

    async fn environment_problem(&mut self, container: &Value) -> Reply<Option<String>> {
        let mut references = Vec::new();
        for from in items(&container["envFrom"]) {
            references.extend([(Source::Secret, &from["secretRef"]), (Source::ConfigMap, &from["configMapRef"])]);
        }
        for from in items(&container["env"]).iter().map(|variable| &variable["valueFrom"]) {
            references.extend([(Source::Secret, &from["secretKeyRef"]), (Source::ConfigMap, &from["configMapKeyRef"])]);
        }
        for (source, reference) in references {
            return Ok(Some(match self.lack(source, reference, reference["key"].as_str().as_slice()).await? {
                None => continue,
                Some(Lack::Object(message)) => message,
                Some(Lack::Key(key)) => {
                    let kind = if source == Source::Secret { "Secret" } else { "ConfigMap" };
                    format!("couldn't find key {key} in {kind} {}/{}", self.namespace, text(&reference["name"]))
                }
            }));
        }
        Ok(None)
    }

    async fn lack<'k>(&mut self, source: Source, reference: &Value, keys: &[&'k str]) -> Reply<Option<Lack<'k>>> {
        let name = reference["name"].as_str().or(reference["secretName"].as_str());
        let Some(name) = name.filter(|_| reference["optional"] != true) else { return Ok(None) };
        let kind = if source == Source::Secret { "secret" } else { "configmap" };
        let id = (source, name.to_owned());
        if !self.seen.contains_key(&id) {
            // A volume's reference is not validated as a name, so it may hold anything.
            let escaped: String = form_urlencoded::byte_serialize(name.as_bytes()).collect();
            let found = match self.api.find(&format!("/api/v1/namespaces/{}/{kind}s/{escaped}", self.namespace)).await {
                Err(error) if !error.may_pass() => None,
                found => found?,
            };
            self.seen.insert(id.clone(), found);
        }
        let Some(Some(object)) = self.seen.get(&id) else {
            return Ok(Some(Lack::Object(format!("{kind} \"{name}\" not found"))));
        };
        let is_absent = |key: &&str| object["data"][key].is_null() && object["binaryData"][key].is_null();
        Ok(keys.iter().copied().find(is_absent).map(Lack::Key))
    }
}
