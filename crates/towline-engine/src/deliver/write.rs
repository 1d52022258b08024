//! Performs the steps of one object, and plans it again if it changes under them.

use serde_json::{Value, json};

use super::lag::Lag;
use super::outcome::{Failure, Progress};
use super::run::{Run, Stage};
use crate::Event;
use crate::app::AppId;
use crate::cluster::{Collection, Commit, Precondition, RequestError};
use crate::digest::Digest;
use crate::fields::Handover;
use crate::kinds::Meta;
use crate::observe::Outdated;
use crate::plan::{Decision, Desired, Pin, Planner, Round, Seen, Step, Write, content_digest};

/// Beyond this, something keeps changing the object, and no plan of it would hold.
const REPLANS: usize = 8;
const CEDE_ATTEMPTS: usize = 3;

enum Stop {
    /// The object is no longer what the step expected.
    Raced(RequestError),
    Failed(Failure),
}

/// One object on its way through its steps.
struct Walk<'a> {
    run: &'a Run<'a>,
    desired: &'a Desired,
    /// What the next step expects to find.
    seen: Option<Seen>,
    /// The latest reply.
    latest: Option<Value>,
    /// Of the last reply to a write of our payload. A later reply may already hold somebody else's edit.
    content: Option<Digest>,
    outdated: Option<&'a Outdated>,
}

impl Run<'_> {
    pub(super) async fn write(
        &self,
        Write { desired, decision: planned, .. }: &Write,
        stage: &Stage,
    ) -> Result<(), Failure> {
        let (id, terms) = (&desired.id, &*self.plan.terms);
        let failed = |error: RequestError| Failure::of_request(id, &error);
        let mut replanned: Option<Decision> = None;
        for _ in 0..REPLANS {
            let decision = replanned.as_ref().unwrap_or(planned);
            let mut walk = Walk {
                run: self,
                desired,
                seen: decision.seen.clone(),
                latest: None,
                content: decision.content.clone(),
                outdated: decision.outdated.as_ref(),
            };
            if !decision.steps.is_empty() {
                self.observer.prepare(id).await.map_err(failed)?;
                stage.send_replace(Some(Progress::Started));
            }
            let race = match Box::pin(walk.perform(&decision.steps)).await {
                Ok(()) => {
                    walk.conclude(decision.converges);
                    if planned.change.action.is_change() {
                        self.api.events.emit(Event::Done { object: id.clone(), action: planned.change.action });
                    }
                    return Ok(());
                }
                Err(Stop::Failed(failure)) => return Err(failure),
                Err(Stop::Raced(error)) => error,
            };
            tracing::debug!("planning {id} again: {race}");
            let live = self.api.get(&desired.collection, &id.name).await.map_err(failed)?;
            let renewed = live.as_ref().map(Meta::uid) != planned.seen.as_ref().map(|seen| seen.uid.as_str());
            let planner = Planner { api: self.api, terms, desired, round: Round::Again { renewed } };
            let decision = Box::pin(planner.decide(live.clone())).await.map_err(failed)?;
            if let Some(blocker) = decision.blockers.first() {
                return Err(Failure::of_blocker(blocker));
            }
            if self.plan.is_saved
                && !renewed
                && !decision.change.diff.is_empty()
                && decision.change.diff != planned.change.diff
            {
                return Err(Failure::new(
                    id,
                    format!("{id} changed during the run, so the saved plan no longer holds for it"),
                ));
            }
            live.into_iter().filter(|_| decision.steps.is_empty()).for_each(|live| self.observer.wrote(id, live));
            replanned = Some(decision);
        }
        Err(Failure::new(
            id,
            format!("{id} was changed by somebody else each of the {REPLANS} times that it was planned"),
        ))
    }
}

impl Walk<'_> {
    async fn perform(&mut self, steps: &[Step]) -> Result<(), Stop> {
        let id = &self.desired.id;
        for step in steps {
            self.run.api.events.emit(Event::Step { object: id.clone(), step: step.describe() });
            let is_create = matches!(step, Step::Create { .. } | Step::Apply { pin: Pin::Absent, .. });
            let lag = Lag::from_now();
            loop {
                let error = match self.step(step).await {
                    Ok(()) => break,
                    Err(Stop::Raced(error)) => error,
                    Err(failed) => return Err(failed),
                };
                let is_lag = Lag::explains(&error, step.payload(), is_create);
                if is_lag && lag.may_pass() {
                    lag.pause().await;
                } else if !error.is_conflict() && !error.is_absent() {
                    return Err(Stop::Failed(self.run.refused(self.desired, &error)));
                } else if is_lag {
                    return Err(Stop::Failed(Failure::of_request(id, &error)));
                } else if !self.only_status_moved().await? {
                    return Err(Stop::Raced(error));
                }
            }
        }
        Ok(())
    }

    /// Every error comes back as a race, for the caller to sort out.
    async fn step(&mut self, step: &Step) -> Result<(), Stop> {
        let (api, desired) = (self.run.api, self.desired);
        let (collection, name, manager) = (&desired.collection, desired.id.name.as_str(), desired.manager.as_str());
        let (uid, version) = self.seen.as_ref().map_or(("", ""), |seen| (&seen.uid, &seen.version));
        let reply = match step {
            Step::AwaitGone => {
                let lingering = api.get(collection, name).await?.filter(|object| object.uid() == uid);
                return self.await_gone(lingering).await;
            }
            Step::Delete(propagation) => {
                let lingering = api
                    .delete(
                        collection,
                        (name, Precondition { uid, version: Some(version) }),
                        *propagation,
                        Commit::Store,
                    )
                    .await?;
                return self.await_gone(lingering).await;
            }
            Step::GrowClaim { name, uid, size } => {
                let patch = json!({"metadata": {"uid": uid}, "spec": {"resources": {"requests": {"storage": size}}}});
                api.patch(&Collection::claims(desired.id.namespace.as_deref()), (name, &patch), manager, Commit::Store)
                    .await?;
                return Ok(());
            }
            Step::Hand(handover, payload) => return self.hand_over(handover, payload).await,
            Step::CedeSeeds => return self.cede_seeds().await,
            Step::Create { payload, manager } => api.create(collection, payload, manager, Commit::Store).await?,
            Step::Update(object) => api.update(collection, (object, version), manager, Commit::Store).await?,
            Step::Apply { payload, force, pin: Pin::Uid } => {
                let mut payload = (**payload).clone();
                payload.put(&["metadata", "uid"], uid);
                api.apply(collection, (&payload, None), (manager, *force), Commit::Store).await?
            }
            // No stored object has version 1, so this fails on any that has appeared.
            Step::Apply { payload, pin: Pin::Absent, .. } => {
                api.apply(collection, (payload, Some("1")), (manager, false), Commit::Store).await?
            }
            Step::Apply { payload, force, pin: Pin::Version } => {
                // Without the uid, an object that has been deleted meanwhile would be created without its seeds.
                let mut payload = (**payload).clone();
                payload.put(&["metadata", "uid"], uid);
                api.apply(collection, (&payload, Some(version)), (manager, *force), Commit::Store).await?
            }
        };
        self.content = Some(content_digest(&self.run.plan.terms.key, desired, &reply));
        self.run.note(&desired.id, |item| item.uid = Some(reply.uid().into()));
        if let Some(outdated) = self.outdated {
            self.run.observer.outdate(&desired.id, outdated, &reply);
        }
        self.accept(reply);
        Ok(())
    }

    fn accept(&mut self, reply: Value) {
        self.seen = Some(Seen::new(&self.run.plan.terms.key, &reply));
        self.latest = Some(reply);
    }

    async fn await_gone(&mut self, lingering: Option<Value>) -> Result<(), Stop> {
        if let Some(lingering) = lingering {
            self.run.observer.gone(&self.desired.collection, lingering).await?;
        }
        (self.seen, self.latest) = (None, None);
        Ok(())
    }

    /// A controller's status update is enough to fail a precondition, and changes nothing that was planned.
    async fn only_status_moved(&mut self) -> Result<bool, Stop> {
        let Some(expected) = &self.seen else { return Ok(false) };
        let Some(live) = self.read().await? else { return Ok(false) };
        let now = Seen::new(&self.run.plan.terms.key, &live);
        let only_status = now.digest == expected.digest && now.version != expected.version;
        if only_status {
            self.accept(live);
        }
        Ok(only_status)
    }

    async fn read(&self) -> Result<Option<Value>, Stop> {
        let id = &self.desired.id;
        self.run
            .api
            .get(&self.desired.collection, &id.name)
            .await
            .map_err(|error| Stop::Failed(Failure::of_request(id, &error)))
    }

    /// Changes no value, so it needs no more than the same object in the same hands. A following apply checks the rest.
    async fn hand_over(&mut self, handover: &Handover, payload: &Value) -> Result<(), Stop> {
        let (api, desired, app) = (self.run.api, self.desired, &self.run.plan.summary.app);
        loop {
            let live = match self.latest.take() {
                Some(latest) => Some(latest),
                None => self.read().await?,
            };
            let is_as_planned = |live: &Value| {
                self.seen.as_ref().is_some_and(|seen| Seen::new(&self.run.plan.terms.key, live).digest == seen.digest)
            };
            let is_ours = |live: &Value| {
                self.seen.as_ref().is_some_and(|seen| seen.uid == live.uid())
                    && AppId::of(live).is_some_and(|owner| owner == *app)
            };
            let Some(live) = live.filter(|live| is_as_planned(live) || (is_ours(live) && !handover.takes_over()))
            else {
                return Err(Stop::Raced(RequestError::conflict(format!("hand over fields of {}", desired.id))));
            };
            let patch = json!([
                {"op": "replace", "path": "/metadata/resourceVersion", "value": live.version()},
                {"op": "add", "path": "/metadata/managedFields", "value": handover.managed_fields(&live, &desired.manager, payload)},
            ]);
            match api.patch(&desired.collection, (&desired.id.name, &patch), &desired.manager, Commit::Store).await {
                Err(error) if error.is_conflict() => {}
                Ok(reply) if is_as_planned(&live) => {
                    self.accept(reply);
                    return Ok(());
                }
                result => return result.map(drop).map_err(Stop::Raced),
            }
        }
    }

    /// The test in the patch makes a stale index fail, so that it never removes another manager's entry.
    async fn cede_seeds(&mut self) -> Result<(), Stop> {
        let (api, desired) = (self.run.api, self.desired);
        let seeder = desired.seed_manager();
        let mut live = self.latest.clone();
        let mut last_error = String::new();
        for attempt in 0..=CEDE_ATTEMPTS {
            if attempt > 0 || live.is_none() {
                live = self.read().await?;
            }
            let entries = live.as_ref().map_or(&[][..], |live| live["metadata"]["managedFields"].items());
            let Some(index) = entries.iter().position(|entry| entry["manager"] == *seeder) else { return Ok(()) };
            if attempt == CEDE_ATTEMPTS {
                break;
            }
            let entry = format!("/metadata/managedFields/{index}");
            let removal = match entries.len() {
                1 => json!({"op": "replace", "path": entry, "value": {}}),
                _ => json!({"op": "remove", "path": entry}),
            };
            let patch = json!([{"op": "test", "path": format!("{entry}/manager"), "value": seeder}, removal]);
            match api.patch(&desired.collection, (&desired.id.name, &patch), &desired.manager, Commit::Store).await {
                Ok(_) => return Ok(()),
                Err(error) if error.refusal().is_some() => last_error = error.cause.to_string(),
                Err(error) => return Err(Stop::Raced(error)),
            }
        }
        let message = format!(
            "cannot cede the seeds of {} from manager {seeder} in {CEDE_ATTEMPTS} attempts: {last_error}",
            desired.id
        );
        Err(Stop::Failed(Failure::new(&desired.id, message)))
    }

    fn conclude(self, converges: bool) {
        let Self { run, desired, seen, latest, content, .. } = self;
        run.note(&desired.id, |item| {
            item.uid = seen.map(|seen| seen.uid).or(item.uid.take());
            if converges {
                (item.payload, item.content) = (Some(desired.digest(&run.plan.terms.key)), content);
                (item.managers, item.autoscaled, item.carried) =
                    (vec![desired.manager.clone()], desired.autoscaler.is_some(), None);
            }
        });
        latest.into_iter().for_each(|reply| run.observer.wrote(&desired.id, reply));
    }
}

impl From<RequestError> for Stop {
    fn from(error: RequestError) -> Self {
        Self::Raced(error)
    }
}

impl Run<'_> {
    /// In the same words as a plan would have used, had the server been able to check the object then.
    fn refused(&self, desired: &Desired, error: &RequestError) -> Failure {
        let planner = Planner { api: self.api, terms: &self.plan.terms, desired, round: Round::First };
        error.refusal().map_or_else(
            || Failure::of_request(&desired.id, error),
            |refusal| Failure::of_blocker(&planner.refused(refusal)),
        )
    }
}
