//! The one stream through which the engine reports what it does.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use towline_render::ObjectId;

use crate::deliver::Failure;
use crate::health::Health;
use crate::plan::Action;
use crate::redact::Redactor;

/// Something that happened during a run. No event holds a secret.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "event", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Event {
    /// Worth knowing, and no reason to stop. Each text comes once.
    #[non_exhaustive]
    Warning { message: String },
    /// A request failed in a way that may pass, and will be sent again.
    #[non_exhaustive]
    Retrying { request: String, cause: String, attempt: u32 },
    /// Another run holds the app's lock.
    #[non_exhaustive]
    WaitingForLock { holder: String },
    /// The app changed after the plan was made, so it is planned again.
    Replanning,
    /// The revision is recorded, and writing begins.
    #[non_exhaustive]
    Started { revision: u64 },
    /// One write for an object is about to be sent.
    #[non_exhaustive]
    Step { object: ObjectId, step: String },
    /// All of an object's writes are done.
    #[non_exhaustive]
    Done { object: ObjectId, action: Action },
    /// An object's health differs from what was last reported.
    #[non_exhaustive]
    Health { object: ObjectId, health: Health },
    /// A line that one of the description's commands has written.
    #[non_exhaustive]
    Output { command: String, line: String },
    /// An object cannot be delivered. What depends on it will be skipped.
    #[non_exhaustive]
    Failed { failure: Failure },
}

type Listener = dyn Fn(Event) + Send + Sync;

/// The sending end of the event stream, and the memory of which text must not be in it.
#[derive(Clone)]
pub(crate) struct Events {
    listener: Arc<Listener>,
    warned: Arc<Mutex<HashSet<String>>>,
    pub redactor: Redactor,
}

impl Events {
    pub fn new(listener: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self { listener: Arc::new(listener), warned: Arc::default(), redactor: Redactor::default() }
    }

    pub fn emit(&self, event: Event) {
        (self.listener)(event);
    }

    pub fn warn(&self, message: &str) {
        let message = self.redactor.scrub(message);
        let is_new = self.warned.lock().insert(message.clone());
        if is_new {
            self.emit(Event::Warning { message });
        }
    }
}
