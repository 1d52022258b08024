//! Kubernetes amounts, such as `100m` and `1Gi`.

use std::str::FromStr;

use crate::Diagnostic;

/// An amount that compares by value: `1024Mi` equals `1Gi`. As in Kubernetes, it is rounded up to a billionth.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Quantity {
    billionths: i128,
}

impl Quantity {
    /// For adding amounts up.
    pub fn billionths(self) -> i128 {
        self.billionths
    }
}

impl FromStr for Quantity {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        billionths(text).map(|billionths| Self { billionths }).ok_or_else(|| {
            Diagnostic::new(format!("`{}` is not a quantity", text.escape_debug()))
                .hint("write a number with an optional unit, such as 500m, 2, 256Mi or 1Gi")
        })
    }
}

fn billionths(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len());
    let (number, suffix) = unsigned.split_at(end);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].iter().position(|unit| *unit == suffix);
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].iter().position(|unit| *unit == suffix);
    let (tens, twos) = match (decimal, binary) {
        (Some(index), _) => (3 * index as i64 - 9, 0),
        (_, Some(index)) => (0, 10 * (index + 1)),
        _ => (suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into(), 0),
    };
    let digits = digits.checked_mul(1 << twos)?;
    let tens = tens + 9 - fraction.len() as i64;
    let scale = u32::try_from(tens.abs()).ok().and_then(|power| 10_u128.checked_pow(power));
    let magnitude = if tens >= 0 { digits.checked_mul(scale?)? } else { digits.div_ceil(scale.unwrap_or(u128::MAX)) };
    i128::try_from(magnitude).ok().map(|magnitude| if text.starts_with('-') { -magnitude } else { magnitude })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn amount(text: &str) -> Quantity {
        text.parse().unwrap()
    }

    #[test]
    fn spellings_of_one_amount_are_equal() {
        for (a, b) in
            [("1024Mi", "1Gi"), ("1000m", "1"), (".5", "500m"), ("1e3", "1k"), ("1.5Gi", "1536Mi"), ("0.1n", "1n")]
        {
            assert_eq!(amount(a), amount(b), "{a} {b}");
        }
        assert!(amount("1G") < amount("1Gi") && amount("-1") < amount("0") && amount("1E") > amount("1E3"));
    }

    #[test]
    fn anything_else_is_refused() {
        for text in ["", "Mi", "1GB", "1K", "1 Gi", "1.2.3", "--1", "1e", "1e999999999", "."] {
            assert!(text.parse::<Quantity>().is_err(), "{text}");
        }
    }
}
