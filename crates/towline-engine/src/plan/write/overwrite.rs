//! The methods `client` and `replace`, which compute the whole object here.

use std::collections::BTreeSet;

use serde_json::Value;
use towline_render::Method;
use towline_render::internal::three_way;

use super::adapt::{Adapted, Holders};
use super::create::with_last_applied;
use super::decide::Planner;
use super::dry_run::{Answer, writable};
use super::step::Step;
use super::update::{Attempt, DEPLOY_TOOLS};
use super::view::written_by_controllers;
use super::{conflicts, derived};
use crate::cluster::Commit;
use crate::object::{FieldPath, FieldSet, Handover, ListKeys, Meta, drop_fields, kinds, overlay, owners};
use crate::report::Result;

impl Planner<'_> {
    /// What the methods `client` and `replace` make of the live object.
    fn overwritten(self, holders: &Holders<'_>, adapted: &Adapted) -> Value {
        let (desired, live) = (self.desired, holders.live);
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
                with_last_applied(three_way(&last_applied, &desired.payload, &start), &holders.planner.desired.payload)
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
        adapted.kept.iter().for_each(|path| path.copy(&desired.payload, &mut result));
        adapted.dropped.iter().chain(&derived::outdated(holders, &result)).for_each(|path| path.remove(&mut result));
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
    pub(super) async fn by_overwrite(self, holders: &Holders<'_>, adapted: &Adapted) -> Result<Attempt> {
        let (api, desired, live) = (self.api, self.desired, holders.live);
        let (mut result, mut version) = (self.overwritten(holders, adapted), live.version().to_owned());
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
            && let Some((claimed, admitted)) = self.find_collisions(holders, (&answer, &result), without).await?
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
        let unserved = self.unserved_versions(live);
        // The server drops all entries if it cannot convert the object to the version of one.
        let loses_owners = matches!(&answer, Answer::Admitted(object) if owners(object).next().is_none());
        let named = live["metadata"]["managedFields"].items().iter().map(|entry| entry["apiVersion"].text());
        let old = named.filter(|version| loses_owners && live["apiVersion"] != *version);
        let renew: BTreeSet<_> = old.map(Into::into).chain(unserved.iter().cloned()).collect();
        let renewal = (!renew.is_empty()).then(|| Handover { renew, ..Handover::default() });
        let mut steps = Vec::from_iter(renewal.map(|handover| Step::Hand(handover, desired.payload.clone())));
        steps.push(Step::Update(result.clone().into()));
        // For classic kubectl, that annotation is what ownership is.
        let declared = |object: &Value| {
            let mut declared = serde_json::from_str::<Value>(object.annotation(kinds::LAST_APPLIED)?).ok()?;
            // A replacement leaves these out of it, and an update does not.
            adapted.kept.iter().for_each(|path| path.remove(&mut declared));
            Some(declared)
        };
        let changes_owners =
            !unserved.is_empty() || declared(live).is_some_and(|before| Some(before) != declared(&result));
        if matches!(answer, Answer::Unchecked(_)) && desired.policy.method == Method::Replace {
            result = with_known_defaults(holders, result);
        }
        Ok(Attempt { answer, estimate: result, contested, collisions, steps, changes_owners })
    }
}

/// While the declaration is as we last wrote it, the other fields that we own are the server's defaults.
fn with_known_defaults(holders: &Holders<'_>, result: Value) -> Value {
    let Planner { desired, terms, .. } = holders.planner;
    if desired.item.as_ref().is_none_or(|item| item.written.payload != Some(desired.digest(&terms.key))) {
        return result;
    }
    let (ours, theirs): (FieldSet, FieldSet) =
        holders.fields().keys().cloned().partition(|path| holders.of(path).any(|owner| holders.is_ours(owner)));
    let mut defaulted = holders.live.clone();
    drop_fields(&mut defaulted, &theirs, &ours, &result);
    overlay(&mut defaulted, &result, &ListKeys::learn(holders.live));
    defaulted
}
