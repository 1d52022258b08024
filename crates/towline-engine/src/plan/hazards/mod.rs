//! What the server would accept, and would still end in an outage or a stuck rollout.
//!
//! Each hazard is a pure function of a [`Transition`]. What one looks up and the transition does not have yet is read
//! from the cluster, and then all are judged again. So a plan reads only what its change gives reason to.

mod admission;
mod availability;
mod claims;
mod fetch;
mod gaps;
mod placement;
mod pods;
mod quota;
mod references;
mod routes;
mod services;
mod still_used;
mod transition;

use std::collections::BTreeMap;

use regex::Regex;
use serde_json::Value;
use towline_render::internal::spelling;
use towline_render::{Diagnostic, ObjectId};

use self::transition::Transition;
use super::other_work::OtherWork;
use super::read::{Desired, Input, Live};
use super::write::Write;
use crate::report::{Blocker, Findings, HIDDEN, Hazard, Obstacle, Result};

const HAZARDS: [fn(&Transition) -> Vec<Hazard>; 17] = [
    admission::pod_refused,
    quota::quota,
    claims::claim_in_use,
    placement::anti_affinity,
    placement::host_port,
    placement::no_node,
    services::no_pods,
    services::no_port,
    gaps::traffic_gap,
    services::foreign_pods,
    routes::no_backend,
    routes::route_collision,
    references::missing_reference,
    still_used::still_used,
    availability::replica_drop,
    availability::downtime,
    availability::blocked_drain,
];

#[derive(Default)]
pub(super) struct Foreseen {
    pub hazards: Vec<Hazard>,
    /// Pairs of an object and a workload that it must wait for, where that averts one.
    pub waits: Vec<(ObjectId, ObjectId)>,
    pub findings: Findings,
}

pub(super) async fn find_hazards(
    input: &Input<'_>,
    live: &Live,
    writes: &[Write],
    others: OtherWork<'_>,
    canary_pods: BTreeMap<ObjectId, u64>,
) -> Result<Foreseen> {
    let Some(mut transition) = Transition::new(input, live, writes, others) else { return Ok(Default::default()) };
    transition.canary_pods = canary_pods;
    let (mut hazards, blockers, waits) = loop {
        let hazards: Vec<_> = HAZARDS.iter().flat_map(|find| find(&transition)).collect();
        let found = (hazards, references::missing_from_description(&transition), gaps::waits(&transition));
        let questions = transition.take_questions();
        if questions.is_empty() {
            break found;
        }
        let answers = fetch::answer(input, questions).await?;
        transition.learn(answers);
    };
    let mut findings = Findings { blockers, warnings: Vec::from_iter(unchecked(&transition)) };
    hazards.sort_by_key(|hazard| (hazard.certainty, hazard.name));
    for hazard in &mut hazards {
        let (declared, diagnostic) =
            (Vec::from_iter(hazard.objects.iter().filter_map(|id| transition.declared(id))), &mut hazard.diagnostic);
        diagnostic.place = declared.iter().find_map(|desired| desired.origin.place.clone());
        for text in diagnostic.details.iter_mut().chain(&mut diagnostic.hint).chain([&mut diagnostic.message]) {
            *text = without_secret_fields(input.api.events.redactor.scrub(text), &declared);
        }
        hazard.allowed = input.options.allow_hazards.contains(&hazard.name);
        findings.blockers.extend(hazard.objects.first().filter(|_| hazard.stops()).map(|object| Blocker {
            object: object.clone(),
            obstacle: Obstacle::Hazard { hazard: hazard.name },
            diagnostic: hazard.diagnostic.clone(),
        }));
    }
    Ok(Foreseen { hazards, waits, findings })
}

/// Hazards quote labels, hosts and ports. A search by text spares short secrets, and those are known here by their fields.
fn without_secret_fields(mut text: String, objects: &[&Desired]) -> String {
    for desired in objects.iter().filter(|desired| !desired.origin.secret_fields.is_empty()) {
        desired.origin.secret_fields.each(&mut Value::clone(desired.creation()), &mut |value| {
            let word = Some(spelling(value)).filter(|word| word.contains(char::is_alphanumeric));
            if let Some(Ok(word)) = word
                .map(|word| Regex::new(&format!(r"(?-u:\b{{start-half}}){}(?-u:\b{{end-half}})", regex::escape(&word))))
            {
                text = word.replace_all(&text, HIDDEN).into();
            }
        });
    }
    text
}

fn unchecked(transition: &Transition) -> Option<Diagnostic> {
    let refused = Vec::from_iter(transition.refused());
    (!refused.is_empty()).then(|| {
        Diagnostic::new(format!("some hazards were not checked, since Towline could not {}", refused.join(", ")))
    })
}
