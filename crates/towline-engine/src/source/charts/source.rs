//! Finds a chart on this machine, downloading it once if it is remote.

use std::path::{Path, PathBuf};

use ring::digest::{SHA256, digest};
use towline_render::{ChartSource, Diagnostic, yaml};

use super::helm;
use super::lock::{self, Pin, Requested};
use crate::cluster::is_loopback;
use crate::source::program;

/// An absolute path, which `helm` cannot mistake for a name in a repository.
pub(super) async fn locate(source: &ChartSource, warnings: &mut Vec<Diagnostic>) -> Result<PathBuf, Diagnostic> {
    let (wanted, lock) = match source {
        ChartSource::Local(path) => return std::path::absolute(path).map_err(|error| cannot("find", path, &error)),
        ChartSource::Remote { chart, repo, version, lock, .. } => {
            (Requested { chart: chart.clone(), repo: repo.clone(), requested: version.clone() }, lock)
        }
        other => return Err(Diagnostic::new(format!("this engine cannot fetch {other:?}"))),
    };
    let cached = |hex: &str| cache().map(|folder| folder.join(format!("{hex}.tgz")));
    let pinned = lock::read(lock)?.into_iter().find(|pin| pin.wanted == wanted);
    if let Some(hex) = pinned.as_ref().and_then(Pin::hex) {
        let path = cached(hex)?;
        if std::fs::read(&path).is_ok_and(|bytes| sum(&bytes) == hex) {
            return Ok(path);
        }
    }
    let bytes = pull(&wanted, pinned.as_ref().map(|pin| &pin.version).or(wanted.requested.as_ref())).await?;
    let hex = sum(&bytes);
    if let Some(pin) = pinned.as_ref().filter(|pin| pin.hex() != Some(&hex)) {
        let message = format!("chart {} {} is not the one that {} pins", wanted.chart, pin.version, lock.display());
        return Err(Diagnostic::new(message)
            .detail(format!("pinned:     {}", pin.digest))
            .detail(format!("downloaded: sha256:{hex}"))
            .hint("find out why it was published again; to accept it, remove its entry from the lock file"));
    }
    let path = cached(&hex)?;
    lock::replace(&path, &bytes).map_err(|error| cannot("write", &path, &error))?;
    if pinned.is_none() {
        let pin = Pin { version: version_of(&path).await?, wanted, digest: format!("sha256:{hex}") };
        if let Err(why) = lock::add(lock, pin) {
            warnings.push(Diagnostic::new(format!("the chart is not pinned: cannot write {}: {why}", lock.display())));
        }
    }
    Ok(path)
}

fn sum(bytes: &[u8]) -> String {
    hex::encode(digest(&SHA256, bytes))
}

pub(super) fn cannot(verb: &str, path: &Path, error: &std::io::Error) -> Diagnostic {
    Diagnostic::new(format!("cannot {verb} {}: {error}", path.display())).hint("check the path and its permissions")
}

fn cache() -> Result<PathBuf, Diagnostic> {
    let chosen = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let base = chosen.or_else(|| Some(std::env::home_dir()?.join(".cache")));
    base.map(|base| base.join("towline").join("charts"))
        .ok_or_else(|| Diagnostic::new("there is no folder to keep charts in").hint("set XDG_CACHE_HOME"))
}

async fn pull(wanted: &Requested, version: Option<&String>) -> Result<Vec<u8>, Diagnostic> {
    let folder = tempfile::tempdir().map_err(|error| cannot("write to", &std::env::temp_dir(), &error))?;
    let attempt = |is_plain: bool| {
        let mut helm = helm::command("pull");
        // Where a folder of the chart's name exists, `helm` would take that.
        helm.current_dir(folder.path()).args(version.map(|version| format!("--version={version}")));
        helm.args(is_plain.then_some("--plain-http"));
        match &wanted.repo {
            Some(url) if url.contains("://") => helm.arg(format!("--repo={url}")).args(["--", &wanted.chart]),
            Some(name) => helm.arg("--").arg(format!("{name}/{}", wanted.chart)),
            None => helm.args(["--", &wanted.chart]),
        };
        program::output(helm, &[])
    };
    let is_local = wanted.chart.strip_prefix("oci://").and_then(|rest| rest.split('/').next()).is_some_and(is_loopback);
    let pulled = match attempt(is_local).await {
        // A registry on this machine may have TLS after all. If not, the first error says more.
        Err(fault) if is_local => attempt(false).await.map_err(|_| fault),
        pulled => pulled,
    };
    let hint = "check its name and version, and log in with `helm registry login` or `helm repo add` if need be";
    pulled.map_err(|fault| helm::explain(fault, format!("chart {} cannot be downloaded", wanted.chart), hint))?;
    let bytes = helm::archive_in(folder.path()).and_then(std::fs::read);
    bytes.map_err(|error| cannot("read the download in", folder.path(), &error))
}

async fn version_of(archive: &Path) -> Result<String, Diagnostic> {
    let mut helm = helm::command("show");
    helm.arg("chart").arg(archive);
    let message = "the download is no chart";
    let text = program::output(helm, &[]).await;
    let text = text.map_err(|fault| helm::explain(fault, message.into(), "check the chart's address"))?;
    let chart = yaml::parse(&text, "Chart.yaml").ok().and_then(|mut documents| documents.pop()).unwrap_or_default();
    chart["version"].as_str().map(Into::into).ok_or_else(|| Diagnostic::new(message))
}
