//! The plan for an object that the server refuses only as long as another one of the app has not let go of something.

use serde_json::Value;

use super::decide::{Decision, Planner};
use super::step::Step;
use crate::plan::read::Desired;
use crate::report::{Action, Blocker, Obstacle, Result};

impl Planner<'_> {
    /// Puts the server's answer to `without`, which does not ask for that, in the place of its first one.
    ///
    /// The server stops at its first objection, so this is also the only way to learn of any other.
    pub async fn ask_without(self, without: &Desired, live: &Value, decision: &mut Decision) -> Result<()> {
        let live = Some(live.clone()).filter(|live| !live.is_null());
        let mut other = Planner { desired: without, ..self }.decide(live).await?;
        if other.change.action == Action::Replace && decision.change.action != Action::Replace {
            other.steps.retain(|step| matches!(step, Step::Delete(_)));
            other.steps.extend(self.creation_steps(&self.creation_with(other.carried.as_ref())));
            other.change.diff = std::mem::take(&mut decision.change.diff);
            other.predicted = decision.predicted.take();
            *decision = other;
        } else {
            let is_refusal = |blocker: &Blocker| matches!(blocker.obstacle, Obstacle::Invalid | Obstacle::Refused);
            decision.blockers.retain(|blocker| !is_refusal(blocker));
            decision.blockers.extend(other.blockers.into_iter().filter(is_refusal));
        }
        Ok(())
    }
}
