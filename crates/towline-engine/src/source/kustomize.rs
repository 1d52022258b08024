//! Builds a kustomization with the real program, which needs no cluster for it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde_json::Value;
use tokio::process::Command;
use towline_render::internal::parse_output;
use towline_render::{Diagnostic, Place};

use super::program::{self, Fault};
use crate::object::Meta;

/// `kubectl` has a copy of kustomize built in, often an older one.
const PROGRAMS: [(&str, &str); 2] = [("kustomize", "build"), ("kubectl", "kustomize")];
const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// The keys that name other kustomizations and files of objects. An emptied generator or transformer loses objects too.
const LISTS: [&str; 5] = ["resources", "bases", "components", "generators", "transformers"];

pub(crate) async fn build(folder: &Path) -> Result<String, Diagnostic> {
    let shown = folder.display();
    // An absolute path can be taken neither for a flag nor for a git URL.
    let absolute = folder.canonicalize().map_err(|error| Diagnostic::new(format!("cannot read {shown}: {error}")))?;
    for (name, verb) in PROGRAMS {
        let mut command = Command::new(name);
        command.arg(verb).arg(&absolute);
        match program::output(command, &[]).await {
            Ok(text) => return refuse_empty_files(folder).map(|()| text),
            Err(Fault::Absent) => {}
            Err(Fault::Failed(message)) => {
                let message =
                    message.lines().filter(|line| !line.starts_with("# Warning")).collect::<Vec<_>>().join("\n");
                let mut error = Diagnostic::new(format!("the kustomization in {shown} cannot be built"));
                error.details = match may_quote_secret(&message) {
                    true => vec![format!("what `{name}` says may quote a secret, so it is not shown")],
                    false => program::details(&message),
                };
                return Err(error.hint(format!("try it with `{name} {verb} {shown}`")));
            }
        }
    }
    Err(Diagnostic::new(format!("{shown} is a kustomization, and neither `kustomize` nor `kubectl` is on PATH"))
        .hint("install one of them"))
}

/// Kustomize passes over a file without objects, as a failed `generate > file` leaves it, and what it held would be
/// pruned. Its output does not tell where an object came from, so the file is refused whether it has held any or not.
fn refuse_empty_files(folder: &Path) -> Result<(), Diagnostic> {
    let (mut open, mut seen) = (vec![PathBuf::from(folder)], HashSet::new());
    while let Some(path) = open.pop() {
        // What is no path is remote, or written in place.
        if !path.canonicalize().is_ok_and(|real| seen.insert(real)) {
            continue;
        }
        if documents(&path).is_some_and(|documents| documents.iter().all(is_empty)) {
            return Err(Diagnostic::new("this file holds no objects, and a kustomization names it")
                .at(Place::new(path.display().to_string(), 1, 1))
                .hint("restore it; or, to prune what it held, take it out of the kustomization"));
        }
        for kustomization in FILE_NAMES.iter().filter_map(|name| documents(&path.join(name))).flatten() {
            open.extend(LISTS.iter().flat_map(|key| kustomization[key].items()).map(|entry| path.join(entry.text())));
        }
    }
    Ok(())
}

/// `None` if it is no file of YAML. Kustomize has accepted it, so that is no error here.
fn documents(path: &Path) -> Option<Vec<Value>> {
    let text = path.is_file().then(|| std::fs::read_to_string(path).ok())??;
    Some(parse_output(&text, "").ok()?.documents)
}

/// Every object has a name, so without one this is nothing or a list.
fn is_empty(document: &Value) -> bool {
    document["metadata"]["name"].is_null() && document.items().iter().chain(document["items"].items()).all(is_empty)
}

/// Its errors quote a generator's literals, the text of a patch, and whole objects.
fn may_quote_secret(message: &str) -> bool {
    let message = message.to_lowercase();
    ["\n", "{", "map[", "secret", "kv pairs", "unmarshal"].iter().any(|sign| message.contains(sign))
}
