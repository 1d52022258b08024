//! A folder of generated files, which may also hold somebody else's.
//!
//! An index in the folder names the files that we wrote. Only those are ever replaced or removed.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, ErrorKind, Write as _};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::json;
use towline_render::Diagnostic;

use crate::failure::Failure;
use crate::ui::{Ui, counted};

/// It has no `.json` ending, so that tools which read the folder do not take it for a manifest.
const INDEX: &str = ".towline-files";

pub struct File {
    /// Relative, with `/` between its parts.
    pub name: String,
    pub content: Vec<u8>,
    /// Readable by its owner alone.
    pub is_private: bool,
}

#[derive(Serialize, Deserialize)]
struct Index {
    writer: String,
    files: BTreeSet<String>,
}

/// Makes `files` the only ones in `folder` that `writer` has written, and says so.
pub fn write(ui: &Ui, folder: &Path, writer: &str, files: &[File]) -> Result<(), Failure> {
    let earlier = earlier_files(folder, writer)?;
    let names: BTreeSet<_> = files.iter().map(|file| file.name.clone()).collect();
    earlier.union(&names).try_for_each(|name| check_inside(folder, name))?;
    if let Some(foreign) = names.difference(&earlier).find(|name| folder.join(name).symlink_metadata().is_ok()) {
        return Err(Diagnostic::new(format!(
            "{} exists, and Towline did not write it",
            folder.join(foreign).display()
        ))
        .hint("move it away, or choose another folder; nothing was written")
        .into());
    }
    let stale: Vec<_> = earlier.difference(&names).collect();
    let save_index = |files: BTreeSet<String>| {
        let content = format!("{:#}\n", json!(Index { writer: writer.into(), files })).into();
        replace(folder, &File { name: INDEX.into(), content, is_private: false })
    };
    // The index learns of a file before it exists and forgets it after it is gone, so an interruption orphans none.
    save_index(&earlier | &names)
        .and_then(|()| files.iter().try_for_each(|file| replace(folder, file)))
        .and_then(|()| stale.iter().try_for_each(|name| remove(&folder.join(name))))
        .and_then(|()| save_index(names.clone()))
        .map_err(|error| Failure::system(&format!("write to {}", folder.display()), &error))?;
    if ui.json() {
        ui.print_json(&json!({"written": names, "removed": stale}));
    } else {
        let removed = if stale.is_empty() { String::new() } else { format!(", and removed {}", stale.len()) };
        ui.print(&format!("Wrote {} to {}{removed}.", counted(names.len(), "file"), folder.display()));
    }
    Ok(())
}

fn earlier_files(folder: &Path, writer: &str) -> Result<BTreeSet<String>, Diagnostic> {
    let path = folder.join(INDEX);
    let index = match fs::read(&path).and_then(|json| Ok(serde_json::from_slice::<Index>(&json)?)) {
        Ok(index) => index,
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(BTreeSet::new()),
        Err(error) => {
            return Err(Diagnostic::new(format!("cannot read {}: {error}", path.display()))
                .hint("restore it, or choose an empty folder"));
        }
    };
    if index.writer != writer {
        return Err(Diagnostic::new(format!("{} holds the output of `{}`", folder.display(), index.writer))
            .hint("choose another folder, or empty this one"));
    }
    Ok(index.files)
}

/// The index may have been edited, and a subfolder may be a link to somewhere else.
fn check_inside(folder: &Path, name: &str) -> Result<(), Diagnostic> {
    let is_plain = name.split('/').all(|part| !["", ".", ".."].contains(&part) && !part.contains(['\\', ':']));
    let parents = Path::new(name).ancestors().skip(1).filter(|parent| !parent.as_os_str().is_empty());
    if !is_plain || parents.into_iter().any(|parent| folder.join(parent).is_symlink()) {
        return Err(Diagnostic::new(format!("{name:?} would lie outside {}", folder.display()))
            .hint("choose an empty folder; nothing was written"));
    }
    Ok(())
}

/// A new file rather than new content, so that no link is followed and no wider permission is inherited.
fn replace(folder: &Path, file: &File) -> io::Result<()> {
    let path = folder.join(&file.name);
    fs::create_dir_all(path.parent().unwrap_or(folder))?;
    let draft = folder.join(format!("{INDEX}.new"));
    remove(&draft)?;
    let mut options = fs::OpenOptions::new();
    options.write(true).create_new(true);
    if file.is_private {
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    }
    options.open(&draft)?.write_all(&file.content)?;
    fs::rename(draft, path)
}

fn remove(path: &Path) -> io::Result<()> {
    fs::remove_file(path).or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
