//! Transforms and delivery rules, found by the objects that they are for.

use std::cell::Cell;
use std::collections::{BTreeSet, HashMap};

use crate::Diagnostic;
use crate::budget::{self, Cost};
use crate::description::decode::At;
use crate::description::keys::Matcher;
use crate::generate::Draft;
use crate::transform::{Subject, fits_pattern};

/// Whose objects a rule is for.
#[derive(Clone, Copy)]
pub(super) enum Scope<'a> {
    Workload(&'a str),
    /// Names, or `Kind/name`.
    Members(&'a BTreeSet<&'a str>),
    App,
}

pub(super) struct Rule<T> {
    matcher: Option<At<Matcher>>,
    /// Without a matcher, a workload's rule is not for its Service and other companions.
    spares_companions: bool,
    action: T,
    /// It may apply to nothing.
    pub is_optional: bool,
    used: Cell<bool>,
}

/// Rules in the order in which they were added. An object is tested only against those whose scope it is in.
pub(super) struct RuleList<T> {
    rules: Vec<Rule<T>>,
    by_name: HashMap<String, Vec<usize>>,
    for_app: Vec<usize>,
}

impl<T> RuleList<T> {
    pub fn new() -> Self {
        Self { rules: Vec::new(), by_name: HashMap::new(), for_app: Vec::new() }
    }

    pub fn add(&mut self, scope: Scope, matcher: Option<&At<Matcher>>, action: T) -> &mut Rule<T> {
        let index = self.rules.len();
        let mut file_under = |name: &str| self.by_name.entry(name.into()).or_default().push(index);
        match scope {
            Scope::Workload(name) => file_under(name),
            Scope::Members(names) if budget::spend_unplaced(Cost::values(names.len())).is_err() => {}
            Scope::Members(names) => names.iter().copied().for_each(file_under),
            Scope::App => self.for_app.push(index),
        }
        let spares_companions = matches!(scope, Scope::Workload(_));
        self.rules.push_mut(Rule {
            matcher: matcher.cloned(),
            spares_companions,
            action,
            is_optional: false,
            used: Cell::new(false),
        })
    }

    pub fn applying_to(&self, draft: &Draft, home: &str) -> Vec<&T> {
        let (kind, name) = (draft.object["kind"].as_str(), draft.object["metadata"]["name"].as_str());
        let id = format!("{}/{}", kind.unwrap_or_default(), name.unwrap_or_default());
        let named = draft.name.iter().chain([&id]).filter_map(|name| self.by_name.get(name));
        let mut in_scope: Vec<_> = named.flatten().chain(&self.for_app).copied().collect();
        in_scope.sort();
        in_scope.dedup();
        if budget::spend(Cost::values(in_scope.len()).visited(), &draft.mark).is_err() {
            return Vec::new();
        }
        let applies = |rule: &&Rule<T>| match &rule.matcher {
            Some(matcher) => Subject { object: &draft.object, home }.fits(matcher),
            None => draft.is_workload || !rule.spares_companions,
        };
        let applying = in_scope.into_iter().map(|index| &self.rules[index]).filter(applies);
        applying.inspect(|rule| rule.used.set(true)).map(|rule| &rule.action).collect()
    }

    pub fn actions(&self) -> impl Iterator<Item = &T> {
        self.rules.iter().map(|rule| &rule.action)
    }

    /// An error for each matcher that no object has fitted. As a need of a disabled entry goes with that entry, so does
    /// a rule that names one.
    pub fn unused(&self, disabled: &BTreeSet<String>) -> impl Iterator<Item = Diagnostic> {
        let idle = self.rules.iter().filter(|rule| !rule.used.get() && !rule.is_optional);
        let names_disabled = |matcher: &&At<Matcher>| {
            matcher.name.iter().any(|pattern| disabled.iter().any(|name| fits_pattern(pattern, name)))
        };
        let hint = "check the kind and the name against `towline render`, or add `optional: true` beside `match`";
        let matchers = idle.filter_map(|rule| rule.matcher.as_ref()).filter(move |matcher| !names_disabled(matcher));
        matchers.map(move |matcher| matcher.mark.error("this matches no object").hint(hint))
    }
}
