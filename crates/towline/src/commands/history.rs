//! `towline history`

use serde_json::json;
use towline_engine::{CheckResult, Counts, History, InputChange, Operation, Revision, Verb};
use towline_render::{Diagnostic, Header};

use crate::context::Context;
use crate::failure::{Failure, Wrote};
use crate::fleet;
use crate::ui::{Detail, Table, Text, Ui, ago, counted, image_change, result_text, style};

/// List the app's revisions, show one, or show what changed between two
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  towline history
  towline history 12
  towline history 11..12")]
pub struct HistoryArgs {
    /// One revision to show in full, or two to compare
    #[arg(value_name = "REV | REV..REV", value_parser = range)]
    revisions: Option<(u64, Option<u64>)>,
}

fn range(text: &str) -> Result<(u64, Option<u64>), &'static str> {
    let (from, to) = text.split_once("..").map_or((text, None), |(from, to)| (from, Some(to)));
    from.parse()
        .and_then(|from| Ok((from, to.map(str::parse).transpose()?)))
        .map_err(|_| "write a number, or two as in 11..12")
}

pub async fn cmd_history(HistoryArgs { revisions }: HistoryArgs, context: &Context) -> Result<(), Failure> {
    let ui = &context.ui;
    let Some(waves) = context.waves()? else { return of_one(context, &context.header()?, revisions).await };
    if revisions.is_some() {
        let problem = Diagnostic::new("each environment numbers its own revisions");
        return Err(problem.hint("leave the number out, or name one environment").into());
    }
    let results =
        context.members(&waves).await?.each(|session, header| async move { session.history(&header).await }).await;
    ui.begin_stream();
    fleet::conclude(results, Wrote::Nothing, |name, history| {
        let mut line = json!(history);
        (line["event"], line["environment"]) = ("history".into(), name.into());
        if !ui.stream(&line) {
            ui.print_text(&Text::styled(style::BOLD, &format!("Environment {name}")));
            print_list(ui, &history);
            ui.print("");
        }
        Ok(())
    })
}

async fn of_one(context: &Context, header: &Header, revisions: Option<(u64, Option<u64>)>) -> Result<(), Failure> {
    let (ui, session) = (&context.ui, context.session(header).await?);
    if let Some((from, Some(to))) = revisions {
        let comparison = session.compare(header, from, to).await?;
        if ui.json() {
            ui.print_json(&comparison);
            return Ok(());
        }
        let mut text = Text::styled(style::BOLD, &format!("From revision {from} to {to}"));
        comparison.inputs.iter().for_each(|change| text.push(style::PLAIN, &format!("\n  {}", input_change(change))));
        text.append(&ui.changes(&comparison.changes, Detail::Full));
        ui.print_text(&text.then(if comparison.changes.is_empty() {
            "\n\nThey declare the same objects."
        } else {
            ""
        }));
        return Ok(());
    }
    let history = session.history(header).await?;
    let revision = revisions.map(|(number, _)| {
        let stored = Vec::from_iter(history.revisions.iter().map(|revision| revision.number.to_string())).join(", ");
        let unknown = Diagnostic::new(format!("the app has no revision {number}"))
            .hint(format!("its stored revisions are: {stored}"));
        history.revisions.iter().find(|revision| revision.number == number).ok_or(unknown)
    });
    match revision.transpose()? {
        Some(revision) if ui.json() => ui.print_json(revision),
        Some(revision) => print_revision(ui, revision),
        None if ui.json() => ui.print_json(&history),
        None => print_list(ui, &history),
    }
    Ok(())
}

fn print_list(ui: &Ui, history: &History) {
    let mut table = Table::new(&["REV", "WHEN", "WHO", "COMMIT", "RESULT", "SUMMARY"]);
    let oldest = history.revisions.first().map_or(0, |revision| revision.number);
    let mut operations = history.operations.iter().filter(|operation| operation.revision >= oldest).peekable();
    for (index, revision) in history.revisions.iter().enumerate() {
        let cells = [revision.number.to_string(), ago(revision.started), revision.by.clone(), commit(revision, 7)];
        table.row(
            cells
                .iter()
                .map(|cell| Text::plain(cell))
                .chain([result_text(revision.result), Text::plain(&summary(revision))]),
        );
        let about = &revision.about;
        let mut changes =
            Vec::from_iter(about.inputs.iter().map(input_change).chain(about.images.iter().map(image_change)));
        if changes.len() > 4 && !ui.verbose() {
            let more = changes.split_off(3).len();
            changes.push(format!("and {more} more"));
        }
        let unproven = (!revision.unproven.is_empty())
            .then(|| format!("holds {} of a run that did not end well", counted(revision.unproven.len(), "change")));
        let message = about.message.as_ref().and_then(|message| message.lines().next()).map(String::from);
        let lines = [message, Some(changes.join(", ")), revision.error.clone().or(unproven), about.link.clone()];
        lines.into_iter().flatten().filter(|line| !line.is_empty()).for_each(|line| table.remark(&line));
        let next = history.revisions.get(index + 1).map_or(u64::MAX, |next| next.number);
        while let Some(Operation { operation, detail, by, time, message, link, .. }) =
            operations.next_if(|one| one.revision < next)
        {
            let what = format!("{} {detail}", format!("{operation:?}").to_lowercase());
            table.row(["", &ago(*time), by, "", "", &what.replace('\n', " ")].map(Text::plain));
            message.iter().chain(link).for_each(|line| table.remark(line));
        }
    }
    table.print(ui);
    if let Some(hold) = &history.hold {
        ui.print_text(&Text::styled(
            style::CAUTION,
            &format!("On hold: {} (by {}, {})", hold.reason, hold.by, ago(hold.since)),
        ));
    }
}

fn print_revision(ui: &Ui, revision: &Revision) {
    let mut text = Text::styled(style::BOLD, &format!("Revision {} ", revision.number));
    text.append(&result_text(revision.result));
    text.push(style::PLAIN, &format!(": {}", summary(revision)));
    let (about, started) = (&revision.about, revision.started);
    let took = revision
        .finished
        .map(|end| format!(", and took {}s", end.duration_since(started).as_secs()))
        .unwrap_or_default();
    let check = |check: &CheckResult| {
        format!(
            "{} {} {}: {}",
            check.name,
            if check.passed { "passed" } else { "failed" },
            ago(check.time),
            check.finding
        )
    };
    let rows: [(&str, Vec<String>); 11] = [
        ("Message", about.message.iter().flat_map(|message| message.lines()).map(Into::into).collect()),
        ("By", vec![revision.by.clone()]),
        ("Started", vec![format!("{started:.0} ({}){took}", ago(started))]),
        ("Commit", revision.commit.iter().map(|_| commit(revision, usize::MAX)).collect()),
        ("Link", Vec::from_iter(about.link.clone())),
        ("Version", Vec::from_iter(about.version.clone())),
        ("Inputs", about.inputs.iter().map(input_change).collect()),
        ("Images", about.images.iter().map(image_change).collect()),
        ("Checks", revision.checks.iter().map(check).collect()),
        ("Unproven", revision.unproven.iter().map(|id| ui.name(id)).collect()),
        ("Error", Vec::from_iter(revision.error.clone())),
    ];
    for (label, lines) in rows {
        for (index, line) in lines.iter().enumerate() {
            text =
                text.then("\n  ").with(style::DIM, &format!("{:10}", if index == 0 { label } else { "" })).then(line);
        }
    }
    ui.print_prose(&text);
}

fn commit(revision: &Revision, length: usize) -> String {
    let id = String::from_iter(revision.commit.iter().flat_map(|id| id.chars().take(length)));
    id + if revision.dirty { "-dirty" } else { "" }
}

fn input_change(InputChange { name, from, to, .. }: &InputChange) -> String {
    match [from, to].map(|value| value.as_deref().map(|text| if text.is_empty() { "\"\"" } else { text })).into() {
        (Some(from), Some(to)) => format!("{name} {from} → {to}"),
        (None, Some(to)) => format!("{name} = {to}"),
        (Some(_), None) => format!("{name} is gone"),
        (None, None) => format!("{name} changed (hidden)"),
    }
}

fn summary(revision: &Revision) -> String {
    let verb = match (revision.verb, &revision.about.promoted_from) {
        (Verb::Rollback, _) if revision.restores == Some(0) => "rollback of the adoption".into(),
        (Verb::Rollback, _) => format!("rollback to {}", revision.restores.unwrap_or_default()),
        (Verb::Promote, Some(source)) => format!("promote from {} {}", source.environment, source.revision),
        (verb, _) => format!("{verb:?}").to_lowercase(),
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
