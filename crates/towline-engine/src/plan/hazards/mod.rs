//! What the server would accept, and would still end in an outage or a stuck rollout.
//!
//! Each hazard is a pure function of a [`Transition`]. What one looks up and the transition does not have yet is read
//! from the cluster, and then all are judged again. So a plan reads only what its change gives reason to.

mod admission;
mod availability;
mod claims;
mod fetch;
mod placement;
mod pods;
mod quota;
mod references;
mod routes;
mod services;
mod still_used;
mod transition;

use towline_render::Diagnostic;

use self::transition::Transition;
use super::other_work::OtherWork;
use super::read::{Input, Live};
use super::write::Write;
use crate::report::{Blocker, Findings, Hazard, Obstacle, Result};

const HAZARDS: [fn(&Transition) -> Vec<Hazard>; 17] = [
    admission::pod_refused,
    quota::quota,
    claims::claim_in_use,
    placement::anti_affinity,
    placement::host_port,
    placement::no_node,
    services::no_pods,
    services::no_port,
    services::traffic_gap,
    services::foreign_pods,
    routes::no_backend,
    routes::route_collision,
    references::missing_reference,
    still_used::still_used,
    availability::replica_drop,
    availability::downtime,
    availability::blocked_drain,
];

pub(super) async fn find_hazards(
    input: &Input<'_>,
    live: &Live,
    writes: &[Write],
    others: OtherWork<'_>,
) -> Result<(Vec<Hazard>, Findings)> {
    let Some(mut transition) = Transition::new(input, live, writes, others) else { return Ok(Default::default()) };
    let (mut hazards, blockers) = loop {
        let hazards: Vec<_> = HAZARDS.iter().flat_map(|find| find(&transition)).collect();
        let found = (hazards, references::missing_from_description(&transition));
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
        let diagnostic = &mut hazard.diagnostic;
        diagnostic.place = hazard.objects.iter().find_map(|id| transition.place_of(id));
        // They quote names, hosts and ports, which may have come from a secret.
        for text in diagnostic.details.iter_mut().chain(&mut diagnostic.hint).chain([&mut diagnostic.message]) {
            *text = input.api.events.redactor.scrub(text);
        }
        hazard.allowed = input.options.allow_hazards.contains(&hazard.name);
        findings.blockers.extend(hazard.objects.first().filter(|_| hazard.stops()).map(|object| Blocker {
            object: object.clone(),
            obstacle: Obstacle::Hazard { hazard: hazard.name },
            diagnostic: hazard.diagnostic.clone(),
        }));
    }
    Ok((hazards, findings))
}

fn unchecked(transition: &Transition) -> Option<Diagnostic> {
    let refused = Vec::from_iter(transition.refused());
    (!refused.is_empty()).then(|| {
        Diagnostic::new(format!("some hazards were not checked, since Towline could not {}", refused.join(", ")))
    })
}
