//! Styled text in which nothing that a user, a server or a container wrote can drive the terminal.

use std::fmt::{self, Write as _};

use anstyle::Style;
use jiff::{RoundMode, Span, SpanRound, Timestamp, Unit};
use textwrap::{Options, WordSeparator, WordSplitter};

pub mod style {
    use anstyle::{AnsiColor, Style};

    pub const PLAIN: Style = Style::new();
    pub const BOLD: Style = Style::new().bold();
    pub const DIM: Style = Style::new().dimmed();
    pub const GOOD: Style = AnsiColor::Green.on_default();
    pub const CAUTION: Style = AnsiColor::Yellow.on_default();
    pub const BAD: Style = AnsiColor::Red.on_default();
    pub const INFO: Style = AnsiColor::Cyan.on_default();
}

#[derive(Clone, Default, PartialEq)]
pub struct Text(String);

impl Text {
    pub fn plain(text: &str) -> Self {
        Self::default().then(text)
    }

    pub fn styled(style: Style, text: &str) -> Self {
        Self::default().with(style, text)
    }

    #[must_use]
    pub fn then(self, text: &str) -> Self {
        self.with(style::PLAIN, text)
    }

    #[must_use]
    pub fn with(mut self, style: Style, text: &str) -> Self {
        self.push(style, text);
        self
    }

    pub fn push(&mut self, style: Style, text: &str) {
        let _ = write!(self.0, "{style}");
        for character in text.chars() {
            let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
            match character {
                '\n' | '\t' => self.0.push(character),
                _ if character.is_control() || reorders => self.0.extend(character.escape_default()),
                _ => self.0.push(character),
            }
        }
        let _ = write!(self.0, "{style:#}");
    }

    pub fn append(&mut self, other: &Text) {
        self.0 += &other.0;
    }

    /// No style must reach across a line's end.
    pub fn lines(&self) -> Vec<Self> {
        self.0.lines().map(|line| Self(line.into())).collect()
    }

    /// A terminal would break a long line in the middle of a word.
    pub fn folded_for(&self, terminal: &console::Term) -> Self {
        let Some((_, columns)) = terminal.size_checked() else { return self.clone() };
        Self(Vec::from_iter(self.0.split('\n').map(|line| fold(line, columns.into()))).join("\n"))
    }

    pub fn width(&self) -> usize {
        console::measure_text_width(&self.0)
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Breaks a line between words. Each further line is indented by two more than the first.
pub(super) fn fold(line: &str, width: usize) -> String {
    let plain = console::strip_ansi_codes(line);
    let indent = " ".repeat(plain.len() - plain.trim_start_matches(' ').len() + 2);
    textwrap::fill(line, between_words(width).subsequent_indent(&indent))
}

/// Lines break only at spaces, so that a name or a flag stays whole.
pub(super) fn between_words<'a>(width: usize) -> Options<'a> {
    let options = Options::new(width).break_words(false);
    options.word_separator(WordSeparator::AsciiSpace).word_splitter(WordSplitter::NoHyphenation)
}

/// Such as `5m ago` or `in 3h`.
pub fn ago(time: Timestamp) -> String {
    let seconds = Timestamp::now().duration_since(time).as_secs();
    let amount = in_one_unit(seconds.saturating_abs()).unwrap_or_default();
    if seconds < 0 { format!("in {amount:#}") } else { format!("{amount:#} ago") }
}

/// Rounds down to the largest unit of which there are at least two.
fn in_one_unit(seconds: i64) -> Result<Span, jiff::Error> {
    let unit = match seconds {
        ..120 => Unit::Second,
        120..7200 => Unit::Minute,
        7200..172_800 => Unit::Hour,
        _ => Unit::Day,
    };
    let rounding = SpanRound::new().smallest(unit).largest(unit).mode(RoundMode::Trunc).days_are_24_hours();
    Span::new().try_seconds(seconds)?.round(rounding)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_age_has_one_unit() {
        let ages = [0, 119, 120, 7199, 7200, 172_799, 172_800, 40_000_000];
        let printed = ages.map(|seconds| format!("{:#}", in_one_unit(seconds).unwrap()));
        assert_eq!(printed, ["0s", "119s", "2m", "119m", "2h", "47h", "2d", "462d"]);
    }

    #[test]
    fn a_style_takes_no_room_in_a_folded_line() {
        let line = Text::styled(style::DIM, "  one two").with(style::BAD, " three four").to_string();
        assert_eq!(console::strip_ansi_codes(&fold(&line, 15)), "  one two three\n    four");
    }

    #[test]
    fn control_characters_are_spelled_out() {
        let text = Text::plain("a\u{1b}]0;title\u{7}\r\u{9b}\u{202e}\tb\n");
        assert_eq!(text.to_string(), "a\\u{1b}]0;title\\u{7}\\r\\u{9b}\\u{202e}\tb\n");
    }
}
