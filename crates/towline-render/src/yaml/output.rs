//! YAML that another program has printed.

use std::collections::BTreeMap;

use super::{Dialect, Mark, Source, into_json, read};
use crate::budget::{self, Cost};
use crate::{Diagnostic, Error};

/// As `parse`, for the output of `helm`. A repeated key gives a warning, and its last value wins.
///
/// # Errors
///
/// Those of [`parse`](super::parse), except for a repeated key. None quotes a line, which may be secret.
pub fn parse_output(text: &str, name: &str) -> Result<(Vec<serde_json::Value>, Vec<Diagnostic>), Error> {
    let (source, mut repeats) = (Source::decode(name, text.as_bytes())?, Vec::new());
    source.conceal_all();
    let documents = budget::within(Cost::default(), || {
        let documents = read::read_with(&source, Dialect::Manifest, read::Keys::Repeatable(&mut repeats))?;
        documents.into_iter().map(into_json).collect()
    })?;
    let templates = source.text.lines().zip(1..).filter_map(|(line, at)| Some((at, line.strip_prefix("# Source: ")?)));
    let templates: BTreeMap<u32, _> = templates.collect();
    let warning = |(key, mark): (String, Mark)| {
        let template = templates.range(..=mark.line).next_back().map_or(name, |(_, template)| template);
        Diagnostic::new(format!("the key `{}` appears twice in {template}; the last wins", key.escape_debug()))
    };
    Ok((documents, repeats.into_iter().map(warning).collect()))
}
