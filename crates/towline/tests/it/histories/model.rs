//! Where each command must lead, worked out from the commands before it and never from the product's record.
//!
//! From outside one cannot always tell what a run has recorded: one that is killed may have got no further than the
//! lock, or may have been done. So the model keeps every past that fits, and a run is wrong only if it fits none.

use std::collections::BTreeSet;

use super::app::{ALL, State, is_kept};
use super::oracle::Observation;
use super::step::Command;

/// How a run has ended.
pub struct Ending {
    pub succeeded: bool,
    /// It has sent a write for one of the app's objects, which it may only do once it has made a revision.
    pub wrote: bool,
    /// It was cut off or crossed, so it need not succeed.
    pub was_hindered: bool,
    /// It was killed or ran out of time, so it may have been done without knowing.
    pub ended_abruptly: bool,
}

pub struct Model {
    pasts: BTreeSet<Past>,
}

impl Model {
    pub fn new() -> Self {
        Self { pasts: [Past::default()].into() }
    }

    /// Takes in a run, or says why no past explains it.
    pub fn advance(&mut self, command: &Command, ending: &Ending, seen: &Observation<'_>) -> Result<(), String> {
        let (mut next, mut objections) = (BTreeSet::new(), BTreeSet::new());
        for past in &self.pasts {
            let goals = past.goals(command);
            if goals.is_empty() && (ending.succeeded || ending.wrote) {
                objections.insert("it went ahead with no revision to go back to".to_owned());
            } else if goals.is_empty() {
                next.insert(past.clone());
            }
            for goal in goals {
                match past.explain(command, &goal, ending, seen) {
                    Ok(pasts) => next.extend(pasts),
                    Err(objection) => drop(objections.insert(objection)),
                }
            }
        }
        self.pasts = next;
        if self.pasts.is_empty() { Err(Vec::from_iter(objections).join("; or ")) } else { Ok(()) }
    }
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Past {
    revisions: Vec<Revision>,
    /// Each object as the last successful run that covered it left it.
    proven: State,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Revision {
    command: Command,
    goal: State,
    /// The whole app: the goal, and outside its scope what the revision before held.
    holds: State,
    /// If it has succeeded, what was proven by then.
    proven: Option<State>,
}

impl Revision {
    fn is_good(&self) -> bool {
        self.proven.is_some() && !matches!(self.command, Command::Delete { .. })
    }

    /// What a failed run has changed goes back to before it. What one has added or dropped may be there or not.
    fn restored(&self) -> Vec<State> {
        let proven = self.proven.clone().unwrap_or_default();
        let mut states = vec![proven.clone()];
        for target in ALL.into_iter().filter(|target| self.holds.contains_key(target) != proven.contains_key(target)) {
            let others: Vec<_> = states.iter().map(|state| overlay(state, &self.holds, &[target])).collect();
            states.extend(others);
        }
        states
    }
}

impl Past {
    /// The states that the command may aim at. None if it must refuse.
    fn goals(&self, command: &Command) -> Vec<State> {
        match command {
            Command::Apply { state, .. } => vec![state.clone()],
            Command::Delete { .. } => vec![State::new()],
            Command::RollbackToFirst => self.revisions.iter().take(1).map(|first| first.holds.clone()).collect(),
            Command::Rollback { .. } => {
                let last_good = self.revisions.iter().rev().skip(1).find(|revision| revision.is_good());
                let mut goals = last_good.map(Revision::restored).unwrap_or_default();
                if let Some(earlier) =
                    self.revisions.last().filter(|last| matches!(last.command, Command::Rollback { .. }))
                {
                    goals = vec![earlier.goal.clone()];
                }
                goals
            }
        }
    }

    /// The pasts that follow if the run had this goal.
    fn explain(
        &self,
        command: &Command,
        goal: &State,
        ending: &Ending,
        seen: &Observation<'_>,
    ) -> Result<Vec<Self>, String> {
        let reached = seen.has_reached(goal);
        if ending.succeeded {
            reached.map_err(|difference| format!("exit 0, but {difference}"))?;
            return Ok(self.after_success(command, goal, ending.wrote));
        }
        if !ending.was_hindered && !seen.has_obstacle(goal) && !self.may_refuse(command, goal) {
            return Err(format!("it failed with nothing in the way of {goal:?}"));
        }
        let mut pasts = vec![self.with_revision(command, goal, false)];
        pasts.extend((!ending.wrote).then(|| self.clone()));
        // A delete may fail while it removes the record, and then has nowhere to say so.
        if reached.is_ok() && (ending.ended_abruptly || *command == Command::Delete { only: None }) {
            pasts.extend(self.after_success(command, goal, ending.wrote));
        }
        Ok(pasts)
    }

    /// It names an app or a target that is not there.
    fn may_refuse(&self, command: &Command, goal: &State) -> bool {
        let holds = |target| self.revisions.last().is_some_and(|last| last.holds.contains_key(target));
        match command {
            Command::Delete { only: None } => self.revisions.is_empty(),
            Command::Delete { only: Some(target) } => !holds(target),
            Command::Rollback { only: Some(target) } => !goal.contains_key(target),
            _ => false,
        }
    }

    fn after_success(&self, command: &Command, goal: &State, wrote: bool) -> Vec<Self> {
        let recorded = self.with_revision(command, goal, true);
        if *command == (Command::Delete { only: None }) {
            let keeps = self.revisions.iter().any(|revision| revision.holds.keys().any(|target| is_kept(target)));
            return [Self::default()].into_iter().chain(keeps.then_some(recorded)).collect();
        }
        let Some(last) = self.revisions.last().filter(|_| !wrote) else { return vec![recorded] };
        match (last.command == *command, &last.proven) {
            (true, None) => vec![recorded],
            (true, Some(_)) if !command.is_rollback() => vec![self.clone()],
            _ => vec![recorded, self.clone()],
        }
    }

    fn with_revision(&self, command: &Command, goal: &State, succeeded: bool) -> Self {
        let (mut next, scope) = (self.clone(), command.scope());
        let held = self.revisions.last().map(|last| last.holds.clone()).unwrap_or_default();
        if succeeded {
            next.proven = overlay(&self.proven, goal, &scope);
        }
        next.revisions.push(Revision {
            command: command.clone(),
            goal: goal.clone(),
            holds: overlay(&held, goal, &scope),
            proven: succeeded.then(|| next.proven.clone()),
        });
        next
    }
}

/// `top` within the scope, and `base` outside it.
fn overlay(base: &State, top: &State, scope: &[&str]) -> State {
    let pick = |target| Some((target, *if scope.contains(&target) { top } else { base }.get(target)?));
    ALL.into_iter().filter_map(pick).collect()
}
