//! What is known of Kubernetes' own kinds without asking a cluster.

use serde_json::Value;

/// The API group of the Gateway API.
pub(crate) const GATEWAY_GROUP: &str = "gateway.networking.k8s.io";

/// The groups that the API server itself serves. A suffix would not do: `gateway.networking.k8s.io` is custom.
pub const BUILT_IN_GROUPS: &[&str] = &[
    "",
    "admissionregistration.k8s.io",
    "apiextensions.k8s.io",
    "apiregistration.k8s.io",
    "apps",
    "autoscaling",
    "batch",
    "certificates.k8s.io",
    "coordination.k8s.io",
    "discovery.k8s.io",
    "events.k8s.io",
    "flowcontrol.apiserver.k8s.io",
    "networking.k8s.io",
    "node.k8s.io",
    "policy",
    "rbac.authorization.k8s.io",
    "resource.k8s.io",
    "scheduling.k8s.io",
    "storage.k8s.io",
];

/// The kind of an object, unless it is a custom one (which may borrow a built-in name).
pub(crate) fn built_in(object: &Value) -> Option<&str> {
    let group = object["apiVersion"].as_str()?.split_once('/').map_or("", |(group, _)| group);
    object["kind"].as_str().filter(|_| BUILT_IN_GROUPS.contains(&group))
}

/// The JSON pointer to what holds the `metadata` and `spec` of a built-in kind's pods.
pub(crate) fn pod_template(kind: &str) -> Option<&'static str> {
    match kind {
        "Pod" => Some(""),
        "PodTemplate" => Some("/template"),
        "CronJob" => Some("/spec/jobTemplate/spec/template"),
        "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet" | "ReplicationController" | "Job" => {
            Some("/spec/template")
        }
        _ => None,
    }
}

/// The JSON pointer to the pod spec, also of a custom kind that is shaped like a Deployment.
pub(crate) fn pod_spec(object: &Value) -> Option<String> {
    match built_in(object) {
        Some(kind) => pod_template(kind).map(|template| format!("{template}/spec")),
        None => object["spec"]["template"]["spec"]["containers"].is_array().then(|| "/spec/template/spec".into()),
    }
}

pub(crate) fn has_replicas(object: &Value) -> bool {
    matches!(built_in(object), Some("Deployment" | "StatefulSet" | "ReplicaSet"))
}

pub(crate) const CONTAINER_LISTS: [&str; 2] = ["containers", "initContainers"];

const STABLE_VERSIONS: &[(&str, &[&str])] = &[
    ("v1", &["ConfigMap", "Endpoints", "LimitRange", "Namespace", "Node", "PersistentVolume", "PersistentVolumeClaim"]),
    ("v1", &["Pod", "ResourceQuota", "Secret", "Service", "ServiceAccount"]),
    ("apps/v1", &["DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"]),
    ("batch/v1", &["CronJob", "Job"]),
    ("autoscaling/v2", &["HorizontalPodAutoscaler"]),
    ("policy/v1", &["PodDisruptionBudget"]),
    ("discovery.k8s.io/v1", &["EndpointSlice"]),
    ("networking.k8s.io/v1", &["Ingress", "IngressClass", "NetworkPolicy"]),
    ("rbac.authorization.k8s.io/v1", &["ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"]),
    ("scheduling.k8s.io/v1", &["PriorityClass"]),
    ("storage.k8s.io/v1", &["StorageClass"]),
    ("apiextensions.k8s.io/v1", &["CustomResourceDefinition"]),
];

/// The `apiVersion` of a common built-in kind.
pub(crate) fn api_version(kind: &str) -> Option<&'static str> {
    STABLE_VERSIONS.iter().find(|(_, kinds)| kinds.contains(&kind)).map(|(version, _)| *version)
}

/// Whether pods on several nodes can mount this claim at once.
pub fn is_shared_claim(claim: &serde_json::Value) -> bool {
    let mut modes = claim["spec"]["accessModes"].as_array().into_iter().flatten();
    modes.any(|mode| mode == "ReadWriteMany" || mode == "ReadOnlyMany")
}
