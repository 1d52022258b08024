//! What a caller asks for: a verb, its input, and what it is allowed to do.

use serde::{Deserialize, Serialize};
use towline_render::{App, Conflicts, Header};

use super::promotion::Proof;
use super::saved::SavedPlan;
use crate::guard::Consent;
use crate::report::{HazardName, Release};
use crate::source::{Checkout, Source};

/// What a plan is to bring about.
#[derive(Clone)]
#[non_exhaustive]
pub enum Intent {
    /// Bring the cluster to the declared state.
    Apply(Source),
    /// As `Apply`, but refused if an object exists.
    Create(Source),
    /// Delete each object and create it again.
    Recreate(Source),
    /// As `Apply`, with the remembered inputs and the image digests that another environment has proved.
    #[non_exhaustive]
    Promote {
        /// The environment that gets them.
        app: Box<App>,
        /// From [`Session::prove`](crate::Session::prove).
        proof: Proof,
    },
    /// Delete what the record lists.
    Delete(Header),
    /// Leave what the record lists running, with nothing of Towline's on it.
    #[non_exhaustive]
    Disown {
        /// Whose objects they are.
        app: Header,
        /// The Helm release, in the home namespace, that gets those which came from no chart.
        helm_release: Option<String>,
    },
    /// Delete an ephemeral environment with its data and the namespace that Towline made, if it has expired.
    Expire(Header),
    /// Apply a stored revision; by default the last good one before the current.
    #[non_exhaustive]
    Rollback {
        /// Which app goes back.
        app: Header,
        /// Its number in the history.
        revision: Option<u64>,
    },
    /// Go on with the canary that has stopped, under the options that it was started with.
    #[non_exhaustive]
    Continue {
        /// Whose canary it is.
        app: Header,
        /// A revision that has tried it. Any other canary is then refused.
        revision: Option<u64>,
        /// Needed only for the checks and commands that run on this machine.
        source: Option<Source>,
    },
    /// Apply a saved plan.
    #[non_exhaustive]
    Saved {
        /// What was reviewed.
        plan: Box<SavedPlan>,
        /// Needed only for the objects that hold secrets.
        source: Option<Source>,
    },
}

impl Intent {
    /// Goes back to `revision`, or else to the last good one before the current.
    pub fn rollback(app: Header, revision: Option<u64>) -> Self {
        Self::Rollback { app, revision }
    }

    /// `source` is needed only if the plan has secrets; [`SavedPlan::files`] says what to load.
    pub fn saved(plan: SavedPlan, source: Option<Source>) -> Self {
        Self::Saved { plan: Box::new(plan), source }
    }

    /// Objects of charts go to Helm. The others go to kubectl, or to `helm_release` if that is given.
    pub fn disown(app: Header, helm_release: Option<String>) -> Self {
        Self::Disown { app, helm_release }
    }

    /// [`PlanOptions::checkout`] must be at the commit that was proved.
    pub fn promote(app: App, proof: Proof) -> Self {
        Self::Promote { app: Box::new(app), proof }
    }

    /// Approves the step at which the canary waits, or resumes one that was cut off.
    pub fn continue_canary(app: Header, revision: Option<u64>, source: Option<Source>) -> Self {
        Self::Continue { app, revision, source }
    }

    /// The files that it comes with, if any.
    pub fn source(&self) -> Option<Source> {
        match self {
            Self::Apply(source) | Self::Create(source) | Self::Recreate(source) => Some(source.clone()),
            Self::Promote { app, .. } => Some(Source::App(app.clone())),
            Self::Continue { source, .. } | Self::Saved { source, .. } => source.clone(),
            Self::Delete(_) | Self::Expire(_) | Self::Rollback { .. } | Self::Disown { .. } => None,
        }
    }

    /// Which app this is about.
    pub fn header(&self) -> &Header {
        match self {
            Self::Apply(source) | Self::Create(source) | Self::Recreate(source) => source.header(),
            Self::Delete(app)
            | Self::Expire(app)
            | Self::Rollback { app, .. }
            | Self::Continue { app, .. }
            | Self::Disown { app, .. } => app,
            Self::Promote { app, .. } => app.header(),
            Self::Saved { plan, .. } => plan.header(),
        }
    }
}

/// What a plan covers, and what it may do. The default is the whole app and nothing risky.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct PlanOptions {
    /// Names from the description, stacks, or `Kind/name`.
    pub targets: Vec<String>,
    /// Deliver the targets alone. What they need must be healthy as it is.
    pub skip_needs: bool,
    /// The environment that the record names has got the name that this run has.
    pub rename_environment: bool,
    /// Take over objects that exist and belong to no Towline app.
    pub adopt: bool,
    /// Take over objects from these Towline apps, each as `name` or `namespace/name`.
    pub adopt_from: Vec<String>,
    /// Overrides the app's own setting.
    pub conflicts: Option<Conflicts>,
    /// Delete and create an object where a field is immutable.
    pub allow_replace: Consent,
    /// Delete or replace what holds data.
    pub allow_data_loss: Consent,
    /// Ask the server about every object, even those that nobody has changed.
    pub thorough: bool,
    /// Send no dry runs. The plan is approximate, and cannot be delivered.
    pub read_only: bool,
    /// Let a rollback run Jobs and commands.
    pub run_jobs: bool,
    /// Forget commands that go, without running their `delete`.
    pub skip_delete_commands: bool,
    /// Run none of the charts' hooks, and count those that are due as done.
    pub skip_hooks: bool,
    /// Roll out directly, whatever `canary` says.
    pub skip_canary: bool,
    /// Run the charts' test hooks once their objects are healthy.
    pub run_tests: bool,
    /// Delete Helm's record of the releases that the app has taken over.
    pub retire_helm: bool,
    /// Remove the fields that hand edits have added.
    pub drop_added: bool,
    /// The git commit that the files are at. It is recorded, and refused if a newer one is live.
    pub checkout: Option<Checkout>,
    /// Deliver a commit that is older than the live one.
    pub allow_older: bool,
    /// Go on despite these hazards.
    pub allow_hazards: Vec<HazardName>,
    /// The run over several environments that this is part of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) release: Option<Release>,
}
