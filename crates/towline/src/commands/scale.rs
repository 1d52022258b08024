//! `towline scale`

use serde_json::json;
use towline_engine::{Adjusted, RevisionResult, ScaleOptions, State};

use crate::args::{EVERY_OBJECT, consent, object_name};
use crate::context::Context;
use crate::failure::Failure;
use crate::ui::{Ui, counted};

/// Set a workload's replica count, and wait for it
#[derive(clap::Args)]
pub struct ScaleArgs {
    /// A name from the description, or Kind/name
    target: String,
    /// The number of pods
    #[arg(value_name = "N", value_parser = clap::value_parser!(u32).range(..=i64::from(i32::MAX)))]
    replicas: u32,
    /// Do not wait until the pods are ready or gone
    #[arg(long)]
    no_wait: bool,
    /// Scale down a StatefulSet that deletes the claims of the replicas that go
    #[arg(long, value_name = "KIND/NAME", num_args = 0..=1, require_equals = true, default_missing_value = EVERY_OBJECT, value_parser = object_name)]
    allow_data_loss: Vec<String>,
}

pub async fn cmd_scale(args: ScaleArgs, context: &Context) -> Result<(), Failure> {
    let (ui, header) = (&context.ui, context.header()?);
    let mut options = ScaleOptions::default();
    (options.wait, options.allow_data_loss) = (!args.no_wait, consent(&args.allow_data_loss));
    let scaled = context.session(&header).await?.scale(&header, &args.target, args.replicas, &options).await?;
    report(ui, &[scaled], &format!("was scaled to {}", counted(args.replicas as usize, "replica")));
    Ok(())
}

pub(super) fn report(ui: &Ui, workloads: &[Adjusted], what: &str) {
    ui.end_progress();
    let is_verified = workloads.iter().all(|workload| workload.health.is_some());
    let result = if is_verified { RevisionResult::Succeeded } else { RevisionResult::Unverified };
    if !ui.stream(&json!({"event": "outcome", "result": result, "objects": workloads})) {
        for Adjusted { object, health, .. } in workloads {
            let caveat = match health {
                None => ", without waiting".into(),
                Some(health) if health.state == State::Ready => String::new(),
                Some(health) => format!(" ({})", health.reason),
            };
            ui.print(&format!("{} {what}{caveat}.", ui.name(object)));
        }
    }
}
