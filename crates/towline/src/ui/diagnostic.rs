//! Errors and warnings: the thing and the cause, the place, and the next step.

use towline_render::Diagnostic;

use super::text::fold;
use super::{Text, Ui, style};

/// An excerpt is cut to a window of this many characters around its column.
const WINDOW: usize = 72;

#[derive(Clone, Copy)]
pub enum Level {
    Error,
    Warning,
}

impl Ui {
    pub fn diagnostic(&self, level: Level, diagnostic: &Diagnostic) {
        let (colour, label) = match level {
            Level::Error => (style::BAD, "error"),
            Level::Warning => (style::CAUTION, "warning"),
        };
        let width = console::Term::stderr().size_checked().map(|(_, columns)| usize::from(columns));
        let after = |label: &str, words: &str| {
            let whole = folded(&format!("{label}: {words}"), width);
            whole.strip_prefix(label).unwrap_or(&whole).to_owned()
        };
        let mut text = Text::styled(colour.bold(), label).with(style::BOLD, &after(label, &diagnostic.message));
        if let Some(place) = &diagnostic.place {
            text = text.with(style::INFO, "\n  --> ").then(&place.to_string());
            if let Some(excerpt) = &diagnostic.excerpt {
                let skipped = place.column.saturating_sub(WINDOW * 2 / 3);
                let shown: String = excerpt.chars().skip(skipped).take(WINDOW).collect::<String>().replace('\t', " ");
                let before: String = shown.chars().take(place.column.saturating_sub(skipped + 1)).collect();
                let (number, indent) = (format!("{:>4}", place.line), " ".repeat(Text::plain(&before).width()));
                text = text.with(style::INFO, &format!("\n{number} | ")).then(&shown);
                text = text
                    .with(style::INFO, &format!("\n{} | ", " ".repeat(number.len())))
                    .with(colour, &format!("{indent}^"));
            }
        }
        for line in &diagnostic.details {
            text = text.then("\n  ").then(&folded(line, width).replace('\n', "\n  "));
        }
        if let Some(hint) = &diagnostic.hint {
            text = text.with(style::INFO.bold(), "\nhint").then(&after("hint", hint));
        }
        self.note_text(&text);
    }
}

/// A terminal would break a long line in the middle of a word. A line of a log stays as its program wrote it.
fn folded(line: &str, width: Option<usize>) -> String {
    let Some(width) = width.filter(|_| !line.starts_with('│')) else { return line.into() };
    fold(line, width.saturating_sub(2))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_detail_is_folded_between_words_and_only_on_a_terminal() {
        let line = "pod web-5557f94ddf-gjgsq cannot pull example.com/team/web:missing";
        assert_eq!(folded(line, Some(28)), "pod web-5557f94ddf-gjgsq\n  cannot pull\n  example.com/team/web:missing");
        assert_eq!(folded(line, None), line);
    }
}
