//! The errors and warnings of one object, before they have a place in a file.

use crate::Diagnostic;
use crate::budget::{self, Cost};

/// What is wrong with one object, by JSON pointer.
#[derive(Default)]
pub(super) struct Findings {
    pub errors: Vec<(String, Diagnostic)>,
    pub warnings: Vec<(String, Diagnostic)>,
}

impl Findings {
    pub fn error(&mut self, pointer: &str, message: String, hint: impl Into<String>) {
        // The first is always kept, so that the object counts as invalid.
        if budget::spend_unplaced(Cost::DIAGNOSTIC).is_ok() || self.errors.is_empty() {
            self.errors.push((pointer.into(), Diagnostic::new(message).hint(hint)));
        }
    }
}

pub(crate) fn child_pointer(pointer: &str, key: &str) -> String {
    format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"))
}
