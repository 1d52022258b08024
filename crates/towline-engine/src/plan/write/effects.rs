//! What a valid update would set off, or fail to.

use serde_json::Value;
use towline_render::Diagnostic;

use super::decide::{Decision, Planner};
use super::old_pods::{config_keys, is_config};
use crate::guard;
use crate::object::{Meta, kinds};
use crate::report::Obstacle;

impl Planner<'_> {
    pub(super) fn check_effects(self, live: &Value, predicted: &Value, decision: &mut Decision) {
        let desired = self.desired;
        if live["spec"]["replicas"].count() != predicted["spec"]["replicas"].count()
            && desired.autoscaler.is_none()
            && desired.was_autoscaled()
        {
            let remark = "no autoscaler targets it any more, so the replica count is taken back";
            decision.change.remark(remark);
        }
        self.check_scaling(live, predicted, decision);
        let has_new_template = live["spec"]["template"] != predicted["spec"]["template"];
        let is_paused = predicted["spec"]["paused"] == true && desired.payload["spec"]["paused"] != true;
        if is_config(&desired.id) {
            decision.removed_keys = &config_keys(live) - &config_keys(predicted);
        }
        let has_pods = live["status"]["replicas"].count() > 0 && predicted["spec"]["replicas"] != 0;
        match desired.id.group_kind() {
            kinds::DEPLOYMENT if has_new_template && is_paused => {
                let message =
                    format!("{} has been paused by somebody else, so its new pods would not start", desired.id);
                decision.blockers.push(desired.blocker(Obstacle::Paused, Diagnostic::new(message)));
            }
            kinds::REPLICA_SET | kinds::REPLICATION_CONTROLLER if has_new_template && has_pods => {
                decision.change.remark("its running pods keep the old template until they are deleted");
            }
            kinds::POD if kinds::has_ended(live) && live["spec"]["containers"] != predicted["spec"]["containers"] => {
                decision.change.remark("it has ended, so its new image does not run until it is recreated");
            }
            _ => {}
        }
    }

    pub(super) fn check_scaling(self, live: &Value, predicted: &Value, decision: &mut Decision) {
        let desired = self.desired;
        if !self.terms.options.allow_data_loss.covers(&desired.id) {
            let loss = guard::lost_by_scaling(&desired.id, live, predicted);
            decision.blockers.extend(loss.map(|loss| desired.blocker(Obstacle::DataLoss, loss)));
        }
    }
}
