//! Transforms and delivery rules, found by the objects that they are for.

use std::cell::Cell;
use std::collections::{BTreeSet, HashMap};

use crate::Diagnostic;
use crate::budget::{self, Cost};
use crate::description::decode::At;
use crate::description::keys::Matcher;
use crate::generate::Draft;
use crate::transform::Subject;

/// Whose objects a rule is for.
#[derive(Clone, Copy)]
pub(super) enum Scope<'a> {
    Workload(&'a str),
    /// Names, or `Kind/name`.
    Members(&'a BTreeSet<&'a str>),
    App,
}

struct Rule<T> {
    matcher: Option<At<Matcher>>,
    /// Without a matcher, a workload's rule is not for its Service and other companions.
    spares_companions: bool,
    action: T,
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

    pub fn add(&mut self, scope: Scope, matcher: Option<&At<Matcher>>, action: T) {
        let index = self.rules.len();
        let mut file_under = |name: &str| self.by_name.entry(name.into()).or_default().push(index);
        match scope {
            Scope::Workload(name) => file_under(name),
            Scope::Members(names) if budget::spend_unplaced(Cost::values(names.len())).is_err() => {}
            Scope::Members(names) => names.iter().copied().for_each(file_under),
            Scope::App => self.for_app.push(index),
        }
        let spares_companions = matches!(scope, Scope::Workload(_));
        self.rules.push(Rule { matcher: matcher.cloned(), spares_companions, action, used: Cell::new(false) });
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

    /// A warning for each matcher that no object has fitted.
    pub fn unused(&self) -> impl Iterator<Item = Diagnostic> {
        let matchers = self.rules.iter().filter(|rule| !rule.used.get()).filter_map(|rule| rule.matcher.as_ref());
        matchers.map(|matcher| {
            matcher.mark.error("this matches no object").hint("check the kind and the name against `towline render`")
        })
    }
}
