//! The steps from an object's JSON to an [`Entry`].

use serde_json::Value;

use super::findings::Findings;
use super::seed::{self, Seed};
use super::{annotations, normalise, strings};
use crate::problems::Problems;
use crate::{Diagnostic, Entry, Error, Object};

/// Normalises an object and checks its annotations. `locate` places a diagnostic, given the pointer to its field.
pub(crate) fn clean(
    mut json: Value,
    locate: &dyn Fn(&str, Diagnostic) -> Diagnostic,
    problems: &mut Problems,
) -> Option<Object> {
    let mut findings = Findings::default();
    let id = format!("{}/{}: ", json["kind"].as_str().unwrap_or("?"), json["metadata"]["name"].as_str().unwrap_or("?"));
    strings::check(&json, &mut findings);
    if findings.errors.is_empty() {
        normalise::normalise(&mut json, &mut findings);
        annotations::check(&json, &mut findings);
    }
    let is_valid = findings.errors.is_empty();
    let place = |(pointer, mut diagnostic): (String, Diagnostic)| {
        diagnostic.message.insert_str(0, &id);
        locate(&pointer, diagnostic)
    };
    problems.errors.extend(findings.errors.into_iter().map(place));
    problems.warnings.extend(findings.warnings.into_iter().map(place));
    is_valid.then(|| problems.take(Object::try_from(json).map_err(|error| locate("", error))))?
}

/// The last step for every entry: its annotations overrule its policy, and seeded fields move to its creation.
pub(crate) fn apply_policy(entry: &mut Entry, mut seeds: Vec<Seed>, problems: &mut Problems) {
    annotations::apply(entry, &mut seeds);
    if let Err(mut error) = seed::split(entry, &seeds) {
        error.message.insert_str(0, &format!("{}: ", entry.object.id()));
        problems.error(error.at(entry.origin.place.clone()));
    }
}

impl Entry {
    /// Treats an object as one read from a file: it is normalised, and its `towline/` annotations set its policy.
    /// The diagnostics are warnings.
    ///
    /// # Errors
    ///
    /// If a field that takes text holds something else, a keyed list repeats an entry, a Secret's data is not base64,
    /// or a `towline/` annotation is unknown or has a wrong value.
    pub fn from_manifest(object: Object) -> Result<(Self, Vec<Diagnostic>), Error> {
        let mut problems = Problems::default();
        let Some(object) = clean(object.into_json(), &|_, diagnostic| diagnostic, &mut problems) else {
            return Err(problems.errors.into());
        };
        let mut entry = Self::new(object);
        apply_policy(&mut entry, Vec::new(), &mut problems);
        Ok((entry, problems.finish()?))
    }
}
