//! The engine's events: as a live view on a terminal, as plain lines in CI, or as JSON lines.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use anstyle::Style;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use parking_lot::Mutex;
use tokio::task::JoinSet;
use towline_engine::{Action, CanaryPhase, Event, Health, State};
use towline_render::{Diagnostic, ObjectId};

use super::{Level, Text, Ui, canary_steps, style};

const NAME_WIDTH: usize = 30;
/// With the space after it.
const SPINNER_WIDTH: usize = 2;
const LONGEST_WITHOUT_CAUSE: Duration = Duration::from_secs(15);

pub(super) struct Progress {
    pub live: Option<Live>,
    /// The objects that this run has touched or has had to wait for, each with the reason last printed.
    of_interest: Mutex<HashMap<(Option<String>, ObjectId), String>>,
    /// Where each environment's canary stood when that was last printed.
    canary: Mutex<HashMap<Option<String>, String>>,
    /// The warnings that were shown, each with its environment.
    warned: Mutex<HashSet<(Option<String>, String)>>,
    /// Each prints a failure if the run goes on for long after it.
    early_reports: Mutex<JoinSet<()>>,
}

pub(super) struct Live {
    view: MultiProgress,
    /// One line for each object that is being waited for.
    lines: Mutex<HashMap<ObjectId, ProgressBar>>,
    /// The canary's steps, above those.
    canary: Mutex<Option<ProgressBar>>,
}

impl Progress {
    pub fn new(is_live: bool) -> Self {
        Self {
            live: is_live.then(|| Live {
                view: MultiProgress::new(),
                lines: Mutex::default(),
                canary: Mutex::default(),
            }),
            of_interest: Mutex::default(),
            canary: Mutex::default(),
            warned: Mutex::default(),
            early_reports: Mutex::default(),
        }
    }

    /// Prints above the live view.
    pub fn suspend(&self, print: impl FnOnce()) {
        match &self.live {
            Some(live) => live.view.suspend(print),
            None => print(),
        }
    }
}

impl Live {
    pub fn show(&self, id: &ObjectId, name: &str, reason: &str) {
        let mut lines = self.lines.lock();
        let (rows, columns) = console::Term::stderr().size();
        // Each line has a ticker, and a terminal shows only so many.
        if lines.len() >= usize::from(rows).saturating_sub(2) && !lines.contains_key(id) {
            return;
        }
        let line = lines.entry(id.clone()).or_insert_with(|| {
            let style = ProgressStyle::with_template("{spinner:.cyan} {msg}")
                .unwrap_or_else(|_| ProgressStyle::default_spinner());
            let line = self.view.add(ProgressBar::new_spinner().with_style(style));
            line.enable_steady_tick(Duration::from_millis(120));
            line
        });
        line.set_message(folded(name, reason, columns.into()));
    }

    fn show_canary(&self, steps: Option<&Text>) {
        let mut shown = self.canary.lock();
        if let Some(steps) = steps {
            let style = ProgressStyle::with_template("{msg}").unwrap_or_else(|_| ProgressStyle::default_spinner());
            let block = shown.get_or_insert_with(|| self.view.insert(0, ProgressBar::new_spinner().with_style(style)));
            block.set_message(console::strip_ansi_codes(&steps.to_string()).into_owned());
        } else if let Some(block) = shown.take() {
            block.finish_and_clear();
            self.view.remove(&block);
        }
    }

    pub fn hide(&self, id: &ObjectId) {
        if let Some(line) = self.lines.lock().remove(id) {
            line.finish_and_clear();
            self.view.remove(&line);
        }
    }
}

/// What follows the spinner. A reason has its cause after the counts, where one line would cut it off.
fn folded(name: &str, reason: &str, columns: usize) -> String {
    let plain = |text: &str| Text::plain(&text.replace(['\n', '\t'], " ")).to_string();
    let cut = |text: &str, width: usize| console::truncate_str(text, width, "…").into_owned();
    let (name, reason, room) = (plain(name), plain(reason), columns.saturating_sub(SPINNER_WIDTH));
    let whole = format!("{name} {reason}");
    match reason.split_once("; ") {
        Some((counts, cause)) if console::measure_text_width(&whole) > room => {
            format!("{}\n{}", cut(&format!("{name} {counts}"), room), cut(&format!("    {cause}"), columns))
        }
        _ => cut(&whole, room),
    }
}

impl Ui {
    pub fn event(&self, event: &Event) {
        let progress = &self.0.progress;
        let environment = &event.about().environment;
        // One command may make several runs on an app, such as a plan and then its delivery.
        let is_repeated = matches!(event, Event::Warning { message, .. } if !progress.warned.lock().insert((environment.clone(), message.clone())));
        if is_repeated || self.stream(event) || self.fleet_event(event) {
            return;
        }
        let label = self.label(environment.as_ref());
        let start = || Text::styled(style::DIM, &label);
        let key = |id: &ObjectId| (environment.clone(), id.clone());
        let column = |id: &ObjectId| format!("{:NAME_WIDTH$}", self.name(id));
        let line = |colour: Style, sign: &str, id: &ObjectId, what: &str| {
            self.note_prose(&start().with(colour, sign).then(&format!(" {} ", column(id))).with(colour, what));
        };
        match event {
            Event::Warning { message, .. } => {
                let name = environment.as_ref().filter(|_| !label.is_empty()).map(|name| format!("{name}: "));
                self.diagnostic(Level::Warning, &Diagnostic::new(name.unwrap_or_default() + message));
            }
            // Often enough to show that it goes on, and seldom enough not to bury the rest.
            Event::Retrying { request, cause, attempt, .. } if attempt.is_power_of_two() || self.verbose() => {
                self.note_text(&start().with(style::CAUTION, "retrying").then(&format!(" to {request}: {cause}")));
            }
            Event::WaitingForLock { holder, .. } => {
                self.note(&format!("{label}Waiting for the lock, which {holder} holds."))
            }
            Event::Replanning { .. } => {
                self.note(&format!("{label}Another run came first, so the plan was made again."))
            }
            Event::Started { revision, .. } => {
                progress.early_reports.lock().abort_all();
                let gap = if label.is_empty() { "\n" } else { "" };
                self.note_text(&start().with(style::DIM, &format!("{gap}Revision {revision}")))
            }
            Event::Step { object, step, .. } => match &progress.live {
                Some(live) => live.show(object, &column(object), step),
                None if self.verbose() => line(style::DIM, " ", object, step),
                None => {}
            },
            Event::Done { object, action, .. } => {
                progress.of_interest.lock().insert(key(object), String::new());
                progress.live.iter().for_each(|live| live.hide(object));
                if progress.live.is_none() || *action == Action::Delete {
                    let (colour, sign, _) = super::plan::action_style(*action);
                    let is_command = object.group_kind() == ("towline", "Command");
                    line(colour, sign, object, if is_command { "ran" } else { past_tense(*action) });
                }
            }
            Event::Health { object, health: health @ Health { state, reason, .. }, .. } => {
                let is_waiting = matches!(state, State::Progressing | State::Draining);
                let mut of_interest = progress.of_interest.lock();
                let is_news = (*state != State::Ready || of_interest.contains_key(&key(object)) || self.verbose())
                    && of_interest.insert(key(object), format!("{state:?}{reason}"))
                        != Some(format!("{state:?}{reason}"));
                progress.live.iter().filter(|_| !is_waiting).for_each(|live| live.hide(object));
                match (&progress.live, state_style(*state)) {
                    (Some(live), _) if is_waiting => live.show(object, &column(object), reason),
                    _ if !is_news || (health.is_unseen() && !self.verbose()) => {}
                    // The engine warns of these, in the same words.
                    _ if matches!(state, State::Degraded | State::Unreported) => {}
                    (_, (colour, sign, _)) => line(colour, sign, object, reason),
                }
            }
            Event::Canary { canary, .. } => {
                let (words, steps) = (canary.to_string(), canary_steps(canary, true));
                let is_news =
                    progress.canary.lock().insert(environment.clone(), words.clone()).as_ref() != Some(&words);
                if is_news {
                    self.note_text(&start().with(style::BOLD, "Canary").then(&format!(" {words}")));
                }
                let is_over = matches!(canary.phase, CanaryPhase::Promoted | CanaryPhase::Aborted);
                progress.live.iter().for_each(|live| live.show_canary((!is_over).then_some(&steps)));
            }
            Event::Output { command, line, .. } => {
                self.note_text(&start().with(style::DIM, &format!("  {command} │ ")).then(line));
            }
            Event::Failed { failure, .. } => {
                failure.object.iter().zip(&progress.live).for_each(|(object, live)| live.hide(object));
                if label.is_empty() {
                    self.report_unless_ended(crate::failure::explain(failure));
                }
            }
            _ => {}
        }
    }

    /// The closing lines have every failure, but other work may put those off, as a Job with its retries does.
    fn report_unless_ended(&self, failure: Diagnostic) {
        let ui = self.clone();
        self.0.progress.early_reports.lock().spawn(async move {
            tokio::time::sleep(LONGEST_WITHOUT_CAUSE).await;
            let hint = "the run will fail, and first goes on with what does not wait for this; Ctrl-C ends it now";
            ui.diagnostic(Level::Error, &failure.hint(hint));
        });
    }

    pub fn end_progress(&self) {
        self.0.progress.early_reports.lock().abort_all();
        if let Some(live) = &self.0.progress.live {
            live.show_canary(None);
            live.lines.lock().drain().for_each(|(_, line)| line.finish_and_clear());
        }
    }
}

pub(super) fn past_tense(action: Action) -> &'static str {
    match action {
        Action::Create => "created",
        Action::Update => "updated",
        Action::Replace => "replaced",
        Action::Delete => "deleted",
        Action::Release => "released",
        Action::Keep => "kept",
        _ => "unchanged",
    }
}

/// A colour, a sign and a word.
pub fn state_style(state: State) -> (Style, &'static str, &'static str) {
    match state {
        State::Ready => (style::GOOD, "✓", "ready"),
        State::Idle => (style::INFO, "✓", "idle"),
        State::Degraded => (style::CAUTION, "!", "degraded"),
        State::Unreported => (style::CAUTION, "?", "unreported"),
        State::Draining => (style::DIM, "…", "draining"),
        State::Failed => (style::BAD, "✗", "failed"),
        State::Missing => (style::BAD, "✗", "missing"),
        _ => (style::DIM, "…", "progressing"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cause_that_does_not_fit_gets_a_line_of_its_own() {
        let reason = "0 of 2 ready; pod web-1: exit code 3";
        assert_eq!(folded("web", reason, 42), "web 0 of 2 ready; pod web-1: exit code 3");
        assert_eq!(folded("web", reason, 41), "web 0 of 2 ready\n    pod web-1: exit code 3");
        assert_eq!(folded("web", reason, 14), "web 0 of 2 …\n    pod web-1…");
        assert_eq!(folded("web", "one\ntwo\tthree", 14), "web one two…");
        assert!(folded("web", reason, 0).lines().all(|line| line.chars().count() <= 1));
    }
}
