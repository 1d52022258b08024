//! Sends the steps of one object.

use std::sync::Arc;

use serde_json::{Value, json};

use super::lag::Lag;
use super::run::Run;
use crate::cluster::{Collection, Commit, Expect, Precondition};
use crate::object::{Digest, FieldPath, Fingerprint, Handover, Meta};
use crate::plan::{Decision, Desired, Pin, Planner, Round, Seen, Step, content_digest, declared_fields};
use crate::record::DeclaredFields;
use crate::report::{Failure, RequestError};

pub(super) enum Stop {
    /// The object is no longer what the step expected.
    Raced(RequestError),
    Failed(Failure),
}

/// One object on its way through its steps.
pub(super) struct Steps<'a> {
    run: &'a Run<'a>,
    desired: &'a Desired,
    /// What the next step expects to find.
    seen: Option<Seen>,
    /// The latest reply.
    latest: Option<Value>,
    /// Of the last reply to a write of our payload. A later reply may already hold somebody else's edit.
    content: Option<Digest>,
    /// As `content`.
    fingerprint: Option<Fingerprint>,
    /// As `content`.
    fields: Option<DeclaredFields>,
    /// The fields that are sent with another value than is declared.
    kept: &'a [FieldPath],
}

impl<'a> Steps<'a> {
    pub fn new(run: &'a Run<'a>, desired: &'a Desired, decision: &'a Decision) -> Self {
        let (seen, content) = (decision.seen.clone(), decision.content.clone());
        let (fingerprint, fields) = (decision.fingerprint.clone(), decision.fields.clone());
        Self { run, desired, seen, latest: None, content, fingerprint, fields, kept: &decision.kept }
    }

    pub async fn perform(&mut self, steps: &[Step]) -> Result<(), Stop> {
        let id = &self.desired.id;
        for step in steps {
            self.run.api.events.step(id, &step.describe());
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
                    return Err(Stop::Failed(self.refused(&error)));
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
                let target = (name, Precondition { uid, version: Some(version) });
                return self.await_gone(api.delete(collection, target, *propagation, Commit::Store).await?).await;
            }
            Step::GrowClaim { name, uid, size } => {
                let patch = json!({"metadata": {"uid": uid}, "spec": {"resources": {"requests": {"storage": size}}}});
                let claims = Collection::claims(desired.id.namespace.as_deref());
                return Ok(api.patch(&claims, (name, &patch), manager, Commit::Store).await.map(drop)?);
            }
            Step::Hand(handover, payload) => return self.hand_over(handover, payload).await,
            Step::CedeSeeds => return self.cede_seeds().await,
            Step::Create { payload, manager } => api.create(collection, payload, manager, Commit::Store).await?,
            Step::Update(object) => api.update(collection, (object, version), manager, Commit::Store).await?,
            Step::Apply { payload, force, pin } => {
                let expect = match pin {
                    Pin::Absent => Expect::Absent,
                    Pin::Uid => Expect::Uid(uid),
                    Pin::Version => Expect::Version(uid, version),
                };
                api.apply(collection, (payload, expect), (manager, *force), Commit::Store).await?
            }
        };
        self.content = Some(content_digest(&self.run.plan.terms.key, desired, &reply));
        self.run.note(&desired.id, |item| item.written.uid = Some(reply.uid().into()));
        self.fingerprint = Some(Fingerprint::new(&desired.payload, &reply));
        self.fields = Some(declared_fields(&self.run.plan.terms.key, desired, &reply, self.kept));
        self.accept(reply);
        Ok(())
    }

    /// In the same words as a plan would have used, had the server been able to check the object then.
    fn refused(&self, error: &RequestError) -> Failure {
        let planner =
            Planner { api: self.run.api, terms: &self.run.plan.terms, desired: self.desired, round: Round::First };
        error.refusal().map_or_else(
            || Failure::of_request(&self.desired.id, error),
            |refusal| Failure::of_blocker(&planner.refused(refusal)),
        )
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
        let live = self.run.api.get(&self.desired.collection, &id.name).await;
        live.map_err(|error| Stop::Failed(Failure::of_request(id, &error)))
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
            let is_ours =
                |live: &Value| self.seen.as_ref().is_some_and(|seen| seen.uid == live.uid()) && app.owns(live);
            let Some(live) = live.filter(|live| is_as_planned(live) || (is_ours(live) && !handover.takes_over()))
            else {
                return Err(Stop::Raced(RequestError::conflict(format!("hand over fields of {}", desired.id))));
            };
            let entries = handover.managed_fields(&live, &desired.manager, payload);
            match Box::pin(api.set_owners(&desired.collection, &live, entries, &desired.manager)).await {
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
        let (mut latest, mut refused) = (self.latest.clone(), None::<(String, RequestError)>);
        loop {
            let live = if latest.is_some() { latest.take() } else { self.read().await? }.unwrap_or_default();
            let entries = live["metadata"]["managedFields"].items();
            let Some(index) = entries.iter().position(|entry| entry["manager"] == *seeder) else { return Ok(()) };
            // Only a refusal of an object that has not changed since is no lost race.
            if let Some((_, error)) = refused.take().filter(|(version, _)| version == live.version()) {
                let message = format!("cannot cede the seeds of {} from manager {seeder}: {}", desired.id, error.cause);
                return Err(Stop::Failed(Failure::new(&desired.id, message)));
            }
            let entry = format!("/metadata/managedFields/{index}");
            let removal = match entries.len() {
                1 => json!({"op": "replace", "path": entry, "value": {}}),
                _ => json!({"op": "remove", "path": entry}),
            };
            let patch = json!([{"op": "test", "path": format!("{entry}/manager"), "value": seeder}, removal]);
            match api.patch(&desired.collection, (&desired.id.name, &patch), &desired.manager, Commit::Store).await {
                Err(error) if error.refusal().is_some() => refused = Some((live.version().into(), error)),
                result => return result.map(drop).map_err(Stop::Raced),
            }
        }
    }

    pub fn conclude(self, converges: bool) {
        let Self { run, desired, seen, latest, content, fingerprint, fields, .. } = self;
        if latest.is_some() || fingerprint.is_some() {
            run.state.lock().admitted.insert(desired.id.clone(), fingerprint.filter(|_| converges).map(Arc::new));
        }
        run.note(&desired.id, |item| {
            item.written.uid = seen.map(|seen| seen.uid).or(item.written.uid.take());
            if converges {
                (item.written.payload, item.written.content) = (Some(desired.digest(&run.plan.terms.key)), content);
                (item.written.managers, item.workload.autoscaled, item.written.carried) =
                    (vec![desired.manager.clone()], desired.autoscaler.is_some(), None);
                item.written.fields = fields.or(item.written.fields.take());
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
