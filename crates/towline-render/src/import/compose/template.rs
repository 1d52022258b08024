//! Finds the variables in text as it is written in a Compose file.

use std::collections::BTreeMap;

use serde_json::Value;

use super::keys::Key;
use crate::limits;

pub(super) type Values = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Piece {
    Text(String),
    Variable(Variable),
}

/// `${name}`, or `${name:-argument}` with the operator `:-`.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Variable {
    pub name: String,
    operator: &'static str,
    argument: Vec<Piece>,
}

impl Variable {
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), operator: "", argument: Vec::new() }
    }

    /// Whether it only switches other text on, as `${DEBUG:+-v}` does.
    pub fn is_switch(&self) -> bool {
        self.operator.ends_with('+')
    }

    pub fn has_default(&self) -> bool {
        self.operator.ends_with('-')
    }

    pub fn value(&self, values: &Values) -> String {
        let given = values.get(&self.name).filter(|value| !value.is_empty() || !self.operator.starts_with(':'));
        let argument = || self.argument.iter().map(|piece| piece.value(values)).collect();
        match given {
            Some(_) if self.is_switch() => argument(),
            Some(value) => value.clone(),
            None if self.has_default() => argument(),
            None => String::new(),
        }
    }
}

impl Piece {
    pub fn value(&self, values: &Values) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Variable(variable) => variable.value(values),
        }
    }
}

/// Those within defaults too.
pub(super) fn variables(pieces: &[Piece]) -> Vec<&Variable> {
    let within = |piece| match piece {
        &Piece::Text(_) => Vec::new(),
        Piece::Variable(variable) => [vec![variable], variables(&variable.argument)].concat(),
    };
    pieces.iter().flat_map(within).collect()
}

/// The pieces of every text within a written value.
pub(super) fn all_pieces(written: &Value) -> Vec<Piece> {
    match written {
        Value::String(text) => parse(text),
        Value::Array(items) => items.iter().flat_map(all_pieces).collect(),
        Value::Object(map) => map.values().flat_map(all_pieces).collect(),
        _ => Vec::new(),
    }
}

/// How an entry of `environment` or `args` is written, in a map or in a list. A bare name passes that variable on.
pub(super) fn assignment(list: &Key, name: &str) -> Option<Vec<Piece>> {
    let passed_on = || vec![Piece::Variable(Variable::named(name))];
    if let Some(value) = list.written.get(name) {
        return Some(if value.is_null() { passed_on() } else { all_pieces(value) });
    }
    list.written.as_array()?.iter().rev().find_map(|item| match item.as_str()?.strip_prefix(name)? {
        "" => Some(passed_on()),
        rest => rest.strip_prefix('=').map(parse),
    })
}

pub(super) fn parse(mut text: &str) -> Vec<Piece> {
    parse_within(&mut text, 0)
}

/// Inside `depth` pairs of braces, it reads up to and including the one that closes the innermost.
fn parse_within(rest: &mut &str, depth: usize) -> Vec<Piece> {
    let (mut pieces, mut open) = (Vec::new(), 0);
    while let Some(next) = rest.chars().next() {
        *rest = &rest[next.len_utf8()..];
        match next {
            '$' if rest.starts_with('$') => *rest = &rest[1..],
            '$' if depth < limits::CHAIN => {
                if let Some(variable) = variable(rest, depth) {
                    pieces.push(Piece::Variable(variable));
                    continue;
                }
            }
            '{' => open += 1,
            '}' if open > 0 => open -= 1,
            '}' if depth > 0 => break,
            _ => {}
        }
        push(&mut pieces, next);
    }
    pieces
}

/// `rest` follows a `$`.
fn variable(rest: &mut &str, depth: usize) -> Option<Variable> {
    let braced = rest.strip_prefix('{');
    let start = braced.unwrap_or(rest);
    let length = start.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(start.len());
    let (name, after) = start.split_at(length);
    if name.chars().next()?.is_ascii_digit() {
        return None;
    }
    let mut variable = Variable::named(name);
    *rest = after;
    if braced.is_some() {
        let operators = [":-", ":?", ":+", "-", "?", "+"];
        variable.operator = operators.into_iter().find(|operator| after.starts_with(operator)).unwrap_or_default();
        *rest = &after[variable.operator.len()..];
        variable.argument = parse_within(rest, depth + 1);
    }
    Some(variable)
}

fn push(pieces: &mut Vec<Piece>, next: char) {
    match pieces.last_mut() {
        Some(Piece::Text(text)) => text.push(next),
        _ => pieces.push(Piece::Text(next.into())),
    }
}

/// Splits a command that is written as one text. Compose does that after interpolation, so a variable outside quotes that
/// is empty or has several words cannot stay one.
pub(super) fn words(command: &[Piece], values: &Values) -> Vec<Vec<Piece>> {
    let (mut words, mut word) = (Vec::new(), None::<Vec<Piece>>);
    let (mut quote, mut is_escaped) = (None, false);
    for piece in command {
        let text = piece.value(values);
        if matches!(piece, Piece::Variable(_)) && (quote.is_some() || text.split_whitespace().count() == 1) {
            word.get_or_insert_default().push(piece.clone());
            continue;
        }
        for next in text.chars() {
            match next {
                _ if std::mem::take(&mut is_escaped) => push(word.get_or_insert_default(), next),
                '\\' if quote != Some('\'') => is_escaped = true,
                _ if quote == Some(next) => quote = None,
                '"' | '\'' if quote.is_none() => {
                    quote = Some(next);
                    word.get_or_insert_default();
                }
                _ if quote.is_none() && next.is_whitespace() => words.extend(word.take()),
                _ => push(word.get_or_insert_default(), next),
            }
        }
    }
    words.extend(word);
    words
}

/// What each piece stands for in `resolved`, or `None` if they do not add up to it. A lone variable needs no known value,
/// which matters since an included project has a `.env` of its own.
pub(super) fn align(pieces: &[Piece], resolved: &str, values: &Values) -> Option<Vec<String>> {
    let mut texts = Vec::from_iter(pieces.iter().map(|piece| piece.value(values)));
    if texts.concat() == resolved {
        return Some(texts);
    }
    let mut places = pieces.iter().enumerate().filter(|(_, piece)| matches!(piece, Piece::Variable(_)));
    let (Some((at, _)), None) = (places.next(), places.next()) else { return None };
    texts[at] = resolved.strip_prefix(&texts[..at].concat())?.strip_suffix(&texts[at + 1..].concat())?.into();
    Some(texts)
}
