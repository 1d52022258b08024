//! The closing lines of a run: what was done, and what was not.

use std::time::Duration;

use serde_json::json;
use towline_engine::{Action, ObjectOutcome, Outcome, Progress, RevisionResult, Verb};

use super::plan::restored;
use super::progress::past_tense;
use super::{Text, Ui, style};

const MOST_NAMES: usize = 12;

impl Ui {
    pub fn outcome(&self, outcome: &Outcome, took: Duration) {
        self.end_progress();
        let mut line = json!(outcome);
        line["event"] = "outcome".into();
        if self.stream(&line) {
            return;
        }
        self.summarise(outcome, &format!(" in {:.1}s", took.as_secs_f64()));
        self.endpoints_in_brief(&outcome.endpoints);
        for (chart, notes) in &outcome.notes {
            self.print(&format!("\nNotes of chart {chart}:"));
            notes.lines().for_each(|line| self.print(format!("  {line}").trim_end()));
        }
        if let Some(rollback) = &outcome.rollback {
            let to = restored(outcome.last_good.unwrap_or_default());
            self.print(&format!(
                "{} to {to}.",
                if rollback.is_success() { "Rolled back" } else { "Tried to roll back" }
            ));
            self.summarise(rollback, "");
        }
    }

    fn summarise(&self, outcome: &Outcome, took: &str) {
        let Some(revision) = outcome.revision else {
            if outcome.result == RevisionResult::Succeeded {
                self.print_text(&Text::styled(style::GOOD, "Nothing to write, and nothing left to wait for."));
            }
            return;
        };
        if let Some(canary) = outcome.canary.as_ref().filter(|_| outcome.result == RevisionResult::Paused) {
            let headline = Text::styled(style::CAUTION.bold(), &format!("Revision {revision} is paused"));
            return self.print_text(&headline.then(&format!(" at {canary}.")));
        }
        let is_written = |object: &&ObjectOutcome| {
            matches!(object.progress, Progress::Written | Progress::Done | Progress::Unhealthy)
        };
        let count =
            |action: Action| outcome.objects.iter().filter(is_written).filter(|object| object.action == action).count();
        let actions = [Action::Create, Action::Update, Action::Replace, Action::Delete, Action::Release, Action::Keep];
        let done: Vec<_> = actions
            .into_iter()
            .filter(|action| count(*action) > 0)
            .map(|action| format!("{} {}", count(action), past_tense(action)))
            .collect();
        let done = if done.is_empty() { "no object written".into() } else { done.join(", ") };
        let (colour, headline) = match (outcome.result, outcome.verb) {
            (RevisionResult::Succeeded, Verb::Delete) => (style::GOOD, format!("Deleted{took}")),
            (RevisionResult::Succeeded, _) => (style::GOOD, format!("Revision {revision} succeeded{took}")),
            (RevisionResult::Unverified, _) => {
                (style::CAUTION, format!("Revision {revision} was written{took}, without waiting for health"))
            }
            (RevisionResult::Interrupted, _) => (style::BAD, format!("Revision {revision} was interrupted")),
            _ => (style::BAD, format!("Revision {revision} failed")),
        };
        self.print_text(&Text::styled(colour.bold(), &headline).then(&format!(": {done}.")));
        if let Some(canary) = outcome.canary.as_ref().filter(|_| !outcome.is_success()) {
            self.print(&format!("  Canary: {canary}"));
        }
        let is_removal = |object: &ObjectOutcome| matches!(object.action, Action::Delete | Action::Release);
        let list = |label: &str, test: &dyn Fn(&ObjectOutcome) -> bool| {
            let mut names: Vec<_> =
                outcome.objects.iter().filter(|object| test(object)).map(|object| self.name(&object.object)).collect();
            if names.len() > MOST_NAMES && !self.verbose() {
                let more = names.split_off(MOST_NAMES).len();
                names.push(format!("and {more} more"));
            }
            if !names.is_empty() {
                self.print(&format!("  {label}: {}", names.join(", ")));
            }
        };
        let is_undone = |object: &ObjectOutcome| {
            object.action.is_change() && matches!(object.progress, Progress::NotStarted | Progress::Refused)
        };
        list("Kept", &|object| object.action == Action::Keep);
        list("Failed", &|object| object.progress == Progress::Unhealthy);
        list("Not finished", &|object| {
            object.action.is_change() && matches!(object.progress, Progress::Started | Progress::Written)
        });
        list("Not written", &|object| is_undone(object) && !is_removal(object));
        list("Not deleted", &|object| is_undone(object) && is_removal(object));
    }
}
