//! Finds the manifests under a path.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::documents::Manifest;
use super::packed::{Packed, pack_documents};
use crate::problems::Problems;
use crate::yaml::{Dialect, Node, Source};
use crate::{Diagnostic, limits};

/// A YAML or JSON file in a folder of manifests that is empty, or holds something else.
#[derive(Clone, PartialEq, Eq)]
pub struct FileWithoutObjects {
    /// The path as the user would give it.
    pub path: String,
    /// As [`crate::Origin::file`].
    pub name: String,
}

/// What some files and folders hold.
#[derive(Clone, Default)]
pub(crate) struct Listing {
    pub objects: Vec<Manifest<Packed>>,
    /// Only the record can tell whether these have ever held any.
    pub without_objects: Vec<FileWithoutObjects>,
}

impl Listing {
    pub fn unpack(&self, problems: &mut Problems) -> Vec<Manifest> {
        self.objects.iter().filter_map(|manifest| manifest.unpack(problems)).collect()
    }

    pub fn extend(&mut self, other: Self) {
        self.objects.extend(other.objects);
        self.without_objects.extend(other.without_objects);
    }
}

/// The objects of a file, or of all YAML and JSON files below a folder, in the order of their names.
pub(crate) fn from_path(path: &Path, problems: &mut Problems) -> Listing {
    if !path.is_dir() {
        return problems.take(Source::open(path)).map(|source| from_file(&source, problems)).unwrap_or_default();
    }
    let (mut files, mut listing, known) = (Vec::new(), Listing::default(), problems.errors.len());
    problems.take(walk(path, 0, &mut BTreeSet::new(), &mut files));
    for file in files {
        let parts: Vec<_> =
            file.strip_prefix(path).unwrap_or(&file).iter().map(|part| part.to_string_lossy()).collect();
        let (objects, name) = (found_file(&file, problems).unwrap_or_default(), parts.join("/"));
        if objects.is_empty() {
            listing.without_objects.push(FileWithoutObjects { path: file.display().to_string(), name: name.clone() });
        }
        listing.objects.extend(objects.into_iter().map(|object| Manifest { file: Some(name.clone()), ..object }));
    }
    problems.errors.extend((listing.objects.is_empty() && problems.errors.len() == known).then(|| no_objects(path)));
    listing
}

/// The objects of a file that is named by itself.
pub(crate) fn from_file(source: &Arc<Source>, problems: &mut Problems) -> Listing {
    let known = problems.errors.len();
    let documents = problems.take(crate::sops::read_yaml(source, Dialect::Manifest)).unwrap_or_default();
    let objects = pack_documents(documents, problems);
    problems
        .errors
        .extend((objects.is_empty() && problems.errors.len() == known).then(|| no_objects(Path::new(&source.path))));
    Listing { objects, ..Listing::default() }
}

/// A failed generator or checkout leaves an empty file or folder, which must not prune what was in it.
fn no_objects(path: &Path) -> Diagnostic {
    let hint = "restore it, or stop naming it; to remove a whole app, use `towline delete`";
    Diagnostic::new(format!("{} holds no objects", path.display())).hint(hint)
}

pub(crate) fn is_kustomization(folder: &Path) -> bool {
    ["kustomization.yaml", "kustomization.yml", "Kustomization"].iter().any(|name| folder.join(name).is_file())
}

fn found_file(path: &Path, problems: &mut Problems) -> Option<Vec<Manifest<Packed>>> {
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
    Some(pack_documents(documents, problems))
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
