//! Collects diagnostics, so that one run reports everything that is wrong.

use crate::{Diagnostic, Error, budget};

const LONGEST_TYPO: usize = 256;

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
fn nearest<'a>(word: &str, choices: &'a [impl AsRef<str>]) -> Option<&'a str> {
    let word = word.to_lowercase();
    let scored = |choice: &'a str| {
        let allowed = (choice.len().max(word.len()) / 3).max(1);
        let is_comparable = word.len() <= LONGEST_TYPO && choice.len().abs_diff(word.len()) <= allowed;
        let distance = is_comparable.then(|| strsim::damerau_levenshtein(&word, &choice.to_lowercase()))?;
        (distance <= allowed).then_some((distance, choice))
    };
    choices.iter().filter_map(|choice| scored(choice.as_ref())).min().map(|(_, choice)| choice)
}

/// A hint for an unknown name: the nearest one, and what there is to choose from.
///
/// Many unknown names among many choices would take their product in time, so the later ones get only some choices.
pub(crate) fn suggest(word: &str, choices: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    const SHOWN: usize = 20;
    let (mut rest, mut choices, mut is_affordable) = (choices.into_iter(), Vec::new(), true);
    while (is_affordable || choices.len() <= SHOWN)
        && let Some(choice) = rest.next()
    {
        // Setting up a comparison takes as long as several characters do.
        let side = |text: &str| text.len().min(LONGEST_TYPO) + 4;
        is_affordable = budget::allows_spelling_checks(side(word) * side(choice.as_ref()));
        choices.push(choice);
    }
    let mut listed = choices.iter().take(SHOWN).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    if choices.len() > SHOWN {
        listed += &if is_affordable { format!(" and {} more", choices.len() - SHOWN) } else { " and more".into() };
    }
    match is_affordable.then(|| nearest(word, &choices)).flatten() {
        Some(near) if choices.len() > SHOWN || choices.len() == 1 => format!("did you mean `{near}`?"),
        Some(near) => format!("did you mean `{near}`? The choices are: {listed}"),
        None if choices.is_empty() => "none is declared".into(),
        None => format!("the choices are: {listed}"),
    }
}
