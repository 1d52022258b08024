//! The plan for one declared object. A run that finds the object changed under it asks here again.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;
use towline_render::{Diagnostic, ObjectId, Role, Update};

use super::adapt::declared_fields;
use super::step::{Seen, Step};
use super::terms::Terms;
use super::view::content_digest;
use super::{conflicts, diff};
use crate::cluster::{Api, Listed};
use crate::object::{AppId, Digest, FieldPath, Fingerprint, Meta, health, kinds, owners};
use crate::plan::read::Desired;
use crate::plan::rules::Existing;
use crate::record::{DeclaredFields, EarlierContainer, Item, Ownership};
use crate::report::{Action, Blocker, Change, Note, Obstacle, Result};

/// How often an object that changes between our read and our dry run is read again.
const REREADS: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Round {
    /// Making the plan.
    First,
    /// Making the plan, for a kind whose CRD this run creates or changes.
    BeforeItsDefinition,
    /// During the delivery.
    Again {
        /// The object is no longer the one that the plan saw.
        renewed: bool,
        /// One of the app's own hooks or commands has changed it, which is taken back whatever manager that wrote as.
        after_programs: bool,
    },
}

#[derive(Clone)]
pub(crate) struct Decision {
    pub change: Change,
    pub steps: Vec<Step>,
    pub blockers: Vec<Blocker>,
    pub warnings: Vec<Diagnostic>,
    /// The live object that the steps start from.
    pub seen: Option<Seen>,
    /// What an update leaves, where that differs from the live object.
    pub predicted: Option<Arc<Listed>>,
    /// A replacement leaves the pods running.
    pub keeps_pods: bool,
    /// The live object's content digest.
    pub content: Option<Digest>,
    /// It is known to be as declared once the steps are done, as opposed to being left alone.
    pub converges: bool,
    /// Live values of ceded fields that a replacement must keep.
    pub carried: Option<Value>,
    /// The live object's declared fields.
    pub fingerprint: Option<Fingerprint>,
    /// The fields that keep what others have added, or a value that cannot go back.
    pub kept: Vec<FieldPath>,
    /// For the record, as far as the live object tells.
    pub fields: Option<DeclaredFields>,
    /// The keys that a ConfigMap or Secret loses.
    pub removed_keys: BTreeSet<String>,
    /// Of a Pod.
    pub containers: Vec<EarlierContainer>,
}

impl Decision {
    pub fn new(desired: &Desired, action: Action) -> Self {
        let change = desired.change(action);
        Self {
            change,
            steps: Vec::new(),
            blockers: Vec::new(),
            warnings: Vec::new(),
            seen: None,
            predicted: None,
            keeps_pods: false,
            content: None,
            converges: true,
            carried: None,
            fingerprint: None,
            kept: Vec::new(),
            fields: None,
            removed_keys: BTreeSet::new(),
            containers: Vec::new(),
        }
    }

    fn left_alone(desired: &Desired, why: Option<&str>) -> Self {
        let mut decision = Self { converges: false, ..Self::new(desired, Action::Unchanged) };
        why.into_iter().for_each(|why| decision.change.remark(why));
        decision
    }

    fn blocked(desired: &Desired, obstacle: Obstacle, message: String) -> Self {
        Self { blockers: vec![desired.blocker(obstacle, Diagnostic::new(message))], ..Self::left_alone(desired, None) }
    }
}

/// On which grounds a live object is written.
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
            live.iter()
                .for_each(|live| self.api.events.redactor.learn_object(live, &self.desired.origin.secret_fields));
            let content = live.as_ref().map(|live| content_digest(&self.terms.key, self.desired, live));
            let (mut decision, has_moved_on) = self.decide_against(live.as_ref(), content.as_ref()).await?;
            decision.seen = live.as_ref().map(|live| Seen::new(&self.terms.key, live));
            decision.content = content;
            decision.fingerprint = live.as_ref().map(|live| Fingerprint::new(&self.desired.payload, live));
            let is_recorded = self.desired.item.as_ref().is_some_and(|item| item.written.fields.is_some());
            if let Some(live) =
                live.as_ref().filter(|_| decision.converges && !is_recorded && decision.fields.is_none())
            {
                decision.fields = Some(declared_fields(&self.terms.key, self.desired, live, &decision.kept));
            }
            if let Some(pod) = live.as_ref().filter(|_| self.desired.id.group_kind() == kinds::POD) {
                let known = self.desired.item.as_ref().map_or(&[][..], |item| &item.workload.containers);
                decision.containers = EarlierContainer::all_in(pod, known);
            }
            if !has_moved_on || rereads == REREADS {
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

    /// Also says whether the server's copy had moved on from `live` when it was asked. `content` is its digest.
    async fn decide_against(self, live: Option<&Value>, content: Option<&Digest>) -> Result<(Decision, bool)> {
        let (desired, id) = (self.desired, &self.desired.id);
        // An object that has come to be since the plan may be our own, whose reply was lost.
        let is_renewed = matches!(self.round, Round::Again { renewed: true, .. });
        let existing = if is_renewed { Existing::Update } else { self.terms.rules.existing };
        if desired.is_job() && !self.terms.rules.runs_jobs {
            let why = (!desired.has_succeeded(&self.terms.key)).then_some("a rollback runs no Job without --run-jobs");
            let mut decision = Decision::left_alone(desired, why);
            let is_other = |item: &Item| item.written.payload != Some(desired.digest(&self.terms.key));
            if live.is_some_and(health::is_running_job) && desired.item.as_ref().is_some_and(is_other) {
                let warning = Diagnostic::new(format!("{id} of the release that is taken back goes on running"));
                decision.warnings.push(warning.hint(format!("to stop it, run `kubectl delete {id}` in its namespace")));
            }
            return Ok((decision, false));
        }
        let Some(live) = live.filter(|live| !live.is_terminating()) else {
            return Ok((self.decide_absent(live, existing).await?, false));
        };
        if desired.policy.role == Role::Provide {
            return Ok((Decision::left_alone(desired, None), false));
        }
        if existing == Existing::Refuse && desired.policy.role == Role::Own && *id != self.terms.app.home() {
            return Ok((Decision::blocked(desired, Obstacle::Exists, format!("{id} already exists")), false));
        }
        let claim = match self.claim(live) {
            Ok(claim) => claim,
            Err((obstacle, message)) => return Ok((Decision::blocked(desired, obstacle, message), false)),
        };
        if id.group_kind() == kinds::CRD && self.terms.rules.keeps_definitions && claim == Claim::Ours {
            let why = (!self.is_untouched(live, content)).then_some("a rollback leaves a CRD as it is");
            return Ok((Decision::left_alone(desired, why), false));
        }
        let mut remark = None;
        if existing == Existing::Recreate && desired.policy.role == Role::Own {
            match self.recreate(live).await? {
                Ok(decision) => return Ok((decision, false)),
                Err(why_not) => remark = Some(Note::Remark { text: format!("not recreated: {why_not}") }),
            }
        }
        let has_failed = desired.is_job() && desired.policy.role == Role::Own && live.holds("Failed").is_some();
        let (mut decision, has_moved_on) = if has_failed && !is_renewed {
            (self.rerun(live).await?, false)
        } else if desired.policy.update == Update::Never {
            (self.only_label(live, &claim), false)
        } else if claim == Claim::Ours && self.is_untouched(live, content) {
            let mut decision = Decision::new(desired, Action::Unchanged);
            decision.change.notes = conflicts::hand_added(self.terms, desired, live, live);
            self.report_adaptations(live, &mut decision);
            (decision, false)
        } else {
            self.update(live, &claim).await?
        };
        let notes = &mut decision.change.notes;
        if let Claim::Adopt(from) = claim {
            notes.insert(0, Note::Adopted { from });
        }
        notes.extend(desired.autoscaler.clone().map(|by| Note::Autoscaled { by }).into_iter().chain(remark));
        Ok((decision, has_moved_on))
    }

    /// `leaving` is the object, if it is still being deleted.
    async fn decide_absent(self, leaving: Option<&Value>, existing: Existing) -> Result<Decision> {
        let desired = self.desired;
        if desired.policy.role == Role::Amend {
            let message = format!("{} cannot be amended, since it does not exist", desired.id);
            return Ok(Decision::blocked(desired, Obstacle::Missing, message));
        }
        if desired.is_job() && existing != Existing::Recreate && desired.has_succeeded(&self.terms.key) {
            return Ok(Decision::left_alone(desired, Some("it has succeeded, and was cleaned up since")));
        }
        self.create(leaving).await
    }

    fn claim(self, live: &Value) -> std::result::Result<Claim, (Obstacle, String)> {
        let (app, options, id) = (&self.terms.app, &self.terms.options, &self.desired.id);
        match Ownership::of(app, self.desired.item.as_ref(), live) {
            _ if self.desired.policy.role == Role::Amend => Ok(Claim::Ours),
            Ownership::Ours | Ownership::Unlabelled | Ownership::ReplicaClaim => Ok(Claim::Ours),
            Ownership::OtherApp(owner) => {
                let is_named = |text: &String| {
                    *text == owner.to_string() || (*text == owner.name && owner.namespace == app.namespace)
                };
                if options.adopt_from.iter().any(is_named) {
                    return Ok(Claim::Adopt(Some(owner)));
                }
                let message = format!("{id} belongs to app `{}` in namespace {}", owner.name, owner.namespace);
                Err((Obstacle::OtherApp { app: owner }, message))
            }
            Ownership::Nobody if options.adopt => Ok(Claim::Adopt(None)),
            // Kubernetes makes these in every new namespace, perhaps a moment before we get to.
            Ownership::Nobody if self.is_default_account_of_new_namespace() => Ok(Claim::Adopt(None)),
            Ownership::Nobody => {
                let managers: BTreeSet<_> = owners(live).map(|owner| owner.manager()).collect();
                let by = match managers.into_iter().collect::<Vec<_>>().join(", ") {
                    managers if managers.is_empty() => managers,
                    managers => format!(" (written by {managers})"),
                };
                Err((Obstacle::Unmanaged, format!("{id} exists and belongs to no Towline app{by}")))
            }
        }
    }

    fn is_default_account_of_new_namespace(self) -> bool {
        let id = &self.desired.id;
        let is_new = |namespace: &str| self.terms.arriving.contains(&ObjectId::new("", "Namespace", None, namespace));
        id.group_kind() == kinds::SERVICE_ACCOUNT && id.name == "default" && id.namespace.as_deref().is_some_and(is_new)
    }

    /// Neither the declaration nor the object has changed since we last wrote it, so the server need not be asked.
    fn is_untouched(self, live: &Value, content: Option<&Digest>) -> bool {
        let (desired, key) = (self.desired, &self.terms.key);
        let seed_manager = desired.seed_manager();
        !self.terms.options.thorough
            && desired.item.as_ref().is_some_and(|item| {
                item.written.payload == Some(desired.digest(key))
                    && content.is_some_and(|content| item.written.content.as_ref() == Some(content))
            })
            && conflicts::to_drop(self.terms, desired, live).is_empty()
            && desired.absent_seeds(live).next().is_none()
            && self.unserved_versions(live).is_empty()
            && !self.has_moved_version(live)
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
            decision.predicted = Some(Listed::of(&labelled).into());
            decision.steps.push(Step::Update(labelled.into()));
        } else if owners(live).any(|owner| owner.manager() == desired.seed_manager()) {
            decision.change.action = Action::Update;
            decision.change.remark("finishes the seeding of an interrupted run");
            decision.steps.push(Step::CedeSeeds);
        }
        decision
    }

    pub fn diff(self, before: Option<&Value>, after: &Value) -> String {
        diff::between(self, before, after)
    }
}
