//! Values that take the place of secret ones, in a render whose only use is to be compared.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::manifest::child_pointer;
use crate::quantity::Quantity;
use crate::scalars::{each_scalar, spelling};

/// Which secret values are replaced in one render.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Probe {
    /// Text and numbers.
    Texts,
    /// `true` and `false`. They have a render of their own, since they tend to switch whole objects on and off.
    Flags,
}

/// How one render departs from the real one. The default is the real one.
#[derive(Default)]
pub(crate) struct StandIns {
    /// For what is read from encrypted files, existing Secrets and charts.
    pub probe: Option<Probe>,
    pub inputs: BTreeMap<String, Value>,
}

impl Probe {
    /// Replaces the scalars that this probe is for, if `is_secret` says so of their text.
    pub fn replace(self, value: &mut Value, is_secret: &impl Fn(&str) -> bool) {
        each_scalar(value, &mut |value| {
            let text = spelling(value);
            if is_flag(&text) == (self == Self::Flags) && is_secret(&text) {
                scramble(value, 0);
            }
        });
    }
}

pub(super) fn is_flag(text: &str) -> bool {
    text == "true" || text == "false"
}

/// Changes all of a value, the keys of maps too. Equal values come out different under neighbouring `variant`s.
pub fn scramble(value: &mut Value, variant: usize) {
    match value {
        Value::Null => {}
        Value::Bool(flag) => *flag = !*flag,
        Value::Number(number) => *number = rotate(&number.to_string(), variant, false).parse().unwrap_or(0.into()),
        Value::String(text) => *text = stand_in(text, variant),
        Value::Array(items) => items.iter_mut().for_each(|item| scramble(item, variant)),
        Value::Object(map) => {
            map.values_mut().for_each(|item| scramble(item, variant));
            *map = std::mem::take(map).into_iter().map(|(key, item)| (stand_in(&key, variant), item)).collect();
        }
    }
}

/// Text of the same length and shape, so that what takes the real value takes this too. Every letter and digit changes,
/// so that any part that is cut out of it differs as well.
fn stand_in(text: &str, variant: usize) -> String {
    if is_flag(text) {
        return (text != "true").to_string();
    }
    let decoded = BASE64_STANDARD.decode(text).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    let is_text = |text: &String| text.len() >= 6 && text.chars().all(|c| c.is_ascii_graphic() || c.is_whitespace());
    let has_unit =
        text.len() <= 8 && (text.parse::<Quantity>().is_ok() || crate::duration::parse_duration(text).is_ok());
    let changed = match decoded.filter(is_text) {
        Some(decoded) => BASE64_STANDARD.encode(rotate(&decoded, variant, true)),
        None => rotate(text, variant, !has_unit),
    };
    if changed == text { "x".repeat(text.len()) } else { changed }
}

/// Hexadecimal stays hexadecimal, and no number gains a leading zero.
fn rotate(text: &str, variant: usize, with_letters: bool) -> String {
    let within = |c: char, first: u8, last: u8| {
        let count = usize::from(last - first) + 1;
        let offset = usize::from(c as u8).saturating_sub(first.into());
        char::from(first + ((offset + 1 + variant % (count - 1)) % count) as u8)
    };
    let next = |c: char| match c {
        '0'..='9' => within(c, b'1', b'9'),
        _ if !with_letters => c,
        'a'..='f' => within(c, b'a', b'f'),
        'g'..='z' => within(c, b'g', b'z'),
        'A'..='F' => within(c, b'A', b'F'),
        'G'..='Z' => within(c, b'G', b'Z'),
        _ if c.is_ascii() || !c.is_alphanumeric() => c,
        _ => char::from_u32(u32::from(c) ^ 1).unwrap_or(c),
    };
    text.chars().map(next).collect()
}

/// One scalar of a chart's values, and what takes its place.
#[derive(Clone, PartialEq, Eq)]
pub struct Swap {
    /// Where it is, as a JSON pointer.
    pub pointer: String,
    /// Its other value.
    pub stand_in: Value,
}

impl Swap {
    /// The swaps that lead from one tree to the other.
    pub(crate) fn between(values: &Value, other: &Value) -> Vec<Self> {
        fn walk(pointer: &str, value: &Value, other: &Value, found: &mut Vec<Swap>) {
            let mut enter = |key: &str, child, other| walk(&child_pointer(pointer, key), child, other, found);
            match value {
                _ if value == other => {}
                Value::Object(map) => map.iter().for_each(|(key, child)| enter(key, child, &other[key])),
                Value::Array(items) => {
                    items.iter().enumerate().for_each(|(index, item)| enter(&index.to_string(), item, &other[index]));
                }
                _ => found.push(Swap { pointer: pointer.into(), stand_in: other.clone() }),
            }
        }
        let mut found = Vec::new();
        walk("", values, other, &mut found);
        found
    }
}
