//! The fields of an object that hold something secret.

use std::collections::{BTreeMap, HashMap};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Probe;

use crate::scalars::spelling;
/// A tree of keys, in which a key without children stands for its whole value.
///
/// An item of a list goes by `name=NAME` if it has a name, so that it is found wherever it moves, and else by its index.
/// Where a map's own keys are secret, the tree ends above them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SecretFields(BTreeMap<String, SecretFields>);

impl SecretFields {
    /// Whether no field is secret.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// All that can be hidden of an object.
    pub fn all(object: &Value) -> Self {
        Self::default().within_limits(object)
    }

    /// Where an object differs from the same one under stand-ins.
    pub fn differing(object: &Value, other: &Value, probe: Probe) -> Self {
        difference(object, Some(other), probe).map_or_else(Self::default, |found| found.within_limits(object))
    }

    /// Where an object has a scalar whose text passes a test.
    pub fn matching(object: &Value, is_secret: &impl Fn(&str) -> bool) -> Self {
        matching(object, is_secret).map_or_else(Self::default, |found| found.within_limits(object))
    }

    /// Takes in the fields of another.
    pub fn add(&mut self, other: &Self) {
        for (key, theirs) in &other.0 {
            match self.0.get_mut(key) {
                Some(ours) if theirs.is_empty() => ours.0.clear(),
                Some(ours) if ours.is_empty() => {}
                Some(ours) => ours.add(theirs),
                None => _ = self.0.insert(key.clone(), theirs.clone()),
            }
        }
    }

    /// Visits the value of each of these fields that the object has.
    pub fn each(&self, value: &mut Value, visit: &mut impl FnMut(&mut Value)) {
        let mut enter = |fields: Option<&Self>, child: &mut Value| match fields {
            Some(fields) if fields.is_empty() => visit(child),
            Some(fields) => fields.each(child, visit),
            None => {}
        };
        match value {
            _ if self.is_empty() => {}
            Value::Object(map) => map.iter_mut().for_each(|(key, child)| enter(self.0.get(key), child)),
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    let by_name = name_of(item).and_then(|name| self.0.get(&by_name(name)));
                    let mut both = by_name.into_iter().chain(self.0.get(&index.to_string())).cloned();
                    let merged = both.next().map(|first| both.fold(first, Self::merged));
                    enter(merged.as_ref(), item);
                }
            }
            _ => {}
        }
    }

    fn merged(mut self, other: Self) -> Self {
        if self.is_empty() || other.is_empty() {
            return Self::default();
        }
        self.add(&other);
        self
    }

    /// What names the object stays, since every message has it. A Secret's data is hidden anyway.
    fn within_limits(mut self, object: &Value) -> Self {
        self.split(object);
        self.0.retain(|key, _| match key.as_str() {
            "apiVersion" | "kind" => false,
            key => key == "metadata" || !is_secret_object(object),
        });
        if let Some(mut metadata) = self.0.remove("metadata") {
            metadata.split(&object["metadata"]);
            metadata.0.retain(|key, _| key != "name" && key != "namespace");
            self.0.extend((!metadata.is_empty()).then(|| ("metadata".into(), metadata)));
        }
        self
    }

    /// Lists a map's keys in place of the whole map.
    fn split(&mut self, map: &Value) {
        if self.is_empty() {
            self.0 = map.as_object().into_iter().flatten().map(|(key, _)| (key.clone(), Self::default())).collect();
        }
    }

    fn of_children(children: impl Iterator<Item = Option<(String, Self)>>) -> Option<Self> {
        Some(Self(children.flatten().collect())).filter(|fields| !fields.is_empty())
    }

    /// Items of one name share an entry.
    fn of_items(items: impl Iterator<Item = Option<(String, Self)>>) -> Option<Self> {
        let mut all = Self::default();
        items.flatten().for_each(|item| all.add(&Self([item].into())));
        Some(all).filter(|all| !all.is_empty())
    }
}

fn name_of(item: &Value) -> Option<&str> {
    item.get("name")?.as_str()
}

fn by_name(name: &str) -> String {
    format!("name={name}")
}

/// A name that is itself secret, or lies in an item that is secret as a whole, must not be written into the tree.
fn item_key(index: usize, item: &Value, fields: SecretFields) -> (String, SecretFields) {
    let name = name_of(item).filter(|_| !fields.is_empty() && !fields.0.contains_key("name"));
    (name.map_or_else(|| index.to_string(), by_name), fields)
}

fn difference(value: &Value, other: Option<&Value>, probe: Probe) -> Option<SecretFields> {
    let whole = (probe == Probe::Texts).then(SecretFields::default);
    match (value, other) {
        (_, Some(other)) if value == other => None,
        (Value::Object(map), Some(Value::Object(others))) => {
            let has_secret_key = map.keys().any(|key| !others.contains_key(key))
                && others.keys().any(|key| !map.contains_key(key))
                && probe == Probe::Texts;
            let child =
                |(key, child): (&String, _)| difference(child, others.get(key), probe).map(|at| (key.clone(), at));
            if has_secret_key { whole } else { SecretFields::of_children(map.iter().map(child)) }
        }
        (Value::Array(items), Some(Value::Array(others))) => {
            let named: HashMap<_, _> = others.iter().filter_map(|other| Some((name_of(other)?, other))).collect();
            SecretFields::of_items(items.iter().enumerate().map(|(index, item)| {
                let other = match items.len() == others.len() {
                    true => others.get(index),
                    false if others.contains(item) => Some(item),
                    false => name_of(item).and_then(|name| named.get(name).copied()),
                };
                Some(item_key(index, item, difference(item, other, probe)?))
            }))
        }
        // What a flag switches on or off shows its value anyway, so only a copy of it counts.
        (_, Some(other)) if probe == Probe::Flags => {
            let [one, other] = [value, other].map(|value| value.to_string().replace("true", "false"));
            (one == other).then(SecretFields::default)
        }
        _ => whole,
    }
}

fn matching(value: &Value, is_secret: &impl Fn(&str) -> bool) -> Option<SecretFields> {
    match value {
        Value::Object(map) => SecretFields::of_children(
            map.iter().map(|(key, child)| matching(child, is_secret).map(|at| (key.clone(), at))),
        ),
        Value::Array(items) => SecretFields::of_items(
            items.iter().enumerate().map(|(index, item)| Some(item_key(index, item, matching(item, is_secret)?))),
        ),
        Value::Null => None,
        Value::String(text) => is_secret(text).then(SecretFields::default),
        other => is_secret(&other.to_string()).then(SecretFields::default),
    }
}

/// A misspelt kind is refused by the server, but only after it has been printed.
pub fn is_secret_object(object: &Value) -> bool {
    object["kind"].as_str().is_some_and(|kind| kind.trim().eq_ignore_ascii_case("Secret"))
        && object["apiVersion"].as_str().is_none_or(|version| !version.contains('.'))
}

/// The values of a Secret by section and key, under whatever section it has them. Those in `data` come decoded, and
/// also as they are.
pub fn secret_data(object: &Value) -> impl Iterator<Item = (String, String)> {
    let sections = object.as_object().filter(|_| is_secret_object(object)).into_iter().flatten();
    let sections = sections.filter(|(section, _)| *section != "metadata");
    sections
        .flat_map(|(section, values)| {
            values.as_object().into_iter().flatten().flat_map(move |(key, value)| {
                let text = spelling(value);
                let decoded = BASE64_STANDARD.decode(&text).ok().filter(|_| section == "data");
                let decoded = decoded.and_then(|bytes| String::from_utf8(bytes).ok());
                [decoded.map(|text| (format!("decoded/{key}"), text)), Some((format!("{section}/{key}"), text))]
            })
        })
        .flatten()
}
