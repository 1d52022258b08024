//! Finds and empties the secret values of a dependency.

use std::collections::BTreeSet;

use serde_json::Value;

use super::variable::place_at;
use crate::description::references::collect_texts;
use crate::{ChartRequest, secrecy};

/// Where a chart's values hold something decrypted, or one of the `secret_inputs`. A list counts as one value.
pub(super) fn paths(request: &ChartRequest, secret_inputs: &BTreeSet<String>) -> Vec<Vec<String>> {
    fn find(value: &Value, is_secret: &impl Fn(&String) -> bool) -> Vec<Vec<String>> {
        let Value::Object(map) = value else {
            let mut texts = BTreeSet::new();
            collect_texts(value, &mut texts);
            return texts.iter().any(is_secret).then(Vec::new).into_iter().collect();
        };
        let below = |(key, child): (&String, &Value)| {
            find(child, is_secret).into_iter().map(|path| [vec![key.clone()], path].concat()).collect::<Vec<_>>()
        };
        map.iter().flat_map(below).collect()
    }
    find(&request.values, &|text| request.decrypted.contains(text) || secrecy::holds(text, secret_inputs))
}

/// An empty value, since without one the dependency's own default would pass for the secret.
pub(super) fn clear(values: &mut Value, paths: &[Vec<String>]) {
    for path in paths {
        let value = place_at(values, path);
        *value = if value.is_string() { "".into() } else { Value::Null };
    }
}
