//! What each verb means. A verb is turned into rules once, and planning and delivery read only those.

use super::intent::PlanOptions;

#[derive(Clone)]
pub(crate) struct Rules {
    pub existing: Existing,
    pub prerequisites: Prerequisites,
    pub hooks: Hooks,
    /// Jobs and commands that differ are run.
    pub runs_jobs: bool,
    /// The checks under `verify` run. Those that are Jobs or programs need `runs_jobs` too.
    pub runs_checks: bool,
    /// The app's canary is started where it is due, or resumed.
    pub tries_canary: bool,
    /// The run goes on with the current revision, and approves the step at which its canary waits.
    pub continues: bool,
    /// A Job that is no longer declared may be deleted while it runs.
    pub stops_jobs: bool,
    /// A CRD that exists is left as it is, since other people's objects may use what it has gained.
    pub keeps_definitions: bool,
    /// A size that an earlier run has raised stays, where the server cannot lower it.
    pub keeps_growth: bool,
    /// A stack's `onFailure` command runs when one of its members fails.
    pub handles_failures: bool,
    /// A failure may be followed by a rollback.
    pub may_roll_back: bool,
    /// A hold refuses the run.
    pub obeys_hold: bool,
    /// The bundle is a stored revision: it has passed its checks, and its relative paths mean nothing here.
    pub is_stored: bool,
    /// The bundle's settings, stacks and remembered inputs replace those of the record.
    pub declares_app: bool,
    /// Somebody has asked for the objects to go, as opposed to their having dropped out of the files.
    pub removes_on_request: bool,
    /// The record goes once it lists nothing.
    pub removes_record: bool,
    /// What leaves the app is handed to another tool, and not deleted.
    pub disowns: bool,
    /// The Helm release that gets the disowned objects of no chart.
    pub helm_release: Option<String>,
    /// The home namespace goes too, if Towline made it.
    pub deletes_home: bool,
    /// The claims of StatefulSets go with them.
    pub deletes_replica_claims: bool,
    /// `delete` commands may run on this machine, and not only in pods.
    pub runs_local_delete_commands: bool,
    pub may_be_saved: bool,
    /// The plan comes from a saved one, and must not do anything that this did not show.
    pub is_reviewed: bool,
}

/// What becomes of a declared object that exists.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Existing {
    Update,
    Refuse,
    Recreate,
}

/// Which of the objects that the targets need are written with them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Prerequisites {
    All,
    /// Those that the record lacks, since the others would be refused or deleted though nobody has named them.
    Unrecorded,
    /// None, and they must be healthy as they are.
    Healthy,
    None,
}

/// Which of the charts' hooks may run. Delete hooks run with either kind.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Hooks {
    InstallAndUpgrade,
    Rollback,
    None,
}

impl Rules {
    pub fn apply(options: &PlanOptions) -> Self {
        Self {
            existing: Existing::Update,
            prerequisites: if options.skip_needs { Prerequisites::Healthy } else { Prerequisites::All },
            hooks: if options.skip_hooks { Hooks::None } else { Hooks::InstallAndUpgrade },
            runs_jobs: true,
            runs_checks: true,
            tries_canary: !options.skip_canary,
            continues: false,
            stops_jobs: true,
            keeps_definitions: false,
            keeps_growth: false,
            handles_failures: true,
            may_roll_back: true,
            obeys_hold: true,
            is_stored: false,
            declares_app: true,
            removes_on_request: false,
            removes_record: false,
            disowns: false,
            helm_release: None,
            deletes_home: false,
            deletes_replica_claims: false,
            runs_local_delete_commands: true,
            may_be_saved: !options.read_only,
            is_reviewed: false,
        }
    }

    /// For `create` and `recreate`.
    pub fn create(existing: Existing, options: &PlanOptions) -> Self {
        Self {
            existing,
            prerequisites: if options.skip_needs { Prerequisites::Healthy } else { Prerequisites::Unrecorded },
            tries_canary: false,
            may_be_saved: false,
            ..Self::apply(options)
        }
    }

    /// With `has_files`, those vouch for what the revision runs on this machine.
    pub fn continuation(options: &PlanOptions, has_files: bool) -> Self {
        Self {
            continues: true,
            is_stored: !has_files,
            handles_failures: has_files,
            may_be_saved: false,
            ..Self::apply(options)
        }
    }

    /// For reading a stored revision against the cluster.
    pub fn inspect(options: &PlanOptions) -> Self {
        let prerequisites = Prerequisites::None;
        Self {
            prerequisites,
            is_stored: true,
            tries_canary: false,
            handles_failures: false,
            may_be_saved: false,
            ..Self::apply(options)
        }
    }

    pub fn rollback(options: &PlanOptions) -> Self {
        Self {
            hooks: if options.run_jobs && !options.skip_hooks { Hooks::Rollback } else { Hooks::None },
            runs_jobs: options.run_jobs,
            // A deadline may have set it off, and a deadline never kills a Job.
            stops_jobs: false,
            keeps_definitions: true,
            keeps_growth: true,
            // It is how an incident is ended.
            obeys_hold: false,
            declares_app: options.targets.is_empty(),
            ..Self::inspect(options)
        }
    }

    pub fn delete(options: &PlanOptions) -> Self {
        let rules =
            Self { removes_on_request: true, removes_record: true, declares_app: false, ..Self::apply(options) };
        Self {
            runs_checks: false,
            tries_canary: false,
            handles_failures: false,
            may_roll_back: false,
            may_be_saved: false,
            ..rules
        }
    }

    pub fn disown(options: &PlanOptions, helm_release: Option<String>) -> Self {
        Self { disowns: true, helm_release, hooks: Hooks::None, ..Self::delete(options) }
    }

    /// Whoever can write one app's record must not get to run programs where all expired apps are cleared away.
    pub fn expire(options: &PlanOptions) -> Self {
        let rules = Self { deletes_home: true, deletes_replica_claims: true, ..Self::delete(options) };
        Self { runs_local_delete_commands: false, ..rules }
    }
}
