//! Turns YAML documents into objects.

use std::sync::Arc;

use crate::budget::{self, Cost};
use crate::problems::Problems;
use crate::yaml::{Dialect, Mark, Node, Source};
use crate::{Diagnostic, Object};

/// A normalised object from a file.
#[derive(Clone)]
pub(crate) struct Manifest<T = Object> {
    pub object: T,
    pub mark: Mark,
    /// The path of its file below the folder in which that was found.
    pub file: Option<String>,
}

pub(crate) fn from_source(source: &Arc<Source>, problems: &mut Problems) -> Vec<Manifest> {
    let documents = problems.take(crate::sops::read_yaml(source, Dialect::Manifest)).unwrap_or_default();
    from_documents(&documents, problems)
}

pub(crate) fn from_documents(documents: &[Node], problems: &mut Problems) -> Vec<Manifest> {
    let mut manifests = Vec::new();
    for document in documents {
        collect(document, None, &mut manifests, problems);
    }
    manifests
}

/// `implied` is the `apiVersion` and kind that a typed list gives to items that state none.
fn collect(node: &Node, implied: Option<(&str, &str)>, manifests: &mut Vec<Manifest>, problems: &mut Problems) {
    if !budget::remains() {
        return;
    }
    if let Some(items) = node.as_list() {
        return items.iter().for_each(|item| collect(item, implied, manifests, problems));
    }
    let Some(map) = node.as_map() else {
        let message = format!("expected a Kubernetes object, found {}", node.type_name());
        // Stray text may be anything, so its line is not quoted.
        let error = Diagnostic::new(message).at(node.mark.place());
        _ = budget::spend(Cost::DIAGNOSTIC, &node.mark);
        return problems.error(error.hint("an object is a map with `apiVersion`, `kind` and `metadata.name`"));
    };
    let text = |key| node.get(key).and_then(Node::as_str);
    if let Some(kind) = text("kind").and_then(|kind| kind.strip_suffix("List")) {
        let named = node.get("metadata").and_then(|metadata| metadata.get("name")).is_some();
        match map.get("items") {
            Some(items) if items.as_list().is_some() => {
                return collect(
                    items,
                    text("apiVersion").zip(Some(kind).filter(|kind| !kind.is_empty())),
                    manifests,
                    problems,
                );
            }
            Some(items) if items.is_null() && !named => return,
            None if kind.is_empty()
                && map.keys().all(|key| ["apiVersion", "kind", "metadata"].contains(&key.as_str())) =>
            {
                return;
            }
            _ => {}
        }
    }
    if budget::spend(node.size().0, &node.mark).is_err() {
        return;
    }
    let mut json = node.to_json();
    if let (Some((api_version, kind)), Some(fields)) = (implied, json.as_object_mut()) {
        fields.entry("apiVersion").or_insert(api_version.into());
        fields.entry("kind").or_insert(kind.into());
    }
    let generated_name = json["metadata"]["generateName"].is_string() && json["metadata"]["name"].is_null();
    match Object::try_from(json) {
        Ok(object) => {
            super::blanks::refuse(node, object.kind(), problems);
            let locate = |pointer: &str, diagnostic| node.nearest(pointer).mark.locate(diagnostic);
            let object = super::entry::clean(object.into_json(), &locate, problems);
            manifests.extend(object.map(|object| Manifest { object, mark: node.mark.clone(), file: None }));
        }
        Err(error) if generated_name => {
            problems
                .error(node.mark.locate(error.hint("use `name`: an object with `generateName` cannot be found again")));
        }
        Err(error) => problems.error(node.mark.locate(error)),
    }
}
