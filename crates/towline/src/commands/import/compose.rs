//! `towline import compose`

use std::path::PathBuf;

use towline_engine::resolve_compose;
use towline_render::import::compose;

use super::output::Output;
use crate::context::Context;
use crate::failure::Failure;

/// Describe the services of a Compose project
///
/// Compose's own program resolves the files, so `docker compose` or `docker-compose` must be on PATH. No Docker engine
/// has to run. Each key that the description does not use is named, with the reason.
#[derive(clap::Args)]
pub struct ComposeArgs {
    /// Compose files, of which later ones override earlier ones [default: those that `docker compose` finds]
    #[arg(value_name = "FILE")]
    compose_files: Vec<PathBuf>,
}

pub async fn import_compose(args: ComposeArgs, output: &Output, context: &Context) -> Result<(), Failure> {
    let app = &context.args.app;
    let project = resolve_compose(&args.compose_files).await?;
    let mut import = compose::import(&project, app.app.as_deref(), &output.folder)?;
    import.description.add("namespace", app.namespace.as_deref());
    let written = output.write(&import)?;
    written.render(context).await?;
    written.keep(&context.ui, None, "plan");
    Ok(())
}
