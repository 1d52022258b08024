//! Which chart an object came from.

use towline_render::{ObjectId, Policy};

use super::kinds;

/// The annotations by which Helm knows the objects of a release.
pub(crate) const HELM_RELEASE: &str = "meta.helm.sh/release-name";
pub(crate) const HELM_NAMESPACE: &str = "meta.helm.sh/release-namespace";

/// A release's namespace and name.
pub(crate) type ReleaseId = (String, String);

pub(crate) fn release_of(policy: &Policy) -> Option<ReleaseId> {
    policy.release.as_ref().map(|release| (release.namespace.clone(), release.name.clone()))
}

/// Whether a hook is one that runs to an end, as opposed to one that is there for those.
pub(crate) fn runs_to_an_end(id: &ObjectId) -> bool {
    matches!(id.group_kind(), kinds::JOB | kinds::POD)
}
