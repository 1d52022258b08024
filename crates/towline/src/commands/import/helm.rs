//! `towline import helm`

use std::path::{Component, Path, PathBuf};

use towline_render::Diagnostic;
use towline_render::import::{ChartOrigin, from_helm, runs_hooks_on_takeover};

use super::adoption;
use super::output::Output;
use crate::context::Context;
use crate::failure::Failure;

/// Describe a running Helm release as a `charts` entry with its values
///
/// Helm does not record where a chart came from. Without --chart, its copy of the chart is written out. The result is
/// planned with --adopt, to check that this would change nothing but Towline's labels.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  towline import helm db -n data --chart postgres --repo https://charts.example.com
  towline import helm web -n shop --chart ./charts/web")]
pub struct HelmArgs {
    /// The release's name
    release: String,
    /// A folder, an archive, an oci:// reference, or a name in --repo; the version is the release's
    #[arg(long, value_name = "CHART", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    chart: Option<String>,
    /// A repository's URL, or the name that `helm repo add` gave it
    #[arg(long, value_name = "URL", requires = "chart", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    repo: Option<String>,
}

pub async fn import_helm(args: HelmArgs, output: &Output, context: &Context) -> Result<(), Failure> {
    let origin = args.chart.map(|chart| origin(chart, args.repo, &output.folder)).transpose()?;
    let (session, namespace) = adoption::connect(context).await?;
    let record = session.read_helm_release(&namespace, &args.release).await?;
    let import = from_helm(&record, context.args.app.app.as_deref(), origin)?;
    // A render pins a chart from elsewhere in this file.
    let written = output.write_before(&import, "towline.lock")?;
    session.render(&written.app()?.into()).await?;
    adoption::check_and_keep(written, &session, runs_hooks_on_takeover(&record), context).await
}

fn origin(chart: String, repo: Option<String>, folder: &Path) -> Result<ChartOrigin, Diagnostic> {
    let has_login = |url: &str| {
        url.split_once("://").is_some_and(|(_, rest)| rest.split('/').next().is_some_and(|host| host.contains('@')))
    };
    if repo.iter().chain([&chart]).any(|url| has_login(url)) {
        let problem = Diagnostic::new("the chart's address holds a login, which would end up in the description");
        return Err(problem.hint("log in with `helm repo add` or `helm registry login`, and leave it out here"));
    }
    if repo.is_some() || chart.starts_with("oci://") {
        return Ok(ChartOrigin { chart, repo });
    }
    let path = Path::new(&chart).canonicalize().map_err(|error| {
        Diagnostic::new(format!("cannot read the chart {chart}: {error}"))
            .hint("for a chart in a repository, give --chart NAME --repo URL")
    })?;
    Ok(ChartOrigin { chart: seen_from(&resolved(folder), &path).display().to_string(), repo })
}

/// The absolute path without links, of a folder that need not exist yet.
fn resolved(folder: &Path) -> PathBuf {
    let mut path = std::env::current_dir().unwrap_or_default();
    for part in folder.components() {
        if part == Component::ParentDir {
            _ = path.pop()
        } else {
            path.push(part)
        }
        path = path.canonicalize().unwrap_or(path);
    }
    path
}

fn seen_from(folder: &Path, path: &Path) -> PathBuf {
    let shared = folder.components().zip(path.components()).take_while(|(a, b)| a == b).count();
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    Some(PathBuf::from_iter(up.chain(path.components().skip(shared))))
        .filter(|path| path != Path::new(""))
        .unwrap_or(".".into())
}
