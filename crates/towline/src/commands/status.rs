//! `towline status`

use towline_engine::Status;

use super::history::result_text;
use crate::context::Context;
use crate::failure::Failure;
use crate::ui::{Table, Text, Ui, ago, counted, state_style, style};

/// Show the health of the app's objects
#[derive(clap::Args)]
pub struct StatusArgs {
    /// Names from the description, stacks, or Kind/name [default: the whole app]
    #[arg(value_name = "TARGET")]
    targets: Vec<String>,
    /// Wait until the rollout has ended, and exit with 1 unless it ended well
    #[arg(long)]
    wait: bool,
    /// Do not wait until replaced pods are gone
    #[arg(long, requires = "wait")]
    no_drain: bool,
}

pub async fn cmd_status(args: StatusArgs, context: &Context) -> Result<(), Failure> {
    let (ui, header) = (&context.ui, context.header()?);
    let session = context.session(&header).await?;
    let status = match args.wait {
        true => session.wait_until_healthy(&header, &args.targets, !args.no_drain).await?,
        false => session.status(&header, &args.targets).await?,
    };
    ui.end_progress();
    if ui.json() {
        ui.print_json(&status);
    } else {
        print(&status, ui);
    }
    if args.wait && !status.healthy {
        let problem =
            towline_render::Diagnostic::new("objects are missing, or are not as the current revision has them");
        return Err(Failure::cluster(problem.hint("see what differs with `towline plan`")));
    }
    Ok(())
}

fn print(status: &Status, ui: &Ui) {
    let mut heading = Text::plain("App ")
        .with(style::BOLD, &status.app.name)
        .then(&format!(" in namespace {}", status.app.namespace));
    if let Some(revision) = &status.revision {
        heading.push(style::PLAIN, &format!(": revision {} ", revision.number));
        heading.append(&result_text(revision.result));
        heading.push(style::DIM, &format!(" ({}, {})", revision.by, ago(revision.started)));
    }
    if let Some(hold) = &status.hold {
        heading.push(style::CAUTION, &format!("\nOn hold: {} (by {})", hold.reason, hold.by));
    }
    ui.print_text(&heading.then("\n"));
    let mut table = Table::new(&["OBJECT", "HEALTH", "DRIFT", "DETAIL"]);
    let is_plain =
        |object: &&towline_engine::ObjectStatus| object.health.reason == "exists" && !object.drift && !ui.verbose();
    for object in status.objects.iter().filter(|object| !is_plain(object)) {
        let (colour, _, word) = state_style(object.health.state);
        let drift = Text::styled(style::CAUTION, if object.drift { "drifted" } else { "" });
        table.row([
            Text::plain(&ui.name(&object.object)),
            Text::styled(colour, word),
            drift,
            Text::plain(&object.health.reason),
        ]);
    }
    let plain = status.objects.iter().filter(is_plain).count();
    if plain < status.objects.len() {
        table.print(ui);
    }
    if plain > 0 {
        ui.print_text(&Text::styled(
            style::DIM,
            &format!("{} as declared, with no health to report; -v lists them.", counted(plain, "object")),
        ));
    }
    if !status.kept.is_empty() {
        ui.print(&format!(
            "No longer declared, and still there: {}",
            status.kept.iter().map(|id| ui.name(id)).collect::<Vec<_>>().join(", ")
        ));
    }
}
