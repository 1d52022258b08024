//! Helm charts as data: what is asked of `helm`, what it answered, and what its annotations mean.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::secrecy::{SecretTexts, Suspect, Swap};
use crate::{Diagnostic, Place, Secret};

/// One chart to be rendered.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
#[doc(hidden)]
pub struct ChartRequest {
    /// The name in the description, and the key of the answer in [`Facts::charts`](crate::Facts::charts).
    pub name: String,
    pub source: ChartSource,
    pub release: String,
    pub namespace: String,
    /// The values files and the values, merged.
    pub values: Secret<Value>,
    /// Those of the values that `--set` gave as integers.
    pub integers: Vec<Integer>,
    /// Whether the definitions in `crds/` are among its objects.
    pub crds: bool,
    pub swaps: Swaps,
    pub place: Place,
}

/// A values file cannot carry an integer: Helm reads its numbers as floating point, and prints 1234567 as
/// `1.234567e+06`.
#[derive(Clone, PartialEq, Eq)]
pub struct Integer {
    /// Where it is among the values.
    pub pointer: String,
    /// The same in the form that Helm's `--set` takes.
    pub path: String,
}

/// Stand-ins for a chart's secret values.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Swaps {
    pub texts: Vec<Swap>,
    pub flags: Vec<Swap>,
    /// For the values that are made from inputs, which become secret if the chart puts them into a Secret.
    pub suspects: Vec<(Swap, Vec<Suspect>)>,
}

/// What depends on secrets in a chart's output.
#[derive(Clone, Default)]
pub struct ChartSecrets {
    /// The objects with every such field changed. `None` if there is no such field.
    pub objects: Option<Vec<Value>>,
    /// The forms that the chart has given to secret values.
    pub texts: SecretTexts,
    /// The inputs that it puts into a Secret.
    pub inputs: BTreeSet<String>,
    /// The pointers of the values that counted as secret.
    pub examined: BTreeSet<String>,
}

/// Leaves out the values.
impl std::fmt::Debug for ChartRequest {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ChartRequest").field("name", &self.name).field("source", &self.source).finish_non_exhaustive()
    }
}

/// Where a chart is to be had.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(hidden)]
pub enum ChartSource {
    /// A folder or an archive.
    Local(PathBuf),
    #[non_exhaustive]
    Remote {
        /// An `oci://` reference, or a name in `repo`.
        chart: String,
        /// A URL, or a name that `helm repo add` has given to one.
        repo: Option<String>,
        /// A version or a range.
        version: Option<String>,
        /// The file that pins it.
        lock: PathBuf,
    },
}

/// What a chart rendered to.
#[derive(Clone)]
#[non_exhaustive]
#[doc(hidden)]
pub struct ChartOutput {
    pub release: Release,
    pub objects: Vec<Value>,
    /// The path of each object's template, where it is known.
    pub templates: Vec<Option<String>>,
    pub notes: Option<String>,
    pub warnings: Vec<Diagnostic>,
    /// The text of the fields that differ from one render to the next.
    pub generated: Vec<String>,
    pub secrets: ChartSecrets,
}

impl ChartOutput {
    pub fn new(release: Release, objects: Vec<Value>, warnings: Vec<Diagnostic>) -> Self {
        let (generated, secrets, templates, notes) = Default::default();
        Self { release, objects, templates, notes, warnings, generated, secrets }
    }
}

/// The render of a chart that an object came from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Release {
    /// What the templates were given as `.Release.Name`.
    pub name: String,
    /// What the templates were given as `.Release.Namespace`.
    pub namespace: String,
    /// A digest of the chart and its values.
    #[doc(hidden)]
    pub inputs: String,
    /// What the templates were given as `.Release.IsUpgrade`.
    pub is_upgrade: bool,
    /// What the templates were given as `.Release.Revision`.
    #[serde(skip_serializing_if = "is_first")]
    pub revision: u64,
}

impl Default for Release {
    fn default() -> Self {
        Self { name: String::new(), namespace: String::new(), inputs: String::new(), is_upgrade: false, revision: 1 }
    }
}

fn is_first(revision: &u64) -> bool {
    *revision == 1
}

/// A Helm hook: an object that is created at certain moments of a delivery, and is no part of the app between them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Hook {
    /// The moments at which it runs, from `helm.sh/hook`.
    pub events: Vec<HookEvent>,
    /// From `helm.sh/hook-weight`. Of the hooks of one event, the lowest weight runs first.
    pub weight: i64,
    /// Whether the object is deleted once it has succeeded, as `hook-succeeded` asks.
    pub delete_on_success: bool,
    /// Whether the object is deleted once it has failed, as `hook-failed` asks.
    pub delete_on_failure: bool,
}

/// A moment at which hooks run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum HookEvent {
    /// Before the chart's objects are first created.
    PreInstall,
    /// Before an installed chart's objects are updated.
    PreUpgrade,
    /// Before the chart's objects are returned to an earlier revision.
    PreRollback,
    /// After the chart's objects are first created.
    PostInstall,
    /// After an installed chart's objects are updated.
    PostUpgrade,
    /// After the chart's objects are returned to an earlier revision.
    PostRollback,
    /// Only when the chart's tests are asked for.
    Test,
    /// Before the chart's objects are deleted.
    PreDelete,
    /// After the chart's objects are deleted.
    PostDelete,
}

const EVENTS: [(&str, HookEvent); 10] = [
    ("pre-install", HookEvent::PreInstall),
    ("pre-upgrade", HookEvent::PreUpgrade),
    ("pre-rollback", HookEvent::PreRollback),
    ("post-install", HookEvent::PostInstall),
    ("post-upgrade", HookEvent::PostUpgrade),
    ("post-rollback", HookEvent::PostRollback),
    ("test", HookEvent::Test),
    ("test-success", HookEvent::Test),
    ("pre-delete", HookEvent::PreDelete),
    ("post-delete", HookEvent::PostDelete),
];

/// Prints Helm's word for it.
impl std::fmt::Display for HookEvent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(EVENTS.iter().find(|(_, event)| event == self).map_or("", |(word, _)| word))
    }
}

impl Hook {
    /// Reads Helm's annotations. An unknown event makes no hook: Helm drops such a template itself, so the object
    /// comes from `crds/`, where annotations mean nothing.
    #[doc(hidden)]
    pub fn of(object: &Value) -> Option<Self> {
        let annotation = |key: &str| object["metadata"]["annotations"][key].as_str();
        let words = |text: &str| text.split(',').map(|word| word.trim().to_lowercase()).collect::<Vec<_>>();
        let events = annotation("helm.sh/hook")?;
        let event = |word: String| EVENTS.iter().find(|(known, _)| *known == word).map(|(_, event)| *event);
        let policies = words(annotation("helm.sh/hook-delete-policy").unwrap_or_default());
        Some(Self {
            events: words(events).into_iter().map(event).collect::<Option<_>>()?,
            // Helm takes a weight that is no number for zero.
            weight: annotation("helm.sh/hook-weight").and_then(|weight| weight.parse().ok()).unwrap_or(0),
            delete_on_success: policies.iter().any(|policy| policy == "hook-succeeded"),
            delete_on_failure: policies.iter().any(|policy| policy == "hook-failed"),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn hook_annotations_are_read_as_helm_reads_them() {
        let of = |annotations| Hook::of(&json!({"metadata": {"annotations": annotations}}));
        let hook = of(json!({
            "helm.sh/hook": "Pre-Install, test-success",
            "helm.sh/hook-weight": "-5",
            "helm.sh/hook-delete-policy": "before-hook-creation, hook-failed",
        }));
        let events = vec![HookEvent::PreInstall, HookEvent::Test];
        assert_eq!(hook, Some(Hook { events, weight: -5, delete_on_success: false, delete_on_failure: true }));
        assert_eq!(of(json!({"helm.sh/hook": "crd-install"})), None);
        assert_eq!(of(json!({})), None);
    }
}
