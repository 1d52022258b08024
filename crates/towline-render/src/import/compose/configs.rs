//! Configs, secrets and other files in a container.

use std::collections::BTreeMap;
use std::io::{self, Read as _};
use std::path::Path;

use super::credentials::{by_context, is_secret_name};
use super::keys::Key;
use super::template::{Piece, Variable};
use super::text::joined;
use super::{Importer, paths};
use crate::import::{Tree, app_name};
use crate::limits;

const SECRET_EXTENSIONS: [&str; 6] = ["env", "key", "p12", "pfx", "jks", "keystore"];

/// The `files` of a workload, with their sizes.
#[derive(Default)]
pub(super) struct Files(BTreeMap<String, (Tree, usize)>);

impl Files {
    pub fn has_room(&self, bytes: u64) -> bool {
        self.0.values().map(|(_, size)| *size as u64).sum::<u64>().saturating_add(bytes) <= limits::DATA_BYTES as u64
    }

    pub fn add(&mut self, key: &Key, target: &str, file: Tree, size: usize) {
        let stored = |path: &str| path.replace(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '-' | '.'), "_");
        if target.len() > 253 || self.0.keys().any(|other| other != target && stored(other) == stored(target)) {
            return key.leave_out(&format!("the path {target} is too long for `files`, or too much like another"));
        }
        self.0.insert(target.into(), (file, size));
    }

    /// Drops the files at or below a path.
    pub fn hide(&mut self, path: &str) {
        self.0.retain(|target, _| !Path::new(target).starts_with(path));
    }

    pub fn into_tree(self) -> Tree {
        self.0.into_iter().map(|(target, (file, _))| (target, file)).collect()
    }
}

/// Reads just enough of a large file to tell that it is too large.
pub(super) fn read(path: &Path) -> io::Result<Vec<u8>> {
    // A pipe or a device might never end.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is no plain file"));
    }
    let mut content = Vec::new();
    std::fs::File::open(path)?.take(limits::DATA_BYTES as u64 + 1).read_to_end(&mut content)?;
    Ok(content)
}

fn is_executable(path: &Path) -> bool {
    #[cfg(unix)]
    return path.metadata().is_ok_and(|file| std::os::unix::fs::PermissionsExt::mode(&file.permissions()) & 0o100 != 0);
    #[cfg(not(unix))]
    return path.extension().is_some_and(|extension| extension == "sh");
}

impl Importer<'_> {
    /// An entry of `files`. A secret one is copied to the private folder, and another stays where it is.
    pub(super) fn file(&mut self, path: &Path, content: &[u8], is_secret: bool) -> Tree {
        let (name, text) = (path.file_name().unwrap_or_default().to_string_lossy(), String::from_utf8_lossy(content));
        let is_secret = is_secret
            || is_secret_name(&name)
            || name.split('.').skip(1).any(|extension| SECRET_EXTENSIONS.contains(&extension))
            || !by_context(&text).is_empty()
            || !self.credentials.repeated(&text).is_empty();
        let file = match self.paths.relative(path) {
            _ if content.is_empty() => Tree::default().with("content", ""),
            relative if is_secret => self.private_file(&relative, &name, content),
            relative => Tree::default().with("from", relative),
        };
        file.with("mode", is_executable(path).then_some("0755"))
    }

    fn private_file(&mut self, origin: &str, name: &str, content: &[u8]) -> Tree {
        let copy = self.copies.entry(origin.into());
        let copy = copy.or_insert_with(|| self.import.add_private_file(&format!("files/{name}"), content));
        Tree::default().with("from", copy.as_str()).with("secret", true)
    }

    pub(super) fn configs(&mut self, service: &Key, files: &mut Files, workload: &mut Tree) {
        for (section, folder, source_key) in [("configs", "", "config"), ("secrets", "/run/secrets", "secret")] {
            for key in service.get(section).children() {
                let name = key.get("source").text().unwrap_or_default();
                let target = key.get("target").text().unwrap_or(name.clone());
                let target = if target.starts_with('/') { target } else { format!("{folder}/{target}") };
                let Some(target) = paths::in_container(&target) else {
                    key.leave_out("nothing can be mounted at this path");
                    continue;
                };
                let declared = self.root.get(section).get(&name);
                let object = app_name(&declared.get("name").text().unwrap_or(name));
                if declared.get("external").is_true() {
                    let mount = Tree::default().with(source_key, object.as_str()).with("subPath", object.as_str());
                    workload.at("mounts").set(&target, mount);
                    let kind = if section == "secrets" { "Secret" } else { "ConfigMap" };
                    let hint = format!("create {kind}/{object} with the key `{object}` before the first plan");
                    declared.to_do("it is external, so its content is not known", &hint);
                } else if let Some((file, size)) = self.declared_file(&declared, section == "secrets") {
                    if !files.has_room(size as u64) {
                        self.refuse(
                            &key,
                            "the service's files are more than the 1 MiB that fit",
                            "put some in the image",
                        );
                    }
                    files.add(&key, &target, file.with("mode", mode(&key)), size);
                }
            }
        }
    }

    fn declared_file(&mut self, declared: &Key, is_secret: bool) -> Option<(Tree, usize)> {
        if let Some(path) = declared.get("file").text() {
            let content = read(Path::new(&path)).map_err(|error| {
                let problem = format!("cannot read {path}: {error}");
                self.refuse(&declared.get("file"), &problem, "put the file there, as Compose needs it too");
            });
            return content.ok().map(|content| (self.file(Path::new(&path), &content, is_secret), content.len()));
        }
        let (content, variable) = (declared.get("content"), declared.get("environment"));
        let (key, parts) = match variable.text() {
            Some(name) => {
                let Some(value) = self.project.variables.get(&name) else {
                    self.refuse(&variable, &format!("{name} is not set"), "set it in `.env` or in the environment");
                    return None;
                };
                content.accept();
                let piece = Piece::Variable(Variable::named(&name));
                (&variable, self.parts(&variable, &[piece], value))
            }
            None => (&content, self.scalar(&content).unwrap_or_default()),
        };
        let (text, parts) = (joined(&parts), self.mark_secrets(parts, Vec::new(), ""));
        let file = match (!is_secret).then(|| self.plain(key, &parts)).flatten() {
            Some(text) => Tree::default().with("content", text),
            None if text.is_empty() => Tree::default().with("content", ""),
            None => {
                self.variables.followed.retain(|(path, _)| *path != key.path);
                self.private_file(&format!("\0{declared}"), declared.name(), text.as_bytes())
            }
        };
        Some((file, text.len()))
    }
}

/// A file belongs to root here, so the owner that Compose would give it could not read it under a narrow mode.
fn mode(key: &Key) -> Option<String> {
    let mode = key.get("mode");
    let bits = match mode.value.as_u64() {
        Some(bits) => bits,
        None => u64::from_str_radix(mode.value.as_str()?, 8).ok()?,
    };
    if key.get("uid").exists() || key.get("gid").exists() {
        mode.leave_out("the file belongs to root, so the usual mode keeps it readable for its owner in Compose");
        return None;
    }
    mode.accept();
    Some(format!("{:04o}", bits & 0o777))
}
