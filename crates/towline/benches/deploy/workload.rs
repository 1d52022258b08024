//! What each scenario deploys.

use serde_json::{Map, Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Scenario {
    /// SIZE services, each a ServiceAccount, a ConfigMap, a Service and a Deployment
    Services,
    /// Ten times as many
    Large,
    /// 200 ConfigMaps for each of SIZE
    Configmaps,
    /// SIZE CustomResourceDefinitions of 0.4 MiB
    Crds,
    /// The services, each in a namespace of its own
    Namespaces,
    /// The services, beside 100 pods of other apps for each
    Crowded,
    /// The services, on a server that takes three of our requests at a time and refuses the rest
    Throttled,
}

impl Scenario {
    pub fn title(self, size: usize) -> String {
        match self {
            Self::Services => format!("{size} services ({} objects)", 4 * size),
            Self::Large => Self::Services.title(10 * size),
            Self::Configmaps => format!("{} ConfigMaps", 200 * size),
            Self::Crds => format!("{size} CRDs ({:.1} MiB)", 0.4 * size as f64),
            Self::Namespaces => format!("{size} services in {size} namespaces"),
            Self::Crowded => format!("{size} services beside {} pods of other apps", 100 * size),
            Self::Throttled => format!("{size} services on a server that throttles"),
        }
    }

    /// The app. Its versions differ in one field of one object.
    pub fn app(self, size: usize, namespace: &str, version: u32) -> Vec<Value> {
        let version = |index| if index == 0 { version } else { 1 };
        match self {
            Self::Services | Self::Crowded | Self::Throttled => {
                (0..size).flat_map(|index| service(index, namespace, version(index))).collect()
            }
            Self::Large => (0..10 * size).flat_map(|index| service(index, namespace, version(index))).collect(),
            Self::Configmaps => (0..200 * size).map(|index| config_map(index, namespace, version(index))).collect(),
            Self::Crds => (0..size).map(|index| definition(index, version(index))).collect(),
            Self::Namespaces => {
                (0..size).flat_map(|index| service(index, &format!("{namespace}-{index}"), version(index))).collect()
            }
        }
    }

    /// What is in the namespace before the app.
    pub fn neighbours(self, size: usize, namespace: &str) -> Vec<Value> {
        let pod = |index: usize| {
            let labels = json!({"app": format!("neighbour-{}", index % 100)});
            json!({
                "apiVersion": "v1",
                "kind": "Pod",
                "metadata": {"name": format!("neighbour-{index}"), "namespace": namespace, "labels": labels},
                "spec": {"nodeName": "sandbox", "containers": [{"name": "main", "image": "example.com/neighbour:1"}]},
            })
        };
        (0..if self == Self::Crowded { 100 * size } else { 0 }).map(pod).collect()
    }
}

pub fn service(index: usize, namespace: &str, version: u32) -> [Value; 4] {
    let name = format!("service-{index}");
    let (metadata, labels) = (json!({"name": name, "namespace": namespace}), json!({"app": name}));
    let container = json!({
        "name": "main",
        "image": format!("example.com/{name}:{version}"),
        "ports": [{"name": "http", "containerPort": 8080}],
        "envFrom": [{"configMapRef": {"name": name}}],
        "readinessProbe": {"httpGet": {"path": "/ready", "port": "http"}},
        "resources": {"requests": {"cpu": "100m", "memory": "64Mi"}},
    });
    let template =
        json!({"metadata": {"labels": labels}, "spec": {"serviceAccountName": name, "containers": [container]}});
    let exposed = json!({"selector": labels, "ports": [{"name": "http", "port": 80, "targetPort": "http"}]});
    let deployed = json!({"replicas": 1, "selector": {"matchLabels": labels}, "template": template});
    [
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}),
        config_map(index, namespace, 1),
        json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": exposed}),
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": deployed}),
    ]
}

fn config_map(index: usize, namespace: &str, version: u32) -> Value {
    let value = |key| format!("value {key} of service {index}, version {}", if key == 0 { version } else { 1 });
    let data: Map<_, _> = (0..20).map(|key| (format!("SETTING_{key}"), value(key).into())).collect();
    let metadata = json!({"name": format!("service-{index}"), "namespace": namespace});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})
}

pub fn definition(index: usize, version: u32) -> Value {
    // Like real definitions, it is mostly descriptions. Random words keep them from compressing unrealistically well.
    let mut random = fastrand::Rng::with_seed(index as u64);
    let words: Vec<String> = (0..2000).map(|_| (0..6).map(|_| random.lowercase()).collect()).collect();
    let mut field = |number| {
        let description: Vec<_> = (0..53).map(|_| words[random.usize(..words.len())].as_str()).collect();
        (format!("field{number}"), json!({"type": "string", "description": description.join(" ")}))
    };
    let fields: Map<_, _> = (0..1000).map(&mut field).collect();
    let spec = json!({"type": "object", "description": format!("Version {version}"), "properties": fields});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("thing{index}s.example.com")},
        "spec": {
            "group": "example.com",
            "scope": "Namespaced",
            "names": {"kind": format!("Thing{index}"), "plural": format!("thing{index}s")},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    })
}

/// The URL of an object's collection. It holds for the kinds used here, whose plurals are regular.
pub fn collection(object: &Value) -> String {
    let api_version = object["apiVersion"].as_str().unwrap();
    let root = if api_version == "v1" { "api" } else { "apis" };
    let scope = object["metadata"]["namespace"].as_str().map(|namespace| format!("/namespaces/{namespace}"));
    format!("/{root}/{api_version}{}/{}s", scope.unwrap_or_default(), object["kind"].as_str().unwrap().to_lowercase())
}

/// Whether `live` has all that `wanted` declares, and, if it is a Deployment, serves only that.
pub fn is_rolled_out(wanted: &Value, live: &Value) -> bool {
    let status = &live["status"];
    let serves = || {
        status["observedGeneration"] == live["metadata"]["generation"]
            && ["replicas", "updatedReplicas", "availableReplicas"].iter().all(|count| status[count] == 1)
    };
    ["spec", "data"].iter().all(|part| contains(&live[part], &wanted[part]))
        && (wanted["kind"] != "Deployment" || serves())
}

fn contains(live: &Value, wanted: &Value) -> bool {
    match wanted {
        Value::Object(fields) => fields.iter().all(|(key, value)| contains(&live[key], value)),
        Value::Array(items) => items.iter().enumerate().all(|(index, value)| contains(&live[index], value)),
        _ => live == wanted,
    }
}
