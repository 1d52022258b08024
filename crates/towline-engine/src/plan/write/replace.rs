//! The plan for an object that must be deleted and created again.

use serde_json::{Value, json};
use towline_render::internal::Quantity;
use towline_render::{Diagnostic, ObjectId, Update};

use super::decide::{Decision, Planner};
use super::dry_run::Answer;
use super::step::{Step, propagation};
use crate::cluster::{Collection, Commit, Precondition, Propagation};
use crate::guard::{self, Guard};
use crate::object::{Meta, kinds};
use crate::report::{Action, FieldCause, Note, Obstacle, Refusal, Result};

/// The fields that a refusal calls immutable. Since this can lead to a delete, it knows only the exact words of the
/// API server's own validation: a webhook's, a policy's or a custom kind's refusal never counts.
pub(super) fn immutable_fields(id: &ObjectId, refusal: &Refusal, live: &Value, wanted: &Value) -> Vec<String> {
    if refusal.code != 422 || refusal.is_denial() || !kinds::is_built_in(&id.group) {
        return Vec::new();
    }
    let mut fields = Vec::new();
    for cause in refusal.causes.iter().filter(|cause| is_immutable(id, cause)) {
        // Some kinds blame the whole spec.
        let mutable = [
            "replicas",
            "ordinals",
            "template",
            "updateStrategy",
            "persistentVolumeClaimRetentionPolicy",
            "minReadySeconds",
            "revisionHistoryLimit",
        ];
        let changed = wanted["spec"]
            .entries()
            .filter(|(key, value)| live["spec"][key] != **value && !mutable.contains(&key.as_str()));
        let changed: Vec<_> = changed.map(|(key, _)| format!("spec.{key}")).collect();
        fields.extend(if cause.field == "spec" && !changed.is_empty() { changed } else { vec![cause.field.clone()] });
    }
    fields.dedup();
    fields
}

fn is_immutable(id: &ObjectId, cause: &FieldCause) -> bool {
    // A user's own text is quoted in the middle of a message, so only its beginning and its end are trusted.
    let forbids = |start: &str| cause.message.strip_prefix("Forbidden: ").is_some_and(|rest| rest.starts_with(start));
    let ends = |end: &str| cause.reason == "FieldValueInvalid" && cause.message.ends_with(end);
    let by_kind = match id.group_kind() {
        kinds::STATEFUL_SET => forbids("updates to statefulset spec for fields other than"),
        kinds::POD => {
            forbids("pod updates may not change fields other than")
                || forbids("pod updates may not add or remove containers")
        }
        kinds::CLAIM => forbids("spec is immutable after creation"),
        kinds::VOLUME => forbids("spec.persistentvolumesource is immutable after creation"),
        kinds::SECRET | kinds::CONFIG_MAP => forbids("field is immutable when `immutable` is set"),
        kinds::SERVICE => ends(": may not change once set"),
        (kinds::RBAC, _) => ends(": cannot change roleRef"),
        ("storage.k8s.io", "StorageClass") => forbids("updates to ") && cause.message.ends_with(" are forbidden."),
        ("scheduling.k8s.io", "PriorityClass") => forbids("may not be changed in an update"),
        _ => false,
    };
    !cause.field.is_empty() && (by_kind || ends(": field is immutable"))
}

impl Planner<'_> {
    /// Turns the decision into a replacement that keeps the live values of ceded fields.
    pub(super) async fn replace(self, live: &Value, immutable: Vec<String>, decision: &mut Decision) -> Result<()> {
        let (desired, id) = (self.desired, &self.desired.id);
        // A binding holds nothing, and one that we generated has no other way to change its role.
        let is_free = desired.is_job()
            || desired.policy.update == Update::Recreate
            || (id.group == kinds::RBAC && desired.origin.generated);
        if !is_free && !self.terms.options.allow_replace.covers(id) {
            let message = format!("{id} has to be replaced, since {} cannot be changed", immutable.join(" and "));
            decision.blockers.push(desired.blocker(Obstacle::Replace, Diagnostic::new(message)));
        }
        let keeps_pods = id.group_kind() == kinds::STATEFUL_SET
            && !immutable.is_empty()
            && live["spec"]["selector"] == desired.payload["spec"]["selector"];
        let propagation = if keeps_pods { Propagation::Orphan } else { propagation(id) };
        if !immutable.is_empty() {
            decision.change.notes.push(Note::Immutable { fields: immutable });
        }
        if let Some(guard) = self.guard(live, propagation).await? {
            let obstacle = if guard.needs_consent { Obstacle::DataLoss } else { Obstacle::Guarded };
            decision
                .blockers
                .push(desired.blocker(obstacle, Diagnostic::new(format!("{id} cannot be replaced: {}", guard.reason))));
        }
        if !desired.ceded.is_empty() {
            let mut carried = json!({});
            desired.ceded.iter().for_each(|path| path.copy(live, &mut carried));
            decision.carried = Some(carried);
        }
        if keeps_pods {
            decision.keeps_pods = true;
            decision.change.remark("its pods and claims stay");
            self.check_scaling(live, &self.creation_with(decision.carried.as_ref()), decision);
            self.grow_claims(live, decision).await?;
        }
        self.delete_and_create(live, propagation, decision).await
    }

    /// For the verb `recreate`, which seeds afresh. A guarded object is spared, for the reason given.
    pub(super) async fn recreate(self, live: &Value) -> Result<std::result::Result<Decision, String>> {
        let id = &self.desired.id;
        if kinds::is_container(id) {
            return Ok(Err("other objects would go with it".into()));
        }
        if let Some(path) =
            super::placeholders::filled(self.desired, live).first().filter(|_| super::old_pods::is_config(id))
        {
            return Ok(Err(format!("{path} is declared empty and has been filled in")));
        }
        if let Some(guard) = self.guard(live, propagation(id)).await? {
            return Ok(Err(guard.reason));
        }
        let mut decision = Decision::new(self.desired, Action::Replace);
        self.delete_and_create(live, propagation(id), &mut decision).await?;
        decision.change.diff = self.diff(None, self.desired.creation());
        Ok(Ok(decision))
    }

    pub(super) async fn rerun(self, live: &Value) -> Result<Decision> {
        let mut decision = Decision::new(self.desired, Action::Replace);
        decision.change.remark("it failed, and runs again");
        self.replace(live, Vec::new(), &mut decision).await?;
        decision.change.diff = self.diff(None, self.desired.creation());
        Ok(decision)
    }

    async fn guard(self, live: &Value, propagation: Propagation) -> Result<Option<Guard>> {
        let (id, policy) = (&self.desired.id, &self.desired.policy);
        if kinds::is_container(id) {
            return Ok(Some(Guard::firm("the objects in it would be deleted")));
        }
        let consent = &self.terms.options.allow_data_loss;
        match propagation {
            Propagation::Orphan => Ok(guard::marked_keep(policy, live)),
            _ if let Some(dependent) = self.terms.dependents.get(live.uid()) => Ok(Some(Guard::owner_of(dependent))),
            _ => guard::against_loss(self.api, id, policy, live, consent).await,
        }
    }

    /// Both halves are checked first: nothing is deleted that could not be created again.
    async fn delete_and_create(self, live: &Value, propagation: Propagation, decision: &mut Decision) -> Result<()> {
        let desired = self.desired;
        let creation = self.creation_with(decision.carried.as_ref());
        decision.change.action = Action::Replace;
        decision.steps.push(Step::Delete(propagation));
        decision.steps.extend(self.creation_steps(&creation));
        let target = (desired.id.name.as_str(), Precondition { uid: live.uid(), version: None });
        let delete = async {
            self.api
                .delete(&desired.collection, target, propagation, Commit::DryRun)
                .await
                .map(Option::unwrap_or_default)
        };
        if let Answer::Refused(refusal) = self.ask(delete).await? {
            decision.blockers.push(self.refused(&refusal));
        }
        self.check_creation(&creation, Some(live), decision).await
    }

    /// A StatefulSet's template applies only to new claims, so the existing ones are asked to grow one by one.
    async fn grow_claims(self, live: &Value, decision: &mut Decision) -> Result<()> {
        let id = &self.desired.id;
        let claims = Collection::claims(id.namespace.as_deref());
        let existing = guard::claims_of(self.api, id, live).await?;
        let size_of = |claim: &Value| {
            let size = &claim["spec"]["resources"]["requests"]["storage"];
            let text = size.as_str().map_or_else(|| size.to_string(), Into::into);
            text.parse::<Quantity>().ok().map(|amount| (amount, text))
        };
        for template in self.desired.payload["spec"]["volumeClaimTemplates"].items() {
            let Some((wanted, size)) = size_of(template) else { continue };
            for (_, claim) in existing.iter().filter(|(from, _)| from == template.name()) {
                let name = claim.name();
                match size_of(claim) {
                    Some((present, _)) if present < wanted => {}
                    Some((present, text)) if present > wanted => {
                        decision.change.remark(format!("claim {name} stays at {text}, since a claim cannot shrink"));
                        continue;
                    }
                    _ => continue,
                }
                let patch = json!({"spec": {"resources": {"requests": {"storage": size}}}});
                match self.ask(self.api.patch(&claims, (name, &patch), &self.desired.manager, Commit::DryRun)).await? {
                    Answer::Refused(refusal) => {
                        let diagnostic = Diagnostic::new(format!("claim {name} of {id} cannot grow to {size}"))
                            .detail(&refusal.message);
                        decision.blockers.push(self.desired.blocker(Obstacle::Refused, diagnostic));
                    }
                    _ => decision.change.remark(format!("claim {name} grows to {size}")),
                }
                decision.steps.push(Step::GrowClaim { name: name.into(), uid: claim.uid().into(), size: size.clone() });
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fields(group: &str, code: u16, message: &str, cause: Value) -> Vec<String> {
        let refusal = Refusal::parse(code, &json!({"message": message, "details": {"causes": [cause]}}), str::to_owned);
        immutable_fields(&ObjectId::new(group, "Deployment", None, "web"), &refusal, &Value::Null, &Value::Null)
    }

    #[test]
    fn only_the_servers_own_words_mean_immutable() {
        let cause =
            |message: &str| json!({"reason": "FieldValueInvalid", "field": "spec.selector", "message": message});
        let real = cause("Invalid value: {}: field is immutable");
        assert_eq!(fields("apps", 422, "invalid", real.clone()), ["spec.selector"]);
        assert!(fields("apps", 409, "conflict", real.clone()).is_empty());
        assert!(fields("example.com", 422, "invalid", real.clone()).is_empty());
        assert!(fields("apps", 422, "admission webhook \"x\" denied the request", real).is_empty());
        assert!(
            fields("apps", 422, "invalid", cause("Invalid value: \": field is immutable\": not a label")).is_empty()
        );
        assert!(fields("apps", 422, "invalid", json!({"message": "policy: field is immutable"})).is_empty());
    }
}
