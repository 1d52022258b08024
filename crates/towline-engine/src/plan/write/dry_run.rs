//! Dry runs, and what their answers mean.

use serde_json::Value;
use towline_render::Diagnostic;

use super::decide::{Planner, Round};
use crate::object::{Meta, kinds};
use crate::report::{Blocker, Cause, Obstacle, Refusal, Result};

const LONGEST_CAUSE: usize = 300;

pub(super) enum Answer {
    /// The object as the server would store it.
    Admitted(Value),
    /// The server cannot tell yet, for this reason.
    Unchecked(String),
    Refused(Box<Refusal>),
}

impl Planner<'_> {
    /// Sends a dry run, unless it is bound to be of no use.
    pub(super) async fn ask(self, dry_run: impl Future<Output = Result<Value>>) -> Result<Answer> {
        if self.terms.options.read_only {
            return Ok(Answer::Unchecked("the plan is read-only".into()));
        }
        if self.round == Round::BeforeItsDefinition {
            return Ok(Answer::Unchecked("its CRD is part of this change".into()));
        }
        let error = match dry_run.await {
            Ok(object) => return Ok(Answer::Admitted(object)),
            Err(error) => error,
        };
        match error.cause {
            Cause::Refused(refusal) if refusal.code != 401 => Ok(match self.why_inconclusive(&refusal) {
                Some(reason) => Answer::Unchecked(reason),
                None => Answer::Refused(refusal),
            }),
            _ => Err(error),
        }
    }

    /// Why a refusal says nothing about the real write: dry runs store nothing, so they do not build on each other.
    fn why_inconclusive(self, refusal: &Refusal) -> Option<String> {
        if refusal.is_unreachable_webhook() {
            return Some("an admission webhook does not answer".into());
        }
        if refusal.message.contains("does not support dry run") {
            return Some("an admission webhook does not support dry runs".into());
        }
        if matches!(self.round, Round::Again { .. }) {
            return None;
        }
        let is_about_absence = ["not found", "was found"].iter().any(|sign| refusal.message.contains(sign));
        let is_being_deleted = refusal.causes.iter().any(|cause| cause.reason == "NamespaceTerminating");
        let references = kinds::references(&self.desired.id, self.desired.creation());
        let missing = references.iter().map(|reference| &reference.target).find(|target| {
            let fits_refusal = is_about_absence || (is_being_deleted && target.group_kind() == kinds::NAMESPACE);
            fits_refusal && self.terms.arriving.contains(target) && refusal.message.contains(&target.name)
        });
        match missing {
            Some(missing) => Some(format!("{missing} does not exist yet")),
            // Kubernetes makes the default account a moment after the namespace.
            None => refusal
                .message
                .contains("serviceaccount \"default\" not found")
                .then(|| "its account does not exist yet".into()),
        }
    }

    pub(crate) fn refused(self, refusal: &Refusal) -> Blocker {
        let id = &self.desired.id;
        let is_invalid =
            !refusal.is_denial() && (matches!(refusal.code, 400 | 413 | 422) || refusal.is_schema_mismatch());
        let is_secret = id.group_kind() == kinds::SECRET;
        if let Some(namespace) = refusal.subject.strip_prefix("namespaces/").filter(|_| refusal.code == 404) {
            let diagnostic = Diagnostic::new(format!("{id} is to go into namespace {namespace}, which does not exist"));
            return self
                .desired
                .blocker(Obstacle::Missing, diagnostic.hint("create that namespace, or add it to the app"));
        }
        if !is_invalid {
            let diagnostic = Diagnostic::new(format!("the server refuses {id}")).detail(&refusal.message);
            return self.desired.blocker(Obstacle::Refused, diagnostic);
        }
        let mut diagnostic = Diagnostic::new(format!("{id} is not valid"));
        diagnostic.details = invalid_fields(refusal).iter().map(|line| shorten_cause(line, is_secret)).collect();
        diagnostic.details.dedup();
        let is_of_chart = self.desired.policy.release.is_some();
        let hint = super::unknown_fields::transform_to_drop(id, &diagnostic.details).filter(|_| is_of_chart);
        self.desired
            .blocker(Obstacle::Invalid, diagnostic.hint(hint.unwrap_or("correct the field, and plan again".into())))
    }
}

/// One line for each field that the server objects to.
fn invalid_fields(refusal: &Refusal) -> Vec<String> {
    if !refusal.causes.is_empty() {
        let causes = refusal.causes.iter().map(|cause| format!("{}: {}", cause.field, cause.message));
        return causes.map(|line| line.trim_start_matches(": ").to_owned()).collect();
    }
    // Such as "failed to create typed patch object (shop/web; apps/v1, Kind=Deployment): .spec.x: ...".
    let message = match refusal.message.split_once("): ") {
        Some((_, rest)) if refusal.is_schema_mismatch() => rest,
        _ => &refusal.message,
    };
    let lines = message.lines().filter(|line| *line != "errors:");
    lines.map(|line| line.trim().trim_start_matches('.').to_owned()).collect()
}

/// The server quotes the offending value, which may be a page long, or a secret too short to be recognised as one.
fn shorten_cause(line: &str, is_secret: bool) -> String {
    let line = line.split_once(", got &").map_or(line, |(start, _)| start);
    match (line.split_once("Invalid value: "), line.rsplit_once(": ")) {
        (Some((field, _)), Some((_, why))) if is_secret || line.len() > LONGEST_CAUSE => format!("{field}{why}"),
        _ => line.lines().next().unwrap_or_default().chars().take(2 * LONGEST_CAUSE).collect(),
    }
}

/// The object as a write's body: the server keeps its own `managedFields` when a body has none.
pub(super) fn writable(mut object: Value) -> Value {
    object.pluck(&["metadata", "managedFields"]);
    object
}
