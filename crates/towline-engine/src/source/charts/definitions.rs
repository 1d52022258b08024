//! The APIs that a chart sees: the cluster's, and those of its `crds/`, which Helm installs before it renders.

use std::borrow::Borrow;
use std::collections::BTreeSet;

use serde_json::Value;

use super::helm::{Helm, Template};
use crate::cluster::{Discovery, Resource};
use crate::object::{Meta, kinds};
use crate::report::Error;

/// As `.Capabilities.APIVersions` has them.
pub(super) fn api_names(resources: impl Iterator<Item = impl Borrow<Resource>>) -> Vec<String> {
    let names = resources.flat_map(|resource| {
        let (version, kind) = (resource.borrow().api_version(), &resource.borrow().kind);
        [format!("{version}/{kind}"), version]
    });
    names.collect::<BTreeSet<_>>().into_iter().collect()
}

/// The APIs in `crds/` that are not served yet. `objects` are what `template` renders to.
pub(super) async fn pending_apis(
    discovery: &Discovery,
    objects: &[Value],
    helm: &Helm,
    template: &Template<'_>,
) -> Result<Vec<String>, Error> {
    let is_definition = |object: &&Value| object["kind"] == kinds::CRD.1;
    let is_unserved = |kind: &Resource| !discovery.serves(&kind.api_version(), &kind.kind);
    let mut unserved: Vec<_> = objects
        .iter()
        .filter(is_definition)
        .filter(|crd| Resource::defined_by(crd).any(|kind| is_unserved(&kind)))
        .collect();
    if !unserved.is_empty() {
        // A definition among the templates does not count: it may be rendered only because its API is missing.
        let (output, _) = helm.template(&Template { with_crds: false, ..template.clone() }).await?;
        let templated = template.parse(&output)?.objects;
        unserved.retain(|crd| templated.iter().filter(is_definition).all(|other| other.name() != crd.name()));
    }
    Ok(api_names(unserved.into_iter().flat_map(Resource::defined_by)))
}
