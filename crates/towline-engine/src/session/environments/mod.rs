//! One run over several environments: all are planned first, and then delivered wave by wave.

mod members;
mod release;
mod shared;
mod waves;

use futures::StreamExt as _;
use tokio::time::Instant;
use towline_render::{Diagnostic, Wave};

pub use self::members::{EnvironmentStatus, Members};
pub use self::shared::SharedChange;
use super::Session;
use crate::cluster::Digests;
use crate::plan::{Intent, Plan, PlanOptions};
use crate::report::{Error, Summary};

/// How many environments are read at once.
const AT_ONCE: usize = 32;

/// Planned environments, each with the session that reaches its cluster.
pub struct Environments {
    planned: Vec<Planned>,
    waves: Vec<Wave>,
    options: PlanOptions,
    /// When the planning began.
    since: Instant,
}

struct Planned {
    name: String,
    session: Session,
    intent: Intent,
    plan: Result<Plan, Error>,
}

/// Why a run over several environments has not ended well, and how far it has come.
#[derive(Debug, thiserror::Error)]
#[error("environment {environment}: {error}")]
#[non_exhaustive]
pub struct EnvironmentError {
    /// The first that has not ended well.
    pub environment: String,
    /// What went wrong there.
    pub error: Box<Error>,
    /// The others that have not, each with its name.
    pub others: Vec<(String, Error)>,
    /// Those whose turn did not come. Empty unless delivering had begun.
    pub not_delivered: Vec<String>,
    /// Those that had got the new version, and were taken back when their fleet stopped.
    pub rolled_back: Vec<String>,
    /// An environment has got a new revision.
    pub has_written: bool,
}

impl EnvironmentError {
    /// `None` without errors. One that only waits for approval comes last.
    fn of(mut errors: Vec<(String, Error)>) -> Option<Self> {
        errors.sort_by_key(|(_, error)| matches!(error, Error::Paused(_)));
        let mut errors = errors.into_iter();
        let ((environment, error), (not_delivered, rolled_back)) = (errors.next()?, Default::default());
        Some(Self {
            environment,
            error: error.into(),
            others: errors.collect(),
            not_delivered,
            rolled_back,
            has_written: false,
        })
    }
}

impl Environments {
    /// As [`Self::plan_waves`], where each must end well before the next one starts.
    ///
    /// # Errors
    /// Those of [`Session::plan`], and [`Error::Input`] if two are one and the same app, so that one would prune the other.
    pub async fn plan(each: Vec<(Session, Intent)>, options: &PlanOptions) -> Result<Self, EnvironmentError> {
        let waves = each.iter().map(|(_, intent)| Wave::of(&name(intent))).collect();
        let environments = Self::plan_waves(each, waves, options).await?;
        let errors = environments.unplanned().map(|(name, error)| (name.to_owned(), error.clone())).collect();
        EnvironmentError::of(errors).map_or(Ok(environments), Err)
    }

    /// Plans each intent through its session, several at once and with each tag resolved once. Writes nothing.
    ///
    /// `waves` are from [`Load::waves`](towline_render::Load::waves). One that cannot be planned because of its cluster
    /// is among [`Self::unplanned`].
    ///
    /// # Errors
    /// [`Error::Input`] if the files are wrong for one, if no wave has one, or if two are one and the same app.
    pub async fn plan_waves(
        each: Vec<(Session, Intent)>,
        mut waves: Vec<Wave>,
        options: &PlanOptions,
    ) -> Result<Self, EnvironmentError> {
        let (since, digests) = (Instant::now(), Digests::default());
        let plans = each.into_iter().map(|(session, intent)| {
            let session = Session { digests: Some(digests.clone()), ..session };
            async move {
                Planned { name: name(&intent), plan: Box::pin(session.plan(&intent, options)).await, session, intent }
            }
        });
        let planned: Vec<_> = futures::stream::iter(Vec::from_iter(plans)).buffered(AT_ONCE).collect().await;
        let errors =
            (0..planned.len()).filter_map(|index| Some((planned[index].name.clone(), fatal(&planned, index, &waves)?)));
        if let Some(error) = EnvironmentError::of(errors.take(1).collect()) {
            return Err(error);
        }
        waves.iter_mut().for_each(|wave| wave.environments.retain(|name| planned.iter().any(|one| one.name == *name)));
        waves.retain(|wave| !wave.environments.is_empty());
        let options = PlanOptions { release: Some(release::of(&planned)), ..options.clone() };
        Ok(Self { planned, waves, options, since })
    }

    /// In the order given.
    pub fn plans(&self) -> impl Iterator<Item = &Plan> {
        self.planned.iter().flat_map(|one| &one.plan)
    }

    /// The environments that have no plan, each with the reason.
    pub fn unplanned(&self) -> impl Iterator<Item = (&str, &Error)> {
        self.planned.iter().filter_map(|one| Some((one.name.as_str(), one.plan.as_ref().err()?)))
    }

    /// In the order of delivery.
    pub fn waves(&self) -> &[Wave] {
        &self.waves
    }

    /// The same environments, to read how they are.
    pub fn members(&self) -> Members {
        Members::new(self.planned.iter().map(|one| (one.session.clone(), one.intent.header().clone())).collect())
    }

    /// Whether all of them may be delivered, but for those that their fleet tolerates.
    ///
    /// # Errors
    /// Those of [`Plan::check`], and those of [`Self::unplanned`].
    pub fn check(&self) -> Result<(), EnvironmentError> {
        let errors = self.known_failures();
        let is_bad_input =
            |error: &Error| matches!(error, Error::Blocked(all) if all.iter().any(|one| one.obstacle.is_bad_input()));
        let is_stopped = self.waves.iter().any(|wave| self.is_beyond_tolerance(wave, &errors));
        let is_refused = is_stopped || errors.iter().any(|(_, error)| is_bad_input(error));
        EnvironmentError::of(errors).filter(|_| is_refused).map_or(Ok(()), Err)
    }

    fn known_failures(&self) -> Vec<(String, Error)> {
        let error =
            |one: &Planned| one.plan.as_ref().map_or_else(|error| Some(error.clone()), |plan| plan.check().err());
        self.planned.iter().filter_map(|one| Some((one.name.clone(), error(one)?))).collect()
    }

    /// The waves whose failures count together with those of this one.
    fn fleet_of<'a>(&'a self, wave: &'a Wave) -> impl DoubleEndedIterator<Item = &'a Wave> {
        self.waves.iter().filter(move |other| *other == wave || (wave.fleet.is_some() && other.fleet == wave.fleet))
    }

    fn is_beyond_tolerance(&self, wave: &Wave, errors: &[(String, Error)]) -> bool {
        let failed = errors.iter().filter(|(_, error)| !matches!(error, Error::Paused(_)));
        let failed = failed.filter(|(name, _)| self.fleet_of(wave).any(|wave| wave.environments.contains(name)));
        failed.count() > wave.fleet.as_ref().map_or(0, |fleet| fleet.tolerate)
    }
}

fn name(intent: &Intent) -> String {
    intent.header().environment.clone().unwrap_or_default()
}

/// What is wrong with the run as a whole, and not with one cluster.
fn fatal(planned: &[Planned], index: usize, waves: &[Wave]) -> Option<Error> {
    let Planned { name, plan, intent, .. } = &planned[index];
    if waves.iter().all(|wave| !wave.environments.contains(name)) {
        return Some(Diagnostic::new(format!("environment `{name}` is in no wave")).into());
    }
    let this = match plan {
        Ok(plan) => &plan.summary,
        // One that has nothing to go back to must not keep the others from it.
        Err(Error::Input(_)) if matches!(intent, Intent::Rollback { .. }) => return None,
        Err(error) => return matches!(error, Error::Input(_) | Error::Cancelled).then(|| error.clone()),
    };
    let is_same = |Summary { app, cluster, .. }: &Summary| {
        let ids = this.cluster.id.as_ref().zip(cluster.id.as_ref());
        *app == this.app && ids.map_or(this.cluster.server == cluster.server, |(one, other)| one == other)
    };
    let other = planned[..index].iter().find(|other| other.plan.as_ref().is_ok_and(|plan| is_same(&plan.summary)))?;
    let problem =
        Diagnostic::new(format!("environments `{}` and `{name}` are both app {} of one cluster", other.name, this.app));
    Some(problem.hint("give each its own namespace or cluster; -n and --context apply to all of them").into())
}
