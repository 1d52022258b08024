//! Finds and empties the secret values of a dependency.

use std::collections::BTreeSet;

use serde_json::Value;

use super::variable::place_at;
use crate::manifest::child_pointer;
use crate::{ChartRequest, Secret};

/// Where a chart's values hold something secret. A list counts as one value.
pub(super) fn paths(request: &ChartRequest) -> Vec<Vec<String>> {
    fn find(value: &Value, pointer: &str, secret: &BTreeSet<&str>) -> Vec<Vec<String>> {
        let Value::Object(map) = value else {
            let within = format!("{pointer}/");
            let holds_one = secret.range(within.as_str()..).next().is_some_and(|next| next.starts_with(&within));
            return (holds_one || secret.contains(pointer)).then(Vec::new).into_iter().collect();
        };
        let below = |(key, child): (&String, &Value)| {
            let paths = find(child, &child_pointer(pointer, key), secret).into_iter();
            paths.map(|path| [vec![key.clone()], path].concat()).collect::<Vec<_>>()
        };
        map.iter().flat_map(below).collect()
    }
    find(request.values.expose(), "", &request.swaps.texts.iter().map(|swap| swap.pointer.as_str()).collect())
}

/// An empty value, since without one the dependency's own default would pass for the secret.
pub(super) fn clear(values: &mut Secret<Value>, paths: &[Vec<String>]) {
    let mut cleared = values.expose().clone();
    for path in paths {
        let value = place_at(&mut cleared, path);
        *value = if value.is_string() { "".into() } else { Value::Null };
    }
    *values = Secret::new(cleared);
}
