//! Takes out of a live object what the cluster has chosen for it, and would choose anew elsewhere.

use serde_json::Value;

use crate::import::json::{each, items, remove, text};
use crate::{Entry, Error, Object, kinds};

const CONTROL_PLANE: [&str; 3] = ["kube-controller-manager", "kube-scheduler", "kube-apiserver"];
const BOOKKEEPING: [&str; 8] = [
    "pv.kubernetes.io/",
    "volume.kubernetes.io/",
    "volume.beta.kubernetes.io/storage-provisioner",
    "batch.kubernetes.io/job-tracking",
    "kubernetes.io/service-account.uid",
    "endpoints.kubernetes.io/last-change-trigger-time",
    "autoscaling.alpha.kubernetes.io/conditions",
    "autoscaling.alpha.kubernetes.io/current-metrics",
];

/// The object as somebody would have declared it.
///
/// # Errors
///
/// Those of [`Entry::from_manifest`].
pub fn as_declared(live: &Value) -> Result<Object, Error> {
    let mut object = Entry::from_manifest(live.clone().try_into()?)?.0;
    let mut json = object.creation.take().unwrap_or(object.object).into_json();
    remove(&mut json, "metadata.annotations", |key, _| BOOKKEEPING.iter().any(|start| key.starts_with(start)));
    // A controller adds its finalizer, and declaring it would put it back while the controller takes it off.
    remove(&mut json, "metadata", |key, _| key == "finalizers" || key == "generateName");
    let unless_given = |json: &mut Value, keys: &[&str]| {
        remove(json, "spec", |key, _| keys.contains(&key) && !is_given(live, &["f:spec", &format!("f:{key}")]));
    };
    match kinds::built_in(live).unwrap_or_default() {
        "Service" => {
            unless_given(&mut json, &["healthCheckNodePort", "ipFamilies", "ipFamilyPolicy"]);
            if is_given(live, &["f:spec", "f:clusterIP"]) && json["spec"].is_object() {
                json["spec"]["clusterIP"] = live["spec"]["clusterIP"].clone();
            }
            each(&mut json, "spec.ports.*", &mut |port| {
                let entry = format!(r#"k:{{"port":{},"protocol":{}}}"#, port["port"], port["protocol"]);
                remove(port, "", |key, _| {
                    key == "nodePort" && !is_given(live, &["f:spec", "f:ports", &entry, "f:nodePort"])
                });
            });
        }
        "PersistentVolumeClaim" => unless_given(&mut json, &["volumeName"]),
        "Job" => remove_job_names(&mut json),
        "Pod" => {
            unless_given(&mut json, &["nodeName", "tolerations", "priority", "preemptionPolicy", "imagePullSecrets"]);
            for list in ["spec.volumes", "spec.containers|initContainers.*.volumeMounts"] {
                each(&mut json, list, &mut |list| {
                    let is_token = |entry: &Value| text(&entry["name"]).starts_with("kube-api-access-");
                    list.as_array_mut().into_iter().for_each(|list| list.retain(|entry| !is_token(entry)));
                });
            }
        }
        "Secret" if live["type"] == "kubernetes.io/service-account-token" => {
            remove(&mut json, "", |key, _| key == "data")
        }
        _ => {}
    }
    Ok(json.try_into()?)
}

fn remove_job_names(job: &mut Value) {
    if job["spec"]["manualSelector"] != true {
        for labels in ["metadata.labels", "spec.template.metadata.labels"] {
            remove(job, labels, |key, _| key == "job-name" || key == "batch.kubernetes.io/job-name");
        }
    }
}

/// Whether a client has set this field. What the server allocates has no manager.
fn is_given(live: &Value, path: &[&str]) -> bool {
    let managers = items(&live["metadata"]["managedFields"]).iter();
    managers
        .filter(|entry| !CONTROL_PLANE.contains(&text(&entry["manager"])))
        .any(|entry| path.iter().fold(&entry["fieldsV1"], |fields, key| &fields[key]).is_object())
}
