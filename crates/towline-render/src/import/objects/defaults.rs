//! An object less what the server would fill in anyway. Two objects are the same if this makes them equal.
//!
//! A default that is missing here only makes a description longer. A wrong one would change an object, so each is exact:
//! an empty map is no default unless it is listed, since a pod template with one differs from a template without.

use serde_json::Value;

use crate::import::json::{each, items, remove, text};
use crate::kinds;

/// Where, and the defaults there as JSON. Inner fields come first, so that what they leave empty can go too.
type Defaults = &'static [(&'static str, &'static str)];

const CONTAINER: Defaults = &[
    ("ports.*", r#"{"protocol": "TCP", "hostPort": 0, "name": ""}"#),
    ("env.*.valueFrom.fieldRef", r#"{"apiVersion": "v1"}"#),
    ("env.*.valueFrom.resourceFieldRef", r#"{"divisor": "0"}"#),
    ("env.*", r#"{"value": ""}"#),
    ("volumeMounts.*", r#"{"readOnly": false, "subPath": ""}"#),
    ("startupProbe|readinessProbe|livenessProbe.httpGet", r#"{"scheme": "HTTP"}"#),
    ("startupProbe|readinessProbe|livenessProbe.grpc", r#"{"service": ""}"#),
    (
        "startupProbe|readinessProbe|livenessProbe",
        r#"{"initialDelaySeconds": 0, "timeoutSeconds": 1, "periodSeconds": 10, "successThreshold": 1, "failureThreshold": 3}"#,
    ),
    ("lifecycle.preStop|postStart.httpGet", r#"{"scheme": "HTTP"}"#),
    ("resources", r#"{"requests": {}, "limits": {}}"#),
    ("", r#"{"resources": {}, "terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File"}"#),
];

const POD: Defaults = &[
    ("spec.volumes.*.configMap|secret|projected|downwardAPI", r#"{"defaultMode": 420}"#),
    ("spec.volumes.*.downwardAPI.items.*.fieldRef", r#"{"apiVersion": "v1"}"#),
    ("spec.volumes.*.projected.sources.*.downwardAPI.items.*.fieldRef", r#"{"apiVersion": "v1"}"#),
    ("spec.volumes.*.hostPath", r#"{"type": ""}"#),
    ("spec.volumes.*.emptyDir", r#"{"medium": ""}"#),
    ("spec", r#"{"dnsPolicy": "ClusterFirst", "restartPolicy": "Always", "schedulerName": "default-scheduler"}"#),
    (
        "spec",
        r#"{"securityContext": {}, "terminationGracePeriodSeconds": 30, "nodeSelector": {}, "hostNetwork": false}"#,
    ),
    ("metadata", r#"{"labels": {}, "annotations": {}}"#),
    ("", r#"{"metadata": {}}"#),
];

const JOB: Defaults =
    &[("spec", r#"{"backoffLimit": 6, "completionMode": "NonIndexed", "suspend": false, "manualSelector": false}"#)];

fn of_kind(kind: &str) -> Defaults {
    match kind {
        "Deployment" => &[
            ("spec.strategy.rollingUpdate", r#"{"maxSurge": "25%", "maxUnavailable": "25%"}"#),
            ("spec.strategy", r#"{"type": "RollingUpdate", "rollingUpdate": {}}"#),
            (
                "spec",
                r#"{"strategy": {}, "revisionHistoryLimit": 10, "progressDeadlineSeconds": 600, "minReadySeconds": 0}"#,
            ),
        ],
        "StatefulSet" => &[
            ("spec.updateStrategy.rollingUpdate", r#"{"partition": 0}"#),
            ("spec.updateStrategy", r#"{"type": "RollingUpdate", "rollingUpdate": {}}"#),
            ("spec.volumeClaimTemplates.*.spec", r#"{"volumeMode": "Filesystem"}"#),
            ("spec.volumeClaimTemplates.*", r#"{"apiVersion": "v1", "kind": "PersistentVolumeClaim"}"#),
            ("spec", r#"{"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain", "whenScaled": "Retain"}}"#),
            ("spec", r#"{"updateStrategy": {}, "revisionHistoryLimit": 10, "podManagementPolicy": "OrderedReady"}"#),
            ("spec", r#"{"minReadySeconds": 0, "serviceName": ""}"#),
        ],
        "DaemonSet" => &[
            ("spec.updateStrategy.rollingUpdate", r#"{"maxSurge": 0, "maxUnavailable": 1}"#),
            ("spec.updateStrategy", r#"{"type": "RollingUpdate", "rollingUpdate": {}}"#),
            ("spec", r#"{"updateStrategy": {}, "revisionHistoryLimit": 10, "minReadySeconds": 0}"#),
        ],
        "Job" => JOB,
        "CronJob" => &[
            ("spec.jobTemplate", r#"{"metadata": {}}"#),
            ("spec", r#"{"concurrencyPolicy": "Allow", "suspend": false}"#),
            ("spec", r#"{"successfulJobsHistoryLimit": 3, "failedJobsHistoryLimit": 1}"#),
        ],
        "Pod" => &[("spec", r#"{"enableServiceLinks": true, "serviceAccountName": "default"}"#)],
        "Service" => &[
            ("spec.ports.*", r#"{"protocol": "TCP", "name": ""}"#),
            ("spec", r#"{"type": "ClusterIP", "sessionAffinity": "None", "internalTrafficPolicy": "Cluster"}"#),
            ("spec", r#"{"externalTrafficPolicy": "Cluster", "allocateLoadBalancerNodePorts": true}"#),
            ("spec", r#"{"clusterIPs": ["None"]}"#),
        ],
        "Secret" => &[("", r#"{"type": "Opaque", "data": {}}"#)],
        "ConfigMap" => &[("", r#"{"data": {}, "binaryData": {}}"#)],
        "PersistentVolumeClaim" => &[("spec", r#"{"volumeMode": "Filesystem"}"#)],
        "NetworkPolicy" => &[("spec.ingress|egress.*.ports.*", r#"{"protocol": "TCP"}"#)],
        "HorizontalPodAutoscaler" => &[("spec", r#"{"minReplicas": 1}"#)],
        "RoleBinding" | "ClusterRoleBinding" => &[("subjects.*", r#"{"apiGroup": ""}"#)],
        _ => &[],
    }
}

const ROUTE: Defaults = &[
    ("spec.parentRefs.*", r#"{"group": "gateway.networking.k8s.io", "kind": "Gateway"}"#),
    ("spec.rules.*.backendRefs.*", r#"{"group": "", "kind": "Service", "weight": 1}"#),
];

const CLUSTER_WIDE: &str = "Namespace Node PersistentVolume ClusterRole ClusterRoleBinding CustomResourceDefinition \
    APIService StorageClass PriorityClass IngressClass RuntimeClass CSIDriver MutatingWebhookConfiguration \
    ValidatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding FlowSchema \
    PriorityLevelConfiguration";

pub(super) fn is_cluster_wide(object: &Value) -> bool {
    kinds::built_in(object).is_some_and(|kind| CLUSTER_WIDE.split(' ').any(|known| known == kind))
}

pub(super) fn is_route(object: &Value) -> bool {
    object["kind"] == "HTTPRoute" && text(&object["apiVersion"]).starts_with(kinds::GATEWAY_GROUP)
}

/// The namespace `home` counts as a default too.
pub(super) fn without_defaults(object: &Value, home: Option<&str>) -> Value {
    let (kind, is_cluster_wide) = (kinds::built_in(object).unwrap_or_default(), is_cluster_wide(object));
    let mut plain = object.clone();
    remove(&mut plain, "metadata", |key, value| key == "namespace" && (is_cluster_wide || value.as_str() == home));
    remove(&mut plain, "metadata.labels", |key, _| ["towline/app", "towline/home"].contains(&key));
    strip(&mut plain, &[("metadata", r#"{"labels": {}, "annotations": {}}"#)]);
    if let Some(template) = kinds::pod_template(kind).and_then(|pointer| plain.pointer_mut(pointer)) {
        pod(template);
    }
    strip(&mut plain, if is_route(object) { ROUTE } else { of_kind(kind) });
    match kind {
        "Service" => service(&mut plain),
        "Job" => each(&mut plain, "spec", &mut job),
        "PersistentVolumeClaim" => each(&mut plain, "spec.resources.requests", &mut amounts_as_text),
        "Role" | "ClusterRole" | "ServiceAccount" => drop_empty_lists(&mut plain),
        "RoleBinding" | "ClusterRoleBinding" => each(&mut plain, "subjects.*", &mut |subject| {
            if subject["kind"] != "ServiceAccount" {
                remove(subject, "", |key, value| key == "apiGroup" && value == "rbac.authorization.k8s.io");
            }
        }),
        _ => {}
    }
    plain
}

fn strip(value: &mut Value, defaults: Defaults) {
    for (path, json) in defaults {
        each(value, path, &mut |map| {
            let defaults: Value = serde_json::from_str(json).unwrap_or_default();
            remove(map, "", |key, value| defaults.get(key) == Some(value));
        });
    }
}

fn pod(template: &mut Value) {
    each(template, "spec", &mut |spec| {
        drop_empty_lists(spec);
        // The server keeps this older spelling equal to the newer.
        if let Some(fields) = spec.as_object_mut()
            && let Some(account) = fields.remove("serviceAccount")
        {
            fields.entry("serviceAccountName").or_insert(account);
        }
    });
    each(template, "spec.containers|initContainers.*", &mut |container| {
        strip(container, CONTAINER);
        each(container, "resources.requests|limits", &mut amounts_as_text);
        let last = text(&container["image"]).rsplit('/').next().unwrap_or_default();
        let (tagged, digest) = last.split_once('@').map_or((last, false), |(tagged, _)| (tagged, true));
        let is_latest = tagged.split_once(':').map_or(!digest, |(_, tag)| tag == "latest");
        let usual = if is_latest { "Always" } else { "IfNotPresent" };
        remove(container, "", |key, value| key == "imagePullPolicy" && value == usual);
    });
    strip(template, POD);
}

fn service(service: &mut Value) {
    each(service, "spec.ports.*", &mut |port| {
        let number = port["port"].clone();
        remove(port, "", |key, value| key == "targetPort" && *value == number);
    });
    if items(&service["spec"]["ipFamilies"]).len() < 2 {
        strip(service, &[("spec", r#"{"ipFamilyPolicy": "SingleStack", "ipFamilies": ["IPv4"]}"#)]);
    }
}

fn job(spec: &mut Value) {
    // With `parallelism` alone, `completions` stays unset, which means something else than 1.
    if spec["completions"] == 1 && spec.get("parallelism").is_none_or(|count| count == 1) {
        remove(spec, "", |key, _| key == "completions" || key == "parallelism");
    }
    if spec.get("podFailurePolicy").is_none() {
        strip(spec, &[("", r#"{"podReplacementPolicy": "TerminatingOrFailed"}"#)]);
    }
}

fn amounts_as_text(amounts: &mut Value) {
    let all = amounts.as_object_mut().into_iter().flat_map(|map| map.values_mut());
    all.filter(|amount| amount.is_number()).for_each(|amount| *amount = amount.to_string().into());
}

/// The server stores no empty list of these kinds.
fn drop_empty_lists(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_empty_lists),
        Value::Object(map) => map.retain(|_, child| {
            drop_empty_lists(child);
            child.as_array().is_none_or(|items| !items.is_empty())
        }),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::yaml;

    #[test]
    fn every_row_is_a_map() {
        let kinds = "Deployment StatefulSet DaemonSet Job CronJob Pod Service Secret ConfigMap PersistentVolumeClaim \
            NetworkPolicy HorizontalPodAutoscaler RoleBinding";
        for (path, json) in kinds.split(' ').map(of_kind).chain([CONTAINER, POD, ROUTE]).flatten() {
            assert!(serde_json::from_str::<Value>(json).unwrap().is_object(), "{path}");
        }
    }

    #[test]
    fn a_default_that_depends_on_another_field_goes_only_where_it_holds() {
        for (container, stays) in [
            ("image: 'a:5000/b', imagePullPolicy: Always", false),
            ("image: 'b:1', imagePullPolicy: Always", true),
            ("image: 'b:latest', imagePullPolicy: IfNotPresent", true),
            ("image: 'b@sha256:0', imagePullPolicy: IfNotPresent", false),
            ("image: b, securityContext: {}", true),
        ] {
            let pod = yaml(&format!("{{apiVersion: v1, kind: Pod, spec: {{containers: [{{{container}}}]}}}}"));
            assert_eq!(without_defaults(&pod, None) == pod, stays, "{container}");
        }
    }
}
