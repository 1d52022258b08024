//! Whether a successor and a holder would really be in each other's way. For most things only the cluster can tell.

use serde_json::Value;
use towline_render::{Diagnostic, ObjectId};

use super::parties::{Demand, Party, blames};
use super::room::{is_short, share_address};
use super::things::{Thing, held_by};
use crate::cluster::{Api, Collection, Filter, Resource};
use crate::object::Meta;
use crate::plan::write::Write;
use crate::report::{Obstacle, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Certainty {
    /// It depends on the nodes that the pods get.
    Likely,
    Sure,
}

pub(super) struct Collisions<'a> {
    api: &'a Api,
    parties: &'a [Party],
    /// Read at most once. The inner `None` is for an account that may not list them.
    nodes: Option<Option<Vec<Value>>>,
}

impl<'a> Collisions<'a> {
    pub fn new(api: &'a Api, parties: &'a [Party]) -> Self {
        Self { api, parties, nodes: None }
    }

    /// Those of one successor's demands that collide, each with the holders that are in its way.
    pub async fn find(&mut self, write: &mut Write, demands: &[Demand]) -> Result<Vec<(Demand, Certainty)>> {
        let (parties, mut found) = (self.parties, Vec::new());
        let holders = || demands.iter().flat_map(|demand| &demand.holders).map(|holder| &parties[*holder].id);
        let mut refusals = write.decision.blockers.iter().flat_map(|blocker| &blocker.diagnostic.details);
        // Without a controller that refuses it, a route may be there twice.
        let is_refused = refusals.any(|refusal| blames(refusal, holders()));
        for Demand { successor, thing, holders } in demands {
            let mut holders = holders.clone();
            let certainty = match thing {
                Thing::ClusterIp(address) if holders.is_empty() => {
                    self.require_free(write, thing, address).await;
                    None
                }
                _ if holders.is_empty() => None,
                Thing::NodePort(_) | Thing::ClusterIp(_) => Some(Certainty::Sure),
                Thing::Route { .. } => is_refused.then_some(Certainty::Sure),
                Thing::Claim(claim) => self.of_claim(claim).await?,
                Thing::HostPort { .. } => {
                    let workload = |holder: &usize| (&parties[*holder].id, &parties[*holder].live);
                    let new = (&write.desired.id, &**write.desired.creation());
                    holders.retain(|holder| share_address(thing, new, workload(holder)));
                    let old: Vec<_> = holders.iter().map(workload).collect();
                    let collides = !old.is_empty() && self.nodes().await.is_none_or(|nodes| is_short(nodes, new, &old));
                    collides.then_some(Certainty::Likely)
                }
            };
            found.extend(certainty.map(|one| (Demand { successor: *successor, thing: thing.clone(), holders }, one)));
        }
        Ok(found)
    }

    async fn of_claim(&self, id: &ObjectId) -> Result<Option<Certainty>> {
        let claim = match self.api.get(&Collection::claims(id.namespace.as_deref()), &id.name).await {
            Err(error) if error.is_forbidden() => None,
            result => result?,
        };
        Ok(claim.and_then(|claim| match claim["spec"]["accessModes"].items() {
            [mode] if mode == "ReadWriteOncePod" => Some(Certainty::Sure),
            modes => modes.iter().all(|mode| mode == "ReadWriteOnce").then_some(Certainty::Likely),
        }))
    }

    async fn nodes(&mut self) -> Option<&[Value]> {
        if self.nodes.is_none() {
            let nodes = Resource::built_in("v1", "Node", "nodes", false).within(None);
            self.nodes = Some(self.api.list_if_possible(&nodes, &Filter::default()).await);
        }
        self.nodes.as_ref()?.as_deref()
    }

    /// A dry run does not notice that an address is in use.
    async fn require_free(&self, write: &mut Write, thing: &Thing, address: &str) {
        let (desired, services) = (&write.desired, write.desired.collection.resource.within(None));
        let found = self.api.list_if_possible(&services, &Filter::field("spec.clusterIP", address)).await;
        for service in found.iter().flatten().filter(|service| held_by(&desired.id, service).contains(thing)) {
            let (thing, name) = (thing.describe(!desired.origin.secret_fields.is_empty()), service.name());
            let holder = format!("Service/{name} in namespace {}", service.meta("namespace"));
            let diagnostic = Diagnostic::new(format!("{} needs {thing}, which {holder} holds", desired.id));
            let diagnostic = diagnostic.hint("give it another, or leave `clusterIP` out");
            write.decision.blockers.push(desired.blocker(Obstacle::Refused, diagnostic));
        }
    }
}
