//! Paths on this machine, and paths in a container.

use std::path::{Component, Path, PathBuf};

use crate::{Diagnostic, names};

pub(super) struct Paths {
    /// The git repository that holds the Compose file, or else its folder. Nothing outside is read for a bind mount.
    project: PathBuf,
    out: PathBuf,
}

/// The path without links, even if its last parts do not exist.
fn real(path: &Path) -> PathBuf {
    let mut real = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => _ = real.pop(),
            part => real.push(part),
        }
        real = real.canonicalize().unwrap_or(real);
    }
    real
}

impl Paths {
    pub fn new(file: &Path, out: &Path) -> Result<Self, Diagnostic> {
        let absolute = |path: &Path| {
            std::path::absolute(path)
                .map_err(|error| Diagnostic::new(format!("cannot find {}: {error}", path.display())))
        };
        let folder = real(absolute(file)?.parent().unwrap_or(file));
        let home = std::env::home_dir().map(|home| real(&home));
        let is_repository = |folder: &&Path| folder.join(".git").exists() && Some(*folder) != home.as_deref();
        let project = folder.ancestors().find(is_repository).unwrap_or(&folder).to_owned();
        Ok(Self { project, out: real(&absolute(out)?) })
    }

    pub fn is_in_project(&self, path: &Path) -> bool {
        real(path).starts_with(&self.project)
    }

    /// The path as the description names it. A link at its end stays, since it may later lead elsewhere.
    pub fn relative(&self, path: &Path) -> String {
        let path =
            path.parent().zip(path.file_name()).map_or_else(|| real(path), |(folder, name)| real(folder).join(name));
        let shared = path.components().zip(self.out.components()).take_while(|(one, other)| one == other).count();
        let up = self.out.components().skip(shared).map(|_| "..".into());
        let parts = Vec::from_iter(up.chain(path.iter().skip(shared).map(|part| part.to_string_lossy())));
        match parts.join("/") {
            _ if shared == 0 => path.display().to_string(),
            path if path.is_empty() => ".".into(),
            // A program would take it for a flag.
            path if path.starts_with('-') => format!("./{path}"),
            path => path,
        }
    }
}

/// A path in a container as Kubernetes wants it. `None` for the root, where nothing can be mounted.
pub(super) fn in_container(path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        match part {
            ".." => _ = parts.pop(),
            part => parts.push(part),
        }
    }
    Some(format!("/{}", parts.join("/"))).filter(|path| names::mount_path(path).is_ok())
}
