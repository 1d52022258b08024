//! Entries of `managedFields` that name an old API version. The server converts the object to each at every write.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use towline_render::Method;

use super::decide::Planner;
use crate::cluster::{Discovery, Resource};
use crate::object::{Meta, kinds, owners};
use crate::plan::read::Desired;

/// The API versions in which each declared kind is served once the run has written its CRDs.
pub(crate) struct Served(BTreeMap<(String, String), BTreeSet<String>>);

impl Served {
    pub fn new(discovery: &Discovery, declared: &[Desired]) -> Self {
        let used: BTreeSet<_> = declared.iter().map(|one| one.id.group_kind()).collect();
        let mut served: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for resource in discovery.resources().filter(|one| used.contains(&(&one.group, &one.kind))) {
            served.entry((resource.group.clone(), resource.kind.clone())).or_default().insert(resource.api_version());
        }
        for crd in declared.iter().filter(|one| one.id.group_kind() == kinds::CRD) {
            let (group, kind) = kinds::defined_kind(&crd.payload);
            let versions = Resource::defined_by(&crd.payload).map(|resource| resource.api_version());
            served.insert((group.into(), kind.into()), versions.collect());
        }
        Self(served)
    }
}

impl Planner<'_> {
    /// The versions that entries name and that nobody can write in any more. Once a CRD has dropped one, an apply
    /// fails, and any other write loses all entries.
    pub(super) fn unserved_versions(self, live: &Value) -> BTreeSet<String> {
        let id = &self.desired.id;
        let named = live["metadata"]["managedFields"].items().iter().filter_map(|entry| entry["apiVersion"].as_str());
        let is_served = |version: &str| {
            self.terms.served.0.get(&(id.group.clone(), id.kind.clone())).is_none_or(|all| all.contains(version))
        };
        named.filter(|version| live["apiVersion"] != *version && !is_served(version)).map(Into::into).collect()
    }

    /// The declaration has moved to another version, which only an apply tells the server.
    pub(super) fn has_moved_version(self, live: &Value) -> bool {
        let desired = self.desired;
        desired.policy.method == Method::Server
            && owners(live).any(|owner| owner.is_applier(&desired.manager) && live["apiVersion"] != owner.api_version())
    }
}
