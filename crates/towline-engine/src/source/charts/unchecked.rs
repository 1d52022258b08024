//! A render with `lookup` of a chart that has a kind which is not served yet.
//!
//! Given a cluster, Helm 4 refuses such a chart after it has rendered it. If a template is not valid YAML it stops
//! sooner, and with `--debug` prints all templates as they are.

use std::collections::BTreeMap;

use super::archive::Files;

const INVALID: &str = "templates/!towline-invalid.yaml";
const SOURCE: &str = "---\n# Source: ";

pub(super) fn invalid_template() -> Files {
    [(INVALID.into(), b"[".into())].into()
}

/// What Helm would have printed. `offline` is a render without the cluster, which has the chart's `crds/`.
pub(super) fn as_output(printed: &str, offline: &str) -> Option<String> {
    let (printed, separator) = (format!("\n{printed}"), format!("\n{SOURCE}"));
    let files = printed.split(&separator).filter_map(|file| file.split_once('\n'));
    let files = BTreeMap::from_iter(files);
    files.keys().find(|name| name.ends_with(INVALID))?;
    let is_definition = |part: &&str| !part.lines().next().is_some_and(|name| name.contains("/templates/"));
    let mut output =
        String::from_iter(offline.split(SOURCE).skip(1).take_while(is_definition).flat_map(|part| [SOURCE, part]));
    for (name, text) in files.into_iter().filter(|(name, _)| !name.ends_with(INVALID)) {
        // Helm also takes `---` for a separator where a template has left no line end after it.
        for document in format!("\n{text}").split("\n---").map(str::trim).filter(|document| !document.is_empty()) {
            output += &format!("{SOURCE}{name}\n{document}\n");
        }
    }
    Some(output)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn templates_are_split_and_sorted_and_follow_the_definitions() {
        let file = |name: &str, text: &str| format!("{SOURCE}c/{name}\n{text}\n");
        let printed = [file("templates/b", "\nb: 1\n---b: 2\n"), file(INVALID, "["), file("templates/a", "---\na: 1")];
        let offline = file("crds/d", "d: 1\n---\nd: 2") + &file("templates/a", "a: 0");
        let templates = [file("templates/a", "a: 1"), file("templates/b", "b: 1"), file("templates/b", "b: 2")];
        assert_eq!(
            as_output(&printed.concat(), &offline),
            Some(file("crds/d", "d: 1\n---\nd: 2") + &templates.concat())
        );
        assert_eq!(as_output("Error: it has failed", &offline), None);
    }
}
