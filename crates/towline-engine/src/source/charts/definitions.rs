//! The APIs that a chart sees: the cluster's, and those of its `crds/`, which Helm installs before it renders.

use std::borrow::Borrow;
use std::collections::BTreeSet;

use futures::future::join_all;
use serde_json::Value;

use super::helm::{Helm, Template};
use super::random::count_differences;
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

/// Whether the chart renders to anything else for its pending APIs, beyond what is random.
pub(super) async fn asks_for_pending_apis(template: &Template<'_>) -> bool {
    let without = Template { pending_apis: Vec::new(), ..template.clone() };
    let renders = [template, &without, &without].map(|template| template.try_render(&Helm::Offline));
    let [Some(with), Some(one), Some(other)] = &join_all(renders).await[..] else { return true };
    count_differences(&one.objects, &with.objects) > count_differences(&one.objects, &other.objects)
}
