//! The way out of a field that the server does not know, in an object that the user cannot edit.

use towline_render::ObjectId;

/// The transform that drops the fields which these lines of a refusal call unknown.
pub(super) fn transform_to_drop(id: &ObjectId, lines: &[String]) -> Option<String> {
    let unknown = |line: &String| match line.strip_suffix(": field not declared in schema") {
        Some(path) => Some(as_field_path(path)),
        None => Some(line.split_once("unknown field \"")?.1.split('"').next()?.into()),
    };
    let steps: Vec<_> = lines.iter().filter_map(unknown).map(|path| format!("{{remove: '{path}'}}")).collect();
    let transform = format!("{{match: {{kind: {}, name: {}}}, steps: [{}]}}", id.kind, id.name, steps.join(", "));
    (!steps.is_empty()).then(|| format!("drop it in towline.yaml, with `transforms: [{transform}]`"))
}

/// The server writes a list's entry as `[name="web"]` or `[port=80,protocol="TCP"]`.
fn as_field_path(path: &str) -> String {
    let entry = |part: &str| {
        let (key, rest) = part.split_once(']').unwrap_or((part, ""));
        let name = key.strip_prefix("name=\"").and_then(|name| name.strip_suffix('"'));
        format!("[{}]{rest}", name.unwrap_or(if key.contains('=') { "*" } else { key }))
    };
    let mut parts = path.split('[');
    parts.next().map(String::from).into_iter().chain(parts.map(entry)).collect()
}
