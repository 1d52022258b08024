//! The path of a field, in which list items are named by their keys rather than their positions.

use std::fmt;

use serde_json::{Map, Value};

use crate::object::meta::Meta;

/// A list key, kept as its JSON text so that paths can be ordered.
type KeyValue = String;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Segment {
    Field(String),
    /// The item of a list whose key fields have these values.
    Item(Vec<(String, KeyValue)>),
    /// The member of a list that is a set.
    Member(KeyValue),
}

impl Segment {
    pub fn item(item: &Value, keys: &[String]) -> Self {
        Self::Item(keys.iter().map(|key| (key.clone(), key_value(item, key))).collect())
    }

    /// From a key of `fieldsV1`.
    pub fn parse(key: &str) -> Option<Self> {
        let (tag, rest) = key.split_at_checked(2)?;
        let json = || serde_json::from_str::<Value>(rest).ok();
        match tag {
            "f:" => Some(Self::Field(rest.into())),
            "v:" => Some(Self::Member(json()?.to_string())),
            "k:" => {
                let mut keys: Vec<_> = json()?.entries().map(|(key, value)| (key.clone(), value.to_string())).collect();
                keys.sort();
                Some(Self::Item(keys))
            }
            _ => None,
        }
    }

    /// As a key of `fieldsV1`.
    pub fn encode(&self) -> String {
        match self {
            Self::Field(name) => format!("f:{name}"),
            Self::Member(value) => format!("v:{value}"),
            Self::Item(_) => format!("k:{}", self.minimal_value()),
        }
    }

    /// The smallest list item that this segment matches.
    fn minimal_value(&self) -> Value {
        let parse = |text: &str| serde_json::from_str(text).unwrap_or_default();
        match self {
            Self::Field(_) => Value::Null,
            Self::Member(value) => parse(value),
            Self::Item(keys) => Value::Object(keys.iter().map(|(key, value)| (key.clone(), parse(value))).collect()),
        }
    }

    pub fn position(&self, list: &Value) -> Option<usize> {
        list.items().iter().position(|item| match self {
            Self::Field(_) => false,
            Self::Member(_) => *item == self.minimal_value(),
            Self::Item(keys) => keys.iter().all(|(key, value)| key_value(item, key) == *value),
        })
    }

    fn get<'a>(&self, value: &'a Value) -> Option<&'a Value> {
        match self {
            Self::Field(name) => value.get(name),
            _ => value.get(self.position(value)?),
        }
    }

    fn get_mut<'a>(&self, value: &'a mut Value) -> Option<&'a mut Value> {
        match self {
            Self::Field(name) => value.get_mut(name),
            _ => value.get_mut(self.position(value)?),
        }
    }

    fn get_or_insert<'a>(&self, value: &'a mut Value) -> &'a mut Value {
        if let Self::Field(name) = self {
            if !value.is_object() {
                *value = Value::Object(Map::new());
            }
            return &mut value[name];
        }
        let index = self.position(value).unwrap_or_else(|| {
            let mut items = value.items().to_vec();
            items.push(self.minimal_value());
            *value = Value::Array(items);
            value.items().len() - 1
        });
        &mut value[index]
    }
}

/// A port's protocol is part of its key even where the payload leaves it to the default.
fn key_value(item: &Value, key: &str) -> KeyValue {
    match &item[key] {
        Value::Null if key == "protocol" => "\"TCP\"".into(),
        value => value.to_string(),
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FieldPath(pub(super) Vec<Segment>);

impl FieldPath {
    pub fn of(fields: &[&str]) -> Self {
        Self(fields.iter().map(|field| Segment::Field((*field).into())).collect())
    }

    pub fn replicas() -> Self {
        Self::of(&["spec", "replicas"])
    }

    pub(super) fn join(&self, segment: Segment) -> Self {
        Self(self.0.iter().cloned().chain([segment]).collect())
    }

    pub fn field(&self, name: &str) -> Self {
        self.join(Segment::Field(name.into()))
    }

    /// The item of this list that has this name.
    pub fn named(&self, name: &str) -> Self {
        self.join(Segment::Item(vec![("name".into(), Value::from(name).to_string())]))
    }

    /// The field names on the way, without list items.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|segment| if let Segment::Field(name) = segment { Some(name.as_str()) } else { None })
    }

    /// The fields that enclose this one, the outermost first.
    pub fn parents(&self) -> impl Iterator<Item = Self> {
        (1..self.0.len()).map(|length| Self(self.0[..length].to_vec()))
    }

    /// Whether this is `other` or lies beneath it.
    pub fn is_within(&self, other: &Self) -> bool {
        self.0.starts_with(&other.0)
    }

    pub fn ends_with(&self, field: &str) -> bool {
        matches!(self.0.last(), Some(Segment::Field(name)) if name == field)
    }

    pub fn is_item(&self) -> bool {
        matches!(self.0.last(), Some(Segment::Item(_)))
    }

    /// Whether this is a field by which its list item is known.
    pub fn is_item_key(&self) -> bool {
        matches!(&self.0[..], [.., Segment::Item(keys), Segment::Field(name)] if keys.iter().any(|(key, _)| key == name))
    }

    pub fn get<'a>(&self, object: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(object, |value, segment| segment.get(value)).filter(|value| !value.is_null())
    }

    /// The shortest beginning of this path that `object` lacks.
    pub fn first_missing(&self, object: &Value) -> Option<Self> {
        (1..=self.0.len()).map(|length| Self(self.0[..length].to_vec())).find(|start| start.get(object).is_none())
    }

    /// Makes the maps and list items on the way.
    pub fn set(&self, object: &mut Value, value: Value) {
        *self.0.iter().fold(object, |value, segment| segment.get_or_insert(value)) = value;
    }

    pub fn copy(&self, from: &Value, to: &mut Value) {
        if let Some(value) = self.get(from) {
            self.set(to, value.clone());
        }
    }

    pub fn remove(&self, object: &mut Value) {
        let Some((last, parents)) = self.0.split_last() else { return };
        let Some(parent) = parents.iter().try_fold(object, |value, segment| segment.get_mut(value)) else { return };
        match (last, last.position(parent), parent) {
            (Segment::Field(name), _, Value::Object(map)) => drop(map.remove(name)),
            (_, Some(index), Value::Array(items)) => drop(items.remove(index)),
            _ => {}
        }
    }

    /// Also removes the maps and lists that this leaves empty.
    pub fn remove_with_empty_parents(&self, object: &mut Value) {
        self.remove(object);
        for length in (1..self.0.len()).rev() {
            let parent = Self(self.0[..length].to_vec());
            match parent.get(object) {
                Some(Value::Object(map)) if map.is_empty() => parent.remove(object),
                Some(Value::Array(items)) if items.is_empty() => parent.remove(object),
                None => {}
                Some(_) => break,
            }
        }
    }
}

/// Such as `spec.template.spec.containers[name=web].image`.
impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, segment) in self.0.iter().enumerate() {
            match segment {
                Segment::Field(name) => write!(f, "{}{name}", if index == 0 { "" } else { "." })?,
                Segment::Member(value) => write!(f, "[{}]", value.trim_matches('"'))?,
                Segment::Item(keys) => {
                    let keys: Vec<_> =
                        keys.iter().map(|(key, value)| format!("{key}={}", value.trim_matches('"'))).collect();
                    write!(f, "[{}]", keys.join(","))?;
                }
            }
        }
        Ok(())
    }
}
