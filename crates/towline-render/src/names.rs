//! Kubernetes' rules for names, checked before a cluster sees them.

use crate::Diagnostic;

fn is_label(name: &str) -> bool {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    !name.is_empty() && name.chars().all(allowed) && !name.starts_with('-') && !name.ends_with('-')
}

fn require(valid: bool, what: &str, name: &str, rule: &str) -> Result<(), Diagnostic> {
    if valid {
        Ok(())
    } else {
        Err(Diagnostic::new(format!("`{}` is not a valid {what}", name.escape_debug())).hint(rule))
    }
}

/// An RFC 1123 label, as namespaces, containers and volumes have.
pub(crate) fn label(what: &str, name: &str) -> Result<(), Diagnostic> {
    let rule = "use up to 63 lower-case letters, digits and dashes, with no dash at either end";
    require(is_label(name) && name.len() <= 63, what, name, rule)
}
