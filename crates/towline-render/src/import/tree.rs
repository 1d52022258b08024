//! A description that is being put together. Unlike JSON here, it keeps the order of keys, which matters for
//! variables, ports and mounts.

use indexmap::IndexMap;
use serde_json::Value;

/// A value of a description. Build one with `into()`, with `collect()` from pairs, or with [`Tree::with`].
#[derive(Clone, Debug, PartialEq)]
pub enum Tree {
    /// Text, a number, a boolean or null. Text stays text: its `${` is escaped when it is written.
    Scalar(Value),
    /// Text that is written as it is, so that its `${...}` are references. Pass its other parts through [`escape`].
    References(String),
    /// A list.
    List(Vec<Tree>),
    /// A map, in the order of insertion.
    Map(IndexMap<String, Tree>),
}

/// Text as a description has to spell it, so that no part is taken for a reference.
pub fn escape(text: &str) -> String {
    text.replace("${", "$${")
}

impl Default for Tree {
    fn default() -> Self {
        Self::Map(IndexMap::new())
    }
}

impl Tree {
    /// An explicit `null`, which removes what a template or a default gives.
    pub const NULL: Self = Self::Scalar(Value::Null);

    /// A list of these items.
    pub fn list<T: Into<Self>>(items: impl IntoIterator<Item = T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }

    /// The map with this key, unless the value is null or an empty map or list.
    #[must_use]
    pub fn with(mut self, key: &str, value: impl Into<Self>) -> Self {
        self.add(key, value);
        self
    }

    /// Sets a key, unless the value is null or an empty map or list.
    pub fn add(&mut self, key: &str, value: impl Into<Self>) {
        let value = value.into();
        if !value.is_empty() {
            self.set(key, value);
        }
    }

    /// Sets a key to any value.
    pub fn set(&mut self, key: &str, value: impl Into<Self>) {
        *self.at(key) = value.into();
    }

    /// The value of a key, which is an empty map if it is new. Anything but a map becomes one.
    pub fn at(&mut self, key: &str) -> &mut Self {
        match self {
            Self::Map(map) => map.entry(key.into()).or_default(),
            other => {
                *other = Self::default();
                other.at(key)
            }
        }
    }

    /// The value of a key, if this is a map that has it.
    pub fn get(&self, key: &str) -> Option<&Self> {
        if let Self::Map(map) = self { map.get(key) } else { None }
    }

    /// Takes a key out, and keeps the order of the others.
    pub fn remove(&mut self, key: &str) -> Option<Self> {
        if let Self::Map(map) = self { map.shift_remove(key) } else { None }
    }

    /// The entries of a map. Other values have none.
    pub fn entries(&self) -> impl Iterator<Item = (&String, &Self)> {
        if let Self::Map(map) = self { Some(map) } else { None }.into_iter().flatten()
    }

    /// Whether it is null, or a map or list without entries.
    pub fn is_empty(&self) -> bool {
        match self {
            Self::Scalar(value) => value.is_null(),
            Self::References(_) => false,
            Self::List(items) => items.is_empty(),
            Self::Map(map) => map.is_empty(),
        }
    }
}

impl From<&Value> for Tree {
    fn from(value: &Value) -> Self {
        match value {
            Value::Array(items) => Self::list(items),
            Value::Object(map) => map.iter().collect(),
            scalar => Self::Scalar(scalar.clone()),
        }
    }
}

impl From<Value> for Tree {
    fn from(value: Value) -> Self {
        (&value).into()
    }
}

impl<T: Into<Tree>> From<Option<T>> for Tree {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::NULL, Into::into)
    }
}

impl<T: Into<Tree>> From<Vec<T>> for Tree {
    fn from(items: Vec<T>) -> Self {
        Self::list(items)
    }
}

impl<K: Into<String>, V: Into<Tree>> FromIterator<(K, V)> for Tree {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        Self::Map(entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }
}

macro_rules! from_scalars {
    ($($scalar:ty),*) => {$(
        impl From<$scalar> for Tree {
            fn from(value: $scalar) -> Self {
                Self::Scalar(value.into())
            }
        }
    )*};
}

from_scalars!(&str, String, bool, u16, u32, u64, i64);
