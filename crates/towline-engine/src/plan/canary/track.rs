//! The label that tells stable pods from the canary's. No pod is restarted merely to get it, or to lose it.

use super::Declared;
use crate::object::{Meta, STABLE_TRACK, TRACK_LABEL, kinds};
use crate::plan::read::{Desired, Input, Live};
use crate::plan::write::{Planner, Round, Terms, Write};
use crate::report::{Action, Error};

fn label(desired: &mut Desired) {
    desired.put(&["spec", "template", "metadata", "labels", TRACK_LABEL], STABLE_TRACK);
}

/// Labels the Deployments that have the label already, and those with a canary that are new.
pub(in crate::plan) fn keep_track(input: &Input<'_>, objects: &mut [Desired], live: &Live) {
    for desired in objects.iter_mut().filter(|desired| desired.id.group_kind() == kinds::DEPLOYMENT) {
        let is_labelled = match live.objects.get(&desired.id) {
            Some(object) => {
                let has_label =
                    |live: serde_json::Value| live["spec"]["template"].label(TRACK_LABEL) == Some(STABLE_TRACK);
                object.mentions(TRACK_LABEL) && live.of(desired).is_some_and(has_label)
            }
            None => Declared::lists(input, &desired.id),
        };
        if is_labelled {
            label(desired);
        }
    }
}

/// Labels the Deployments with a canary whose pods are replaced anyway.
pub(in crate::plan) async fn start_track(
    input: &Input<'_>,
    terms: &Terms,
    live: &Live,
    writes: &mut [Write],
) -> Result<(), Error> {
    let changes = |write: &&mut Write| matches!(write.decision.change.action, Action::Update | Action::Replace);
    for write in writes.iter_mut().filter(changes).filter(|write| Declared::lists(input, &write.desired.id)) {
        let Some(before) = live.of(&write.desired) else { continue };
        let after = write.result(Some(&before));
        let template = &after["spec"]["template"];
        if template.label(TRACK_LABEL).is_none() && *template != before["spec"]["template"] {
            let mut desired = (*write.desired).clone();
            label(&mut desired);
            let planner = Planner { api: input.api, terms, desired: &desired, round: Round::First };
            write.decision = Box::pin(planner.decide(Some(before))).await?;
            write.desired = desired.into();
        }
    }
    Ok(())
}
