//! The plan for an object that exists and may differ from its declaration.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;
use towline_render::{Method, Role, Update};

use super::adapt::{Adapted, Holders, declared_fields};
use super::conflicts::{self, Contested};
use super::decide::{Claim, Decision, Planner};
use super::dry_run::Answer;
use super::replace::immutable_fields;
use super::step::{Pin, Step};
use super::view::visible;
use super::{blocks, derived, one_way};
use crate::cluster::{Commit, Expect, Listed};
use crate::object::{
    APP_LABEL, FieldPath, FieldSet, Handover, ListKeys, Meta, Owner, drop_fields, kinds, merge_patch, overlay, owners,
};
use crate::plan::read::seed_manager;
use crate::report::{Action, Note, Refusal, Result};

/// The managers under which deploy tools write. On adoption, what they declared becomes ours to keep or drop.
pub(super) const DEPLOY_TOOLS: [&str; 8] = [
    "kubectl",
    "kubectl-client-side-apply",
    "kubectl-create",
    "kubectl-replace",
    "kubectl-last-applied",
    "helm",
    "kapp",
    "before-first-apply",
];

/// One way to update an object, and what the server says to it.
pub(super) struct Attempt {
    pub answer: Answer,
    /// The result as computed here, for when the server gives none.
    pub estimate: Value,
    pub contested: Vec<Contested>,
    /// Fields that hand edits added and that must go.
    pub collisions: Vec<FieldPath>,
    pub steps: Vec<Step>,
    /// The steps are needed even if no value changes.
    pub changes_owners: bool,
}

impl Planner<'_> {
    /// Also says whether the server's copy had moved on from `live` when it was asked.
    pub(super) async fn update(self, live: &Value, claim: &Claim) -> Result<(Decision, bool)> {
        let holders = Holders::new(self, live, claim);
        let mut adapted = Adapted::new(&holders);
        let mut attempt = self.attempt(&holders, &adapted).await?;
        if let Some(keeping) = Box::pin(one_way::keep_refused(&holders, &adapted, &attempt)).await? {
            attempt = self.attempt(&holders, &keeping).await?;
            adapted = keeping;
        }
        let mut decision = Decision::new(self.desired, Action::Update);
        adapted.report(&mut decision);
        let result = if let Answer::Admitted(object) = &attempt.answer { object } else { &attempt.estimate };
        let result = if owners(result).next().is_some() { result } else { &attempt.estimate };
        decision.fields = Some(declared_fields(&self.terms.key, self.desired, result, &adapted.kept));
        Planner { desired: &adapted.desired, ..self }.conclude(live, claim, attempt, decision).await
    }

    async fn attempt(self, holders: &Holders<'_>, adapted: &Adapted) -> Result<Attempt> {
        let planner = Planner { desired: &adapted.desired, ..self };
        let mut attempt = match self.desired.policy.method {
            Method::Server => Box::pin(planner.by_apply(holders, adapted)).await?,
            _ => Box::pin(planner.by_overwrite(holders, adapted)).await?,
        };
        attempt.contested.iter_mut().for_each(|one| one.excuse_within(&adapted.shared));
        if let Answer::Admitted(admitted) = &attempt.answer {
            attempt.contested.iter_mut().for_each(|one| one.excuse_if_same(holders.live, admitted));
        }
        Ok(attempt)
    }

    async fn conclude(
        self,
        live: &Value,
        claim: &Claim,
        attempt: Attempt,
        mut decision: Decision,
    ) -> Result<(Decision, bool)> {
        let desired = self.desired;
        let mut immutable = Vec::new();
        let mut predicted = match attempt.answer {
            Answer::Admitted(object) => object,
            Answer::Unchecked(reason) => {
                decision.change.notes.push(Note::Unchecked { reason });
                attempt.estimate
            }
            Answer::Refused(refusal) => {
                immutable = immutable_fields(&desired.id, &refusal, live, &attempt.estimate);
                if immutable.is_empty() || desired.policy.role != Role::Own {
                    decision.blockers.push(self.refused(&refusal));
                }
                attempt.estimate
            }
        };
        let has_moved_on = predicted.version() != live.version();
        immutable.extend(derived::needs_replacement(desired, live, &mut predicted));
        let (before, after) = (visible(desired, live), visible(desired, &predicted));
        let differs = before != after;
        if differs {
            decision.change.diff = self.diff(Some(live), &predicted);
            decision.predicted = Some(Listed::of(&predicted).into());
        }
        let force = conflicts::resolve(self, live, &attempt.contested, &attempt.collisions, &mut decision);
        let only_metadata_differs = || merge_patch(&before, &after).entries().all(|(key, _)| key == "metadata");
        let is_recreated =
            desired.policy.update == Update::Recreate && differs && (*claim == Claim::Ours || !only_metadata_differs());
        if desired.policy.role == Role::Own && (!immutable.is_empty() || is_recreated) && decision.blockers.is_empty() {
            self.replace(live, immutable, &mut decision).await?;
            return Ok((decision, has_moved_on));
        }
        let seeds: Vec<_> = desired.absent_seeds(live).map(ToString::to_string).collect();
        if !seeds.is_empty() {
            decision.change.notes.push(Note::Seeded { fields: seeds });
        }
        decision.change.notes.extend(conflicts::hand_added(self.terms, desired, live, &predicted));
        self.check_effects(live, &predicted, &mut decision);
        if !differs && !attempt.changes_owners {
            decision.change.action = Action::Unchanged;
            return Ok((decision, false));
        }
        if !differs {
            decision.change.remark("only the ownership of fields changes");
        }
        decision.steps = attempt.steps;
        for step in &mut decision.steps {
            if let Step::Apply { force: forced, .. } = step {
                // Without owners the server invents one for every field, and finds conflicts with it.
                *forced = force || owners(live).next().is_none();
            }
        }
        Ok((decision, has_moved_on))
    }

    /// What must change hands before the apply, and the fields that are ours once it is folded.
    fn handover(self, holders: &Holders<'_>, adapted: &Adapted) -> (Handover, FieldSet) {
        let (desired, live) = (self.desired, holders.live);
        let mut handover = Handover {
            fold: holders.folded.clone(),
            claim: [&conflicts::to_drop(self.terms, desired, live)[..], &adapted.dropped].concat(),
            cede: desired.ceded.clone(),
            renew: self.unserved_versions(live),
        };
        let ours: FieldSet = owners(live)
            .filter(|owner| owner.is_applier(&desired.manager) || handover.folds(*owner))
            .flat_map(|owner| owner.fields())
            .collect();
        let declared_before =
            live.annotation(kinds::LAST_APPLIED).is_some_and(|text| text.contains("\"imagePullPolicy\""));
        if !handover.fold.is_empty() && !declared_before {
            // Its default depends on the image's tag at creation, so having it made anew could restart adopted pods.
            let is_default = |path: &&FieldPath| {
                path.ends_with("imagePullPolicy") && path.first_missing(&desired.payload).as_ref() == Some(path)
            };
            handover.cede.extend(ours.iter().filter(is_default).cloned());
        }
        (handover, ours)
    }

    async fn by_apply(self, holders: &Holders<'_>, adapted: &Adapted) -> Result<Attempt> {
        let (api, desired, live) = (self.api, self.desired, holders.live);
        let (mut handover, ours) = self.handover(holders, adapted);
        let owns_ceded = desired.ceded.iter().any(|ceded| ours.iter().any(|path| path.is_within(ceded)));
        let payload = self.payload_with_seeds(live, &ours);
        // Declaring the live values has the effect that ceding them first will have, and can be dry-run.
        let mut dry_run_payload = (*payload).clone();
        desired.ceded.iter().for_each(|path| path.copy(live, &mut dry_run_payload));
        let apply = |force| {
            api.apply(
                &desired.collection,
                (&dry_run_payload, Expect::Anything),
                (&desired.manager, force),
                Commit::DryRun,
            )
        };
        let mut estimate = self.estimate(live, &dry_run_payload, &handover);
        let derived = derived::outdated(holders, &estimate);
        if !derived.is_empty() {
            handover.cede.retain(|path| !derived.contains(path));
            handover.claim.extend(derived);
            estimate = self.estimate(live, &dry_run_payload, &handover);
        }
        let is_unconvertible =
            |answer: &Answer| matches!(answer, Answer::Refused(refusal) if refusal.is_unconvertible());
        let mut answer = self.ask(apply(false)).await?;
        let mut contested = Vec::new();
        match &answer {
            Answer::Refused(refusal) if refusal.is_field_conflict() => {
                contested = conflicts::reported(refusal, live, &estimate);
                if !handover.takes_over() {
                    answer = self.ask(apply(true)).await?;
                }
            }
            Answer::Refused(refusal) if !refusal.is_unconvertible() => {}
            Answer::Admitted(_) => {}
            _ => contested = conflicts::computed(live, &desired.payload, &estimate),
        }
        contested.retain(|one| {
            one.is_through_scale || !(one.owner == desired.manager || handover.fold.contains(&one.owner))
        });
        let is_malformed = matches!(&answer, Answer::Refused(refusal) if refusal.is_schema_mismatch());
        // The real apply mends the owners that it cannot convert to, which a dry run cannot.
        if (handover.takes_over() || is_unconvertible(&answer)) && !is_malformed {
            answer = self.try_out(live, &estimate).await?;
        }
        let without = |claim: &[FieldPath]| {
            self.estimate(
                live,
                &dry_run_payload,
                &Handover { claim: [claim, &handover.claim].concat(), ..handover.clone() },
            )
        };
        let mut collisions = Vec::new();
        if let Some((claimed, admitted)) = self.find_collisions(holders, (&answer, &estimate), without).await? {
            (collisions, estimate, answer) = (claimed, admitted.clone(), Answer::Admitted(admitted));
            handover.claim.extend(collisions.iter().cloned());
        }
        let is_handed = handover.takes_over() || owns_ceded || !handover.renew.is_empty();
        let changes_owners = is_handed || self.has_moved_version(live);
        let mut steps = Vec::from_iter(is_handed.then(|| Step::Hand(handover, payload.clone())));
        steps.push(Step::Apply { payload: payload.clone(), force: false, pin: Pin::Version });
        if payload != desired.payload {
            steps.push(Step::Hand(
                Handover { cede: desired.ceded.clone(), ..Handover::default() },
                desired.payload.clone(),
            ));
        }
        Ok(Attempt { answer, estimate, contested, collisions, steps, changes_owners })
    }

    /// Our own earlier selves, and on adoption the tool that came before us. Controllers' entries are left alone.
    pub(super) fn managers_to_fold(self, live: &Value, claim: &Claim) -> BTreeSet<String> {
        let desired = self.desired;
        let mut names = desired.item.as_ref().map(|item| item.written.managers.clone()).unwrap_or_default();
        names.push(desired.manager.clone());
        names.extend(names.clone().iter().map(|name| seed_manager(name)));
        // An object that was restored from a copy has our labels and somebody else's ownership.
        let is_new_to_us = !owners(live).any(|owner| names.iter().any(|name| name == owner.manager()));
        if desired.policy.role == Role::Own && (*claim != Claim::Ours || is_new_to_us) {
            names.extend(DEPLOY_TOOLS.map(String::from));
            let app_label = FieldPath::of(&["metadata", "labels", APP_LABEL]);
            let former_apps = owners(live)
                .filter(|owner| matches!(claim, Claim::Adopt(Some(_))) && owner.fields().contains(&app_label));
            names.extend(former_apps.map(|owner| owner.manager().into()));
        }
        let others = owners(live).filter(|owner| !owner.is_applier(&desired.manager) && owner.subresource().is_empty());
        others.map(|owner| owner.manager().to_owned()).filter(|manager| names.contains(manager)).collect()
    }

    /// The payload, plus the ceded fields that this one apply must carry and then cede again.
    fn payload_with_seeds(self, live: &Value, ours: &FieldSet) -> Arc<Value> {
        let desired = self.desired;
        let mut payload = desired.payload.clone();
        for path in desired.absent_seeds(live) {
            path.copy(desired.creation(), Arc::make_mut(&mut payload));
        }
        // When we drop our last field of a map, the server drops the map, with the unowned fields in it.
        let is_dropped =
            |path: &FieldPath| !desired.ceded.iter().any(|ceded| path.is_within(ceded) || ceded.is_within(path));
        for path in desired.ceded.iter().filter(|path| path.get(live).is_some()) {
            let enclosing = path.first_missing(&desired.payload);
            if enclosing
                .is_some_and(|enclosing| ours.iter().any(|owned| owned.is_within(&enclosing) && is_dropped(owned)))
            {
                path.copy(live, Arc::make_mut(&mut payload));
            }
        }
        payload
    }

    /// What an apply of `payload` would leave after this handover, without the server's defaults.
    pub(super) fn estimate(self, live: &Value, payload: &Value, handover: &Handover) -> Value {
        let mut handed_over = Value::Null;
        handed_over.put(&["metadata", "managedFields"], handover.managed_fields(live, &self.desired.manager, payload));
        let (ours, others): (Vec<_>, Vec<_>) =
            owners(&handed_over).partition(|owner| owner.is_applier(&self.desired.manager));
        let fields = |owners: Vec<Owner<'_>>| owners.into_iter().flat_map(|owner| owner.fields()).collect();
        let mut result = live.clone();
        drop_fields(&mut result, &fields(ours), &fields(others), payload);
        overlay(&mut result, payload, &ListKeys::learn(live));
        result
    }

    /// Has the server check and default a result that no single apply could be asked for.
    pub(super) async fn try_out(self, live: &Value, result: &Value) -> Result<Answer> {
        let desired = self.desired;
        let patch = merge_patch(live, result);
        self.ask(self.api.patch(&desired.collection, (&desired.id.name, &patch), &desired.manager, Commit::DryRun))
            .await
    }

    /// The fewest fields, left by defaults or added by hand, without which the server takes a result that it has found
    /// invalid. `result_without` leaves such fields out.
    pub(super) async fn find_collisions(
        self,
        holders: &Holders<'_>,
        (answer, result): (&Answer, &Value),
        result_without: impl Fn(&[FieldPath]) -> Value,
    ) -> Result<Option<(Vec<FieldPath>, Value)>> {
        let live = holders.live;
        let is_invalid = |refusal: &Refusal| {
            refusal.code == 422 && immutable_fields(&self.desired.id, refusal, live, result).is_empty()
        };
        if !matches!(answer, Answer::Refused(refusal) if is_invalid(refusal)) {
            return Ok(None);
        }
        let without = async |claim: &[FieldPath]| {
            Ok(match self.try_out(live, &result_without(claim)).await? {
                Answer::Admitted(object) => Some(object),
                _ => None,
            })
        };
        let mut claim = conflicts::suspects(self.terms, self.desired, live);
        if self.desired.policy.role == Role::Own {
            claim.extend(blocks::removed(holders).into_keys());
        }
        if claim.is_empty() {
            return Ok(None);
        }
        let Some(mut admitted) = without(&claim).await? else { return Ok(None) };
        for index in (0..claim.len()).rev() {
            let spared = claim.remove(index);
            match without(&claim).await? {
                Some(object) => admitted = object,
                None => claim.insert(index, spared),
            }
        }
        Ok(Some((claim, admitted)))
    }
}
