//! Finding the programs that a sandbox runs, and installing those that are missing.

mod conda;
mod download;
mod program;
mod release;
#[cfg(test)]
#[cfg(unix)]
mod tests;

use std::path::{Path, PathBuf};
use std::process::Command;

pub use self::program::Program;
use self::program::is_version;
use crate::error::{Context, Error, Result};
use crate::folder::{self, path_setting};
use crate::progress::Progress;

/// The version that is installed unless another is asked for.
pub const DEFAULT_KUBERNETES: &str = "1.34";

/// Written last, so that an install that was cut short is never used.
const COMPLETE: &str = ".complete";

/// Where programs are looked for: a chosen folder, then `PATH`, then the cache, which is filled on demand.
#[derive(Clone, Debug)]
pub struct Programs {
    chosen: Option<PathBuf>,
    path: Vec<PathBuf>,
    cache: PathBuf,
    /// Set only if a version was asked for. Otherwise any version on `PATH` will do.
    kubernetes: Option<String>,
    sites: release::Sites,
}

impl Programs {
    /// Reads `TOWLINE_SANDBOX_BIN`, `TOWLINE_SANDBOX_KUBERNETES`, `PATH` and `XDG_CACHE_HOME`.
    pub fn from_env() -> Result<Self, Error> {
        let chosen = path_setting("TOWLINE_SANDBOX_BIN");
        if let Some(chosen) = chosen.as_ref().filter(|chosen| !chosen.is_dir()) {
            return Err(Error::setting(format!("TOWLINE_SANDBOX_BIN is {}, which is not a folder", chosen.display()))
                .hint("name the folder that holds etcd and kube-apiserver, or unset it to have them installed"));
        }
        let cache = folder::user_folder("XDG_CACHE_HOME", ".cache")?.join("programs");
        let programs = Self {
            chosen,
            path: std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect(),
            cache: std::path::absolute(&cache).cannot_at("locate", &cache)?,
            kubernetes: None,
            sites: release::Sites::default(),
        };
        match std::env::var_os("TOWLINE_SANDBOX_KUBERNETES").filter(|version| !version.is_empty()) {
            Some(version) => programs.kubernetes(&version.to_string_lossy()),
            None => Ok(programs),
        }
    }

    /// Asks for a version such as `1.33` or `1.33.4`. Programs on `PATH` that have another are passed over.
    pub fn kubernetes(self, version: &str) -> Result<Self, Error> {
        let number = version.strip_prefix('v').unwrap_or(version);
        if !is_version(number) {
            return Err(Error::setting(format!("`{version}` is not a Kubernetes version"))
                .hint(format!("set TOWLINE_SANDBOX_KUBERNETES to one such as {DEFAULT_KUBERNETES}")));
        }
        Ok(Self { kubernetes: Some(number.to_owned()), ..self })
    }

    /// The version of Kubernetes that would be installed.
    pub fn kubernetes_version(&self) -> &str {
        self.kubernetes.as_deref().unwrap_or(DEFAULT_KUBERNETES)
    }

    /// The program's absolute path, after installing it if need be. Safe to call from several processes at once.
    pub fn find(&self, program: Program, progress: &mut dyn FnMut(Progress)) -> Result<PathBuf, Error> {
        let name = program.file_name();
        let chosen = executables(self.chosen.as_slice(), name).next();
        match chosen.or_else(|| executables(&self.path, name).find(|path| self.has_wanted_version(program, path))) {
            Some(path) => std::path::absolute(&path).cannot_at("locate", &path),
            None => self.cached(program, progress),
        }
    }

    fn has_wanted_version(&self, program: Program, path: &Path) -> bool {
        let (Some(wanted), Some(arguments)) = (&self.kubernetes, program.kubernetes_version_arguments()) else {
            return true;
        };
        let output = Command::new(path).args(arguments).output().map(|output| output.stdout).unwrap_or_default();
        let output = String::from_utf8_lossy(&output);
        let reported = output.split_whitespace().find_map(|word| word.strip_prefix('v'));
        let rest = reported.and_then(|reported| reported.strip_prefix(wanted.as_str()));
        rest.is_some_and(|rest| !rest.starts_with(|next: char| next.is_ascii_digit()))
    }

    fn cached(&self, program: Program, progress: &mut dyn FnMut(Progress)) -> Result<PathBuf> {
        let version = program.kubernetes_version_arguments().map(|_| self.kubernetes_version());
        let named =
            |separator: &str| [program.package()].into_iter().chain(version).collect::<Vec<_>>().join(separator);
        let prefix = self.cache.join(named("-"));
        let path = prefix.join("bin").join(program.file_name());
        let is_installed = || prefix.join(COMPLETE).exists() && is_executable(&path);
        if is_installed() {
            return Ok(path);
        }
        let _turn = folder::lock(&self.cache.join("install.lock"), progress)?;
        if !is_installed() {
            self.install(program, &named("="), &prefix, progress)?;
            std::fs::write(prefix.join(COMPLETE), "").cannot_at("write in", &prefix)?;
        }
        Ok(path)
    }

    /// Tries each way in turn. If all fail, the error tells of each.
    fn install(&self, program: Program, spec: &str, prefix: &Path, progress: &mut dyn FnMut(Progress)) -> Result<()> {
        let name = program.file_name();
        let mut failure = Error::new(format!("cannot find or install {name}")).hint(format!(
            "put {name} on PATH or in the folder that TOWLINE_SANDBOX_BIN names, or install micromamba and try again"
        ));
        let installers = conda::INSTALLERS.iter().filter_map(|installer| executables(&self.path, installer).next());
        for installer in installers.map(Some).chain([None]) {
            if prefix.exists() {
                std::fs::remove_dir_all(prefix).cannot_at("remove", prefix)?;
            }
            let outcome = match installer {
                Some(installer) => conda::install(&installer, spec, prefix, progress),
                None => self.sites.install(program, self.kubernetes_version(), &prefix.join("bin"), progress),
            };
            match outcome {
                Ok(()) if is_executable(&prefix.join("bin").join(name)) => return Ok(()),
                Ok(()) => failure.details.push(format!("{spec} was installed, but has no {name}")),
                Err(error) => {
                    failure.details.push(error.message);
                    failure.details.extend(error.details.iter().map(|line| format!("  {line}")));
                }
            }
        }
        Err(failure)
    }
}

fn executables<'a>(folders: &'a [PathBuf], name: &'a str) -> impl Iterator<Item = PathBuf> + 'a {
    let named = folders.iter().filter(|folder| !folder.as_os_str().is_empty());
    named.map(move |folder| folder.join(format!("{name}{}", std::env::consts::EXE_SUFFIX))).filter(|p| is_executable(p))
}

fn is_executable(path: &Path) -> bool {
    let Ok(metadata) = path.metadata() else { return false };
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&metadata) & 0o111 == 0 {
        return false;
    }
    metadata.is_file()
}
