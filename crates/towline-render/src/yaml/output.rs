//! YAML that another program has printed.

use std::collections::BTreeMap;

use super::{Mark, Source, into_json, read_with_repeats};
use crate::budget::{self, Cost};
use crate::{Diagnostic, Error};

/// What [`parse_output`] has read.
pub struct Output {
    /// Those that are not empty.
    pub documents: Vec<serde_json::Value>,
    /// For each document, the template that `helm` says it is from.
    pub templates: Vec<Option<String>>,
    /// One for each repeated key.
    pub warnings: Vec<Diagnostic>,
}

/// As `parse`, for the output of `helm`. A repeated key gives a warning, and its last value wins.
///
/// # Errors
///
/// Those of [`parse`](super::parse), except for a repeated key. None quotes a line, which may be secret.
pub fn parse_output(text: &str, name: &str) -> Result<Output, Error> {
    let source = Source::decode(name, text.as_bytes())?;
    source.conceal_all();
    let templates = source.text.lines().zip(1..).filter_map(|(line, at)| Some((at, line.strip_prefix("# Source: ")?)));
    let templates: BTreeMap<u32, _> = templates.collect();
    let template_of = |mark: &Mark| templates.range(..=mark.line).next_back().map(|(_, template)| *template);
    let warning = |(key, mark): (String, Mark)| {
        let template = template_of(&mark).unwrap_or(name);
        Diagnostic::new(format!("the key `{}` appears twice in {template}; the last wins", key.escape_debug()))
    };
    budget::within(Cost::default(), || {
        let (documents, repeats) = read_with_repeats(&source)?;
        Ok(Output {
            templates: documents.iter().map(|document| template_of(&document.mark).map(Into::into)).collect(),
            documents: documents.into_iter().map(into_json).collect::<Result<_, _>>()?,
            warnings: repeats.into_iter().map(warning).collect(),
        })
    })
}
