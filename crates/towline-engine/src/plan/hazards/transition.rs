//! The cluster before and after a run, as far as it has been read.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;
use towline_render::{ObjectId, Role, Update};

use super::fetch::{Answer, Kind, Question};
use crate::object::{AppId, Meta, kinds};
use crate::plan::other_work::OtherWork;
use crate::plan::read::{Desired, Input, Live};
use crate::plan::write::Write;
use crate::report::{Action, Refusal};

pub(super) struct Transition {
    app: AppId,
    changed: BTreeMap<ObjectId, Changed>,
    /// The app's other objects, as they are declared.
    unchanged: BTreeMap<ObjectId, Arc<Desired>>,
    hooks: Vec<Arc<Desired>>,
    /// Those hooks, and the Secrets that operators make of declared objects.
    made: BTreeSet<ObjectId>,
    /// A hook, a Job or a command runs, which may create anything.
    runs_programs: bool,
    /// So may the operator of a custom resource that is written.
    pub involves_operator: bool,
    pub removes_on_request: bool,
    /// For each workload with a canary, the pods which that has until the rollout is over.
    pub canary_pods: BTreeMap<ObjectId, u64>,
    answers: BTreeMap<Question, Answer>,
    questions: Mutex<BTreeSet<Question>>,
}

struct Changed {
    before: Value,
    after: Arc<Value>,
    /// `None` for an object that is deleted.
    write: Option<Written>,
}

/// How an object gets to its new state.
pub(super) struct Written {
    pub desired: Arc<Desired>,
    pub action: Action,
    pub keeps_pods: bool,
    /// The server has not objected to it.
    pub is_accepted: bool,
    /// The objects that it `needs`, if it exists already.
    pub needs: Vec<ObjectId>,
    /// The objects that must let go of something before it is written.
    pub takes_from: Vec<ObjectId>,
}

/// One object on both sides of the run. It is null where it does not exist.
#[derive(Clone, Copy)]
pub(super) struct Object<'a> {
    pub id: &'a ObjectId,
    pub before: &'a Value,
    pub after: &'a Value,
    pub write: Option<&'a Written>,
}

impl<'a> Object<'a> {
    fn untouched(id: &'a ObjectId, object: &'a Value) -> Self {
        Self { id, before: object, after: object, write: None }
    }

    pub fn is(self, kind: Kind) -> bool {
        self.id.group_kind() == kind
    }

    pub fn is_new(self) -> bool {
        self.before.is_null() && self.stays()
    }

    /// Whether it exists after the run.
    pub fn stays(self) -> bool {
        !self.after.is_null()
    }

    pub fn is_removed(self) -> bool {
        !self.before.is_null() && !self.stays()
    }

    pub fn differs_at(self, pointer: &str) -> bool {
        self.before.pointer(pointer) != self.after.pointer(pointer)
    }

    pub fn namespace(self) -> Option<&'a str> {
        self.id.namespace.as_deref()
    }

    /// For a message about `other`.
    pub fn name_beside(self, other: Self) -> String {
        match self.namespace().filter(|namespace| Some(*namespace) != other.namespace()) {
            Some(namespace) => format!("{} in namespace {namespace}", self.id),
            None => self.id.to_string(),
        }
    }
}

impl Transition {
    /// `None` if the run changes no object.
    pub fn new(input: &Input<'_>, live: &Live, writes: &[Write], others: OtherWork<'_>) -> Option<Self> {
        let (changing, resting): (Vec<_>, Vec<_>) =
            writes.iter().partition(|write| write.decision.change.action.is_change());
        let deleted = others.removals.iter().filter(|(removal, _)| removal.deletes());
        let mut changed: BTreeMap<_, _> = deleted
            .map(|(one, live)| {
                (one.item.id.clone(), Changed { before: live.clone(), after: Arc::default(), write: None })
            })
            .collect();
        // No hazard looks at a CRD, and they are large.
        for write in changing.iter().filter(|write| write.desired.id.group_kind() != kinds::CRD) {
            let before = live.of(&write.desired).filter(|live| !live.is_terminating());
            let (after, written) = (write.result(before.as_ref()), Written::new(input, write, writes));
            let before = before.unwrap_or_default();
            changed.insert(write.desired.id.clone(), Changed { before, after, write: Some(written) });
        }
        if changed.is_empty() {
            return None;
        }
        // What an object holds that is only amended, provided or never updated must be read.
        let is_as_declared = |one: &&Arc<Desired>| one.policy.role == Role::Own && one.policy.update != Update::Never;
        let resting = resting.into_iter().map(|write| &write.desired).filter(is_as_declared);
        let produced = writes.iter().filter_map(|one| kinds::produced_secret(&one.desired.id, &one.desired.payload));
        let runs_command =
            others.commands.iter().any(|one| one.change.as_ref().is_some_and(|one| one.action.is_change()));
        let is_for_operator = |id: &ObjectId| {
            let is_known = [kinds::GATEWAY_API, kinds::CERTIFICATE.0].contains(&id.group.as_str());
            !kinds::is_built_in(&id.group) && !is_known && !kinds::is_workload(id)
        };
        Some(Self {
            app: input.app().clone(),
            changed,
            unchanged: resting.map(|desired| (desired.id.clone(), desired.clone())).collect(),
            hooks: others.hooks.iter().map(|hook| hook.desired.clone()).collect(),
            made: others.hooks.iter().map(|hook| hook.desired.id.clone()).chain(produced).collect(),
            runs_programs: runs_command || !others.hooks.is_empty() || changing.iter().any(|one| one.desired.is_job()),
            involves_operator: changing.iter().any(|write| is_for_operator(&write.desired.id)),
            canary_pods: BTreeMap::new(),
            removes_on_request: input.rules.removes_on_request,
            answers: BTreeMap::new(),
            questions: Mutex::default(),
        })
    }

    /// What the run writes or deletes.
    pub fn changed(&self) -> impl Iterator<Item = Object<'_>> {
        self.changed.iter().map(|(id, changed)| changed.object(id))
    }

    /// The objects that the run covers, changed or not.
    pub fn own(&self) -> impl Iterator<Item = Object<'_>> {
        self.changed().chain(self.unchanged.iter().map(|(id, desired)| Object::untouched(id, desired.creation())))
    }

    pub fn is_own(&self, object: Object<'_>) -> bool {
        self.changed.contains_key(object.id) || self.unchanged.contains_key(object.id) || self.app.owns(object.before)
    }

    /// The hooks that the run creates.
    pub fn hooks(&self) -> impl Iterator<Item = &Value> {
        self.hooks.iter().map(|hook| &**hook.creation())
    }

    pub fn is_made(&self, id: &ObjectId) -> bool {
        self.made.contains(id)
    }

    /// Whether objects may appear during the run that the plan knows nothing of.
    pub fn may_create_more(&self) -> bool {
        self.runs_programs || self.involves_operator
    }

    /// `None` while it is unknown.
    pub fn get(&self, id: &ObjectId) -> Option<Object<'_>> {
        match self.unchanged.get_key_value(id) {
            Some((id, desired)) => Some(Object::untouched(id, desired.creation())),
            None => self.get_live(id),
        }
    }

    /// As [`Self::get`], with what others have added to an unchanged object of the app.
    pub fn get_live(&self, id: &ObjectId) -> Option<Object<'_>> {
        if let Some((id, changed)) = self.changed.get_key_value(id) {
            return Some(changed.object(id));
        }
        let Answer::Objects(objects) = self.ask(Question::Get(id.clone()))? else { return None };
        objects.first().map(|(id, object)| Object::untouched(id, object))
    }

    /// Every object of a kind that exists on either side, in one namespace or in all. `None` while that is unknown.
    pub fn all(&self, kind: Kind, namespace: Option<&str>) -> Option<Vec<Object<'_>>> {
        let Answer::Objects(listed) = self.ask(Question::List(kind, namespace.map(Into::into)))? else { return None };
        let others = listed.iter().filter(|(id, object)| !self.changed.contains_key(id) && !object.is_terminating());
        let changed = self.changed().filter(|object| lies_in(*object, kind, namespace));
        Some(changed.chain(others.map(|(id, object)| Object::untouched(id, object))).collect())
    }

    /// As many of them as are known.
    pub fn known(&self, kind: Kind, namespace: Option<&str>) -> Vec<Object<'_>> {
        let own = || self.own().filter(|object| lies_in(*object, kind, namespace)).collect();
        self.all(kind, namespace).unwrap_or_else(own)
    }

    /// What admission makes of a pod.
    pub fn admit(&self, namespace: &str, pod: &Value) -> Option<Result<&Value, &Refusal>> {
        match self.ask(Question::Admit(namespace.into(), pod.to_string()))? {
            Answer::Admitted(pod) => Some(Ok(pod)),
            Answer::Refused(refusal) => Some(Err(refusal)),
            _ => None,
        }
    }

    fn ask(&self, question: Question) -> Option<&Answer> {
        let answer = self.answers.get(&question);
        if answer.is_none() {
            self.questions.lock().insert(question);
        }
        answer
    }

    pub fn take_questions(&mut self) -> BTreeSet<Question> {
        std::mem::take(self.questions.get_mut())
    }

    pub fn learn(&mut self, answers: Vec<(Question, Answer)>) {
        self.answers.extend(answers);
    }

    /// The requests that got no answer, such as `list nodes`.
    pub fn refused(&self) -> BTreeSet<&str> {
        self.answers
            .values()
            .filter_map(|answer| if let Answer::Unknown(what) = answer { what.as_deref() } else { None })
            .collect()
    }

    pub fn declared(&self, id: &ObjectId) -> Option<&Desired> {
        let written = self.changed.get(id).and_then(|changed| changed.write.as_ref()).map(|write| &write.desired);
        written.or(self.unchanged.get(id)).map(Arc::as_ref)
    }
}

fn lies_in(object: Object<'_>, kind: Kind, namespace: Option<&str>) -> bool {
    object.is(kind) && (namespace.is_none() || object.namespace() == namespace)
}

impl Changed {
    fn object<'a>(&'a self, id: &'a ObjectId) -> Object<'a> {
        Object { id, before: &self.before, after: &self.after, write: self.write.as_ref() }
    }
}

impl Written {
    fn new(input: &Input<'_>, Write { desired, decision, transfers, .. }: &Write, all: &[Write]) -> Self {
        let mut needs = Vec::new();
        if !desired.needs.is_empty() && decision.seen.is_some() {
            let names = input.stacks().expand(&desired.needs);
            let needed =
                all.iter().map(|one| &one.desired).filter(|one| names.covers(&one.id, one.origin.name.as_deref()));
            needs.extend(needed.map(|one| one.id.clone()));
        }
        let (action, keeps_pods) = (decision.change.action, decision.keeps_pods);
        let is_accepted = decision.blockers.iter().all(|blocker| blocker.obstacle.lacks_only_consent());
        Self {
            desired: desired.clone(),
            action,
            keeps_pods,
            is_accepted,
            needs,
            takes_from: transfers.from.keys().cloned().collect(),
        }
    }
}
