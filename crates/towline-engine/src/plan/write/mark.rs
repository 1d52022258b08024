//! The mark on a pod template that makes pods restart, and Jobs run again, when the config that they read changes.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Value, json};
use towline_render::{ObjectId, Role, Update};

use crate::object::{Digest, Key, Meta, kinds};
use crate::plan::read::{CONFIG_MARK, Desired, Live};
use crate::record::{Item, Unmarked};

/// The other kinds start no new pods when their template changes. A chart's Job runs when it would with Helm.
fn rolls(desired: &Desired) -> bool {
    (kinds::rolls_out(&desired.id) || (desired.is_job() && desired.policy.release.is_none()))
        && desired.policy.roll_on_config
        && desired.policy.role == Role::Own
}

/// The declared config that one workload's pods read.
struct Reads {
    /// Each with the one key that is read of it, if not all are.
    pub sources: BTreeSet<(ObjectId, Option<String>)>,
    /// Keyed, so that whoever can read pods learns nothing about a Secret's value.
    mark: Digest,
}

/// For each of `desired`, what it reads, if it is to be marked.
fn reads(desired: &[Desired], others: &[Desired], key: &Key) -> Vec<Option<Reads>> {
    // The declaration of an object that is never updated says nothing about what pods find in it.
    let is_delivered =
        |desired: &&Desired| desired.policy.update != Update::Never && desired.policy.role != Role::Provide;
    let declared: HashMap<_, _> =
        desired.iter().chain(others).filter(is_delivered).map(|desired| (&desired.id, desired)).collect();
    let of = |workload: &Desired| {
        let (mut sources, mut contents) = (BTreeSet::new(), Vec::new());
        for reference in kinds::references(&workload.id, workload.creation()) {
            let Some(source) = declared.get(&reference.target) else { continue };
            // A Job's work is in its config and its own files. A new password is no reason to do it again.
            let is_own =
                source.origin.name.is_some() && source.origin.name == workload.origin.name && workload.origin.generated;
            if workload.is_job() && !is_own && reference.target.group_kind() != kinds::CONFIG_MAP {
                continue;
            }
            let source = &*source.payload;
            let content = match (&reference.key, reference.target.group_kind()) {
                (_, kinds::SERVICE_ACCOUNT) => account_annotations(source),
                _ if !reference.read_by_containers => continue,
                (Some(key), _) => Some(json!([key, source["data"][key], source["binaryData"][key]])),
                (None, _) => Some(json!([source["data"], source["binaryData"]])),
            };
            if let Some(content) = content {
                contents.push(json!([reference.target.to_string(), content]));
                sources.insert((reference.target, reference.key));
            }
        }
        (!sources.is_empty()).then(|| Reads { sources, mark: key.digest(&contents) })
    };
    desired.iter().map(|workload| rolls(workload).then(|| of(workload)).flatten()).collect()
}

/// Cloud identities are injected from these when a pod is created.
fn account_annotations(account: &Value) -> Option<Value> {
    let annotations = account["metadata"]["annotations"].entries().filter(|(name, _)| !name.starts_with("towline/"));
    let annotations: serde_json::Map<_, _> = annotations.map(|(name, value)| (name.clone(), value.clone())).collect();
    (!annotations.is_empty()).then(|| annotations.into())
}

impl Reads {
    fn basis(&self, workload: &Desired, key: &Key) -> Digest {
        key.digest([&workload.payload["spec"]["template"], &self.mark.as_str().into()])
    }

    /// Marks a workload that the record knows, or that does not exist yet.
    pub fn mark(&self, workload: &mut Desired, key: &Key) {
        let spared = workload.item.as_ref().and_then(|item| item.workload.unmarked.clone());
        self.set(workload, spared.filter(|spared| spared.basis == self.basis(workload, key)));
    }

    /// Leaves a running workload that is new to the record with the mark that it has, or with none.
    pub fn spare(&self, workload: &mut Desired, live: &Value, key: &Key) {
        let mark = live["spec"]["template"].annotation(CONFIG_MARK).map(Into::into);
        self.set(workload, Some(Unmarked { basis: self.basis(workload, key), mark }));
    }

    fn set(&self, workload: &mut Desired, spared: Option<Unmarked>) {
        if let Some(mark) = spared.as_ref().map_or(Some(self.mark.as_str()), |spared| spared.mark.as_deref()) {
            workload.mark_with(mark);
        }
        workload.unmarked = spared;
    }
}

/// Whether what pods see of a config differs between a live object and its declaration.
fn content_differs(config: &Desired, live: Option<&Value>) -> bool {
    let Some(live) = live else { return config.id.group_kind() != kinds::SERVICE_ACCOUNT };
    match config.id.group_kind() {
        kinds::SERVICE_ACCOUNT => account_annotations(&config.payload).is_some_and(|declared| {
            declared.entries().any(|(name, value)| live["metadata"]["annotations"][name] != *value)
        }),
        // An empty key keeps what somebody has filled in.
        kinds::SECRET => {
            let declared = &config.payload["data"];
            declared.entries().count() != live["data"].entries().count()
                || declared
                    .entries()
                    .any(|(key, value)| live["data"].get(key).is_none_or(|live| value != "" && live != value))
        }
        _ => {
            ["data", "binaryData"].iter().any(|section| !config.payload[section].entries().eq(live[section].entries()))
        }
    }
}

/// Whether the app's files have changed this key, or any. What others have done to the object does not count.
fn is_declared_anew(config: &Desired, name: Option<&str>, live: Value, key: &Key) -> bool {
    let differs = |section: &&str| {
        let mut read = config.payload[section].entries().filter(|(other, _)| name.is_none_or(|name| name == *other));
        read.any(|(name, value)| live[section][name] != *value)
    };
    config.item.as_ref().is_none_or(|item| item.written.payload != Some(config.digest(key)))
        && ["data", "binaryData"].iter().any(differs)
}

pub(super) fn mark_pods(desired: &mut [Desired], others: &[Desired], live: &Live, key: &Key) {
    for (index, reads) in reads(desired, others, key).into_iter().enumerate() {
        let Some(reads) = reads else { continue };
        // An earlier release marked neither Jobs nor Argo Rollouts, and an upgrade must not run or roll them.
        let has_no_mark = |item: &Item| item.workload.mark.is_none() && item.workload.unmarked.is_none();
        let is_rollout = desired[index].id.group_kind() == kinds::ROLLOUT;
        let is_new = |item: &Item| item.policy.role != Role::Own || (is_rollout && has_no_mark(item));
        let is_new_to_us = desired[index].item.as_ref().is_none_or(is_new);
        let is_unmarked_job = desired[index].is_job() && desired[index].item.as_ref().is_some_and(has_no_mark);
        let changes = |config: &Desired| {
            let mut keys = reads.sources.iter().filter(|(id, _)| *id == config.id).map(|(_, name)| name.as_deref());
            match is_unmarked_job {
                true => keys.any(|name| is_declared_anew(config, name, live.of(config).unwrap_or_default(), key)),
                false => keys.next().is_some() && content_differs(config, live.of(config).as_ref()),
            }
        };
        let config_changes = || desired.iter().any(changes);
        let running = (is_new_to_us || is_unmarked_job).then(|| live.of(&desired[index])).flatten();
        match running.or(is_unmarked_job.then_some(Value::Null)).filter(|_| !config_changes()) {
            Some(running) => reads.spare(&mut desired[index], &running, key),
            None => reads.mark(&mut desired[index], key),
        }
    }
}
