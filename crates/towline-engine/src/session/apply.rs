//! Plan, confirm, lock, deliver.

use std::time::Duration;

use tokio::time::Instant;
use towline_render::endpoints::Endpoint;

use super::{DEFAULT_TIMEOUT, Session};
use crate::cluster::Api;
use crate::deliver::{Delivery, Failure, Halt, Outcome};
use crate::operate::endpoints;
use crate::plan::Plan;
use crate::record::{Lock, RevisionResult, Verb};
use crate::request::{Consent, DeliverOptions, Intent, PlanOptions, Source};
use crate::{Error, Event};

impl Session {
    /// Reads the cluster and asks it for dry runs. Writes nothing.
    pub async fn plan(&self, intent: &Intent, options: &PlanOptions) -> Result<Plan, Error> {
        self.unless_cancelled(self.make_plan(&self.begin(), intent, options)).await
    }

    /// Delivers this very plan, or fails with [`Error::Stale`] if another run has come in between.
    pub async fn deliver(&self, plan: &Plan, options: &DeliverOptions) -> Result<Outcome, Error> {
        let (api, mut lock) = (self.begin(), None);
        self.allow_for_timeouts(&api, plan);
        let result = Box::pin(self.attempt(self.delivery(&api, plan, options), &mut lock, false)).await;
        self.finish(result, plan, options, lock).await
    }

    /// Plans, asks `confirm`, and delivers. A plan that goes out of date meanwhile is made and confirmed again.
    ///
    /// `confirm` is shown every plan, also one that changes nothing or cannot be delivered. The time that it takes
    /// does not count towards the deadline.
    pub async fn run<F: Future<Output = bool>>(
        &self,
        intent: &Intent,
        options: (&PlanOptions, &DeliverOptions),
        mut confirm: impl FnMut(&Plan) -> F,
    ) -> Result<Outcome, Error> {
        let (api, mut lock) = (self.begin(), None);
        let mut is_first = true;
        loop {
            let plan = match self.unless_cancelled(Box::pin(self.make_plan(&api, intent, options.0))).await {
                Ok(plan) => plan,
                Err(error) => return release(lock, Err(error)).await,
            };
            if std::mem::take(&mut is_first) {
                self.allow_for_timeouts(&api, &plan);
            } else if !plan.is_saved {
                api.events.emit(Event::Replanning);
            }
            // A saved plan that has passed its checks again is the one that was confirmed.
            let asked = Instant::now();
            let answer = if plan.is_saved && lock.is_some() {
                Some(true)
            } else {
                self.cancel.run_until_cancelled(confirm(&plan)).await
            };
            api.deadline.postpone(asked.elapsed());
            let delivery = self.delivery(&api, &plan, options.1);
            let result = match answer {
                None => Err(Error::Cancelled),
                Some(false) => delivery.check().and(Err(Error::Declined)),
                Some(true) => Box::pin(self.attempt(delivery, &mut lock, true)).await,
            };
            if !matches!(result, Err(Error::Stale(_))) {
                return self.finish(result, &plan, options.1, lock).await;
            }
        }
    }

    /// Plans and delivers in one call, with the default options, and returns when the app is healthy.
    pub async fn install(&self, app: impl Into<Source>) -> Result<Outcome, Error> {
        let (intent, options) = (Intent::Apply(app.into()), (&PlanOptions::default(), &DeliverOptions::default()));
        self.run(&intent, options, go_ahead).await
    }

    fn delivery<'a>(&'a self, api: &'a Api, plan: &'a Plan, options: &'a DeliverOptions) -> Delivery<'a> {
        Delivery { api, plan, options, cancel: &self.cancel, actor: &self.actor }
    }

    fn allow_for_timeouts(&self, api: &Api, plan: &Plan) {
        let longest = plan.next.inventory.iter().filter_map(|item| item.policy.timeout_seconds).max();
        if let (None, Some(seconds)) = (self.timeout, longest) {
            api.deadline.postpone(Duration::from_secs(seconds).saturating_sub(DEFAULT_TIMEOUT));
        }
    }

    /// Keeps the lock in `lock`, so that a plan that must be made again does not lose its turn.
    async fn attempt(
        &self,
        delivery: Delivery<'_>,
        lock: &mut Option<Lock>,
        can_replan: bool,
    ) -> Result<Outcome, Error> {
        delivery.check()?;
        if !delivery.writes() {
            // Nothing changes them, so they cost no round trip of their own.
            let (outcome, endpoints) = futures::join!(delivery.verify(), self.endpoints_after(delivery.plan));
            return Ok(Outcome { endpoints, ..outcome? });
        }
        if let Some(lock) = lock {
            return delivery.under(lock).await;
        }
        let acquire = async {
            delivery.prepare_home().await?;
            Lock::acquire(delivery.api, &delivery.plan.summary.app, &self.actor).await
        };
        let lock = lock.insert(self.unless_cancelled(acquire).await?);
        if can_replan && (lock.was_contended || delivery.plan.is_saved) {
            return Err(Error::Stale("it was made before the lock was taken".into()));
        }
        delivery.under(lock).await
    }

    /// Rolls back under the same lock, if that was asked for, and frees the lock.
    async fn finish(
        &self,
        mut result: Result<Outcome, Error>,
        plan: &Plan,
        options: &DeliverOptions,
        lock: Option<Lock>,
    ) -> Result<Outcome, Error> {
        if let (Err(Error::Failed(outcome)), Some(lock)) = (&mut result, &lock)
            && options.rollback_on_failure
            && outcome.revision.is_some()
            && outcome.last_good.is_some()
            && outcome.verb != Verb::Delete
            && matches!(outcome.halt, None | Some(Halt::Deadline))
        {
            match Box::pin(self.roll_back(plan, options, lock)).await {
                Ok(rollback) => outcome.rollback = Some(Box::new(rollback)),
                Err(Error::Failed(rollback)) => outcome.rollback = Some(rollback),
                Err(error) => outcome.fail(Failure::of_run(format!("the rollback could not be made: {error}"))),
            }
        }
        let (result, ()) = futures::join!(self.with_endpoints(result, plan), release(lock, ()));
        result
    }

    async fn with_endpoints(&self, result: Result<Outcome, Error>, plan: &Plan) -> Result<Outcome, Error> {
        let mut outcome = result?;
        if outcome.revision.is_some() && outcome.result == RevisionResult::Succeeded {
            outcome.endpoints = self.endpoints_after(plan).await;
        }
        Ok(outcome)
    }

    /// They are a courtesy, so failing to read them changes no outcome.
    async fn endpoints_after(&self, plan: &Plan) -> Vec<Endpoint> {
        let api = self.begin().with_deadline(Duration::from_secs(5));
        endpoints::of_plan(&api, plan).await.unwrap_or_default()
    }

    /// It gets a deadline of its own, since the failure may be that the first one has passed.
    async fn roll_back(&self, failed: &Plan, options: &DeliverOptions, lock: &Lock) -> Result<Outcome, Error> {
        let mut app = towline_render::Header::default();
        (app.app, app.namespace) = (failed.summary.app.name.clone(), Some(failed.summary.app.namespace.clone()));
        // Consent to lose data was given for the change, not for its undoing. The whole app goes back, since a run on
        // targets also writes what they need.
        let plan_options = PlanOptions {
            allow_data_loss: Consent::None,
            targets: Vec::new(),
            run_tests: false,
            retire_helm: false,
            ..failed.terms.options.clone()
        };
        let api = self.begin();
        let plan = self
            .unless_cancelled(self.make_plan(&api, &Intent::Rollback { app, revision: None }, &plan_options))
            .await?;
        self.allow_for_timeouts(&api, &plan);
        plan.summary.warnings.iter().for_each(|warning| api.events.warn(&warning.message));
        let delivery = self.delivery(&api, &plan, options);
        delivery.check()?;
        delivery.under(lock).await
    }
}

fn go_ahead(_: &Plan) -> std::future::Ready<bool> {
    std::future::ready(true)
}

pub(super) async fn release<T>(lock: Option<Lock>, result: T) -> T {
    if let Some(lock) = lock {
        lock.release().await;
    }
    result
}
