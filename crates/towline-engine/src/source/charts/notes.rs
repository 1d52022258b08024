//! A chart's `NOTES.txt`, which `helm template` renders and does not print.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::object::Meta;
use crate::report::HIDDEN;

/// Its name makes it the last to be rendered, so that it changes nothing for the others.
pub(super) const PATH: &str = "templates/!towline-notes.yaml";

/// As a hook, it is printed without a look at whether the cluster has its kind.
pub(super) const TEMPLATE: &str = r#"apiVersion: towline/v1
kind: Notes
metadata: {name: notes, annotations: {helm.sh/hook: test}}
text: {{ include (print .Template.BasePath "/NOTES.txt") . | replace "<no value>" "" | b64enc | quote }}
"#;

/// The lines of the notes, if this is what the template has printed.
pub(super) fn lines_in(object: &Value) -> Option<Vec<String>> {
    let text = (object["apiVersion"] == "towline/v1").then(|| super::live::decoded(object["text"].text()))?;
    Some(text.unwrap_or_default().lines().map(|line| line.trim_end().into()).collect())
}

/// Hides each line that a render with other secrets does not have.
pub(super) fn hide_differences(lines: &mut [String], others: &[String]) {
    let others: BTreeSet<_> = others.iter().collect();
    lines
        .iter_mut()
        .filter(|line| !line.is_empty() && !others.contains(&**line))
        .for_each(|line| *line = HIDDEN.into());
}

pub(super) fn text_of(lines: &[String]) -> Option<String> {
    Some(lines.join("\n").trim_matches('\n').to_owned()).filter(|text| !text.is_empty())
}
