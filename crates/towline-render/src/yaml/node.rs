//! A YAML tree in which every value knows where it was written.

use indexmap::IndexMap;
use serde_json::{Number, Value};

use super::Mark;
use crate::budget::Cost;

#[derive(Clone)]
pub(crate) struct Node {
    pub kind: Kind,
    pub mark: Mark,
    /// Where the key of this value is. Outside a map, the same as `mark`.
    pub key_mark: Mark,
}

#[derive(Clone)]
pub(crate) enum Kind {
    Null,
    /// A null that is not written out.
    Blank,
    Bool(bool),
    /// With its spelling, so that `1.10` can still serve as text.
    Number(Number, Box<str>),
    Text(String),
    /// Text in which `${` means nothing.
    Literal(String),
    List(Vec<Node>),
    Map(Box<IndexMap<String, Node>>),
    /// A reference whose value is not known yet, or whose failure has been reported.
    Pending,
}

impl Node {
    pub fn new(kind: Kind, mark: &Mark) -> Self {
        Self { kind, mark: mark.clone(), key_mark: mark.clone() }
    }

    pub fn from_json(json: &Value, mark: &Mark) -> Self {
        let kind = match json {
            Value::Null => Kind::Null,
            Value::Bool(value) => Kind::Bool(*value),
            Value::Number(number) => Kind::Number(number.clone(), number.to_string().into()),
            Value::String(text) => Kind::Literal(text.clone()),
            Value::Array(items) => Kind::List(items.iter().map(|item| Self::from_json(item, mark)).collect()),
            Value::Object(map) => {
                Kind::Map(Box::new(map.iter().map(|(key, item)| (key.clone(), Self::from_json(item, mark))).collect()))
            }
        };
        Self::new(kind, mark)
    }

    pub fn to_json(&self) -> Value {
        match &self.kind {
            Kind::Null | Kind::Blank | Kind::Pending => Value::Null,
            Kind::Bool(value) => Value::Bool(*value),
            Kind::Number(number, _) => Value::Number(number.clone()),
            Kind::Text(text) | Kind::Literal(text) => Value::String(text.clone()),
            Kind::List(items) => items.iter().map(Self::to_json).collect(),
            Kind::Map(map) => map.iter().map(|(key, node)| (key.clone(), node.to_json())).collect(),
        }
    }

    pub fn make_literal(&mut self) {
        match &mut self.kind {
            Kind::Text(text) => self.kind = Kind::Literal(std::mem::take(text)),
            Kind::List(items) => items.iter_mut().for_each(Self::make_literal),
            Kind::Map(map) => map.values_mut().for_each(Self::make_literal),
            _ => {}
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.kind, Kind::Null | Kind::Blank)
    }

    pub fn as_str(&self) -> Option<&str> {
        match &self.kind {
            Kind::Text(text) | Kind::Literal(text) => Some(text),
            _ => None,
        }
    }

    /// Any scalar, as it was written.
    pub fn spelling(&self) -> Option<&str> {
        match &self.kind {
            Kind::Number(_, spelling) => Some(spelling),
            Kind::Bool(value) => Some(if *value { "true" } else { "false" }),
            _ => self.as_str(),
        }
    }

    pub fn as_map_mut(&mut self) -> Option<&mut IndexMap<String, Node>> {
        match &mut self.kind {
            Kind::Map(map) => Some(map),
            _ => None,
        }
    }

    /// The entries of a map that are not null.
    pub fn entries(&self) -> impl Iterator<Item = (&String, &Node)> {
        self.as_map().into_iter().flatten().filter(|(_, node)| !node.is_null())
    }

    /// The items of a list, or else the value itself.
    pub fn items(&self) -> &[Node] {
        self.as_list().unwrap_or(std::slice::from_ref(self))
    }

    pub fn take(&mut self, key: &str) -> Option<Node> {
        self.as_map_mut()?.shift_remove(key).filter(|node| !node.is_null())
    }

    pub fn as_list(&self) -> Option<&[Node]> {
        match &self.kind {
            Kind::List(items) => Some(items),
            _ => None,
        }
    }

    pub fn as_map(&self) -> Option<&IndexMap<String, Node>> {
        match &self.kind {
            Kind::Map(map) => Some(map),
            _ => None,
        }
    }

    /// The value of a key, unless it is null.
    pub fn get(&self, key: &str) -> Option<&Node> {
        self.as_map()?.get(key).filter(|node| !node.is_null())
    }

    /// The deepest node on a JSON pointer.
    pub fn nearest(&self, pointer: &str) -> &Node {
        let mut node = self;
        for step in pointer.split('/').skip(1) {
            let child = match &node.kind {
                Kind::List(items) => step.parse().ok().and_then(|index: usize| items.get(index)),
                Kind::Map(map) => map.get(&step.replace("~1", "/").replace("~0", "~")),
                _ => None,
            };
            match child {
                Some(child) => node = child,
                None => break,
            }
        }
        node
    }

    /// What a copy of this node takes, with its keys and without its children.
    pub fn own_cost(&self) -> Cost {
        match &self.kind {
            Kind::Map(map) => Cost::MAP + map.keys().map(|key| Cost::text(key)).sum(),
            _ => Cost::text(self.spelling().unwrap_or_default()),
        }
    }

    /// What a copy of the tree takes, and how deep it is.
    pub fn size(&self) -> (Cost, usize) {
        let add = |(cost, depth): (Cost, usize), child: &Node| {
            let (more, below) = child.size();
            (cost + more, depth.max(below + 1))
        };
        match &self.kind {
            Kind::List(items) => items.iter().fold((self.own_cost(), 1), add),
            Kind::Map(map) => map.values().fold((self.own_cost(), 1), add),
            _ => (self.own_cost(), 0),
        }
    }

    /// The type in words. It never shows the value, which may be secret.
    pub fn type_name(&self) -> &'static str {
        match self.kind {
            Kind::Null | Kind::Blank => "nothing",
            Kind::Pending => "a reference",
            Kind::Bool(_) => "a boolean",
            Kind::Number(..) => "a number",
            Kind::Text(_) | Kind::Literal(_) => "text",
            Kind::List(_) => "a list",
            Kind::Map(_) => "a map",
        }
    }
}
