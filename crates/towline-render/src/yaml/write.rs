//! Prints JSON as block YAML that readers of YAML 1.1 and 1.2 both take back unchanged.

use std::fmt::Write;

use serde_json::Value;

use super::scalar::{self, Dialect};

/// Longer keys must be introduced with `?`.
pub(crate) const SIMPLE_KEY_BYTES: usize = 1000;

/// One document, with sorted keys, no anchors and no folded lines. It ends in a newline.
pub fn to_string(value: &Value) -> String {
    let mut out = String::new();
    match value {
        // Readers disagree on the indentation of a block scalar that is a whole document.
        Value::String(text) => {
            inline(&mut out, text);
            out.push('\n');
        }
        _ => block(&mut out, value, 0),
    }
    out
}

/// Writes a value whose first line is already indented.
fn block(out: &mut String, value: &Value, indent: usize) {
    match value {
        Value::Object(map) if !map.is_empty() => {
            let mut entries: Vec<_> = map.iter().collect();
            entries.sort_unstable_by_key(|(key, _)| *key);
            for (index, (key, value)) in entries.into_iter().enumerate() {
                pad(out, if index == 0 { 0 } else { indent });
                entry(out, key, value, indent);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                pad(out, if index == 0 { 0 } else { indent });
                out.push_str("- ");
                block(out, item, indent + 2);
            }
        }
        Value::String(text) if suits_literal(text) => literal(out, text, indent),
        Value::String(text) => {
            inline(out, text);
            out.push('\n');
        }
        _ => _ = writeln!(out, "{value}"),
    }
}

fn entry(out: &mut String, key: &str, value: &Value, indent: usize) {
    let start = out.len();
    inline(out, key);
    if out.len() - start > SIMPLE_KEY_BYTES {
        out.insert_str(start, "? ");
        out.push('\n');
        pad(out, indent);
    }
    out.push(':');
    let below = match value {
        Value::Object(map) if !map.is_empty() => indent + 2,
        Value::Array(items) if !items.is_empty() => indent,
        _ => {
            out.push(' ');
            return block(out, value, indent + 2);
        }
    };
    out.push('\n');
    pad(out, below);
    block(out, value, below);
}

pub(crate) fn pad(out: &mut String, width: usize) {
    out.extend(std::iter::repeat_n(' ', width));
}

/// Characters that some reader takes for a line break or refuses, or that could drive a terminal.
pub(crate) fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

pub(crate) fn suits_literal(text: &str) -> bool {
    text.contains('\n') && !text.trim().is_empty() && !text.chars().any(|c| needs_escape(c) && c != '\n' && c != '\t')
}

pub(crate) fn literal(out: &mut String, text: &str, indent: usize) {
    out.push('|');
    if text.starts_with([' ', '\t', '\n']) {
        out.push('2');
    }
    out.push_str(match text.strip_suffix('\n') {
        None => "-\n",
        Some(rest) if rest.ends_with('\n') => "+\n",
        Some(_) => "\n",
    });
    for line in text.split_terminator('\n') {
        pad(out, if line.is_empty() { 0 } else { indent });
        out.push_str(line);
        out.push('\n');
    }
}

pub(crate) fn inline(out: &mut String, text: &str) {
    if suits_plain(text) {
        return out.push_str(text);
    }
    quoted(out, text);
}

pub(crate) fn quoted(out: &mut String, text: &str) {
    out.push('"');
    for c in text.chars() {
        match c {
            '"' => out.push_str("\\\""),
            '\\' => out.push_str("\\\\"),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            _ if needs_escape(c) => _ = write!(out, "\\u{:04x}", u32::from(c)),
            _ => out.push(c),
        }
    }
    out.push('"');
}

pub(crate) fn suits_plain(text: &str) -> bool {
    let safe_start = match text.as_bytes() {
        [b'-', b'-', next, ..] | [b'-', next, ..] => next.is_ascii_alphabetic(),
        [b'.', next, ..] => next.is_ascii_alphabetic(),
        [first, ..] => first.is_ascii_alphanumeric() || b"/_$(".contains(first) || !first.is_ascii(),
        [] => false,
    };
    safe_start
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #")
        && !text.chars().any(needs_escape)
        && !looks_numeric(text)
        && !scalar::is_non_finite(text)
        && scalar::resolve(text, Dialect::Manifest).is_none()
}

/// Dates, times and numbers too large for 64 bits are text to kubectl, but not to every reader.
fn looks_numeric(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
        && text.matches('.').count() < 2
        && (text.starts_with("0x") || text.bytes().all(|byte| byte.is_ascii_digit() || b"+-:._ eEtTZ".contains(&byte)))
}
