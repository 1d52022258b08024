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
    pub async fn check_adoption(&self, app: App, skip_hooks: bool) -> Result<Vec<Diagnostic>, Error> {
        let options = PlanOptions { adopt: true, skip_hooks, ..PlanOptions::default() };
        let plan = self.plan(&Intent::Apply(app.into()), &options).await?;
        let restarts = plan.summary().effects.iter().filter(|effect| effect.effect == EffectKind::Restarts);
        let restarts = restarts.map(|effect| Diagnostic::new(format!("the pods of {} would restart", effect.object)));
        let blockers = plan.summary().blockers.iter().map(|blocker| blocker.diagnostic.clone());
        Ok(plan.changes().filter_map(beyond_labels).chain(restarts).chain(blockers).collect())
    }
}

/// This reads the diff, so that it judges what the user will see, with secrets hidden as they are there.
fn beyond_labels(change: &Change) -> Option<Diagnostic> {
    let changed = change.diff.lines().filter(|line| line.starts_with(['-', '+']) && !changes_hands(line));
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

/// Whether a line of a diff adds a mark of Towline's, or removes one of Helm's.
fn changes_hands(line: &str) -> bool {
    let marks: &[_] = match line.starts_with('+') {
        true => &["towline/app: ", "towline/home: "],
        false => {
            &["meta.helm.sh/release-name: ", "meta.helm.sh/release-namespace: ", "app.kubernetes.io/managed-by: Helm"]
        }
    };
    // Further in, the same words would be in a pod template or in data.
    let rest = line.get(1..).unwrap_or_default();
    ["  labels:", "  annotations:"].contains(&rest)
        || marks.iter().any(|mark| rest.strip_prefix("    ").is_some_and(|key| key.starts_with(mark)))
}

#[cfg(test)]
mod tests {
    use towline_render::ObjectId;

    use super::*;

    #[test]
    fn only_the_marks_of_ownership_may_change() {
        let judge = |diff: &str| {
            let change = Change::new(&ObjectId::new("apps", "Deployment", None, "web"), None, Action::Update);
            beyond_labels(&Change { diff: diff.into(), ..change }).map(|found| found.details)
        };
        assert_eq!(
            judge("@@ metadata\n-  annotations:\n-    meta.helm.sh/release-name: a\n+  labels:\n+    towline/app: a\n"),
            None
        );
        for line in ["-    towline/app: a", "-        app.kubernetes.io/managed-by: Helm", "+  replicas: 2"] {
            assert_eq!(judge(line), Some(vec![line.into()]));
        }
    }
}
