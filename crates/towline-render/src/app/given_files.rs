//! The files that the command line names.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use crate::Diagnostic;
use crate::yaml::{Mark, Node, Source};

/// What pipes such as `<(...)` held. One can be read only once, and the app is loaded for each environment.
#[derive(Clone, Default)]
pub(crate) struct Pipes(Arc<Mutex<HashMap<PathBuf, Vec<u8>>>>);

impl Pipes {
    /// Opens a file or a pipe.
    pub fn open(&self, path: &Path) -> Result<Arc<Source>, Diagnostic> {
        if path.is_file() {
            return Source::open(path);
        }
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !known.contains_key(path) {
            known.insert(path.into(), Source::bytes(path)?);
        }
        Source::decode(&path.display().to_string(), &known[path])
    }
}

/// A file of Helm's or kustomize's means something only together with its folder.
pub(super) fn refuse_part_of_folder(source: &Arc<Source>) -> Result<(), Diagnostic> {
    let what = match Path::new(&source.path).file_name().and_then(|name| name.to_str()) {
        Some("Chart.yaml") => "a Helm chart",
        Some("kustomization.yaml" | "kustomization.yml" | "Kustomization") => "a kustomization",
        _ => return Ok(()),
    };
    Err(Mark::start(source).error(format!("this file is part of {what}")).hint("name its folder instead"))
}

/// A Compose file has `services` and `volumes` too, and so would pass for a description with many mistakes.
pub(super) fn refuse_compose(document: &Node) -> Result<(), Diagnostic> {
    let runs = |(_, service): (_, &Node)| service.get("image").or(service.get("build")).is_some();
    match document.get("services") {
        Some(services) if services.entries().any(runs) && document.get("workloads").is_none() => {
            let error = services.key_mark.error("this is a Docker Compose file, and no description or manifest");
            Err(error.hint("write a towline.yaml with `towline init`, and list each service under `workloads`"))
        }
        _ => Ok(()),
    }
}
