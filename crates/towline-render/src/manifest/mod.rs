//! Plain manifests: found, read, cleaned and given the policy that their annotations ask for.

mod annotations;
mod documents;
mod files;
mod lists;
mod normalise;
mod seed;
mod strings;
#[cfg(test)]
mod tests;

use serde_json::Value;

pub(crate) use documents::{Manifest, from_documents, from_source};
pub(crate) use files::{from_path, is_kustomization};
pub(crate) use seed::Seed;

use crate::problems::Problems;
use crate::{Diagnostic, Entry, Error, Object};

/// What is wrong with one object, by JSON pointer.
#[derive(Default)]
struct Findings {
    errors: Vec<(String, Diagnostic)>,
    warnings: Vec<(String, Diagnostic)>,
}

impl Findings {
    fn error(&mut self, pointer: &str, message: String, hint: impl Into<String>) {
        self.errors.push((pointer.into(), Diagnostic::new(message).hint(hint)));
    }
}

pub(crate) fn child_pointer(pointer: &str, key: &str) -> String {
    format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"))
}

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
    let sound = findings.errors.is_empty();
    let place = |(pointer, mut diagnostic): (String, Diagnostic)| {
        diagnostic.message.insert_str(0, &id);
        locate(&pointer, diagnostic)
    };
    problems.errors.extend(findings.errors.into_iter().map(place));
    problems.warnings.extend(findings.warnings.into_iter().map(place));
    sound.then(|| problems.take(Object::try_from(json).map_err(|error| locate("", error))))?
}

/// The last step for every entry: its annotations overrule its policy, and seeded fields leave its declaration.
pub(crate) fn settle(entry: &mut Entry, mut seeds: Vec<Seed>, problems: &mut Problems) {
    annotations::apply(entry, &mut seeds);
    if let Err(mut error) = seed::split(entry, &seeds) {
        error.message.insert_str(0, &format!("{}: ", entry.object.id()));
        problems.error(error.at(entry.origin.place.clone()));
    }
}

impl Entry {
    /// Treats an object as one read from a file: it is normalised, and its `towline/` annotations set its policy.
    /// The diagnostics are warnings.
    pub fn from_manifest(object: Object) -> Result<(Self, Vec<Diagnostic>), Error> {
        let mut problems = Problems::default();
        let Some(object) = clean(object.into_json(), &|_, diagnostic| diagnostic, &mut problems) else {
            return Err(problems.errors.into());
        };
        let mut entry = Self::new(object);
        settle(&mut entry, Vec::new(), &mut problems);
        Ok((entry, problems.finish()?))
    }
}
