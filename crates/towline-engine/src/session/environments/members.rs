//! Several environments that are read, or operated on, without a plan.

use std::time::Duration;

use futures::StreamExt as _;
use serde::Serialize;
use tokio_util::sync::CancellationToken;
use towline_render::{Diagnostic, Fleet, Header, Wave};

use super::{AT_ONCE, EnvironmentError, Environments, release};
use crate::plan::{Intent, PlanOptions};
use crate::record::Deployed;
use crate::report::{Error, Status};
use crate::session::Session;

/// One cluster that does not answer must not keep the others from being shown.
const PATIENCE: Duration = Duration::from_secs(30);

/// Environments, each with the session that reaches its cluster.
#[derive(Clone)]
pub struct Members(Vec<(Session, Header)>);

/// How one of several environments is doing.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct EnvironmentStatus {
    /// Its name.
    pub environment: String,
    /// `None` if the app is not there, or there is an `error`.
    pub status: Option<Status>,
    /// Why it cannot be read.
    pub error: Option<String>,
}

impl EnvironmentStatus {
    /// From what [`Session::status`] or [`Session::wait_until_healthy`] has returned.
    pub fn new(environment: String, result: Result<Status, Error>) -> Self {
        let (status, error) = match result {
            Ok(status) => (Some(status), None),
            Err(Error::Unhealthy(status)) => (Some(*status), None),
            Err(Error::NoSuchApp { .. }) => (None, None),
            Err(error) => (None, Some(error.to_string())),
        };
        Self { environment, status, error }
    }
}

impl Members {
    /// Each header names its environment.
    pub fn new(each: Vec<(Session, Header)>) -> Self {
        Self(each)
    }

    /// In the order given.
    pub fn headers(&self) -> impl Iterator<Item = &Header> {
        self.0.iter().map(|(_, header)| header)
    }

    /// Without those that are known to have no canary.
    pub async fn with_canary(&self) -> Self {
        let may_have_one = |session: Session, header| async move {
            match Deployed::read(&session.begin_with_default(&header, PATIENCE), &header).await {
                Ok(app) => app.record.canary.is_some(),
                Err(error) => !matches!(error, Error::NoSuchApp { .. }),
            }
        };
        let answers = self.each(may_have_one).await;
        Self(self.0.iter().zip(answers).filter(|(_, (_, may))| *may).map(|(member, _)| member.clone()).collect())
    }

    /// Calls `work` for all, several at once. The results are in the order given, each with its environment's name.
    pub async fn each<T, F: Future<Output = T>>(&self, work: impl Fn(Session, Header) -> F) -> Vec<(String, T)> {
        let calls = self.0.iter().map(|(session, header)| {
            let (name, call) = (header.environment.clone().unwrap_or_default(), work(session.clone(), header.clone()));
            async move { (name, Box::pin(call).await) }
        });
        futures::stream::iter(Vec::from_iter(calls)).buffered(AT_ONCE).collect().await
    }

    /// It also works once the sessions have been cancelled, to tell where an interrupted run has left things.
    pub async fn status(&self, targets: &[String]) -> Vec<EnvironmentStatus> {
        let read = |session: Session, header| async move {
            let cancel = if session.cancel.is_cancelled() { CancellationToken::new() } else { session.cancel.clone() };
            let timeout = Some(session.timeout.map_or(PATIENCE, |timeout| timeout.min(PATIENCE)));
            Session { cancel, timeout, ..session }.status(&header, targets).await
        };
        self.each(read).await.into_iter().map(|(name, result)| EnvironmentStatus::new(name, result)).collect()
    }

    /// Plans a rollback of those that the newest release has reached. The others would go back to something older still.
    ///
    /// They form one wave, in which no failure stops the rest.
    ///
    /// # Errors
    /// Those of [`Environments::plan_waves`], and [`Error::Unavailable`] if one cannot be read, since that one may be the
    /// only one with the newest release.
    pub async fn plan_rollback(
        &self,
        parallel: usize,
        options: &PlanOptions,
    ) -> Result<Environments, EnvironmentError> {
        let read = |session: Session, header| async move {
            match Deployed::read(&session.begin_with_default(&header, PATIENCE), &header).await {
                Ok(app) => Ok(release::newest(&app.record)),
                Err(Error::NoSuchApp { .. }) => Ok(None),
                Err(error) => Err(error),
            }
        };
        let revisions = self.each(read).await;
        let unread = revisions.iter().filter_map(|(name, result)| {
            let problem = Diagnostic::new("it cannot be read, so the newest release is not known")
                .detail(result.as_ref().err()?.to_string())
                .hint("name with -e the environments that are to go back");
            Some((name.clone(), Error::Unavailable(problem)))
        });
        if let Some(error) = EnvironmentError::of(unread.collect()) {
            return Err(error);
        }
        let revisions = Vec::from_iter(revisions.into_iter().map(|(name, result)| (name, result.ok().flatten())));
        let newest = revisions.iter().flat_map(|(_, one)| one).max_by_key(|one| one.revision.started);
        let (mut each, mut wave) = (Vec::new(), Wave::of(""));
        wave.environments.clear();
        for ((name, revision), (session, header)) in revisions.iter().zip(&self.0) {
            if newest.is_none_or(|newest| revision.as_ref().is_some_and(|one| one.is_same_release(newest))) {
                each.push((session.clone(), Intent::rollback(header.clone(), None)));
                wave.environments.push(name.clone());
            }
        }
        wave.fleet = Some(Fleet::tolerant(parallel));
        Environments::plan_waves(each, vec![wave], options).await
    }
}
