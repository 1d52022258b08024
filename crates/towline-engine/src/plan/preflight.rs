//! Secrets, ConfigMaps and keys that pods need and that will not be there.

use std::collections::{BTreeSet, HashMap};

use futures::future::try_join_all;
use serde_json::Value;
use towline_render::{Diagnostic, ObjectId, Role, Update};

use super::change::{Blocker, Obstacle};
use super::hooks::Hooks;
use super::{Desired, Write};
use crate::app::AppId;
use crate::cluster::{Api, Discovery, Resource, Result};
use crate::kinds::{self, Reference};

/// The Secret that an operator makes from this object.
pub(super) fn produced_secret(id: &ObjectId, object: &Value) -> Option<ObjectId> {
    let name = match id.group_kind() {
        kinds::CERTIFICATE => object["spec"]["secretName"].as_str()?,
        ("external-secrets.io", "ExternalSecret") => object["spec"]["target"]["name"].as_str().unwrap_or(&id.name),
        ("bitnami.com", "SealedSecret") => &id.name,
        _ => return None,
    };
    Some(ObjectId::new("", "Secret", id.namespace.as_deref(), name))
}

/// A description's references are errors. A manifest's are warnings, since an operator may supply them.
pub(super) async fn check(
    api: &Api,
    writes: &[&Write],
    deleted: &BTreeSet<ObjectId>,
    hooks: &Hooks,
) -> Result<(Vec<Blocker>, Vec<Diagnostic>)> {
    let declared: HashMap<&ObjectId, &Desired> =
        writes.iter().map(|write| (&write.desired.id, &*write.desired)).collect();
    let produced: BTreeSet<_> =
        declared.iter().filter_map(|(id, desired)| produced_secret(id, &desired.payload)).collect();
    let needed = |write: &Write| -> Vec<Reference> {
        let references = kinds::references(&write.desired.id, write.desired.creation()).into_iter();
        let is_config = |target: &ObjectId| {
            matches!(target.group_kind(), kinds::SECRET | kinds::CONFIG_MAP) && target.name != "kube-root-ca.crt"
        };
        references
            .filter(|reference| {
                !reference.optional && is_config(&reference.target) && !produced.contains(&reference.target)
            })
            .collect()
    };
    let workloads: Vec<_> = writes
        .iter()
        .filter(|write| kinds::is_workload(&write.desired.id) && !hooks.prepare(&write.desired))
        .map(|write| (*write, needed(write)))
        .collect();
    // An unchanged workload starts no pod, and must cost no request.
    let changing =
        workloads.iter().filter(|(write, _)| !write.decision.steps.is_empty()).flat_map(|(_, references)| references);
    let outside: BTreeSet<_> = changing
        .map(|reference| &reference.target)
        .filter(|id| !declared.contains_key(id) && !deleted.contains(id))
        .collect();
    let reads = outside.into_iter().map(|id| async move {
        let plural = if id.group_kind() == kinds::SECRET { "secrets" } else { "configmaps" };
        match api.get(&Resource::built_in("v1", &id.kind, plural, true).within(id.namespace.as_deref()), &id.name).await
        {
            Err(error) if error.is_forbidden() => Ok(None),
            result => Ok(Some((id, result?))),
        }
    });
    let outside: HashMap<_, _> = try_join_all(reads).await?.into_iter().flatten().collect();
    // A failing pod may print them.
    outside
        .iter()
        .filter(|(id, _)| id.group_kind() == kinds::SECRET)
        .filter_map(|(_, live)| live.as_ref())
        .for_each(|secret| api.events.redactor.learn_secret(secret));
    let problem = |Reference { target, key, .. }: &Reference| {
        let source: &Value = match (declared.get(target), outside.get(target)) {
            _ if deleted.contains(target) => return Some(format!("{target}, which this run deletes")),
            // Its keys are not all ours to know.
            (Some(source), _)
                if source.policy.role != Role::Own
                    || source.policy.update == Update::Never
                    || source.payload["type"] == "kubernetes.io/service-account-token" =>
            {
                return None;
            }
            (Some(source), _) => source.creation(),
            (None, Some(Some(live))) => live,
            (None, Some(None)) => return Some(target.to_string()),
            (None, None) => return None,
        };
        key.as_ref()
            .filter(|key| source["data"].get(key).or(source["binaryData"].get(key)).is_none())
            .map(|key| format!("key `{key}` of {target}"))
    };
    let (mut blockers, mut warnings) = (Vec::new(), Vec::new());
    for (Write { desired, .. }, references) in &workloads {
        let mut missing: Vec<_> = references.iter().filter_map(problem).collect();
        missing.dedup();
        if missing.is_empty() {
            continue;
        }
        let mut diagnostic =
            Diagnostic::new(format!("{} needs what is neither in the cluster nor in the app", desired.id))
                .at(desired.origin.place.clone())
                .hint("add it to the app, create it first, or mark the reference as optional");
        diagnostic.details = missing;
        if desired.origin.generated {
            blockers.push(desired.blocker(Obstacle::Missing, diagnostic));
        } else {
            warnings.push(diagnostic);
        }
    }
    Ok((blockers, warnings))
}

/// The objects that stacks require, each given with its stack's name and as `Kind/name` in the home namespace.
pub(super) async fn required_objects(
    api: &Api,
    discovery: &Discovery,
    app: &AppId,
    required: Vec<(&String, &String)>,
) -> Result<Vec<Blocker>> {
    let mut blockers = Vec::new();
    for (stack, object) in required {
        let (kind, name) = object.split_once('/').unwrap_or_default();
        let collection = discovery.named(kind).map(|resource| resource.within(Some(&app.namespace)));
        if let Some(collection) = &collection
            && api.get(collection, name).await?.is_some()
        {
            continue;
        }
        let diagnostic =
            Diagnostic::new(format!("stack `{stack}` requires {object}, which does not exist")).hint("create it first");
        let object = collection.map_or_else(|| ObjectId::new("", kind, None, name), |collection| collection.id(name));
        blockers.push(Blocker { object, obstacle: Obstacle::Missing, diagnostic });
    }
    Ok(blockers)
}
