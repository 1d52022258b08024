//! Finds the manifests under a path.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::documents::{Manifest, from_documents, from_source};
use crate::problems::Problems;
use crate::yaml::{Dialect, Node, Source};
use crate::{Diagnostic, limits};

/// The objects of a file, or of all YAML and JSON files below a folder, in the order of their names.
pub(crate) fn from_path(path: &Path, problems: &mut Problems) -> Vec<Manifest> {
    if !path.is_dir() {
        return problems.take(Source::open(path)).map(|source| from_source(&source, problems)).unwrap_or_default();
    }
    let mut files = Vec::new();
    problems.take(walk(path, 0, &mut BTreeSet::new(), &mut files));
    files.iter().filter_map(|file| found_file(file, problems)).flatten().collect()
}

pub(crate) fn is_kustomization(folder: &Path) -> bool {
    ["kustomization.yaml", "kustomization.yml", "Kustomization"].iter().any(|name| folder.join(name).is_file())
}

fn found_file(path: &Path, problems: &mut Problems) -> Option<Vec<Manifest>> {
    let source = problems.take(Source::open(path))?;
    let documents = problems.take(crate::sops::read_yaml(&source, Dialect::Manifest))?;
    // Any one of these keys makes it a manifest: skipping a damaged one would prune its object.
    let foreign = |document: &Node| {
        let has_keys = |node: &Node| ["apiVersion", "kind", "metadata"].iter().any(|key| node.get(key).is_some());
        !has_keys(document) && !document.as_list().is_some_and(|items| items.iter().any(has_keys))
    };
    if !documents.is_empty() && documents.iter().all(foreign) {
        problems.warn(Diagnostic::new(format!("{} holds no Kubernetes object and is skipped", path.display())));
        return None;
    }
    Some(from_documents(&documents, problems))
}

fn walk(folder: &Path, depth: usize, seen: &mut BTreeSet<PathBuf>, files: &mut Vec<PathBuf>) -> Result<(), Diagnostic> {
    let unreadable = |error| {
        Diagnostic::new(format!("cannot read {}: {error}", folder.display())).hint("check the path and its permissions")
    };
    if !seen.insert(folder.canonicalize().map_err(unreadable)?) {
        return Ok(());
    }
    if depth > limits::FOLDER_DEPTH {
        let message = format!("{} is more than {} folders deep", folder.display(), limits::FOLDER_DEPTH);
        return Err(Diagnostic::new(message).hint("name a folder that is nearer to the manifests"));
    }
    let entries = folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.map_err(unreadable)?;
    paths.sort();
    for path in paths {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        match name.as_str() {
            "kustomization.yaml" | "kustomization.yml" | "kustomization" => {
                return Err(not_plain(
                    folder,
                    "a kustomization",
                    "name that folder by itself, with -f or under `manifests`",
                ));
            }
            "chart.yaml" if path.ends_with("Chart.yaml") => {
                return Err(not_plain(
                    folder,
                    "a Helm chart",
                    "name that folder by itself with -f, or list it under `charts`",
                ));
            }
            name if crate::file_names::FILE_NAMES.contains(&name) => {}
            _ if name.starts_with('.') => {}
            _ if path.is_dir() => walk(&path, depth + 1, seen, files)?,
            _ if crate::yaml::has_yaml_extension(&path) => files.push(path),
            _ => {}
        }
    }
    Ok(())
}

fn not_plain(folder: &Path, what: &str, hint: &str) -> Diagnostic {
    Diagnostic::new(format!("{} is {what}, and no folder of plain manifests", folder.display())).hint(hint)
}
