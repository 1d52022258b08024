//! Reading objects whose shape nobody has checked.

use serde_json::Value;

/// The items of a list. Anything else has none.
pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The entries of a map. Anything else has none.
pub(super) fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// Anything but text is empty.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

/// `Kind/name`.
pub(super) fn title(object: &Value) -> String {
    format!("{}/{}", text(&object["kind"]), name(object))
}

/// The pod template of a built-in kind, or null.
pub(super) fn pod(object: &Value) -> &Value {
    let pointer = crate::kinds::built_in(object).and_then(crate::kinds::pod_template);
    pointer.and_then(|pointer| object.pointer(pointer)).unwrap_or(&Value::Null)
}

/// Visits what is at a path such as `spec.ports.*`, where `*` is each item of a list and `a|b` both keys.
pub(super) fn each(value: &mut Value, path: &str, visit: &mut dyn FnMut(&mut Value)) {
    match path.split_once('.').unwrap_or((path, "")) {
        ("", _) => visit(value),
        ("*", rest) => value.as_array_mut().into_iter().flatten().for_each(|item| each(item, rest, visit)),
        (keys, rest) => {
            for key in keys.split('|') {
                value.get_mut(key).into_iter().for_each(|child| each(child, rest, visit));
            }
        }
    }
}

/// Removes the entries that `unwanted` picks from the maps at a path.
pub(super) fn remove(value: &mut Value, path: &str, unwanted: impl Fn(&str, &Value) -> bool) {
    each(value, path, &mut |map| {
        map.as_object_mut().into_iter().for_each(|map| map.retain(|key, value| !unwanted(key, value)));
    });
}
