//! Fetches and packages what the export of an app as a Helm chart needs.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use towline_render::internal::{ChartArchive, HelmExport, parse_output, spelling};
use towline_render::{ChartRequest, Diagnostic, Facts, HelmChart, Load, Need};

use super::{archive, helm, source};
use crate::object::Meta;
use crate::report::Error;
use crate::source::facts::run_programs;
use crate::source::program;

/// The app as a Helm chart of this version. It reaches no cluster, and writes no file of the chart.
///
/// # Errors
/// [`Error::Input`] if the app is wrong, or holds something that a chart cannot.
pub async fn export_helm(load: &Load, version: &str) -> Result<HelmChart, Error> {
    let export = HelmExport::load(load)?;
    let (mut facts, mut archives) = (Facts::default(), BTreeMap::new());
    loop {
        let mut needs = export.app().needs(&facts)?;
        needs.retain(|need| matches!(need, Need::Chart(_) | Need::Kustomization(_)));
        if needs.is_empty() {
            return Ok(export.chart(&facts, &archives, version)?);
        }
        run_programs(None, needs.clone(), &mut facts).await?;
        for need in needs {
            if let Need::Chart(request) = need {
                let archive = archive(&request).await.map_err(|error| error.at(request.place.clone()))?;
                archives.insert(request.name, archive);
            }
        }
    }
}

async fn archive(request: &ChartRequest) -> Result<ChartArchive, Diagnostic> {
    let path = source::locate(&request.source, &mut Vec::new()).await?;
    let message = format!("chart `{}` cannot be packaged", request.name);
    let failed = |error: io::Error| Diagnostic::new(&message).detail(error.to_string());
    if !path.is_dir() {
        return unpack(&path).map_err(failed);
    }
    // Helm knows which of a folder's files belong to the chart.
    let folder = tempfile::tempdir().map_err(failed)?;
    let mut package = helm::command("package");
    package.arg("--destination").arg(folder.path()).arg(&path);
    program::output(package, &[]).await.map_err(|fault| helm::explain(fault, message.clone(), "correct the chart"))?;
    helm::archive_in(folder.path()).and_then(|path| unpack(&path)).map_err(failed)
}

fn unpack(path: &Path) -> io::Result<ChartArchive> {
    let packed = std::fs::read(path)?;
    let files = archive::unpack(&packed)?;
    let text =
        String::from_utf8_lossy(files.get("Chart.yaml").ok_or_else(|| io::Error::other("it has no Chart.yaml"))?);
    let chart = parse_output(&text, "Chart.yaml").map_err(io::Error::other)?.documents.pop().unwrap_or_default();
    let mut archive = ChartArchive::default();
    archive.name = chart["name"].text().into();
    archive.version = spelling(&chart["version"]);
    archive.files = files.into_iter().map(|(name, content)| (format!("{}/{name}", archive.name), content)).collect();
    archive.packed = packed;
    Ok(archive)
}
