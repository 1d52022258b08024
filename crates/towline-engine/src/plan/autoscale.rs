//! Which workloads an autoscaler targets, whoever installed it.

use std::collections::{BTreeSet, HashMap};

use futures::future::try_join_all;
use serde_json::Value;
use towline_render::ObjectId;

use super::Desired;
use crate::cluster::{Api, Filter, Resource, Result};
use crate::fields::{FieldPath, owners};
use crate::kinds::{self, Meta};

/// The workload that an object scales, if it is an autoscaler.
pub(super) fn target(id: &ObjectId, object: &Value) -> Option<ObjectId> {
    matches!(id.group_kind(), kinds::AUTOSCALER | ("keda.sh", "ScaledObject")).then(|| {
        let target = &object["spec"]["scaleTargetRef"];
        let group = target["apiVersion"].as_str().map_or("apps", kinds::group_of);
        ObjectId::new(
            group,
            target["kind"].as_str().unwrap_or("Deployment"),
            id.namespace.as_deref(),
            target["name"].text(),
        )
    })
}

fn is_scalable(desired: &Desired) -> bool {
    matches!(
        desired.id.group_kind(),
        kinds::DEPLOYMENT | kinds::STATEFUL_SET | kinds::REPLICA_SET | kinds::REPLICATION_CONTROLLER
    ) || FieldPath::replicas().get(desired.creation()).is_some()
        || desired.item.as_ref().is_some_and(|item| item.autoscaled)
}

/// The autoscalers that exist now.
#[derive(Default)]
pub(super) struct Autoscalers {
    live: Vec<(ObjectId, Value)>,
    /// Namespaces in which this account may not list them.
    hidden_in: BTreeSet<String>,
}

impl Autoscalers {
    pub async fn read(api: &Api, desired: &[Desired]) -> Result<Self> {
        let resource = Resource::built_in("autoscaling/v2", kinds::AUTOSCALER.1, "horizontalpodautoscalers", true);
        let namespaces: BTreeSet<_> = desired
            .iter()
            .filter(|desired| is_scalable(desired))
            .filter_map(|desired| desired.id.namespace.as_deref())
            .collect();
        let lists = namespaces.iter().map(|namespace| async {
            let collection = resource.within(Some(namespace));
            match api.list(&collection, &Filter::default()).await {
                Err(error) if error.is_forbidden() => Ok(None),
                result => Ok(Some(
                    result?.into_iter().map(|object| (collection.id(object.name()), object)).collect::<Vec<_>>(),
                )),
            }
        });
        let mut autoscalers = Self::default();
        for (namespace, list) in namespaces.iter().zip(try_join_all(lists).await?) {
            match list {
                Some(list) => autoscalers.live.extend(list),
                None => drop(autoscalers.hidden_in.insert((*namespace).into())),
            }
        }
        Ok(autoscalers)
    }

    /// Cedes the replica count of each workload that has an autoscaler once `leaving` is deleted and `desired` written.
    pub fn cede(
        &self,
        desired: &mut [Desired],
        leaving: &BTreeSet<ObjectId>,
        live: impl Fn(&Desired) -> Option<Value>,
    ) {
        let declared: BTreeSet<_> = desired.iter().map(|desired| &desired.id).collect();
        let is_leaving = |id: &ObjectId, object: &Value| {
            // KEDA's autoscaler goes with the ScaledObject that made it.
            let made_by = |gone: &ObjectId| {
                object.controller().is_some_and(|owner| owner["kind"] == *gone.kind && owner["name"] == *gone.name)
            };
            leaving.contains(id) || object.is_terminating() || leaving.iter().any(made_by)
        };
        let others = self
            .live
            .iter()
            .filter(|(id, object)| !declared.contains(id) && !is_leaving(id, object))
            .map(|(id, object)| (id, object));
        let all = others.chain(desired.iter().map(|desired| (&desired.id, &**desired.creation())));
        // The group is left out: an autoscaler finds its target by kind even under an outdated API version.
        let key = |id: &ObjectId| (id.kind.clone(), id.namespace.clone(), id.name.clone());
        let by_target: HashMap<_, _> =
            all.filter_map(|(id, object)| Some((key(&target(id, object)?), id.to_string()))).collect();
        for desired in desired {
            let is_hidden = desired.id.namespace.as_ref().is_some_and(|namespace| self.hidden_in.contains(namespace));
            let is_scaled = |live: Value| {
                owners(&live)
                    .any(|owner| owner.subresource() == "scale" && owner.manager() == "kube-controller-manager")
            };
            let was_autoscaled = desired.item.as_ref().is_some_and(|item| item.autoscaled);
            let unseen =
                (is_hidden && is_scalable(desired) && (was_autoscaled || live(desired).is_some_and(is_scaled)))
                    .then(|| "an autoscaler that this account cannot list".into());
            if let Some(autoscaler) = by_target.get(&key(&desired.id)).cloned().or(unseen) {
                desired.leave_replicas_to(autoscaler);
            }
        }
    }

    /// The workload that a live autoscaler scales now.
    pub fn current_target(&self, id: &ObjectId) -> Option<ObjectId> {
        self.live.iter().find(|(known, _)| known == id).and_then(|(id, object)| target(id, object))
    }
}
