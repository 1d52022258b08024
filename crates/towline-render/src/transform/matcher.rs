//! Which objects a rule is for.

use serde_json::Value;

use crate::budget::{self, Cost};
use crate::description::decode::Or;
use crate::description::keys::Matcher;
use crate::description::scalars::KindName;

/// An object, and the namespace that it is in if it states none.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub object: &'a Value,
    pub home: &'a str,
}

impl Subject<'_> {
    pub fn fits(self, matcher: &Matcher) -> bool {
        let metadata = &self.object["metadata"];
        let among = |patterns: &[String], text: Option<&str>| {
            patterns.is_empty() || text.is_some_and(|text| patterns.iter().any(|pattern| fits_pattern(pattern, text)))
        };
        let tests = matcher.kind.len() + matcher.name.len() + matcher.namespace.len() + matcher.labels.0.len();
        budget::spend_unplaced(Cost::values(tests).visited()).is_ok()
            && among(&matcher.kind, self.object["kind"].as_str())
            && among(&matcher.name, metadata["name"].as_str())
            && among(&matcher.namespace, metadata["namespace"].as_str().or(Some(self.home)))
            && matcher.labels.0.iter().all(|(key, value)| metadata["labels"][key] == **value)
    }

    pub fn is(self, choice: &Or<KindName, Matcher>) -> bool {
        match choice {
            Or::Short(KindName((kind, name))) => {
                self.object["kind"] == **kind && self.object["metadata"]["name"] == **name
            }
            Or::Full(matcher) => self.fits(matcher),
        }
    }
}

pub(crate) fn fits_pattern(pattern: &str, text: &str) -> bool {
    pattern == text || (pattern.contains('*') && fits_glob(pattern, text))
}

fn fits_glob(pattern: &str, text: &str) -> bool {
    budget::spend_unplaced(Cost::text(pattern)).is_ok()
        && glob::Pattern::new(pattern).is_ok_and(|pattern| pattern.matches(text))
}
