//! YAML in and out, compatible with kubectl.

mod node;
mod read;
mod scalar;
mod source;
#[cfg(test)]
mod tests;
mod write;

pub(crate) use node::{Kind, Node};
pub(crate) use read::read;
pub(crate) use scalar::Dialect;
pub(crate) use source::{Mark, Source};
pub use write::to_string;

use crate::Error;

/// Reads every document that is not empty, as kubectl would: `yes` is a boolean and `0644` is 420.
///
/// `path` only names the text in errors.
pub fn parse(text: &str, path: &str) -> Result<Vec<serde_json::Value>, Error> {
    let source = Source::decode(path, text.as_bytes())?;
    Ok(read(&source, Dialect::Manifest)?.iter().map(Node::to_json).collect())
}

/// As [`parse`], for the output of `helm`. A repeated key gives a warning, and its last value wins.
pub fn parse_output(text: &str, name: &str) -> Result<(Vec<serde_json::Value>, Vec<crate::Diagnostic>), Error> {
    let (source, mut repeats) = (Source::decode(name, text.as_bytes())?, Vec::new());
    source.conceal_all();
    let documents = read::read_with(&source, Dialect::Manifest, Some(&mut repeats))?;
    let warning = |(key, mark): (String, Mark)| {
        let before = source.text.lines().take(mark.line as usize);
        let template = before.filter_map(|line| line.strip_prefix("# Source: ")).last().unwrap_or(name);
        crate::Diagnostic::new(format!("the key `{}` appears twice in {template}; the last wins", key.escape_debug()))
    };
    Ok((documents.iter().map(Node::to_json).collect(), repeats.into_iter().map(warning).collect()))
}

/// Whether a file's name says that it is YAML or JSON, in any case.
pub(crate) fn is_named_so(path: &std::path::Path) -> bool {
    path.extension()
        .is_some_and(|ending| ["yaml", "yml", "json"].iter().any(|known| ending.eq_ignore_ascii_case(known)))
}
