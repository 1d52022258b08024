//! The differences between two clusters.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde_json::Value;

use super::Step;
use super::side::State;

#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub step: Step,
    pub helm: &'a State,
    pub towline: &'a State,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    /// The path of an object, and a pointer into it. That is empty if one side lacks the object.
    Object(String, String),
    /// The same for a hook that both have created.
    Hook(String, String),
    Order,
    /// Only Towline has failed.
    Refusal,
}

/// A side that lacks the subject has null.
pub struct Difference {
    pub subject: Subject,
    pub helm: Value,
    pub towline: Value,
}

impl Difference {
    pub fn refusal(message: String) -> Self {
        Self { subject: Subject::Refusal, helm: Value::Null, towline: message.into() }
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { subject, helm, towline } = self;
        let (helm, towline) = (helm.to_string(), towline.to_string());
        match subject {
            Subject::Object(path, field) => {
                write!(f, "{path} {field}: {helm:.150} with Helm, {towline:.150} with Towline")
            }
            Subject::Hook(path, field) => {
                write!(f, "hook {path} {field}: {helm:.150} with Helm, {towline:.150} with Towline")
            }
            Subject::Order => write!(f, "the order of hooks is {helm} with Helm, {towline} with Towline"),
            Subject::Refusal => write!(f, "Towline says {towline}"),
        }
    }
}

impl Pair<'_> {
    pub fn differences(self) -> Vec<Difference> {
        let Self { helm, towline, .. } = self;
        let mut found = Vec::new();
        let mut compare =
            |subject: fn(String, String) -> Subject, path: &String, sides: [&BTreeMap<String, Value>; 2]| {
                let [one, other] = sides.map(|objects| objects.get(path).unwrap_or(&Value::Null));
                for (field, helm, towline) in differing_fields(one, other) {
                    found.push(Difference {
                        subject: subject(path.clone(), field),
                        helm: helm.clone(),
                        towline: towline.clone(),
                    });
                }
            };
        for path in BTreeSet::from_iter(helm.objects.keys().chain(towline.objects.keys())) {
            compare(Subject::Object, path, [&helm.objects, &towline.objects]);
        }
        for path in helm.hooks.keys().filter(|path| towline.hooks.contains_key(*path)) {
            compare(Subject::Hook, path, [&helm.hooks, &towline.hooks]);
        }
        let [helm, towline] = Self::orders([&helm.order, &towline.order]).map(|order| {
            let short = |path: &str| Vec::from_iter(path.rsplit('/').take(2)).join(" of ");
            Value::from_iter(order.into_iter().map(|path| path.as_deref().map_or_else(|| "(objects)".into(), short)))
        });
        found.extend((helm != towline).then_some(Difference { subject: Subject::Order, helm, towline }));
        found
    }

    /// A tool may or may not write an object that stays as it is, so the objects have a place only if both have.
    pub fn orders(orders: [&[Option<String>]; 2]) -> [Vec<Option<String>>; 2] {
        let both_wrote = orders.iter().all(|order| order.contains(&None));
        orders.map(|order| order.iter().filter(|path| both_wrote || path.is_some()).cloned().collect())
    }
}

/// Each with its pointer.
pub fn differing_fields<'a>(one: &'a Value, other: &'a Value) -> Vec<(String, &'a Value, &'a Value)> {
    let inner: Vec<(String, &Value, &Value)> = match (one, other) {
        _ if one == other => return Vec::new(),
        (Value::Object(left), Value::Object(right)) => {
            let keys = BTreeSet::from_iter(left.keys().chain(right.keys())).into_iter();
            keys.map(|key| (key.replace('~', "~0").replace('/', "~1"), &one[key], &other[key])).collect()
        }
        (Value::Array(left), Value::Array(right)) if left.len() == right.len() => {
            (0..left.len()).map(|position| (position.to_string(), &one[position], &other[position])).collect()
        }
        _ => return vec![(String::new(), one, other)],
    };
    let mut found = Vec::new();
    for (key, one, other) in inner {
        let below = differing_fields(one, other).into_iter();
        found.extend(below.map(|(pointer, one, other)| (format!("/{key}{pointer}"), one, other)));
    }
    found
}
