//! The one error type: what went wrong, the evidence, and a next step.

use std::fmt::Display;
use std::path::Path;

/// Why a sandbox could not be started, found or stopped.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Error {
    pub message: String,
    /// Lines that explain the message, such as the end of a program's log.
    pub details: Vec<String>,
    pub hint: Option<String>,
    /// Whether a setting is at fault, rather than the machine.
    pub bad_setting: bool,
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), details: Vec::new(), hint: None, bad_setting: false }
    }

    pub(crate) fn setting(message: impl Into<String>) -> Self {
        Self { bad_setting: true, ..Self::new(message) }
    }

    pub(crate) fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Adds the last lines of a program's output.
    pub(crate) fn quoting(mut self, output: &[u8]) -> Self {
        let output = String::from_utf8_lossy(output);
        let lines: Vec<_> = output.lines().filter(|line| !line.trim().is_empty()).collect();
        let last = &lines[lines.len().saturating_sub(8)..];
        self.details.extend(last.iter().map(|line| line.chars().take(300).collect()));
        self
    }
}

pub(crate) trait Context<T>: Sized {
    /// Names the action that failed: "cannot {action}: {cause}".
    fn cannot(self, action: impl Display) -> Result<T>;

    fn cannot_at(self, action: &str, path: &Path) -> Result<T> {
        self.cannot(format_args!("{action} {}", path.display()))
    }
}

impl<T, E: std::error::Error> Context<T> for Result<T, E> {
    fn cannot(self, action: impl Display) -> Result<T> {
        self.map_err(|error| {
            let mut message = format!("cannot {action}: {error}");
            for cause in std::iter::successors(error.source(), |cause| cause.source()) {
                message.push_str(&format!(": {cause}"));
            }
            Error::new(message)
        })
    }
}
