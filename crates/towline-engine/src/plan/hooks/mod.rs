//! Which hooks of which charts a run starts. Nothing is run here.
//!
//! The record keeps with each hook digests of its chart and its images as last planned, and the events that it still
//! owes. So an unchanged chart starts no hook, and a run that was cut off is finished by the next.

mod farewell;
mod order;
pub(super) mod picture;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::try_join_all;
use serde_json::{Value, json};
use towline_render::{Bundle, Diagnostic, HookEvent, ObjectId, Policy, Release};

use super::change::{Action, Blocker, Change, Note, Obstacle};
use super::commands::Waits;
use super::{Decision, Desired, Planner, Round, Terms, guards};
use crate::app::AppId;
use crate::charts::{HelmRecord, ReleaseId, helm_records, release_of};
use crate::cluster::{Api, Discovery, Lookup, Result};
use crate::digest::{Digest, Key};
use crate::kinds::{self, Meta};
use crate::record::{Cue, Item, Record, Standing, Verb};

/// What a plan does for its charts beyond their objects.
#[derive(Clone, Default)]
pub(crate) struct Hooks {
    pub phases: Vec<Phase>,
    /// To be deleted once all else has gone well.
    pub helm_records: Vec<HelmRecord>,
    /// As they must be recorded before the first write.
    pub items: Vec<Item>,
    pub warnings: Vec<Diagnostic>,
    pub blockers: Vec<Blocker>,
}

/// The hooks of one chart for one event. They run one after another.
#[derive(Clone)]
pub(crate) struct Phase {
    release: ReleaseId,
    pub event: HookEvent,
    pub hooks: Vec<HookRun>,
    pub after: Waits,
    pub after_phases: Vec<usize>,
    /// The objects and the commands that wait for it.
    pub holds: (BTreeSet<usize>, BTreeSet<usize>),
}

#[derive(Clone)]
pub(crate) struct HookRun {
    pub desired: Arc<Desired>,
    pub change: Change,
    /// The uid of what Helm left behind under this name, which the plan may replace.
    pub adopts: Option<String>,
    /// An earlier run began this very hook, so one that is still running is waited for.
    pub resumes: bool,
}

impl Hooks {
    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        let hooks = self.phases.iter().flat_map(|phase| &phase.hooks).map(|hook| &hook.change);
        hooks.chain(self.helm_records.iter().map(|record| &record.change))
    }
}

/// Whether a hook is one that runs to an end, as opposed to one that is there for those.
pub(crate) fn runs(id: &ObjectId) -> bool {
    matches!(id.group_kind(), kinds::JOB | kinds::POD)
}

/// Whether a change of its chart starts the hook.
fn follows_changes(hook: &Desired) -> bool {
    use HookEvent::{PostRollback, PostUpgrade, PreRollback, PreUpgrade};
    let mut events = hook.policy.hook.iter().flat_map(|hook| &hook.events);
    events.any(|event| matches!(event, PreUpgrade | PostUpgrade | PreRollback | PostRollback))
}

/// The hooks that a plan has to do with.
pub(super) struct Cast {
    /// Of each chart in the render, whether the run covers it or not.
    digests: BTreeMap<ReleaseId, Digest>,
    declared: BTreeSet<ObjectId>,
    hooks: Vec<Arc<Desired>>,
    /// The delete hooks of charts that go, with the events that they owe.
    farewells: Vec<(Arc<Desired>, Vec<HookEvent>)>,
    /// No longer rendered, and still of use to their chart.
    spared: Vec<Item>,
}

impl Cast {
    /// A hook counts here only through the chart's inputs, since it may be random and has no live value to keep.
    pub fn new(bundle: &Bundle, key: &Key) -> Self {
        let mut contents: BTreeMap<ReleaseId, (Value, Vec<&Value>)> = BTreeMap::new();
        for entry in &bundle.entries {
            let Some(release) = release_of(&entry.policy) else { continue };
            // Spelled out, since a key that `Release` gains must not start the hooks of every installed chart.
            let inputs = entry.policy.release.as_ref().map(|Release { name, namespace, inputs, is_upgrade, .. }| {
                json!({"name": name, "namespace": namespace, "inputs": inputs, "isUpgrade": is_upgrade})
            });
            let (_, objects) = contents.entry(release).or_insert_with(|| (inputs.into(), Vec::new()));
            objects.extend(entry.policy.hook.is_none().then(|| entry.object.json()));
        }
        let digest = |(release, (inputs, mut objects)): (ReleaseId, (Value, Vec<&Value>))| {
            objects.sort_by_key(|object| (object["kind"].text(), object.meta("namespace"), object.name()));
            (release, key.digest(objects.into_iter().chain([&inputs])))
        };
        Self {
            digests: contents.into_iter().map(digest).collect(),
            declared: bundle.entries.iter().map(|entry| entry.object.id()).collect(),
            hooks: Vec::new(),
            farewells: Vec::new(),
            spared: Vec::new(),
        }
    }

    /// Hooks are neither read nor compared with the other objects.
    pub fn take_hooks(&mut self, desired: &mut Vec<Desired>) {
        self.hooks.extend(desired.extract_if(.., |desired| desired.policy.hook.is_some()).map(Arc::new));
    }

    pub fn ids(&self) -> impl Iterator<Item = &ObjectId> {
        self.hooks.iter().chain(self.farewells.iter().map(|(hook, _)| hook)).map(|hook| &hook.id)
    }
}

pub(super) struct HookPlanner<'a> {
    pub api: &'a Api,
    pub terms: &'a Terms,
    pub base: &'a Record,
    pub discovery: &'a Discovery,
    /// The objects of the run, with the live state of those that may be Helm's.
    pub objects: Vec<(&'a Desired, Option<Value>)>,
    pub deleted: &'a BTreeSet<ObjectId>,
}

impl HookPlanner<'_> {
    /// The phases come without their order.
    pub async fn plan(&self, cast: Cast) -> Result<Hooks> {
        let mut hooks = Hooks { items: cast.spared, ..Hooks::default() };
        let mut due: BTreeMap<(ReleaseId, HookEvent), Vec<Arc<Desired>>> = BTreeMap::new();
        let mut enlist = |hook: &Arc<Desired>, events: &[HookEvent]| {
            let release = release_of(&hook.policy).unwrap_or_default();
            events.iter().for_each(|event| due.entry((release.clone(), *event)).or_default().push(hook.clone()));
        };
        for (release, digest) in &cast.digests {
            let its_hooks = cast.hooks.iter().filter(|hook| release_of(&hook.policy).as_ref() == Some(release));
            let has_new_images = its_hooks.clone().any(|hook| follows_changes(hook) && self.has_new_images(hook));
            let events = self.events(release, digest, has_new_images);
            for hook in its_hooks {
                let own = hook.policy.hook.iter().flat_map(|hook| &hook.events);
                let mut owes: Vec<_> =
                    events.iter().copied().filter(|event| own.clone().any(|own| own == event)).collect();
                // An install that failed and is mended by an upgrade must not run one hook twice.
                if owes.contains(&HookEvent::PostInstall) {
                    owes.retain(|event| *event != HookEvent::PostUpgrade);
                }
                enlist(hook, &owes);
                owes.retain(|event| *event != HookEvent::Test);
                let cue = Cue { chart: Some(digest.clone()), images: self.images(hook), owes };
                hooks.items.push(Item { cue: Some(cue), ..hook.pending_item() });
            }
        }
        for (hook, mut owes) in cast.farewells {
            let namespace = hook.id.namespace.as_deref().filter(|namespace| *namespace != self.terms.app.namespace);
            if namespace.is_some_and(|name| self.deleted.contains(&ObjectId::new("", "Namespace", None, name)))
                && owes.pop_if(|event| *event == HookEvent::PostDelete).is_some()
            {
                let message = format!("the post-delete hook {} is not run, since its namespace goes", hook.id);
                hooks.warnings.push(Diagnostic::new(message));
            }
            enlist(&hook, &owes);
            let cue = (!owes.is_empty()).then_some(Cue { chart: None, images: None, owes });
            hooks.items.extend(cue.map(|cue| Item {
                cue: Some(cue),
                standing: Standing::Retired,
                ..hook.pending_item()
            }));
        }
        for ((release, event), mut members) in due {
            members.sort_by(|one, other| order::rank(&one.id, &one.policy).cmp(&order::rank(&other.id, &other.policy)));
            let digest = cast.digests.get(&release);
            let decided = try_join_all(members.into_iter().map(|hook| self.decide(hook, event, digest))).await?;
            let (runs, blockers): (Vec<_>, Vec<_>) = decided.into_iter().unzip();
            for blocker in blockers.into_iter().flatten() {
                hooks.blockers.extend((!hooks.blockers.contains(&blocker)).then_some(blocker));
            }
            let (after, after_phases, holds) = Default::default();
            hooks.phases.push(Phase { release, event, hooks: runs, after, after_phases, holds });
        }
        for item in hooks.items.iter_mut().filter(|item| cast.declared.contains(&item.id) && !runs(&item.id)) {
            let mut due = hooks.phases.iter().flat_map(|phase| &phase.hooks);
            let is_adopted = due.any(|hook| hook.desired.id == item.id && hook.adopts.is_some());
            item.declare_in(self.base.next_number(), is_adopted);
        }
        let options = &self.terms.options;
        if options.run_tests && hooks.phases.iter().all(|phase| phase.event != HookEvent::Test) {
            hooks.warnings.push(Diagnostic::new("no chart of this run has a test hook"));
        }
        if options.adopt || options.retire_helm {
            let (records, warnings) =
                helm_records(self.api, &self.objects, &cast.declared, options.retire_helm).await?;
            hooks.helm_records = records;
            hooks.warnings.extend(warnings);
        }
        Ok(hooks)
    }

    fn images(&self, hook: &Desired) -> Option<Digest> {
        let template = kinds::pod_template(&hook.id, hook.creation())?;
        Some(self.base.key.digest(kinds::containers(template).map(|container| &container["image"])))
    }

    fn has_new_images(&self, hook: &Desired) -> bool {
        let recorded = hook.item.as_ref().and_then(|item| item.cue.as_ref()?.images.as_ref());
        recorded.is_some_and(|recorded| self.images(hook).as_ref() != Some(recorded))
    }

    /// The events that this run is for one chart.
    fn events(&self, release: &ReleaseId, digest: &Digest, has_new_images: bool) -> BTreeSet<HookEvent> {
        use HookEvent::{PostInstall, PostRollback, PostUpgrade, PreInstall, PreRollback, PreUpgrade, Test};
        let options = &self.terms.options;
        let is_its = |policy: &Policy| release_of(policy).as_ref() == Some(release);
        let items = self.base.inventory.iter().filter(|item| item.standing != Standing::Kept && is_its(&item.policy));
        let cues: Vec<_> = items.clone().filter_map(|item| item.cue.as_ref()).collect();
        let has_changed =
            has_new_images || cues.is_empty() || cues.iter().any(|cue| cue.chart.as_ref() != Some(digest));
        let owed = cues.iter().flat_map(|cue| cue.owes.iter().copied());
        let mut events: BTreeSet<_> =
            owed.filter(|event| [PreInstall, PostInstall, PreUpgrade, PostUpgrade].contains(event)).collect();
        // What is taken over from Helm, or from plain manifests, has been installed already.
        let is_running = self.objects.iter().any(|(desired, live)| {
            is_its(&desired.policy) && live.is_some() && !desired.policy.keep && !kinds::holds_data(&desired.id)
        });
        if options.skip_hooks {
            events.clear();
        } else if self.terms.verb == Verb::Rollback {
            events = [PreRollback, PostRollback].into_iter().filter(|_| options.run_jobs && has_changed).collect();
        } else if (items.count() == 0 && !is_running) || events.contains(&PreInstall) {
            events = [PreInstall, PostInstall].into();
        } else if has_changed {
            events.extend([PreUpgrade, PostUpgrade]);
        }
        events.extend(options.run_tests.then_some(Test));
        events
    }

    async fn decide(
        &self,
        hook: Arc<Desired>,
        event: HookEvent,
        digest: Option<&Digest>,
    ) -> Result<(HookRun, Vec<Blocker>)> {
        let (api, terms, id) = (self.api, self.terms, &hook.id);
        let is_served =
            matches!(self.discovery.find(&hook.collection.resource.api_version(), &id.kind), Lookup::Served(_));
        let live = if is_served { api.get(&hook.collection, &id.name).await? } else { None };
        let round = if is_served { Round::First } else { Round::BeforeItsDefinition };
        let planner = Planner { api, terms, desired: &hook, round };
        let mut decision = Decision::new(&hook, if live.is_some() { Action::Replace } else { Action::Create });
        if let Some(live) = &live {
            match disposal(api, terms, &hook, live).await? {
                Disposal::Delete => {}
                Disposal::Stay => decision.change.action = Action::Update,
                Disposal::Refuse(reason) => {
                    let diagnostic = Diagnostic::new(format!("the hook {id} cannot be replaced: {reason}"));
                    decision.blockers.push(hook.blocker(Obstacle::DataLoss, diagnostic));
                }
            }
        }
        decision.change.diff = planner.diff(None, hook.creation());
        decision.change.notes.push(Note::remark(format!("{event} hook")));
        planner.check_creation(hook.creation(), live.as_ref(), &mut decision).await?;
        let mut adopts = None;
        if let Some(live) = live.filter(|live| !terms.app.owns(live)) {
            match AppId::of(&live) {
                Some(app) => {
                    let diagnostic = Diagnostic::new(format!("{id} belongs to app {app}"));
                    decision.blockers.push(hook.blocker(Obstacle::OtherApp { app }, diagnostic));
                }
                None if terms.options.adopt => {
                    decision.change.notes.push(Note::Adopted { from: None });
                    adopts = Some(live.uid().into());
                }
                None => {
                    let diagnostic = Diagnostic::new(format!("{id} exists and belongs to no Towline app"));
                    decision.blockers.push(hook.blocker(Obstacle::Unmanaged, diagnostic));
                }
            }
        }
        let cue = hook.item.as_ref().and_then(|item| item.cue.as_ref());
        let resumes = cue.is_some_and(|cue| cue.chart.as_ref() == digest && cue.owes.contains(&event))
            && !self.has_new_images(&hook);
        Ok((HookRun { desired: hook.clone(), change: decision.change, adopts, resumes }, decision.blockers))
    }
}

/// Whatever its delete policy says, this hook is changed in place and left to the guards of a prune.
fn outlasts_hooks(hook: &Desired) -> bool {
    let holds_data = kinds::holds_data(&hook.id) || hook.id.group_kind() == kinds::STATEFUL_SET;
    holds_data || (hook.policy.keep && !runs(&hook.id))
}

/// What becomes of a hook's live object when it is due to be deleted.
pub(crate) enum Disposal {
    Delete,
    /// It is changed in place.
    Stay,
    /// It may own data, for this reason. Changed in place it might not run, so only consent lets the run go on.
    Refuse(String),
}

pub(crate) async fn disposal(api: &Api, terms: &Terms, hook: &Desired, live: &Value) -> Result<Disposal> {
    if outlasts_hooks(hook) {
        return Ok(Disposal::Stay);
    }
    let guard = guards::against_loss(api, &hook.id, &hook.policy, live, &terms.options.allow_data_loss).await?;
    Ok(match guard.filter(|_| !runs(&hook.id)) {
        None => Disposal::Delete,
        Some(guard) if guard.needs_consent => Disposal::Refuse(guard.reason),
        Some(_) => Disposal::Stay,
    })
}
