//! The objects that an object names.

use serde_json::Value;
use towline_render::ObjectId;

use super::{
    AUTOSCALER, CERTIFICATE, CLAIM, CONFIG_MAP, GATEWAY_API, NAMESPACE, RBAC, ROLLOUT, SCALED_OBJECT, SECRET, SERVICE,
    SERVICE_ACCOUNT, STATEFUL_SET, STORAGE_CLASS, VOLUME, containers, group_of, pod_template,
};
use crate::object::meta::Meta;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Reference {
    pub target: ObjectId,
    /// The one key of a Secret or ConfigMap that is read.
    pub key: Option<String>,
    /// Pods start without it.
    pub optional: bool,
    /// Containers read its content, so they need to restart when that changes.
    pub read_by_containers: bool,
}

pub(crate) fn references(id: &ObjectId, object: &Value) -> Vec<Reference> {
    let mut found = Found { namespace: id.namespace.as_deref(), references: Vec::new() };
    if let Some(namespace) = &id.namespace {
        found.cluster_wide(NAMESPACE, &namespace.as_str().into());
    }
    if let Some(template) = pod_template(id, object) {
        found.pod(template);
    }
    let spec = &object["spec"];
    match id.group_kind() {
        STATEFUL_SET => {
            found.local(SERVICE, &spec["serviceName"]);
            for claim in spec["volumeClaimTemplates"].items() {
                found.cluster_wide(STORAGE_CLASS, &claim["spec"]["storageClassName"]);
            }
        }
        CLAIM => {
            found.cluster_wide(STORAGE_CLASS, &spec["storageClassName"]);
            found.cluster_wide(VOLUME, &spec["volumeName"]);
        }
        // The token controller deletes a token whose account does not exist.
        SECRET => {
            found.local(SERVICE_ACCOUNT, &object["metadata"]["annotations"]["kubernetes.io/service-account.name"])
        }
        _ if let Some(target) = scale_target(id, object) => found.local(target.group_kind(), &(*target.name).into()),
        (RBAC, "RoleBinding" | "ClusterRoleBinding") => match object["roleRef"]["kind"].text() {
            "Role" => found.local((RBAC, "Role"), &object["roleRef"]["name"]),
            _ => found.cluster_wide((RBAC, "ClusterRole"), &object["roleRef"]["name"]),
        },
        CERTIFICATE => match spec["issuerRef"]["kind"].text() {
            "ClusterIssuer" => found.cluster_wide((CERTIFICATE.0, "ClusterIssuer"), &spec["issuerRef"]["name"]),
            _ => found.local((CERTIFICATE.0, "Issuer"), &spec["issuerRef"]["name"]),
        },
        (GATEWAY_API, "Gateway") => found.cluster_wide((GATEWAY_API, "GatewayClass"), &spec["gatewayClassName"]),
        ROLLOUT => found.rollout(spec),
        (GATEWAY_API, "ListenerSet") => found.qualified((GATEWAY_API, "Gateway"), &spec["parentRef"]),
        (GATEWAY_API, "BackendTLSPolicy") => {
            for target in spec["targetRefs"].items().iter().chain(spec["validation"]["caCertificateRefs"].items()) {
                found.qualified(SERVICE, target);
            }
        }
        (GATEWAY_API, _) => {
            for parent in spec["parentRefs"].items() {
                found.qualified((GATEWAY_API, "Gateway"), parent);
            }
            for backend in spec["rules"].items().iter().flat_map(|rule| rule["backendRefs"].items()) {
                found.qualified(SERVICE, backend);
            }
        }
        _ => {}
    }
    found.references.sort();
    found.references.dedup();
    found.references
}

struct Found<'a> {
    namespace: Option<&'a str>,
    references: Vec<Reference>,
}

impl Found<'_> {
    fn pod(&mut self, template: &Value) {
        let spec = &template["spec"];
        for container in containers(template) {
            for variable in container["env"].items() {
                self.content(CONFIG_MAP, &variable["valueFrom"]["configMapKeyRef"], "name");
                self.content(SECRET, &variable["valueFrom"]["secretKeyRef"], "name");
            }
            for source in container["envFrom"].items() {
                self.content(CONFIG_MAP, &source["configMapRef"], "name");
                self.content(SECRET, &source["secretRef"], "name");
            }
        }
        for volume in spec["volumes"].items() {
            self.content(CONFIG_MAP, &volume["configMap"], "name");
            self.content(SECRET, &volume["secret"], "secretName");
            self.local(CLAIM, &volume["persistentVolumeClaim"]["claimName"]);
            for source in volume["projected"]["sources"].items() {
                self.content(CONFIG_MAP, &source["configMap"], "name");
                self.content(SECRET, &source["secret"], "name");
            }
        }
        for secret in spec["imagePullSecrets"].items() {
            self.local(SECRET, &secret["name"]);
        }
        let account = spec["serviceAccountName"].as_str().or(spec["serviceAccount"].as_str()).unwrap_or("default");
        self.local(SERVICE_ACCOUNT, &account.into());
        self.cluster_wide(("scheduling.k8s.io", "PriorityClass"), &spec["priorityClassName"]);
        self.cluster_wide(("node.k8s.io", "RuntimeClass"), &spec["runtimeClassName"]);
    }

    /// Argo calls a Rollout invalid while any of these is missing.
    fn rollout(&mut self, spec: &Value) {
        let workload = &spec["workloadRef"];
        self.local((group_of(workload["apiVersion"].text()), workload["kind"].text()), &workload["name"]);
        for (_, strategy) in spec["strategy"].entries() {
            for key in ["activeService", "previewService", "stableService", "canaryService"] {
                self.local(SERVICE, &strategy[key]);
            }
            let own = ["analysis", "prePromotionAnalysis", "postPromotionAnalysis"].map(|key| &strategy[key]);
            let analyses = own.into_iter().chain(strategy["steps"].items().iter().map(|step| &step["analysis"]));
            for template in analyses.flat_map(|analysis| analysis["templates"].items()) {
                match template["clusterScope"] == true {
                    true => self.cluster_wide((ROLLOUT.0, "ClusterAnalysisTemplate"), &template["templateName"]),
                    false => self.local((ROLLOUT.0, "AnalysisTemplate"), &template["templateName"]),
                }
            }
        }
    }

    fn content(&mut self, (group, kind): (&str, &str), source: &Value, name_key: &str) {
        let Some(name) = source[name_key].as_str() else { return };
        let mut keys: Vec<_> = source["items"].items().iter().map(|item| item["key"].as_str()).collect();
        if keys.is_empty() {
            keys.push(source["key"].as_str());
        }
        self.references.extend(keys.into_iter().map(|key| Reference {
            target: ObjectId::new(group, kind, self.namespace, name),
            key: key.map(Into::into),
            optional: source["optional"] == true,
            read_by_containers: true,
        }));
    }

    fn local(&mut self, kind: (&str, &str), name: &Value) {
        self.named(kind, self.namespace, name);
    }

    fn cluster_wide(&mut self, kind: (&str, &str), name: &Value) {
        self.named(kind, None, name);
    }

    /// A reference in the Gateway API's form, where group, kind and namespace have defaults.
    fn qualified(&mut self, (group, kind): (&str, &str), reference: &Value) {
        let kind = (reference["group"].as_str().unwrap_or(group), reference["kind"].as_str().unwrap_or(kind));
        self.named(kind, reference["namespace"].as_str().or(self.namespace), &reference["name"]);
    }

    fn named(&mut self, (group, kind): (&str, &str), namespace: Option<&str>, name: &Value) {
        if !name.text().is_empty() {
            let target = ObjectId::new(group, kind, namespace, name.text());
            self.references.push(Reference { target, key: None, optional: false, read_by_containers: false });
        }
    }
}

/// The workload that an object scales, if it is an autoscaler.
pub(crate) fn scale_target(id: &ObjectId, object: &Value) -> Option<ObjectId> {
    matches!(id.group_kind(), AUTOSCALER | SCALED_OBJECT).then(|| {
        let target = &object["spec"]["scaleTargetRef"];
        let group = target["apiVersion"].as_str().map_or("apps", group_of);
        let kind = target["kind"].as_str().unwrap_or("Deployment");
        ObjectId::new(group, kind, id.namespace.as_deref(), target["name"].text())
    })
}

/// The Secret that an operator makes from this object.
pub(crate) fn produced_secret(id: &ObjectId, object: &Value) -> Option<ObjectId> {
    let name = match id.group_kind() {
        CERTIFICATE => object["spec"]["secretName"].as_str()?,
        ("external-secrets.io", "ExternalSecret") => object["spec"]["target"]["name"].as_str().unwrap_or(&id.name),
        ("bitnami.com", "SealedSecret") => &id.name,
        _ => return None,
    };
    Some(ObjectId::new("", "Secret", id.namespace.as_deref(), name))
}

/// Makes the containers of a workload read other ConfigMaps and Secrets, where `rename` has a name for one.
pub(crate) fn redirect_config(workload: &mut Value, rename: impl Fn(&ObjectId) -> Option<String>) {
    fn each<'a>(value: &'a mut Value, list: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
        value.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten()
    }
    let namespace = workload.meta("namespace").to_owned();
    let redirect = |holder: &mut Value, config_map: &str, secret: &str| {
        for ((group, kind), pointer) in [(CONFIG_MAP, config_map), (SECRET, secret)] {
            if let Some(name) = holder.pointer_mut(pointer)
                && let Some(new) = rename(&ObjectId::new(group, kind, Some(&namespace), name.text()))
            {
                *name = new.into();
            }
        }
    };
    for list in ["/spec/template/spec/initContainers", "/spec/template/spec/containers"] {
        for container in each(workload, list) {
            each(container, "/env")
                .for_each(|one| redirect(one, "/valueFrom/configMapKeyRef/name", "/valueFrom/secretKeyRef/name"));
            each(container, "/envFrom").for_each(|one| redirect(one, "/configMapRef/name", "/secretRef/name"));
        }
    }
    for volume in each(workload, "/spec/template/spec/volumes") {
        redirect(volume, "/configMap/name", "/secret/secretName");
        each(volume, "/projected/sources").for_each(|one| redirect(one, "/configMap/name", "/secret/name"));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn finds_everything_that_a_cron_jobs_pod_names() {
        let spec = json!({
            "serviceAccountName": "runner",
            "imagePullSecrets": [{"name": "registry"}],
            "initContainers": [{"envFrom": [{"configMapRef": {"name": "flags", "optional": true}}]}],
            "containers": [{"env": [{"valueFrom": {"secretKeyRef": {"name": "db", "key": "password"}}}]}],
            "volumes": [
                {"projected": {"sources": [{"secret": {"name": "tls", "items": [{"key": "crt"}]}}]}},
                {"persistentVolumeClaim": {"claimName": "data"}},
            ],
        });
        let object = json!({"spec": {"jobTemplate": {"spec": {"template": {"spec": spec}}}}});
        let found: Vec<_> = references(&ObjectId::new("batch", "CronJob", Some("shop"), "report"), &object)
            .into_iter()
            .map(|found| format!("{} {:?} {}", found.target, found.key, found.optional))
            .collect();
        let expected = [
            "ConfigMap/flags None true",
            "Namespace/shop None false",
            "PersistentVolumeClaim/data None false",
            "Secret/db Some(\"password\") false",
            "Secret/registry None false",
            "Secret/tls Some(\"crt\") false",
            "ServiceAccount/runner None false",
        ];
        assert_eq!(found, expected);
    }
}
