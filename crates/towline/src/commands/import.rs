//! `towline import`

mod adoption;
mod compose;
mod helm;
mod manifests;
mod namespace;
mod output;

use std::path::PathBuf;

use towline_render::Diagnostic;

use crate::context::Context;
use crate::failure::Failure;
use output::Output;

/// Write a towline.yaml from what another tool reads or runs
///
/// Secret values go to private files that git ignores. Nothing is overwritten, and no cluster is changed.
#[derive(clap::Args)]
pub struct ImportArgs {
    #[command(subcommand)]
    source: Source,
    /// The folder to write into, which is made if need be
    #[arg(long, value_name = "DIR", default_value = ".", global = true)]
    out: PathBuf,
}

/// Each has a file in `import/`, with its arguments and a function that ends in [`Output::write`] and
/// [`output::Written::keep`].
#[derive(clap::Subcommand)]
enum Source {
    Manifests(manifests::ManifestsArgs),
    Namespace(namespace::NamespaceArgs),
    Helm(helm::HelmArgs),
    Compose(compose::ComposeArgs),
}

pub async fn cmd_import(ImportArgs { source, out }: ImportArgs, context: &Context) -> Result<(), Failure> {
    let app = &context.args.app;
    if context.typed.inputs || ["-f", "-e"].iter().any(|flag| context.typed.locators.contains(flag)) {
        let problem = Diagnostic::new("an import reads no description, so it has no use for -f, -e, --set or --inputs");
        return Err(problem.hint("leave them out; files are named without -f").into());
    }
    towline_render::internal::starter(app.app.as_deref().unwrap_or("app"), app.namespace.as_deref())?;
    let output = Output::new(out)?;
    match source {
        Source::Manifests(args) => manifests::import_manifests(args, &output, context).await,
        Source::Namespace(args) => namespace::import_namespace(args, &output, context).await,
        Source::Helm(args) => helm::import_helm(args, &output, context).await,
        Source::Compose(args) => compose::import_compose(args, &output, context).await,
    }
}
