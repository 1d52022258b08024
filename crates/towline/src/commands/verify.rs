//! `towline verify`

use serde_json::json;
use towline_engine::{Error, Session, Source, Verification};
use towline_render::{App, Header};

use crate::context::Context;
use crate::failure::{Failure, Wrote};
use crate::fleet;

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
    let (ui, names) = (&context.ui, &names);
    let Some(waves) = context.waves()? else {
        let header = context.header()?;
        let verification = verify(context, &context.session(&header).await?, &header, names).await?;
        return report(context, None, verification);
    };
    let members = context.members(&waves).await?;
    let results = members.each(|session, header| async move { verify(context, &session, &header, names).await }).await;
    let result =
        fleet::conclude(results, Wrote::Nothing, |name, verification| report(context, Some(name), verification));
    ui.overview(&members.status(&[]).await, (&[], &[]));
    result
}

/// Also says whether the files were read.
async fn verify(
    context: &Context,
    session: &Session,
    header: &Header,
    names: &[String],
) -> Result<(Verification, bool), Error> {
    match (session.verify(header, None, names).await, context.load_of(header.environment.as_ref())) {
        (Err(Error::Input(_)), Ok(load)) if context.has_files() => {
            Ok((session.verify(header, Some(&Source::from(App::load(&load)?)), names).await?, true))
        }
        (recorded, _) => Ok((recorded?, false)),
    }
}

fn report(
    context: &Context,
    environment: Option<&str>,
    (verification, has_files): (Verification, bool),
) -> Result<(), Failure> {
    let ui = &context.ui;
    ui.end_progress();
    if !has_files && environment.is_none() {
        ui.note("These are the checks as they were last applied; the files were not read.");
        context.warn_of_inputs("the checks have the values that they were applied with");
    }
    let (all, failed) = (verification.checks.len(), verification.failures.len());
    let result = if failed == 0 { "succeeded" } else { "failed" };
    if !ui.stream(
        &json!({"event": "outcome", "environment": environment, "result": result, "checks": verification.checks}),
    ) {
        let place = environment.map(|name| format!(" in {name}")).unwrap_or_default();
        ui.print(&format!("Passed{place}: {} of {all}.", all - failed));
    }
    if failed == 0 { Ok(()) } else { Err(Error::Incomplete(verification.failures).into()) }
}
