//! Reads typed values from a tree, going on after each mistake so that all are found.

use std::borrow::Cow;
use std::ops::Deref;

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde_json::Value;

use crate::Diagnostic;
use crate::budget::{self, Cost};
use crate::problems::{Problems, suggest};
use crate::yaml::{Kind, Mark, Node};

pub trait Decode: Sized {
    /// Describes the accepted values, for the error "expected ..., found ...".
    fn expected() -> String;
    /// Whether the node has the right shape: scalar, list or map. Only then is [`Decode::decode`] called.
    fn fits(node: &Node) -> bool;
    fn decode(node: &Node, decoder: &mut Decoder) -> Option<Self>;
}

pub struct Decoder<'a> {
    problems: &'a mut Problems,
    /// Whether `${...}` is still to be filled in.
    unresolved: bool,
    /// How many values were wrong or not known yet.
    incomplete: usize,
    /// Where values were not known yet.
    pub pending: Vec<Mark>,
}

impl<'a> Decoder<'a> {
    pub fn resolved(problems: &'a mut Problems) -> Self {
        Self { problems, unresolved: false, incomplete: 0, pending: Vec::new() }
    }

    pub fn unresolved(problems: &'a mut Problems) -> Self {
        Self { problems, unresolved: true, incomplete: 0, pending: Vec::new() }
    }

    pub fn read<T: Decode>(&mut self, node: &Node) -> Option<T> {
        // A struct takes room for all its keys, also for those that are not given.
        let cost = node.own_cost().max(Cost::bytes(size_of::<T>() / 2));
        match &node.kind {
            _ if budget::spend(cost, &node.mark).is_err() => self.incomplete += 1,
            Kind::Pending => {
                self.incomplete += 1;
                self.pending.push(node.mark.clone());
            }
            Kind::Text(text) if self.unresolved && text.contains("${") => self.incomplete += 1,
            _ if T::fits(node) => return T::decode(node, self),
            _ => {
                let error = Diagnostic::new(format!("expected {}, found {}", T::expected(), node.type_name()));
                self.check::<()>(&node.mark, Err(error.hint("docs/description/keys.md shows what each key takes")));
            }
        }
        None
    }

    pub fn check<T>(&mut self, mark: &Mark, result: Result<T, Diagnostic>) -> Option<T> {
        self.incomplete += usize::from(result.is_err());
        self.problems.take(result.map_err(|error| mark.locate(error)))
    }

    /// Reads a map of fixed keys. A null is the same as no key.
    pub fn keys<T: Keys>(&mut self, node: &Node) -> T {
        let mut value = T::default();
        for (key, child) in node.as_map().into_iter().flatten() {
            if budget::remains() && !value.set(key.strip_suffix('+').unwrap_or(key), child, self) {
                let mut known = Vec::new();
                T::names(&mut known);
                known.sort();
                let error = Diagnostic::new(format!("unknown key `{}`", key.escape_debug())).hint(suggest(key, known));
                self.check::<()>(&child.key_mark, Err(error));
            }
        }
        value
    }
}

/// A struct whose fields are keys of the file. The macro `keys!` implements it.
pub trait Keys: Default {
    fn names(names: &mut Vec<String>);
    /// Whether the key is known.
    fn set(&mut self, key: &str, node: &Node, decoder: &mut Decoder) -> bool;
}

/// The key for a field: `pull_secrets` gives `pullSecrets`.
pub fn key_of(field: &str) -> impl Iterator<Item = char> {
    let mut upper = false;
    field.trim_start_matches("r#").chars().filter_map(move |c| match std::mem::replace(&mut upper, c == '_') {
        _ if c == '_' => None,
        true => Some(c.to_ascii_uppercase()),
        false => Some(c),
    })
}

/// Declares maps of fixed keys, once for the reader, the JSON Schema and the reference.
/// The fields in brackets are flattened: their keys are written beside the struct's own.
macro_rules! keys {
    ($($(#[$doc:meta])* struct $name:ident $([$($part:ident: $part_type:ty),*])? {
        $($(#[$field_doc:meta])* $field:ident: $type:ty,)*
    })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Default, schemars::JsonSchema)]
        #[schemars(rename_all = "camelCase")]
        pub struct $name {
            $($(#[schemars(flatten)] pub $part: $part_type,)*)?
            $($(#[$field_doc])* pub $field: $type,)*
        }

        impl $crate::description::decode::Keys for $name {
            fn names(names: &mut Vec<String>) {
                $($(<$part_type>::names(names);)*)?
                let fields: &[&str] = &[$(stringify!($field)),*];
                names.extend(fields.iter().map(|field| $crate::description::decode::key_of(field).collect()));
            }

            fn set(&mut self, key: &str, node: &$crate::yaml::Node, decoder: &mut $crate::description::decode::Decoder) -> bool {
                $(if key.chars().eq($crate::description::decode::key_of(stringify!($field))) {
                    if let Some(value) = Some(node).filter(|node| !node.is_null()).and_then(|node| decoder.read(node)) {
                        self.$field = value;
                    }
                    return true;
                })*
                false $($(|| self.$part.set(key, node, decoder))*)?
            }
        }

        impl $crate::description::decode::Decode for $name {
            fn expected() -> String {
                "a map".into()
            }

            fn fits(node: &$crate::yaml::Node) -> bool {
                node.as_map().is_some()
            }

            fn decode(node: &$crate::yaml::Node, decoder: &mut $crate::description::decode::Decoder) -> Option<Self> {
                Some(decoder.keys(node))
            }
        }
    )*};
}
pub(crate) use keys;

/// A value with its place.
#[derive(Clone)]
pub struct At<T> {
    pub value: T,
    pub mark: Mark,
    /// False if a part was wrong or is not known yet. Further checks of it would only mislead.
    pub is_valid: bool,
}

impl<T> Deref for At<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: Serialize> Serialize for At<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.value.serialize(serializer)
    }
}

impl<T: JsonSchema> JsonSchema for At<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}

impl<T: Decode> Decode for At<T> {
    fn expected() -> String {
        T::expected()
    }

    fn fits(node: &Node) -> bool {
        T::fits(node)
    }

    fn decode(node: &Node, decoder: &mut Decoder) -> Option<Self> {
        let incomplete = decoder.incomplete;
        let value = T::decode(node, decoder)?;
        let mark = if node.spelling().is_some() { &node.mark } else { &node.key_mark };
        Some(Self { value, mark: mark.clone(), is_valid: decoder.incomplete == incomplete })
    }
}

impl<T: Decode> Decode for Option<T> {
    fn expected() -> String {
        T::expected()
    }

    fn fits(node: &Node) -> bool {
        T::fits(node)
    }

    fn decode(node: &Node, decoder: &mut Decoder) -> Option<Self> {
        T::decode(node, decoder).map(Some)
    }
}

impl<T: Decode> Decode for Vec<T> {
    fn expected() -> String {
        "a list".into()
    }

    fn fits(node: &Node) -> bool {
        node.as_list().is_some()
    }

    fn decode(node: &Node, decoder: &mut Decoder) -> Option<Self> {
        Some(node.items().iter().filter_map(|item| decoder.read(item)).collect())
    }
}

/// A map whose keys the user chooses.
pub type Named<T> = IndexMap<String, At<T>>;

impl<T: Decode> Decode for Named<T> {
    fn expected() -> String {
        "a map".into()
    }

    fn fits(node: &Node) -> bool {
        node.as_map().is_some()
    }

    fn decode(node: &Node, decoder: &mut Decoder) -> Option<Self> {
        Some(node.entries().filter_map(|(name, child)| Some((name.clone(), decoder.read(child)?))).collect())
    }
}

/// A short form and a full one.
#[derive(Clone, JsonSchema, Serialize)]
#[schemars(inline, description = "")]
#[serde(untagged)]
pub enum Or<S, F> {
    Short(S),
    Full(F),
}

impl<S: Decode, F: Decode> Decode for Or<S, F> {
    fn expected() -> String {
        format!("{} or {}", S::expected(), F::expected())
    }

    fn fits(node: &Node) -> bool {
        S::fits(node) || F::fits(node)
    }

    fn decode(node: &Node, decoder: &mut Decoder) -> Option<Self> {
        if S::fits(node) { S::decode(node, decoder).map(Self::Short) } else { F::decode(node, decoder).map(Self::Full) }
    }
}

/// A map, or `true` for an empty one, or `false` for none.
pub type Switch<T> = Option<At<Or<bool, T>>>;

/// The map of a switch that is on.
pub fn switched<T: Clone + Default>(switch: &Switch<T>) -> Option<At<T>> {
    let At { value, mark, is_valid } = switch.as_ref()?;
    let value = match value {
        Or::Short(on) => on.then(T::default)?,
        Or::Full(value) => value.clone(),
    };
    Some(At { value, mark: mark.clone(), is_valid: *is_valid })
}

pub fn is_off<T>(switch: &Switch<T>) -> bool {
    matches!(switch.as_deref(), Some(Or::Short(false)))
}

/// A list, which a single value may stand for.
#[derive(Clone, JsonSchema, Serialize)]
#[schemars(inline, description = "")]
pub struct Many<T>(#[schemars(with = "Or<T, Vec<T>>")] pub Vec<T>);

impl<T> Default for Many<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Deref for Many<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T: Decode> Decode for Many<T> {
    fn expected() -> String {
        format!("{} or a list", T::expected())
    }

    fn fits(node: &Node) -> bool {
        T::fits(node) || node.as_list().is_some()
    }

    fn decode(node: &Node, decoder: &mut Decoder) -> Option<Self> {
        Vec::decode(node, decoder).map(Self)
    }
}

/// A list that acts as a filter. It must not be empty, since an absent filter matches everything.
#[derive(Clone, JsonSchema)]
#[schemars(inline, description = "")]
pub struct Only<T>(Many<T>);

impl<T> Default for Only<T> {
    fn default() -> Self {
        Self(Many::default())
    }
}

impl<T> Deref for Only<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T: Decode> Decode for Only<T> {
    fn expected() -> String {
        Many::<T>::expected()
    }

    fn fits(node: &Node) -> bool {
        Many::<T>::fits(node)
    }

    fn decode(node: &Node, decoder: &mut Decoder) -> Option<Self> {
        if node.items().is_empty() {
            let error = Diagnostic::new("an empty list here would set no limit at all");
            return decoder.check(
                &node.mark,
                Err(error.hint("list at least one; for no limit, remove the key or set it to null")),
            );
        }
        Many::decode(node, decoder).map(Self)
    }
}

/// Anything, passed on as it is.
impl Decode for Value {
    fn expected() -> String {
        "a value".into()
    }

    fn fits(_: &Node) -> bool {
        true
    }

    fn decode(node: &Node, decoder: &mut Decoder) -> Option<Self> {
        match &node.kind {
            Kind::List(_) => Vec::<Self>::decode(node, decoder).map(Self::Array),
            Kind::Map(map) => {
                Some(map.iter().filter_map(|(key, child)| Some((key.clone(), decoder.read::<Self>(child)?))).collect())
            }
            _ => Some(node.to_json()),
        }
    }
}

/// Fields of a Kubernetes object, as in a manifest.
pub type Fields = serde_json::Map<String, Value>;

impl Decode for Fields {
    fn expected() -> String {
        "a map".into()
    }

    fn fits(node: &Node) -> bool {
        node.as_map().is_some()
    }

    fn decode(node: &Node, decoder: &mut Decoder) -> Option<Self> {
        Value::decode(node, decoder)?.as_object_mut().map(std::mem::take)
    }
}
