//! The APIs that a chart sees: the cluster's, and those of its `crds/`, which Helm installs before it renders.

use std::borrow::Borrow;
use std::collections::BTreeSet;

use serde_json::Value;
use towline_render::internal::parse_output;

use super::archive::{self, Files};
use super::helm::{Helm, Template};
use super::overlay::is_subchart;
use super::renders::Renders;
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

/// All that Helm finds in a cluster.
pub(super) fn served_names(discovery: &Discovery) -> Vec<String> {
    let names = api_names(discovery.resources().map(|resource| &**resource));
    BTreeSet::from_iter(names.into_iter().chain(discovery.other_apis().cloned())).into_iter().collect()
}

/// A quick test for [`pending_kinds`].
pub(super) fn may_have_pending_kinds(discovery: &Discovery, renders: &Renders) -> bool {
    !has_only_templates(&renders.text)
        && renders.first.objects.iter().any(|one| unserved(discovery, one).next().is_some())
}

/// The kinds in `crds/` that are not served yet. `renders` are those of `template`.
pub(super) async fn pending_kinds(
    discovery: &Discovery,
    renders: &Renders,
    helm: &Helm,
    template: &Template<'_>,
) -> Result<Vec<Resource>, Error> {
    if !may_have_pending_kinds(discovery, renders) {
        return Ok(Vec::new());
    }
    let mut definitions =
        Vec::from_iter(renders.first.objects.iter().filter(|object| unserved(discovery, object).next().is_some()));
    // A definition among the templates does not count: it may be rendered only because its API is missing.
    let (output, _) = helm.template(&Template { with_crds: false, ..template.clone() }).await?;
    let templated = template.parse(&output)?.objects;
    definitions.retain(|crd| !templated.iter().any(|other| other["kind"] == crd["kind"] && other.name() == crd.name()));
    Ok(definitions.into_iter().flat_map(|crd| unserved(discovery, crd)).collect())
}

/// Helm names each file that it prints. All names count, since a file in `crds/` may begin with such a comment itself.
fn has_only_templates(output: &str) -> bool {
    // A path alternates between a chart's name and one of its folders.
    let is_template =
        |path: &str| path.split('/').skip(1).step_by(2).find(|folder| *folder != "charts") == Some("templates");
    output.lines().filter_map(|line| line.strip_prefix("# Source: ")).all(is_template)
}

/// Whether a chart's file is in a `crds/` folder, or is an archive that may have one.
pub(super) fn may_define_kinds(name: &str) -> bool {
    name.starts_with("crds/") || (name.starts_with("charts/") && name.contains("/crds/")) || is_subchart(name)
}

/// As [`pending_kinds`] without a render, and so with those of subcharts that are disabled.
pub(super) fn possible_kinds(discovery: &Discovery, files: &Files) -> Vec<Resource> {
    let of_file = |(name, content): (&String, &Vec<u8>)| {
        if is_subchart(name) {
            return possible_kinds(discovery, &archive::unpack(content).unwrap_or_default());
        }
        let output = parse_output(&String::from_utf8_lossy(content), name).into_iter();
        output.flat_map(|output| output.documents).flat_map(|crd| Vec::from_iter(unserved(discovery, &crd))).collect()
    };
    files.iter().filter(|(name, _)| may_define_kinds(name)).flat_map(of_file).collect()
}

fn unserved(discovery: &Discovery, object: &Value) -> impl Iterator<Item = Resource> {
    let defined = (object["kind"] == kinds::CRD.1).then(|| Resource::defined_by(object));
    defined.into_iter().flatten().filter(|kind| !discovery.serves(&kind.api_version(), &kind.kind))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_of_any_crds_folder_is_no_template() {
        let output = |paths: &[&str]| String::from_iter(paths.iter().map(|path| format!("---\n# Source: {path}\n")));
        assert!(has_only_templates(&output(&["a/templates/crds/x.yaml", "a/charts/crds/templates/x.yaml"])));
        for path in ["a/crds/x.yaml", "a/crds/templates/x.yaml", "a/charts/templates/crds/x.yaml", "crds/x.yaml"] {
            assert!(!has_only_templates(&output(&[path, "a/templates/x.yaml"])), "{path}");
        }
    }
}
