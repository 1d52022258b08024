//! The description's charts as dependencies, with copies under `charts/` so that nothing need be downloaded.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::trial::Trials;
use crate::problems::Problems;
use crate::{ChartRequest, ChartSource, Diagnostic};

/// One of the description's charts, packaged.
#[derive(Default)]
#[non_exhaustive]
pub struct ChartArchive {
    /// The `name` in its `Chart.yaml`.
    pub name: String,
    /// The `version` in its `Chart.yaml`.
    pub version: String,
    /// The `.tgz` file.
    pub packed: Vec<u8>,
    /// What that holds, by paths that begin with the chart's name.
    pub files: BTreeMap<String, Vec<u8>>,
}

pub(super) struct Dependency {
    /// The key of its values in the exported chart's `values.yaml`.
    pub key: String,
    /// Its entry in `Chart.yaml`.
    pub declaration: Value,
    pub values: Value,
    /// The paths of the values that were secret, and must be given.
    pub withheld: Vec<Vec<String>>,
}

pub(super) fn gather(
    trials: &Trials,
    archives: &BTreeMap<String, ChartArchive>,
    files: &mut BTreeMap<String, Vec<u8>>,
    problems: &mut Problems,
) -> Vec<Dependency> {
    let mut dependencies = Vec::new();
    for (request, withheld) in &trials.charts {
        let report = |text: &str| Diagnostic::new(format!("chart `{}` {text}", request.name)).at(request.place.clone());
        let Some(archive) = problems.take(archives.get(&request.name).ok_or_else(|| report("has no archive"))) else {
            continue;
        };
        let mut declaration = json!({"name": archive.name, "version": archive.version});
        // An alias changes `.Chart.Name`, and so the objects. It is used only where a chart comes twice.
        let is_repeated = archives.values().filter(|other| other.name == archive.name).count() > 1;
        let key = if is_repeated { &request.name } else { &archive.name };
        if is_repeated {
            declaration["alias"] = json!(key);
            problems.warn(report(
                "comes more than once, so it is a dependency under an alias, which its templates take for its name",
            ));
        }
        // `helm dependency update` downloads an archive again, and wants a folder where there is no repository.
        let copies = match repository(request) {
            Some(repository) => {
                declaration["repository"] = repository.into();
                [(format!("{}-{}.tgz", archive.name, archive.version), archive.packed.clone())].into()
            }
            None => archive.files.clone(),
        };
        for (name, content) in copies {
            if files.insert(format!("charts/{name}"), content.clone()).is_some_and(|other| other != content) {
                problems.error(report("has the name of another, different chart").hint("rename one in its Chart.yaml"));
            }
        }
        let app = &trials.bundle.header.app;
        if request.release != *app {
            let warning = report(&format!(
                "is release `{}` here, and as a dependency shares the name of the whole release",
                request.release
            ));
            problems.warn(warning.hint(format!("check what refers to its objects by name, or set `release: {app}`")));
        }
        if request.namespace != trials.export.app.home(trials.facts) {
            problems.warn(report("has a namespace of its own, and as a dependency goes into that of the release"));
        }
        if !request.crds {
            let warning = report("has `crds: false`, and as a dependency brings its `crds/` along");
            problems
                .warn(warning.hint("Helm leaves alone those that exist; its --skip-crds skips those of all charts"));
        }
        if !withheld.is_empty() {
            let paths: Vec<_> = withheld.iter().map(|path| format!("`{key}.{}`", path.join("."))).collect();
            problems
                .warn(report("has secret values, which are left out").hint(format!("give Helm {}", paths.join(", "))));
        }
        dependencies.push(Dependency {
            key: key.clone(),
            declaration,
            values: request.values.expose().clone(),
            withheld: withheld.clone(),
        });
    }
    dependencies
}

fn repository(request: &ChartRequest) -> Option<String> {
    match &request.source {
        ChartSource::Remote { repo: Some(url), .. } if url.contains("://") => Some(url.clone()),
        ChartSource::Remote { repo: Some(name), .. } => Some(format!("@{name}")),
        ChartSource::Remote { chart, .. } if chart.starts_with("oci://") => Some(chart.rsplit_once('/')?.0.into()),
        _ => None,
    }
}
