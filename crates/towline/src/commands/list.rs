//! `towline list`

use serde_json::json;
use towline_engine::AppSummary;
use towline_render::Header;

use super::history::result_text;
use crate::context::Context;
use crate::failure::Failure;
use crate::ui::{Table, Text, ago, style};

/// List the apps of a namespace
#[derive(clap::Args)]
pub struct ListArgs {
    /// Of all namespaces
    #[arg(short = 'A', long)]
    all_namespaces: bool,
}

pub async fn cmd_list(args: ListArgs, context: &Context) -> Result<(), Failure> {
    let ui = &context.ui;
    let apps = apps(context, &described(context)?.unwrap_or_default(), args.all_namespaces).await?;
    if ui.json() {
        ui.print_json(&json!({"apps": apps}));
    } else if apps.is_empty() {
        ui.note(if args.all_namespaces {
            "There are no apps."
        } else {
            "There are no apps in this namespace; -A looks in all."
        });
    } else {
        let mut table = Table::new(&["NAMESPACE", "APP", "ENV", "REV", "WHEN", "OBJECTS", "RESULT", "NOTE"]);
        apps.iter().for_each(|summary| table.row(row(summary)));
        table.print(ui);
    }
    Ok(())
}

/// The app that -f or -e names. A description that merely lies in this folder has no say in a listing.
pub fn described(context: &Context) -> Result<Option<Header>, Failure> {
    let args = &context.args.app;
    (!args.files.is_empty() || !args.environments.is_empty()).then(|| context.header()).transpose()
}

/// The apps in the header's cluster.
pub async fn apps(context: &Context, header: &Header, all_namespaces: bool) -> Result<Vec<AppSummary>, Failure> {
    let (args, session) = (&context.args.app, context.session(header).await?);
    session.check_cluster(header).await?;
    let namespace =
        args.namespace.as_deref().or(header.namespace.as_deref()).unwrap_or(session.cluster().default_namespace());
    Ok(session.list(Some(namespace).filter(|_| !all_namespaces)).await?)
}

fn row(summary: &AppSummary) -> impl Iterator<Item = Text> {
    let revision = summary.revision.as_ref();
    let cells = [
        Some(summary.app.namespace.clone()),
        Some(summary.app.name.clone()),
        summary.environment.clone(),
        revision.map(|revision| revision.number.to_string()),
        revision.map(|revision| ago(revision.started)),
        revision.map(|_| summary.objects.to_string()),
    ];
    let hold = summary.hold.as_ref().map(|hold| format!("on hold: {}", hold.reason));
    let expiry = summary
        .expires
        .map(|expires| format!("{} {}", if summary.has_expired() { "expired" } else { "expires" }, ago(expires)));
    let note = Text::styled(style::CAUTION, &summary.error.clone().or(hold).or(expiry).unwrap_or_default());
    let result = revision.map(|revision| result_text(revision.result)).unwrap_or_default();
    cells.into_iter().map(|cell| Text::plain(&cell.unwrap_or_default())).chain([result, note])
}
