//! Quantities whose unit must suit what they measure. Kubernetes takes `128m` of memory as a fraction of one byte.

use super::scalars::invalid;
use crate::Diagnostic;
use crate::quantity::Quantity;

pub fn any(text: &str) -> Result<String, Diagnostic> {
    text.parse::<Quantity>()?;
    if text.starts_with('-') { Err(invalid(text, "a positive quantity", "drop the sign")) } else { Ok(text.into()) }
}

pub fn bytes(text: &str) -> Result<String, Diagnostic> {
    let amount = any(text)?;
    // A large one may well have no unit or `m`, since that is how Kubernetes prints 1.2Gi.
    let is_tiny = (1.."1M".parse::<Quantity>()?.billionths()).contains(&text.parse::<Quantity>()?.billionths());
    match text.chars().last() {
        Some('m' | 'u' | 'n') if is_tiny => {
            Err(invalid(text, "a usable size: `m` means thousandths of a byte", "write megabytes like 128Mi"))
        }
        Some('0'..='9') if is_tiny => {
            Err(invalid(text, "a usable size: without a unit it counts bytes", "add one, like 128Mi or 1Gi"))
        }
        _ => Ok(amount),
    }
}

pub fn cores(text: &str) -> Result<String, Diagnostic> {
    let amount = any(text)?;
    if text.ends_with(['k', 'M', 'G', 'T', 'P', 'E', 'i']) {
        let what = "a usable number of processors: its unit means thousands or more";
        return Err(invalid(text, what, "write a tenth of a processor as 100m or 0.1"));
    }
    Ok(amount)
}
