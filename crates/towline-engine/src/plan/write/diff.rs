//! The text of a diff. Secrets are masked here, so that no printer can leak one.

use std::fmt::Write as _;
use std::time::Duration;

use serde_json::Value;
use similar::{DiffTag, TextDiff};
use towline_render::yaml;

use super::decide::Planner;
use super::mask::hide;
use super::view::visible;
use crate::object::{FieldPath, kinds};
use crate::report::{HIDDEN, mask_secret};

const CONTEXT_LINES: usize = 3;
const LONGEST_VALUE: usize = 120;

/// `live` is `None` for an object that will be created.
pub(super) fn between(planner: Planner<'_>, live: Option<&Value>, after: &Value) -> String {
    match shown(planner, live, after) {
        (Some(before), after) => unified(&yaml::to_string(&before), &yaml::to_string(&after)),
        (None, after) => yaml::to_string(&after).lines().flat_map(|line| ["+", line, "\n"]).collect(),
    }
}

/// Both sides of a diff, with nothing secret left in them.
pub(crate) fn shown(planner: Planner<'_>, live: Option<&Value>, after: &Value) -> (Option<Value>, Value) {
    let Planner { terms, desired, .. } = planner;
    let (mut before, mut after) = (live.map(|live| visible(desired, live)), visible(desired, after));
    if desired.id.group_kind() == kinds::SECRET {
        mask_secret(before.as_mut(), &mut after);
    }
    // A keyed tag shows whether a hidden value changes, and nothing else about it.
    let placeholder = |value: &Value| match live {
        Some(_) => format!("(hidden {})", &terms.key.digest([value]).as_str()[..6]),
        None => HIDDEN.into(),
    };
    before.iter_mut().chain([&mut after]).for_each(|object| hide(planner, live, object, &placeholder));
    (before, after)
}

/// One field's value, short enough for a message.
pub(super) fn show_value(planner: Planner<'_>, path: &FieldPath, object: &Value) -> String {
    let Some(value) = path.get(object) else { return "(nothing)".into() };
    let (text, mut shown) = (value.to_string(), object.clone());
    if planner.desired.id.group_kind() == kinds::SECRET {
        mask_secret(None, &mut shown);
    }
    hide(planner, Some(object), &mut shown, &|_| HIDDEN.into());
    match text.char_indices().nth(LONGEST_VALUE) {
        _ if path.get(&shown) != Some(value) => HIDDEN.into(),
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

/// Each hunk is headed by the keys that enclose it, which say more than line numbers would.
pub(crate) fn unified(before: &str, after: &str) -> String {
    let diff = TextDiff::configure().timeout(Duration::from_secs(2)).diff_lines(before, after);
    let old_lines: Vec<&str> = before.lines().collect();
    let new_lines: Vec<&str> = after.lines().collect();
    let mut text = String::new();
    for group in diff.grouped_ops(CONTEXT_LINES) {
        let first = group.iter().find(|op| op.tag() != DiffTag::Equal);
        let heading = first.map_or_else(String::new, |op| match op.new_range().is_empty() {
            true => enclosing_keys(&old_lines, op.old_range().start),
            false => enclosing_keys(&new_lines, op.new_range().start),
        });
        let _ = writeln!(text, "{}", format!("@@ {heading}").trim_end());
        for change in group.iter().flat_map(|op| diff.iter_changes(op)) {
            let _ = writeln!(text, "{}{}", change.tag(), change.value().trim_end_matches('\n'));
        }
    }
    text
}

fn enclosing_keys(lines: &[&str], index: usize) -> String {
    let depth = |line: &str| line.len() - line.trim_start_matches([' ', '-']).len();
    let mut limit = lines.get(index).map_or(0, |line| depth(line));
    let mut keys = Vec::new();
    for line in lines.iter().take(index).rev().filter(|line| !line.trim().is_empty()) {
        if depth(line) < limit {
            limit = depth(line);
            keys.extend(line[limit..].split_once(':').map(|(key, _)| key));
        }
    }
    keys.reverse();
    keys.join(".")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hunk_is_headed_by_its_enclosing_keys() {
        let before = "kind: A\nspec:\n  containers:\n  - image: a\n    name: web\n";
        let expected =
            "@@ spec.containers\n kind: A\n spec:\n   containers:\n-  - image: a\n+  - image: b\n     name: web\n";
        assert_eq!(unified(before, &before.replace("image: a", "image: b")), expected);
    }
}
