//! Label selectors: matching them, sending them, and merging many into few.

use std::collections::BTreeMap;
use std::fmt;

use kube::core::{Expression, SelectorExt as _};
use serde_json::Value;

use crate::object::meta::Meta;

/// Proxies in front of API servers commonly refuse request lines beyond 8 KiB.
const LONGEST_QUERY: usize = 4000;

/// Without expressions it selects everything. Unlike `kube`'s own, it is read from untyped objects and never fails.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Selector(Vec<Expression>);

impl Selector {
    /// From a plain map of labels, as a Service has.
    pub fn of_labels(labels: &Value) -> Self {
        Self(labels.entries().map(|(key, value)| Expression::In(key.clone(), [value.text().into()].into())).collect())
    }

    /// From `matchLabels` and `matchExpressions`.
    pub fn parse(selector: &Value) -> Self {
        let Self(mut expressions) = Self::of_labels(&selector["matchLabels"]);
        for expression in selector["matchExpressions"].items() {
            let key = expression["key"].text().into();
            let values = expression["values"].items().iter().map(|value| value.text().into()).collect();
            expressions.push(match expression["operator"].text() {
                "NotIn" => Expression::NotIn(key, values),
                "Exists" => Expression::Exists(key),
                "DoesNotExist" => Expression::DoesNotExist(key),
                _ => Expression::In(key, values),
            });
        }
        expressions.sort_by(|one, other| key_of(one).cmp(key_of(other)).then(one.cmp(other)));
        Self(expressions)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches(&self, labels: &Value) -> bool {
        let labels = labels.entries().filter_map(|(key, value)| Some((key.clone(), value.as_str()?.into()))).collect();
        self.0.iter().all(|expression| expression.matches(&labels))
    }

    /// The keys, if every expression is a list of allowed values.
    fn positive_keys(&self) -> Option<Vec<&str>> {
        self.0.iter().map(|one| matches!(one, Expression::In(..)).then_some(key_of(one))).collect()
    }

    fn widen(&mut self, other: &Self) {
        for pair in self.0.iter_mut().zip(&other.0) {
            if let (Expression::In(_, values), Expression::In(_, more)) = pair {
                values.extend(more.iter().cloned());
            }
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        kube::core::Selector::from_iter(self.0.clone()).fmt(f)
    }
}

fn key_of(expression: &Expression) -> &str {
    use Expression::{DoesNotExist, Equal, Exists, In, NotEqual, NotIn};
    let (In(key, _) | NotIn(key, _) | Equal(key, _) | NotEqual(key, _) | Exists(key) | DoesNotExist(key)) = expression;
    key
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
