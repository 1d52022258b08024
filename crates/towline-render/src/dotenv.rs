//! `.env` files, taken literally: `$NAME` and backslashes mean nothing.

use std::sync::Arc;

use indexmap::IndexMap;

use crate::budget;
use crate::yaml::{Kind, Mark, Node, Source};
use crate::{Diagnostic, names};

/// Reads `NAME=value` lines. Quotes around a whole value are dropped, and let it span lines.
pub(crate) fn read(source: &Arc<Source>) -> Result<IndexMap<String, Node>, Diagnostic> {
    budget::spend_on_lines(&source.text, &Mark::start(source))?;
    let mut values = IndexMap::<String, Node>::new();
    let mut lines = source.text.lines().zip(1..);
    while let Some((line, number)) = lines.next() {
        let mark = Mark { line: number, ..Mark::start(source) };
        let line = line.trim_start();
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let pair = line.strip_prefix("export ").unwrap_or(line).split_once('=');
        let Some((name, value)) = pair.filter(|(name, _)| names::data_key(name.trim()).is_ok()) else {
            return Err(mark
                .error("expected `NAME=value`")
                .hint("to take a whole file as one value, list it under `files`"));
        };
        let mut value = value.to_owned();
        if let Some(quote) = value.chars().next().filter(|c| matches!(c, '"' | '\'')) {
            value.remove(0);
            let mut spans_lines = !value.contains(quote);
            while spans_lines {
                let unclosed = || mark.error("this quote is never closed").hint("close it at the end of the value");
                let (more, _) = lines.next().ok_or_else(unclosed)?;
                value.extend(["\n", more]);
                spans_lines = !more.contains(quote);
            }
            let followed =
                || mark.error("there is text after the closing quote").hint("put comments on lines of their own");
            value = value.trim_end().strip_suffix(quote).ok_or_else(followed)?.into();
        }
        if let Some(first) = values.insert(name.trim().into(), Node::new(Kind::Literal(value), &mark)) {
            let message = format!("`{}` is set twice, on lines {} and {number}", name.trim(), first.mark.line);
            return Err(mark.error(message).hint("keep one of them"));
        }
    }
    Ok(values)
}

/// Warns of the unquoted values that other readers of `.env` files would cut short.
pub(crate) fn ambiguity_warnings(values: &IndexMap<String, Node>) -> Vec<Diagnostic> {
    let lines: Vec<_> = values.first().into_iter().flat_map(|(_, node)| node.mark.source.text.lines()).collect();
    let warning_for = |(name, node): (&String, &Node)| {
        let (_, written) = lines.get((node.mark.line as usize).checked_sub(1)?)?.split_once('=')?;
        let what = match written {
            _ if written.starts_with(['"', '\'']) => return None,
            _ if written.contains(" #") || written.contains("\t#") => "the `#` and what follows it",
            _ if written != written.trim() => "the white space around it",
            _ => return None,
        };
        let warning = node.mark.error(format!("the value of `{name}` includes {what}"));
        Some(warning.hint("remove that, or put quotes around the whole value"))
    };
    values.iter().filter_map(warning_for).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Vec<String>, Diagnostic> {
        let values = read(&Source::decode(".env", text.as_bytes())?)?;
        Ok(values.iter().map(|(name, node)| format!("{name}={}", node.as_str().unwrap())).collect())
    }

    #[test]
    fn values_are_taken_literally() {
        let values = parse("\u{feff}# note\r\nA=$HOME\\n #x\r\nexport B='a=b'\nC=\"one\ntwo\"\nD=\n").unwrap();
        assert_eq!(values, ["A=$HOME\\n #x", "B=a=b", "C=one\ntwo", "D="]);
    }

    #[test]
    fn a_value_that_looks_shorter_than_it_is_gets_a_warning() {
        let source = Source::decode(".env", b"A=1 # note\nB=2 \nC = 3\nD='4 # '\nE=a#b c\n").unwrap();
        let ambiguity_warnings = ambiguity_warnings(&read(&source).unwrap());
        assert_eq!(
            Vec::from_iter(ambiguity_warnings.iter().map(|warning_for| warning_for.place.as_ref().unwrap().line)),
            [1, 2, 3]
        );
    }

    #[test]
    fn errors_give_the_line_and_never_its_text() {
        for text in ["A=1\nhush", "A=1\nB='hush", "A=hush\nA=hush", "A=1\nB='hush' x"] {
            let error = parse(text).unwrap_err();
            assert!(error.place.as_ref().unwrap().line == 2 && !format!("{error:?}").contains("hush"), "{error:?}");
        }
    }
}
