//! `towline verify`

use serde_json::json;
use towline_engine::{Error, Source};

use crate::context::Context;
use crate::failure::Failure;

/// Run the app's checks now
///
/// They run as they were last applied. The files are read only for a check that runs on this machine, or that you name
/// and that has not been applied yet.
#[derive(clap::Args)]
pub struct VerifyArgs {
    /// [default: those under `verify`, or else all]
    #[arg(value_name = "CHECK")]
    names: Vec<String>,
}

pub async fn cmd_verify(VerifyArgs { names }: VerifyArgs, context: &Context) -> Result<(), Failure> {
    let (ui, header) = (&context.ui, context.header()?);
    let session = context.session(&header).await?;
    let verification = match session.verify(&header, None, &names).await {
        Err(Error::Input(_)) if context.has_files() => {
            session.verify(&header, Some(&Source::from(context.app()?)), &names).await?
        }
        recorded => {
            let verification = recorded?;
            ui.note("These are the checks as they were last applied; the files were not read.");
            context.warn_of_inputs("the checks have the values that they were applied with");
            verification
        }
    };
    ui.end_progress();
    let (all, failed) = (verification.checks.len(), verification.failures.len());
    let result = if failed == 0 { "succeeded" } else { "failed" };
    if !ui.stream(&json!({"event": "outcome", "result": result, "checks": verification.checks})) {
        ui.print(&format!("Passed: {} of {all}.", all - failed));
    }
    if failed == 0 { Ok(()) } else { Err(Error::Incomplete(verification.failures).into()) }
}
