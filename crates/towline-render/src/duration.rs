//! Lengths of time, such as `90s` and `1h30m`.

use std::time::Duration;

use crate::Diagnostic;

/// Short enough to add to any clock.
const LONGEST: Duration = Duration::from_secs(100 * 365 * 86_400);

/// Reads a sum of days, hours, minutes, seconds and milliseconds: `1d`, `1.5h`, `2m30s`, `250ms`. `0` needs no unit.
pub fn parse_duration(text: &str) -> Result<Duration, Diagnostic> {
    sum(text).ok_or_else(|| {
        Diagnostic::new(format!("`{}` is not a duration", text.escape_debug()))
            .hint("write numbers with the units d, h, m, s or ms, such as 90s or 1h30m, up to 100 years")
    })
}

fn sum(text: &str) -> Option<Duration> {
    if text == "0" {
        return Some(Duration::ZERO);
    }
    let numeric = |c: char| c.is_ascii_digit() || c == '.';
    let (mut rest, mut total) = (text, Duration::ZERO);
    loop {
        let (amount, tail) = rest.split_at(rest.find(|c| !numeric(c))?);
        let (unit, tail) = tail.split_at(tail.find(numeric).unwrap_or(tail.len()));
        let milliseconds = match unit {
            "d" => 86_400_000.0,
            "h" => 3_600_000.0,
            "m" => 60_000.0,
            "s" => 1000.0,
            "ms" => 1.0,
            _ => return None,
        };
        let microseconds = (amount.parse::<f64>().ok()? * milliseconds * 1000.0).round() as u64;
        total = total.checked_add(Duration::from_micros(microseconds)).filter(|total| *total <= LONGEST)?;
        rest = tail;
        if rest.is_empty() {
            return Some(total);
        }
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
    fn anything_else_is_refused() {
        for text in ["", "5", "m", "-1s", "1 s", "1.2.3s", "1w", "1h5", "1e9s", "99999999999999999999d", "1é"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }
}
