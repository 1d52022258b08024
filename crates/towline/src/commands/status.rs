//! `towline status`

use anstyle::Style;
use towline_engine::{Error, Members, ObjectStatus, Revision, RevisionResult, State, Status};
use towline_render::Diagnostic;

use crate::context::Context;
use crate::failure::{Failure, Wrote};
use crate::fleet;
use crate::ui::{Table, Text, Ui, ago, canary_steps, counted, result_text, state_style, style};

const HEADINGS: [&str; 6] = ["OBJECT", "HEALTH", "READY", "RESTARTS", "DRIFT", "IMAGE"];
const OBJECT: usize = 0;
const IMAGE: usize = 5;

/// Show health, replicas, images, restarts, drift and endpoints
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
    if let Some(waves) = context.waves()? {
        return of_several(&args, context, &context.members(&waves).await?).await;
    }
    let (ui, header) = (&context.ui, context.header()?);
    let session = context.session(&header).await?;
    let status = match args.wait {
        true => match session.wait_until_healthy(&header, &args.targets, !args.no_drain).await {
            Err(Error::Unhealthy(status)) => *status,
            result => result?,
        },
        false => session.status(&header, &args.targets).await?,
    };
    ui.end_progress();
    if ui.json() {
        ui.print_json(&status);
    } else {
        print(&status, ui);
    }
    if args.wait && !(status.healthy && status.problems().is_empty()) {
        let mut problem = Diagnostic::new(
            "objects are missing or are not as the current revision has them, or a command or a hook is still due",
        );
        problem.details = status.problems();
        return Err(Failure::cluster(problem.hint("see what differs with `towline plan`")));
    }
    Ok(())
}

async fn of_several(
    StatusArgs { targets, wait, no_drain }: &StatusArgs,
    context: &Context,
    members: &Members,
) -> Result<(), Failure> {
    let mut waits = Vec::new();
    if *wait {
        waits = members
            .each(|session, header| async move { session.wait_until_healthy(&header, targets, !no_drain).await })
            .await;
    }
    let all = members.status(targets).await;
    context.ui.end_progress();
    context.ui.overview(&all, (&[], &[]));
    fleet::conclude(waits, Wrote::Nothing, |_, _| Ok(()))?;
    let unread =
        all.into_iter().filter_map(|one| Some((one.environment, Failure::cluster(Diagnostic::new(one.error?)))));
    Failure::of_each(unread.collect()).map_or(Ok(()), Err)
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
    if let Some(canary) = &status.canary {
        heading = heading.then("\n\n").with(style::BOLD, "Canary").then(&format!(" of revision {}", canary.revision));
        heading.append(&canary_steps(canary, true));
    }
    ui.print_text(&heading.then("\n"));
    let is_plain =
        |object: &&ObjectStatus| object.health.only_exists && !object.drift && object.added.is_empty() && !ui.verbose();
    let (plain, shown): (Vec<_>, Vec<_>) = status.objects.iter().partition(is_plain);
    if !shown.is_empty() {
        let has_failed =
            |one: &&Revision| !matches!(one.result, RevisionResult::Succeeded | RevisionResult::Unverified);
        // After a run that has failed, an object that differs may never have been written.
        let unfinished = status.revision.as_ref().filter(has_failed);
        print_table(&shown, if unfinished.is_some() { "differs" } else { "drifted" }, ui);
        if let Some(Revision { number, .. }) = unfinished.filter(|_| shown.iter().any(|object| object.drift)) {
            let meaning = format!("What differs is not as revision {number} has it, which may never have written it.");
            ui.print_prose(&Text::styled(style::DIM, &meaning));
        }
    }
    if ui.verbose() && shown.iter().any(|object| !object.pods.is_empty()) {
        let mut table = Table::new(&["POD", "OF", "STATE"]);
        for (object, pod) in shown.iter().flat_map(|object| object.pods.iter().map(move |pod| (object, pod))) {
            let state = Text::styled(if pod.ready { style::GOOD } else { style::CAUTION }, &pod.state);
            table.row([Text::plain(&pod.name), Text::plain(&ui.name(&object.object)), state]);
        }
        ui.print("");
        table.print(ui);
    }
    if !plain.is_empty() {
        let count = counted(plain.len(), "object");
        ui.print_text(&Text::styled(
            style::DIM,
            &format!("{count} as declared, with no health to report; -v lists them."),
        ));
    }
    // A reason is a sentence, and has no room in the table.
    for object in shown.iter().filter(|object| object.health.state != State::Ready) {
        let name = Text::styled(state_style(object.health.state).0, &ui.name(&object.object));
        ui.print_prose(&name.then(&format!(": {}", object.health.reason)));
    }
    for object in shown.iter().filter(|object| !object.added.is_empty()) {
        let name = Text::styled(style::CAUTION, &ui.name(&object.object));
        ui.print_prose(&name.then(&format!(": added by hand: {}", object.added.join(", "))));
    }
    if !status.kept.is_empty() {
        let names: Vec<_> = status.kept.iter().map(|id| ui.name(id)).collect();
        ui.print(&format!("No longer declared, and still there: {}", names.join(", ")));
    }
    ui.endpoints_in_brief(&status.endpoints);
}

fn print_table(objects: &[&ObjectStatus], drifted: &str, ui: &Ui) {
    let cells = |object: &&ObjectStatus| {
        let (colour, _, word) = state_style(object.health.state);
        let replicas = object.health.replicas.map(|replicas| match object.old_ready {
            0 => format!("{}/{}", replicas.ready, replicas.wanted),
            old => format!("{}/{} +{old} old", replicas.ready.saturating_sub(old), replicas.wanted),
        });
        let restarts = object.restarts.map(|count| count.to_string()).unwrap_or_default();
        [
            (style::PLAIN, ui.name(&object.object)),
            (colour, word.into()),
            (style::PLAIN, replicas.unwrap_or_default()),
            (if object.restarts > Some(0) { style::CAUTION } else { style::PLAIN }, restarts),
            (
                style::CAUTION,
                if object.drift {
                    drifted
                } else if object.added.is_empty() {
                    ""
                } else {
                    "added to"
                }
                .into(),
            ),
            (style::PLAIN, object.images.first().cloned().unwrap_or_default()),
        ]
    };
    let mut rows = Vec::new();
    for object in objects {
        rows.push(cells(object));
        for image in object.images.iter().skip(1) {
            rows.push_mut(Default::default())[IMAGE].1.clone_from(image);
        }
    }
    let width = |rows: &[[(Style, String); 6]], column: usize| {
        let widest = rows.iter().map(|row| row[column].1.chars().count()).max().unwrap_or_default();
        if widest == 0 { 0 } else { widest.max(HEADINGS[column].len()) }
    };
    let terminal = console::Term::stdout().size_checked().map_or(usize::MAX, |(_, columns)| usize::from(columns));
    let room = if ui.verbose() { usize::MAX } else { terminal };
    // The end of an image holds its tag, and the end of a name what tells it from its siblings.
    for (column, least) in [(IMAGE, 20), (OBJECT, 16), (IMAGE, 10)] {
        let total: usize = (0..HEADINGS.len())
            .map(|column| width(&rows, column))
            .filter(|width| *width > 0)
            .map(|width| width + 2)
            .sum();
        let fitting = width(&rows, column).saturating_sub(total.saturating_sub(2).saturating_sub(room)).max(least);
        for (_, text) in rows.iter_mut().map(|row| &mut row[column]) {
            let (kind, name) = text.split_at(text.find('/').filter(|_| column == OBJECT).map_or(0, |slash| slash + 1));
            *text = format!("{kind}{}", ending(name, fitting.saturating_sub(kind.len()).max(8)));
        }
    }
    let mut table = Table::new(&HEADINGS);
    rows.iter().for_each(|row| table.row(row.iter().map(|(colour, text)| Text::styled(*colour, text))));
    table.print(ui);
}

fn ending(text: &str, width: usize) -> String {
    match text.chars().count().saturating_sub(width) {
        0 => text.into(),
        excess => std::iter::once('…').chain(text.chars().skip(excess + 1)).collect(),
    }
}
