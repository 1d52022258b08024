//! The private folder that holds one cluster's credentials, data and logs.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Context, Error, Result};
use crate::progress::Progress;

/// Only a folder with this file in it is ever emptied.
const MARKER: &str = ".towline-sandbox";

#[derive(Clone, Debug)]
pub(crate) struct Folder(PathBuf);

impl Folder {
    pub fn new(path: PathBuf) -> Self {
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub fn log(&self, program: &str) -> PathBuf {
        self.file(&format!("{program}.log"))
    }

    pub fn is_ours(&self) -> bool {
        self.file(MARKER).exists()
    }

    pub fn create(&self) -> Result<()> {
        if fs::remove_dir(&self.0).is_err() && self.0.exists() {
            return Err(Error::setting(format!("{} exists and is not a sandbox", self.0.display()))
                .hint("set TOWLINE_SANDBOX_DIR to an empty folder"));
        }
        let mut builder = fs::DirBuilder::new();
        builder.recursive(false);
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.create(&self.0).cannot_at("create", &self.0)?;
        self.write(MARKER, "")
    }

    /// The marker goes last, so that a removal that is cut short can be finished later.
    pub fn remove(&self) -> Result<()> {
        if !self.is_ours() {
            return Ok(());
        }
        for entry in fs::read_dir(&self.0).cannot_at("read", &self.0)? {
            let path = entry.cannot_at("read", &self.0)?.path();
            if !path.ends_with(MARKER) {
                let removed = if path.is_dir() { fs::remove_dir_all(&path) } else { fs::remove_file(&path) };
                removed.cannot_at("remove", &path)?;
            }
        }
        fs::remove_dir_all(&self.0).cannot_at("remove", &self.0)
    }

    /// Writes a file that only its owner can read, and that nobody sees half written.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<()> {
        let path = self.file(name);
        let draft = tempfile::NamedTempFile::new_in(&self.0).cannot_at("write", &path)?;
        fs::write(&draft, content).cannot_at("write", &path)?;
        draft.into_temp_path().persist(&path).cannot_at("write", &path)
    }

    pub fn write_json(&self, name: &str, value: &impl Serialize) -> Result<()> {
        self.write(name, serde_json::to_vec_pretty(value).cannot_at("write", &self.file(name))?)
    }

    pub fn read_json<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let path = self.file(name);
        match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            // A machine that loses power can leave a file empty; it then says nothing.
            content => Ok(serde_json::from_slice(&content.cannot_at("read", &path)?).ok()),
        }
    }
}

/// Takes a lock that lasts until the file is closed, which a crash does too.
pub(crate) fn lock(path: &Path, progress: &mut dyn FnMut(Progress)) -> Result<File> {
    if let Some(parent) = path.parent() {
        fs::create_dir_all(parent).cannot_at("create", parent)?;
    }
    let file = File::options().create(true).append(true).open(path).cannot_at("open", path)?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => {
            progress(Progress::WaitingForAnother);
            file.lock().cannot_at("lock", path)?;
        }
        taken => taken.cannot_at("lock", path)?,
    }
    Ok(file)
}

pub(crate) fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// The value of an environment variable that holds a path. An empty one counts as unset.
pub(crate) fn path_setting(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Towline's folder under an XDG base directory.
pub(crate) fn user_folder(variable: &str, under_home: &str) -> Result<PathBuf> {
    let base = path_setting(variable).or_else(|| Some(std::env::home_dir()?.join(under_home)));
    base.map(|base| base.join("towline")).ok_or_else(|| {
        Error::setting("there is no home folder for the sandbox's files").hint(format!("set {variable}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_of_the_users_is_neither_taken_nor_emptied() {
        let root = tempfile::tempdir().unwrap();
        fs::write(root.path().join("notes.txt"), "mine").unwrap();
        let folder = Folder::new(root.path().to_owned());

        assert!(folder.create().unwrap_err().message.contains("is not a sandbox"));
        folder.remove().unwrap();
        assert_eq!(fs::read_to_string(root.path().join("notes.txt")).unwrap(), "mine");
    }
}
