//! The events of several environments: a line for each in the live view, and otherwise lines that name theirs.

use std::collections::HashMap;
use std::time::Instant;

use towline_engine::{Event, Outcome, State};
use towline_render::{Header, ObjectId};

use super::{Text, Ui, counted, listed, style};

pub(super) struct Fleet {
    /// Of the longest name.
    width: usize,
    started: HashMap<String, Instant>,
}

fn line_id(environment: &str) -> ObjectId {
    ObjectId::new("towline", "Environment", None, environment)
}

impl Ui {
    pub fn begin_fleet<'a>(&self, headers: impl IntoIterator<Item = &'a Header>) {
        let width = headers.into_iter().flat_map(|header| &header.environment).map(|name| name.chars().count()).max();
        *self.0.fleet.lock() = Some(Fleet { width: width.unwrap_or_default(), started: HashMap::new() });
    }

    /// What begins each line about this environment. Empty if the command has only one.
    pub(super) fn label(&self, environment: Option<&String>) -> String {
        let width = self.0.fleet.lock().as_ref().map(|fleet| fleet.width);
        width.zip(environment).map(|(width, name)| format!("{name:width$} │ ")).unwrap_or_default()
    }

    /// Gives each its line before its turn, if the terminal has room for all.
    pub fn show_environments(&self, names: &[&str]) {
        if names.len() + 2 < usize::from(console::Term::stderr().size().0) {
            names.iter().for_each(|name| self.show_environment(&(*name).into(), "waits for its turn"));
        }
    }

    fn show_environment(&self, name: &String, doing: &str) {
        let label = self.label(Some(name));
        self.0
            .progress
            .live
            .iter()
            .filter(|_| !self.json())
            .for_each(|live| live.show(&line_id(name), label.trim_end(), doing));
    }

    /// Returns whether that is all there is to show of it.
    pub(super) fn fleet_event(&self, event: &Event) -> bool {
        let Some(name) = event.about().environment.as_ref().filter(|_| self.0.fleet.lock().is_some()) else {
            return false;
        };
        event.about().app.iter().for_each(|app| self.set_home(&app.namespace));
        let live = self.0.progress.live.as_ref();
        match event {
            Event::Wave { number, of, environments, .. } if *of > 1 => {
                self.note_text(
                    &Text::styled(style::BOLD, &format!("\nWave {number} of {of}"))
                        .then(&format!(": {}", listed(environments))),
                );
            }
            Event::Waiting { seconds, .. } => {
                self.note(&format!("Waiting {} before the next wave.", counted(seconds, "second")))
            }
            Event::Environment { .. } => {
                self.0.fleet.lock().iter_mut().for_each(|fleet| _ = fleet.started.insert(name.clone(), Instant::now()));
            }
            Event::EnvironmentDone { error, .. } => {
                live.iter().for_each(|live| live.hide(&line_id(name)));
                if let Some(first) = error.as_ref().and_then(|error| error.lines().next()) {
                    self.note_prose(&Text::styled(style::DIM, &self.label(Some(name))).with(style::CAUTION, first));
                }
            }
            _ if live.is_none() => return false,
            Event::Started { revision, .. } => self.show_environment(name, &format!("revision {revision}")),
            Event::Step { object, step, .. } => self.show_environment(name, &format!("{}: {step}", self.name(object))),
            Event::Canary { canary, .. } => self.show_environment(name, &format!("canary {canary}")),
            Event::Health { object, health, .. } if matches!(health.state, State::Progressing | State::Draining) => {
                self.show_environment(name, &format!("{}: {}", self.name(object), health.reason));
            }
            Event::Health { .. } | Event::Done { .. } | Event::Failed { .. } => {}
            _ => return false,
        }
        true
    }

    /// One that had nothing to write shows in the closing table alone.
    pub fn environment_outcome(&self, outcome: &Outcome) {
        if self.stream_outcome(outcome) || outcome.revision.is_none() {
            return;
        }
        self.set_home(&outcome.app.namespace);
        let started =
            self.0.fleet.lock().as_ref().and_then(|fleet| fleet.started.get(outcome.environment.as_ref()?).copied());
        self.summarise_with_rollback(outcome, started.map(|started| started.elapsed()).unwrap_or_default());
    }
}
