//! Paths to fields of an object: `spec.template.spec.containers[web].env` or `metadata.labels["a.b/c"]`.

use std::fmt;
use std::str::FromStr;

use serde_json::Value;

use crate::{Diagnostic, kinds};

/// On a map a step is a key. On a list it is an index, or else the `name` of an entry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldPath(
    pub Vec<String>,
    /// The steps that were written as `[word]`. They name a list's entry, unless they follow one of `FREE_MAPS`.
    Vec<usize>,
);

/// The lists of a container whose entries have names.
const NAMED_IN_CONTAINER: [&str; 3] = ["env", "ports", "volumeMounts"];

const NARROW: &str = "correct the path, or narrow the transform with `match`";

/// The maps whose keys the user chooses.
const FREE_MAPS: [&str; 5] = ["labels", "annotations", "data", "stringData", "nodeSelector"];

impl From<Vec<String>> for FieldPath {
    fn from(steps: Vec<String>) -> Self {
        Self(steps, Vec::new())
    }
}

impl FromStr for FieldPath {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        steps(text).ok_or_else(|| {
            Diagnostic::new(format!("`{}` is not a field path", text.escape_debug()))
                .hint("write it like spec.containers[web].image, with brackets around a key that has dots")
        })
    }
}

fn steps(text: &str) -> Option<FieldPath> {
    let (mut rest, mut steps, mut entries) = (text.strip_prefix('.').unwrap_or(text), Vec::new(), Vec::new());
    while steps.len() < crate::limits::NESTING {
        let (step, tail) = match rest.strip_prefix('[') {
            Some(inside) => inside.split_once(']').map(|(step, tail)| (step.trim_matches(['"', '\'']), tail))?,
            None => rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len())),
        };
        if rest.strip_prefix('[').is_some_and(|inside| inside.starts_with(step)) && !step.contains(['.', '/']) {
            entries.push(steps.len());
        }
        steps.push(Some(step).filter(|step| !step.is_empty())?.into());
        if tail.is_empty() {
            return Some(FieldPath(steps, entries));
        }
        rest = if tail.starts_with('[') { tail } else { tail.strip_prefix('.')? };
    }
    None
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, step) in self.0.iter().enumerate() {
            match index {
                _ if step.contains('.') => write!(f, "[{step}]")?,
                0 => f.write_str(step)?,
                _ => write!(f, ".{step}")?,
            }
        }
        Ok(())
    }
}

type Change<'a> = dyn Fn(&mut Value) -> Result<(), Diagnostic> + 'a;

fn index_in(list: &[Value], step: &str) -> Option<usize> {
    let by_number = step.parse().ok().filter(|index| *index < list.len());
    by_number.or_else(|| list.iter().position(|entry| entry["name"] == step))
}

fn child_mut<'a>(value: &'a mut Value, step: &str) -> Option<&'a mut Value> {
    match value {
        Value::Array(list) => index_in(list, step).map(|index| &mut list[index]),
        _ => value.get_mut(step),
    }
}

impl FieldPath {
    pub fn get<'a>(&self, value: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(value, |value, step| match value {
            Value::Array(list) => index_in(list, step).map(|index| &list[index]),
            _ => value.get(step),
        })
    }

    /// Whether the field is there, in any of the entries that a `*` stands for.
    pub fn is_in(&self, value: &Value) -> bool {
        let Some(star) = self.0.iter().position(|step| step == "*") else { return self.get(value).is_some() };
        let (list, rest) = (Self::from(self.0[..star].to_vec()), Self::from(self.0[star + 1..].to_vec()));
        list.get(value).and_then(Value::as_array).is_some_and(|entries| entries.iter().any(|entry| rest.is_in(entry)))
    }

    /// Whether [`Self::update`] would find an entry for each `*`.
    pub fn has_entries_in(&self, value: &Value) -> bool {
        let last_star = self.0.iter().rposition(|step| step == "*");
        last_star.is_none_or(|star| Self::from(self.0[..=star].to_vec()).is_in(value))
    }

    /// Calls `change` on the field, which is null if absent and is left out if null afterwards. A step `*` stands for
    /// every entry of a list. Maps on the way are made as needed; list entries must exist.
    pub fn update(&self, value: &mut Value, change: &Change) -> Result<(), Diagnostic> {
        self.update_from(0, value, change)
    }

    fn update_from(&self, depth: usize, value: &mut Value, change: &Change) -> Result<(), Diagnostic> {
        let Some(step) = self.0.get(depth) else { return change(value) };
        let missing =
            || Diagnostic::new(format!("there is no `{}`", Self::from(self.0[..=depth].to_vec()))).hint(NARROW);
        match value {
            Value::Array(list) => {
                let range = if step == "*" { Some(0..list.len()) } else { index_in(list, step).map(|at| at..at + 1) };
                for index in range.ok_or_else(missing)?.rev() {
                    self.update_from(depth + 1, &mut list[index], change)?;
                    if list[index].is_null() {
                        list.remove(index);
                    }
                }
            }
            Value::Null if step == "*" => {}
            Value::Null if step.parse::<usize>().is_err() => {
                let mut child = Value::Null;
                self.update_from(depth + 1, &mut child, change)?;
                if !child.is_null() {
                    if self.names_entry(depth) {
                        return Err(missing());
                    }
                    *value = [(step.clone(), child)].into_iter().collect();
                }
            }
            Value::Object(map) if step != "*" => {
                let mut child = map.remove(step).unwrap_or_default();
                self.update_from(depth + 1, &mut child, change)?;
                map.extend((!child.is_null()).then(|| (step.clone(), child)));
            }
            _ => return Err(missing()),
        }
        Ok(())
    }

    /// Fails if a `*` stands for the entries of a list whose very parent is missing. The list itself may be.
    pub fn check_lists(&self, value: &Value) -> Result<(), Diagnostic> {
        let Some(star) = self.0.iter().position(|step| step == "*").filter(|star| *star > 1) else { return Ok(()) };
        let parent = Self::from(self.0[..star - 1].to_vec());
        let missing = || Diagnostic::new(format!("there is no `{parent}`")).hint(NARROW);
        parent.get(value).map(drop).ok_or_else(missing)
    }

    /// Whether this step stands for an entry of a list, where there is no list to tell by.
    fn names_entry(&self, depth: usize) -> bool {
        let is_in_container = matches!(&self.0[..depth], [.., containers, _, list]
            if kinds::CONTAINER_LISTS.contains(&containers.as_str()) && NAMED_IN_CONTAINER.contains(&list.as_str()));
        let is_in_map = self.0[..depth].last().is_some_and(|parent| FREE_MAPS.contains(&parent.as_str()));
        is_in_container || (self.1.contains(&depth) && !is_in_map)
    }

    /// Takes the field out, if it is there.
    pub fn remove(&self, value: &mut Value) -> Option<Value> {
        let (last, parents) = self.0.split_last()?;
        match parents.iter().try_fold(value, |value, step| child_mut(value, step))? {
            Value::Array(list) => index_in(list, last).map(|index| list.remove(index)),
            parent => parent.as_object_mut()?.remove(last),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brackets_hold_indices_names_and_dotted_keys() {
        assert_eq!(steps("a[0].b[\"x.y/z\"][web].c").unwrap().0, ["a", "0", "b", "x.y/z", "web", "c"]);
        for text in ["", "a..b", "a.", "a[", "a[]", "a[0]b"] {
            assert_eq!(steps(text), None, "{text}");
        }
    }
}
