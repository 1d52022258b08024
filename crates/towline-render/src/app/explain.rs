//! Where each value of an entry came from.

use serde::Serialize;

use super::resolved::Resolved;
use super::trace::Traced;
use super::{App, Pass};
use crate::description::references::SECTIONS;
use crate::field_path::FieldPath;
use crate::problems::suggest;
use crate::yaml::{Kind, Node};
use crate::{Diagnostic, Error, Facts, InputOrigin, Place};

/// One value of the description, after all merging.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Explained {
    /// Such as `workloads.web.image`.
    pub key: String,
    /// As JSON, or `***` for a secret.
    pub value: String,
    /// Where it is written: in the entry, a template, an environment or an included file. `None` for a default.
    pub place: Option<Place>,
    /// The references in it, with the origin of each input.
    pub notes: Vec<String>,
}

/// Keys with defaults, and where a workload's object shows them.
const DEFAULTS: &[(&str, &str)] = &[
    ("kind", "/kind"),
    ("replicas", "/spec/replicas"),
    ("selector", "/spec/selector/matchLabels"),
    ("token", "/spec/template/spec/automountServiceAccountToken"),
    ("rollout.strategy", "/spec/strategy/type"),
    ("rollout.surge", "/spec/strategy/rollingUpdate/maxSurge"),
    ("rollout.unavailable", "/spec/strategy/rollingUpdate/maxUnavailable"),
    ("rollout.deadline", "/spec/progressDeadlineSeconds"),
    ("rollout.preStop", "/spec/template/spec/containers/0/lifecycle/preStop/sleep/seconds"),
    ("rollout.grace", "/spec/template/spec/terminationGracePeriodSeconds"),
];

impl App {
    /// The values of every entry of this name, and for a workload also the app's variables and its main defaults.
    ///
    /// # Errors
    ///
    /// Those of [`App::render`], and one if the description has no entry of this name.
    pub fn explain(&self, name: &str, facts: &Facts) -> Result<Vec<Explained>, Error> {
        let Traced { real: Pass { bundle, resolved, .. }, probes } = self.render_traced(facts)?;
        let tree = &resolved.tree;
        let mut paths: Vec<Vec<&str>> = tree.get("mono").map(|_| vec!["mono"]).into_iter().collect();
        for (prefix, parent) in [(None, Some(tree)), (Some("access"), tree.get("access"))] {
            for (section, entries) in
                parent.into_iter().flat_map(Node::entries).filter(|(key, _)| SECTIONS.contains(&key.as_str()))
            {
                paths.extend(
                    entries.entries().map(|(name, _)| prefix.into_iter().chain([section.as_str(), name]).collect()),
                );
            }
        }
        let names: Vec<_> = paths.iter().filter_map(|path| path.last().copied()).collect();
        paths.retain(|path| path.last() == Some(&name));
        if paths.is_empty() {
            return Err(Diagnostic::new(format!("the description has no entry `{name}`"))
                .hint(suggest(name, names))
                .into());
        }
        let workload = paths.iter().find(|path| matches!(path[0], "workloads" | "mono")).map(|path| path.join("."));
        paths.extend(workload.iter().flat_map(|_| [vec!["env"], vec!["pullSecrets"]]));
        let mut lines = Vec::new();
        for path in paths {
            let find = |tree| path.iter().try_fold(tree, |node: &Node, key| node.get(key));
            if let Some(node) = find(tree) {
                let mut key = FieldPath::from(path.iter().map(|&step| String::from(step)).collect::<Vec<_>>());
                let others: Vec<_> = probes.iter().map(|(_, other)| find(&other.resolved.tree)).collect();
                walk(&resolved, &mut key, (node, &others), find(&self.files.layered.tree), &mut lines);
            }
        }
        let is_workload = |entry: &&crate::Entry| {
            entry.origin.generated
                && entry.object.name() == name
                && crate::kinds::pod_template(entry.object.kind()).is_some()
        };
        if let Some((prefix, entry)) = workload.zip(bundle.entries.iter().find(is_workload)) {
            let mut object = entry.object.json().clone();
            entry.origin.secret_fields.each(&mut object, &mut |value| *value = "***".into());
            for (key, pointer) in DEFAULTS {
                let key = format!("{prefix}.{key}");
                if let Some(value) =
                    object.pointer(pointer).filter(|_| !lines.iter().any(|line| line.key.starts_with(&key)))
                {
                    lines.push(Explained {
                        key,
                        value: value.to_string(),
                        place: None,
                        notes: vec!["not set: a default, or from a patch or transform".into()],
                    });
                }
            }
        }
        Ok(lines)
    }
}

/// `written` is the same node before its references were filled in, and `others` under stand-ins for secrets.
fn walk(
    resolved: &Resolved,
    key: &mut FieldPath,
    (node, others): (&Node, &[Option<&Node>]),
    written: Option<&Node>,
    lines: &mut Vec<Explained>,
) {
    let text =
        written.and_then(|written| if let Kind::Text(text) = &written.kind { Some(text.as_str()) } else { None });
    let children: Vec<_> = match &node.kind {
        Kind::Map(map) => map
            .iter()
            .map(|(step, child)| (step.clone(), child, written.and_then(|written| written.get(step))))
            .collect(),
        Kind::List(items) => (items.iter().enumerate())
            .map(|(index, item)| (index.to_string(), item, written.and_then(|written| written.as_list()?.get(index))))
            .collect(),
        _ => Vec::new(),
    };
    if !children.is_empty() && text.is_none() {
        for (step, child, written) in children {
            let below = |other: &Option<_>| other.and_then(|other| child_of(other, &step));
            let others: Vec<_> = others.iter().map(below).collect();
            key.0.push(step);
            walk(resolved, key, (child, &others), written, lines);
            key.0.pop();
        }
        return;
    }
    // A file may be a secret one, and is too long for a line anyway.
    let is_secret_file = key.0.last().is_some_and(|last| last == "content");
    let is_secret = (key.0[0] == "secrets" && key.0.get(2).is_some_and(|step| step == "values" || step == "patch"))
        || (key.0[0] == "existing" && key.0.iter().any(|step| step == "data" || step == "stringData"))
        || is_secret_file;
    let json = node.to_json();
    let holds_secret = others.iter().flatten().any(|other| other.to_json() != json)
        || (text.is_some() && others.first().is_some_and(Option::is_none));
    let references =
        text.unwrap_or_default().split("${").skip(1).filter_map(|part| Some(part.split_once('}')?.0.trim()));
    let note = |name: &str| match resolved.inputs.get(name).map(|input| &input.origin) {
        Some(InputOrigin::Flag) => Some(format!("input `{name}` from --set")),
        Some(InputOrigin::File(path)) => Some(format!("input `{name}` from {path}")),
        Some(InputOrigin::Variable(variable)) => Some(format!("input `{name}` from the variable {variable}")),
        Some(InputOrigin::Environment(environment)) => {
            Some(format!("input `{name}` from the environment `{environment}`"))
        }
        Some(InputOrigin::Promoted(environment)) => Some(format!("input `{name}` promoted from {environment}")),
        Some(InputOrigin::Remembered) => Some(format!("input `{name}` from the last good revision")),
        Some(InputOrigin::Default) => Some(format!("input `{name}` at its default")),
        None => (!is_secret).then(|| format!("`${{{name}}}`")),
    };
    let value = if is_secret || holds_secret { "***".into() } else { json.to_string() };
    lines.push(Explained {
        key: key.to_string(),
        value,
        place: Some(node.mark.place()),
        notes: references.filter_map(note).collect(),
    });
}

fn child_of<'a>(node: &'a Node, step: &str) -> Option<&'a Node> {
    node.as_list().map_or_else(|| node.as_map()?.get(step), |items| items.get(step.parse::<usize>().ok()?))
}
