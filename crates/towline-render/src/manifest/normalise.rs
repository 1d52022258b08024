//! Removes what only a server may write, and spellings that server-side apply mishandles.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value};

use super::findings::{Findings, child_pointer};
use super::lists;
use crate::kinds;

const SERVER_METADATA: &[&str] = &[
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];
const SERVER_ANNOTATIONS: &[&str] = &[
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
    "kubectl.kubernetes.io/last-applied-configuration",
];
/// In these maps, a key with no value holds empty text.
const TEXT_MAPS: &[&str] =
    &["labels", "annotations", "matchLabels", "nodeSelector", "data", "stringData", "binaryData"];
/// Below these keys a null is a real value, and is kept.
const FREE_FORM: &[&str] = &["openAPIV3Schema", "opaque"];

pub(super) fn normalise(object: &mut Value, findings: &mut Findings) {
    let kind = kinds::built_in(object).map(str::to_owned);
    let exported = object["metadata"]["uid"].is_string();
    remove(object, "", &["status"]);
    remove(object, "/metadata", SERVER_METADATA);
    remove(object, "/metadata/annotations", SERVER_ANNOTATIONS);
    let Some(kind) = kind.filter(|kind| kind != "ControllerRevision") else {
        return object.get_mut("metadata").into_iter().for_each(drop_nulls);
    };
    drop_nulls(object);
    match kind.as_str() {
        "Secret" => secret(object, findings),
        "Service" => service(object, exported),
        "Job" if exported && object["spec"]["manualSelector"] != true => {
            // These name the uid of the Job that was exported.
            remove(object, "/spec", &["selector"]);
            for labels in ["/metadata/labels", "/spec/template/metadata/labels"] {
                remove(object, labels, &["controller-uid", "batch.kubernetes.io/controller-uid"]);
            }
        }
        // A controller fills these in; declared, each apply would empty them again.
        "ClusterRole" if object["aggregationRule"].is_object() => remove(object, "", &["rules"]),
        "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration" => {
            items(object, "/webhooks").for_each(|webhook| drop_placeholder_certificate(webhook, "/clientConfig"));
        }
        "CustomResourceDefinition" => drop_placeholder_certificate(object, "/spec/conversion/webhook/clientConfig"),
        "APIService" => drop_placeholder_certificate(object, "/spec"),
        "StatefulSet" => {
            items(object, "/spec/volumeClaimTemplates").for_each(|claim| remove(claim, "", &["status"]));
        }
        _ => {}
    }
    lists::check(object, &kind, findings);
}

fn remove(object: &mut Value, pointer: &str, keys: &[&str]) {
    if let Some(Value::Object(map)) = object.pointer_mut(pointer) {
        map.retain(|key, _| !keys.contains(&key.as_str()));
    }
}

fn items<'a>(object: &'a mut Value, pointer: &str) -> impl Iterator<Item = &'a mut Value> {
    object.pointer_mut(pointer).and_then(Value::as_array_mut).into_iter().flatten()
}

/// Generators write nothing or a lone newline where a certificate is to be injected.
fn drop_placeholder_certificate(object: &mut Value, pointer: &str) {
    if object.pointer(pointer).is_some_and(|holder| matches!(holder["caBundle"].as_str(), Some("" | "Cg=="))) {
        remove(object, pointer, &["caBundle"]);
    }
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(map) => map.retain(|key, value| {
            match value {
                Value::Object(texts) if TEXT_MAPS.contains(&key.as_str()) => {
                    texts.values_mut().filter(|text| text.is_null()).for_each(|text| *text = "".into());
                }
                _ if FREE_FORM.contains(&key.as_str()) => {}
                _ => drop_nulls(value),
            }
            !value.is_null()
        }),
        _ => {}
    }
}

/// The server stores `stringData` under `data`, so a key that was applied as `stringData` could never be removed.
fn secret(object: &mut Value, findings: &mut Findings) {
    let Some(fields) = object.as_object_mut() else { return };
    for (key, value) in fields.get_mut("data").and_then(Value::as_object_mut).into_iter().flatten() {
        let text = value.as_str().unwrap_or_default().replace(['\n', '\r'], "");
        let lenient = base64::engine::general_purpose::PAD.with_decode_allow_trailing_bits(true);
        match base64::engine::GeneralPurpose::new(&base64::alphabet::STANDARD, lenient).decode(text) {
            Ok(bytes) => *value = BASE64_STANDARD.encode(bytes).into(),
            Err(_) => findings.error(
                &child_pointer("/data", key),
                format!("the value of `{key}` is not base64"),
                "encode it, or move it to `stringData`",
            ),
        }
    }
    let Some(Value::Object(texts)) = fields.get("stringData").cloned() else { return };
    fields.remove("stringData");
    for (key, text) in texts {
        if let Value::Object(data) = fields.entry("data").or_insert_with(|| Map::new().into()) {
            data.insert(key, BASE64_STANDARD.encode(text.as_str().unwrap_or_default()).into());
        }
    }
}

/// An empty address or a zero node port asks the server to choose; if it stayed declared, each apply would conflict
/// with that.
fn service(object: &mut Value, exported: bool) {
    let address = &object["spec"]["clusterIP"];
    if address == "" || (exported && address != "None") {
        remove(object, "/spec", &["clusterIP", "clusterIPs"]);
    }
    if object["spec"]["healthCheckNodePort"] == 0 {
        remove(object, "/spec", &["healthCheckNodePort"]);
    }
    items(object, "/spec/ports").filter(|port| port["nodePort"] == 0).for_each(|port| remove(port, "", &["nodePort"]));
}
