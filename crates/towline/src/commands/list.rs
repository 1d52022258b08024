//! `towline list`

use serde_json::json;
use towline_engine::{AppId, AppSummary};
use towline_render::Header;

use crate::context::Context;
use crate::failure::Failure;
use crate::ui::{Table, Text, ago, result_text, style};

/// List the apps of a namespace
///
/// --app, -f and -e narrow the list to the app and the environment that they name.
#[derive(clap::Args)]
pub struct ListArgs {
    /// Of all namespaces
    #[arg(short = 'A', long)]
    all_namespaces: bool,
}

pub async fn cmd_list(args: ListArgs, context: &Context) -> Result<(), Failure> {
    let ui = &context.ui;
    let wanted = wanted(context)?;
    let apps = apps(context, &wanted, args.all_namespaces).await?;
    if ui.json() {
        ui.print_json(&json!({"apps": apps}));
    } else if apps.is_empty() {
        let what = match (wanted.app.as_str(), &wanted.environment) {
            ("", _) => "are no apps".into(),
            (app, None) => format!("is no app {app}"),
            (app, Some(environment)) => format!("is no app {app} of environment {environment}"),
        };
        let place = if args.all_namespaces { "" } else { " in this namespace; -A looks in all" };
        ui.note(&format!("There {what}{place}."));
    } else {
        let mut table = Table::new(&["NAMESPACE", "APP", "ENV", "REV", "WHEN", "OBJECTS", "RESULT", "NOTE"]);
        apps.iter().for_each(|summary| table.row(row(summary)));
        table.print(ui);
    }
    Ok(())
}

/// The app that --app, -f or -e names, or a header with no name. A description that merely lies in this folder has no
/// say in a listing.
pub fn wanted(context: &Context) -> Result<Header, Failure> {
    let args = &context.args.app;
    if !args.files.is_empty() || !args.environments.is_empty() {
        return context.header();
    }
    let mut header = Header::default();
    if let Some(name) = &args.app {
        // An unset shell variable gives an empty name, which must not come to mean every app.
        header.app = AppId::new(name, "default")?.name;
    }
    Ok(header)
}

/// The apps in the header's cluster that have its name and its environment, as far as it has them.
pub async fn apps(context: &Context, header: &Header, all_namespaces: bool) -> Result<Vec<AppSummary>, Failure> {
    let (args, session) = (&context.args.app, context.session(header).await?);
    session.check_cluster(header).await?;
    let namespace =
        args.namespace.as_deref().or(header.namespace.as_deref()).unwrap_or(session.cluster().default_namespace());
    let mut apps = session.list(Some(namespace).filter(|_| !all_namespaces)).await?;
    apps.retain(|summary| {
        // A record that cannot be read may be of any environment.
        (header.app.is_empty() || header.app == summary.app.name)
            && (header.environment.is_none() || header.environment == summary.environment || summary.error.is_some())
    });
    Ok(apps)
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
