//! Plans as one comment for a pull request.
//!
//! Whatever a user or a server wrote stands in code, where it is neither markup nor a mention.

use towline_engine::{Action, Environments, Plan};
use towline_render::Diagnostic;

use crate::failure::explain_blockers;
use crate::ui::{Entry, Room, Text, Ui, action_style, counted, heading, inputs, planned_canary, totals};

/// GitHub takes 65,536 characters. The rest is for what a job puts around the plan.
const LONGEST_COMMENT: usize = 63_000;

/// How much is shown.
#[derive(Clone, Copy)]
struct Limits {
    diffs: Room,
    block_bytes: usize,
    entries: usize,
    effect_bytes: usize,
}

/// A plan, and the environments that it stands for.
type Section<'a> = (&'a Plan, Vec<&'a str>);

pub fn plan_as_markdown(ui: &Ui, plan: &Plan) -> String {
    comment(ui, &[(plan, plan.summary().environment.as_deref().into_iter().collect())])
}

/// Environments whose plans are alike share a section.
pub fn environments_as_markdown(ui: &Ui, environments: &Environments) -> String {
    let (changes, mut sections) = (environments.changes(), Vec::<(_, Section<'_>)>::new());
    for plan in environments.plans() {
        let (summary, name) = (plan.summary(), plan.summary().environment.as_deref().unwrap_or_default());
        ui.set_home(&summary.app.namespace);
        let notable = changes.iter().filter(|one| one.change.action != Action::Unchanged);
        let has = Vec::from_iter(notable.map(|one| one.environments.contains(&name)));
        let texts = [ui.effects(summary), planned_canary(summary), inputs(summary)].map(|text| text.to_string());
        let likeness = (has, texts, explain_blockers(&summary.blockers), &summary.warnings, &summary.hold);
        match sections.iter_mut().find(|(known, _)| *known == likeness) {
            Some((_, (_, names))) => names.push(name),
            None => sections.push((likeness, (plan, vec![name]))),
        }
    }
    let unplanned = Vec::from_iter(environments.unplanned().map(|(name, error)| format!("{name}: {error}")));
    let start = (!unplanned.is_empty())
        .then(|| format!("**Not planned**\n\n{}\n\n", block("text", &unplanned.join("\n"), 1000)));
    start.unwrap_or_default() + &comment(ui, &Vec::from_iter(sections.into_iter().map(|(_, section)| section)))
}

fn comment(ui: &Ui, plans: &[Section<'_>]) -> String {
    let entries = Vec::from_iter(plans.iter().map(|(plan, _)| ui.entries(plan.changes())));
    let mut limits = Limits {
        diffs: Room::ALL,
        block_bytes: LONGEST_COMMENT,
        entries: entries.iter().map(Vec::len).max().unwrap_or(0),
        effect_bytes: LONGEST_COMMENT,
    };
    let mut steps = Room::steps();
    loop {
        let sections = plans.iter().zip(&entries).map(|(plan, entries)| section(ui, plan, entries, limits));
        let comment = Vec::from_iter(sections).join("\n");
        // Noise gives way first, then diffs, then the list of objects. Effects are cut only if they alone are too long.
        match limits {
            _ if comment.len() <= LONGEST_COMMENT => return comment,
            _ if let Some(room) = steps.next() => limits.diffs = room,
            Limits { block_bytes: 1.., .. } => limits.block_bytes = limits.block_bytes * 2 / 3,
            Limits { entries: 1.., .. } => limits.entries = limits.entries * 9 / 10,
            Limits { effect_bytes: 1.., .. } => limits.effect_bytes = limits.effect_bytes * 9 / 10,
            _ => return comment,
        }
    }
}

fn section(ui: &Ui, (plan, names): &Section<'_>, entries: &[Entry<'_>], mut limits: Limits) -> String {
    let summary = plan.summary();
    ui.set_home(&summary.app.namespace);
    let environment = if names.is_empty() { String::new() } else { format!(" in {}", code(&names.join(", "))) };
    let mut parts = vec![format!("### {}{environment}", code(&summary.app.name)), format!("**{}**", totals(summary))];
    let plain = |text: Text| console::strip_ansi_codes(&text.to_string()).into_owned();
    let effects = plain(ui.effects(summary));
    parts.extend((!effects.is_empty()).then(|| block("text", &format!("Effects{effects}"), limits.effect_bytes)));
    let canary = plain(planned_canary(summary));
    parts.extend((!canary.is_empty()).then(|| block("text", canary.trim_start(), limits.effect_bytes)));
    parts.push(block("text", &plain(heading(summary)), limits.block_bytes.max(500)));
    for (title, diagnostics) in [("In the way", &explain_blockers(&summary.blockers)), ("Warnings", &summary.warnings)]
    {
        if !diagnostics.is_empty() {
            let lines: Vec<_> = diagnostics.iter().map(Diagnostic::to_string).collect();
            let text = block("text", &lines.join("\n"), limits.block_bytes.max(1500));
            parts.extend([format!("{title} ({}):", lines.len()), text]);
        }
    }
    if ui.is_summary() {
        limits.diffs = Room::NONE;
    }
    let mut shown = Vec::from_iter(entries);
    shown.sort_by_key(|entry| !matches!(entry.first().action, Action::Delete | Action::Replace));
    let left_out = shown.split_off(limits.entries.min(shown.len()));
    shown.sort_by_key(|entry| &entry.first().chart);
    for entries in shown.chunk_by(|one, next| one.first().chart == next.first().chart) {
        parts.extend(entries[0].first().chart.iter().map(|chart| format!("#### Chart {}", code(chart))));
        parts.extend(entries.iter().map(|entry| fold(ui, entry, limits)));
    }
    if !left_out.is_empty() {
        let more = counted(left_out.iter().map(|entry| entry.changes.len()).sum::<usize>(), "more object");
        parts.push(format!("… and {more}, for which a comment has no room; `towline plan` shows all."));
    }
    parts.join("\n\n") + "\n"
}

fn fold(ui: &Ui, entry: &Entry<'_>, limits: Limits) -> String {
    let title = format!("<b>{}</b> {}", action_style(entry.first().action).2, code(&ui.title(entry)));
    let notes = entry.notes.iter().map(ToString::to_string).chain(entry.lines.iter().map(ToString::to_string));
    let mut body = Vec::from_iter(ui.members(entry).into_iter().chain(notes).map(|note| format!("! {note}")));
    let (lines, hidden) = entry.diff_within(limits.diffs);
    body.extend(ui.shortened(&lines));
    body.extend((hidden > 0 && !lines.is_empty()).then(|| more_lines(hidden)));
    if body.is_empty() || limits.block_bytes == 0 {
        return format!("<p>{title}</p>");
    }
    format!(
        "<details><summary>{title}</summary>\n\n{}\n\n</details>",
        block("diff", &body.join("\n"), limits.block_bytes)
    )
}

fn more_lines(count: usize) -> String {
    format!("… {}; `towline plan -v` shows all", counted(count, "more line"))
}

/// Works both in a paragraph and in a block of HTML.
fn code(text: &str) -> String {
    let escape = |c: char| match c {
        _ if c.is_alphanumeric() || "/-. ".contains(c) => c.to_string(),
        _ => format!("&#{};", u32::from(c)),
    };
    format!("<code>{}</code>", Text::plain(text).to_string().chars().map(escape).collect::<String>())
}

/// The whole lines that fit into `bytes`, in a fence that none of them can close.
fn block(language: &str, text: &str, bytes: usize) -> String {
    let text = Text::plain(text.trim_end_matches('\n')).to_string();
    let mut used = 0;
    let fits = |line: &&str| {
        used += line.len() + 1;
        used <= bytes
    };
    let mut shown: String = text.lines().take_while(fits).flat_map(|line| [line, "\n"]).collect();
    let hidden = text.lines().count() - shown.lines().count();
    if hidden > 0 {
        shown += &(more_lines(hidden) + "\n");
    }
    let longest_run = shown.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}{language}\n{shown}{fence}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_leave_its_code() {
        assert_eq!(code("</code>*@a*\n"), "<code>&#60;/code&#62;&#42;&#64;a&#42;&#10;</code>");
        assert_eq!(block("diff", " ````\r<b>", 99), "`````diff\n ````\\r<b>\n`````");
    }
}
