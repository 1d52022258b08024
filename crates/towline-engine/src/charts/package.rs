//! What can be told from a chart's files without rendering it.

use std::io::{self, Read as _};
use std::path::{Path, PathBuf};

use ring::digest::{Context, SHA256};
use towline_render::Diagnostic;

const PARTS: [&str; 6] = ["Chart.yaml", "values.yaml", "templates", "charts", "crds", "files"];
/// Deeper than any chart, so that a loop of links ends.
const DEPTH: usize = 32;
/// Helm itself refuses a chart that unpacks to more.
const UNPACKED_BYTES: u64 = 100 << 20;

pub(super) struct Package {
    pub digest: String,
    /// Whether any template may call `lookup`.
    pub may_look_up: bool,
}

impl Package {
    pub fn read(path: &Path) -> Result<Self, Diagnostic> {
        let (mut digest, mut may_look_up) = (Context::new(&SHA256), false);
        let mut visit = |file: &Path, bytes: &[u8]| {
            let name = file.strip_prefix(path).unwrap_or(file).to_string_lossy().replace('\\', "/");
            digest.update(format!("{name}\0{}\0", bytes.len()).as_bytes());
            digest.update(bytes);
            may_look_up = may_look_up || mentions_lookup(bytes);
        };
        let read = parts(path).and_then(|parts| parts.iter().try_for_each(|part| walk(part, 0, &mut visit)));
        read.map_err(|error| {
            Diagnostic::new(format!("cannot read the chart {}: {error}", path.display()))
                .hint("check the path and its permissions")
        })?;
        Ok(Self { digest: hex::encode(digest.finish()), may_look_up })
    }
}

/// What a render may read. A folder also holds what must not count as a new chart, such as a README or a saved plan,
/// so beyond Helm's own names only those count that a template quotes.
fn parts(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let (folder, mut templates) = (path.join("templates"), String::new());
    if folder.is_dir() {
        walk(&folder, 0, &mut |_, bytes| templates.push_str(&String::from_utf8_lossy(bytes)))?;
    }
    let mut parts = children(path)?;
    parts.retain(|part| {
        let name = part.file_name().unwrap_or_default().to_string_lossy();
        PARTS.contains(&&*name) || ['"', '/'].iter().any(|end| templates.contains(&format!("\"{name}{end}")))
    });
    Ok(parts)
}

fn children(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut children = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    children.retain(|child| !child.file_name().is_some_and(|name| name.to_string_lossy().starts_with('.')));
    children.sort();
    Ok(children)
}

fn walk(path: &Path, depth: usize, visit: &mut impl FnMut(&Path, &[u8])) -> io::Result<()> {
    if !path.is_dir() {
        visit(path, &std::fs::read(path)?);
        return Ok(());
    }
    if depth == DEPTH {
        return Err(io::Error::other("its folders are nested too deeply"));
    }
    children(path)?.iter().try_for_each(|child| walk(child, depth + 1, visit))
}

/// Errs towards yes: an archive inside an archive is not opened.
fn mentions_lookup(bytes: &[u8]) -> bool {
    let has = |bytes: &[u8], word: &str| String::from_utf8_lossy(bytes).contains(word);
    if !bytes.starts_with(&[0x1f, 0x8b]) {
        return has(bytes, "lookup");
    }
    let mut unpacked = Vec::new();
    let read = flate2::read::MultiGzDecoder::new(bytes).take(UNPACKED_BYTES).read_to_end(&mut unpacked);
    read.is_err() || has(&unpacked, "lookup") || has(&unpacked, ".tgz\0")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_files_that_a_render_may_read_make_a_new_chart() {
        let folder = tempfile::tempdir().unwrap();
        let after_writing = |name: &str, text: &str| {
            let path = folder.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).and_then(|()| std::fs::write(path, text)).unwrap();
            Package::read(folder.path()).unwrap()
        };
        let first = after_writing("templates/a.yaml", r#"{{ .Files.Get "sql/up.sql" }}"#);
        let with_readme = after_writing("README.md", "lookup");
        assert_eq!((&with_readme.digest, with_readme.may_look_up), (&first.digest, false));
        assert_ne!(after_writing("sql/up.sql", "select 1").digest, first.digest);
        assert!(after_writing("charts/db/templates/b.yaml", "{{ lookup }}").may_look_up);
    }
}
