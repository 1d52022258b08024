//! YAML that another program has printed.

use super::{Dialect, Mark, Node, Source, read};
use crate::{Diagnostic, Error};

/// As `parse`, for the output of `helm`. A repeated key gives a warning, and its last value wins.
///
/// # Errors
///
/// Those of [`parse`](super::parse), except for a repeated key. None quotes a line, which may be secret.
pub fn parse_output(text: &str, name: &str) -> Result<(Vec<serde_json::Value>, Vec<Diagnostic>), Error> {
    let (source, mut repeats) = (Source::decode(name, text.as_bytes())?, Vec::new());
    source.conceal_all();
    let documents = read::read_with(&source, Dialect::Manifest, read::Keys::Repeatable(&mut repeats))?;
    let warning = |(key, mark): (String, Mark)| {
        let before = source.text.lines().take(mark.line as usize);
        let template = before.filter_map(|line| line.strip_prefix("# Source: ")).last().unwrap_or(name);
        Diagnostic::new(format!("the key `{}` appears twice in {template}; the last wins", key.escape_debug()))
    };
    Ok((documents.iter().map(Node::to_json).collect(), repeats.into_iter().map(warning).collect()))
}
