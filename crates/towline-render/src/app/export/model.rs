//! A render together with where each variable is used in it, which predicts the render for other values.

use std::collections::BTreeMap;

use serde_json::Value;

use super::trial::Assignment;
use super::variable::Variable;
use crate::manifest::child_pointer;
use crate::scalars::spelling;

#[derive(Clone)]
pub(super) struct Model {
    pub tree: Value,
    pub variables: Vec<Variable>,
    /// Unique values that were rendered for variables. Each occurrence in the tree is a use of its variable.
    pub markers: Assignment,
    /// The uses of variables for which the app accepts no marker, by JSON pointer. The tree has their default there.
    pub places: BTreeMap<String, Vec<usize>>,
    /// What each derived variable is when it is not given.
    pub fallbacks: BTreeMap<usize, Vec<Piece>>,
}

/// A value of the tree that depends on variables.
pub(super) enum Substitution {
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

impl Model {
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
        let tree = self.substitute(&self.tree, "", &mut |substitution| {
            let filled = match substitution {
                Substitution::Text(pieces) => Some(pieces.into_iter().map(text).collect::<String>().into()),
                Substitution::Whole(index) => Some(value(index).clone()),
                Substitution::Integer(index) => spelling(value(index)).parse::<u64>().ok().map(Value::from),
                Substitution::Boolean(index) => spelling(value(index)).parse::<bool>().ok().map(Value::from),
            };
            fits &= filled.is_some();
            filled.unwrap_or_default()
        });
        fits.then_some(tree)
    }

    /// A copy of the part of the tree that is at `pointer`.
    pub fn substitute(&self, value: &Value, pointer: &str, replace: &mut impl FnMut(Substitution) -> Value) -> Value {
        if let Some(substitution) = self.substitution(value, pointer) {
            return replace(substitution);
        }
        let mut child = |key: &str, child| self.substitute(child, &child_pointer(pointer, key), replace);
        match value {
            Value::Array(items) => {
                items.iter().enumerate().map(|(index, item)| child(&index.to_string(), item)).collect()
            }
            Value::Object(map) => map.iter().map(|(key, item)| (key.clone(), child(key, item))).collect(),
            _ => value.clone(),
        }
    }

    pub fn substitution(&self, value: &Value, pointer: &str) -> Option<Substitution> {
        let local = self.places.get(pointer).into_iter().flatten().map(|index| (*index, &self.variables[*index].base));
        let mut needles = self.markers.iter().map(|(index, marker)| (*index, marker)).chain(local);
        if let Value::String(text) = value {
            let pieces = needles.fold(vec![Piece::Literal(text.clone())], |pieces, (index, needle)| {
                pieces.into_iter().flat_map(|piece| split(piece, &spelling(needle), index)).collect()
            });
            return pieces
                .iter()
                .any(|piece| matches!(piece, Piece::Variable(_)))
                .then_some(Substitution::Text(pieces));
        }
        needles.find_map(|(index, needle)| match value {
            _ if needle == value => Some(Substitution::Whole(index)),
            Value::Number(_) if *needle == spelling(value) => Some(Substitution::Integer(index)),
            Value::Bool(_) if *needle == spelling(value) => Some(Substitution::Boolean(index)),
            _ => None,
        })
    }
}

fn split(piece: Piece, needle: &str, index: usize) -> Vec<Piece> {
    match piece {
        Piece::Literal(text) if text == needle => vec![Piece::Variable(index)],
        Piece::Literal(text) if !needle.is_empty() && text.contains(needle) => {
            let pieces = text.split(needle).flat_map(|part| [Piece::Variable(index), Piece::Literal(part.into())]);
            pieces.skip(1).filter(|piece| !matches!(piece, Piece::Literal(text) if text.is_empty())).collect()
        }
        other => vec![other],
    }
}
