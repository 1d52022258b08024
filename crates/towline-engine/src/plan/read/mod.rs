//! The first stages: what the app declares, held against the cluster's kinds and its live objects.

mod autoscalers;
mod desired;
mod early;
mod home;
mod live;
mod locate;
mod needs;
mod scope;

use towline_render::{Bundle, Diagnostic, Entry, ObjectId};

pub(crate) use self::desired::{CONFIG_MARK, Desired, seed_manager};
pub(crate) use self::early::EarlyReads;
pub(crate) use self::home::Home;
pub(crate) use self::live::Live;
pub(crate) use self::locate::{locate, set_namespace};
use self::needs::check_commands;
pub(crate) use self::needs::{check_needs, command_needs};
use self::scope::Scope;
use super::goal::Restores;
use super::intent::PlanOptions;
use super::rules::Rules;
use crate::cluster::{Api, Collection};
use crate::object::{AppId, Stacks, kinds};
use crate::record::{Baseline, Item, Record};
use crate::report::Error;

/// A goal whose objects have their places and whose targets are spelled out. Every later stage starts from it.
pub(crate) struct Input<'a> {
    pub api: &'a Api,
    pub baseline: Baseline,
    /// The stored record, or an empty one before the first install.
    pub base: Record,
    pub bundle: Bundle,
    /// Where each of the bundle's entries lives.
    collections: Vec<Collection>,
    pub scope: Scope,
    pub rules: Rules,
    pub options: PlanOptions,
    pub restores: Option<Restores>,
    /// The config and accounts outside the targets, as the current revision has them.
    pub other_config: Vec<Desired>,
    pub early: EarlyReads,
}

impl<'a> Input<'a> {
    pub async fn resolve(
        api: &'a Api,
        mut baseline: Baseline,
        mut bundle: Bundle,
        rules: Rules,
        options: PlanOptions,
        restores: Option<Restores>,
    ) -> Result<Self, Error> {
        let base = baseline.record().cloned().map_or_else(Record::new, Ok)?;
        api.events.redactor.learn_app(&bundle);
        bundle.notes.values_mut().for_each(|notes| *notes = api.events.redactor.scrub(notes));
        let (discovery, home) = (&mut baseline.discovery, &baseline.app.namespace);
        let collections = locate(api, discovery, &mut bundle.entries, &base.inventory, home).await?;
        if !rules.is_stored {
            check_needs(&bundle)?;
            check_commands(&bundle)?;
        }
        let scope = Scope::new(&bundle, &base, &options.targets, rules.prerequisites)?;
        let (other_config, early) = Default::default();
        Ok(Self { api, baseline, base, bundle, collections, scope, rules, options, restores, other_config, early })
    }

    /// Moves the entries out of the bundle, so that each is held once. Returns the objects in scope, and the hooks.
    pub fn into_objects(mut self) -> Result<(Self, Vec<Desired>, Vec<Desired>), Error> {
        let (mut objects, mut problems) = (Vec::new(), Vec::new());
        for (entry, collection) in std::mem::take(&mut self.bundle.entries).into_iter().zip(&self.collections) {
            let id = entry.object.id();
            if self.scope.writes(&id) {
                Desired::new(entry, collection.clone(), self.app(), &self.bundle.settings, self.base.item(&id))
                    .map_or_else(|problem| problems.push(problem), |one| objects.push(one));
            }
        }
        Error::unless_any(problems)?;
        let (mut hooks, objects): (Vec<_>, Vec<_>) = objects.into_iter().partition(|one| one.policy.hook.is_some());
        // A hook that has the name of an object is written over it, since a delete would take it from running pods.
        let lasting: std::collections::HashSet<_> = objects.iter().map(|object| &object.id).collect();
        hooks.iter_mut().for_each(|hook| hook.policy.keep |= lasting.contains(&hook.id));
        Ok((self, objects, hooks))
    }

    /// The targets' pods are marked with what they read, which may lie outside the targets.
    pub fn config_outside_targets(&self, current: &Bundle) -> Result<Vec<Desired>, Diagnostic> {
        let is_config = |id: ObjectId| {
            matches!(id.group_kind(), kinds::CONFIG_MAP | kinds::SECRET | kinds::SERVICE_ACCOUNT)
                && self.scope.leaves_alone(&id)
        };
        let entries =
            current.entries.iter().filter(|entry| entry.policy.hook.is_none() && is_config(entry.object.id()));
        let desired = |entry: &Entry| {
            Desired::new(entry.clone(), Collection::of(&entry.object.id()), self.app(), &current.settings, None)
        };
        entries.map(desired).collect()
    }

    pub fn app(&self) -> &AppId {
        &self.baseline.app
    }

    /// Whether a rollback gives this object back as it was before its adoption.
    pub fn unadopts(&self, id: &ObjectId) -> bool {
        self.restores.as_ref().is_some_and(|restores| restores.unadopted.contains(id))
    }

    pub fn stacks(&self) -> Stacks<'_> {
        Stacks(&self.bundle.stacks)
    }

    /// The recorded objects that the run lets go of.
    pub fn retiring(&self) -> impl Iterator<Item = &Item> {
        self.base.inventory.iter().filter(|item| self.scope.retires(&item.id))
    }

    /// The recorded objects outside the targets.
    pub fn untouched(&self) -> impl Iterator<Item = &Item> {
        self.base.inventory.iter().filter(|item| self.scope.leaves_alone(&item.id))
    }
}
