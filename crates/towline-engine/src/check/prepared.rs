//! A check with all that it needs to run, and nothing in it that could not be sent.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use towline_render::internal::{Check, Test};
use towline_render::{Bundle, Diagnostic, Entry, ObjectId};

use super::request::{describe, validate};
use crate::object::{Meta, check_id};

#[derive(Clone)]
pub(crate) struct Prepared {
    pub id: ObjectId,
    pub(super) check: Arc<Check>,
    job: Option<Arc<Entry>>,
    is_from_files: bool,
}

impl Prepared {
    /// The namespaces of the bundle's entries must have been located.
    pub fn new(check: &Check, bundle: &Bundle, is_from_files: bool) -> Result<Self, Diagnostic> {
        let mut job = None;
        let result = match &check.test {
            Test::Http(test) => validate(&test.server),
            Test::Prometheus(test) => validate(&test.server),
            Test::Run(_) => Ok(()),
            Test::Job(name) => {
                job = bundle.entries.iter().find(|entry| entry.policy.is_check && entry.object.name() == name);
                job.map(drop).ok_or_else(|| Diagnostic::new(format!("the Job of check `{}` is gone", check.name)))
            }
        };
        result.map_err(|error| error.at(check.place.clone()))?;
        Ok(Self {
            id: check_id(&check.name),
            check: check.clone().into(),
            job: job.cloned().map(Arc::new),
            is_from_files,
        })
    }

    pub fn timeout(&self) -> Option<Duration> {
        self.check.timeout_seconds.map(Duration::from_secs)
    }

    /// Whoever can write the record must not get to run programs on this machine.
    pub fn needs_files(&self) -> bool {
        !self.is_from_files && matches!(&self.check.test, Test::Run(command) if command.workload.is_none())
    }

    /// Its entry, and the Job under a new name, so that no run waits for an earlier one to go.
    pub fn job(&self) -> Option<(&Entry, Value)> {
        let entry = self.job.as_deref()?;
        let mut job = entry.creation.as_ref().unwrap_or(&entry.object).json().clone();
        let ending = String::from_iter(std::iter::repeat_with(fastrand::lowercase).take(6));
        job.put(
            &["metadata", "name"],
            format!("{}-check-{ending}", format!("{:.50}", job.name()).trim_end_matches('.')),
        );
        Some((entry, job))
    }

    /// It may quote a secret.
    pub fn describe(&self) -> String {
        match &self.check.test {
            Test::Http(test) => format!("a request to {}", describe(&test.server)),
            Test::Prometheus(test) => format!("a query to {}", describe(&test.server)),
            Test::Job(name) => format!("a copy of Job/{name}"),
            Test::Run(command) => {
                let words = Vec::from_iter(command.run.iter().map(|word| shell_escape::unix::escape(word.into())));
                let place = command.workload.as_ref().map_or("on this machine".into(), |one| format!("in {one}"));
                format!("{place}: {}", words.join(" "))
            }
        }
    }
}
