//! What is known about Kubernetes' own kinds and a few popular ones: where their pods are, what they refer to, what they select.

mod nodes;
mod references;
mod selector;

use serde_json::Value;
use towline_render::ObjectId;

pub(crate) use self::nodes::{HostPort, host_ports, may_run_on};
pub(crate) use self::references::{Reference, produced_secret, redirect_config, references, scale_target};
pub(crate) use self::selector::{Selector, merge_selectors};
use super::meta::Meta;

pub(crate) const NAMESPACE: (&str, &str) = ("", "Namespace");
pub(crate) const SECRET: (&str, &str) = ("", "Secret");
pub(crate) const CONFIG_MAP: (&str, &str) = ("", "ConfigMap");
pub(crate) const SERVICE: (&str, &str) = ("", "Service");
pub(crate) const SERVICE_ACCOUNT: (&str, &str) = ("", "ServiceAccount");
pub(crate) const CLAIM: (&str, &str) = ("", "PersistentVolumeClaim");
pub(crate) const VOLUME: (&str, &str) = ("", "PersistentVolume");
pub(crate) const POD: (&str, &str) = ("", "Pod");
pub(crate) const REPLICATION_CONTROLLER: (&str, &str) = ("", "ReplicationController");
pub(crate) const DEPLOYMENT: (&str, &str) = ("apps", "Deployment");
pub(crate) const STATEFUL_SET: (&str, &str) = ("apps", "StatefulSet");
pub(crate) const DAEMON_SET: (&str, &str) = ("apps", "DaemonSet");
pub(crate) const REPLICA_SET: (&str, &str) = ("apps", "ReplicaSet");
pub(crate) const JOB: (&str, &str) = ("batch", "Job");
pub(crate) const CRON_JOB: (&str, &str) = ("batch", "CronJob");
pub(crate) const INGRESS: (&str, &str) = ("networking.k8s.io", "Ingress");
pub(crate) const NETWORK_POLICY: (&str, &str) = ("networking.k8s.io", "NetworkPolicy");
pub(crate) const INGRESS_CLASS: (&str, &str) = ("networking.k8s.io", "IngressClass");
pub(crate) const STORAGE_CLASS: (&str, &str) = ("storage.k8s.io", "StorageClass");
pub(crate) const BUDGET: (&str, &str) = ("policy", "PodDisruptionBudget");
pub(crate) const QUOTA: (&str, &str) = ("", "ResourceQuota");
pub(crate) const NODE: (&str, &str) = ("", "Node");
pub(crate) const HTTP_ROUTE: (&str, &str) = (GATEWAY_API, "HTTPRoute");
pub(crate) const AUTOSCALER: (&str, &str) = ("autoscaling", "HorizontalPodAutoscaler");
pub(crate) const CRD: (&str, &str) = ("apiextensions.k8s.io", "CustomResourceDefinition");
pub(crate) const API_SERVICE: (&str, &str) = ("apiregistration.k8s.io", "APIService");
pub(crate) const CERTIFICATE: (&str, &str) = ("cert-manager.io", "Certificate");
pub(crate) const ROLLOUT: (&str, &str) = ("argoproj.io", "Rollout");
pub(crate) const SCALED_OBJECT: (&str, &str) = ("keda.sh", "ScaledObject");
pub(crate) const RBAC: &str = "rbac.authorization.k8s.io";
pub(crate) const ADMISSION: &str = "admissionregistration.k8s.io";
pub(crate) const GATEWAY_API: &str = "gateway.networking.k8s.io";

pub(crate) const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Whether the API server itself serves this group.
pub(crate) fn is_built_in(group: &str) -> bool {
    towline_render::internal::BUILT_IN_GROUPS.contains(&group)
}

/// The keys that lead from an object to its pod template. A Pod is its own.
pub(crate) fn template_keys(id: &ObjectId) -> Option<&'static [&'static str]> {
    match id.group_kind() {
        DEPLOYMENT | STATEFUL_SET | DAEMON_SET | REPLICA_SET | REPLICATION_CONTROLLER | JOB | ROLLOUT => {
            Some(&["spec", "template"])
        }
        CRON_JOB => Some(&["spec", "jobTemplate", "spec", "template"]),
        POD => Some(&[]),
        _ => None,
    }
}

pub(crate) fn is_workload(id: &ObjectId) -> bool {
    template_keys(id).is_some()
}

pub(crate) fn pod_template<'a>(id: &ObjectId, object: &'a Value) -> Option<&'a Value> {
    Some(template_keys(id)?.iter().fold(object, |value, key| &value[key]))
}

/// A pod template's init containers, then its others.
pub(crate) fn containers(template: &Value) -> impl Iterator<Item = &Value> {
    template["spec"]["initContainers"].items().iter().chain(template["spec"]["containers"].items())
}

/// The containers that run for as long as the pod does: the ordinary ones, then sidecars.
pub(crate) fn lasting_containers(template: &Value) -> impl Iterator<Item = &Value> {
    let sidecars = template["spec"]["initContainers"].items().iter().filter(|init| init["restartPolicy"] == "Always");
    template["spec"]["containers"].items().iter().chain(sidecars)
}

/// The statuses of a pod's init containers, then of its others.
pub(crate) fn container_statuses(pod: &Value) -> impl DoubleEndedIterator<Item = &Value> + Clone {
    pod["status"]["initContainerStatuses"].items().iter().chain(pod["status"]["containerStatuses"].items())
}

/// Whether a Deployment has any ready pod.
pub(crate) fn serves(deployment: &Value) -> bool {
    deployment["status"]["readyReplicas"].count() > 0 && !deployment.is_terminating()
}

pub(crate) fn restarts(pod: &Value) -> u64 {
    container_statuses(pod).map(|status| status["restartCount"].count()).fold(0, u64::saturating_add)
}

/// Whether the pods of this template are behind a Service. One without a selector selects none.
pub(crate) fn service_selects(service: &Value, template: &Value) -> bool {
    let mut selector = service["spec"]["selector"].entries().peekable();
    selector.peek().is_some() && selector.all(|(key, value)| template["metadata"]["labels"][key] == *value)
}

pub(crate) fn has_ended(pod: &Value) -> bool {
    matches!(pod["status"]["phase"].text(), "Succeeded" | "Failed")
}

/// Whether deleting an object of this kind destroys data by itself.
pub(crate) fn holds_data(id: &ObjectId) -> bool {
    matches!(id.group_kind(), CLAIM | VOLUME | NAMESPACE | CRD)
}

/// The group and kind that a CRD defines.
pub(crate) fn defined_kind(crd: &Value) -> (&str, &str) {
    (crd["spec"]["group"].text(), crd["spec"]["names"]["kind"].text())
}

pub(crate) fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// Whether its pods are counted by `spec.replicas`.
pub(crate) fn has_replicas(id: &ObjectId) -> bool {
    matches!(id.group_kind(), DEPLOYMENT | STATEFUL_SET | REPLICA_SET | REPLICATION_CONTROLLER | ROLLOUT)
}

/// Whether it replaces its pods by itself when their template changes.
pub(crate) fn rolls_out(id: &ObjectId) -> bool {
    matches!(id.group_kind(), DEPLOYMENT | STATEFUL_SET | DAEMON_SET | ROLLOUT)
}

/// Whether deleting it deletes other objects: all in a Namespace, or all of a CRD's kind.
pub(crate) fn is_container(id: &ObjectId) -> bool {
    matches!(id.group_kind(), NAMESPACE | CRD)
}

/// What tells the API server of a webhook is completed by others, with a certificate or a stricter failure policy.
pub(crate) fn is_completed_by_others(id: &ObjectId) -> bool {
    matches!(id.group_kind(), CRD | API_SERVICE) || (id.group == ADMISSION && id.kind.ends_with("WebhookConfiguration"))
}

/// Of a Service's port or a container's.
pub(crate) fn protocol(port: &Value) -> &str {
    port["protocol"].as_str().unwrap_or("TCP")
}

/// Whether it may give the app an address.
pub(crate) fn has_endpoints(id: &ObjectId) -> bool {
    matches!(id.group_kind(), SERVICE | INGRESS)
        || (id.group == GATEWAY_API && (id.kind == "Gateway" || id.kind.ends_with("Route")))
}
