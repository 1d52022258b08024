//! The current revision, held against the live cluster. It shares the stages that read, and makes no plan.

use std::collections::BTreeSet;

use towline_render::{Entry, Header, Object, ObjectId, Role};

use super::commands::{Commands, Invocation};
use super::intent::PlanOptions;
use super::read::{Input, Live};
use super::rules::Rules;
use super::write::{Terms, Write, plan_writes};
use crate::cluster::{Api, Discovery, Lookup, once_discovery_agrees};
use crate::object::{Meta, Stacks};
use crate::observe::Subject;
use crate::record::{Baseline, Ownership, Record, Standing, read_or_rebuild};
use crate::report::{ClusterInfo, Error};

pub(crate) struct Inspection {
    pub cluster: ClusterInfo,
    pub record: Record,
    pub terms: Terms,
    /// The targets' objects, each with what would have to be written. Whatever that is has drifted.
    pub objects: Vec<Write>,
    /// The targets' objects of kinds that the cluster no longer has.
    pub unserved: Vec<Entry>,
    /// The targets' commands.
    pub commands: Vec<Invocation>,
    /// No longer declared, and still in the cluster.
    pub kept: Vec<ObjectId>,
}

impl Inspection {
    pub fn subjects(&self) -> Vec<Subject> {
        self.objects.iter().filter_map(|one| one.subject(&self.terms.rules)).collect()
    }
}

/// Needs only the right to read.
pub(crate) async fn inspect(api: &Api, header: &Header, targets: &[String]) -> Result<Inspection, Error> {
    api.unless_cancelled(once_discovery_agrees(api, || Box::pin(read(api, header, targets)))).await
}

async fn read(api: &Api, header: &Header, targets: &[String]) -> Result<Inspection, Error> {
    let mut baseline = Baseline::read(api, header).await?;
    let mut bundle = read_or_rebuild(api, &baseline.app, baseline.require_record()?).await?;
    let used: BTreeSet<_> =
        bundle.entries.iter().map(|entry| (entry.object.api_version(), entry.object.kind())).collect();
    baseline.discovery.confirm(api, used.into_iter()).await;
    let mut unserved = keep_served(&mut bundle.entries, &baseline.discovery)?;
    let selection = Stacks(&bundle.stacks).targets(targets);
    unserved.retain(|entry| selection.covers_entry(entry) && entry.policy.hook.is_none());

    let options = PlanOptions { targets: targets.to_vec(), read_only: true, ..PlanOptions::default() };
    let keeps_definitions = baseline.require_record()?.current().is_some_and(|current| current.restores.is_some());
    let rules = Rules { keeps_definitions, keeps_growth: keeps_definitions, ..Rules::inspect(&options) };
    let mut input = Input::resolve(api, baseline, bundle, rules, options, None).await?;
    input.other_config = input.config_outside_targets(&input.bundle)?;
    let (input, objects, _) = input.into_objects()?;
    let mut undeclared: Vec<_> =
        input.base.inventory.iter().filter(|item| item.standing != Standing::Declared).cloned().collect();
    undeclared.retain(|item| !input.scope.writes(&item.id));
    let in_scope: Vec<_> = undeclared.iter().filter(|item| input.scope.retires(&item.id)).cloned().collect();
    let live = Live::read(&input, &objects, &in_scope).await?;
    undeclared.retain(|item| match live.of_item(item, &input.baseline.discovery) {
        Some((_, live)) => {
            item.policy.role != Role::Own || Ownership::of(input.app(), Some(item), &live).allows_deletion()
        }
        None => !in_scope.contains(item) || input.baseline.discovery.is_down(&item.id.group),
    });
    let nothing = BTreeSet::new();
    let terms = Terms::new(&input, &live, &objects, std::iter::empty(), &nothing);
    let objects = plan_writes(&input, &terms, objects, &live, &nothing, &terms.key).await?;
    let commands = Commands::plan(&input)?.invocations;
    let Input { baseline: Baseline { cluster, .. }, base: record, .. } = input;
    let kept = undeclared.into_iter().map(|item| item.id).collect();
    Ok(Inspection { cluster, record, terms, objects, unserved, commands, kept })
}

/// Takes out the entries whose kind is gone. One whose version alone is gone still exists, and gets a served one.
fn keep_served(entries: &mut Vec<Entry>, discovery: &Discovery) -> Result<Vec<Entry>, Error> {
    let mut unserved = Vec::new();
    for mut entry in std::mem::take(entries) {
        match discovery.find(entry.object.api_version(), entry.object.kind()) {
            Lookup::NotServed => unserved.push(entry),
            Lookup::OtherVersion(served) => {
                for object in entry.creation.iter_mut().chain([&mut entry.object]) {
                    let mut json = object.json().clone();
                    json.put(&["apiVersion"], served.api_version());
                    *object = Object::try_from(json)?;
                }
                entries.push(entry);
            }
            Lookup::Served(_) | Lookup::Broken => entries.push(entry),
        }
    }
    Ok(unserved)
}
