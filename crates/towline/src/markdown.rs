//! Plans as one comment for a pull request.
//!
//! Whatever a user or a server wrote stands in code, where it is neither markup nor a mention.

use towline_engine::{Action, Change, Plan};
use towline_render::Diagnostic;

use crate::failure::explain_blockers;
use crate::ui::{Text, Ui, action_style, counted, heading, totals};

/// GitHub takes 65,536 characters. The rest is for what a job puts around the plan.
const LONGEST_COMMENT: usize = 64_000;

/// How much is shown.
#[derive(Clone, Copy)]
struct Room {
    block_bytes: usize,
    objects: usize,
}

pub fn plans_as_markdown(ui: &Ui, plans: &[&Plan]) -> String {
    let mut room = Room {
        block_bytes: LONGEST_COMMENT,
        objects: plans.iter().map(|plan| plan.changes().count()).max().unwrap_or(0),
    };
    loop {
        let comment = plans.iter().map(|plan| section(ui, plan, room)).collect::<Vec<_>>().join("\n");
        // Diffs give way first: that an object changes matters more than how.
        match room {
            _ if comment.len() <= LONGEST_COMMENT => return comment,
            Room { block_bytes: 1.., .. } => room.block_bytes = room.block_bytes * 2 / 3,
            Room { objects: 1.., .. } => room.objects = room.objects * 9 / 10,
            _ => return comment,
        }
    }
}

fn section(ui: &Ui, plan: &Plan, room: Room) -> String {
    let summary = plan.summary();
    ui.set_home(&summary.app.namespace);
    let environment = summary.environment.as_ref().map(|name| format!(" in {}", code(name))).unwrap_or_default();
    let mut parts = vec![format!("### {}{environment}", code(&summary.app.name)), format!("**{}**", totals(summary))];
    let at_least = |bytes: usize| room.block_bytes.max(bytes);
    parts.push(block("text", &console::strip_ansi_codes(&heading(summary).to_string()), at_least(500)));
    for (title, diagnostics) in [("In the way", &explain_blockers(&summary.blockers)), ("Warnings", &summary.warnings)]
    {
        if !diagnostics.is_empty() {
            let lines: Vec<_> = diagnostics.iter().map(Diagnostic::to_string).collect();
            parts.extend([format!("{title} ({}):", lines.len()), block("text", &lines.join("\n"), at_least(1500))]);
        }
    }
    let mut changes: Vec<_> =
        plan.changes().filter(|change| change.action != Action::Unchanged || ui.is_notable(change)).collect();
    changes.sort_by_key(|change| !matches!(change.action, Action::Delete | Action::Replace));
    parts.extend(changes.iter().take(room.objects).map(|change| fold(ui, change, room)));
    if changes.len() > room.objects {
        let more = counted(changes.len() - room.objects, "more object");
        parts.push(format!("… and {more}, for which a comment has no room; `towline plan` shows all."));
    }
    parts.join("\n\n") + "\n"
}

fn fold(ui: &Ui, change: &Change, room: Room) -> String {
    let title = format!("<b>{}</b> {}", action_style(change.action).2, code(&ui.name(&change.object)));
    let notes: String = change.notes.iter().map(|note| format!("! {note}\n")).collect();
    let body = notes + &change.diff;
    if body.is_empty() || room.block_bytes == 0 {
        return format!("<p>{title}</p>");
    }
    format!("<details><summary>{title}</summary>\n\n{}\n\n</details>", block("diff", &body, room.block_bytes))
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
        shown += &format!("… {}; `towline plan -v` shows all\n", counted(hidden, "more line"));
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
