//! The cluster that an import reads, and its plan there.

use towline_engine::Session;
use towline_render::{Diagnostic, Header};

use super::output::Written;
use crate::context::Context;
use crate::failure::Failure;
use crate::ui::Level;

/// The session, and the namespace that is meant.
pub async fn connect(context: &Context) -> Result<(Session, String), Failure> {
    let mut header = Header::default();
    header.namespace.clone_from(&context.args.app.namespace);
    let session = context.session(&header).await?;
    let namespace = header.namespace.unwrap_or_else(|| session.cluster().default_namespace().into());
    Ok((session, namespace))
}

/// The files stay whatever the plan says, since they are the place to mend a difference.
pub async fn check_and_keep(
    written: Written<'_>,
    session: &Session,
    skip_hooks: bool,
    context: &Context,
) -> Result<(), Failure> {
    let (ui, result) = (&context.ui, session.check_adoption(written.app()?, skip_hooks).await);
    let flags = if skip_hooks { "--adopt --no-hooks" } else { "--adopt" };
    if result.as_ref().is_ok_and(Vec::is_empty) {
        let checked = format!("A plan with {flags} only marks the objects as the app's, and restarts no pod.");
        written.keep(ui, Some(&checked), &format!("apply {flags}"));
        return Ok(());
    }
    written.keep(ui, None, &format!("plan {flags}"));
    let differences = result.map_err(|error| {
        Failure::from(error)
            .about("the files are written, but could not be planned")
            .after(crate::failure::Wrote::Something)
    })?;
    differences.iter().for_each(|difference| ui.diagnostic(Level::Warning, difference));
    let problem = Diagnostic::new("the files are written, but adopting them would do more than add Towline's labels");
    Err(Failure::cluster(problem.hint("read the plan, and edit the files until it shows only what you want")))
}
