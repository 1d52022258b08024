//! Harm that a plan foresees in a change which the server would accept.

use std::fmt;

use serde::{Deserialize, Serialize};
use towline_render::{Diagnostic, ObjectId};

/// An outage or a stuck rollout that a change would bring about.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Hazard {
    /// Which kind it is.
    pub name: HazardName,
    /// Whether the harm is sure to follow.
    pub certainty: Certainty,
    /// The options name it, so it stops nothing.
    pub allowed: bool,
    /// The object that comes to harm, then those that cause it.
    pub objects: Vec<ObjectId>,
    /// The message is the consequence, and the hint the way out.
    #[serde(flatten)]
    pub diagnostic: Diagnostic,
}

impl Hazard {
    pub(crate) fn new<'a>(
        (name, certainty): (HazardName, Certainty),
        objects: impl IntoIterator<Item = &'a ObjectId>,
        consequence: String,
        way_out: impl Into<String>,
    ) -> Self {
        let (objects, diagnostic) =
            (objects.into_iter().cloned().collect(), Diagnostic::new(consequence).hint(way_out));
        Self { name, certainty, allowed: false, objects, diagnostic }
    }

    /// Whether it keeps the plan from being delivered. It is then among the plan's blockers too.
    pub fn stops(&self) -> bool {
        self.certainty == Certainty::Certain && !self.allowed
    }
}

/// How sure a [`Hazard`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Certainty {
    /// It stops the plan, unless it is allowed.
    Certain,
    /// Something that the plan cannot see may avert it, or it may be meant.
    Likely,
}

impl Certainty {
    pub(crate) fn certain_if(is_certain: bool) -> Self {
        if is_certain { Self::Certain } else { Self::Likely }
    }
}

/// The kinds of [`Hazard`]. Each is shown and stored as its name in lower case, with hyphens.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum HazardName {
    /// Admission accepts a workload and refuses its pods.
    PodRefused,
    /// A quota has no room for the new pods.
    Quota,
    /// New pods need a claim that other pods hold.
    ClaimInUse,
    /// Pods that must be apart outnumber the places for them.
    AntiAffinity,
    /// The same for pods that bind a port of their node.
    HostPort,
    /// No node fits the pods.
    NoNode,
    /// A Service selects no pod.
    NoPods,
    /// A Service leads to a port that its pods lack.
    NoPort,
    /// A Service has no ready pod until the rollout is under way.
    TrafficGap,
    /// An Ingress or a route leads to no Service or port.
    NoBackend,
    /// Somebody else's Ingress or route has the same host and path.
    RouteCollision,
    /// A Service also selects somebody else's pods.
    ForeignPods,
    /// An object names one that will not exist.
    MissingReference,
    /// Something is removed that another object goes on using.
    StillUsed,
    /// A workload loses most of its replicas.
    ReplicaDrop,
    /// A replacement interrupts the service.
    Downtime,
    /// Disruption budgets let no pod be evicted.
    BlockedDrain,
}

impl HazardName {
    /// Every name that this version knows.
    pub const ALL: &[Self] = &[
        Self::PodRefused,
        Self::Quota,
        Self::ClaimInUse,
        Self::AntiAffinity,
        Self::HostPort,
        Self::NoNode,
        Self::NoPods,
        Self::NoPort,
        Self::TrafficGap,
        Self::NoBackend,
        Self::RouteCollision,
        Self::ForeignPods,
        Self::MissingReference,
        Self::StillUsed,
        Self::ReplicaDrop,
        Self::Downtime,
        Self::BlockedDrain,
    ];
}

impl fmt::Display for HazardName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
