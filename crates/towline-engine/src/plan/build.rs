//! The stages of making a plan, in order.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use towline_render::{Bundle, Diagnostic, ObjectId, Policy};

use super::autoscale::Autoscalers;
use super::change::Action;
use super::commands::{self, CommandPlanner};
use super::declared::{decide_all, mark_pods};
use super::hooks::{Cast, HookPlanner};
use super::live::{self, Home};
use super::order::{self, Edge, Vertex};
use super::prune::{self, Fate, Staying};
use super::scope::{self, Scope};
use super::{
    ClusterInfo, Desired, Names, Node, Plan, PlannedInput, Removal, Summary, Terms, Write, ledger, preflight,
    replica_claims, secrets, settle, view,
};
use crate::Error;
use crate::app::AppId;
use crate::cluster::{Api, Collection, Discovery};
use crate::digest::Key;
use crate::kinds;
use crate::record::{Counts, Item, Record, Store, Stored, Verb};
use crate::request::PlanOptions;

/// What is read before anything is rendered.
pub(crate) struct Ground {
    pub app: AppId,
    pub cluster: ClusterInfo,
    pub discovery: Discovery,
    pub stored: Option<Stored>,
}

/// The state that a plan leads to.
pub(crate) struct Goal {
    pub verb: Verb,
    /// Empty for a delete.
    pub bundle: Bundle,
    pub restores: Option<u64>,
    /// Delete the home namespace too, if Towline made it.
    pub takes_home: bool,
    /// For the digests of a saved plan.
    pub salt: Key,
}

pub(crate) async fn build(api: &Api, ground: Ground, goal: Goal, options: &PlanOptions) -> Result<Plan, Error> {
    let Ground { app, cluster, mut discovery, stored } = ground;
    let Goal { verb, mut bundle, restores, takes_home, salt } = goal;
    let base = match &stored {
        Some(stored) => stored.record.clone(),
        None => Record::new()?,
    };
    let sensitive = secrets::learn(api, &bundle, &base);

    let collections = locate_all(api, &mut discovery, &mut bundle, &base, &app).await?;
    let names = Names::new(&bundle.stacks);
    if verb != Verb::Rollback {
        scope::check_needs(&bundle, &names)?;
        commands::check(&bundle, &names)?;
    }
    let scope = Scope::new(&bundle, &base, &names, &options.targets, verb)?;
    let rendered: Arc<[u8]> = to_json(&bundle)?;
    let whole = match (options.targets.is_empty(), base.current()) {
        (true, _) => rendered.clone(),
        (false, Some(current)) => {
            to_json(&scope.carry_forward(&bundle, Store::new(api, &app).read_bundle(current).await?))?
        }
        (false, None) => to_json(&scope.carry_forward(&bundle, Bundle::default()))?,
    };

    let mut cast = Cast::new(&bundle, &base.key);
    let mut desired = take_desired(&mut bundle, collections, &scope, &base, &app)?;
    cast.take_hooks(&mut desired);
    let planner = CommandPlanner {
        api,
        bundle: &bundle,
        base: &base,
        scope: &scope,
        names: &names,
        verb,
        options,
        is_unattended: takes_home,
    };
    let mut edges = order_writes(&desired, &planner, &names)?;
    let mut commands = planner.plan(&mut edges)?;
    let mut retiring: Vec<Item> = base.inventory.iter().filter(|item| scope.retires(&item.id)).cloned().collect();
    cast.spare(&mut retiring);
    if !options.skip_hooks && (verb != Verb::Rollback || options.run_jobs) {
        cast.take_farewells(api, (&app, &base, &discovery), &mut retiring).await?;
    }
    let home_id = Collection::namespaces().id(&app.namespace);
    if takes_home && base.item(&home_id).is_none() {
        retiring.push(Item::new(home_id.clone(), "v1".into(), Policy::default()));
    }

    let untouched = base.inventory.iter().filter(|item| !scope.retires(&item.id) && !scope.writes(&item.id));
    let live =
        live::read(api, &app, &discovery, (&desired, &retiring), untouched.clone().collect(), stored.is_some()).await?;
    let mut arriving = live.absent(&desired);
    arriving.extend((live.home != Home::Present).then(|| home_id.clone()));
    arriving.extend(cast.ids().cloned());
    let mut terms = Terms {
        app,
        key: base.key.clone(),
        verb,
        settings: bundle.settings.clone(),
        options: options.clone(),
        sensitive,
        arriving,
        dependents: BTreeMap::new(),
    };

    let mut leftovers = retiring.into_iter().map(|item| live::leftover(item, &discovery, &live)).collect();
    if takes_home {
        replica_claims::add_to(&mut leftovers, api, &terms.app).await?;
    }
    let adopted_since =
        base.inventory.iter().filter(|item| restores.is_some_and(|to| base.precedes_adoption(to, item)));
    let staying = Staying {
        objects: desired.iter().map(|desired| &desired.id).chain(untouched.clone().map(|item| &item.id)).collect(),
        live: &live,
        adopted_since: adopted_since.map(|item| &item.id).collect(),
        uids: desired.iter().filter_map(|desired| Some(live.objects.get(&desired.id)?.uid())).collect(),
        record: verb != Verb::Delete || !options.targets.is_empty(),
        replica_claims: !takes_home,
    };
    let pruning = prune::plan(api, &terms, leftovers, staying, &names).await?;
    let deleted = deleted_by(&pruning.nodes);
    terms.dependents = live.dependents(&deleted);

    live.autoscalers.cede(&mut desired, &deleted, |desired| live.of(desired));
    mark_pods(&mut desired, &live, &terms.key);
    let decisions = decide_all(api, &terms, &desired, &live, &discovery).await?;
    let may_be_installed = |desired: &Desired| desired.item.is_none() || options.retire_helm;
    let objects =
        desired.iter().map(|desired| (desired, may_be_installed(desired).then(|| live.of(desired)).flatten()));
    let hooks = HookPlanner {
        api,
        terms: &terms,
        base: &base,
        discovery: &discovery,
        objects: objects.collect(),
        deleted: &deleted,
    };
    let mut hooks = hooks.plan(cast).await?;
    let mut nodes = Vec::new();
    for ((desired, mut decision), after) in desired.into_iter().zip(decisions).zip(edges) {
        if stored.is_none() {
            // The key of a first install is in no record yet, so a saved plan could not be checked against it.
            decision.content = live.of(&desired).map(|live| view::content_digest(&salt, &desired, &live));
            decision.converges &= decision.content.is_none() || !decision.steps.is_empty();
        }
        let preceded_by = autoscalers_to_delete_first(&desired, &pruning.nodes, &live.autoscalers);
        nodes.push(Node { work: Write { desired: Arc::new(desired), decision, preceded_by }, after });
    }

    hooks.order(&nodes, &commands, &names);
    let writes: Vec<_> = nodes.iter().map(|node| &node.work).collect();
    let (missing, mut warnings) = preflight::check(api, &writes, &deleted, &hooks).await?;
    let mut blockers: Vec<_> = writes
        .iter()
        .flat_map(|write| write.decision.blockers.iter().cloned())
        .chain(missing)
        .chain(pruning.blockers)
        .chain(hooks.blockers.drain(..))
        .collect();
    blockers.extend(preflight::required_objects(api, &discovery, &terms.app, scope.required(&bundle)).await?);
    let declared_home = writes.iter().map(|write| &*write.desired).find(|desired| desired.id == home_id);
    let creates_home = live.home != Home::Present && declared_home.is_none();
    let home = live.home.clone().check(api, &terms, declared_home).await?;

    let pending: Vec<_> = writes.iter().map(|write| write.pending_item(base.next_number())).collect();
    let has_unproven = pending.iter().any(|item| item.unproven);
    let mut inventory: Vec<_> = untouched.cloned().chain(pending).collect();
    inventory.extend(pruning.nodes.iter().filter_map(|node| node.work.pending_item()));
    inventory.extend(hooks.items.iter().cloned());
    inventory.sort_by(|one, other| one.id.cmp(&other.id));
    let (declaration, remembered) = ledger::declare(&terms, &bundle, &base, &mut warnings);
    let sensitive = secrets::exposed(
        &bundle,
        &base,
        writes.iter().map(|write| (&*write.desired, live.of(&write.desired))),
        !options.targets.is_empty(),
    );
    let next =
        Record { inventory, declaration, commands: std::mem::take(&mut commands.items), sensitive, ..base.clone() };
    warnings.append(&mut commands.warnings);
    warnings.append(&mut hooks.warnings);
    warnings.splice(0..0, bundle.warnings.drain(..).chain(pruning.warnings));
    warnings.extend(writes.iter().filter(|_| verb == Verb::Rollback).filter_map(|write| secret_going_back(write)));

    let mut plan = Plan {
        summary: Summary {
            app: terms.app.clone(),
            environment: next.declaration.environment.clone(),
            cluster,
            verb,
            base_revision: base.current().map(|revision| revision.number),
            restores,
            targets: options.targets.clone(),
            inputs: shown_inputs(&bundle, &terms),
            creates_home,
            approximate: options.read_only,
            hold: base.hold.clone(),
            counts: Counts::default(),
            warnings,
            blockers,
        },
        record_differs: has_unproven || next.says_more_than(&base) || remembered != base.remembered,
        terms: Arc::new(terms),
        nodes,
        removals: pruning.nodes,
        commands,
        hooks,
        base: stored,
        next,
        rendered,
        generated: bundle.generated,
        bundle: whole,
        remembered,
        home,
        salt,
        is_saved: false,
    };
    plan.summary.counts = count(&plan);
    Ok(plan)
}

/// Settles each entry's scope and namespace, and returns where each lives.
async fn locate_all(
    api: &Api,
    discovery: &mut Discovery,
    bundle: &mut Bundle,
    base: &Record,
    app: &AppId,
) -> Result<Vec<Collection>, Error> {
    let declared = bundle.entries.iter().map(|entry| (entry.object.api_version(), entry.object.kind()));
    let recorded = base.inventory.iter().map(|item| (item.api_version.as_str(), item.id.kind.as_str()));
    let used_kinds: BTreeSet<_> = declared.chain(recorded).collect();
    settle::confirm_unknown(api, discovery, used_kinds.into_iter()).await;
    let future = settle::with_definitions(discovery, &bundle.entries);
    settle::settle(&mut bundle.entries, &future, app)
}

/// Empties the bundle, so that each object is held once.
fn take_desired(
    bundle: &mut Bundle,
    collections: Vec<Collection>,
    scope: &Scope,
    base: &Record,
    app: &AppId,
) -> Result<Vec<Desired>, Error> {
    let (mut desired, mut problems) = (Vec::new(), Vec::new());
    for (entry, collection) in std::mem::take(&mut bundle.entries).into_iter().zip(collections) {
        let id = entry.object.id();
        if scope.writes(&id) {
            Desired::new(entry, collection, app, &bundle.settings, base.item(&id))
                .map_or_else(|problem| problems.push(problem), |one| desired.push(one));
        }
    }
    if problems.is_empty() { Ok(desired) } else { Err(Error::Input(problems.into())) }
}

/// What each object waits for, and after them each command.
fn order_writes(desired: &[Desired], planner: &CommandPlanner<'_>, names: &Names) -> Result<Vec<Vec<Edge>>, Error> {
    let commands = commands::Vertices::new(planner.covered());
    let vertices: Vec<_> = desired.iter().map(vertex).chain(commands.iter()).collect();
    let plural = |index: usize| desired.get(index).map(|desired| desired.collection.resource.plural.clone());
    Ok(order::for_writing(&vertices, names, |index| plural(index).unwrap_or_default())?)
}

fn deleted_by(removals: &[Node<Removal>]) -> BTreeSet<ObjectId> {
    let deletions = removals.iter().filter(|node| matches!(node.work.fate, Fate::Delete { .. }));
    deletions.map(|node| node.work.item.id.clone()).collect()
}

fn shown_inputs(bundle: &Bundle, terms: &Terms) -> Vec<PlannedInput> {
    let inputs = bundle.inputs.iter().map(|(name, input)| PlannedInput {
        name: name.clone(),
        value: (!input.secret && !terms.sensitive.is_quoted_in(&input.value)).then(|| input.value.clone()),
        origin: input.origin.clone(),
    });
    inputs.collect()
}

fn to_json(bundle: &Bundle) -> Result<Arc<[u8]>, Error> {
    serde_json::to_vec(bundle).map(Into::into).map_err(|error| Error::system(format!("cannot encode the app: {error}")))
}

fn vertex(desired: &Desired) -> Vertex<'_> {
    let Desired { id, origin, needs, .. } = desired;
    Vertex { id, object: desired.creation(), origin: origin.name.as_deref(), needs, place: origin.place.as_ref() }
}

/// Left alive, an autoscaler would take the replica count away again as soon as we have taken it back.
fn autoscalers_to_delete_first(desired: &Desired, removals: &[Node<Removal>], autoscalers: &Autoscalers) -> Vec<usize> {
    let scales_it = |removal: &Removal| {
        matches!(removal.fate, Fate::Delete { .. })
            && autoscalers.current_target(&removal.item.id).as_ref() == Some(&desired.id)
    };
    let is_taken_back = desired.autoscaler.is_none() && desired.item.as_ref().is_some_and(|item| item.autoscaled);
    (0..removals.len()).filter(|index| is_taken_back && scales_it(&removals[*index].work)).collect()
}

fn secret_going_back(Write { desired, decision, .. }: &Write) -> Option<Diagnostic> {
    let goes_back =
        desired.id.group_kind() == kinds::SECRET && matches!(decision.change.action, Action::Update | Action::Replace);
    goes_back.then(|| {
        Diagnostic::new(format!("{} goes back to its earlier values", desired.id))
            .hint("if they were rotated, the old ones may no longer work; roll back single targets with --only")
    })
}

fn count(plan: &Plan) -> Counts {
    let mut counts = Counts::default();
    for change in plan.changes() {
        *match change.action {
            Action::Create => &mut counts.create,
            Action::Update | Action::Release => &mut counts.update,
            Action::Replace => &mut counts.replace,
            Action::Delete => &mut counts.delete,
            Action::Keep => &mut counts.keep,
            Action::Unchanged => &mut counts.unchanged,
        } += 1;
    }
    counts
}
