//! Plan, confirm, lock, deliver.

use std::time::Duration;

use tokio::time::Instant;
use towline_render::endpoints::Endpoint;
use towline_render::{Diagnostic, Header};

use super::{DEFAULT_TIMEOUT, Session};
use crate::cluster::Api;
use crate::deliver::{ABORT_TIMEOUT, DeliverOptions, Delivery};
use crate::guard::Consent;
use crate::operate::{Aborted, abort_canary, planned_endpoints, read_endpoints};
use crate::plan::{Intent, Plan, PlanOptions, make_plan};
use crate::record::{Deployed, Lock};
use crate::report::{CanaryPhase, Error, Event, Failure, Halt, HazardName, Outcome, RevisionResult};
use crate::source::Source;

const FOR_ENDPOINTS: Duration = Duration::from_secs(5);

impl Session {
    /// Reads the cluster and asks it for dry runs. Writes nothing.
    ///
    /// # Errors
    /// [The usual](Session#errors), [`Error::Input`] for an app that cannot be rendered, and [`Error::Stale`] for a saved
    /// plan that no longer holds. What the cluster would refuse is no error here, but one of the plan's blockers.
    pub async fn plan(&self, intent: &Intent, options: &PlanOptions) -> Result<Plan, Error> {
        make_plan(&self.begin(intent.header()), intent, options).await
    }

    /// Delivers this very plan.
    ///
    /// # Errors
    /// Those of [`Plan::check`]. [`Error::Stale`] if another run has come in between, and [`Error::Locked`] if one does not
    /// end in time. [`Error::Failed`] once writing has begun, or if the app is not healthy.
    /// [`Error::Paused`] if its canary stops at an `approve` step.
    pub async fn deliver(&self, plan: &Plan, options: &DeliverOptions) -> Result<Outcome, Error> {
        let (api, mut lock) = (self.begin_for(plan), None);
        let result = Box::pin(attempt(Delivery { api: &api, plan, options }, &mut lock, false)).await;
        self.finish(Delivery { api: &api, plan, options }, result, lock).await
    }

    /// Plans, asks `confirm`, and delivers. A plan that goes out of date meanwhile is made and confirmed again.
    ///
    /// `confirm` is shown every plan, also one that changes nothing or cannot be delivered. The time that it takes
    /// does not count towards the deadline.
    ///
    /// # Errors
    /// Those of [`Self::plan`] and [`Self::deliver`], and [`Error::Declined`].
    pub async fn run<F: Future<Output = bool>>(
        &self,
        intent: &Intent,
        options: (&PlanOptions, &DeliverOptions),
        mut confirm: impl FnMut(&Plan) -> F,
    ) -> Result<Outcome, Error> {
        let (api, mut lock, mut is_first) = (self.begin(intent.header()), None, true);
        loop {
            let plan = match Box::pin(make_plan(&api, intent, options.0)).await {
                Ok(plan) => plan,
                Err(error) => return release(lock, Err(error)).await,
            };
            // A saved plan that has passed its checks again is the one that was confirmed.
            let is_reviewed = plan.terms.rules.is_reviewed;
            if std::mem::take(&mut is_first) {
                self.allow_for_timeouts(&api, &plan);
            } else if !is_reviewed {
                api.events.emit(|about| Event::Replanning { about });
            }
            let asked = Instant::now();
            let answer = if is_reviewed && lock.is_some() {
                Some(true)
            } else {
                self.cancel.run_until_cancelled(confirm(&plan)).await
            };
            api.deadline.postpone(asked.elapsed());
            let delivery = Delivery { api: &api, plan: &plan, options: options.1 };
            let result = match answer {
                None => Err(Error::Cancelled),
                Some(false) => plan.check().and(Err(Error::Declined)),
                Some(true) => Box::pin(attempt(delivery, &mut lock, true)).await,
            };
            if !matches!(result, Err(Error::Stale(_))) {
                return self.finish(delivery, result, lock).await;
            }
        }
    }

    /// Plans and delivers in one call, with the default options, and returns when the app is healthy.
    ///
    /// # Errors
    /// Those of [`Self::plan`] and [`Self::deliver`].
    pub async fn install(&self, app: impl Into<Source>) -> Result<Outcome, Error> {
        let (intent, options) = (Intent::Apply(app.into()), (&PlanOptions::default(), &DeliverOptions::default()));
        self.run(&intent, options, go_ahead).await
    }

    /// Gives stable all traffic back and removes the canary. If its promotion has begun, that takes a rollback.
    ///
    /// `revision` is one that has tried it. Any other canary is then refused.
    ///
    /// # Errors
    /// [The usual](Session#errors), [`Error::Unavailable`] if there is no such canary, and those of [`Self::deliver`].
    pub async fn abort_canary(&self, header: &Header, revision: Option<u64>) -> Result<Aborted, Error> {
        let api = self.begin_with_default(header, ABORT_TIMEOUT);
        let app = Deployed::read(&api, header).await?;
        app.record.require_canary(revision)?;
        let lock = api.unless_cancelled(Lock::acquire(&api, &app.app)).await?;
        let abort = async {
            let mut aborted = Box::pin(abort_canary(&lock.guard(&api), &app.app, revision)).await?;
            if aborted.canary.phase != CanaryPhase::Aborted {
                let options = (&PlanOptions::default(), &DeliverOptions::default());
                aborted.rollback = Some(Box::pin(self.roll_back(&api, header, options, &lock)).await?);
                aborted.canary.phase = CanaryPhase::Aborted;
            }
            Ok(aborted)
        };
        let result = abort.await;
        release(Some(lock), result).await
    }

    pub(super) fn begin_for(&self, plan: &Plan) -> Api {
        let api = self.begin(&header_of(plan)).hiding(&plan.secrets);
        self.allow_for_timeouts(&api, plan);
        api
    }

    fn allow_for_timeouts(&self, api: &Api, plan: &Plan) {
        let longest = plan.record.next.inventory.iter().filter_map(|item| item.policy.timeout_seconds).max();
        if let (None, Some(seconds)) = (self.timeout, longest) {
            api.deadline.postpone(Duration::from_secs(seconds).saturating_sub(DEFAULT_TIMEOUT));
        }
        if let (None, Some(canary)) = (self.timeout, &plan.canary) {
            api.deadline.postpone(canary.waits());
        }
    }

    /// Rolls back under the same lock, if that was asked for, and frees the lock.
    async fn finish(
        &self,
        delivery: Delivery<'_>,
        mut result: Result<Outcome, Error>,
        lock: Option<Lock>,
    ) -> Result<Outcome, Error> {
        let continued = delivery.plan.canary.as_ref().filter(|_| delivery.plan.terms.rules.continues);
        let was_asked = continued.is_some_and(|canary| canary.record.rollback_on_failure);
        if let (Err(Error::Failed(outcome)), Some(lock)) = (&mut result, &lock)
            && (delivery.options.rollback_on_failure || was_asked)
            && delivery.plan.terms.rules.may_roll_back
            && outcome.revision.is_some()
            && outcome.last_good.is_some()
            && matches!(outcome.halt, None | Some(Halt::Deadline))
        {
            let options = (&delivery.plan.terms.options, delivery.options);
            match Box::pin(self.roll_back(delivery.api, &header_of(delivery.plan), options, lock)).await {
                Ok(rollback) => outcome.rollback = Some(Box::new(rollback)),
                Err(Error::Failed(rollback)) => outcome.rollback = Some(rollback),
                Err(error) => outcome.fail(Failure::of_run(format!("the rollback could not be made: {error}"))),
            }
        }
        let with_endpoints = async {
            let mut outcome = result?;
            if outcome.revision.is_some() && outcome.result == RevisionResult::Succeeded {
                outcome.endpoints = endpoints_after(delivery).await;
            }
            Ok(outcome)
        };
        futures::join!(with_endpoints, release(lock, ())).0
    }

    /// It gets a deadline of its own, since the failure may be that the first one has passed.
    async fn roll_back(
        &self,
        api: &Api,
        header: &Header,
        (planned, run): (&PlanOptions, &DeliverOptions),
        lock: &Lock,
    ) -> Result<Outcome, Error> {
        let options = for_taking_back(planned);
        let api = api.with_deadline(self.timeout.unwrap_or(DEFAULT_TIMEOUT));
        let plan = make_plan(&api, &Intent::rollback(header.clone(), None), &options).await?;
        self.allow_for_timeouts(&api, &plan);
        let hazards = plan.summary.hazards.iter().map(|hazard| &hazard.diagnostic);
        plan.summary.warnings.iter().chain(hazards).for_each(|warning| api.events.warn(&warning.message));
        plan.check()?;
        Delivery { api: &api, plan: &plan, options: run }.under(lock).await
    }
}

/// Consent to lose data was given for the change, not for its undoing. The whole app goes back, since a run on targets
/// also writes what they need. Nobody is there to allow a hazard, and the goal has run well before.
pub(super) fn for_taking_back(planned: &PlanOptions) -> PlanOptions {
    PlanOptions {
        allow_data_loss: Consent::None,
        allow_hazards: HazardName::ALL.into(),
        targets: Vec::new(),
        skip_needs: false,
        run_tests: false,
        retire_helm: false,
        ..planned.clone()
    }
}

fn header_of(Plan { summary, .. }: &Plan) -> Header {
    let mut header = Header::default();
    (header.app, header.namespace) = (summary.app.name.clone(), Some(summary.app.namespace.clone()));
    header.environment.clone_from(&summary.environment);
    header
}

/// Keeps the lock in `lock`, so that a plan that must be made again does not lose its turn.
async fn attempt(delivery: Delivery<'_>, lock: &mut Option<Lock>, can_replan: bool) -> Result<Outcome, Error> {
    delivery.plan.check()?;
    if delivery.plan.canary.is_some() && !delivery.options.wait {
        let problem = Diagnostic::new("a canary cannot be judged without waiting for it");
        return Err(problem.hint("leave out --no-wait, or add --no-canary").into());
    }
    if !delivery.writes() {
        let api = delivery.api.with_deadline(FOR_ENDPOINTS);
        let (outcome, endpoints) = futures::join!(delivery.verify(), planned_endpoints(&api, delivery.plan));
        return Ok(Outcome { endpoints, ..outcome? });
    }
    if let Some(lock) = lock {
        return delivery.under(lock).await;
    }
    let lock = lock.insert(delivery.api.unless_cancelled(delivery.lock()).await?);
    if can_replan && (lock.was_contended || delivery.plan.terms.rules.is_reviewed) {
        return Err(Error::Stale("it was made before the lock was taken".into()));
    }
    delivery.under(lock).await
}

/// They are a courtesy, so failing to read them changes no outcome.
async fn endpoints_after(Delivery { api, plan, .. }: Delivery<'_>) -> Vec<Endpoint> {
    let (api, declared) = (api.with_deadline(FOR_ENDPOINTS), Vec::from_iter(plan.writes().map(|(_, write)| write)));
    read_endpoints(&api, &plan.terms, &plan.summary.cluster, declared.into_iter()).await.unwrap_or_default()
}

fn go_ahead(_: &Plan) -> std::future::Ready<bool> {
    std::future::ready(true)
}

async fn release<T>(lock: Option<Lock>, result: T) -> T {
    if let Some(lock) = lock {
        lock.release().await;
    }
    result
}
