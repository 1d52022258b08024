//! The one stream through which the engine reports what it does.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use towline_render::ObjectId;

use super::canary::Canary;
use super::change::Action;
use super::outcome::Failure;
use super::redact::Redactor;
use crate::object::{AppId, Health};

/// Something that happened during a run. No event holds a secret.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "event", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Event {
    /// A run over several environments turns to the next one.
    #[non_exhaustive]
    Environment {
        /// Its run.
        #[serde(flatten)]
        about: About,
        /// The environment's name.
        name: String,
    },
    /// One of several environments is done with, well or not.
    #[non_exhaustive]
    EnvironmentDone {
        /// Its run.
        #[serde(flatten)]
        about: About,
        /// Why it has not ended well, or is no longer healthy.
        error: Option<String>,
    },
    /// A fleet turns to its next wave.
    #[non_exhaustive]
    Wave {
        /// The run of its first environment.
        #[serde(flatten)]
        about: About,
        /// Counts from 1.
        number: usize,
        /// How many waves there are.
        of: usize,
        /// Their names.
        environments: Vec<String>,
    },
    /// A fleet lets its last wave run before it judges it.
    #[non_exhaustive]
    Waiting {
        /// The run of that wave's first environment.
        #[serde(flatten)]
        about: About,
        /// For how long.
        seconds: u64,
    },
    /// Worth knowing, and no reason to stop. Each text comes once in a run.
    #[non_exhaustive]
    Warning {
        /// Its run.
        #[serde(flatten)]
        about: About,
        /// For people; its wording may change.
        message: String,
    },
    /// A request failed in a way that may pass, and will be sent again.
    #[non_exhaustive]
    Retrying {
        /// Its run.
        #[serde(flatten)]
        about: About,
        /// What was tried.
        request: String,
        /// Why it failed.
        cause: String,
        /// How often it has been sent.
        attempt: u32,
    },
    /// Another run holds the app's lock.
    #[non_exhaustive]
    WaitingForLock {
        /// Its run.
        #[serde(flatten)]
        about: About,
        /// That run's actor.
        holder: String,
    },
    /// The app changed after the plan was made, so it is planned again.
    #[non_exhaustive]
    Replanning {
        /// Its run.
        #[serde(flatten)]
        about: About,
    },
    /// The revision is recorded, and writing begins.
    #[non_exhaustive]
    Started {
        /// Its run.
        #[serde(flatten)]
        about: About,
        /// Its number.
        revision: u64,
    },
    /// One write for an object is about to be sent.
    #[non_exhaustive]
    Step {
        /// Its run.
        #[serde(flatten)]
        about: About,
        /// What is written.
        object: ObjectId,
        /// The kind of write, in words.
        step: String,
    },
    /// All of an object's writes are done.
    #[non_exhaustive]
    Done {
        /// Its run.
        #[serde(flatten)]
        about: About,
        /// What was written.
        object: ObjectId,
        /// What was done to it.
        action: Action,
    },
    /// An object's health differs from what was last reported.
    #[non_exhaustive]
    Health {
        /// Its run.
        #[serde(flatten)]
        about: About,
        /// What is waited for.
        object: ObjectId,
        /// How it is doing now.
        health: Health,
    },
    /// The canary has reached another step or phase, or a check has a new result.
    #[non_exhaustive]
    Canary {
        /// Its run.
        #[serde(flatten)]
        about: About,
        /// Where it stands.
        canary: Canary,
    },
    /// A line that one of the description's commands has written.
    #[non_exhaustive]
    Output {
        /// Its run.
        #[serde(flatten)]
        about: About,
        /// The command's name.
        command: String,
        /// Without its line end.
        line: String,
    },
    /// An object cannot be delivered. What depends on it will be skipped.
    #[non_exhaustive]
    Failed {
        /// Its run.
        #[serde(flatten)]
        about: About,
        /// What went wrong.
        failure: Failure,
    },
}

impl Event {
    /// The run that it comes from.
    pub fn about(&self) -> &About {
        let (Self::Environment { about, .. }
        | Self::EnvironmentDone { about, .. }
        | Self::Wave { about, .. }
        | Self::Waiting { about, .. }
        | Self::Warning { about, .. }
        | Self::Retrying { about, .. }
        | Self::WaitingForLock { about, .. }
        | Self::Replanning { about }
        | Self::Started { about, .. }
        | Self::Step { about, .. }
        | Self::Done { about, .. }
        | Self::Health { about, .. }
        | Self::Canary { about, .. }
        | Self::Output { about, .. }
        | Self::Failed { about, .. }) = self;
        about
    }
}

/// The app and the environment of the run that an [`Event`] comes from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct About {
    /// `None` for a call that is about no single app.
    pub app: Option<AppId>,
    /// As the call named it.
    pub environment: Option<String>,
}

pub(crate) type Listener = Arc<dyn Fn(Event) + Send + Sync>;

/// One run's end of the event stream, with what it has warned of and what it must hide.
#[derive(Clone)]
pub(crate) struct Events {
    listener: Listener,
    about: Arc<About>,
    warned: Arc<Mutex<HashSet<String>>>,
    pub redactor: Redactor,
}

impl Events {
    pub fn new(listener: &Listener, about: About) -> Self {
        Self { listener: listener.clone(), about: about.into(), warned: Arc::default(), redactor: Redactor::default() }
    }

    pub fn emit(&self, event: impl FnOnce(About) -> Event) {
        (self.listener)(event((*self.about).clone()));
    }

    pub fn warn(&self, message: &str) {
        let message = self.redactor.scrub(message);
        let is_new = self.warned.lock().insert(message.clone());
        if is_new {
            self.emit(|about| Event::Warning { about, message });
        }
    }

    pub fn step(&self, object: &ObjectId, step: &str) {
        self.emit(|about| Event::Step { about, object: object.clone(), step: step.into() });
    }

    pub fn canary(&self, canary: &Canary) {
        self.emit(|about| Event::Canary { about, canary: canary.clone() });
    }

    pub fn done(&self, object: &ObjectId, action: Action) {
        self.emit(|about| Event::Done { about, object: object.clone(), action });
    }

    pub fn health(&self, object: &ObjectId, health: &Health) {
        let health = Health { reason: self.redactor.scrub(&health.reason), ..health.clone() };
        self.emit(|about| Event::Health { about, object: object.clone(), health });
    }
}
