//! Label selectors: matching them, sending them, and merging many into few.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde_json::Value;

use crate::object::meta::Meta;

/// Proxies in front of API servers commonly refuse request lines beyond 8 KiB.
const LONGEST_QUERY: usize = 4000;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Requirement {
    In(BTreeSet<String>),
    NotIn(BTreeSet<String>),
    Exists,
    DoesNotExist,
}

/// Without requirements it selects everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Selector(Vec<(String, Requirement)>);

impl Selector {
    /// From a plain map of labels, as a Service has.
    pub fn of_labels(labels: &Value) -> Self {
        Self(
            labels.entries().map(|(key, value)| (key.clone(), Requirement::In([value.text().into()].into()))).collect(),
        )
    }

    /// From `matchLabels` and `matchExpressions`.
    pub fn parse(selector: &Value) -> Self {
        let Self(mut requirements) = Self::of_labels(&selector["matchLabels"]);
        for expression in selector["matchExpressions"].items() {
            let values = expression["values"].items().iter().map(|value| value.text().into()).collect();
            let requirement = match expression["operator"].text() {
                "NotIn" => Requirement::NotIn(values),
                "Exists" => Requirement::Exists,
                "DoesNotExist" => Requirement::DoesNotExist,
                _ => Requirement::In(values),
            };
            requirements.push((expression["key"].text().into(), requirement));
        }
        requirements.sort();
        Self(requirements)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches(&self, labels: &Value) -> bool {
        self.0.iter().all(|(key, requirement)| match (requirement, labels[key].as_str()) {
            (Requirement::In(values), value) => value.is_some_and(|value| values.contains(value)),
            (Requirement::NotIn(values), value) => value.is_none_or(|value| !values.contains(value)),
            (Requirement::Exists, value) => value.is_some(),
            (Requirement::DoesNotExist, value) => value.is_none(),
        })
    }

    /// The keys, if every requirement is a list of allowed values.
    fn positive_keys(&self) -> Option<Vec<&str>> {
        self.0.iter().map(|(key, requirement)| matches!(requirement, Requirement::In(_)).then_some(&**key)).collect()
    }

    fn widen(&mut self, other: &Self) {
        for pair in self.0.iter_mut().zip(&other.0) {
            if let ((_, Requirement::In(values)), (_, Requirement::In(more))) = pair {
                values.extend(more.iter().cloned());
            }
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |values: &BTreeSet<String>| values.iter().map(String::as_str).collect::<Vec<_>>().join(",");
        for (index, (key, requirement)) in self.0.iter().enumerate() {
            f.write_str(if index == 0 { "" } else { "," })?;
            match requirement {
                Requirement::In(values) => write!(f, "{key} in ({})", list(values)),
                Requirement::NotIn(values) => write!(f, "{key} notin ({})", list(values)),
                Requirement::Exists => write!(f, "{key}"),
                Requirement::DoesNotExist => write!(f, "!{key}"),
            }?;
        }
        Ok(())
    }
}

/// Fewer selectors that select at least as much, and for each given one the index of the one that covers it.
pub(crate) fn merge_selectors(selectors: &[Selector]) -> (Vec<Selector>, Vec<usize>) {
    let mut merged: Vec<Selector> = Vec::new();
    let mut open: BTreeMap<Vec<&str>, (usize, usize)> = BTreeMap::new();
    let mut covering = Vec::new();
    for selector in selectors {
        let keys = selector.positive_keys();
        let length = selector.to_string().len() - keys.iter().flatten().map(|key| key.len()).sum::<usize>();
        match keys.as_ref().and_then(|keys| open.get_mut(keys)).filter(|(_, used)| used + length < LONGEST_QUERY) {
            Some((index, used)) => {
                merged[*index].widen(selector);
                *used += length;
                covering.push(*index);
            }
            None => {
                open.extend(keys.map(|keys| (keys, (merged.len(), length))));
                covering.push(merged.len());
                merged.push(selector.clone());
            }
        }
    }
    (merged, covering)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn selectors_with_the_same_keys_merge() {
        let selectors = [
            json!({"matchLabels": {"app": "web"}}),
            json!({"matchExpressions": [{"key": "tier", "operator": "NotIn", "values": ["db"]}]}),
            json!({"matchLabels": {"app": "api"}}),
        ];
        let (merged, covering) = merge_selectors(&selectors.each_ref().map(Selector::parse));
        assert_eq!(merged.iter().map(Selector::to_string).collect::<Vec<_>>(), ["app in (api,web)", "tier notin (db)"]);
        assert_eq!(covering, [0, 1, 0]);
    }

    #[test]
    fn merged_selectors_stay_short_and_cover_all() {
        let labels: Vec<_> = (0..2000).map(|n| json!({"app": format!("service-{n}")})).collect();
        let (merged, covering) = merge_selectors(&labels.iter().map(Selector::of_labels).collect::<Vec<_>>());
        assert!(merged.iter().all(|selector| selector.to_string().len() <= LONGEST_QUERY));
        assert!(labels.iter().zip(covering).all(|(labels, index)| merged[index].matches(labels)));
    }
}
