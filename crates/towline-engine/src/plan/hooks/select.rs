//! Which hooks a run has to do with: those of its charts, and the delete hooks of charts that leave the app.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::{Value, json};
use towline_render::{Diagnostic, HookEvent, ObjectId, Policy, Release};

use super::disposal::outlasts_hooks;
use crate::object::{Digest, Meta, ReleaseId, release_of, runs_to_an_end};
use crate::plan::read::{Desired, Input};
use crate::plan::rules::Hooks;
use crate::record::{Baseline, Item, Record, Standing, Store};
use crate::report::Error;

/// What tells whether each chart of the render has changed, whether the run covers it or not.
pub(crate) struct ChartDigests {
    pub(super) by_release: BTreeMap<ReleaseId, Digest>,
    /// Every object and hook of the render.
    pub(super) declared: BTreeSet<ObjectId>,
}

/// A hook counts here only through its chart's inputs, since it may be random and has no live value to keep.
pub(crate) fn chart_digests(Input { bundle, base, .. }: &Input<'_>) -> ChartDigests {
    let mut contents: BTreeMap<ReleaseId, (Value, Vec<&Value>)> = BTreeMap::new();
    for entry in &bundle.entries {
        let Some(Release { name, namespace, inputs, is_upgrade, .. }) = &entry.policy.release else { continue };
        // Spelled out, since a key that `Release` gains must not start the hooks of every installed chart.
        let inputs = || json!({"name": name, "namespace": namespace, "inputs": inputs, "isUpgrade": is_upgrade});
        let (_, objects) = contents.entry((namespace.clone(), name.clone())).or_insert_with(|| (inputs(), Vec::new()));
        objects.extend(entry.policy.hook.is_none().then(|| entry.object.json()));
    }
    let digest = |(release, (inputs, mut objects)): (ReleaseId, (Value, Vec<&Value>))| {
        objects.sort_by_key(|object| (object["kind"].text(), object.meta("namespace"), object.name()));
        (release, base.key.digest(objects.into_iter().chain([&inputs])))
    };
    let declared = bundle.entries.iter().map(|entry| entry.object.id()).collect();
    ChartDigests { by_release: contents.into_iter().map(digest).collect(), declared }
}

pub(crate) struct ChartHooks {
    pub(super) charts: ChartDigests,
    pub(super) declared: Vec<Arc<Desired>>,
    /// The delete hooks of charts that go, with the events that they owe.
    pub(super) leaving: Vec<(Arc<Desired>, Vec<HookEvent>)>,
    /// No longer rendered, and still of use to their chart.
    pub(super) spared: Vec<Item>,
}

impl ChartHooks {
    /// Also returns the recorded objects that are left for the prune.
    pub async fn select(
        input: &Input<'_>,
        charts: ChartDigests,
        declared: Vec<Desired>,
    ) -> Result<(Self, Vec<Item>), Error> {
        // A chart may render a hook, such as a generated Secret, only at its install, and need it ever after.
        let is_of_use = |item: &Item| {
            item.policy.hook.as_ref().is_some_and(|hook| !hook.delete_on_success)
                && !runs_to_an_end(&item.id)
                && release_of(&item.policy).is_some_and(|release| charts.by_release.contains_key(&release))
        };
        let (mut spared, mut retiring): (Vec<_>, Vec<_>) = input.retiring().cloned().partition(is_of_use);
        spared.iter_mut().for_each(|item| item.hook = None);
        let declared = declared.into_iter().map(Arc::new).collect();
        let mut hooks = Self { charts, declared, leaving: Vec::new(), spared };
        if input.rules.hooks != Hooks::None {
            hooks.leaving = hooks.read_delete_hooks(input, &retiring).await?;
            retiring.retain(|item| hooks.leaving.iter().all(|(hook, _)| hook.id != item.id));
        }
        let home = input.app().home();
        let takes_home = input.rules.deletes_home || (input.rules.disowns && input.options.targets.is_empty());
        if takes_home && input.base.item(&home).is_none() {
            retiring.push(Item::new(home, "v1".into(), Policy::default()));
        }
        Ok((hooks, retiring))
    }

    pub fn ids(&self) -> impl Iterator<Item = &ObjectId> {
        self.declared.iter().chain(self.leaving.iter().map(|(hook, _)| hook)).map(|hook| &hook.id)
    }

    /// They come from the record, so no file is needed.
    async fn read_delete_hooks(
        &self,
        input: &Input<'_>,
        retiring: &[Item],
    ) -> Result<Vec<(Arc<Desired>, Vec<HookEvent>)>, Error> {
        let Input { api, base, baseline: Baseline { app, discovery, .. }, .. } = input;
        let owing = retiring.iter().map(|item| (item.id.clone(), self.owed(item, base, retiring)));
        let mut owing: BTreeMap<ObjectId, _> = owing.filter(|(_, events)| !events.is_empty()).collect();
        // A delete that failed has left a revision without objects.
        let (mut revisions, mut hooks) = (base.revisions.iter().rev().filter(|revision| !revision.lost), Vec::new());
        while let Some(id) = owing.keys().next() {
            let Some(revision) = revisions.next() else {
                let problem = Diagnostic::new(format!("the delete hook {id} cannot be run"))
                    .detail("its kind is no longer served, or no stored revision has it");
                return Err(problem.hint("go on without hooks: add --no-hooks").into());
            };
            let bundle = Store::new(api, app).read_bundle(revision).await?;
            api.events.redactor.learn_app(&bundle);
            let mut found = BTreeSet::new();
            for entry in bundle.entries {
                let id = entry.object.id();
                let Some(resource) = discovery.any_version(entry.object.api_version(), &id.kind) else { continue };
                let own = entry.policy.hook.iter().flat_map(|hook| &hook.events);
                let events = owing.get(&id).into_iter().flatten().copied();
                let events: Vec<_> = events.filter(|event| own.clone().any(|own| own == event)).collect();
                if events.is_empty() {
                    continue;
                }
                found.insert(id.clone());
                let collection = resource.within(id.namespace.as_deref());
                let hook = Desired::new(entry, collection, app, &bundle.settings, base.item(&id))?;
                // One that holds data is left to the prune and its guards.
                hooks.extend((!outlasts_hooks(&hook)).then(|| (hook.into(), events)));
            }
            owing.retain(|id, _| !found.contains(id));
        }
        Ok(hooks)
    }

    fn owed(&self, item: &Item, base: &Record, retiring: &[Item]) -> Vec<HookEvent> {
        let Some(release) = release_of(&item.policy) else { return Vec::new() };
        if item.policy.hook.is_none() && item.hook.is_none() {
            return Vec::new();
        }
        let mut objects = base
            .inventory
            .iter()
            .filter(|other| other.follows_chart() && release_of(&other.policy).as_ref() == Some(&release));
        // Objects that live on under another chart or as manifests must not be cleaned up after.
        let leaves = !self.charts.by_release.contains_key(&release)
            && objects.clone().all(|other| retiring.iter().any(|retired| retired.id == other.id));
        let was_installed = objects.clone().next().is_none() || objects.any(|other| other.written.uid.is_some());
        let events = match (item.standing, &item.hook) {
            // An object that a guard may keep is left to the prune, though a hook has its name.
            _ if item.policy.hook.is_none() && (item.policy.keep || item.adoption.is_some()) => &[][..],
            (Standing::Declared, Some(state)) if was_installed && !state.shared.is_empty() => &state.shared,
            (Standing::Declared, _) if was_installed => item.policy.hook.as_ref().map_or(&[][..], |hook| &hook.events),
            (Standing::Retired, Some(hook_state)) => &hook_state.owes,
            _ => &[],
        };
        [HookEvent::PreDelete, HookEvent::PostDelete]
            .into_iter()
            .filter(|event| leaves && events.contains(event))
            .collect()
    }
}
