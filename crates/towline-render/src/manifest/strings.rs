//! Finds booleans and numbers in fields that take text, the usual result of an unquoted `on` or `8080`.

use serde_json::Value;

use super::findings::{Findings, child_pointer};
use crate::kinds;

/// In a pattern, `*` stands for every entry of a list or a map.
const IN_METADATA: &[&str] = &["metadata/namespace", "metadata/labels/*", "metadata/annotations/*"];
const IN_CONTAINER: &[&str] = &["name", "image", "command/*", "args/*", "env/*/name", "env/*/value"];

pub(super) fn check(object: &Value, findings: &mut Findings) {
    let mut under = |pointer: &str, patterns: &[&str]| {
        for pattern in patterns {
            visit(object.pointer(pointer).unwrap_or(&Value::Null), pointer, pattern, findings);
        }
    };
    under("", IN_METADATA);
    let Some(kind) = kinds::built_in(object) else { return };
    match kind {
        "ConfigMap" | "Secret" => under("", &["data/*", "stringData/*", "binaryData/*"]),
        "Service" => under("/spec", &["selector/*"]),
        "StorageClass" => under("", &["parameters/*"]),
        _ => under("/spec", &["selector/matchLabels/*"]),
    }
    let Some(template) = kinds::pod_template(kind) else { return };
    if !template.is_empty() {
        under(template, IN_METADATA);
    }
    under(template, &["spec/nodeSelector/*", "spec/tolerations/*/value"]);
    for list in kinds::CONTAINER_LISTS {
        let pointer = format!("{template}/spec/{list}");
        for index in 0..object.pointer(&pointer).and_then(Value::as_array).map_or(0, Vec::len) {
            under(&format!("{pointer}/{index}"), IN_CONTAINER);
        }
    }
}

fn visit(value: &Value, pointer: &str, pattern: &str, findings: &mut Findings) {
    let (step, rest) = pattern.split_once('/').unwrap_or((pattern, ""));
    let (found, hint) = match (step, value) {
        (_, Value::Null) | ("", Value::String(_)) => return,
        ("", Value::Bool(_)) => ("a boolean", "put it in quotes: bare yes, no, on, off, y and n are booleans too"),
        ("", Value::Number(_)) => ("a number", "put it in quotes"),
        ("", _) => ("a list or a map", "put it in quotes, or write it as a block after `|`"),
        ("*", Value::Array(items)) => {
            let each = |(index, item)| visit(item, &format!("{pointer}/{index}"), rest, findings);
            return items.iter().enumerate().for_each(each);
        }
        ("*", Value::Object(map)) => {
            return map.iter().for_each(|(key, item)| visit(item, &child_pointer(pointer, key), rest, findings));
        }
        ("*", _) => {
            return findings.error(
                pointer,
                format!("`{}` must be a list or a map", dotted(pointer)),
                "check its indentation",
            );
        }
        _ if value[step].is_null() => return,
        _ => return visit(&value[step], &format!("{pointer}/{step}"), rest, findings),
    };
    findings.error(pointer, format!("`{}` must be text, but is {found}", dotted(pointer)), hint);
}

fn dotted(pointer: &str) -> String {
    pointer.trim_start_matches('/').replace('/', ".").replace("~1", "/").replace("~0", "~")
}
