//! Config that changes under pods which still run. A release may fail, and the old version must then be able to restart.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use serde_json::Value;
use towline_render::ObjectId;

use super::Write;
use super::decide::{Decision, Planner, Round};
use super::terms::Terms;
use crate::cluster::{Api, Collection};
use crate::object::{Fingerprint, Meta, kinds, runs_to_an_end};
use crate::plan::read::{Desired, Input, Live};
use crate::report::{Action, Error};

const SECTIONS: [&str; 2] = ["data", "binaryData"];

/// Keys that are no longer declared, and stay until the pods that name them are gone.
#[derive(Clone)]
pub(crate) struct HeldKeys {
    pub keys: BTreeSet<String>,
    /// The object without them.
    pub declared: Arc<Desired>,
}

pub(crate) fn is_config(id: &ObjectId) -> bool {
    matches!(id.group_kind(), kinds::CONFIG_MAP | kinds::SECRET)
}

pub(crate) fn config_keys(config: &Value) -> BTreeSet<String> {
    SECTIONS.iter().flat_map(|section| config[section].entries()).map(|(key, _)| key.clone()).collect()
}

/// Notes which config changes under each workload's pods, and holds back the removal of keys that those name.
pub(crate) async fn protect_old_pods(
    input: &Input<'_>,
    terms: &Terms,
    live: &Live,
    mut writes: Vec<Write>,
) -> Result<Vec<Write>, Error> {
    let changes = |write: &&Write| is_config(&write.desired.id) && write.decision.change.action == Action::Update;
    let changing: BTreeSet<_> = writes.iter().filter(changes).map(|write| write.desired.id.clone()).collect();
    if changing.is_empty() {
        return Ok(writes);
    }
    let reads = |id: &ObjectId, object: &Value| {
        let references = kinds::references(id, object).into_iter();
        Vec::from_iter(references.filter(|one| one.read_by_containers && changing.contains(&one.target)))
    };
    let workloads =
        input.base.inventory.iter().map(|item| &item.id).chain(writes.iter().map(|write| &write.desired.id));
    let workloads = workloads.filter(|id| kinds::is_workload(id) && !runs_to_an_end(id));
    let running =
        |id: &ObjectId| Some((id.clone(), reads(id, &live.objects.get(id)?.parse(&Collection::of(id).resource))));
    let old: HashMap<_, _> = workloads.filter_map(running).collect();
    let new: Vec<_> = writes.iter().flat_map(|write| reads(&write.desired.id, write.desired.creation())).collect();
    for write in &mut writes {
        let Desired { id, item, .. } = &*write.desired;
        write.changed_config = old.get(id).into_iter().flatten().map(|read| read.target.clone()).collect();
        // After a failed release, the template no longer tells what the old pods name, so the record does.
        let named = old
            .values()
            .flatten()
            .filter(|read| read.target == *id && !read.optional)
            .filter_map(|read| read.key.clone());
        let named: BTreeSet<_> = named.chain(item.iter().flat_map(|item| item.written.held.clone())).collect();
        let keys = &write.decision.removed_keys & &named;
        let is_seen =
            |read: &kinds::Reference| read.target == *id && read.key.as_ref().is_none_or(|key| keys.contains(key));
        if keys.is_empty() || !changing.contains(id) {
            continue;
        }
        let listed = Vec::from_iter(keys.iter().map(String::as_str)).join(", ");
        if new.iter().any(is_seen) {
            write
                .decision
                .change
                .remark(format!("old pods cannot restart without {listed}, which new pods must not see"));
        } else if let Some(live) = live.of(&write.desired) {
            write.decision.change.remark(format!("removed only once the old pods are gone: {listed}"));
            Box::pin(hold(input.api, terms, write, keys, live)).await?;
        }
    }
    Ok(writes)
}

/// The plan goes on showing the whole change, and the write becomes its first half.
async fn hold(api: &Api, terms: &Terms, write: &mut Write, keys: BTreeSet<String>, live: Value) -> Result<(), Error> {
    let mut meanwhile = (*write.desired).clone();
    for (section, key) in SECTIONS.iter().flat_map(|section| keys.iter().map(move |key| (*section, key))) {
        live[section][key].as_str().into_iter().for_each(|value| meanwhile.put(&[section, key], value));
    }
    let Decision { steps, kept, .. } =
        Planner { api, terms, desired: &meanwhile, round: Round::First }.decide(Some(live.clone())).await?;
    (write.decision.steps, write.decision.fingerprint) = (steps, Some(Fingerprint::new(&meanwhile.payload, &live)));
    write.decision.kept = kept;
    write.held = Some(HeldKeys { keys, declared: std::mem::replace(&mut write.desired, meanwhile.into()) });
    Ok(())
}
