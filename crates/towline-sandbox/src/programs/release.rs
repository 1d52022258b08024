//! Installing from the projects' own releases, each file checked against its published SHA-256 sum.

use std::fs::{self, File};
use std::io::Seek;
use std::path::Path;

use super::download::download;
use super::program::{Program, is_version};
use crate::error::{Context, Error, Result};
use crate::progress::Progress;

const ETCD: &str = "v3.6.4";
const HELM: &str = "v4.0.0";
const KUSTOMIZE: &str = "v5.7.1";
const SOPS: &str = "v3.13.1";

#[derive(Clone, Debug)]
pub(super) struct Sites {
    pub kubernetes: String,
    pub etcd: String,
    pub helm: String,
    pub kustomize: String,
    pub sops: String,
}

impl Default for Sites {
    fn default() -> Self {
        Self {
            kubernetes: "https://dl.k8s.io/release".into(),
            etcd: "https://github.com/etcd-io/etcd/releases/download".into(),
            helm: "https://get.helm.sh".into(),
            kustomize: "https://github.com/kubernetes-sigs/kustomize/releases/download".into(),
            sops: "https://github.com/getsops/sops/releases/download".into(),
        }
    }
}

/// A published file: the program itself, or a `.tar.gz` that holds it.
struct Asset {
    program: Program,
    folder: String,
    file: String,
    /// The file beside it that has its sum.
    sums: String,
}

impl Sites {
    /// Installs the program into `bin`, with the others of its package.
    pub fn install(
        &self,
        program: Program,
        version: &str,
        bin: &Path,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<()> {
        let assets = self.assets(program, version)?;
        fs::create_dir_all(bin).cannot_at("create", bin)?;
        assets.iter().try_for_each(|asset| asset.install(bin, progress))
    }

    fn assets(&self, program: Program, version: &str) -> Result<Vec<Asset>> {
        let (os, arch) = platform(program)?;
        let one = |folder, file, sums| vec![Asset { program, folder, file, sums }];
        let of_kubernetes = |programs: &[Program]| {
            let folder = format!("{}/v{}/bin/{os}/{arch}", self.kubernetes, self.newest_patch(version)?);
            let asset = |&program: &Program| {
                let file = program.file_name().to_owned();
                Asset { program, folder: folder.clone(), sums: format!("{file}.sha256"), file }
            };
            Ok::<_, Error>(programs.iter().map(asset).collect())
        };
        Ok(match program {
            Program::ApiServer | Program::ControllerManager | Program::Scheduler => {
                of_kubernetes(&[Program::ApiServer, Program::ControllerManager, Program::Scheduler])?
            }
            Program::Kubectl => of_kubernetes(&[Program::Kubectl])?,
            Program::Etcd => {
                one(format!("{}/{ETCD}", self.etcd), format!("etcd-{ETCD}-{os}-{arch}.tar.gz"), "SHA256SUMS".into())
            }
            Program::Helm => {
                let file = format!("helm-{HELM}-{os}-{arch}.tar.gz");
                one(self.helm.clone(), file.clone(), format!("{file}.sha256sum"))
            }
            Program::Kustomize => one(
                format!("{}/kustomize%2F{KUSTOMIZE}", self.kustomize),
                format!("kustomize_{KUSTOMIZE}_{os}_{arch}.tar.gz"),
                "checksums.txt".into(),
            ),
            Program::Sops => one(
                format!("{}/{SOPS}", self.sops),
                format!("sops-{SOPS}.{os}.{arch}"),
                format!("sops-{SOPS}.checksums.txt"),
            ),
        })
    }

    fn newest_patch(&self, version: &str) -> Result<String> {
        if version.split('.').count() == 3 {
            return Ok(version.to_owned());
        }
        let url = format!("{}/stable-{version}.txt", self.kubernetes);
        let newest = fetch_text(&url)?.trim().trim_start_matches('v').to_owned();
        if is_version(&newest) { Ok(newest) } else { Err(Error::new(format!("{url} does not name a version"))) }
    }
}

fn platform(program: Program) -> Result<(&'static str, &'static str)> {
    use std::env::consts::{ARCH, OS};
    let is_client = matches!(program, Program::Kubectl | Program::Helm | Program::Kustomize | Program::Sops);
    let os = match OS {
        "linux" => Some("linux"),
        "macos" if is_client => Some("darwin"),
        _ => None,
    };
    let arch = match ARCH {
        "x86_64" => Some("amd64"),
        "aarch64" => Some("arm64"),
        _ => None,
    };
    os.zip(arch)
        .ok_or_else(|| Error::new(format!("no release of {} to download for {OS} on {ARCH}", program.file_name())))
}

impl Asset {
    fn install(&self, bin: &Path, progress: &mut dyn FnMut(Progress)) -> Result<()> {
        let url = format!("{}/{}", self.folder, self.file);
        progress(Progress::Downloading { url: url.clone() });
        let expected = self.published_sum()?;
        let mut fetched = tempfile::tempfile_in(bin).cannot_at("write in", bin)?;
        let actual = download(&url, &mut fetched)?;
        if !actual.eq_ignore_ascii_case(&expected) {
            return Err(Error::new(format!("{url} has the checksum {actual}, but {expected} was published")));
        }
        fetched.rewind().cannot("read the download")?;

        let path = bin.join(self.program.file_name());
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o755);
        let mut program = options.write(true).create_new(true).open(&path).cannot_at("create", &path)?;
        if !self.file.ends_with(".tar.gz") {
            return std::io::copy(&mut fetched, &mut program).map(drop).cannot_at("write", &path);
        }
        // Only the program's bytes are taken, so no path in the archive is ever written to.
        let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(fetched));
        for entry in archive.entries().cannot("unpack the download")? {
            let mut entry = entry.cannot("unpack the download")?;
            let is_named = entry.path().is_ok_and(|inner| inner.ends_with(self.program.file_name()));
            if is_named && entry.header().entry_type().is_file() {
                return std::io::copy(&mut entry, &mut program).map(drop).cannot_at("write", &path);
            }
        }
        Err(Error::new(format!("{url} holds no {}", self.program.file_name())))
    }

    /// Reads either a bare sum, or lines of a sum and a file name.
    fn published_sum(&self) -> Result<String> {
        let url = format!("{}/{}", self.folder, self.sums);
        let sums = fetch_text(&url)?;
        let sum = sums.lines().find_map(|line| {
            let mut words = line.split_whitespace();
            let sum = words.next().filter(|sum| sum.len() == 64)?;
            words.next().is_none_or(|file| file.trim_start_matches('*') == self.file).then_some(sum)
        });
        sum.map(str::to_owned).ok_or_else(|| Error::new(format!("{url} has no checksum for {}", self.file)))
    }
}

fn fetch_text(url: &str) -> Result<String> {
    let mut body = Vec::new();
    download(url, &mut body)?;
    Ok(String::from_utf8_lossy(&body).into_owned())
}
