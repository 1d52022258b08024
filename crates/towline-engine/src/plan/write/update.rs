//! The plan for an object that exists and may differ from its declaration.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;
use towline_render::internal::three_way;
use towline_render::{Method, Role, Update};

use super::conflicts::{self, Contested};
use super::create::with_last_applied;
use super::decide::{Claim, Decision, Planner};
use super::dry_run::{Answer, writable};
use super::replace::immutable_fields;
use super::step::{Pin, Step};
use super::view::{visible, written_by_controllers};
use crate::cluster::{Commit, Expect};
use crate::object::{
    APP_LABEL, FieldPath, FieldSet, Handover, ListKeys, Meta, Owner, drop_fields, kinds, merge_patch, overlay, owners,
};
use crate::plan::read::seed_manager;
use crate::report::{Action, Note, Refusal, Result};

/// The managers under which deploy tools write. On adoption, what they declared becomes ours to keep or drop.
const DEPLOY_TOOLS: [&str; 8] = [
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
struct Attempt {
    answer: Answer,
    /// The result as computed here, for when the server gives none.
    estimate: Value,
    contested: Vec<Contested>,
    /// Fields that hand edits added and that must go.
    collisions: Vec<FieldPath>,
    steps: Vec<Step>,
    /// The steps are needed even if no value changes.
    changes_owners: bool,
}

impl Planner<'_> {
    /// Also says whether the server's copy had moved on from `live` when it was asked.
    pub(super) async fn update(self, live: &Value, claim: &Claim) -> Result<(Decision, bool)> {
        let desired = self.desired;
        let attempt = match desired.policy.method {
            Method::Server => self.by_apply(live, claim).await?,
            _ => self.by_overwrite(live).await?,
        };
        let mut decision = Decision::new(desired, Action::Update);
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
        if self.stops_being_headless(live) {
            predicted.pluck(&["spec", "clusterIP"]);
            immutable.push("spec.clusterIP".into());
        }
        let (before, after) = (visible(desired, live), visible(desired, &predicted));
        let differs = before != after;
        if differs {
            decision.change.diff = self.diff(Some(live), &predicted);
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

    async fn by_apply(self, live: &Value, claim: &Claim) -> Result<Attempt> {
        let (api, desired) = (self.api, self.desired);
        let mut handover = Handover { fold: self.managers_to_fold(live, claim), ..Handover::default() };
        let ours: FieldSet = owners(live)
            .filter(|owner| owner.is_applier(&desired.manager) || handover.folds(*owner))
            .flat_map(|owner| owner.fields())
            .collect();
        let owns_ceded = desired.ceded.iter().any(|ceded| ours.iter().any(|path| path.is_within(ceded)));
        (handover.cede, handover.claim) = (desired.ceded.clone(), conflicts::to_drop(self.terms, desired, live));
        let declared_before =
            live.annotation(kinds::LAST_APPLIED).is_some_and(|text| text.contains("\"imagePullPolicy\""));
        if handover.takes_over() && !declared_before {
            // Its default depends on the image's tag at creation, so having it made anew could restart adopted pods.
            let is_default = |path: &&FieldPath| {
                path.ends_with("imagePullPolicy") && path.first_missing(&desired.payload).as_ref() == Some(path)
            };
            handover.cede.extend(ours.iter().filter(is_default).cloned());
        }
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
        let mut answer = self.ask(apply(false)).await?;
        let mut contested = Vec::new();
        match &answer {
            Answer::Refused(refusal) if refusal.is_field_conflict() => {
                contested = conflicts::reported(refusal, live, &estimate);
                if !handover.takes_over() {
                    answer = self.ask(apply(true)).await?;
                }
            }
            Answer::Unchecked(_) => contested = conflicts::computed(live, &desired.payload, &estimate),
            _ => {}
        }
        contested.retain(|one| {
            one.is_through_scale || !(one.owner == desired.manager || handover.fold.contains(&one.owner))
        });
        let is_malformed = matches!(&answer, Answer::Refused(refusal) if refusal.is_schema_mismatch());
        if handover.takes_over() && !is_malformed {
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
        if let Some((claimed, admitted)) = self.find_collisions(live, (&answer, &estimate), without).await? {
            (collisions, estimate, answer) = (claimed, admitted.clone(), Answer::Admitted(admitted));
            handover.claim.extend(collisions.iter().cloned());
        }
        let changes_owners = handover.takes_over() || owns_ceded;
        let mut steps = Vec::from_iter(changes_owners.then(|| Step::Hand(handover, payload.clone())));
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
    fn managers_to_fold(self, live: &Value, claim: &Claim) -> BTreeSet<String> {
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
    fn estimate(self, live: &Value, payload: &Value, handover: &Handover) -> Value {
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
    async fn try_out(self, live: &Value, result: &Value) -> Result<Answer> {
        let desired = self.desired;
        let patch = merge_patch(live, result);
        self.ask(self.api.patch(&desired.collection, (&desired.id.name, &patch), &desired.manager, Commit::DryRun))
            .await
    }

    /// The fewest fields, left by defaults or added by hand, without which the server takes a result that it has found
    /// invalid. `result_without` leaves such fields out.
    async fn find_collisions(
        self,
        live: &Value,
        (answer, result): (&Answer, &Value),
        result_without: impl Fn(&[FieldPath]) -> Value,
    ) -> Result<Option<(Vec<FieldPath>, Value)>> {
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

    /// What the methods `client` and `replace` make of the live object.
    fn overwritten(self, live: &Value) -> Value {
        let desired = self.desired;
        let mut result = match desired.policy.method {
            Method::Client => {
                let mut last_applied: Value =
                    serde_json::from_str(live.annotation(kinds::LAST_APPLIED).unwrap_or_default()).unwrap_or_default();
                desired.ceded.iter().for_each(|path| path.remove(&mut last_applied));
                // The annotation does not know what we wrote by another method, or without saving it.
                let fold = last_applied.is_null().then(|| desired.manager.clone()).into_iter().collect();
                let handover = Handover { fold, cede: desired.ceded.clone(), ..Handover::default() };
                let is_annotated_alone =
                    !last_applied.is_null() && !owners(live).any(|owner| owner.is_applier(&desired.manager));
                let start =
                    if is_annotated_alone { live.clone() } else { self.estimate(live, &desired.payload, &handover) };
                with_last_applied(three_way(&last_applied, &desired.payload, &start), &desired.payload)
            }
            _ => {
                let mut result = (*desired.payload).clone();
                let allocated =
                    [&["spec", "storageClassName"][..], &["metadata", "ownerReferences"]].map(FieldPath::of);
                let allocated = allocated.into_iter().filter(|path| path.get(&desired.payload).is_none());
                allocated.chain(written_by_controllers(desired, live)).for_each(|path| path.copy(live, &mut result));
                result
            }
        };
        conflicts::to_drop(self.terms, desired, live).iter().for_each(|path| path.remove(&mut result));
        desired.absent_seeds(live).for_each(|path| path.copy(desired.creation(), &mut result));
        desired.ceded.iter().for_each(|path| path.copy(live, &mut result));
        if desired.is_job() && desired.policy.method == Method::Replace {
            // The server generates these once, and refuses a Job without them.
            FieldPath::of(&["spec", "selector"]).copy(live, &mut result);
            let generated = live["spec"]["template"]["metadata"]["labels"]
                .entries()
                .filter(|(key, _)| key.ends_with("controller-uid") || key.ends_with("job-name"));
            generated
                .for_each(|(key, value)| result.put(&["spec", "template", "metadata", "labels", key], value.clone()));
        }
        writable(result)
    }

    /// The result is computed here, and sent on condition that nothing has changed.
    async fn by_overwrite(self, live: &Value) -> Result<Attempt> {
        let (api, desired) = (self.api, self.desired);
        let (mut result, mut version) = (self.overwritten(live), live.version().to_owned());
        result.put(&["metadata", "resourceVersion"], live.version());
        let mut answer = loop {
            match self
                .ask(api.update(&desired.collection, (&result, &version), &desired.manager, Commit::DryRun))
                .await?
            {
                // A status update is enough for this. The reply's version shows it, and the object is then read again.
                Answer::Refused(refusal) if refusal.code == 409 => {
                    match api.get(&desired.collection, &desired.id.name).await? {
                        Some(newer) if newer.version() != version => version = newer.version().into(),
                        _ => break Answer::Refused(refusal),
                    }
                }
                answer => break answer,
            }
        };
        let mut collisions = Vec::new();
        let without = |claim: &[FieldPath]| {
            let mut rest = result.clone();
            claim.iter().for_each(|path| path.remove(&mut rest));
            rest
        };
        if desired.policy.method == Method::Client
            && let Some((claimed, admitted)) = self.find_collisions(live, (&answer, &result), without).await?
        {
            (result, answer) = (without(&claimed), Answer::Admitted(admitted));
            collisions = claimed;
        }
        let predicted = if let Answer::Admitted(object) = &answer { object } else { &result };
        let mut contested = conflicts::computed(live, &desired.payload, predicted);
        let is_ours = |owner: &String| {
            *owner == desired.manager || desired.item.as_ref().is_some_and(|item| item.written.managers.contains(owner))
        };
        // Sharing an object with classic kubectl is what `client` is for.
        contested.retain(|one| !is_ours(&one.owner) && one.owner != "kubectl-client-side-apply");
        if !self.terms.app.owns(live) {
            contested.retain(|one| !DEPLOY_TOOLS.contains(&one.owner.as_str()));
        }
        let steps = vec![Step::Update(result.clone().into())];
        // For classic kubectl, that annotation is what ownership is.
        let declared = |object: &Value| serde_json::from_str::<Value>(object.annotation(kinds::LAST_APPLIED)?).ok();
        let changes_owners = declared(live).is_some_and(|before| Some(before) != declared(&result));
        Ok(Attempt { answer, estimate: result, contested, collisions, steps, changes_owners })
    }

    /// The server keeps `clusterIP: None` without a word when a payload stops declaring it.
    fn stops_being_headless(self, live: &Value) -> bool {
        let (desired, address) = (self.desired, FieldPath::of(&["spec", "clusterIP"]));
        desired.id.group_kind() == kinds::SERVICE
            && desired.policy.role == Role::Own
            && live["spec"]["clusterIP"] == "None"
            && desired.payload["spec"]["type"] != "ExternalName"
            && address.get(desired.creation()).is_none()
            && desired.creation()["spec"]["clusterIPs"].is_null()
    }
}
