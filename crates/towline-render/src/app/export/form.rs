//! A render in which the places of values are known, so that it can be filled in with others.

use std::collections::BTreeMap;

use serde_json::Value;

use super::trial::Assignment;
use super::variable::{Variable, spelling};
use crate::manifest::child_pointer;

#[derive(Clone)]
pub(super) struct Form {
    pub tree: Value,
    pub variables: Vec<Variable>,
    /// The values in the tree that stand for their variable wherever they are.
    pub markers: Assignment,
    /// By JSON pointer, the variables whose own value stands for them there, and only there.
    pub places: BTreeMap<String, Vec<usize>>,
    /// What each derived variable is when it is not given.
    pub fallbacks: BTreeMap<usize, Vec<Piece>>,
}

/// A value of the tree that depends on variables.
pub(super) enum Blank {
    Text(Vec<Piece>),
    /// The variable's value as it is.
    Whole(usize),
    /// Text that is read as a number.
    Integer(usize),
    /// Text that is read as true or false.
    Boolean(usize),
}

#[derive(Clone)]
pub(super) enum Piece {
    Literal(String),
    Variable(usize),
}

impl Form {
    /// The text that a new marker must not be part of.
    pub fn taken(&self) -> String {
        self.markers.values().fold(self.tree.to_string(), |taken, marker| taken + &marker.to_string())
    }

    /// `None` if a value cannot go where its variable does.
    pub fn fill(&self, assignment: &Assignment) -> Option<Value> {
        let value = |index: usize| assignment.get(&index).unwrap_or(&self.variables[index].base);
        let text = |piece| match piece {
            Piece::Literal(text) => text,
            Piece::Variable(index) => spelling(value(index)),
        };
        let mut fits = true;
        let tree = self.replace_blanks(&self.tree, "", &mut |blank| {
            let filled = match blank {
                Blank::Text(pieces) => Some(pieces.into_iter().map(text).collect::<String>().into()),
                Blank::Whole(index) => Some(value(index).clone()),
                Blank::Integer(index) => spelling(value(index)).parse::<u64>().ok().map(Value::from),
                Blank::Boolean(index) => spelling(value(index)).parse::<bool>().ok().map(Value::from),
            };
            fits &= filled.is_some();
            filled.unwrap_or_default()
        });
        fits.then_some(tree)
    }

    /// A copy of the part of the tree that is at `pointer`.
    pub fn replace_blanks(&self, value: &Value, pointer: &str, replace: &mut impl FnMut(Blank) -> Value) -> Value {
        if let Some(blank) = self.blank(value, pointer) {
            return replace(blank);
        }
        let mut child = |key: &str, child| self.replace_blanks(child, &child_pointer(pointer, key), replace);
        match value {
            Value::Array(items) => {
                items.iter().enumerate().map(|(index, item)| child(&index.to_string(), item)).collect()
            }
            Value::Object(map) => map.iter().map(|(key, item)| (key.clone(), child(key, item))).collect(),
            _ => value.clone(),
        }
    }

    pub fn blank(&self, value: &Value, pointer: &str) -> Option<Blank> {
        let local = self.places.get(pointer).into_iter().flatten().map(|index| (*index, &self.variables[*index].base));
        let mut signs = self.markers.iter().map(|(index, marker)| (*index, marker)).chain(local);
        if let Value::String(text) = value {
            let pieces = signs.fold(vec![Piece::Literal(text.clone())], |pieces, (index, sign)| {
                pieces.into_iter().flat_map(|piece| split(piece, &spelling(sign), index)).collect()
            });
            return pieces.iter().any(|piece| matches!(piece, Piece::Variable(_))).then_some(Blank::Text(pieces));
        }
        signs.find_map(|(index, sign)| match value {
            _ if sign == value => Some(Blank::Whole(index)),
            Value::Number(_) if *sign == spelling(value) => Some(Blank::Integer(index)),
            Value::Bool(_) if *sign == spelling(value) => Some(Blank::Boolean(index)),
            _ => None,
        })
    }
}

fn split(piece: Piece, sign: &str, index: usize) -> Vec<Piece> {
    match piece {
        Piece::Literal(text) if text == sign => vec![Piece::Variable(index)],
        Piece::Literal(text) if !sign.is_empty() && text.contains(sign) => {
            let pieces = text.split(sign).flat_map(|part| [Piece::Variable(index), Piece::Literal(part.into())]);
            pieces.skip(1).filter(|piece| !matches!(piece, Piece::Literal(text) if text.is_empty())).collect()
        }
        other => vec![other],
    }
}
