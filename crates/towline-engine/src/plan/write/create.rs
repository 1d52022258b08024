//! The plan for an object that does not exist.

use std::sync::Arc;

use serde_json::{Value, json};
use towline_render::{Method, Role};

use super::adapt::Adapted;
use super::decide::{Decision, Planner};
use super::dry_run::Answer;
use super::placeholders;
use super::quota;
use super::step::{Pin, Step};
use crate::cluster::{Commit, Expect};
use crate::object::{Meta, kinds};
use crate::report::{Action, Note, Result};

impl Planner<'_> {
    /// `leaving` is an object of the same name that is still being deleted.
    pub(super) async fn create(self, leaving: Option<&Value>) -> Result<Decision> {
        // Left by a replacement that was cut off between its delete and its create.
        let Some(carried) = self.desired.item.as_ref().and_then(|item| item.written.carried.clone()) else {
            return self.create_with(leaving, None).await;
        };
        let mut adapted = Adapted::unchanged(self.desired);
        placeholders::filled(self.desired, &carried).into_iter().for_each(|path| adapted.cede(path));
        let planner = Planner { desired: &adapted.desired, ..self };
        Ok(Decision { kept: adapted.kept.clone(), ..Box::pin(planner.create_with(leaving, Some(carried))).await? })
    }

    async fn create_with(self, leaving: Option<&Value>, carried: Option<Value>) -> Result<Decision> {
        let desired = self.desired;
        let mut decision = Decision { carried, ..Decision::new(desired, Action::Create) };
        let creation = self.creation_with(decision.carried.as_ref());
        if leaving.is_some() {
            decision.steps.push(Step::AwaitGone);
            decision.change.remark("waits until the object of that name, which is being deleted, is gone");
        }
        decision.steps.extend(self.creation_steps(&creation));
        decision.change.diff = self.diff(None, &creation);
        let seeds: Vec<_> =
            desired.ceded.iter().filter(|path| path.get(&creation).is_some()).map(ToString::to_string).collect();
        if !seeds.is_empty() {
            decision.change.notes.push(Note::Seeded { fields: seeds });
        }
        self.check_creation(&creation, leaving, &mut decision).await?;
        Ok(decision)
    }

    /// The creation payload, with these values in place of the seeds.
    pub(super) fn creation_with(self, carried: Option<&Value>) -> Arc<Value> {
        let mut creation = self.desired.creation().clone();
        if let Some(carried) = carried {
            self.desired.ceded.iter().for_each(|path| path.copy(carried, Arc::make_mut(&mut creation)));
        }
        creation
    }

    pub(super) fn creation_steps(self, creation: &Arc<Value>) -> Vec<Step> {
        let desired = self.desired;
        let create = |payload, manager| Step::Create { payload, manager };
        match desired.policy.method {
            _ if desired.policy.role == Role::Provide => vec![create(creation.clone(), desired.manager.clone())],
            Method::Server if *creation == desired.payload => {
                vec![Step::Apply { payload: creation.clone(), force: false, pin: Pin::Absent }]
            }
            Method::Server => vec![
                create(creation.clone(), desired.seed_manager()),
                Step::Apply { payload: desired.payload.clone(), force: false, pin: Pin::Uid },
                Step::CedeSeeds,
            ],
            Method::Client if desired.policy.save_config => {
                vec![create(with_last_applied((**creation).clone(), &desired.payload).into(), desired.manager.clone())]
            }
            _ => vec![create(creation.clone(), desired.manager.clone())],
        }
    }

    /// Whether the server would take the object. Where the name is still taken, saying so is its last objection.
    pub async fn check_creation(
        self,
        creation: &Arc<Value>,
        leaving: Option<&Value>,
        decision: &mut Decision,
    ) -> Result<()> {
        let (api, desired) = (self.api, self.desired);
        let name_is_taken = leaving.is_some();
        let first = self.creation_steps(creation).swap_remove(0);
        let payload = first.payload().unwrap_or(creation);
        let dry_run = async {
            match first {
                Step::Apply { .. } if !name_is_taken => {
                    api.apply(
                        &desired.collection,
                        (payload, Expect::Anything),
                        (&desired.manager, true),
                        Commit::DryRun,
                    )
                    .await
                }
                _ => api.create(&desired.collection, payload, &desired.manager, Commit::DryRun).await,
            }
        };
        match self.ask(dry_run).await? {
            Answer::Admitted(_) => {}
            Answer::Unchecked(reason) => decision.change.notes.push(Note::Unchecked { reason }),
            Answer::Refused(refusal) if refusal.reason == "AlreadyExists" => {}
            Answer::Refused(refusal)
                if let Some(old) = leaving.filter(|_| refusal.exceeds_quota())
                    && quota::fits_once_gone(api, &desired.collection, old, creation).await =>
            {
                let reason = "the object that it replaces still counts against a quota".into();
                decision.change.notes.push(Note::Unchecked { reason });
            }
            // The object that is on its way out still holds its node port or its address.
            Answer::Refused(refusal)
                if name_is_taken
                    && !refusal.causes.is_empty()
                    && refusal.causes.iter().all(|cause| cause.message.contains("already allocated")) => {}
            Answer::Refused(refusal) => decision.blockers.push(self.refused(&refusal)),
        }
        Ok(())
    }
}

/// Adds the annotation in which classic `kubectl apply` keeps what was declared, in the form that kubectl writes.
pub(super) fn with_last_applied(mut object: Value, declared: &Value) -> Value {
    let mut declared = declared.clone();
    if !declared["metadata"]["annotations"].is_object() {
        declared.put(&["metadata", "annotations"], json!({}));
    }
    object.put(&["metadata", "annotations", kinds::LAST_APPLIED], format!("{declared}\n"));
    object
}
