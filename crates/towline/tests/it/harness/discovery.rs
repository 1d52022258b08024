//! From a kind's name to its URL.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::client::Client;

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

#[derive(Clone, Debug)]
pub struct Resource {
    pub kind: String,
    pub group: String,
    pub version: String,
    plural: String,
    namespaced: bool,
}

impl Resource {
    pub fn collection(&self, namespace: &str) -> String {
        let root = if self.group.is_empty() { "/api" } else { "/apis/" };
        let scope = if self.namespaced { format!("/namespaces/{namespace}") } else { String::new() };
        format!("{root}{}/{}{scope}/{}", self.group, self.version, self.plural)
    }

    /// Whether the kind is the cluster's own, rather than one that some test defined.
    fn is_standard(&self) -> bool {
        !self.group.contains('.') || self.group.ends_with(".k8s.io") || self.group == "cert-manager.io"
    }
}

pub struct Discovery {
    client: Client,
    /// In the server's order of preference.
    known: Mutex<Vec<Resource>>,
}

impl Discovery {
    pub fn new(client: Client) -> Self {
        Self { client, known: Mutex::default() }
    }

    /// `name` is `Kind` or `Kind.group`. Of several tests' kinds of one name, the one whose group has `namespace`
    /// in it is taken.
    #[track_caller]
    pub fn resolve(&self, name: &str, namespace: &str) -> Resource {
        let (kind, group) = name.split_once('.').map_or((name, None), |(kind, group)| (kind, Some(group)));
        let deadline = Instant::now() + Duration::from_secs(20);
        let mut is_fresh = false;
        loop {
            let mut matches = self.known.lock().unwrap().clone();
            matches.retain(|resource| resource.kind == kind && group.is_none_or(|group| resource.group == group));
            matches.dedup_by(|later, earlier| later.group == earlier.group);
            let certain =
                matches.iter().find(|one| group.is_some() || one.is_standard() || one.group.contains(namespace));
            match (certain, &matches[..]) {
                (Some(resource), _) => return resource.clone(),
                (None, [only]) if is_fresh => return only.clone(),
                (None, [_, _, ..]) if is_fresh => {
                    panic!("{kind} is in several groups; write {kind}.GROUP: {matches:?}")
                }
                // A definition that was just created takes a moment to be served.
                _ if is_fresh => std::thread::sleep(Duration::from_millis(100)),
                _ => {}
            }
            assert!(Instant::now() < deadline, "the server has no kind {name}");
            self.refresh();
            is_fresh = true;
        }
    }

    fn refresh(&self) {
        let list = |value: &serde_json::Value| value.as_array().cloned().unwrap_or_default();
        let text = |value: &serde_json::Value| value.as_str().unwrap_or_default().to_owned();
        let mut found = Vec::new();
        for group in
            ["/api", "/apis"].iter().flat_map(|root| list(&self.client.call("GET", root, AGGREGATED, None)["items"]))
        {
            for version in list(&group["versions"]) {
                found.extend(list(&version["resources"]).iter().map(|resource| Resource {
                    kind: text(&resource["responseKind"]["kind"]),
                    group: text(&group["metadata"]["name"]),
                    version: text(&version["version"]),
                    plural: text(&resource["resource"]),
                    namespaced: resource["scope"] == "Namespaced",
                }));
            }
        }
        *self.known.lock().unwrap() = found;
    }
}
