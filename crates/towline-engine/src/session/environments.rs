//! One run over several environments: all are planned first, and then delivered in order.

use futures::future::Either;
use towline_render::{Diagnostic, ObjectId};

use super::Session;
use crate::deliver::DeliverOptions;
use crate::plan::{Intent, Plan, PlanOptions};
use crate::report::{Action, Error, Event, Outcome, Summary};

/// Planned environments, each with the session that reaches its cluster.
pub struct Environments {
    planned: Vec<(Session, Intent, Plan)>,
    options: PlanOptions,
}

/// Why a run over several environments has stopped, and how far it had come.
#[derive(Debug, thiserror::Error)]
#[error("environment {environment}: {error}")]
#[non_exhaustive]
pub struct EnvironmentError {
    /// The one at which it stopped.
    pub environment: String,
    /// What went wrong there.
    pub error: Box<Error>,
    /// Those after it, which were left as they are. Empty unless delivering had begun.
    pub not_delivered: Vec<String>,
    /// An earlier environment has got a new revision.
    pub has_written: bool,
}

impl Environments {
    /// Plans each intent through its session. Writes nothing.
    ///
    /// # Errors
    /// Those of [`Session::plan`], and [`Error::Input`] if two are one and the same app, so that one would prune the other.
    pub async fn plan(each: Vec<(Session, Intent)>, options: &PlanOptions) -> Result<Self, EnvironmentError> {
        let mut planned: Vec<(Session, Intent, Plan)> = Vec::new();
        for (session, intent) in each {
            let plan = session.plan(&intent, options).await.map_err(|error| stopped_at(&intent, error))?;
            let this = &plan.summary;
            let is_same = |Summary { app, cluster, .. }: &Summary| {
                let ids = this.cluster.id.as_ref().zip(cluster.id.as_ref());
                *app == this.app && ids.map_or(this.cluster.server == cluster.server, |(one, other)| one == other)
            };
            if let Some((_, other, _)) = planned.iter().find(|(.., other)| is_same(&other.summary)) {
                let (other, name, app) = (name(other), name(&intent), &this.app);
                let problem =
                    Diagnostic::new(format!("environments `{other}` and `{name}` are both app {app} of one cluster"))
                        .hint("give each its own namespace or cluster; -n and --context apply to all of them");
                return Err(stopped_at(&intent, problem.into()));
            }
            planned.push((session, intent, plan));
        }
        Ok(Self { planned, options: options.clone() })
    }

    /// In the order given.
    pub fn plans(&self) -> impl Iterator<Item = &Plan> {
        self.planned.iter().map(|(.., plan)| plan)
    }

    /// Whether all of them may be delivered.
    ///
    /// # Errors
    /// The first of [`Plan::check`].
    pub fn check(&self) -> Result<(), EnvironmentError> {
        self.planned.iter().try_for_each(|(_, intent, plan)| plan.check().map_err(|error| stopped_at(intent, error)))
    }

    /// Delivers one after the other, unless any fails [`Self::check`], and stops at the first that does not end well.
    ///
    /// Each is planned again in its turn, and `confirm` is asked only if that has other changes than [`Self::plans`].
    /// `on_outcome` gets the outcome of each delivery, also of one that has failed.
    ///
    /// # Errors
    /// Those of [`Session::run`].
    pub async fn deliver<F: Future<Output = bool>>(
        &self,
        options: &DeliverOptions,
        mut confirm: impl FnMut(&Plan) -> F,
        mut on_outcome: impl FnMut(&Outcome),
    ) -> Result<(), EnvironmentError> {
        self.check()?;
        let mut has_written = false;
        for (index, (session, intent, shown)) in self.planned.iter().enumerate() {
            session.begin_for(shown).events.emit(|about| Event::Environment { about, name: name(intent) });
            let confirm = |plan: &Plan| match effects(plan) == effects(shown) {
                true => Either::Left(std::future::ready(true)),
                false => Either::Right(confirm(plan)),
            };
            match session.run(intent, (&self.options, options), confirm).await {
                Ok(outcome) => {
                    has_written |= outcome.revision.is_some();
                    on_outcome(&outcome);
                }
                Err(error) => {
                    if let Some(outcome) = error.outcome() {
                        on_outcome(outcome);
                    }
                    let not_delivered = self.planned[index + 1..].iter().map(|(_, intent, _)| name(intent)).collect();
                    return Err(EnvironmentError { not_delivered, has_written, ..stopped_at(intent, error) });
                }
            }
        }
        Ok(())
    }
}

fn name(intent: &Intent) -> String {
    intent.header().environment.clone().unwrap_or_default()
}

fn stopped_at(intent: &Intent, error: Error) -> EnvironmentError {
    EnvironmentError { environment: name(intent), error: error.into(), not_delivered: Vec::new(), has_written: false }
}

fn effects(plan: &Plan) -> Vec<(&ObjectId, Action, &str)> {
    let changes = plan.changes().filter(|change| change.action.is_change());
    changes.map(|change| (&change.object, change.action, change.diff.as_str())).collect()
}
