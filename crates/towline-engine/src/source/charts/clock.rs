//! Calls of `now` in templates. Two renders in the same second do not show what depends on the time, so the renders
//! that are only compared get another time written in.

use std::borrow::Cow;
use std::sync::LazyLock;

use jiff::{ToSpan as _, Zoned};
use regex::{Captures, Regex};

/// A comment, or else an action.
static ACTION: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"(?s)\{\{-?\s*/\*.*?\*/|(\{\{.*?\}\})").ok());
/// A text, which may be cut off by what looked like the action's end, or else a name.
static WORD: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"(?s)"(?:[^"\\]|\\.)*"?|`[^`]*`?|[.$]?[A-Za-z0-9_]+"#).ok());

pub(super) fn calls_now(template: &str) -> bool {
    with_time(template, "") != template
}

/// An expression for a time that differs from the present in every part. Its quotes suit any YAML text.
pub(super) fn other_time() -> String {
    let time = Zoned::now().saturating_sub(1.year().months(2).days(9).hours(5).minutes(17).seconds(29));
    format!("(toDate `20060102150405` `{}`)", time.strftime("%Y%m%d%H%M%S"))
}

/// The template with this expression for each `now`.
pub(super) fn with_time<'a>(template: &'a str, time: &str) -> Cow<'a, str> {
    let (true, Some(action), Some(word)) = (template.contains("now"), &*ACTION, &*WORD) else { return template.into() };
    let replace = |found: &Captures<'_>| if &found[0] == "now" { time } else { &found[0] }.to_owned();
    action.replace_all(template, |found: &Captures<'_>| match found.get(1) {
        Some(action) => word.replace_all(action.as_str(), replace).into_owned(),
        None => found[0].to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_function_is_replaced() {
        let template = r#"now {{ now | date "now" }} {{- date `2006` (now) -}} {{ now.Unix }}"#;
        let expected = r#"now {{ T | date "now" }} {{- date `2006` (T) -}} {{ T.Unix }}"#;
        assert_eq!(with_time(template, "T"), expected);
        for text in ["{{/* }} for now {{ now }} */}}", r#"{{ "{{ now }}" }}"#, "{{ .Values.now $now known }} now"] {
            assert!(!calls_now(text), "{text}");
        }
    }
}
