//! A chart with some files added or replaced, for what `helm template` has no flag for. The chart itself stays as it is.

use std::io;
use std::path::{Path, PathBuf};

use towline_render::Release;

use super::archive::{self, Files};
use super::notes;
use super::package::Package;

/// Helm renders the deepest templates first, and all share one map as `.Release`.
const DEPTH_OF_FIRST: usize = 24;

pub(super) struct Overlay {
    pub path: PathBuf,
    /// It goes when this is dropped.
    _folder: Option<tempfile::TempDir>,
}

/// The templates that tell the chart of its release, and that print its notes.
///
/// `helm template` always says revision 1. Given a cluster, it is also told that it upgrades, since for an install it
/// would read every object and refuse those that exist.
pub(super) fn added_templates(package: &Package, release: &Release, is_connected: bool) -> Files {
    let mut facts = Vec::new();
    if is_connected && !release.is_upgrade {
        facts.extend([("IsInstall", "true".into()), ("IsUpgrade", "false".into())]);
    }
    if package.uses.revision && release.revision != 1 {
        facts.push(("Revision", release.revision.to_string()));
    }
    let set = |(key, value): &(&str, String)| format!("{{{{ $_ := set .Release \"{key}\" {value} }}}}");
    let first = rendered_first("release.yaml");
    let release = (!facts.is_empty()).then(|| (first, String::from_iter(facts.iter().map(set)).into()));
    release.into_iter().chain(package.has_notes.then(|| (notes::PATH.into(), notes::TEMPLATE.into()))).collect()
}

pub(super) fn rendered_first(name: &str) -> String {
    format!("templates/{}{name}", "towline/".repeat(DEPTH_OF_FIRST))
}

/// The files that call `now` or ask for APIs, rewritten.
pub(super) fn rewritten(package: &Package, rewrite: &impl Fn(&str) -> String) -> io::Result<Files> {
    fn file(content: &[u8], rewrite: &impl Fn(&str) -> String) -> io::Result<Vec<u8>> {
        let Some(mut files) = archive::is_packed(content).then(|| archive::unpack(content).ok()).flatten() else {
            return Ok(str::from_utf8(content).map_or(content.into(), |text| rewrite(text).into()));
        };
        for (_, content) in files.iter_mut().filter(|(name, content)| !archive::is_packed(content) || is_subchart(name))
        {
            *content = file(content, rewrite)?;
        }
        archive::pack(&files)
    }
    package.to_rewrite.iter().map(|(name, content)| Ok((name.clone(), file(content, rewrite)?))).collect()
}

pub(super) fn is_subchart(name: &str) -> bool {
    name.starts_with("charts/") && name.ends_with(".tgz")
}

impl Overlay {
    pub fn new(chart: &Path, changed: Files) -> io::Result<Self> {
        if changed.is_empty() {
            return Ok(Self { path: chart.into(), _folder: None });
        }
        let mut folder = tempfile::Builder::new();
        #[cfg(unix)]
        folder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = folder.tempdir()?;
        let path = folder.path().join(if chart.is_dir() { "chart" } else { "chart.tgz" });
        if chart.is_dir() {
            for (name, content) in changed {
                let file = path.join(name);
                file.parent().map_or(Ok(()), std::fs::create_dir_all)?;
                std::fs::write(file, content)?;
            }
            link_the_rest(chart, &path)?;
        } else {
            let mut files = archive::unpack(&std::fs::read(chart)?)?;
            files.extend(changed);
            std::fs::write(&path, archive::pack(&files)?)?;
        }
        Ok(Self { path, _folder: Some(folder) })
    }
}

/// With links, nothing that lies beside a chart is copied, and Helm applies `.helmignore` as it always does.
fn link_the_rest(from: &Path, to: &Path) -> io::Result<()> {
    for entry in from.read_dir()? {
        let name = entry?.file_name();
        let (original, link) = (from.join(&name), to.join(&name));
        if !link.exists() {
            #[cfg(unix)]
            std::os::unix::fs::symlink(original, link)?;
            // Windows lets few users make links.
            #[cfg(not(unix))]
            match original.is_dir() {
                true => std::fs::create_dir(&link).and_then(|()| link_the_rest(&original, &link))?,
                false => _ = std::fs::copy(original, link)?,
            }
        } else if link.is_dir() && original.is_dir() {
            link_the_rest(&original, &link)?;
        }
    }
    Ok(())
}
