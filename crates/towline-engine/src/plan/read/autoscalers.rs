//! Which workloads an autoscaler targets, whoever installed it.

use std::collections::{BTreeSet, HashMap};

use futures::future::try_join_all;
use serde_json::Value;
use towline_render::ObjectId;

use super::desired::Desired;
use crate::cluster::{Api, Collection, Filter};
use crate::object::{FieldPath, Meta, kinds, owners};
use crate::report::Result;

fn is_scalable(desired: &Desired) -> bool {
    kinds::has_replicas(&desired.id)
        || FieldPath::replicas().get(desired.creation()).is_some()
        || desired.was_autoscaled()
}

/// The autoscalers that exist now.
#[derive(Default)]
pub(crate) struct Autoscalers {
    live: Vec<(ObjectId, Value)>,
    /// Namespaces in which this account may not list them.
    hidden_in: BTreeSet<String>,
}

impl Autoscalers {
    pub async fn read(api: &Api, desired: &[Desired]) -> Result<Self> {
        let namespaces: BTreeSet<_> = desired
            .iter()
            .filter(|desired| is_scalable(desired))
            .filter_map(|desired| desired.id.namespace.as_deref())
            .collect();
        let lists = namespaces.iter().map(|namespace| async {
            let collection = Collection::autoscalers(Some(namespace));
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
            all.filter_map(|(id, object)| Some((key(&kinds::scale_target(id, object)?), id.to_string()))).collect();
        for desired in desired {
            let is_hidden = desired.id.namespace.as_ref().is_some_and(|namespace| self.hidden_in.contains(namespace));
            let is_scaled = |live: Value| {
                owners(&live)
                    .any(|owner| owner.subresource() == "scale" && owner.manager() == "kube-controller-manager")
            };
            let was_autoscaled = desired.was_autoscaled();
            let unseen =
                (is_hidden && is_scalable(desired) && (was_autoscaled || live(desired).is_some_and(is_scaled)))
                    .then(|| "an autoscaler that this account cannot list".into());
            if let Some(autoscaler) = by_target.get(&key(&desired.id)).cloned().or(unseen) {
                desired.leave_replicas_to(autoscaler);
            }
        }
    }

    /// The live autoscalers of a workload.
    pub fn of<'a>(&'a self, workload: &'a ObjectId) -> impl Iterator<Item = &'a ObjectId> {
        let scales_it =
            move |(id, object): &&(ObjectId, Value)| kinds::scale_target(id, object).as_ref() == Some(workload);
        self.live.iter().filter(scales_it).map(|(id, _)| id)
    }
}
