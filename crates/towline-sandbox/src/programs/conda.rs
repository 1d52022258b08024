//! Installing a package from conda-forge.

use std::path::Path;
use std::process::{Command, Stdio};

use crate::error::{Context, Error, Result};
use crate::progress::Progress;

pub(super) const INSTALLERS: [&str; 3] = ["micromamba", "mamba", "conda"];

pub(super) fn install(installer: &Path, spec: &str, prefix: &Path, progress: &mut dyn FnMut(Progress)) -> Result<()> {
    let name = installer.file_name().unwrap_or_default().to_string_lossy().into_owned();
    progress(Progress::Installing { package: spec.to_owned(), installer: name.clone() });
    let output = Command::new(installer)
        .args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"])
        .arg(prefix)
        .arg(spec)
        .stdin(Stdio::null())
        .output()
        .cannot_at("run", installer)?;
    if output.status.success() {
        return Ok(());
    }
    Err(Error::new(format!("{name} could not install {spec} ({})", output.status))
        .quoting(&[output.stdout, output.stderr].concat()))
}
