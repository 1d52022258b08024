//! The one place that turns an error into words, a next step and an exit code.

use serde_json::json;
use towline_engine::{Blocker, CanaryPhase, Cause, Error, Halt, Obstacle, Outcome, RequestError, Verb};
use towline_render::Diagnostic;

use crate::ui::{Level, Ui, listed};

const FAILED: i32 = 1;
const BAD_INPUT: i32 = 2;
const CHANGES_FOUND: i32 = 3;
const PAUSED: i32 = 4;

/// What deliveries have done to a cluster.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Wrote {
    Nothing,
    Something,
}

pub struct Failure {
    diagnostics: Vec<Diagnostic>,
    code: i32,
}

impl Failure {
    pub fn cluster(diagnostic: Diagnostic) -> Self {
        Self { diagnostics: vec![diagnostic], code: FAILED }
    }

    pub fn usage(diagnostic: Diagnostic) -> Self {
        Self { diagnostics: vec![diagnostic], code: BAD_INPUT }
    }

    /// `what` completes "cannot ...".
    pub fn system(what: &str, error: &std::io::Error) -> Self {
        Self::cluster(Diagnostic::new(format!("cannot {what}: {error}")))
    }

    pub fn changes_found() -> Self {
        Self::silent(CHANGES_FOUND)
    }

    /// An exit code with nothing more to say.
    pub fn silent(code: i32) -> Self {
        Self { diagnostics: Vec::new(), code }
    }

    /// Several failures as one, each under the name of what it is about. `None` if there are none.
    pub fn of_each(failures: Vec<(String, Self)>) -> Option<Self> {
        let code = failures.iter().map(|(_, failure)| failure.code).min()?;
        // Those that are the same in several are said once.
        let mut shared: Vec<(Vec<&str>, &Diagnostic)> = Vec::new();
        for (name, failure) in failures.iter().filter(|(_, failure)| code == PAUSED || failure.code != PAUSED) {
            for diagnostic in &failure.diagnostics {
                match shared.iter_mut().find(|(_, known)| *known == diagnostic) {
                    Some((names, _)) => names.push(name),
                    None => shared.push((vec![name], diagnostic)),
                }
            }
        }
        let named = |(names, diagnostic): (Vec<&str>, &Diagnostic)| {
            Self::usage(diagnostic.clone()).about(&listed(&names)).diagnostics
        };
        Some(Self { diagnostics: shared.into_iter().flat_map(named).collect(), code })
    }

    pub fn about(mut self, name: &str) -> Self {
        self.diagnostics.iter_mut().for_each(|one| one.message.insert_str(0, &format!("{name}: ")));
        self
    }

    /// A command that is copied from a hint would act on another app or cluster without the flags of this run.
    pub fn reminding_of(mut self, flags: &[&str]) -> Self {
        let acts = |hint: &str| {
            ["rollback", "unlock", "hold", "canary"].iter().any(|verb| hint.contains(&format!("`towline {verb}")))
        };
        for hint in self.diagnostics.iter_mut().filter_map(|diagnostic| diagnostic.hint.as_mut()) {
            if acts(hint) && !flags.is_empty() {
                *hint += &format!(" (with the same {})", flags.join(", "));
            }
        }
        self
    }

    /// The code for bad input promises that nothing was written, which an earlier delivery may have made untrue.
    pub fn after(self, earlier: Wrote) -> Self {
        if earlier == Wrote::Something && self.code == BAD_INPUT { Self { code: FAILED, ..self } } else { self }
    }

    /// Prints it, and returns the exit code.
    pub fn report(self, ui: &Ui) -> i32 {
        ui.end_progress();
        if self.code == PAUSED {
            self.diagnostics.iter().flat_map(|diagnostic| &diagnostic.hint).for_each(|hint| ui.note(hint));
        } else if !self.diagnostics.is_empty() {
            self.diagnostics.iter().for_each(|diagnostic| ui.diagnostic(Level::Error, diagnostic));
            ui.stream(&json!({"event": "error", "exitCode": self.code, "errors": self.diagnostics}));
        }
        self.code
    }
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::usage(diagnostic)
    }
}

impl From<towline_render::Error> for Failure {
    fn from(error: towline_render::Error) -> Self {
        Self { diagnostics: error.diagnostics, code: BAD_INPUT }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let hint = match &error {
            Error::Input(input) => return input.clone().into(),
            Error::Blocked(blockers) => {
                let code =
                    if blockers.iter().all(|blocker| blocker.obstacle.is_bad_input()) { BAD_INPUT } else { FAILED };
                return Self { diagnostics: explain_blockers(blockers), code };
            }
            Error::Failed(outcome) => return Self { diagnostics: explain_outcome(outcome), code: FAILED },
            Error::Paused(_) => {
                let hint = "Go on with `towline canary continue`, or end it with `towline canary abort`";
                return Self { diagnostics: vec![Diagnostic::new(error.to_string()).hint(hint)], code: PAUSED };
            }
            Error::Unavailable(diagnostic) => return Self::cluster(diagnostic.clone()),
            Error::Incomplete(failures) => {
                let mut diagnostics: Vec<_> = failures.iter().map(explain).collect();
                let hint = "`towline status` and `towline logs` show how it goes on";
                let last = diagnostics.last_mut().filter(|_| failures.iter().any(|failure| failure.object.is_some()));
                last.into_iter().for_each(|last| last.hint = Some(hint.into()));
                return Self { diagnostics, code: FAILED };
            }
            Error::Request(request) => request_hint(request),
            Error::NoSuchApp { .. } => Some("check --app, -n and the context; `towline list -A` shows all apps"),
            Error::Record { .. } => Some(
                "nothing was changed. Use a newer Towline, or restore the Secret. If only a part is missing, an apply \
                 of the whole app repairs that. If you delete the Secret, the next apply keeps all declared objects, and \
                 the history is lost",
            ),
            Error::Held(_) => {
                Some("run `towline hold --release` once the reason is gone; `towline rollback` works meanwhile")
            }
            Error::Stale(_) => Some("make the plan again"),
            Error::Locked { .. } => Some("wait for that run, or stop it with `towline unlock`"),
            _ => None,
        };
        let mut diagnostic = Diagnostic::new(error.to_string());
        diagnostic.hint = hint.map(Into::into);
        Self::cluster(diagnostic)
    }
}

fn request_hint(error: &RequestError) -> Option<&'static str> {
    match (&error.cause, error.code()) {
        (Cause::Network(_), _) => {
            Some("check that the cluster runs and that the context is right, or try a local one with --sandbox")
        }
        (Cause::Credentials(_), _) | (_, Some(401)) => Some("log in to the cluster again"),
        (_, Some(403)) => {
            Some("ask for that right; the manual's page on permissions has a Role with all that Towline needs")
        }
        (Cause::Deadline(_), _) => Some("try again, perhaps with a longer --timeout"),
        _ => None,
    }
}

/// A hint that several share in a row is given once, after the last.
pub fn explain_blockers(blockers: &[Blocker]) -> Vec<Diagnostic> {
    let explain = |Blocker { object, obstacle, diagnostic, .. }: &Blocker| {
        let hint = match obstacle {
            Obstacle::Unmanaged => "take it over with --adopt, which restarts nothing".into(),
            Obstacle::OtherApp { app, .. } => format!("rename it, or take it over with --adopt-from {app}"),
            Obstacle::Exists => "change it with `towline apply`, or start afresh with `towline recreate`".into(),
            Obstacle::Conflicts { .. } => {
                "drop or seed those fields to leave them to their owner, or take them with --conflicts force".into()
            }
            Obstacle::Replace => format!("let it be deleted and created with --allow-replace={object}"),
            Obstacle::DataLoss => format!("back the data up, then allow it with --allow-data-loss={object}"),
            Obstacle::Older => "deliver the newer commit, or go back on purpose with --allow-older".into(),
            Obstacle::Hazard { hazard, .. } => {
                let way_out = diagnostic.hint.as_deref().unwrap_or_default();
                format!("{way_out}; to go on all the same, pass --allow-hazard={hazard}")
            }
            Obstacle::Guarded => "undo that change, or delete the object yourself".into(),
            Obstacle::Paused => {
                format!("resume it with `kubectl rollout resume {object}`, or declare `paused` in the app")
            }
            _ if diagnostic.hint.is_some() => return diagnostic.clone(),
            _ => "nothing was written; deal with that, and plan again".into(),
        };
        diagnostic.clone().hint(hint)
    };
    let mut diagnostics: Vec<_> = blockers.iter().map(explain).collect();
    for index in 1..diagnostics.len() {
        if diagnostics[index - 1].hint == diagnostics[index].hint {
            diagnostics[index - 1].hint = None;
        }
    }
    diagnostics
}

pub fn explain(failure: &towline_engine::Failure) -> Diagnostic {
    let mut diagnostic = Diagnostic::new(&failure.message);
    diagnostic.details.extend(failure.cause.iter().flat_map(|cause| cause.lines()).map(Into::into));
    diagnostic.details.extend(failure.log.iter().map(|line| format!("│ {line}")));
    diagnostic.details.extend(failure.events.iter().map(|event| format!("event: {event}")));
    diagnostic.details.extend(failure.consequence.clone());
    diagnostic
}

fn explain_outcome(outcome: &Outcome) -> Vec<Diagnostic> {
    let of_rollback =
        outcome.rollback.iter().flat_map(|rollback| &rollback.failures).map(explain).map(|mut diagnostic| {
            diagnostic.message.insert_str(0, "in the rollback: ");
            diagnostic
        });
    let mut diagnostics: Vec<_> = outcome.failures.iter().map(explain).chain(of_rollback).collect();
    let or_roll_back =
        if outcome.last_good.is_some() && outcome.rollback.is_none() { ", or run `towline rollback`" } else { "" };
    let phase = outcome.canary.as_ref().map(|canary| canary.phase);
    let hint = match (outcome.halt, outcome.verb) {
        (Some(Halt::LockLost), _) => "see what has happened since with `towline history`".into(),
        _ if outcome.rollback.is_none() && phase.is_some_and(|phase| !matches!(phase, CanaryPhase::Promoted | CanaryPhase::Aborted)) => {
            "the canary is still there; run the same command again, or take the new version back with `towline canary abort`".into()
        }
        (Some(Halt::Deadline), _) if phase == Some(CanaryPhase::Aborted) => "apply again with a longer --timeout".into(),
        (Some(Halt::Cancelled), _) if outcome.failures.iter().all(|failure| failure.object.is_none()) => "run the same command again to finish".into(),
        (_, Verb::Delete)
            if outcome.failures.iter().flat_map(|failure| &failure.object).any(|id| id.group == "towline") =>
        {
            "deal with that and delete again, or pass --skip-delete-commands".into()
        }
        (_, Verb::Disown) => "deal with that, and disown again".into(),
        (_, Verb::Delete) => "deal with that, and delete again".into(),
        (Some(Halt::Deadline), _) => {
            format!("apply again to go on waiting, perhaps with a longer --timeout{or_roll_back}")
        }
        _ => format!("fix it and apply again{or_roll_back}"),
    };
    diagnostics.last_mut().into_iter().for_each(|last| last.hint = Some(hint.clone()));
    diagnostics
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_code_for_bad_input_holds_only_while_nothing_was_written() {
        let usage = || Failure::usage(Diagnostic::new("wrong"));
        assert_eq!([Wrote::Nothing, Wrote::Something].map(|wrote| usage().after(wrote).code), [BAD_INPUT, FAILED]);
        let failed = Failure::cluster(Diagnostic::new("stuck"));
        let both = Failure::of_each(vec![("a".into(), failed), ("b".into(), usage())]).unwrap();
        assert_eq!((both.code, both.diagnostics[1].message.as_str()), (FAILED, "b: wrong"));
        assert!(Failure::of_each(Vec::new()).is_none());
    }
}
