//! A canary's steps, in a plan and while it is there.

use towline_engine::{Canary, CanaryPhase, Summary};

use super::effects::wrapped;
use super::{Text, style};

/// A line break and a line for each step. Those that are done are ticked, if it `has_begun`.
pub fn canary_steps(canary: &Canary, has_begun: bool) -> Text {
    let mut text = Text::default();
    for (index, step) in canary.steps.iter().enumerate() {
        let (colour, sign) = match index.cmp(&canary.step) {
            std::cmp::Ordering::Less => (style::GOOD, "✓"),
            std::cmp::Ordering::Equal if has_begun => (style::CAUTION, "▸"),
            _ => (style::PLAIN, " "),
        };
        let line = format!("{}. {}", index + 1, canary.describe(step));
        text = text.then("\n  ").with(colour, sign).then(" ").then(wrapped(&line, 4, 7).trim_start());
    }
    if !matches!(canary.phase, CanaryPhase::Running | CanaryPhase::Waiting) {
        text = text.then("\n  ").with(style::CAUTION, "▸").then(&format!(" {canary}"));
    }
    for check in &canary.checks {
        let line = wrapped(&format!("{}: {}", check.name, check.finding), 4, 6);
        text = text.then("\n").with(if check.passed { style::DIM } else { style::BAD }, &line);
    }
    text
}

/// What a plan says of canaries, each part after a blank line.
pub fn planned_canary(summary: &Summary) -> Text {
    let mut text = Text::default();
    if let Some(earlier) = &summary.removes_canary {
        text =
            text.then("\n\n").with(style::CAUTION, &format!("The canary of revision {} is removed.", earlier.revision));
    }
    if let Some(canary) = &summary.canary {
        let is_resumed = summary.base_revision >= Some(canary.revision);
        text = text.then("\n\n").with(style::BOLD, if is_resumed { "Canary, resumed" } else { "Canary" });
        text.append(&canary_steps(canary, is_resumed));
        let routes = std::collections::BTreeSet::from_iter(canary.workloads.iter().flat_map(|one| &one.routes));
        let routes = Vec::from_iter(routes.iter().map(ToString::to_string)).join(", ");
        let by_weight = (!routes.is_empty()).then(|| format!("Traffic moves by the weights of {routes}."));
        for note in by_weight.iter().chain(&canary.notes) {
            text = text.then("\n").with(style::DIM, &wrapped(note, 2, 2));
        }
    }
    text
}
