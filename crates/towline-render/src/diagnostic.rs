//! Problems in users' files, each with its place and a next step.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A position in a file. Lines and columns count from 1. In an app that is built in code they are 0, and the path
/// is a key such as `workloads.web.image`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Place {
    /// The path as the user gave it.
    pub path: String,
    /// The line, counted from 1, or 0 if the place is not in a file.
    pub line: usize,
    /// The character within the line, counted from 1, or 0 if the place is not in a file.
    pub column: usize,
}

impl Place {
    /// A place that prints as `path:line:column`, or as the path alone if `line` is 0.
    pub fn new(path: impl Into<String>, line: usize, column: usize) -> Self {
        Self { path: path.into(), line, column }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => f.write_str(&self.path),
            line => write!(f, "{}:{line}:{}", self.path, self.column),
        }
    }
}

/// One error or warning. No part of it holds a secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Diagnostic {
    /// The thing and the cause, on one line.
    pub message: String,
    /// Where the problem is, if it lies at one place in the input.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<Place>,
    /// The line of the file at `place`, where it is safe to show.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub excerpt: Option<String>,
    /// Further lines that explain the message.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub details: Vec<String>,
    /// What to do next.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    /// Nothing is wrong but that a fact has not been fetched.
    #[serde(skip)]
    pub(crate) lacks_cluster: bool,
}

impl Diagnostic {
    /// A diagnostic with only its message. Chain [`Self::at`], [`Self::detail`] and [`Self::hint`] for the rest.
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            place: None,
            excerpt: None,
            details: Vec::new(),
            hint: None,
            lacks_cluster: false,
        }
    }

    pub(crate) fn without_cluster(what: &str) -> Self {
        Self { lacks_cluster: true, ..Self::new(format!("{what} cannot be known without a cluster")) }
    }

    /// Sets the place, or removes it for `None`.
    #[must_use]
    pub fn at(mut self, place: impl Into<Option<Place>>) -> Self {
        self.place = place.into();
        self
    }

    /// Adds a line of explanation below the message and any earlier ones.
    #[must_use]
    pub fn detail(mut self, line: impl Into<String>) -> Self {
        self.details.push(line.into());
        self
    }

    /// Says what to do next, in place of any earlier hint.
    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = &self.place {
            write!(f, "{place}: ")?;
        }
        f.write_str(&self.message)?;
        for line in &self.details {
            write!(f, "\n  {line}")?;
        }
        match &self.hint {
            Some(hint) => write!(f, "\nhint: {hint}"),
            None => Ok(()),
        }
    }
}

/// Everything that is wrong with the input.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .diagnostics.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))]
#[non_exhaustive]
pub struct Error {
    /// One for each problem that was found. Warnings are not among them.
    pub diagnostics: Vec<Diagnostic>,
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self { diagnostics: vec![diagnostic] }
    }
}

impl From<Vec<Diagnostic>> for Error {
    fn from(diagnostics: Vec<Diagnostic>) -> Self {
        Self { diagnostics }
    }
}
