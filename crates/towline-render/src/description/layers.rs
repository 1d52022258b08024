//! The one merge rule, as it serves `include`, `environments` and `extends`.
//!
//! A `null` and a `key+` that found no list stay in the tree, since a later stage may put a template beneath them.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use crate::budget::{self, Cost};
use crate::problems::{Problems, suggest};
use crate::yaml::{self, Dialect, Kind, Node, Source};
use crate::{Diagnostic, Error, Wave, limits};

/// Maps in which `env` would be a name of the user's, not the key for variables.
const CONTAINER_MAPS: &[&str] =
    &["workloads", "templates", "components", "sidecars", "init", "configs", "secrets", "environments"];

#[derive(Clone, Copy, PartialEq)]
enum Layer {
    Plain,
    /// A file over those that it includes, whose `key+` still add to its lists.
    Includer,
}

fn merge(base: &mut Node, over: &Node, (parent, key): (&str, &str), layer: Layer, problems: &mut Problems) {
    let (Kind::Map(map), Some(entries)) = (&mut base.kind, over.as_map()) else { return *base = over.clone() };
    let replaces_values = key == "env" && !CONTAINER_MAPS.contains(&parent);
    base.key_mark =
        if parent.is_empty() || layer == Layer::Includer { base.key_mark.clone() } else { over.key_mark.clone() };
    for (name, value) in entries.iter().filter(|(name, _)| !name.ends_with('+')) {
        let appended = map.shift_remove(&format!("{name}+")).filter(|_| layer == Layer::Includer);
        match map.get_mut(name) {
            Some(old) if !replaces_values => merge(old, value, (key, name), layer, problems),
            _ => _ = map.insert(name.clone(), value.clone()),
        }
        appended.into_iter().for_each(|items| append(map, name, items, problems));
    }
    for (name, value) in entries {
        name.strip_suffix('+').into_iter().for_each(|name| append(map, name, value.clone(), problems));
    }
}

fn append(map: &mut IndexMap<String, Node>, name: &str, items: Node, problems: &mut Problems) {
    let key = if map.contains_key(name) { name.into() } else { format!("{name}+") };
    let Some(base) = map.get_mut(&key).filter(|base| !base.is_null()) else {
        map.insert(key, items);
        return;
    };
    match (&mut base.kind, items.kind) {
        (Kind::List(list), Kind::List(more)) => list.extend(more),
        _ => problems.error(not_a_list(name, &items.key_mark)),
    }
}

fn not_a_list(name: &str, mark: &yaml::Mark) -> Diagnostic {
    mark.error(format!("`{name}+` appends a list to a list"))
        .hint(format!("write both in brackets, or use `{name}`: maps merge anyway"))
}

/// Turns each `key+` that is left into `key`.
fn finish_appends(node: &mut Node, problems: &mut Problems) {
    match &mut node.kind {
        Kind::List(items) => items.iter_mut().for_each(|item| finish_appends(item, problems)),
        Kind::Map(map) => {
            let appends: Vec<_> = map.keys().filter_map(|key| key.strip_suffix('+')).map(String::from).collect();
            for name in appends {
                let Some(items) = map.shift_remove(&format!("{name}+")) else { continue };
                match items.kind {
                    Kind::List(_) if map.contains_key(&name) => append(map, &name, items, problems),
                    Kind::List(_) => _ = map.insert(name, items),
                    _ => problems.error(not_a_list(&name, &items.key_mark)),
                }
            }
            map.values_mut().for_each(|child| finish_appends(child, problems));
        }
        _ => {}
    }
}

/// The one document of a file that must be a map.
pub fn single_map(mut documents: Vec<Node>, source: &std::sync::Arc<Source>) -> Result<Node, Diagnostic> {
    if let Some(second) = documents.get(1) {
        return Err(second
            .mark
            .error("this file must be one YAML document")
            .hint("list plain manifests under `manifests`"));
    }
    let node = documents.pop().ok_or_else(|| Source::empty_error(&source.path, "write `{}` in it if that is meant"))?;
    match node.kind {
        Kind::Map(_) => Ok(node),
        _ => Err(node
            .mark
            .error(format!("expected a map, found {}", node.type_name()))
            .hint("write `key: value` on each line")),
    }
}

pub fn read_file(path: &Path) -> Result<Node, Error> {
    let source = Source::open(path)?;
    Ok(single_map(yaml::read(&source, Dialect::Description)?, &source)?)
}

/// Merges a file over those that it includes. A file that is reached twice is merged once.
pub fn include(root: Node, problems: &mut Problems) -> Node {
    let path = Path::new(&root.mark.source.path).canonicalize().unwrap_or_default();
    include_below(root, &mut vec![path], &mut HashSet::new(), problems)
}

fn include_below(
    mut file: Node,
    chain: &mut Vec<PathBuf>,
    seen: &mut HashSet<PathBuf>,
    problems: &mut Problems,
) -> Node {
    super::blanks::refuse(&mut file, problems);
    let Some(patterns) = file.take("include") else { return file };
    let mut merged = Node::new(Kind::Map(Box::default()), &file.mark);
    for pattern in patterns.items() {
        let is_pattern = pattern.as_str().is_some_and(|text| text.contains('*'));
        for path in problems.take(matches(pattern).map_err(|error| pattern.mark.locate(error))).into_iter().flatten() {
            let real = path.canonicalize().unwrap_or_else(|_| path.clone());
            if chain.contains(&real) && !is_pattern {
                problems
                    .error(pattern.mark.error(format!("{} includes itself", path.display())).hint("break the circle"));
            } else if chain.len() > limits::CHAIN || seen.len() >= limits::INCLUDED_FILES {
                let message = format!(
                    "more than {} files, or a chain of {}, are included",
                    limits::INCLUDED_FILES,
                    limits::CHAIN
                );
                problems.error(pattern.mark.error(message).hint("join some of them"));
            } else if !chain.contains(&real) && seen.insert(real.clone()) {
                match read_file(&path) {
                    Ok(included) => {
                        chain.push(real);
                        let included = include_below(included, chain, seen, problems);
                        chain.pop();
                        merge(&mut merged, &included, ("", ""), Layer::Plain, problems);
                    }
                    Err(error) => {
                        problems.errors.extend(error.diagnostics.into_iter().map(|error| pattern.mark.locate(error)))
                    }
                }
            }
        }
    }
    merge(&mut merged, &file, ("", ""), Layer::Includer, problems);
    merged
}

fn matches(pattern: &Node) -> Result<Vec<PathBuf>, Diagnostic> {
    let text = pattern.as_str().filter(|text| !text.contains("${")).ok_or_else(|| {
        Diagnostic::new("`include` takes plain paths")
            .hint("files are merged before `${...}` is filled in; use `environments`")
    })?;
    let folder = pattern.mark.folder();
    if !text.contains('*') {
        return Ok(vec![folder.join(text)]);
    }
    let failure =
        |cause: String| Diagnostic::new(format!("cannot include `{text}`: {cause}")).hint("check the pattern");
    let full = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(text);
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let found = glob::glob_with(&full.to_string_lossy(), options).map_err(|error| failure(error.msg.into()))?;
    let paths: Vec<_> =
        found.take(limits::INCLUDED_FILES + 1).collect::<Result<_, _>>().map_err(|error| failure(error.to_string()))?;
    // A folder that failed to check out must not prune its part of the app.
    if paths.is_empty() { Err(failure("no file matches".into())) } else { Ok(paths) }
}

/// What `node` extends, farthest first and each once.
fn ancestors<'a>(
    node: &'a Node,
    among: Option<&'a Node>,
    what: &str,
    problems: &mut Problems,
) -> Vec<(&'a str, &'a Node)> {
    fn visit<'a>(
        node: &'a Node,
        among: Option<&'a Node>,
        what: &str,
        chain: &mut Vec<&'a str>,
        found: &mut Vec<(&'a str, &'a Node)>,
    ) -> Result<(), Diagnostic> {
        for item in node.get("extends").map_or(&[][..], Node::items) {
            budget::spend(Cost::VALUE, &item.mark)?;
            let name = item.spelling().unwrap_or_default();
            if chain.contains(&name) || chain.len() > limits::CHAIN {
                let message = format!("`extends` goes in a circle, or too deep: {} → {name}", chain.join(" → "));
                return Err(item.mark.error(message).hint("remove one of these links"));
            }
            let parent = among.and_then(|among| among.get(name)).ok_or_else(|| {
                let names = among.into_iter().flat_map(Node::entries).map(|(name, _)| name);
                item.mark.error(format!("there is no {what} `{name}`")).hint(suggest(name, names))
            })?;
            if budget::search(found, |(other, _)| *other == name).is_none() {
                chain.push(name);
                visit(parent, among, what, chain, found)?;
                chain.pop();
                found.push((name, parent));
            }
        }
        Ok(())
    }
    let mut found = Vec::new();
    problems.take(visit(node, among, what, &mut Vec::new(), &mut found));
    found
}

/// A description under one environment, with templates merged in and references not yet resolved.
#[derive(Clone)]
pub struct Layered {
    pub tree: Node,
    pub environment: Option<String>,
    pub environments: Vec<String>,
    pub fleets: BTreeMap<String, Vec<Wave>>,
    pub declared_inputs: Option<Node>,
    /// For every environment, the names of the inputs that it gives.
    pub own_inputs: BTreeMap<String, BTreeSet<String>>,
    /// The inputs that environments give, each with the name of the environment.
    pub environment_inputs: IndexMap<String, (String, Node)>,
}

impl Layered {
    /// Fails if there are environments and none is chosen.
    pub fn require_environment(&self) -> Result<(), Error> {
        if self.environment.is_some() || self.environments.is_empty() {
            return Ok(());
        }
        let names = Vec::from_iter(self.fleets.keys().chain(&self.environments).map(String::as_str)).join(", ");
        let hint = format!("choose one with `-e`: {names}; or mark one `default: true`");
        Err(Diagnostic::new("this app has environments, and none is chosen").hint(hint).into())
    }
}

pub fn choose(mut tree: Node, wanted: Option<&str>, problems: &mut Problems) -> Layered {
    let (declared_inputs, all) = (tree.take("inputs"), tree.take("environments"));
    let mut environments: Vec<_> = all.iter().flat_map(Node::as_map).flatten().collect();
    environments.sort_by_key(|(name, _)| *name);
    let is_default = |node: &Node| node.get("default").and_then(Node::spelling) == Some("true");
    let defaults: Vec<_> = environments.iter().filter(|(_, node)| is_default(node)).collect();
    if let [(first, _), (second, node), ..] = defaults[..] {
        problems.error(node.key_mark.error(format!("both `{first}` and `{second}` are the default")).hint("keep one"));
    }
    let environment = wanted.or(defaults.first().map(|(name, _)| name.as_str()));
    let names: Vec<_> = environments.iter().map(|(name, _)| String::clone(name)).collect();
    let fleets = super::fleets::read(tree.take("fleets").as_ref(), &names, problems);
    if let Some(name) = environment.filter(|name| !names.iter().any(|known| known == name)) {
        problems.error(match fleets.contains_key(name) {
            true => Diagnostic::new(format!("`{name}` is a fleet, and this takes one environment"))
                .hint("name one of its own"),
            false => Diagnostic::new(format!("there is no environment `{name}`"))
                .hint(suggest(name, names.iter().chain(fleets.keys()))),
        });
    }
    let mut own_inputs = BTreeMap::new();
    let mut environment_inputs = IndexMap::new();
    for (name, node) in environments {
        let mut layers = ancestors(node, all.as_ref(), "environment", problems);
        layers.push((name, node));
        let given = layers.iter().filter_map(|(_, layer)| layer.get("inputs")?.as_map()).flatten();
        let given = BTreeMap::from_iter(given.map(|(input, value)| (input, !value.is_null())));
        own_inputs.insert(
            name.clone(),
            given.into_iter().filter(|(_, has_value)| *has_value).map(|(input, _)| input.clone()).collect(),
        );
        for (name, layer) in
            layers.into_iter().filter(|(_, layer)| environment == Some(name) && layer.as_map().is_some())
        {
            let mut layer = layer.clone();
            let [inputs, ..] = ["inputs", "default", "extends"].map(|key| layer.take(key));
            for (input, value) in inputs.iter().flat_map(Node::as_map).flatten() {
                environment_inputs.insert(input.clone(), (name.to_owned(), value.clone()));
            }
            merge(&mut tree, &layer, ("", ""), Layer::Plain, problems);
        }
    }
    environment_inputs.retain(|_, (_, value)| !value.is_null());
    extend(&mut tree, problems);
    finish_appends(&mut tree, problems);
    Layered {
        tree,
        environment: environment.map(Into::into),
        environments: names,
        fleets,
        declared_inputs,
        own_inputs,
        environment_inputs,
    }
}

/// Puts templates and the app's defaults beneath workloads and components.
fn extend(tree: &mut Node, problems: &mut Problems) {
    let [templates, resources, ingress] = ["templates", "resources", "ingress"].map(|key| tree.take(key));
    for (_, template) in templates.iter().flat_map(Node::entries) {
        ancestors(template, templates.as_ref(), "template", problems);
    }
    for (section, node) in tree.as_map_mut().into_iter().flatten() {
        let entries: Vec<_> = match section.as_str() {
            "workloads" | "components" => node.as_map_mut().into_iter().flat_map(IndexMap::values_mut).collect(),
            "mono" => vec![node],
            _ => continue,
        };
        for entry in entries.into_iter().filter(|entry| entry.as_map().is_some()) {
            if section != "components" {
                let parents = ancestors(entry, templates.as_ref(), "template", problems);
                let copied = parents.iter().map(|(_, parent)| *parent).chain(&resources);
                if budget::spend(copied.map(|layer| layer.size().0).sum(), &entry.key_mark).is_err() {
                    return;
                }
                let defaults = resources.iter().map(|resources| ("resources".to_owned(), resources.clone()));
                let mut merged = Node::new(Kind::Map(Box::new(defaults.collect())), &entry.mark);
                for layer in parents.into_iter().map(|(_, parent)| parent).chain([&*entry]) {
                    merge(&mut merged, layer, ("workloads", ""), Layer::Plain, problems);
                }
                merged.take("extends");
                entry.kind = merged.kind;
            }
            if let (Some(own), Some(defaults)) = (entry.as_map_mut().and_then(|map| map.get_mut("ingress")), &ingress)
                && (own.as_map().is_some() || own.spelling() == Some("true"))
                && budget::spend(defaults.size().0, &own.key_mark).is_ok()
            {
                let mut merged = defaults.clone();
                if own.as_map().is_some() {
                    merge(&mut merged, own, ("", "ingress"), Layer::Plain, problems);
                }
                own.kind = merged.kind;
            }
        }
    }
}
