//! What a run deletes, restarts, runs and opens.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use towline_render::ObjectId;

use super::exposure::exposure;
use super::rights::gained_rights;
use crate::object::{Meta, kinds, runs_to_an_end};
use crate::plan::other_work::OtherWork;
use crate::plan::read::{CONFIG_MARK, Desired, Input, Live};
use crate::plan::write::{Planner, Round, Terms, Write, is_config, shown};
use crate::report::{Action, Effect, EffectKind, ImageChange, Note};

/// For each ConfigMap, Secret or account, the keys whose values change.
type ChangedKeys = BTreeMap<ObjectId, BTreeSet<String>>;

pub(in crate::plan) fn find_effects(
    input: &Input<'_>,
    terms: &Terms,
    live: &Live,
    writes: &[Write],
    others: OtherWork<'_>,
) -> Vec<Effect> {
    let masked = |desired: &Desired, live: Option<&Value>, after: &Value| {
        let (before, after) = shown(Planner { api: input.api, terms, desired, round: Round::First }, live, after);
        (before.unwrap_or_default(), after)
    };
    let changing = Vec::from_iter(writes.iter().filter(|write| write.decision.change.action.is_change()));
    let config: ChangedKeys = changing.iter().filter_map(|write| changed_keys(write, live)).collect();
    let deleted = others.removals.iter().filter(|(removal, _)| removal.deletes());
    let mut effects =
        Vec::from_iter(deleted.map(|(one, _)| Effect::new(EffectKind::Deleted, &one.item.id, Vec::new())));
    for write @ Write { desired, decision, .. } in changing {
        let id = &desired.id;
        if decision.change.action == Action::Replace && !desired.is_job() {
            effects.push(Effect::new(EffectKind::Replaced, id, Vec::new()));
        }
        if id.group_kind() != kinds::CRD && !is_config(id) {
            let live = live.of(desired).filter(|live| !live.is_terminating());
            let (before, after) = masked(desired, live.as_ref(), &write.result(live.as_ref()));
            let on_pods = on_pods(write, (&before, &after), &config);
            let is_install = input.base.current().is_none();
            effects.extend(on_pods.into_iter().filter(|effect| !is_install || effect.effect != EffectKind::Starts));
            effects.extend(on_access(id, &before, &after));
        }
    }
    for hook in others.hooks {
        let (id, (_, object)) = (&hook.desired.id, masked(&hook.desired, None, hook.desired.creation()));
        let runs = Effect::new(EffectKind::Runs, id, vec![format!("{} hook", hook.event)]);
        effects.extend(runs_to_an_end(id).then(|| Effect { images: images(id, &Value::Null, &object), ..runs }));
        // A binding that joins the hooks' own account and role adds nothing to the role's effect.
        let is_hook = |one: &Value| {
            others.hooks.iter().any(|hook| one["kind"] == *hook.desired.id.kind && one["name"] == *hook.desired.id.name)
        };
        let is_internal = is_hook(&object["roleRef"]) && object["subjects"].items().iter().all(is_hook);
        let on_access = Vec::from_iter(
            on_access(id, &Value::Null, &object).filter(|effect| !is_internal && !effects.contains(effect)),
        );
        effects.extend(on_access);
    }
    for change in others.commands.iter().flat_map(|command| &command.change).filter(|one| one.action.is_change()) {
        let arguments = change.notes.iter().map(Note::to_string).map(|note| note.trim_start_matches("runs ").into());
        effects.push(Effect::new(EffectKind::Runs, &change.object, arguments.collect()));
    }
    effects
}

pub(in crate::plan) fn changed_keys(write: &Write, live: &Live) -> Option<(ObjectId, BTreeSet<String>)> {
    let id = &write.desired.id;
    let before = (is_config(id) || id.group_kind() == kinds::SERVICE_ACCOUNT).then(|| live.of(&write.desired))??;
    let after = write.result(Some(&before));
    let sections: &[_] = if is_config(id) { &["/data", "/binaryData"] } else { &["/metadata/annotations"] };
    let keys = sections.iter().flat_map(|section| {
        differing_keys(before.pointer(section).unwrap_or(&Value::Null), after.pointer(section).unwrap_or(&Value::Null))
    });
    Some((id.clone(), keys.map(String::from).collect()))
}

fn differing_keys<'a>(before: &'a Value, after: &'a Value) -> impl Iterator<Item = &'a str> {
    let keys = BTreeSet::from_iter(before.entries().chain(after.entries()).map(|(key, _)| key.as_str()));
    keys.into_iter().filter(|key| before[key] != after[key])
}

fn on_access(id: &ObjectId, before: &Value, after: &Value) -> impl Iterator<Item = Effect> {
    let all = [
        (EffectKind::GainsRights, gained_rights(id, before, after)),
        (EffectKind::BecomesPublic, exposure(id, before, after)),
    ];
    all.into_iter().filter(|(_, details)| !details.is_empty()).map(|(kind, details)| Effect::new(kind, id, details))
}

fn on_pods(write: &Write, (before, after): (&Value, &Value), config: &ChangedKeys) -> Vec<Effect> {
    let (id, spec, action) = (&write.desired.id, &after["spec"], write.decision.change.action);
    let [old, new] = [before, after].map(|object| kinds::pod_template(id, object).unwrap_or(&Value::Null));
    let mut effect = Effect { images: images(id, before, after), ..Effect::new(EffectKind::NewImage, id, Vec::new()) };
    let is_recreated = action == Action::Replace && !write.decision.keeps_pods && kinds::is_workload(id);
    let is_partitioned =
        spec["updateStrategy"]["rollingUpdate"]["partition"].count() >= spec["replicas"].as_u64().unwrap_or(1);
    let is_held_back = spec["paused"] == true || spec["updateStrategy"]["type"] == "OnDelete" || is_partitioned;
    let (rolls, is_resumed) = (kinds::rolls_out(id) && !is_held_back, before["spec"]["paused"] == true);
    let has_pods = before["spec"]["replicas"] != 0 && spec["replicas"] != 0 && id.group_kind() != kinds::CRON_JOB;
    if write.desired.is_job() && matches!(action, Action::Create | Action::Replace) {
        effect.effect = EffectKind::Runs;
    } else if before.is_null() && kinds::is_workload(id) && has_pods {
        effect.effect = EffectKind::Starts;
    } else if has_pods
        && (is_recreated
            || (rolls && (old != new || is_resumed))
            || (id.group_kind() == kinds::POD && !effect.images.is_empty()))
    {
        let is_changed = |read: &kinds::Reference| {
            let keys = config.get(&read.target).filter(|keys| !keys.is_empty());
            keys.is_some_and(|keys| read.key.as_ref().is_none_or(|key| keys.contains(key)))
        };
        let reads = kinds::references(id, write.desired.creation()).into_iter().filter(is_changed);
        effect.config = Vec::from_iter(BTreeSet::from_iter(reads.map(|read| read.target)));
        // Without a dry run of its own, a replacement lacks the defaults that the live template has.
        let fields =
            if write.decision.predicted.is_some() { changed_fields(old, new, &effect.config) } else { Vec::new() };
        effect.details.extend((!fields.is_empty()).then(|| format!("its pods get other {}", fields.join(", "))));
        effect.details.extend((is_recreated || spec["strategy"]["type"] == "Recreate").then(|| "all at once".into()));
        effect
            .details
            .extend(is_resumed.then(|| "it is resumed, and rolls out what has changed since the pause".into()));
        effect.effect = EffectKind::Restarts;
    }
    let mut effects =
        Vec::from_iter((effect.effect != EffectKind::NewImage || !effect.images.is_empty()).then_some(effect));
    if let Some((old, new)) =
        before["spec"]["replicas"].as_u64().zip(spec["replicas"].as_u64()).filter(|(old, new)| old != new)
    {
        effects.push(Effect::new(EffectKind::Scales, id, vec![format!("from {old} to {new} replicas")]));
    }
    effects
}

/// The names of the fields of a pod template that change, other than images and the mark of `config`.
fn changed_fields<'a>(old: &'a Value, new: &'a Value, config: &[ObjectId]) -> Vec<&'a str> {
    let mut fields = BTreeSet::from_iter(differing_keys(&old["spec"], &new["spec"]));
    for list in ["containers", "initContainers"] {
        let (old, new) = (old["spec"][list].items(), new["spec"][list].items());
        if old.iter().map(|one| &one["name"]).eq(new.iter().map(|one| &one["name"])) {
            fields.remove(list);
            fields.extend(old.iter().zip(new).flat_map(|(old, new)| differing_keys(old, new)));
        }
    }
    let (old, new) = (&old["metadata"], &new["metadata"]);
    fields.extend((old["labels"] != new["labels"]).then_some("labels"));
    let is_mark = |key: &str| !config.is_empty() && (key == CONFIG_MARK || key.starts_with("checksum/"));
    fields.extend(
        differing_keys(&old["annotations"], &new["annotations"]).any(|key| !is_mark(key)).then_some("annotations"),
    );
    // The second is the server's copy of `serviceAccountName`.
    fields.into_iter().filter(|field| !["image", "serviceAccount"].contains(field)).collect()
}

fn images(id: &ObjectId, before: &Value, after: &Value) -> Vec<ImageChange> {
    let of = |object: &Value| {
        let mut found = Vec::new();
        match kinds::pod_template(id, object) {
            Some(pod) => {
                found.extend(kinds::containers(pod).map(|one| (one["name"].text().into(), one["image"].text().into())))
            }
            None if kinds::is_built_in(&id.group) => {}
            None => image_fields(&object["spec"], "spec", &mut found),
        }
        found
    };
    let old = BTreeMap::from_iter(of(before));
    let changes =
        of(after).into_iter().map(|(container, to)| ImageChange { from: old.get(&container).cloned(), container, to });
    changes.filter(|change| change.from.as_ref() != Some(&change.to)).collect()
}

fn image_fields(value: &Value, path: &str, found: &mut Vec<(String, String)>) {
    for item in value.items() {
        image_fields(item, &format!("{path}.{}", item["name"].text()), found);
    }
    for (key, child) in value.entries() {
        match child.as_str() {
            Some(image) if ["image", "imageName"].contains(&key.as_str()) => {
                found.push((format!("{path}.{key}"), image.into()))
            }
            Some(_) => {}
            None => image_fields(child, &format!("{path}.{key}"), found),
        }
    }
}
