//! The plan for one declared object. A run that finds the object changed under it asks here again.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use towline_render::{Diagnostic, ObjectId, Role, Settings, Update};

use super::change::{Action, Blocker, Change, Note, Obstacle};
use super::step::{Seen, Step};
use super::view::content_digest;
use super::{Desired, conflicts};
use crate::app::{AppId, CREATED_FOR};
use crate::cluster::{Api, Result};
use crate::digest::{Digest, Key};
use crate::fields::owners;
use crate::kinds::{self, Meta};
use crate::observe::Outdated;
use crate::record::Verb;
use crate::request::PlanOptions;

/// How often an object that changes between our read and our dry run is read again.
const REREADS: usize = 3;

/// The terms under which every object of one plan is decided.
pub(crate) struct Terms {
    pub app: AppId,
    pub key: Key,
    pub verb: Verb,
    pub settings: Settings,
    pub options: PlanOptions,
    /// Secret text that may be in objects other than Secrets.
    pub sensitive: super::secrets::Secrets,
    /// Declared objects that do not exist yet, and the home namespace if it does not.
    pub arriving: BTreeSet<ObjectId>,
    /// By the uid of an owner, one of the app's objects that stays and has no other.
    pub dependents: BTreeMap<String, ObjectId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Round {
    /// Making the plan.
    First,
    /// Making the plan, for a kind whose CRD this run creates or changes.
    BeforeItsDefinition,
    /// During the delivery. `renewed` if the object is no longer the one that the plan saw.
    Again { renewed: bool },
}

#[derive(Clone)]
pub(crate) struct Decision {
    pub change: Change,
    pub steps: Vec<Step>,
    pub blockers: Vec<Blocker>,
    /// The live object that the steps start from.
    pub seen: Option<Seen>,
    /// The live object's content digest.
    pub content: Option<Digest>,
    /// It is known to be as declared once the steps are done, as opposed to being left alone.
    pub converges: bool,
    /// Live values of ceded fields that a replacement must keep.
    pub carried: Option<Value>,
    pub outdated: Option<Outdated>,
}

impl Decision {
    pub(super) fn new(desired: &Desired, action: Action) -> Self {
        let change = desired.change(action);
        Self {
            change,
            steps: Vec::new(),
            blockers: Vec::new(),
            seen: None,
            content: None,
            converges: true,
            carried: None,
            outdated: None,
        }
    }

    fn left_alone(desired: &Desired, why: Option<&str>) -> Self {
        let mut decision = Self { converges: false, ..Self::new(desired, Action::Unchanged) };
        decision.change.notes.extend(why.map(Note::remark));
        decision
    }

    pub(super) fn blocked(desired: &Desired, obstacle: Obstacle, diagnostic: Diagnostic) -> Self {
        Self { blockers: vec![desired.blocker(obstacle, diagnostic)], ..Self::left_alone(desired, None) }
    }
}

/// Whose a live object is.
#[derive(Clone, PartialEq, Eq)]
pub(super) enum Claim {
    Ours,
    /// To be taken over, from another app or from none.
    Adopt(Option<AppId>),
}

#[derive(Clone, Copy)]
pub(crate) struct Planner<'a> {
    pub api: &'a Api,
    pub terms: &'a Terms,
    pub desired: &'a Desired,
    pub round: Round,
}

impl Planner<'_> {
    pub async fn decide(self, mut live: Option<Value>) -> Result<Decision> {
        let mut rereads = 0;
        loop {
            if let Some(live) = live.as_ref().filter(|_| self.desired.id.group_kind() == kinds::SECRET) {
                self.api.events.redactor.learn_secret(live);
            }
            let (mut decision, outrun) = self.decide_against(live.as_ref()).await?;
            decision.seen = live.as_ref().map(|live| Seen::new(&self.terms.key, live));
            decision.content = live.as_ref().map(|live| content_digest(&self.terms.key, self.desired, live));
            if !outrun || rereads == REREADS {
                return Ok(decision);
            }
            rereads += 1;
            live = self.api.get(&self.desired.collection, &self.desired.id.name).await?;
            if live.as_ref().map(|live| Seen::new(&self.terms.key, live).digest)
                == decision.seen.as_ref().map(|seen| seen.digest.clone())
            {
                return Ok(decision);
            }
        }
    }

    /// Also says whether the server's copy had moved on from `live` when it was asked.
    async fn decide_against(self, live: Option<&Value>) -> Result<(Decision, bool)> {
        let (desired, id) = (self.desired, &self.desired.id);
        let verb = if self.round == (Round::Again { renewed: true }) { Verb::Apply } else { self.terms.verb };
        if desired.is_job() && self.terms.verb == Verb::Rollback && !self.terms.options.run_jobs {
            let succeeded = desired.item.as_ref().and_then(|item| item.succeeded.as_ref());
            let would_run = succeeded != Some(&desired.run_digest(&self.terms.key));
            let why = would_run.then_some("a rollback runs no Job without --run-jobs");
            return Ok((Decision::left_alone(desired, why), false));
        }
        let Some(live) = live.filter(|live| !live.is_terminating()) else {
            return Ok((self.decide_absent(live, verb).await?, false));
        };
        if desired.policy.role == Role::Provide {
            return Ok((Decision::left_alone(desired, None), false));
        }
        if verb == Verb::Create && desired.policy.role == Role::Own && !self.is_home() {
            return Ok((
                Decision::blocked(desired, Obstacle::Exists, Diagnostic::new(format!("{id} already exists"))),
                false,
            ));
        }
        let claim = match self.claim(live) {
            Ok(claim) => claim,
            Err((obstacle, message)) => {
                return Ok((Decision::blocked(desired, obstacle, Diagnostic::new(message)), false));
            }
        };
        let mut remark = None;
        if verb == Verb::Recreate && desired.policy.role == Role::Own {
            match self.recreate(live).await? {
                Ok(decision) => return Ok((decision, false)),
                Err(why_not) => remark = Some(Note::remark(format!("not recreated: {why_not}"))),
            }
        }
        let has_failed = desired.is_job() && desired.policy.role == Role::Own && live.holds("Failed").is_some();
        let (mut decision, outrun) = if has_failed && self.round != (Round::Again { renewed: true }) {
            (self.rerun(live).await?, false)
        } else if desired.policy.update == Update::Never {
            (self.only_label(live, &claim), false)
        } else if claim == Claim::Ours && self.is_untouched(live) {
            let mut decision = Decision::new(desired, Action::Unchanged);
            decision.change.notes = conflicts::hand_added(self.terms, desired, live, live);
            (decision, false)
        } else {
            self.update(live, &claim).await?
        };
        let notes = &mut decision.change.notes;
        if let Claim::Adopt(from) = claim {
            notes.insert(0, Note::Adopted { from });
        }
        notes.extend(desired.autoscaler.clone().map(|by| Note::Autoscaled { by }).into_iter().chain(remark));
        Ok((decision, outrun))
    }

    /// `leaving` is the object, if it is still being deleted.
    async fn decide_absent(self, leaving: Option<&Value>, verb: Verb) -> Result<Decision> {
        let desired = self.desired;
        if desired.policy.role == Role::Amend {
            let message = format!("{} cannot be amended, since it does not exist", desired.id);
            return Ok(Decision::blocked(desired, Obstacle::Missing, Diagnostic::new(message)));
        }
        let succeeded = desired.item.as_ref().and_then(|item| item.succeeded.as_ref());
        if desired.is_job() && verb != Verb::Recreate && succeeded == Some(&desired.run_digest(&self.terms.key)) {
            return Ok(Decision::left_alone(desired, Some("it has succeeded, and was cleaned up since")));
        }
        self.create(leaving).await
    }

    fn is_home(self) -> bool {
        self.desired.id.group_kind() == kinds::NAMESPACE && self.desired.id.name == self.terms.app.namespace
    }

    fn claim(self, live: &Value) -> std::result::Result<Claim, (Obstacle, String)> {
        let (app, options, id) = (&self.terms.app, &self.terms.options, &self.desired.id);
        let recorded = self.desired.item.as_ref().filter(|item| item.policy.role == Role::Own);
        match AppId::of(live) {
            _ if self.desired.policy.role == Role::Amend => Ok(Claim::Ours),
            Some(owner) if owner == *app => Ok(Claim::Ours),
            Some(owner) => {
                let is_named = |text: &String| {
                    *text == owner.to_string() || (*text == owner.name && owner.namespace == app.namespace)
                };
                if options.adopt_from.iter().any(is_named) {
                    return Ok(Claim::Adopt(Some(owner)));
                }
                let message = format!("{id} belongs to app `{}` in namespace {}", owner.name, owner.namespace);
                Err((Obstacle::OtherApp { app: owner }, message))
            }
            // The very object that we wrote, whose labels a hand edit has removed.
            None if recorded.is_some_and(|item| item.uid.as_deref() == Some(live.uid())) => Ok(Claim::Ours),
            None if self.is_home() && live.annotation(CREATED_FOR) == Some(&app.name) => Ok(Claim::Ours),
            None if options.adopt => Ok(Claim::Adopt(None)),
            // Kubernetes makes these in every new namespace, perhaps a moment before we get to.
            None if self.is_furniture_of_new_namespace() => Ok(Claim::Adopt(None)),
            None => {
                let managers: BTreeSet<_> = owners(live).map(|owner| owner.manager()).collect();
                let by = match managers.into_iter().collect::<Vec<_>>().join(", ") {
                    managers if managers.is_empty() => managers,
                    managers => format!(" (written by {managers})"),
                };
                Err((Obstacle::Unmanaged, format!("{id} exists and belongs to no Towline app{by}")))
            }
        }
    }

    fn is_furniture_of_new_namespace(self) -> bool {
        let id = &self.desired.id;
        let is_new = |namespace: &str| self.terms.arriving.contains(&ObjectId::new("", "Namespace", None, namespace));
        id.group_kind() == kinds::SERVICE_ACCOUNT && id.name == "default" && id.namespace.as_deref().is_some_and(is_new)
    }

    /// Neither the declaration nor the object has changed since we last wrote it, so the server need not be asked.
    fn is_untouched(self, live: &Value) -> bool {
        let (desired, key) = (self.desired, &self.terms.key);
        let seed_manager = desired.seed_manager();
        !self.terms.options.thorough
            && desired.item.as_ref().is_some_and(|item| {
                item.payload == Some(desired.digest(key)) && item.content == Some(content_digest(key, desired, live))
            })
            && desired.absent_seeds(live).next().is_none()
            && !owners(live).any(|owner| owner.manager() == seed_manager)
    }

    /// An object that is never updated still needs our labels to be ours.
    fn only_label(self, live: &Value, claim: &Claim) -> Decision {
        let desired = self.desired;
        let mut decision = Decision::left_alone(desired, None);
        if desired.policy.role == Role::Own && (*claim != Claim::Ours || !self.terms.app.owns(live)) {
            let mut labelled = live.clone();
            self.terms.app.mark(&mut labelled);
            decision.change.action = Action::Update;
            decision.change.diff = self.diff(Some(live), &labelled);
            labelled.pluck(&["metadata", "managedFields"]);
            decision.steps.push(Step::Update(labelled.into()));
        } else if owners(live).any(|owner| owner.manager() == desired.seed_manager()) {
            decision.change.action = Action::Update;
            decision.change.notes.push(Note::remark("finishes the seeding of an interrupted run"));
            decision.steps.push(Step::CedeSeeds);
        }
        decision
    }

    pub(super) fn diff(self, before: Option<&Value>, after: &Value) -> String {
        let view = |object| super::view::visible(self.desired, object);
        super::diff::diff(self.terms, &self.desired.id, before.map(view), view(after))
    }
}
