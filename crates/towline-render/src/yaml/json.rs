//! Comments in JSON, which YAML would read as part of the next key or of the value before them.

use std::sync::Arc;

use serde::de::IgnoredAny;

use super::{Mark, Source};
use crate::Diagnostic;

/// Fails if the text is JSON up to a `//` or `/*`.
pub(super) fn refuse_comments(source: &Arc<Source>) -> Result<(), Diagnostic> {
    let text = &source.text;
    if !text.trim_start().starts_with(['{', '[', '/']) {
        return Ok(());
    }
    let Some(error) = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>().find_map(Result::err) else {
        return Ok(());
    };
    let line = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
    match line.split_at_checked(error.column().saturating_sub(1)) {
        Some((before, rest)) if rest.starts_with("//") || rest.starts_with("/*") => {
            let mark =
                Mark { line: error.line() as u32, column: before.chars().count() as u32 + 1, source: source.clone() };
            Err(mark.error("JSON has no comments").hint("remove this one, or start it with `#`, as in YAML"))
        }
        _ => Ok(()),
    }
}
