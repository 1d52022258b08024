//! The reads and the check of an import.

use serde_json::Value;
use towline_render::import::Objects;
use towline_render::{App, Diagnostic, Header};

use super::Session;
use crate::operate::{read_helm_release, read_namespace};
use crate::plan::{Intent, PlanOptions};
use crate::report::{Action, Change, EffectKind, Error};

impl Session {
    /// The objects of a namespace that nothing else owns, as an app of this name.
    ///
    /// # Errors
    /// [The usual](Session#errors), and [`Error::Input`] if there are none.
    #[doc(hidden)]
    pub async fn read_namespace(&self, app: &str, namespace: &str) -> Result<Objects, Error> {
        let api = self.begin(&Header::default());
        api.unless_cancelled(read_namespace(&api, app, namespace)).await
    }

    /// Helm's record of the newest revision of a release. It holds secrets.
    ///
    /// # Errors
    /// [The usual](Session#errors), and [`Error::Input`] if there is no such release.
    #[doc(hidden)]
    pub async fn read_helm_release(&self, namespace: &str, release: &str) -> Result<Value, Error> {
        let api = self.begin(&Header::default());
        api.unless_cancelled(read_helm_release(&api, namespace, release)).await
    }

    /// What adopting the app would do besides labelling its objects. It only plans.
    ///
    /// # Errors
    /// Those of [`Session::plan`].
    #[doc(hidden)]
    pub async fn check_adoption(&self, app: App) -> Result<Vec<Diagnostic>, Error> {
        let options = PlanOptions { adopt: true, ..PlanOptions::default() };
        let plan = self.plan(&Intent::Apply(app.into()), &options).await?;
        let restarts = plan.summary().effects.iter().filter(|effect| effect.effect == EffectKind::Restarts);
        let restarts = restarts.map(|effect| Diagnostic::new(format!("the pods of {} would restart", effect.object)));
        let blockers = plan.summary().blockers.iter().map(|blocker| blocker.diagnostic.clone());
        Ok(plan.changes().filter_map(beyond_labels).chain(restarts).chain(blockers).collect())
    }
}

/// This reads the diff, so that it judges what the user will see, with secrets hidden as they are there.
fn beyond_labels(change: &Change) -> Option<Diagnostic> {
    let is_ours =
        |line: &str| line == "labels:" || line.starts_with("towline/app:") || line.starts_with("towline/home:");
    let changed = change
        .diff
        .lines()
        .filter(|line| line.starts_with('-') || line.strip_prefix('+').is_some_and(|new| !is_ours(new.trim())));
    let (verb, details) = match change.action {
        Action::Keep | Action::Unchanged => return None,
        Action::Update => {
            ("changed", Some(Vec::from_iter(changed.map(String::from))).filter(|lines| !lines.is_empty())?)
        }
        Action::Create => ("created", Vec::new()),
        Action::Replace => ("replaced", Vec::new()),
        Action::Delete | Action::Release => ("removed", Vec::new()),
    };
    Some(details.into_iter().fold(Diagnostic::new(format!("{} would be {verb}", change.object)), Diagnostic::detail))
}
