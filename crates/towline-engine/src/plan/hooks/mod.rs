//! Which hooks of which charts a run starts. Nothing is run here.
//!
//! The record keeps with each hook digests of its chart and its images as last planned, and the events that it still
//! owes. So an unchanged chart starts no hook, and a run that was cut off is finished by the next.

mod disposal;
mod helm_records;
mod select;

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::future::try_join_all;
use serde_json::Value;
use towline_render::{Diagnostic, HookEvent, ObjectId, Policy};

pub(crate) use self::disposal::{Disposal, disposal};
use self::helm_records::find_helm_records;
pub(crate) use self::select::{ChartHooks, chart_digests};
use super::graph::in_batches;
use super::prune::Removal;
use super::read::{Desired, Input, Live};
use super::rules::Hooks;
use super::write::{Decision, Planner, Round, Terms, Write};
use crate::object::{Digest, Key, Meta, ReleaseId, kinds, release_of, runs_to_an_end};
use crate::record::{HookState, Item, Ownership, Standing};
use crate::report::{Action, Blocker, Change, Findings, Note, Obstacle, Result};

/// One run of one hook.
#[derive(Clone)]
pub(crate) struct HookRun {
    pub desired: Arc<Desired>,
    pub event: HookEvent,
    /// The hooks of its chart for this event, itself among them, in the order in which they run.
    pub batch: Arc<[Arc<Desired>]>,
    pub change: Change,
    /// The uid of what Helm left behind under this name, which the plan may replace.
    pub adopts: Option<String>,
    /// An earlier run began this very hook, so one that is still running is waited for.
    pub resumes: bool,
}

/// What a plan does for its charts beyond their objects.
#[derive(Default)]
pub(crate) struct HookPlan {
    pub runs: Vec<HookRun>,
    pub helm_records: Vec<Removal>,
    /// As they must be recorded before the first write.
    pub items: Vec<Item>,
    pub findings: Findings,
}

impl HookPlan {
    /// Records the delete hooks of the charts that go, and returns their runs.
    fn add_leaving(
        &mut self,
        leaving: Vec<(Arc<Desired>, Vec<HookEvent>)>,
        home: &str,
        deleted: &BTreeSet<ObjectId>,
    ) -> Vec<(Arc<Desired>, HookEvent)> {
        let mut due = Vec::new();
        for (hook, mut owes) in leaving {
            let namespace = hook.id.namespace.as_deref().filter(|namespace| *namespace != home);
            if namespace.is_some_and(|name| deleted.contains(&ObjectId::new("", "Namespace", None, name)))
                && owes.pop_if(|event| *event == HookEvent::PostDelete).is_some()
            {
                let message = format!("the post-delete hook {} is not run, since its namespace goes", hook.id);
                self.findings.warnings.push(Diagnostic::new(message));
            }
            due.extend(owes.iter().map(|event| (hook.clone(), *event)));
            let state = (!owes.is_empty()).then_some(HookState { chart: None, images: None, owes, shared: Vec::new() });
            let retired = |state| Item { hook: Some(state), standing: Standing::Retired, ..hook.pending_item() };
            state.map(retired).into_iter().for_each(|item| self.record(item));
        }
        due
    }

    /// Hooks of one name have one item.
    fn record(&mut self, item: Item) {
        let earlier = self.items.iter_mut().find(|earlier| earlier.id == item.id);
        match earlier.and_then(|earlier| earlier.hook.as_mut()).zip(item.hook.as_ref()) {
            Some((earlier, state)) => {
                earlier.owes.extend(&state.owes);
                earlier.shared.extend(&state.shared);
            }
            None => self.items.push(item),
        }
    }
}

impl ChartHooks {
    pub async fn plan(
        self,
        input: &Input<'_>,
        terms: &Terms,
        writes: &[Write],
        live: &Live,
        deleted: &BTreeSet<ObjectId>,
    ) -> Result<HookPlan> {
        let (options, key) = (&input.options, &terms.key);
        // Only an object that is new to the app can be Helm's, unless Helm's record is still to go.
        let is_given_back = |item: &Item| item.adoption.is_some_and(|adoption| adoption.undone);
        let may_be_helms = |desired: &&Desired| desired.item.as_ref().is_none_or(is_given_back) || options.retire_helm;
        let objects = writes.iter().map(|write| &*write.desired).filter(may_be_helms);
        let objects: Vec<_> = objects.map(|desired| (desired, live.of(desired))).collect();

        let has_new_images = |hook: &Desired| {
            let recorded = hook.item.as_ref().and_then(|item| item.hook.as_ref()?.images.as_ref());
            recorded.is_some_and(|recorded| images(&self.declared, &hook.id, key).as_ref() != Some(recorded))
        };
        let (mut plan, mut due) = (HookPlan { items: self.spared, ..HookPlan::default() }, Vec::new());
        for (release, digest) in &self.charts.by_release {
            let hooks = self.declared.iter().filter(|hook| release_of(&hook.policy).as_ref() == Some(release));
            let has_new_images = hooks.clone().any(|hook| follows_changes(hook) && has_new_images(hook));
            let events = events_of(input, release, digest, has_new_images, &objects);
            for hook in hooks {
                let is_own =
                    |event: &HookEvent| hook.policy.hook.as_ref().is_some_and(|own| own.events.contains(event));
                let mut owes: Vec<_> = events.iter().copied().filter(is_own).collect();
                // An install that failed and is mended by an upgrade must not run one hook twice.
                if owes.contains(&HookEvent::PostInstall) {
                    owes.retain(|event| *event != HookEvent::PostUpgrade);
                }
                due.extend(owes.iter().map(|event| (hook.clone(), *event)));
                owes.retain(|event| *event != HookEvent::Test);
                let is_shared = self.declared.iter().filter(|other| other.id == hook.id).count() > 1
                    || writes.iter().any(|write| write.desired.id == hook.id);
                let shared = hook.policy.hook.iter().filter(|_| is_shared).flat_map(|own| own.events.clone()).collect();
                let state = HookState {
                    chart: Some(digest.clone()),
                    images: images(&self.declared, &hook.id, key),
                    owes,
                    shared,
                };
                plan.record(Item { hook: Some(state), ..hook.pending_item() });
            }
        }
        due.extend(plan.add_leaving(self.leaving, &terms.app.namespace, deleted));
        for ((release, event), batch) in in_batches(due, |(hook, event)| (&hook.id, &hook.policy, *event)) {
            let batch: Arc<[_]> = batch.into_iter().map(|(hook, _)| hook).collect();
            let digest = self.charts.by_release.get(&release);
            let decisions =
                batch.iter().map(|hook| decide(input, terms, hook, (event, &batch), (digest, has_new_images(hook))));
            for (run, mut blockers) in try_join_all(decisions).await? {
                blockers.retain(|blocker| !plan.findings.blockers.contains(blocker));
                plan.findings.blockers.extend(blockers);
                plan.runs.push(run);
            }
        }
        for item in
            plan.items.iter_mut().filter(|item| self.charts.declared.contains(&item.id) && !runs_to_an_end(&item.id))
        {
            let is_adopted = plan.runs.iter().any(|run| run.desired.id == item.id && run.adopts.is_some());
            item.declare_in(input.base.next_number(), is_adopted);
        }
        if options.run_tests && plan.runs.iter().all(|run| run.event != HookEvent::Test) {
            plan.findings.warnings.push(Diagnostic::new("no chart of this run has a test hook"));
        }
        if options.adopt || options.retire_helm {
            let (records, warnings) =
                find_helm_records(input.api, &objects, &self.charts.declared, options.retire_helm).await?;
            plan.helm_records = records;
            plan.findings.warnings.extend(warnings);
        }
        Ok(plan)
    }
}

/// Whether a change of its chart starts the hook.
fn follows_changes(hook: &Desired) -> bool {
    use HookEvent::{PostRollback, PostUpgrade, PreRollback, PreUpgrade};
    let mut events = hook.policy.hook.iter().flat_map(|hook| &hook.events);
    events.any(|event| matches!(event, PreUpgrade | PostUpgrade | PreRollback | PostRollback))
}

/// Of all hooks of one name.
fn images(hooks: &[Arc<Desired>], id: &ObjectId, key: &Key) -> Option<Digest> {
    let templates = hooks.iter().filter(|hook| hook.id == *id).map(|hook| kinds::pod_template(id, hook.creation()));
    let containers = templates.collect::<Option<Vec<_>>>()?.into_iter().flat_map(kinds::containers);
    Some(key.digest(containers.map(|container| &container["image"])))
}

/// The events that this run is for one chart. `objects` are those that may have been installed by someone else.
fn events_of(
    input: &Input<'_>,
    release: &ReleaseId,
    digest: &Digest,
    has_new_images: bool,
    objects: &[(&Desired, Option<Value>)],
) -> BTreeSet<HookEvent> {
    use HookEvent::{PostInstall, PostRollback, PostUpgrade, PreInstall, PreRollback, PreUpgrade, Test};
    let is_its = |policy: &Policy| release_of(policy).as_ref() == Some(release);
    let items = input.base.inventory.iter().filter(|item| item.standing != Standing::Kept && is_its(&item.policy));
    let states: Vec<_> = items.clone().filter_map(|item| item.hook.as_ref()).collect();
    let has_changed =
        has_new_images || states.is_empty() || states.iter().any(|state| state.chart.as_ref() != Some(digest));
    let owed = states.iter().flat_map(|state| state.owes.iter().copied());
    let owed: BTreeSet<_> =
        owed.filter(|event| [PreInstall, PostInstall, PreUpgrade, PostUpgrade].contains(event)).collect();
    // What is taken over from Helm, or from plain manifests, has been installed already.
    let is_running = objects.iter().any(|(desired, live)| {
        is_its(&desired.policy) && live.is_some() && !desired.policy.keep && !kinds::holds_data(&desired.id)
    });
    let mut events = match input.rules.hooks {
        Hooks::Rollback if has_changed => [PreRollback, PostRollback].into(),
        Hooks::Rollback | Hooks::None => BTreeSet::new(),
        _ if (items.count() == 0 && !is_running) || owed.contains(&PreInstall) => [PreInstall, PostInstall].into(),
        _ if has_changed => &owed | &[PreUpgrade, PostUpgrade].into(),
        _ => owed,
    };
    events.extend(input.options.run_tests.then_some(Test));
    events
}

async fn decide(
    Input { api, baseline, .. }: &Input<'_>,
    terms: &Terms,
    hook: &Arc<Desired>,
    (event, batch): (HookEvent, &Arc<[Arc<Desired>]>),
    (digest, has_new_images): (Option<&Digest>, bool),
) -> Result<(HookRun, Vec<Blocker>)> {
    let id = &hook.id;
    let is_served = baseline.discovery.serves(&hook.collection.resource.api_version(), &id.kind);
    let live = if is_served { api.get(&hook.collection, &id.name).await? } else { None };
    let round = if is_served { Round::First } else { Round::BeforeItsDefinition };
    let planner = Planner { api, terms, desired: hook, round };
    let mut decision = Decision::new(hook, if live.is_some() { Action::Replace } else { Action::Create });
    decision.change.diff = planner.diff(None, hook.creation());
    decision.change.remark(format!("{event} hook"));
    planner.check_creation(hook.creation(), live.as_ref(), &mut decision).await?;
    let Decision { mut change, mut blockers, .. } = decision;
    let mut block = |obstacle, message| blockers.push(hook.blocker(obstacle, Diagnostic::new(message)));
    let mut adopts = None;
    if let Some(live) = &live {
        match disposal(api, terms, hook, live).await? {
            Disposal::Delete => {}
            Disposal::Stay => change.action = Action::Update,
            Disposal::Refuse(reason) => {
                block(Obstacle::DataLoss, format!("the hook {id} cannot be replaced: {reason}"))
            }
        }
        // Its object is deleted, so only our labels will do, and not the record's word.
        match Ownership::of(&terms.app, None, live) {
            Ownership::Ours => {}
            Ownership::OtherApp(app) => {
                block(Obstacle::OtherApp { app: app.clone() }, format!("{id} belongs to app {app}"))
            }
            _ if terms.options.adopt => {
                change.notes.push(Note::Adopted { from: None });
                adopts = Some(live.uid().into());
            }
            _ => block(Obstacle::Unmanaged, format!("{id} exists and belongs to no Towline app")),
        }
    }
    let state = hook.item.as_ref().and_then(|item| item.hook.as_ref());
    let resumes =
        state.is_some_and(|state| state.chart.as_ref() == digest && state.owes.contains(&event)) && !has_new_images;
    Ok((HookRun { desired: hook.clone(), event, batch: batch.clone(), change, adopts, resumes }, blockers))
}
