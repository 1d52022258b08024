//! The result of a render: objects with their delivery policy, and the settings of the app.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use crate::canary::Canary;
use crate::check::Check;
use crate::secrecy::{SecretFields, SecretTexts, exposed};
use crate::{Diagnostic, Object, Place, Policy, Secret};

/// A whole app, ready to be planned. It holds secrets, and so does not implement `Serialize`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self", default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Bundle {
    /// The app's name, and the namespace and cluster that it goes to.
    pub header: Header,
    /// The options that hold for the whole delivery.
    pub settings: Settings,
    /// Every object with its policy, including those of others that the app only amends or provides.
    pub entries: Vec<Entry>,
    /// The programs that run during a delivery or on request.
    pub commands: Vec<Command>,
    /// The tests of the running app.
    #[serde(with = "exposed", skip_serializing_if = "has_no_checks")]
    #[doc(hidden)]
    pub checks: Secret<Vec<Check>>,
    /// How a new version is tried.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub canary: Option<Canary>,
    /// Names that stand for other names: stacks, and components for the workload that runs them.
    pub stacks: BTreeMap<String, Stack>,
    /// The value that each input had in this render, by name.
    #[serde(with = "crate::stored::inputs")]
    pub inputs: BTreeMap<String, Input>,
    /// What each chart's `NOTES.txt` says, by the chart's name, less the lines that depend on a secret.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub notes: BTreeMap<String, String>,
    /// Secret text beyond the data of its Secrets, to be hidden where a log or a message quotes it.
    #[serde(rename = "sensitive", with = "exposed")]
    #[doc(hidden)]
    pub secrets: SecretTexts,
    /// Whether the entries know their secret fields. Those of a revision in format 1 do not.
    #[doc(hidden)]
    pub is_traced: bool,
    /// Some value comes from an encrypted file, and so must not be written to a plain one.
    #[serde(skip)]
    #[doc(hidden)]
    pub has_decrypted: bool,
    /// The text of the fields that charts made up, and that another render would make up anew.
    #[serde(skip)]
    #[doc(hidden)]
    pub generated: Vec<String>,
    /// What the render found doubtful but not wrong. They are not stored with a revision.
    #[serde(skip)]
    pub warnings: Vec<Diagnostic>,
    /// The files in folders of manifests that hold no object. A plan prunes nothing that came from one of them.
    #[serde(skip)]
    #[doc(hidden)]
    pub files_without_objects: Vec<crate::FileWithoutObjects>,
    /// The files that it is made from, and the folders of charts and kustomizations. Those of inputs and secrets are left out.
    #[serde(skip)]
    #[doc(hidden)]
    pub files: BTreeSet<PathBuf>,
    /// As [`Load::images`](crate::Load::images), which a promotion takes along.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[doc(hidden)]
    pub given_images: Vec<(String, String)>,
}

fn has_no_checks(checks: &Secret<Vec<Check>>) -> bool {
    checks.expose().is_empty()
}

impl Bundle {
    /// An app of these objects under the default policy.
    pub fn new(app: &str, objects: impl IntoIterator<Item = Object>) -> Self {
        let header = Header { app: app.into(), ..Header::default() };
        Self { header, entries: objects.into_iter().map(Entry::new).collect(), ..Self::default() }
    }

    /// Each of the app's own objects as it would be created, with its seeded fields. Secrets are in the clear.
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        let own = self.entries.iter().filter(|entry| entry.policy.role == crate::Role::Own);
        own.map(|entry| entry.creation.as_ref().unwrap_or(&entry.object))
    }
}

/// Leaves out what says nothing without its values.
impl std::fmt::Debug for Bundle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Bundle").field("header", &self.header).field("entries", &self.entries).finish_non_exhaustive()
    }
}

/// Which app this is and where it goes. It is known before the cluster is reached.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Header {
    /// The name under which the app's objects are labelled and its revisions are recorded.
    pub app: String,
    /// The home namespace. `None` leaves it to the connection's default.
    pub namespace: Option<String>,
    /// The chosen environment, or `None` if none is chosen.
    pub environment: Option<String>,
    /// The kubeconfig context that the environment names.
    pub context: Option<String>,
    /// The uid of `kube-system` that the environment is pinned to.
    pub cluster_id: Option<String>,
}

impl Header {
    /// Names a delivered app, for what needs no files.
    pub fn new(app: &str, namespace: &str) -> Self {
        Self { app: app.into(), namespace: Some(namespace.into()), ..Self::default() }
    }
}

/// App-wide settings of the delivery.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Settings {
    /// The name under which the server records the app as the owner of its fields.
    pub field_manager: String,
    /// What to do when another field manager has changed a declared field.
    pub conflicts: Conflicts,
    /// Field managers whose changes are hand edits. A trailing `*` matches any rest.
    pub editors: Vec<String>,
    /// How long a new pod may fail before the run does.
    pub failure_grace_seconds: u64,
    /// How long a custom resource gets to report a status.
    pub status_wait_seconds: u64,
    /// How long new pods must stay up before the run succeeds. Default: 5s for a container without a readiness probe,
    /// and 0s otherwise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steady_seconds: Option<u64>,
    /// How many revisions are kept.
    pub history: usize,
    /// How long after its last apply an ephemeral environment expires.
    pub ephemeral_seconds: Option<u64>,
    /// The DNS suffix of the cluster's Services, usually `cluster.local`.
    pub cluster_domain: String,
    /// The images whose tags are resolved to digests. A trailing `*` matches any rest.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pin_images: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            field_manager: "towline".into(),
            conflicts: Conflicts::default(),
            editors: ["kubectl", "kubectl-*", "k9s", "towline-scale"].map(String::from).into(),
            failure_grace_seconds: 10,
            status_wait_seconds: 30,
            steady_seconds: None,
            history: 10,
            ephemeral_seconds: None,
            cluster_domain: "cluster.local".into(),
            pin_images: Vec::new(),
        }
    }
}

/// What to do about a declared field that another manager has changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Conflicts {
    /// Take back hand edits; stop at any other owner.
    #[default]
    Edits,
    /// Stop at every conflict.
    Stop,
    /// Take the field.
    Force,
}

/// One object of the app.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Entry {
    /// The object as every apply declares it.
    pub object: Object,
    /// What the object is created as, where that differs. Fields that only this has are set once, and then left to
    /// others.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub creation: Option<Object>,
    /// How the object is written, waited for and deleted.
    #[serde(default)]
    pub policy: Policy,
    /// Where the object was declared, for messages and for choosing targets.
    #[serde(default)]
    pub origin: Origin,
    /// Targets that must be healthy before this object is written: names, stacks or `Kind/name`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<String>,
}

impl Entry {
    /// An entry with the default policy and no prerequisites. The object is taken as it is; see
    /// [`Entry::from_manifest`].
    pub fn new(object: Object) -> Self {
        Self { object, creation: None, policy: Policy::default(), origin: Origin::default(), needs: Vec::new() }
    }

    /// Whether it is a chart's test, which no delivery runs unless it is asked to.
    #[doc(hidden)]
    pub fn is_test(&self) -> bool {
        self.policy.hook.as_ref().is_some_and(|hook| hook.events == [crate::HookEvent::Test])
    }

    /// What tells it from every other entry. A chart's hooks may share a name with each other, and with an object.
    #[doc(hidden)]
    pub fn key(&self) -> (crate::ObjectId, Option<(Vec<crate::HookEvent>, i64)>) {
        (self.object.id(), self.policy.hook.as_ref().map(|hook| (hook.events.clone(), hook.weight)))
    }
}

/// Where an entry came from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Origin {
    /// The name in the description, which serves as a target. All objects of one workload share it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Where it is declared, or `None` if it was not rendered from a description or a manifest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place: Option<Place>,
    /// For a manifest from a folder, the path of its file below that folder, with `/` between its parts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// Generated from the description, as opposed to read from a manifest or a chart.
    pub generated: bool,
    /// Made from a file that was encrypted, so that any of its values may be secret.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub decrypted: bool,
    /// The fields that depend on a secret value, beyond the data of a Secret.
    #[serde(skip_serializing_if = "SecretFields::is_empty")]
    #[doc(hidden)]
    pub secret_fields: SecretFields,
}

/// A named group of targets.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Stack {
    /// Names, stacks or `Kind/name`.
    pub members: Vec<String>,
    /// Objects, as `Kind/name` in the home namespace, that must exist before a run that includes the stack.
    pub requires: Vec<String>,
    /// The name of a command to run when a member fails.
    pub on_failure: Option<String>,
}

/// A program that runs as part of the delivery, or by hand.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Command {
    /// Its key under `commands`, by which `needs` and `towline run` refer to it.
    pub name: String,
    /// The workload to run it in. `None` runs it on this machine.
    pub workload: Option<String>,
    /// The container of `workload` to run it in, if one is named.
    pub container: Option<String>,
    /// Runs the first time. Each of these is a list of arguments, empty when not given.
    pub create: Vec<String>,
    /// Runs when the entry has changed; `create` does where this is empty.
    pub update: Vec<String>,
    /// Runs when the entry or the app goes.
    pub delete: Vec<String>,
    /// Runs only by `towline run`.
    pub run: Vec<String>,
    /// The working folder of a local command: that of the description.
    pub folder: Option<String>,
    /// Targets that must be healthy before it runs: names, stacks or `Kind/name`.
    pub needs: Vec<String>,
    /// Added to the environment of a local command.
    #[serde(skip)]
    #[doc(hidden)]
    pub variables: Vec<(String, String)>,
    /// Where the description declares it, for messages.
    pub place: Option<Place>,
}

impl Command {
    pub(crate) fn arguments(&self) -> impl Iterator<Item = &String> {
        [&self.create, &self.update, &self.delete, &self.run].into_iter().flatten()
    }
}

/// The value that an input had in this render.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self", rename_all = "camelCase")]
#[non_exhaustive]
pub struct Input {
    /// The value, converted to the input's declared type. [`Input::shown`] gives it only if it is public.
    #[serde(with = "exposed")]
    pub value: Secret<Value>,
    /// Which of the possible sources gave the value.
    pub origin: InputOrigin,
    /// Whether a later run that does not give a value reuses this one.
    pub remember: bool,
    /// Whether the value must be kept out of all output.
    pub secret: bool,
    /// Some of it was encrypted in a file.
    #[serde(skip)]
    pub(crate) decrypted: bool,
}

impl Input {
    /// The value, unless it is secret.
    pub fn shown(&self) -> Option<&Value> {
        (!self.secret).then(|| self.value.expose())
    }
}

/// Where an input's value came from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum InputOrigin {
    /// Given by `--set`, or in [`Load::set`](crate::Load::set).
    Flag,
    /// Read from the file of inputs at this path.
    File(String),
    /// Read from the environment variable of this name.
    Variable(String),
    /// Set by the description's environment of this name.
    Environment(String),
    /// Promoted from the environment of this name.
    Promoted(String),
    /// Taken from the last good revision.
    Remembered,
    /// The default in the input's declaration.
    Default,
}

/// Writes an origin as the fields `origin` and `from`. Its own `Serialize` is the stored form, whose shape varies.
///
/// # Errors
///
/// Only those of the serializer.
pub fn origin_as_fields<S: Serializer>(origin: &InputOrigin, serializer: S) -> Result<S::Ok, S::Error> {
    let (word, from) = match origin {
        InputOrigin::Flag => ("flag", None),
        InputOrigin::File(path) => ("file", Some(path.as_str())),
        InputOrigin::Variable(name) => ("variable", Some(name.as_str())),
        InputOrigin::Environment(name) => ("environment", Some(name.as_str())),
        InputOrigin::Promoted(name) => ("promoted", Some(name.as_str())),
        InputOrigin::Remembered => ("remembered", None),
        InputOrigin::Default => ("default", None),
    };
    serializer.collect_map([("origin", Some(word)), ("from", from)])
}
