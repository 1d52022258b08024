//! YAML in and out, compatible with kubectl.

mod blanks;
mod json;
mod merge;
mod node;
pub(crate) mod output;
mod read;
mod scalar;
mod source;
#[cfg(test)]
mod tests;
pub(crate) mod write;

pub(crate) use node::{Kind, Node};
pub(crate) use read::{read, read_unmerged, read_with_repeats};
pub(crate) use scalar::Dialect;
pub(crate) use source::{Mark, Source};
pub use write::to_string;

use crate::Error;
use crate::budget::{self, Cost};

/// Reads every document that is not empty, as kubectl would: `yes` is a boolean and `0644` is 420.
///
/// `path` only names the text in errors.
///
/// # Errors
///
/// If the text is not valid YAML or JSON, repeats a key, has a tag or a number that JSON cannot express, or is past the
/// limits on size and nesting.
pub fn parse(text: &str, path: &str) -> Result<Vec<serde_json::Value>, Error> {
    let source = Source::decode(path, text.as_bytes())?;
    budget::within(Cost::default(), || read(&source, Dialect::Manifest)?.into_iter().map(into_json).collect())
}

fn into_json(document: Node) -> Result<serde_json::Value, Error> {
    budget::spend(document.size().0, &document.mark)?;
    Ok(document.to_json())
}

/// Whether a file's name says that it is YAML or JSON, in any case.
pub(crate) fn has_yaml_extension(path: &std::path::Path) -> bool {
    path.extension()
        .is_some_and(|ending| ["yaml", "yml", "json"].iter().any(|known| ending.eq_ignore_ascii_case(known)))
}
