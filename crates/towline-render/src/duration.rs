//! Lengths of time, such as `90s` and `1h30m`.

use std::sync::LazyLock;
use std::time::Duration;

use jiff::fmt::friendly::SpanParser;
use regex::Regex;

use crate::Diagnostic;

/// Short enough to add to any clock.
const LONGEST: Duration = Duration::from_secs(100 * 365 * 86_400);

/// A number and its unit. `jiff` alone would also take spaces, signs and further units.
static TERM: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"[0-9]*\.?[0-9]+(ms|[dhms])").ok());

/// Reads a sum of days, hours, minutes, seconds and milliseconds: `1d`, `1.5h`, `2m30s`, `250ms`. `0` needs no unit.
///
/// # Errors
///
/// If the text has any other form, or the sum is more than 100 years.
pub fn parse_duration(text: &str) -> Result<Duration, Diagnostic> {
    sum(text).filter(|total| *total <= LONGEST).ok_or_else(|| {
        Diagnostic::new(format!("`{}` is not a duration", text.escape_debug()))
            .hint("write numbers with the units d, h, m, s or ms, such as 90s or 1h30m, up to 100 years")
    })
}

/// `jiff` reads one term at a time, since in a sum it wants descending units and a fraction only in the last.
fn sum(text: &str) -> Option<Duration> {
    if text == "0" {
        return Some(Duration::ZERO);
    }
    let terms: Vec<_> = TERM.as_ref()?.find_iter(text).map(|term| term.as_str()).collect();
    if terms.is_empty() || terms.concat() != text {
        return None;
    }
    terms.into_iter().try_fold(Duration::ZERO, |total, term| total.checked_add(length(term)?))
}

fn length(term: &str) -> Option<Duration> {
    match term.strip_suffix('d') {
        // To `jiff` a day has no fixed length, and so no fractions.
        Some(days) => length(&format!("{days}h"))?.checked_mul(24),
        // The zero is for `.5s`.
        None => SpanParser::new().parse_unsigned_duration(format!("0{term}")).ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_and_fractions_add_up() {
        for (text, ms) in [("1.5h", 5_400_000), ("1d1h1m1s1ms", 90_061_001), ("0", 0), ("0.1s", 100), ("5m", 300_000)] {
            assert_eq!(parse_duration(text), Ok(Duration::from_millis(ms)), "{text}");
        }
    }

    #[test]
    fn any_term_may_have_a_fraction_and_come_in_any_order() {
        for (text, ms) in [("1.5d", 129_600_000), ("1.5h30m", 7_200_000), ("30m1h", 5_400_000), (".5s", 500)] {
            assert_eq!(parse_duration(text), Ok(Duration::from_millis(ms)), "{text}");
        }
        assert_eq!(parse_duration("36500d"), Ok(LONGEST));
        assert!(parse_duration("36500d1ms").is_err());
    }

    #[test]
    fn anything_else_is_refused() {
        for text in ["", "5", "m", "-1s", "1 s", "1.2.3s", "1w", "1h5", "1e9s", "99999999999999999999d", "1é"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }
}
