//! The check `run`.

use towline_render::Command;
use towline_render::internal::Check;

use super::pods::Judged;
use super::{Attempt, Miss};
use crate::process;
use crate::record::Deployed;

pub(super) async fn attempt(app: &Deployed, check: &Check, command: &Command) -> Attempt {
    let (judged, mut command) = (Judged::read(app, check).await?, command.clone());
    let arguments: Option<Vec<_>> = command.run.iter().map(|word| judged.fill(word)).collect();
    let arguments = arguments.ok_or_else(|| Miss::failed("there is no pod to judge"))?;
    command.variables = judged.variables(app).await;
    let outcome = process::capture(app, &command, &arguments).await?;
    let finding = format!("it ended with exit code {}", outcome.exit_code);
    let log = outcome.last_lines();
    if outcome.exit_code == 0 { Ok(finding) } else { Err(Miss { log, ..Miss::failed(finding) }) }
}
