//! `towline history`

use towline_engine::{Counts, Revision, RevisionResult, Verb};

use crate::context::Context;
use crate::failure::Failure;
use crate::ui::{Table, Text, ago, counted, style};

/// List the app's revisions
#[derive(clap::Args)]
pub struct HistoryArgs {}

pub async fn cmd_history(HistoryArgs {}: HistoryArgs, context: &Context) -> Result<(), Failure> {
    let (ui, header) = (&context.ui, context.header()?);
    let history = context.session(&header).await?.history(&header).await?;
    if ui.json() {
        ui.print_json(&history);
        return Ok(());
    }
    let mut table = Table::new(&["REV", "WHEN", "WHO", "COMMIT", "RESULT", "SUMMARY"]);
    for revision in &history.revisions {
        let commit =
            format!("{}{}", revision.commit.as_deref().unwrap_or_default(), if revision.dirty { "-dirty" } else { "" });
        let cells = [&revision.number.to_string(), &ago(revision.started), &revision.by, &commit];
        table.row(
            cells
                .map(|cell| Text::plain(cell))
                .into_iter()
                .chain([result_text(revision.result), Text::plain(&summary(revision))]),
        );
    }
    table.print(ui);
    for revision in &history.revisions {
        let unproven = match revision.unproven.len() {
            0 => None,
            count => Some(format!("holds {} of a run that did not end well", counted(count, "change"))),
        };
        if let Some(remark) = revision.error.clone().or(unproven) {
            ui.print_text(&Text::styled(style::DIM, &format!("{}: {remark}", revision.number)));
        }
    }
    if let Some(hold) = &history.hold {
        ui.print_text(&Text::styled(
            style::CAUTION,
            &format!("On hold: {} (by {}, {})", hold.reason, hold.by, ago(hold.since)),
        ));
    }
    Ok(())
}

pub fn result_text(result: RevisionResult) -> Text {
    match result {
        RevisionResult::Succeeded => Text::styled(style::GOOD, "succeeded"),
        RevisionResult::Unverified => Text::styled(style::CAUTION, "unverified"),
        RevisionResult::Paused => Text::styled(style::CAUTION, "paused"),
        RevisionResult::Running => Text::styled(style::CAUTION, "running"),
        RevisionResult::Interrupted => Text::styled(style::BAD, "interrupted"),
        _ => Text::styled(style::BAD, "failed"),
    }
}

fn summary(revision: &Revision) -> String {
    let verb = match revision.verb {
        Verb::Rollback if revision.restores == Some(0) => "rollback of the adoption".into(),
        Verb::Rollback => format!("rollback to {}", revision.restores.unwrap_or_default()),
        Verb::Create => "create".into(),
        Verb::Recreate => "recreate".into(),
        Verb::Continue => "continue".into(),
        Verb::Delete => "delete".into(),
        _ => "apply".into(),
    };
    let Counts { create, update, replace, delete, .. } = revision.changes;
    let counts =
        [("+", create), ("~", update), ("±", replace), ("-", delete)].into_iter().filter(|(_, count)| *count > 0);
    let words = [verb]
        .into_iter()
        .chain(revision.targets.iter().cloned())
        .chain(counts.map(|(sign, count)| format!("{sign}{count}")));
    words.collect::<Vec<_>>().join(" ")
}
