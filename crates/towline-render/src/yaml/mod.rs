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
mod write;

pub(crate) use node::{Kind, Node};
pub(crate) use read::{read, read_unmerged};
pub(crate) use scalar::Dialect;
pub(crate) use source::{Mark, Source};
pub use write::to_string;

use crate::Error;

/// Reads every document that is not empty, as kubectl would: `yes` is a boolean and `0644` is 420.
///
/// `path` only names the text in errors.
///
/// # Errors
///
/// If the text is not valid YAML or JSON, repeats a key, has a tag or a number that JSON cannot express, or is past the
/// limits on size, nesting and the number of documents.
pub fn parse(text: &str, path: &str) -> Result<Vec<serde_json::Value>, Error> {
    let source = Source::decode(path, text.as_bytes())?;
    Ok(read(&source, Dialect::Manifest)?.iter().map(Node::to_json).collect())
}

/// Whether a file's name says that it is YAML or JSON, in any case.
pub(crate) fn has_yaml_extension(path: &std::path::Path) -> bool {
    path.extension()
        .is_some_and(|ending| ["yaml", "yml", "json"].iter().any(|known| ending.eq_ignore_ascii_case(known)))
}
