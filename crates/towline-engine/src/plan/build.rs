//! The stages of making a plan. Each takes what earlier ones have returned, and changes none of it.

use std::mem::take;
use std::sync::Arc;

use futures::TryFutureExt as _;
use towline_render::Diagnostic;

use super::Plan;
use super::canary::{Canaries, Declared, start_track};
use super::checks::Checks;
use super::commands::Commands;
use super::describe::Described;
use super::exclusive::plan_transfers;
use super::goal::Goal;
use super::graph::{Work, assemble};
use super::hazards::find_hazards;
use super::hooks::{ChartHooks, chart_digests};
use super::intent::{Intent, PlanOptions};
use super::other_work::OtherWork;
use super::preconditions::check_preconditions;
use super::prune::{Prune, refuse_emptied_files};
use super::read::{EarlyReads, Home, Input, Live};
use super::record_update::{RecordUpdate, read_old_secrets};
use super::review::{find_effects, shorten_diffs};
use super::saved_key::SavedKey;
use super::snapshot::Snapshot;
use super::write::{Terms, plan_writes, protect_old_pods};
use crate::cluster::{Api, once_discovery_agrees};
use crate::object::kinds;
use crate::record::{Baseline, Store};
use crate::report::{Counts, Error, Findings, PlannedInput, RevisionResult, Summary, Verb};

pub(crate) async fn make_plan(api: &Api, intent: &Intent, options: &PlanOptions) -> Result<Plan, Error> {
    let attempt = || async {
        let given = if let Intent::Saved { plan, .. } = intent { plan.options() } else { options };
        let baseline = match given.rename_environment {
            true => Baseline::read_renaming(api, intent.header()).await?,
            false => Baseline::read(api, intent.header()).await?,
        };
        // An account may have rights to its targets alone.
        let early = if given.targets.is_empty() { EarlyReads::start(api, &baseline).await } else { Default::default() };
        let Goal { bundle, rules, options, verb, restores, saved_key } =
            Goal::of(api, &baseline, intent, options).await?;
        let mut input = Input::resolve(api, baseline, bundle, rules, options, restores).await?;
        input.early = early;
        let promoted = if let Intent::Promote { proof, .. } = intent { Some(proof.from.clone()) } else { None };
        let described = Described::new(&input, promoted);
        let plan = build(input, verb, saved_key, described).await?;
        if let Intent::Saved { plan: saved, .. } = intent {
            saved.check_plan(&plan)?;
        }
        Ok(plan)
    };
    api.unless_cancelled(once_discovery_agrees(api, || Box::pin(attempt()))).await
}

async fn build(
    mut input: Input<'_>,
    verb: Verb,
    saved_key: Option<SavedKey>,
    mut described: Described,
) -> Result<Plan, Error> {
    let canary = Box::pin(Declared::read(&mut input)).await?;
    let mut current = None;
    if !input.options.targets.is_empty() {
        let current = current.insert(Store::new(input.api, input.app()).read_current(&input.base).await?);
        input.other_config = input.config_outside_targets(current)?;
    }
    let (snapshot, charts) = (Snapshot::of(&input, current)?, chart_digests(&input));
    let mut checks = Checks::select(&input)?;
    let (input, objects, hooks) = input.into_objects()?;
    let (hooks, retiring) = ChartHooks::select(&input, charts, hooks).await?;
    refuse_emptied_files(&input, &retiring).await?;
    let store = Store::new(input.api, input.app());
    let (secrets, parts) = store.parts();
    let saved_key = async {
        let generate = SavedKey::generate(input.api, &input.baseline, !snapshot.secrets.is_empty());
        if let Some(key) = saved_key { Ok(key) } else { generate.await }
    };
    let (live, lost, saved_key, old_secrets) = futures::try_join!(
        Live::read(&input, &objects, &retiring).err_into(),
        Store::find_lost(&input.base, input.early.list(input.api, &secrets, &parts)).err_into(),
        saved_key,
        read_old_secrets(&store, &input.base, &snapshot),
    )?;
    let commands = Commands::plan(&input)?;
    let prune = Prune::plan(&input, retiring, &objects, &live).await?;
    let terms = Terms::new(&input, &live, &objects, hooks.ids(), &prune.deleted);
    let mut writes = plan_writes(&input, &terms, objects, &live, &prune.deleted, &saved_key.key).await?;
    start_track(&input, &terms, &live, &mut writes).await?;
    let writes = protect_old_pods(&input, &terms, &live, writes).await?;
    let hooks = hooks.plan(&input, &terms, &writes, &live, &prune.deleted).await?;
    let others = OtherWork { removals: &prune.removals, commands: &commands.invocations, hooks: &hooks.runs };
    let writes = plan_transfers(&input, &terms, &live, writes, others).await?;
    let mut canaries = Box::pin(Canaries::plan(&input, &live, (&writes, &hooks.runs), canary)).await?;
    let (preconditions, foreseen) = futures::try_join!(
        check_preconditions(&input, &live, &writes),
        find_hazards(&input, &live, &writes, others, canaries.most_pods())
    )?;
    let mut effects = find_effects(&input, &terms, &live, &writes, others);
    let writes = shorten_diffs(&input, &terms, &live, writes);
    let declared_home = writes.iter().map(|write| &*write.desired).find(|one| one.id == terms.app.home());
    let creates_home = live.home != Home::Present && declared_home.is_none();
    let home = live.home.clone().check(&input, declared_home).await?;
    let items = (hooks.items, commands.items);
    let mut record = RecordUpdate::new(&input, &live, &writes, &prune, items, (&snapshot, &lost, old_secrets))?;
    Arc::make_mut(&mut record.next).canary = canaries.recorded(input.base.canary.as_ref());
    // An unchanged app that has passed them is not judged again.
    let is_settled = input.base.current().is_some_and(|current| current.result == RevisionResult::Succeeded);
    let acts = writes.iter().any(|write| write.decision.change.action.is_change()) || !effects.is_empty();
    checks.due.retain(|_| acts || record.is_due || !is_settled);
    effects.extend(checks.confirm(&input, &terms, canaries.plan.as_ref()).await?);
    effects.sort_by_key(|effect| effect.effect);
    described.add_images(&effects);
    described.hide_secret_inputs(Arc::make_mut(&mut record.next));

    let blockers = writes.iter().flat_map(|write| write.decision.blockers.clone()).collect();
    let mut own = Findings { blockers, warnings: [&input.bundle.warnings[..], &snapshot.remembered.warnings].concat() };
    if let Some(old) = &input.baseline.renamed_from {
        let new = input.bundle.header.environment.as_ref().map_or("no name".into(), |new| format!("the name `{new}`"));
        own.warnings.push(Diagnostic::new(format!("environment `{old}` gets {new}")));
    }
    own.warnings.extend(writes.iter().flat_map(|write| write.decision.warnings.clone()));
    let findings = [
        own,
        prune.findings,
        preconditions,
        foreseen.findings,
        commands.findings,
        hooks.findings,
        checks.findings,
        take(&mut canaries.findings),
    ];
    let works = writes.into_iter().map(Work::Write).chain(commands.invocations.into_iter().map(Work::Command));
    let works =
        works.chain(hooks.runs.into_iter().map(Work::Hook)).chain(hooks.helm_records.into_iter().map(Work::Remove));
    let works = works.chain(checks.due.into_iter().map(Work::Check));
    let graph = assemble(works.collect(), prune.removals, &foreseen.waits, &mut canaries, &terms.app, input.stacks())?;

    let summary = Summary {
        app: terms.app.clone(),
        environment: record.next.declaration.environment.clone(),
        cluster: input.baseline.cluster.clone(),
        verb,
        base_revision: input.base.current().map(|revision| revision.number),
        promoted_from: described.about.promoted_from.clone(),
        restores: input.restores.as_ref().map(|restores| restores.revision),
        targets: input.options.targets.clone(),
        inputs: planned_inputs(&input),
        creates_home,
        approximate: input.options.read_only,
        hold: input.base.hold.clone(),
        counts: Counts::of(graph.works().filter_map(|work| Some(work.change()?.action))),
        effects,
        canary: canaries.plan.as_ref().map(|plan| plan.record.progress.clone()),
        removes_canary: input
            .base
            .canary
            .as_ref()
            .filter(|_| canaries.clearing.is_some())
            .map(|one| one.progress.clone()),
        hazards: foreseen.hazards,
        warnings: findings.iter().flat_map(|findings| findings.warnings.clone()).collect(),
        blockers: findings.into_iter().flat_map(|findings| findings.blockers).collect(),
    };
    let secrets = input.api.events.redactor.clone();
    Ok(Plan {
        summary,
        graph,
        canary: canaries.plan.map(Arc::new),
        terms: terms.into(),
        record,
        snapshot,
        described,
        home,
        with_endpoints: Arc::new(live.objects.into_iter().filter(|(id, _)| kinds::has_endpoints(id)).collect()),
        secrets,
        saved_key,
    })
}

fn planned_inputs(input: &Input<'_>) -> Vec<PlannedInput> {
    let inputs = input.bundle.inputs.iter();
    inputs
        .map(|(name, one)| PlannedInput { name: name.clone(), value: one.shown().cloned(), origin: one.origin.clone() })
        .collect()
}
