//! A stored object without what the server, its controllers and the tools' bookkeeping have added.

use serde_json::Value;

const METADATA: [&str; 5] = ["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"];

/// The beginnings of labels and annotations.
const MARKS: [&str; 10] = [
    "towline/",
    "meta.helm.sh/",
    "app.kubernetes.io/managed-by",
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
    "pv.kubernetes.io/",
    "volume.kubernetes.io/",
    "volume.beta.kubernetes.io/storage-provisioner",
    "kubernetes.io/service-account.uid",
    "kubernetes.io/legacy-token",
];

const JOB_MARKS: [&str; 4] =
    ["controller-uid", "batch.kubernetes.io/controller-uid", "job-name", "batch.kubernetes.io/job-name"];

/// `sent` is all that the tool has written to the object. What is not in there has been allocated.
pub fn normalised(stored: &Value, sent: &str) -> Value {
    let is_allocated = |value: &Value| !sent.contains(&value.to_string());
    let mut object = stored.clone();
    let kind = stored["kind"].as_str().unwrap_or_default();
    remove(&mut object, "", |key| key == "status");
    remove(&mut object, "/metadata", |key| METADATA.contains(&key));
    for section in ["labels", "annotations"] {
        remove(&mut object, &format!("/metadata/{section}"), |key| {
            MARKS.iter().any(|mark| key.starts_with(mark)) || JOB_MARKS.contains(&key)
        });
    }
    remove(&mut object, "/spec/template/metadata/annotations", |key| key == "towline/config");
    // A hook with `ttlSecondsAfterFinished: 0` may be on its way out when it is read.
    if stored["metadata"]["deletionTimestamp"].is_string() {
        remove(&mut object, "/metadata", |key| key.starts_with("deletion") || key == "finalizers");
    }
    match kind {
        "Service" => {
            let spec = &stored["spec"];
            remove(&mut object, "/spec", |key| match key {
                "clusterIP" | "clusterIPs" => is_allocated(&spec["clusterIP"]),
                _ => key == "healthCheckNodePort" && is_allocated(&spec[key]),
            });
            for (position, port) in spec["ports"].as_array().into_iter().flatten().enumerate() {
                remove(&mut object, &format!("/spec/ports/{position}"), |key| {
                    key == "nodePort" && is_allocated(&port[key])
                });
            }
        }
        "Job" => {
            // The server gives a Job without labels those of its pods, and Towline's own count as labels.
            let (own, of_pods) = (&stored["metadata"]["labels"], &stored["spec"]["template"]["metadata"]["labels"]);
            remove(&mut object, "/metadata/labels", |key| own[key] == of_pods[key]);
            remove(&mut object, "/spec/selector/matchLabels", |key| JOB_MARKS.contains(&key));
            remove(&mut object, "/spec/template/metadata/labels", |key| JOB_MARKS.contains(&key));
        }
        "Pod" => {
            remove(&mut object, "/spec", |key| key == "nodeName");
            without_token_volume(&mut object);
        }
        "PersistentVolumeClaim" => {
            remove(&mut object, "/spec", |key| key == "volumeName" && is_allocated(&stored["spec"][key]))
        }
        "Secret" if stored["type"] == "kubernetes.io/service-account-token" => {
            remove(&mut object, "", |key| key == "data")
        }
        "ClusterRole" if stored["aggregationRule"].is_object() => remove(&mut object, "", |key| key == "rules"),
        _ => {}
    }
    object
}

/// A map that is left empty goes too.
fn remove(object: &mut Value, pointer: &str, is_added: impl Fn(&str) -> bool) {
    let Some(map) = object.pointer_mut(pointer).and_then(Value::as_object_mut) else { return };
    map.retain(|key, _| !is_added(key));
    if let Some((parent, key)) = pointer.rsplit_once('/').filter(|_| map.is_empty()) {
        object.pointer_mut(parent).and_then(Value::as_object_mut).map(|parent| parent.remove(key));
    }
}

fn without_token_volume(value: &mut Value) {
    match value {
        Value::Array(items) => {
            items.retain(|item| !item["name"].as_str().is_some_and(|name| name.starts_with("kube-api-access-")));
            items.iter_mut().for_each(without_token_volume);
        }
        Value::Object(map) => map.values_mut().for_each(without_token_volume),
        _ => {}
    }
}
