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
        if self.stream_outcome(outcome) {
            return;
        }
        self.summarise_with_rollback(outcome, took);
        self.endpoints_in_brief(&outcome.endpoints);
        for (chart, notes) in &outcome.notes {
            self.print(&format!("\nNotes of chart {chart}:"));
            notes.lines().for_each(|line| self.print(format!("  {line}").trim_end()));
        }
    }

    pub(super) fn stream_outcome(&self, outcome: &Outcome) -> bool {
        let mut line = json!(outcome);
        line["event"] = "outcome".into();
        self.stream(&line)
    }

    pub(super) fn summarise_with_rollback(&self, outcome: &Outcome, took: Duration) {
        self.summarise(outcome, &format!(" in {:.1}s", took.as_secs_f64()));
        if let Some(rollback) = &outcome.rollback {
            let (label, to) =
                (self.label(outcome.environment.as_ref()), restored(outcome.last_good.unwrap_or_default()));
            self.print(&format!(
                "{label}{} to {to}.",
                if rollback.is_success() { "Rolled back" } else { "Tried to roll back" }
            ));
            self.summarise(rollback, "");
        }
    }

    fn summarise(&self, outcome: &Outcome, took: &str) {
        let start = || Text::styled(style::DIM, &self.label(outcome.environment.as_ref()));
        let Some(revision) = outcome.revision else {
            if outcome.result == RevisionResult::Succeeded {
                self.print_prose(&Text::styled(style::GOOD, "Nothing to write, and nothing left to wait for."));
            }
            return;
        };
        if let Some(canary) = outcome.canary.as_ref().filter(|_| outcome.result == RevisionResult::Paused) {
            let headline = start().with(style::CAUTION.bold(), &format!("Revision {revision} is paused"));
            return self.print_prose(&headline.then(&format!(" at {canary}.")));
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
        let nothing = if outcome.canary.is_some() { "no object written but the canary's" } else { "no object written" };
        let done = if done.is_empty() { nothing.into() } else { done.join(", ") };
        let (colour, headline) = match (outcome.result, outcome.verb) {
            (RevisionResult::Succeeded, Verb::Delete) => (style::GOOD, format!("Deleted{took}")),
            (RevisionResult::Succeeded, Verb::Disown) => (style::GOOD, format!("Disowned{took}")),
            (RevisionResult::Succeeded, _) => (style::GOOD, format!("Revision {revision} succeeded{took}")),
            (RevisionResult::Unverified, _) => {
                (style::CAUTION, format!("Revision {revision} was written{took}, without waiting for health"))
            }
            (RevisionResult::Interrupted, _) => (style::BAD, format!("Revision {revision} was interrupted")),
            _ => (style::BAD, format!("Revision {revision} failed")),
        };
        self.print_prose(&start().with(colour.bold(), &headline).then(&format!(": {done}.")));
        if let Some(canary) = outcome.canary.as_ref().filter(|_| !outcome.is_success()) {
            self.print_prose(&start().then(&format!("  Canary: {canary}")));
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
                self.print_prose(&start().then(&format!("  {label}: {}", names.join(", "))));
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
