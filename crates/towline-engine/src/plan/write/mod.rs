//! How each declared object gets to its declared state.

mod adapt;
mod additions;
mod blocks;
mod conflicts;
mod create;
mod decide;
mod derived;
mod diff;
mod dry_run;
mod effects;
mod mark;
mod mask;
mod old_pods;
mod one_way;
mod overwrite;
mod placeholders;
mod quota;
mod replace;
mod step;
mod terms;
mod unknown_fields;
mod update;
mod versions;
mod view;
mod without;

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::future::try_join_all;
use futures::{StreamExt as _, TryStreamExt as _};
use serde_json::Value;
use towline_render::{ObjectId, Role};

pub(crate) use self::adapt::declared_fields;
pub(crate) use self::decide::{Decision, Planner, Round};
pub(crate) use self::diff::{shown, unified};
use self::mark::mark_pods;
use self::old_pods::HeldKeys;
pub(crate) use self::old_pods::{config_keys, is_config, protect_old_pods};
pub(crate) use self::quota::{amount, usage};
pub(crate) use self::step::{Pin, Seen, Step, propagation};
pub(crate) use self::terms::Terms;
pub(crate) use self::view::{content_digest, visible};
use super::canary::keep_track;
use super::exclusive::Transfers;
use super::read::{Desired, Input, Live};
use super::rules::Rules;
use crate::cluster::{Api, Discovery, MOST_IN_FLIGHT};
use crate::object::{Key, kinds};
use crate::observe::{Count, Subject};
use crate::report::{Action, Error, Note};

/// How many objects are decided at once. Each holds several parsed copies of its object meanwhile.
const AT_ONCE: usize = MOST_IN_FLIGHT;

/// A declared object, and how it gets to its declared state.
#[derive(Clone)]
pub(crate) struct Write {
    pub desired: Arc<Desired>,
    pub decision: Decision,
    /// Autoscalers that must be gone first, or they would take the replica count away again at once.
    pub former_autoscalers: Vec<ObjectId>,
    /// `desired` has these keys for now.
    pub held: Option<HeldKeys>,
    /// The config that the run changes, and that its running pods read.
    pub changed_config: BTreeSet<ObjectId>,
    pub transfers: Transfers,
    /// A Job that a canary needs, and whose config only the canary's copies have so far.
    pub runs_as_copy: bool,
}

impl Write {
    /// The object as the run leaves it, given how it is now.
    pub fn result(&self, live: Option<&Value>) -> Arc<Value> {
        match (&self.decision.predicted, self.decision.change.action, live) {
            (Some(predicted), ..) => predicted.parse(&self.desired.collection.resource).into(),
            (None, Action::Create | Action::Replace, _) | (.., None) => self.desired.creation().clone(),
            (None, _, Some(live)) => live.clone().into(),
        }
    }

    /// Whether it stays as it is, and the run creates a Secret or a ConfigMap that it reads.
    pub fn gets_missing_config(&self, Terms { arriving, .. }: &Terms) -> bool {
        let is_created = |id: &ObjectId| is_config(id) && arriving.contains(id);
        let references = || kinds::references(&self.desired.id, &self.desired.payload);
        self.decision.steps.is_empty() && !arriving.is_empty() && references().iter().any(|one| is_created(&one.target))
    }

    /// The object as one to wait for, if it exists after the run and has a health to speak of.
    pub fn subject(&self, rules: &Rules) -> Option<Subject> {
        let Desired { collection, payload, policy, .. } = &*self.desired;
        let exists = !self.runs_as_copy && (self.decision.seen.is_some() || !self.decision.steps.is_empty());
        let is_of_interest = exists && (rules.runs_jobs || !self.desired.is_job()) && policy.role != Role::Provide;
        let mut subject = is_of_interest.then(|| Subject::sharing(collection, payload, policy))??;
        subject.earlier_containers.clone_from(&self.decision.containers);
        if self.desired.autoscaler.is_some() {
            subject.count = Count::Autoscaled;
        }
        Some(subject)
    }
}

/// `deleted` is what the run prunes.
pub(crate) async fn plan_writes(
    input: &Input<'_>,
    terms: &Terms,
    mut objects: Vec<Desired>,
    live: &Live,
    deleted: &BTreeSet<ObjectId>,
    salt: &Key,
) -> Result<Vec<Write>, Error> {
    live.autoscalers.cede(&mut objects, deleted, |desired| live.of(desired));
    mark_pods(&mut objects, &input.other_config, live, &terms.key);
    keep_track(input, &mut objects, live);
    let decisions = decide_all(input.api, terms, &objects, live, &input.baseline.discovery).await?;
    let write = |(desired, mut decision): (Desired, Decision)| {
        if input.baseline.stored.is_none() {
            // The key of a first install is in no record yet, so a saved plan could not be checked against it.
            decision.content = live.of(&desired).map(|live| content_digest(salt, &desired, &live));
            decision.converges &= decision.content.is_none() || !decision.steps.is_empty();
        }
        let takes_count_back = desired.autoscaler.is_none() && desired.was_autoscaled();
        let former = live.autoscalers.of(&desired.id).filter(|id| takes_count_back && deleted.contains(id));
        if let Some(adoption) =
            desired.item.as_ref().and_then(|item| item.adoption).filter(|_| input.unadopts(&desired.id))
        {
            decision.change.notes.push(Note::Kept { reason: adoption.why_kept(), needs_consent: false });
            if decision.change.action == Action::Unchanged {
                decision.change.action = Action::Keep;
            }
        }
        let (former_autoscalers, changed_config, transfers) =
            (former.cloned().collect(), BTreeSet::new(), Transfers::default());
        Write {
            former_autoscalers,
            desired: desired.into(),
            decision,
            held: None,
            changed_config,
            transfers,
            runs_as_copy: false,
        }
    };
    Ok(objects.into_iter().zip(decisions).map(write).collect())
}

/// CRDs go first: whether one changes decides whether the server can judge its resources.
async fn decide_all(
    api: &Api,
    terms: &Terms,
    desired: &[Desired],
    live: &Live,
    discovery: &Discovery,
) -> Result<Vec<Decision>, Error> {
    let decide = async |index: usize, round| {
        let desired = &desired[index];
        Planner { api, terms, desired, round }.decide(live.of(desired)).await.map(|decision| (index, decision))
    };
    let (definitions, others): (Vec<_>, Vec<_>) =
        (0..desired.len()).partition(|index| desired[*index].id.group_kind() == kinds::CRD);
    let mut decisions = Vec::new();
    for some in definitions.chunks(AT_ONCE / 8) {
        decisions.extend(try_join_all(some.iter().map(|index| decide(*index, Round::First))).await?);
    }
    let changing = decisions.iter().filter(|(_, decision)| decision.change.action.is_change());
    let changing: BTreeSet<_> = changing.map(|(index, _)| kinds::defined_kind(&desired[*index].payload)).collect();
    let round = |desired: &Desired| {
        let is_served = discovery.serves(&desired.collection.resource.api_version(), &desired.id.kind);
        if is_served && !changing.contains(&desired.id.group_kind()) {
            Round::First
        } else {
            Round::BeforeItsDefinition
        }
    };
    let rounds: Vec<_> = others.into_iter().map(|index| (index, round(&desired[index]))).collect();
    let others =
        futures::stream::iter(rounds).map(|(index, round)| Box::pin(decide(index, round))).buffer_unordered(AT_ONCE);
    decisions.extend(others.try_collect::<Vec<_>>().await?);
    decisions.sort_by_key(|(index, _)| *index);
    Ok(decisions.into_iter().map(|(_, decision)| decision).collect())
}
