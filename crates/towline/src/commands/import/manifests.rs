//! `towline import manifests`

use std::path::PathBuf;

use towline_render::import::Objects;
use towline_render::internal::is_undescribed;
use towline_render::{App, Diagnostic, Load};

use super::adoption;
use super::output::Output;
use crate::commands::init::name_after;
use crate::context::{Context, with_stdin};
use crate::failure::Failure;
use crate::ui::counted;

/// Describe what plain manifests declare
///
/// The result is rendered and compared with them. With --context, --kubeconfig or --sandbox, it is also planned there.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  towline import manifests k8s/ --app shop -n shop
  kubectl kustomize overlays/prod | towline import manifests - --out deploy")]
pub struct ManifestsArgs {
    /// Files, folders, kustomize folders, or - for standard input
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
}

pub async fn import_manifests(args: ManifestsArgs, output: &Output, context: &Context) -> Result<(), Failure> {
    let given = &context.args.app;
    let mut load = Load::default();
    (load.paths, load.namespace) = (args.paths, given.namespace.clone());
    load.app = Some(given.app.clone().unwrap_or_else(|| name_after(&output.folder)));
    let load = with_stdin(load)?;
    if !is_undescribed(&load)? {
        let problem = Diagnostic::new("these paths hold a description or a Helm chart, and not only manifests");
        return Err(problem.hint("name the manifests alone; for a chart, use `towline import helm RELEASE`").into());
    }
    let app = App::load(&load)?;
    let objects = Objects::of_bundle(&app.render(&context.facts(&app).await?)?)?;
    let import = objects.describe();
    let written = output.write(&import)?;
    objects.check(&written.render(context).await?).map_err(Failure::cluster)?;
    if ["--context", "--kubeconfig", "--sandbox"].iter().any(|flag| context.typed.locators.contains(flag)) {
        return adoption::check_and_keep(written, &context.session(app.header()).await?, false, context).await;
    }
    let checked = format!("It renders the same {}, but for the server's defaults.", counted(objects.count(), "object"));
    written.keep(&context.ui, Some(&checked), "plan --adopt");
    Ok(())
}
