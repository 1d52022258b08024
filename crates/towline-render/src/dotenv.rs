//! `.env` files, as Docker Compose reads them, except that `$NAME` is never expanded.

use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;

use crate::budget;
use crate::yaml::{self, Kind, Mark, Node, Source};
use crate::{Diagnostic, names};

/// Whether a file of keys and values is a `.env` file, and not YAML or JSON. If its name does not tell, as that of a
/// pipe does not, its first key does.
pub(crate) fn is_dotenv(source: &Source) -> bool {
    let path = Path::new(&source.path);
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if yaml::has_yaml_extension(path) {
        return false;
    }
    if name.split('.').skip(1).any(|part| part.eq_ignore_ascii_case("env")) {
        return true;
    }
    let first = source.text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'));
    first.is_none_or(|line| {
        let before_equals = line.split('=').next().unwrap_or_default();
        !before_equals.contains(':') && !line.starts_with(['{', '%']) && line != "---"
    })
}

/// Reads `NAME=value` lines. What Compose would take from the environment, or would read otherwise than it looks, is an
/// error.
pub(crate) fn read(source: &Arc<Source>) -> Result<IndexMap<String, Node>, Diagnostic> {
    budget::spend_on_lines(&source.text, &Mark::start(source))?;
    let mut values = IndexMap::<String, Node>::new();
    let (mut rest, mut number) = (source.text.as_str(), 1);
    while !rest.is_empty() {
        let mark = Mark { line: number, ..Mark::start(source) };
        let (entry, after) = statement(rest).map_err(|error| mark.locate(error))?;
        if let Some((name, value)) = entry
            && let Some(first) = values.insert(name.into(), Node::new(Kind::Literal(value), &mark))
        {
            let message = format!("`{name}` is set twice, on lines {} and {number}", first.mark.line);
            return Err(mark.error(message).hint("keep one of them"));
        }
        number += rest[..rest.len() - after.len()].matches('\n').count() as u32;
        rest = after;
    }
    Ok(values)
}

fn first_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

fn is_empty_or_comment(line: &str) -> bool {
    line.trim_start().chars().next().is_none_or(|first| first == '#')
}

type Assignment<'a> = (&'a str, String);

/// The name and value that `text` starts with, unless that is a comment or an empty line, and the lines after them.
fn statement(text: &str) -> Result<(Option<Assignment<'_>>, &str), Diagnostic> {
    let (line, below) = first_line(text);
    if is_empty_or_comment(line) {
        return Ok((None, below));
    }
    let pair = line.split_once(['=', ':']).map(|(name, written)| {
        let name = name.trim();
        let exported = name.strip_prefix("export").filter(|rest| rest.starts_with(char::is_whitespace));
        (exported.unwrap_or(name).trim_start(), written)
    });
    let Some((name, written)) = pair.filter(|(name, _)| names::data_key(name).is_ok()) else {
        return Err(
            Diagnostic::new("expected `NAME=value`").hint("to take a whole file as one value, list it under `files`")
        );
    };
    let start = written.trim_start();
    let (value, below) = match start.chars().next() {
        Some(quote @ ('"' | '\'')) => quoted(&text[line.len() - start.len() + 1..], quote)?,
        _ => (unquoted(written)?.into(), below),
    };
    Ok((Some((name, value)), below))
}

fn unquoted(written: &str) -> Result<&str, Diagnostic> {
    let value = written.trim_start();
    let value = value.split_once(" #").map_or(value, |(value, _)| value).trim_end();
    // Compose keeps these in the value, and a shell does not.
    let follows_space = |(at, _): (usize, &str)| value[..at].ends_with(char::is_whitespace);
    if value.match_indices('#').any(follows_space) || (value.starts_with('#') && !written.starts_with('#')) {
        let error = Diagnostic::new("this `#` may start a comment or be part of the value");
        return Err(error.hint("put quotes around the value, even if it is empty"));
    }
    Ok(value)
}

/// `text` follows the opening quote. Also returns the lines after the closing one.
fn quoted(text: &str, quote: char) -> Result<(String, &str), Diagnostic> {
    let (mut value, mut rest) = (String::new(), text);
    loop {
        let unclosed = || Diagnostic::new("this quote is never closed").hint("close it at the end of the value");
        let (plain, special) = rest.split_at(rest.find([quote, '\\']).ok_or_else(unclosed)?);
        value.push_str(plain);
        rest = &special[1..];
        if special.starts_with(quote) {
            break;
        }
        let (meaning, length) = escape(rest, quote);
        match meaning {
            Some(character) => value.push(character),
            None => value.push_str(&special[..=length]),
        }
        rest = &rest[length..];
    }
    let (line, below) = first_line(rest);
    if !is_empty_or_comment(line) {
        let hint = format!("write a quote inside the value as `\\{quote}`, and start a comment with `#`");
        return Err(Diagnostic::new("there is text after the closing quote").hint(hint));
    }
    Ok((value, below))
}

/// What a backslash and the start of `rest` stand for, or `None` if they stay as written; and how much of `rest` that is.
fn escape(rest: &str, quote: char) -> (Option<char>, usize) {
    let Some(first) = rest.chars().next() else { return (None, 0) };
    let meaning = match first {
        _ if first == quote => Some(quote),
        _ if quote == '\'' => None,
        '\\' | '$' => Some(first),
        'a' => Some('\x07'),
        'b' => Some('\x08'),
        'f' => Some('\x0c'),
        'n' => Some('\n'),
        'r' => Some('\r'),
        't' => Some('\t'),
        'v' => Some('\x0b'),
        '0' => match rest.get(..4).and_then(|digits| u8::from_str_radix(digits, 8).ok()) {
            Some(code) => return (Some(code.into()), 4),
            None => None,
        },
        _ => None,
    };
    (meaning, first.len_utf8())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{Project, seeded};
    use crate::{App, Facts, Load};

    fn parse(text: &str) -> Result<Vec<String>, Diagnostic> {
        let values = read(&Source::decode(".env", text.as_bytes())?)?;
        Ok(values.iter().map(|(name, node)| format!("{name}={}", node.as_str().unwrap())).collect())
    }

    #[test]
    fn values_are_read_as_compose_reads_them() {
        for (line, value) in [
            (r#"A="x" # note"#, "x"),
            ("A='x'# note", "x"),
            ("A=x # note", "x"),
            ("A=x#y", "x#y"),
            ("A=#x7-Kq", "#x7-Kq"),
            (r#"A="x # y""#, "x # y"),
            (r#"A = "x""#, "x"),
            ("  export\tA =  x y  ", "x y"),
            ("A: x=y", "x=y"),
            ("A=http://x", "http://x"),
            ("A=", ""),
            (r#"A="say \"hi\"""#, r#"say "hi""#),
            (r#"A="a\tb\nc\\n\$5\0101\q\é""#, "a\tb\nc\\n$5A\\q\\é"),
            (r"A='it\'s \n \\'", r"it's \n \\"),
            (r#"A=a\nb"c""#, r#"a\nb"c""#),
            ("A=$HOME ${HOME} $$", "$HOME ${HOME} $$"),
            ("A=\"one\n# two\n\"", "one\n# two\n"),
        ] {
            assert_eq!(parse(&format!("{line}\nB=1")).unwrap(), [format!("A={value}"), "B=1".into()], "{line}");
        }
        assert_eq!(parse("\u{feff}# note\r\n\r\nexport=1\r\n").unwrap(), ["export=1"]);
    }

    #[test]
    fn errors_give_the_line_and_never_its_text() {
        for line in ["hush", "B='hush", r"B='hush\'", "A=hush", "B='hush' x", "B= # hush", "B=x\t# hush"] {
            let error = parse(&format!("A='hush\n'\n{line}")).unwrap_err();
            assert!(error.place.as_ref().unwrap().line == 3 && !format!("{error:?}").contains("hush"), "{error:?}");
        }
    }

    #[test]
    fn the_content_tells_the_format_only_where_the_name_does_not() {
        for (path, text, expected) in [
            ("/dev/fd/63", "# note\na: b=c", false),
            ("/dev/fd/63", "{}", false),
            ("/dev/fd/63", "---\na: b", false),
            ("/dev/fd/63", "# a: b\na=b: c", true),
            (".env.production", "a: b", true),
            ("prod.env", "a: b", true),
            ("prod.env.yaml", "a=b", false),
        ] {
            assert_eq!(is_dotenv(&Source::decode(path, text.as_bytes()).unwrap()), expected, "{path} {text}");
        }
    }

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn what_is_printed_is_read_back(value in r#"[an0 '"\\$#=:\n\r\t\u{85}\u{a0}é]{0,8}"#) {
            let project = Project::new(&[("towline.yaml", "inputs: {v: {}}\nworkloads: {w: {image: w, env: {A: '${v}'}}}")]);
            let app = App::load(&Load { set: vec![("v".into(), value)], ..project.load() }).unwrap();
            let variable = app.variables(&[], &Facts::default()).unwrap().remove(0);
            prop_assert_eq!(parse(&variable.to_dotenv()).unwrap(), [format!("A={}", variable.value.unwrap())]);
        }
    }
}
