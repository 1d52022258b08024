//! A plan as text and as JSON.

use anstyle::Style;
use serde_json::{Value, json};
use towline_engine::{Action, Change, Counts, Note, Plan, Summary};
use towline_render::InputOrigin;
use towline_render::internal::spelling;

use super::effects::{has_effects, wrapped};
use super::{Entry, Level, Room, Text, Ui, counted, planned_canary, style};

/// Beyond this many lines of diffs, those that matter least are shortened.
const MOST_DIFF_LINES: usize = 250;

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
            let mut document = self.plan_json(plan);
            document["event"] = "plan".into();
            if !self.stream(&document) {
                self.print_json(&self.plan_json(plan));
            }
            return;
        }
        let (summary, mut text) = (plan.summary(), heading(plan.summary()));
        text.append(&self.changes(plan.changes(), detail));
        if has_effects(summary) {
            text = text.then("\n\n").with(style::BOLD, "Effects");
            text.append(&self.effects(summary));
        }
        text.append(&planned_canary(summary));
        text.push(style::PLAIN, "\n\n");
        text.push(style::BOLD, &totals(summary));
        self.print_text(&text);
        summary.warnings.iter().for_each(|warning| self.diagnostic(Level::Warning, warning));
    }

    /// Each block after a blank line.
    pub fn changes<'a>(&self, changes: impl IntoIterator<Item = &'a Change>, detail: Detail) -> Text {
        let entries = self.entries(changes);
        let (room, mut text) = (self.room(&entries, detail), Text::default());
        let (mut after_block, mut chart) = (true, &None);
        for entry in &entries {
            if let Some(name) = entry.first().chart.as_ref().filter(|_| entry.first().chart != *chart) {
                text.push(style::PLAIN, "\n\n");
                text.push(style::BOLD, &format!("Chart {name}"));
                (after_block, chart) = (true, &entry.first().chart);
            }
            let (lines, is_block) = self.entry(entry, room);
            text.push(style::PLAIN, if after_block || is_block { "\n\n" } else { "\n" });
            text.append(&lines);
            after_block = is_block;
        }
        let is_left_out = |entry: &&Entry<'_>| {
            let (lines, hidden) = entry.diff_within(room);
            lines.is_empty() && hidden > 0 && !self.is_summary() && (detail == Detail::Full || !entry.is_new())
        };
        if let left_out @ 1.. = entries.iter().filter(is_left_out).count() {
            text.push(style::PLAIN, "\n\n");
            text.push(
                style::DIM,
                &format!("{} left out, since the plan is long; -v shows all.", counted(left_out, "diff")),
            );
        }
        text
    }

    /// How much of each diff the flags ask for, or else as much as can be read.
    fn room(&self, entries: &[Entry<'_>], detail: Detail) -> Room {
        let fits = |room: &Room| {
            entries.iter().map(|entry| entry.diff_within(*room).0.len()).sum::<usize>() <= MOST_DIFF_LINES
        };
        let steps = || Room::steps().filter(|room| detail == Detail::Full || room.new == 0);
        match (self.is_summary(), self.verbose()) {
            (true, _) => Room::NONE,
            (false, true) => Room::ALL,
            (false, false) => steps().find(fits).or(steps().last()).unwrap_or(Room::ALL),
        }
    }

    /// Also says whether it takes several lines.
    fn entry(&self, entry: &Entry<'_>, room: Room) -> (Text, bool) {
        let (colour, sign, word) = action_style(entry.first().action);
        let mut text = Text::styled(colour.bold(), &format!("{sign} {word:<9}"))
            .with(style::BOLD, &format!(" {}", self.title(entry)));
        let ((lines, hidden), members) = (entry.diff_within(room), self.members(entry));
        members.iter().for_each(|members| text.push(style::DIM, &format!("\n{}", wrapped(members, 4, 4))));
        // On a first install this would be said of every object.
        let is_shown = |note: &&&Note| !entry.is_new() || !lines.is_empty() || !matches!(note, Note::Unchecked { .. });
        let notes: Vec<_> = entry.notes.iter().filter(is_shown).collect();
        for note in &notes {
            text.push(style::CAUTION, &format!("\n    {note}"));
            if let Note::Kept { needs_consent: true, .. } = note {
                text.push(style::DIM, &format!("\n    to delete it: --allow-data-loss={}", entry.first().object));
            }
        }
        entry.lines.iter().for_each(|line| text.push(style::CAUTION, &format!("\n{}", wrapped(line, 4, 6))));
        for line in self.shortened(&lines) {
            let colour = match line.chars().next() {
                Some('+') => style::GOOD,
                Some('-') => style::BAD,
                Some('@') => style::INFO,
                _ => style::DIM,
            };
            let (sign, rest) = line.split_at_checked(1).filter(|_| !line.starts_with('@')).unwrap_or(("", &line));
            text.push(style::PLAIN, "\n");
            text.push(colour, format!("  {sign:1} {rest}").trim_end());
        }
        if hidden > 0 && !lines.is_empty() {
            text.push(style::DIM, &format!("\n    … {} more; -v shows all", counted(hidden, "line")));
        }
        (text, members.is_some() || !notes.is_empty() || !entry.lines.is_empty() || !lines.is_empty())
    }

    fn plan_json(&self, plan: &Plan) -> Value {
        let mut changes = Vec::from_iter(plan.changes().map(|change| json!(change)));
        changes.iter_mut().filter(|_| self.is_summary()).for_each(|change| change["diff"] = "".into());
        let mut document = json!(plan.summary());
        (document["hasChanges"], document["changes"]) = (plan.has_changes().into(), changes.into());
        document
    }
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
    text.append(&inputs(summary));
    if let Some(hold) = &summary.hold {
        text = text.with(style::CAUTION, &format!("\nOn hold: {} (by {})", hold.reason, hold.by));
    }
    text
}

/// A line break and a line for each, after where they come from and the targets.
pub fn inputs(summary: &Summary) -> Text {
    let mut text = Text::default();
    if let Some(source) = &summary.promoted_from {
        text = text.then(&format!("\nPromoted from revision {} of {}", source.revision, source.environment));
    }
    if !summary.targets.is_empty() {
        text = text.then(&format!("\nTargets: {}", summary.targets.join(", ")));
    }
    for input in &summary.inputs {
        let value = input.value.as_ref().map_or("(hidden)".into(), spelling);
        let origin = match &input.origin {
            _ if summary.restores.is_some() => "as it was then".into(),
            InputOrigin::Flag => "from --set".into(),
            InputOrigin::File(path) => format!("from {path}"),
            InputOrigin::Variable(name) => format!("from variable {name}"),
            InputOrigin::Environment(name) => format!("from environment {name}"),
            InputOrigin::Promoted(name) => format!("promoted from {name}"),
            InputOrigin::Remembered => "remembered from the last good revision".into(),
            _ => "the default".into(),
        };
        text = text.then(&format!("\n  {} = {value}", input.name)).with(style::DIM, &format!(" ({origin})"));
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
        (update, if summary.verb == towline_engine::Verb::Disown { "to release" } else { "to update" }),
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
        0 if summary.canary.is_some() || summary.removes_canary.is_some() => {
            format!("Plan: only the canary goes.{approximate}")
        }
        0 if parts.is_empty() => format!("No changes.{approximate}"),
        0 => format!("No changes: {}.{approximate}", parts.join(", ")),
        _ => format!("Plan: {}.{approximate}", parts.join(", ")),
    }
}
