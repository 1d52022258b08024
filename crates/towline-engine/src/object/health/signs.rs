//! The terms in which `known.rs` says what a controller writes, and how they are held against a status.

use std::time::Duration;

use serde_json::Value;
use towline_render::internal::spelling;

use super::custom::{OUTDATED, is_outdated};
use super::{Context, Health, State, explain};
use crate::object::meta::Meta;

/// One row of the table.
pub(super) struct Known {
    /// With a leading dot, every group that ends so.
    pub group: &'static str,
    /// None stands for every kind of the group that has a status.
    pub kinds: &'static [&'static str],
    pub reports: Reports,
    pub generation: Generation,
    /// The first that applies decides.
    pub signs: &'static [Sign],
}

/// Where the controller reports.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reports {
    Nowhere,
    /// In the status, where the conventions apply after the row's own signs.
    Status,
    /// The same, but only once minutes of work are done, so that silence is no reason to stop waiting.
    StatusLate,
    /// In the status, and for each listener by these signs.
    Listeners(&'static [Sign]),
    Parents,
    Ancestors,
}

/// How a status says which version of the spec it is about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Generation {
    /// By `observedGeneration`, if at all.
    Observed,
    /// By the number with which this field of the status starts. An error leaves it as it was.
    OfLastSuccess(&'static str),
    /// It does not, and a good change may leave it as it is. The controller objects within this time, if at all.
    Unnamed(Duration),
}

/// Tests that must all hold, and what that means. The first of them gives the reason.
pub(super) type Sign = (&'static [Test], Means);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Means {
    Ready,
    ReadyAs(&'static str),
    Idle(&'static str),
    /// Done if the app declares it, and else waited for.
    Paused,
    Warning,
    Waiting,
    /// A failure if it lasts, since what it lacks may be a moment away.
    Refused,
    Failed,
}

type Words = &'static [&'static str];

/// An empty list of words stands for any.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Test {
    /// A condition of one of these types, which is not about an earlier version of the spec.
    Condition {
        types: Words,
        status: &'static str,
        reasons: Words,
        phrases: Words,
    },
    /// A condition of one of these types that is not true, or is about an earlier version.
    Unmet(Words),
    Lacks(&'static str),
    /// `phase` or `state`, in any case.
    Phase(Words),
    /// The value at a JSON pointer into the object.
    Field(&'static str, Words),
    /// Both of these fields are there, and differ.
    Behind(&'static str, &'static str),
    AnyListener(&'static Test),
}

pub(super) const fn is_true(types: Words) -> Test {
    Test::Condition { types, status: "True", reasons: &[], phrases: &[] }
}

pub(super) const fn is_false(types: Words) -> Test {
    Test::Condition { types, status: "False", reasons: &[], phrases: &[] }
}

impl Test {
    /// Narrows a condition to these reasons.
    pub const fn because(mut self, any_of: Words) -> Self {
        if let Self::Condition { reasons, .. } = &mut self {
            *reasons = any_of;
        }
        self
    }

    /// Narrows a condition to a message with one of these in it.
    pub const fn saying(mut self, any_of: Words) -> Self {
        if let Self::Condition { phrases, .. } = &mut self {
            *phrases = any_of;
        }
        self
    }
}

/// What holds a list of conditions: the status, or its entry for one listener, parent or ancestor.
#[derive(Clone, Copy)]
pub(super) struct Report<'a> {
    object: &'a Value,
    holder: &'a Value,
    is_outdated: bool,
}

impl<'a> Report<'a> {
    pub fn new(object: &'a Value, holder: &'a Value, generation: Generation) -> Self {
        Self { object, holder, is_outdated: generation == Generation::Observed && is_outdated(holder, object) }
    }

    pub fn read(self, signs: &[Sign], context: Context<'_>) -> Option<Health> {
        signs.iter().find_map(|(tests, means)| {
            let reason = tests.iter().map(|test| self.find(test)).reduce(|first, next| next.and(first))??;
            Some(match *means {
                Means::Ready => Health::new(State::Ready, self.met(tests).unwrap_or(reason)),
                Means::ReadyAs(reason) => Health::new(State::Ready, reason),
                Means::Idle(reason) => Health::new(State::Idle, reason),
                Means::Paused if context.must_run => {
                    Health::new(State::Progressing, "somebody else has paused it; waiting for it to resume")
                }
                Means::Paused => Health::new(State::Idle, "paused, not rolled out"),
                Means::Warning => Health::new(State::Degraded, reason),
                Means::Waiting => Health::new(State::Progressing, reason),
                Means::Refused => Health { is_refusal: true, ..Health::new(State::Progressing, reason) },
                Means::Failed => Health::new(State::Failed, reason),
            })
        })
    }

    /// What the test has found, in the controller's words.
    pub fn find(self, test: &Test) -> Option<String> {
        let is_among =
            |words: Words, text: &str| words.is_empty() || words.iter().any(|w| w.eq_ignore_ascii_case(text));
        match *test {
            Test::Condition { types, status, reasons, phrases } => {
                let condition = self.conditions(types).find(|condition| {
                    let says = |phrase: &&str| condition["message"].text().contains(phrase);
                    condition["status"] == status
                        && !self.is_old(condition)
                        && is_among(reasons, condition["reason"].text())
                        && (phrases.is_empty() || phrases.iter().any(says))
                })?;
                Some(explain(condition))
            }
            Test::Unmet(types) => self.conditions(types).find_map(|condition| match self.is_old(condition) {
                true => Some(OUTDATED.into()),
                false => (condition["status"] != "True").then(|| explain(condition)),
            }),
            Test::Lacks(kind) => {
                self.conditions(&[kind]).next().is_none().then(|| format!("waiting for condition {kind}"))
            }
            Test::Phase(words) => {
                let phase = self.holder["phase"].as_str().or(self.holder["state"].as_str())?;
                (!self.is_outdated && !phase.is_empty() && is_among(words, phase)).then(|| self.with_message(phase))
            }
            Test::Field(pointer, words) => {
                let value = self.field(pointer).filter(|_| !(self.is_outdated && pointer.starts_with("/status/")))?;
                let name = pointer.rsplit('/').next().unwrap_or_default();
                is_among(words, &value).then(|| self.with_message(&format!("{name} is {value}")))
            }
            Test::Behind(seen, current) => (self.field(seen)? != self.field(current)?).then(|| OUTDATED.into()),
            Test::AnyListener(test) => {
                self.holder["listeners"].items().iter().find_map(|holder| Self { holder, ..self }.find(test))
            }
        }
    }

    /// A good condition's own message says nothing that its type does not.
    fn met(self, tests: &[Test]) -> Option<String> {
        let Test::Condition { types, .. } = tests.first()? else { return None };
        Some(format!("{} is True", self.conditions(types).next()?["type"].text()))
    }

    fn conditions(self, types: &[&str]) -> impl Iterator<Item = &'a Value> {
        let all = self.holder["conditions"].items();
        types.iter().filter_map(move |kind| all.iter().find(|condition| condition["type"] == *kind))
    }

    /// A condition's own generation counts first: Flux moves that of the status only when it has succeeded or given up.
    fn is_old(self, condition: &Value) -> bool {
        match condition.get("observedGeneration") {
            Some(_) => is_outdated(condition, self.object),
            None => self.is_outdated,
        }
    }

    fn field(self, pointer: &str) -> Option<String> {
        let value = self.object.pointer(pointer).filter(|value| !value.is_null())?;
        Some(spelling(value))
    }

    fn with_message(self, text: &str) -> String {
        let messages = ["message", "phaseReason", "error"].map(|key| self.holder[key].text().trim());
        messages.iter().find(|message| !message.is_empty()).map_or(text.into(), |message| format!("{text}: {message}"))
    }
}
