//! When a text counts as holding a secret value, and how the value is kept out of what is printed.

use std::collections::BTreeSet;

use crate::Diagnostic;

const HIDDEN: &str = "***";

/// A shorter value turns up in other text by chance, and masking it there would reveal it.
pub(crate) fn is_distinctive(secret: &str) -> bool {
    secret.len() > 4
}

/// A short secret counts only as the whole text.
pub(crate) fn holds<'a>(text: &str, secrets: impl IntoIterator<Item = &'a String>) -> bool {
    secrets.into_iter().any(|secret| text == secret || (is_distinctive(secret) && text.contains(secret)))
}

/// The value with each secret that it [`holds`] hidden.
pub(crate) fn mask(text: &str, secrets: &BTreeSet<String>) -> String {
    if secrets.contains(text) { HIDDEN.into() } else { mask_distinctive(text, secrets) }
}

fn mask_distinctive(text: &str, secrets: &BTreeSet<String>) -> String {
    let distinctive = secrets.iter().filter(|secret| is_distinctive(secret));
    let mut spellings: Vec<_> = distinctive.flat_map(|secret| spellings(secret)).collect();
    spellings.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    spellings.iter().fold(text.into(), |text, secret| text.replace(secret, HIDDEN))
}

fn spellings(secret: &str) -> [String; 2] {
    [secret.into(), secret.escape_debug().to_string()]
}

/// A short secret is hidden where a message quotes it whole. Hints quote only Towline's own words, which stay.
pub(crate) fn mask_diagnostic(diagnostic: &mut Diagnostic, secrets: &BTreeSet<String>) {
    let Diagnostic { message, excerpt, details, hint, .. } = diagnostic;
    for text in [&mut *message].into_iter().chain(&mut *excerpt).chain(&mut *details).chain(hint) {
        *text = mask_distinctive(text, secrets);
    }
    for secret in secrets.iter().filter(|secret| !is_distinctive(secret)).flat_map(|secret| spellings(secret)) {
        for text in [&mut *message].into_iter().chain(&mut *details) {
            for quote in ['`', '"'] {
                *text = text.replace(&format!("{quote}{secret}{quote}"), &format!("{quote}{HIDDEN}{quote}"));
            }
        }
        excerpt.take_if(|line| has_word(line, &secret));
    }
}

fn has_word(line: &str, word: &str) -> bool {
    line.match_indices(word).any(|(at, _)| {
        !line[..at].ends_with(char::is_alphanumeric) && !line[at + word.len()..].starts_with(char::is_alphanumeric)
    })
}
