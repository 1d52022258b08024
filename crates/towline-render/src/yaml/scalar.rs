//! What an unquoted word means.

use serde_json::Number;

use super::Kind;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    /// YAML 1.1 as kubectl reads it, where `yes` and `off` are booleans.
    Manifest,
    /// Only `true` and `false` are booleans, keys stay as written, and `!literal` is a tag.
    Description,
}

/// `None` where the word is text.
pub(super) fn resolve(word: &str, dialect: Dialect) -> Option<Kind> {
    let lenient = dialect == Dialect::Manifest;
    match word {
        "" => Some(Kind::Blank),
        "~" | "null" | "Null" | "NULL" => Some(Kind::Null),
        "true" | "True" | "TRUE" => Some(Kind::Bool(true)),
        "false" | "False" | "FALSE" => Some(Kind::Bool(false)),
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" if lenient => Some(Kind::Bool(true)),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" if lenient => Some(Kind::Bool(false)),
        _ => number(word).map(|number| Kind::Number(number, word.into())),
    }
}

pub(super) fn is_non_finite(word: &str) -> bool {
    matches!(word, ".nan" | ".NaN" | ".NAN")
        || matches!(word.strip_prefix(['+', '-']).unwrap_or(word), ".inf" | ".Inf" | ".INF")
}

fn number(word: &str) -> Option<Number> {
    if !word.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '+' | '-' | '.')) {
        return None;
    }
    // After a leading dot, kubectl allows an underscore only between digits.
    let is_digit = |c: char| c.is_ascii_digit();
    let parts: Vec<_> = word.split('_').collect();
    if word.starts_with('.')
        && !parts.array_windows().all(|[before, after]| before.ends_with(is_digit) && after.starts_with(is_digit))
    {
        return None;
    }
    let plain = word.replace('_', "");
    integer(&plain).or_else(|| float(&plain))
}

fn integer(word: &str) -> Option<Number> {
    let unsigned = word.strip_prefix(['+', '-']).unwrap_or(word);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', _, ..] => (8, &unsigned[1..]),
        _ => (10, unsigned),
    };
    let magnitude = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    if word.starts_with('-') {
        i64::try_from(-i128::from(magnitude)).ok().map(Into::into)
    } else {
        Some(magnitude.into())
    }
}

/// Whole floats become integers, as they do on kubectl's way through JSON.
fn float(word: &str) -> Option<Number> {
    let value: f64 = word.parse().ok()?;
    if value.fract() == 0.0 && value.abs() < i64::MAX as f64 {
        Some((value as i64).into())
    } else {
        Number::from_f64(value)
    }
}
