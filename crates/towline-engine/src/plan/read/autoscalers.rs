//! Which workloads an autoscaler targets, whoever installed it.

use std::collections::{BTreeSet, HashMap};

use futures::future::try_join_all;
use serde_json::Value;
use towline_render::ObjectId;

use super::Input;
use super::desired::Desired;
use crate::cluster::{Collection, Discovery, Filter};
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
    /// Those that this account may not list.
    hidden: Vec<Collection>,
}

impl Autoscalers {
    /// Where the autoscalers of these workloads would be.
    pub fn collections<'a>(discovery: &Discovery, workloads: impl Iterator<Item = &'a ObjectId>) -> Vec<Collection> {
        let namespaces: BTreeSet<_> = workloads.filter_map(|id| id.namespace.as_deref()).collect();
        // KEDA deletes the HorizontalPodAutoscaler of a ScaledObject that is paused.
        let is_served = |kind: &Collection| discovery.serves(&kind.resource.api_version(), &kind.resource.kind);
        let of = |namespace| {
            let keda = Some(Collection::scaled_objects(Some(namespace))).filter(is_served);
            [Collection::autoscalers(Some(namespace))].into_iter().chain(keda)
        };
        namespaces.into_iter().flat_map(of).collect()
    }

    pub async fn read(Input { api, baseline, early, .. }: &Input<'_>, desired: &[Desired]) -> Result<Self> {
        let scalable = desired.iter().filter(|desired| is_scalable(desired)).map(|desired| &desired.id);
        let collections = Self::collections(&baseline.discovery, scalable);
        let lists = collections.iter().map(|collection| async {
            match early.list(api, collection, &Filter::default()).await {
                Err(error) if error.is_forbidden() => Ok(None),
                result => result.map(Some),
            }
        });
        let mut autoscalers = Self::default();
        for (collection, list) in collections.iter().zip(try_join_all(lists).await?) {
            match list {
                Some(list) => autoscalers.live.extend(list.into_iter().map(|one| (collection.id(one.name()), one))),
                None => autoscalers.hidden.push(collection.clone()),
            }
        }
        Ok(autoscalers)
    }

    /// Whether the workload bears the traces of an autoscaler of a kind that cannot be listed.
    fn is_scaled_unseen(&self, desired: &Desired, live: impl Fn(&Desired) -> Option<Value>) -> bool {
        let is_scaled_by = |live: &Value, manager| {
            owners(live).any(|owner| owner.subresource() == "scale" && owner.manager() == manager)
        };
        let mut hidden = self.hidden.iter().filter(|hidden| hidden.namespace == desired.id.namespace);
        is_scalable(desired)
            && hidden.any(|hidden| match hidden.resource.kind == kinds::SCALED_OBJECT.1 {
                // Scaling to 0 leaves no owner.
                true => live(desired).is_some_and(|live| {
                    is_scaled_by(&live, "keda") || (desired.was_autoscaled() && live["spec"]["replicas"] == 0)
                }),
                false => {
                    desired.was_autoscaled()
                        || live(desired).is_some_and(|live| is_scaled_by(&live, "kube-controller-manager"))
                }
            })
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
            let unseen =
                || self.is_scaled_unseen(desired, &live).then(|| "an autoscaler that this account cannot list".into());
            if let Some(autoscaler) = by_target.get(&key(&desired.id)).cloned().or_else(unseen) {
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
