//! Collects diagnostics, so that one run reports everything that is wrong.

use crate::{Diagnostic, Error};

#[derive(Clone, Debug, Default)]
pub(crate) struct Problems {
    pub errors: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
}

impl Problems {
    pub fn error(&mut self, diagnostic: Diagnostic) {
        self.errors.push(diagnostic);
    }

    pub fn warn(&mut self, diagnostic: Diagnostic) {
        self.warnings.push(diagnostic);
    }

    /// The value, or `None` once its errors are noted.
    pub fn take<T>(&mut self, result: Result<T, impl Into<Error>>) -> Option<T> {
        result.map_err(|error| self.errors.extend(error.into().diagnostics)).ok()
    }

    /// The warnings, if there is no error.
    pub fn finish(self) -> Result<Vec<Diagnostic>, Error> {
        if self.errors.is_empty() { Ok(in_file_order(self.warnings)) } else { Err(in_file_order(self.errors).into()) }
    }
}

/// A mistake in a template is found once per use, and reported once.
fn in_file_order(mut diagnostics: Vec<Diagnostic>) -> Vec<Diagnostic> {
    diagnostics.sort_by(|a, b| (&a.place, &a.message).cmp(&(&b.place, &b.message)));
    diagnostics.dedup_by(|a, b| (&a.place, &a.message, &a.details) == (&b.place, &b.message, &b.details));
    diagnostics
}

/// The choice that `word` is most likely a typo for.
pub(crate) fn nearest<'a>(word: &str, choices: &'a [impl AsRef<str>]) -> Option<&'a str> {
    let word = word.to_lowercase();
    let distance = |choice: &str| strsim::damerau_levenshtein(&word, &choice.to_lowercase());
    (word.len() <= 256)
        .then(|| choices.iter().map(|choice| (distance(choice.as_ref()), choice.as_ref())).min())?
        .filter(|(distance, choice)| *distance <= (choice.len().max(word.len()) / 3).max(1))
        .map(|(_, choice)| choice)
}

/// A hint for an unknown name: the nearest one, and what there is to choose from.
pub(crate) fn suggest(word: &str, choices: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    const SHOWN: usize = 20;
    let choices: Vec<_> = choices.into_iter().collect();
    let mut listed = choices.iter().take(SHOWN).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    if choices.len() > SHOWN {
        listed += &format!(" and {} more", choices.len() - SHOWN);
    }
    match nearest(word, &choices) {
        Some(near) if choices.len() > SHOWN || choices.len() == 1 => format!("did you mean `{near}`?"),
        Some(near) => format!("did you mean `{near}`? The choices are: {listed}"),
        None if choices.is_empty() => "none is declared".into(),
        None => format!("the choices are: {listed}"),
    }
}
