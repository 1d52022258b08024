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

/// An RFC 1035 label, as Services have.
pub(crate) fn service(what: &str, name: &str) -> Result<(), Diagnostic> {
    label(what, name)?;
    require(name.starts_with(|c: char| c.is_ascii_lowercase()), what, name, "start it with a letter")
}

/// An RFC 1123 subdomain, as most objects have.
pub(crate) fn subdomain(what: &str, name: &str) -> Result<(), Diagnostic> {
    let rule = "use up to 253 lower-case letters, digits, dashes and dots, with a letter or digit at each end";
    require(name.len() <= 253 && name.split('.').all(is_label), what, name, rule)
}

/// A host name that may start with `*.`.
pub(crate) fn host(name: &str) -> Result<(), Diagnostic> {
    let valid =
        subdomain("", name.strip_prefix("*.").unwrap_or(name)).is_ok() && name.parse::<std::net::IpAddr>().is_err();
    require(
        valid,
        "host name",
        name,
        "write it in lower case with no scheme or port, such as shop.example.com or *.example.com",
    )
}

fn is_token(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'))
}

fn is_label_value(text: &str) -> bool {
    text.len() <= 63 && is_token(text) && text.trim_matches(['-', '_', '.']) == text
}

pub(crate) fn label_value(text: &str) -> Result<(), Diagnostic> {
    let rule = "use up to 63 letters, digits, dashes, underscores and dots, with a letter or digit at each end";
    require(is_label_value(text), "label value", text, rule)
}

/// The key of a label or an annotation.
pub(crate) fn qualified(key: &str) -> Result<(), Diagnostic> {
    let (prefix, name) = key.split_once('/').unwrap_or(("x", key));
    let valid = subdomain("", prefix).is_ok() && !name.is_empty() && is_label_value(name);
    require(
        valid,
        "key",
        key,
        "use up to 63 letters, digits, dashes, underscores and dots, after an optional `domain/`",
    )
}

/// A key of a ConfigMap or a Secret.
pub(crate) fn data_key(key: &str) -> Result<(), Diagnostic> {
    let valid = (1..=253).contains(&key.len()) && is_token(key) && key != "." && !key.starts_with("..");
    require(valid, "data key", key, "use up to 253 letters, digits, dashes, underscores and dots")
}

pub(crate) fn variable(name: &str) -> Result<(), Diagnostic> {
    let valid = is_token(name) && name.starts_with(|c: char| !c.is_ascii_digit());
    require(valid, "variable name", name, "use letters, digits, underscores, dots and dashes, and start with no digit")
}

/// Containers allow fewer port names than Services do.
pub(crate) fn suits_container_port(name: &str) -> bool {
    is_label(name) && name.len() <= 15 && !name.contains("--") && name.contains(|c: char| c.is_ascii_lowercase())
}

pub(crate) fn mount_path(path: &str) -> Result<(), Diagnostic> {
    let normal = |rest: &str| rest.split('/').all(|part| !matches!(part, "" | "." | ".."));
    let valid = path.strip_prefix('/').is_some_and(normal) && !path.contains(char::is_control);
    require(valid, "path in a container", path, "start it with `/`, and use no `.`, `..` or empty part")
}
