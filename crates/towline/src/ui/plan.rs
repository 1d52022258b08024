//! A plan as text and as JSON.

use anstyle::Style;
use serde_json::{Value, json};
use towline_engine::{Action, Change, Counts, Note, Plan, Summary};
use towline_render::InputOrigin;
use towline_render::internal::spelling;

use super::{Level, Text, Ui, counted, style};

/// Beyond this, a new object such as a CRD would bury the rest of the plan.
const LONGEST_NEW_OBJECT: usize = 80;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// New objects are only named.
    Brief,
    Full,
}

impl Ui {
    pub fn plan(&self, plan: &Plan, detail: Detail) {
        self.end_progress();
        if self.json() {
            let mut document = plan_json(plan);
            document["event"] = "plan".into();
            if !self.stream(&document) {
                self.print_json(&plan_json(plan));
            }
            return;
        }
        let summary = plan.summary();
        let mut text = heading(summary);
        let mut after_block = true;
        for change in plan.changes().filter(|change| change.action != Action::Unchanged || self.is_notable(change)) {
            let (lines, is_block) = self.change(change, detail);
            text.push(style::PLAIN, if after_block || is_block { "\n\n" } else { "\n" });
            text.append(&lines);
            after_block = is_block;
        }
        text.push(style::PLAIN, "\n\n");
        text.push(style::BOLD, &totals(summary));
        self.print_text(&text);
        summary.warnings.iter().for_each(|warning| self.diagnostic(Level::Warning, warning));
    }

    pub fn is_notable(&self, change: &Change) -> bool {
        change.notes.iter().any(|note| {
            self.verbose() || matches!(note, Note::HandAdded { .. } | Note::Autoscaled { .. } | Note::Remark { .. })
        })
    }

    /// Also says whether it takes several lines.
    fn change(&self, change: &Change, detail: Detail) -> (Text, bool) {
        let (colour, sign, word) = action_style(change.action);
        let mut text = Text::styled(colour.bold(), &format!("{sign} {word:<9}"))
            .with(style::BOLD, &format!(" {}", self.name(&change.object)));
        let is_new = change.action == Action::Create || change.diff.starts_with('+');
        let shown = match detail {
            _ if !is_new || self.verbose() => usize::MAX,
            Detail::Brief => 0,
            Detail::Full => LONGEST_NEW_OBJECT,
        };
        // On a first install this would be said of every object.
        let notes: Vec<_> =
            change.notes.iter().filter(|note| shown > 0 || !matches!(note, Note::Unchecked { .. })).collect();
        for note in &notes {
            text.push(style::CAUTION, &format!("\n    {note}"));
            if let Note::Kept { needs_consent: true, .. } = note {
                text.push(style::DIM, &format!("\n    to delete it: --allow-data-loss={}", change.object));
            }
        }
        for line in change.diff.lines().take(shown) {
            let colour = match line.chars().next() {
                Some('+') => style::GOOD,
                Some('-') => style::BAD,
                Some('@') => style::INFO,
                _ => style::DIM,
            };
            let (sign, rest) = line.split_at_checked(1).filter(|_| !line.starts_with('@')).unwrap_or(("", line));
            text.push(style::PLAIN, "\n");
            text.push(colour, format!("  {sign:1} {rest}").trim_end());
        }
        let hidden = change.diff.lines().count().saturating_sub(shown);
        if hidden > 0 && shown > 0 {
            text.push(style::DIM, &format!("\n    … {} more; -v shows all", counted(hidden, "line")));
        }
        (text, !notes.is_empty() || (shown > 0 && !change.diff.is_empty()))
    }
}

pub fn plan_json(plan: &Plan) -> Value {
    let mut document = json!(plan.summary());
    document["hasChanges"] = plan.has_changes().into();
    document["changes"] = json!(plan.changes().collect::<Vec<_>>());
    document
}

pub fn action_style(action: Action) -> (Style, &'static str, &'static str) {
    match action {
        Action::Create => (style::GOOD, "+", "create"),
        Action::Update => (style::CAUTION, "~", "update"),
        Action::Replace => (style::BAD, "±", "replace"),
        Action::Delete => (style::BAD, "-", "delete"),
        Action::Release => (style::CAUTION, "~", "release"),
        Action::Keep => (style::INFO, "=", "keep"),
        _ => (style::DIM, "=", "unchanged"),
    }
}

pub fn heading(summary: &Summary) -> Text {
    let mut text = Text::plain("App ").with(style::BOLD, &summary.app.name);
    if let Some(environment) = &summary.environment {
        text = text.then(" (").with(style::BOLD, environment).then(")");
    }
    text = text.then(" in namespace ").with(style::BOLD, &summary.app.namespace);
    text = text.then(if summary.creates_home { " (new)" } else { "" });
    text = text.then("\nCluster");
    if let Some(context) = &summary.cluster.context {
        text = text.then(" of context ").with(style::BOLD, context);
    }
    if let Some(server) = &summary.cluster.server {
        text = text.with(style::DIM, &format!(" at {server}"));
    }
    if let Some(revision) = summary.restores {
        text = text.then(&format!("\nBack to {}", restored(revision)));
    }
    if !summary.targets.is_empty() {
        text = text.then(&format!("\nTargets: {}", summary.targets.join(", ")));
    }
    for input in &summary.inputs {
        let value = input.value.as_ref().map_or("(hidden)".into(), |value| spelling(value));
        let origin = match &input.origin {
            _ if summary.restores.is_some() => "as it was then".into(),
            InputOrigin::Flag => "from --set".into(),
            InputOrigin::File(path) => format!("from {path}"),
            InputOrigin::Variable(name) => format!("from variable {name}"),
            InputOrigin::Environment(name) => format!("from environment {name}"),
            InputOrigin::Remembered => "remembered from the last good revision".into(),
            _ => "the default".into(),
        };
        text = text.then(&format!("\n  {} = {value}", input.name)).with(style::DIM, &format!(" ({origin})"));
    }
    if let Some(hold) = &summary.hold {
        text = text.with(style::CAUTION, &format!("\nOn hold: {} (by {})", hold.reason, hold.by));
    }
    text
}

/// What a rollback to this number goes back to.
pub fn restored(revision: u64) -> String {
    if revision == 0 { "what ran before the adoption".into() } else { format!("revision {revision}") }
}

pub fn totals(summary: &Summary) -> String {
    let Counts { create, update, replace, delete, keep, unchanged, .. } = summary.counts;
    let parts = [
        (create, "to create"),
        (update, "to update"),
        (replace, "to replace"),
        (delete, "to delete"),
        (keep, "kept"),
        (unchanged, "unchanged"),
    ];
    let parts: Vec<_> =
        parts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")).collect();
    let approximate = if summary.approximate { " Approximate: made without dry runs." } else { "" };
    match create + update + replace + delete {
        _ if summary.blockers.iter().any(|blocker| !blocker.obstacle.lacks_only_consent()) => {
            "This plan cannot be applied.".into()
        }
        0 if parts.is_empty() => format!("No changes.{approximate}"),
        0 => format!("No changes: {}.{approximate}", parts.join(", ")),
        _ => format!("Plan: {}.{approximate}", parts.join(", ")),
    }
}
