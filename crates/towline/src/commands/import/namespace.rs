//! `towline import namespace`

use super::adoption;
use super::output::Output;
use crate::context::Context;
use crate::failure::Failure;

/// Describe what runs in a namespace
///
/// What a controller, a Helm release or a Towline app owns is named and left out. The result is planned with --adopt,
/// to check that this would change nothing but Towline's labels.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  towline import namespace -n shop
  towline import namespace -n shop --context prod --out deploy")]
pub struct NamespaceArgs {}

pub async fn import_namespace(_: NamespaceArgs, output: &Output, context: &Context) -> Result<(), Failure> {
    let (session, namespace) = adoption::connect(context).await?;
    let objects = session.read_namespace(context.args.app.app.as_ref().unwrap_or(&namespace), &namespace).await?;
    let import = objects.describe();
    let written = output.write(&import)?;
    objects.check(&written.render(context).await?).map_err(Failure::cluster)?;
    adoption::check_and_keep(written, &session, false, context).await
}
